//! Answers one request of a program's: as many requests to the API as it takes to have something to show it.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use hyper::StatusCode;
use indexmap::IndexSet;

use super::history::{Hidden, History, Restored, Step};
use super::link::{Answered, Questions};
use super::outgoing::{Applier, refusal};
use super::recorder::{Conversation, Outgoing, Pending, Recorder};
use super::request::{result_block, without};
use super::running::Asked;
use super::scripts::ProgramTools;
use crate::api::{ApiError, Block, Client, Message, Remedy};
use crate::cost::catalog::PriceBook;
use crate::record::{Answer, Ending, Handling, request_body};
use crate::runner::{Caps, Host, Interrupt, Next, NextRequest, Sender, Stop, input_of, next_step};
use crate::scenario::{Agent, Arm, Mode, SCRIPT_TOOL, Scenario, Task};
use crate::tools::{Session, refused_write};

/// How often in a row a model that is forced to call a tool may choose only writes.
const MOST_FORCED_WRITES: usize = 3;

/// One trial of an agent's, and where its requests go.
pub struct Relayed<'a> {
    pub scenario: &'a Scenario,
    pub agent: &'a Agent,
    pub task: &'a Task,
    pub arm: &'a Arm,
    /// The writes that the program may see.
    pub allow_writes: &'a [String],
    pub book: &'a PriceBook,
    pub client: &'a Client,
    pub prefix: &'a str,
    pub interrupt: &'a Interrupt,
}

/// What the conversations of one trial share.
pub(super) struct Relay<'a, B> {
    pub trial: &'a Relayed<'a>,
    pub host: &'a B,
    pub questions: Questions,
    pub state: Mutex<State<'a>>,
}

pub(super) struct State<'a> {
    pub recorder: Recorder<'a>,
    pub history: History,
    pub applier: Applier,
    /// Each conversation's self-hosted scripts, which share their variables.
    pub sandboxes: HashMap<usize, (ProgramTools, Session)>,
}

/// Why the relay stops answering.
pub(super) enum Halt {
    /// The program has ended, and no reply is needed.
    ProgramGone,
    /// The trial is over, though the program is not.
    Ended(Ending),
    Stop(Stop),
}

/// How far the answer to one request has got.
struct Answering {
    /// The request that the next reply goes to.
    asked: Asked,
    restored: Restored,
    conversation: usize,
    prompt: Option<String>,
    hidden: Vec<Hidden>,
}

impl<'a, B: Host> Relay<'a, B> {
    pub fn state(&self) -> MutexGuard<'_, State<'a>> {
        self.state.lock().expect("no holder panics")
    }

    pub async fn respond(&self, asked: Asked) -> Result<(), Halt> {
        let mut answering = self.begin(asked)?;
        let mut forced_writes = 0;
        loop {
            let Some((exchange, mut response)) = self.send(&mut answering).await? else { return Ok(()) };
            response.content.retain(|block| !block.is_blank_text());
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
            recorder.conversations.push(Conversation::new(is_tagged));
            recorder.conversations.len() - 1
        });
        Ok(Answering { asked, restored, conversation, prompt, hidden: Vec::new() })
    }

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
    async fn send(&self, answering: &mut Answering) -> Result<Option<(usize, Message)>, Halt> {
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
        let body = || request_body(&outgoing.settings, &outgoing.messages, outgoing.container.as_deref());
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

    fn adds_server_tools(&self) -> bool {
        self.trial.arm.mode.is_hosted() || self.trial.arm.tool_search.is_some()
    }

    fn is_script(&self, call: &Block) -> bool {
        self.trial.arm.mode == Mode::SelfHosted && call.name() == SCRIPT_TOOL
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

    /// Gets the results of a response that the program must not see: calls from a hosted script, a self-hosted
    /// script, and any direct calls beside them.
    async fn answer_for_script(
        &self,
        answering: &mut Answering,
        exchange: usize,
        open: Vec<Block>,
    ) -> Result<Vec<Block>, Halt> {
        let (scripts, calls): (Vec<Block>, Vec<Block>) = open.into_iter().partition(|call| self.is_script(call));
        let mut results = Vec::new();
        if !calls.is_empty() {
            let plain: Vec<Block> = calls.iter().map(|call| without(call, "caller")).collect();
            let answered = self.ask(answering, &plain).await?;
            for (call, (result, answer)) in calls.iter().zip(answered.results) {
                self.state().recorder.add_call(exchange, call, answer, answered.started, answered.duration);
                results.push(result);
            }
        }
        for script in &scripts {
            let started = Instant::now();
            let answer = self.run_script(answering, script).await?;
            results.push(result_block(script.id(), &answer));
            self.state().recorder.add_call(exchange, script, answer, started, started.elapsed());
        }
        Ok(results)
    }

    async fn run_script(&self, answering: &mut Answering, script: &Block) -> Result<Answer, Halt> {
        let Relayed { scenario, task, arm, allow_writes, interrupt, .. } = self.trial;
        let kept = self.state().sandboxes.remove(&answering.conversation);
        let (mut tools, session) = match kept {
            Some(kept) => kept,
            None => {
                let tools = ProgramTools::open(scenario, &answering.asked.request.settings, allow_writes).await;
                let tools = tools.map_err(|problem| Halt::Stop(Stop::NotAdmitted(problem.message)))?;
                let session = tools.toolbox.session(task, Some(arm));
                (tools, session)
            }
        };
        let answer = {
            let input = input_of(script);
            let mut running = std::pin::pin!(session.call(SCRIPT_TOOL, &input, false));
            loop {
                match interrupt.or(tools.advance(&mut running)).await.ok_or(Halt::Stop(Stop::Interrupted))? {
                    Ok(answer) => break answer,
                    Err(batch) => {
                        let answered = self.ask(answering, &batch.calls).await?;
                        batch.answer(answered.results);
                    }
                }
            }
        };
        self.state().sandboxes.insert(answering.conversation, (tools, session));
        Ok(answer)
    }

    /// Has the program run some calls, and goes on from the request in which it answers.
    async fn ask(&self, answering: &mut Answering, calls: &[Block]) -> Result<Answered, Halt> {
        let Answering { asked, restored, conversation, .. } = answering;
        let step =
            Step { parent: restored.last, conversation: *conversation, shown: calls.to_vec(), ..Step::default() };
        self.state().history.add(step);
        let answered = self.questions.ask(asked, calls).await;
        let State { recorder, history, .. } = &mut *self.state();
        let Some(answered) = answered else {
            recorder.abandoned = calls.first().map(|call| call.name().to_owned());
            return Err(Halt::ProgramGone);
        };
        recorder.receive(asked);
        let now = history.restore(&asked.request.messages);
        // A program that keeps only its last few messages may have dropped all but the script's calls.
        let messages = if now.messages.is_empty() { std::mem::take(&mut restored.messages) } else { now.messages };
        *restored = Restored { messages, ..now };
        Ok(answered)
    }
}

fn needs_final(name: &str) -> String {
    format!(
        "the program forces the model to call `{name}`, which counts as a write and so never reaches it; \
         if the model gives its answer through that tool, add it to `agent.final`"
    )
}
