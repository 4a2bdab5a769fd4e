//! The one tool loop.

use std::time::Instant;

use futures_util::StreamExt;

use super::send::{Host, NextRequest, Sender, Stop};
use crate::api::limits::LARGEST_REQUEST;
use crate::api::{Block, Message, Raw, Remedy};
use crate::cost::meter::count_passes;
use crate::record::conversation::{Conversation, container_for};
use crate::record::{Ending, Exchange, Timing, ToolCall, Trial};
use crate::scenario::Scenario;
use crate::tools::CALLS_AT_ONCE;

/// How far a trial may go.
#[derive(Clone, Copy)]
pub struct Caps {
    max_passes: u32,
    max_requests: u32,
}

impl Caps {
    pub fn of(scenario: &Scenario) -> Self {
        Self { max_passes: scenario.max_passes, max_requests: scenario.max_requests }
    }

    /// How a trial ends that has got this far and is not done.
    pub fn reached(self, passes: u32, requests: usize) -> Option<Ending> {
        let (cap, name) = match self {
            Self { max_passes, .. } if passes >= max_passes => (max_passes, "passes"),
            Self { max_requests, .. } if requests >= max_requests as usize => (max_requests, "requests"),
            _ => return None,
        };
        Some(Ending::Failed(format!("it had not finished at the cap of {cap} {name} (max_{name})")))
    }
}

/// Plays the turns into a trial that has sent nothing yet. Whatever happens, the trial holds all that was paid for.
pub async fn play(
    trial: &mut Trial,
    turns: Vec<Raw>,
    sender: &Sender<'_>,
    caps: Caps,
    host: &dyn Host,
) -> Result<(), Stop> {
    let conversation = Conversation::new(trial);
    let mut tool_loop = ToolLoop { trial, sender, caps, host, conversation, began: Instant::now(), passes: 0 };
    let outcome = tool_loop.all_turns(turns).await;
    trial.ending = outcome.as_ref().map_or_else(Stop::ending, Clone::clone);
    // A run keeps every trial until it ends.
    trial.exchanges.shrink_to_fit();
    for exchange in &mut trial.exchanges {
        exchange.calls.shrink_to_fit();
    }
    outcome.map(drop)
}

struct ToolLoop<'a> {
    trial: &'a mut Trial,
    sender: &'a Sender<'a>,
    caps: Caps,
    host: &'a dyn Host,
    conversation: Conversation,
    began: Instant,
    passes: u32,
}

/// What a response asks of the loop.
pub enum Next {
    AnswerCalls,
    Resend,
    EndTurn,
    Fail(String),
}

impl ToolLoop<'_> {
    async fn all_turns(&mut self, turns: Vec<Raw>) -> Result<Ending, Stop> {
        for (turn, prompt) in turns.into_iter().enumerate() {
            if let Some(cap) = self.caps.reached(self.passes, self.trial.exchanges.len()) {
                return Ok(cap);
            }
            self.trial.prompts.push(prompt);
            match self.one_turn(turn).await? {
                Ending::Answered => {}
                ending => return Ok(ending),
            }
        }
        Ok(Ending::Answered)
    }

    async fn one_turn(&mut self, turn: usize) -> Result<Ending, Stop> {
        loop {
            let index = self.trial.exchanges.len();
            let body = self.conversation.request(self.trial, index);
            if self.conversation.whole_size(&body) > LARGEST_REQUEST {
                return Ok(Ending::Infeasible("the request passes the API's limit of 32 MB".to_owned()));
            }
            if self.host.keeps_history() {
                self.conversation.forget_messages();
            }
            let mut failed = Vec::new();
            let sent = self.sender.send(self.host, &NextRequest::of(self.trial), body, &mut failed).await;
            self.trial.failed_attempts.extend(failed);
            let received = match sent {
                Err(Stop::Api(failure)) if failure.remedy == Remedy::TooLarge => {
                    return Ok(Ending::Infeasible(failure.error.map_or(failure.reason, |error| error.message)));
                }
                other => other?,
            };
            let next = next_step(&received.message);
            self.passes += count_passes(&received.message);
            let timing =
                Timing::new(received.started - self.began, received.duration).with_first_token(received.first_token);
            let container = container_for(self.trial, index).map(str::to_owned);
            self.trial.exchanges.push(Exchange {
                turn,
                container,
                timing,
                request: None,
                response: received.message,
                calls: Vec::new(),
            });
            match (next, self.caps.reached(self.passes, self.trial.exchanges.len())) {
                // A priming request has done its job once it is billed.
                _ if self.trial.key.task.is_none() => return Ok(Ending::Answered),
                (Next::EndTurn, _) => return Ok(Ending::Answered),
                (Next::Fail(reason), _) => return Ok(Ending::Failed(reason)),
                (_, Some(cap)) => return Ok(cap),
                (Next::Resend, None) => {}
                (Next::AnswerCalls, None) => {
                    let calls = self.sender.interrupt.or(self.answer_calls(index)).await.ok_or(Stop::Interrupted)?;
                    self.trial.exchanges[index].calls = calls;
                }
            }
        }
    }

    async fn answer_calls(&self, index: usize) -> Vec<ToolCall> {
        let calls: Vec<&Block> = self.trial.exchanges[index].response.client_calls().collect();
        let answers = futures_util::stream::iter(0..calls.len()).map(|position| {
            let call = calls[position];
            async move {
                let (started, input) = (Instant::now(), call.input());
                let answer = self.host.answer(index, call, &input).await;
                ToolCall {
                    id: call.id().to_owned(),
                    name: call.name().to_owned(),
                    input,
                    script: call.script().map(str::to_owned),
                    timing: Timing::new(started - self.began, started.elapsed()),
                    answer,
                }
            }
        });
        answers.buffered(CALLS_AT_ONCE).collect().await
    }
}

pub fn next_step(response: &Message) -> Next {
    let fail = |reason: &str| Next::Fail(reason.to_owned());
    match response.stop_reason.as_deref().unwrap_or_default() {
        "tool_use" | "end_turn" | "" if response.client_calls().next().is_some() => Next::AnswerCalls,
        "end_turn" | "stop_sequence" => Next::EndTurn,
        // Resending would repeat the very same request.
        "pause_turn" | "tool_use" if response.content.is_empty() => {
            fail("the response stopped with nothing to go on from")
        }
        "pause_turn" | "compaction" | "server_timeout" | "tool_use" if !response.content.is_empty() => Next::Resend,
        "max_tokens" => fail("the response was cut off at max_tokens"),
        "model_context_window_exceeded" => fail("the response was cut off at the end of the context window"),
        "refusal" => fail("the model refused"),
        "schema_enforcement_failed" => fail("the API could not make the response follow a strict schema"),
        other => {
            Next::Fail(format!("the response has the unknown stop reason `{}`", crate::util::files::clip(other, 60)))
        }
    }
}
