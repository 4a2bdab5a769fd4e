//! Answers one request of a program's: as many requests to the API as it takes to have something to show it.

use std::time::{Duration, Instant};

use super::history::{Hidden, Step};
use super::program::Asked;
use super::program::request::{refusal, result_block};
use super::recorder::{Conversation, Pending};
use super::shared::{Answering, Halt, Relay, Relayed, State};
use crate::api::{Block, Message};
use crate::record::{Answer, Ending, Handling};
use crate::runner::{Next, Stop, next_step};
use crate::tools::refused_write;

/// How often in a row a model that is forced to call a tool may choose only writes.
const MOST_FORCED_WRITES: usize = 3;

impl Relay<'_> {
    pub async fn respond(&self, asked: Asked) -> Result<(), Halt> {
        let mut answering = self.begin(asked)?;
        let mut forced_writes = 0;
        loop {
            let Some((exchange, mut response)) = self.send(&mut answering).await? else { return Ok(()) };
            let goes_back = response.goes_back();
            response.content.retain(goes_back);
            let next = next_step(&response);
            let stubs = self.hold_back_writes(&answering, exchange, &response);
            let is_open = |call: &&Block| stubs.iter().all(|stub| stub.tool_use_id() != Some(call.id()));
            let open: Vec<Block> = response.client_calls().filter(is_open).cloned().collect();
            let is_ours = match next {
                Next::AnswerCalls => {
                    open.is_empty() || open.iter().any(|call| call.script().is_some() || self.is_script(call))
                }
                Next::Resend => self.adds_server_tools(),
                Next::EndTurn | Next::Fail(_) => false,
            };
            if !is_ours {
                self.show(answering, exchange, response, stubs, next);
                return Ok(());
            }
            if open.is_empty() && answering.asked.request.settings.forces_a_call() {
                forced_writes += 1;
                if let Some(call) = response.client_calls().next().filter(|_| forced_writes == MOST_FORCED_WRITES) {
                    return Err(Halt::Stop(Stop::NotAdmitted(needs_final(call.name()))));
                }
            }
            let mut results = self.answer_for_script(&mut answering, exchange, open).await?;
            results.extend(stubs);
            results
                .sort_by_key(|result| response.client_calls().position(|call| Some(call.id()) == result.tool_use_id()));
            answering.hidden.push(Hidden::new(response.content, results));
        }
    }

    fn begin(&self, asked: Asked) -> Result<Answering, Halt> {
        let Relayed { agent, arm, allow_writes, .. } = self.trial;
        let own = &asked.request.settings;
        if let Some((why, help)) = refusal(agent, own, allow_writes) {
            return Err(Halt::Stop(Stop::NotAdmitted(format!("{why}; {help}"))));
        }
        if let Some(name) = own.forced_tool().filter(|name| !agent.lets_run(name, allow_writes)) {
            return Err(Halt::Stop(Stop::NotAdmitted(needs_final(name))));
        }
        let State { recorder, history, applier, .. } = &mut *self.state();
        let prompt = recorder.receive(&asked);
        let restored = history.restore(&asked.request.messages);
        let conversation = restored.conversation.unwrap_or_else(|| {
            let settings = applier.settings(agent, arm, &asked.request, None);
            let is_tagged = settings.marks_prefix()
                || settings.cache_control.is_some()
                || asked.request.messages.iter().any(|said| said.marker().is_some());
            recorder.conversations.push(Conversation { is_tagged, ..Conversation::default() });
            recorder.conversations.len() - 1
        });
        Ok(Answering { asked, restored, conversation, prompt, hidden: Vec::new() })
    }

    /// The write guard. Gives the results of the calls that the program must not see.
    fn hold_back_writes(&self, answering: &Answering, exchange: usize, response: &Message) -> Vec<Block> {
        let Relayed { agent, arm, allow_writes, .. } = self.trial;
        let mut results = Vec::new();
        for call in response.client_calls().filter(|call| !self.is_script(call) && !agent.only_reads(call.name())) {
            let name = call.name();
            let options = agent.tool_named(name).options;
            let answer = if answering.asked.request.settings.tools.iter().all(|tool| tool.name != name) {
                Answer::error(format!("there is no tool `{name}`")).handled(Handling::Rejected)
            } else if let Some(refused) = refused_write(name, arm.callers_of(name, &options), call.script().is_some()) {
                refused
            } else if agent.lets_run(name, allow_writes) {
                continue;
            } else {
                Answer::ok(options.stub).handled(Handling::Stubbed)
            };
            results.push(result_block(call.id(), &answer));
            self.state().recorder.add_call(exchange, call, answer, Instant::now(), Duration::ZERO);
        }
        results
    }

    /// Gives the program a response, less its writes and whatever only this arm has.
    fn show(&self, answering: Answering, exchange: usize, mut response: Message, stubs: Vec<Block>, next: Next) {
        let Answering { asked, restored, conversation, hidden, .. } = answering;
        let own = &asked.request.settings;
        let whole = std::mem::take(&mut response.content);
        let mut withheld: Vec<&str> = stubs.iter().filter_map(Block::tool_use_id).collect();
        for block in &whole {
            let is_added = block.kind() == "server_tool_use" && own.tools.iter().all(|tool| tool.name != block.name());
            if is_added && self.adds_server_tools() {
                withheld.push(block.id());
            } else if !withheld.contains(&block.tool_use_id().unwrap_or(block.id()))
                && !(self.trial.arm.mode.is_hosted() && (block.ends_code() || block.script().is_some()))
            {
                response.content.push(block.clone());
            }
        }
        if self.trial.arm.mode.is_hosted() {
            response.container = None;
        }
        asked.reply(&response);

        let State { recorder, history, .. } = &mut *self.state();
        let asks_for_results = matches!(next, Next::AnswerCalls);
        for call in response.client_calls().filter(|_| asks_for_results) {
            let is_final = self.trial.agent.is_final(call.name()) || own.forced_tool() == Some(call.name());
            let pending = Pending { exchange, call: call.clone(), shown: Instant::now(), is_final };
            recorder.pending.insert(call.id().to_owned(), pending);
        }
        recorder.conversations[conversation].trouble = match next {
            // A title that is cut short does no harm.
            Next::Fail(reason) if asked.request.has_tools() => Some(Ending::Failed(reason)),
            _ => None,
        };
        history.add(Step {
            parent: restored.last,
            conversation,
            shown: response.content,
            hidden,
            response: Some(whole),
            stubs,
        });
    }
}

fn needs_final(name: &str) -> String {
    format!(
        "the program forces the model to call `{name}`, which counts as a write and so never reaches it; \
         if the model gives its answer through that tool, add it to `agent.final`"
    )
}
