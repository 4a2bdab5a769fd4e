//! Sends a program's request on to the API, through the same budget and retries as any trial.

use hyper::StatusCode;
use indexmap::IndexSet;

use super::recorder::Outgoing;
use super::shared::{Answering, Halt, Relay, Relayed, State};
use crate::api::{ApiError, Message, Remedy};
use crate::record::{Ending, request_body};
use crate::runner::{Caps, NextRequest, Sender, Stop};

impl Relay<'_> {
    fn outgoing(&self, answering: &mut Answering) -> Outgoing {
        let Answering { asked, restored, conversation, prompt, hidden } = answering;
        let State { recorder, history, applier, .. } = &mut *self.state();
        let last = asked.request.messages.last().filter(|_| restored.lost_its_end);
        let settings =
            applier.settings(self.trial.agent, self.trial.arm, &asked.request, last.and_then(|said| said.marker()));
        let mut messages = restored.messages.clone();
        history.extend(&mut messages, hidden);
        let known = &recorder.conversations[*conversation];
        if let Some(tag) = recorder.trial.tag.as_ref().filter(|_| known.is_tagged) {
            applier.tag(tag, &mut messages);
        }
        let container = known.container.clone().filter(|_| settings.code_tool().is_some());
        Outgoing { conversation: *conversation, settings, messages, container, prompt: prompt.take() }
    }

    /// Gives the exchange's index and its response; `None` if the program has been given an error to deal with.
    pub async fn send(&self, answering: &mut Answering) -> Result<Option<(usize, Message)>, Halt> {
        let Relayed { scenario, client, prefix, interrupt, .. } = self.trial;
        let outgoing = self.outgoing(answering);
        let next = {
            let recorder = &self.state().recorder;
            if self.questions.is_closed() {
                return Err(Halt::ProgramGone);
            }
            if let Some(cap) = Caps::of(scenario).reached(recorder.passes, recorder.trial.exchanges.len()) {
                return Err(Halt::Ended(cap));
            }
            // What a script's calls return is no part of the prompt.
            let is_resume =
                answering.hidden.last().is_some_and(|last| last.response.iter().any(|b| b.script().is_some()));
            NextRequest {
                settings: &outgoing.settings,
                known_tokens: recorder.conversations[outgoing.conversation].known_tokens,
                new_bytes: if is_resume { 0 } else { recorder.new_bytes(&outgoing) },
                has_container: outgoing.container.is_some(),
            }
        };
        let headers = &answering.asked.headers;
        let own = headers.get_all("anthropic-beta").iter().filter_map(|betas| betas.to_str().ok());
        let of_arm = outgoing.settings.betas().into_iter().chain(self.trial.arm.betas.iter().map(String::as_str));
        let betas: IndexSet<&str> = own.flat_map(|betas| betas.split(',')).map(str::trim).chain(of_arm).collect();
        let route = client.route(prefix, &outgoing.settings.model, &Vec::from_iter(betas)).on_behalf_of(headers);
        let body = request_body(&outgoing.settings, &outgoing.messages, outgoing.container.as_deref()).into();
        let mut failed = Vec::new();
        let sent = Sender { client, route, interrupt }.send(self.host, &next, body, &mut failed).await;
        let recorder = &mut self.state().recorder;
        recorder.trial.failed_attempts.extend(failed);
        match sent {
            Ok(received) => {
                let response = received.message.clone();
                Ok(Some((recorder.add(outgoing, received), response)))
            }
            // A program may shorten its history and try again.
            Err(Stop::Api(failure)) if failure.remedy == Remedy::TooLarge => {
                let error = failure.error.map_or_else(|| ApiError::invalid(&failure.reason), |error| *error);
                answering.asked.responder.error(StatusCode::BAD_REQUEST, &error);
                recorder.conversations[outgoing.conversation].trouble = Some(Ending::Infeasible(error.message));
                Ok(None)
            }
            Err(stop) => Err(Halt::Stop(stop)),
        }
    }
}
