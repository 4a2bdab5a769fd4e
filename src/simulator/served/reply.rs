//! Writes the next response of a turn, with the usage and the time that the API would give it.

use std::time::Duration;

use serde_json::{Value, json};

use super::blocks::{self, Messages, placeholder};
use super::history::{History, TIMEOUT};
use super::request::{PromptBlock, reject};
use super::steps::{Step, TurnSteps};
use crate::api::limits::MOST_CACHE_MARKERS;
use crate::api::{ApiError, Block, CacheCreation, Container, Message, OLD_CODE_TOOL, ServerToolUse, Usage};
use crate::cost::cache::{Breakpoint, Life, PromptCache};
use crate::cost::meter::{Tokens, asked_terms};
use crate::record::{Origin, Timing};
use crate::simulator::engine::context::Role;
use crate::simulator::engine::pass::{PassRules, Work};
use crate::simulator::plan::Call;

/// The server's own loop stops with `pause_turn` after this many passes.
const MOST_PASSES: usize = 10;

/// Everything that a response depends on, the cache apart.
pub(super) struct ReplyInputs<'a> {
    /// The container that the request names.
    pub container: Option<&'a str>,
    pub history: &'a History,
    /// One for each turn; none for a request that only primes the cache.
    pub turn_steps: &'a [TurnSteps],
    pub rules: PassRules<'a>,
    /// Sets this response's ids apart from those of other conversations.
    pub stamp: &'a str,
    pub now_us: u64,
    /// How long the paused script waited, if it gave up before the results came.
    pub gave_up_after: Option<Duration>,
}

pub(super) struct Reply {
    pub message: Message,
    pub timing: Timing,
    /// The client's calls, by id.
    pub calls: Vec<(String, Call)>,
}

pub(super) fn reply(inputs: &ReplyInputs, cache: &mut PromptCache) -> Result<Reply, ApiError> {
    let (mut prompt, top_level) = (inputs.history.prompt.clone(), inputs.history.preamble.history_life);
    prompt.context.mark_end(top_level);
    check_markers(&prompt.context.breakpoints, top_level)?;
    let mut writer = ReplyWriter {
        open_call: inputs.history.open_call.clone(),
        acts: inputs.history.acts,
        inputs,
        cache,
        prompt,
        content: Vec::new(),
        calls: Vec::new(),
        passes: Vec::new(),
    };
    let stop_reason = match inputs.turn_steps.get(inputs.history.turns.len() - 1) {
        Some(planned) => writer.follow(planned)?,
        None if inputs.turn_steps.is_empty() => writer.pass(vec![text("I am ready.")], 0.0)?.unwrap_or("end_turn"),
        None => {
            return reject(format!(
                "the task has solutions for {} user turns, and this is one more",
                inputs.turn_steps.len()
            ));
        }
    };
    Ok(writer.finish(stop_reason))
}

/// Checks a prompt's breakpoints, once the top-level one has been placed.
fn check_markers(breakpoints: &[Breakpoint], top_level: Option<Life>) -> Result<(), ApiError> {
    let found = breakpoints.len();
    if found > MOST_CACHE_MARKERS {
        reject(format!("A maximum of {MOST_CACHE_MARKERS} blocks with cache_control may be provided. Found {found}."))
    } else if top_level.is_some() && top_level != breakpoints.last().map(|last| last.life) {
        reject("cache_control: the last block is marked with another ttl")
    } else if !breakpoints.is_sorted_by(|earlier, later| earlier.life >= later.life) {
        reject("cache_control: a ttl='1h' block must not come after a ttl='5m' block")
    } else {
        Ok(())
    }
}

struct ReplyWriter<'a> {
    inputs: &'a ReplyInputs<'a>,
    cache: &'a mut PromptCache,
    prompt: Messages,
    open_call: Option<String>,
    acts: usize,
    content: Vec<Block>,
    calls: Vec<(String, Call)>,
    passes: Vec<Tokens>,
}

impl ReplyWriter<'_> {
    /// Takes steps until the client is needed, and gives the stop reason.
    fn follow(&mut self, planned: &TurnSteps) -> Result<&'static str, ApiError> {
        let (history, steps) = (self.inputs.history, &planned.steps);
        let mut at = history.step.min(steps.len() - 1);
        if let Some(seconds) = self.inputs.gave_up_after.map(|waited| waited.as_secs_f64()) {
            let stderr = format!("{TIMEOUT} {:?} timed out (no response after {seconds}s).", history.resumed);
            self.script_result("", &stderr)?;
            at = steps[..at].iter().rposition(|step| matches!(step, Step::Script(_))).unwrap_or(0);
        }
        loop {
            if history.preamble.settings.choice() == "none" && self.open_call.is_none() {
                at = steps.len() - 1;
            }
            match &steps[at] {
                Step::Found(_) | Step::Output(_) if self.passes.len() >= MOST_PASSES => return Ok("pause_turn"),
                Step::Found(content) => self.server_result("tool_search_tool_result", content.clone())?,
                Step::Output(stdout) => self.script_result(stdout, "")?,
                Step::FromCode { call, last } => {
                    let script = self.open_call.clone().ok_or_else(off_plan)?;
                    let is_old = history.preamble.settings.code_tool() == Some(OLD_CODE_TOOL);
                    let caller = if is_old { OLD_CODE_TOOL } else { "code_execution_20260120" };
                    let block = self.client_call(call, json!({ "type": caller, "tool_id": script }));
                    self.content.push(block);
                    if *last {
                        return Ok("tool_use");
                    }
                }
                _ if self.open_call.is_some() => return Err(off_plan()),
                _ => {
                    if let Some(stop_reason) = self.write(planned, at)? {
                        return Ok(stop_reason);
                    }
                }
            }
            at += 1;
        }
    }

    /// One pass of the model, from this step on. It gives a stop reason if the response ends with it.
    fn write(&mut self, planned: &TurnSteps, at: usize) -> Result<Option<&'static str>, ApiError> {
        let (mut blocks, mut stop_reason) = (Vec::new(), None);
        for step in &planned.steps[at..] {
            match step {
                Step::Search { input, .. } => {
                    let name = self.inputs.history.preamble.search_tool().unwrap_or_default();
                    blocks.push(self.server_call(name, input.clone()));
                }
                Step::Script(code) => blocks.push(self.server_call("code_execution", json!({ "code": code }))),
                Step::Direct { call, .. } => {
                    blocks.push(self.client_call(call, json!({ "type": "direct" })));
                    stop_reason = Some("tool_use");
                }
                Step::Answer(answer) => {
                    blocks.push(text(answer));
                    stop_reason = Some("end_turn");
                }
                Step::Found(_) | Step::Output(_) | Step::FromCode { .. } => unreachable!("the server's own steps"),
            }
            if !matches!(step, Step::Search { last: false, .. } | Step::Direct { last: false, .. }) {
                break;
            }
        }
        Ok(self.pass(blocks, planned.assumed.get(&at).copied().unwrap_or(0.0))?.or(stop_reason))
    }

    /// Bills a pass that writes these blocks after `assumed` tokens of thinking or prose.
    fn pass(&mut self, mut blocks: Vec<Block>, assumed: f64) -> Result<Option<&'static str>, ApiError> {
        let ReplyInputs { history, rules, now_us, turn_steps, .. } = *self.inputs;
        let preamble = &history.preamble;
        let parallel = blocks.iter().filter(|block| block.is_client_call()).count() > 1;
        let written = blocks.iter().map(|block| blocks::tokens(preamble, &PromptBlock::own(block), parallel)).sum();
        let billed = rules.bill(&self.prompt.context, self.cache, now_us, written, assumed);
        if let Some((size, window)) = billed.overflow {
            return reject(format!("prompt is too long: {size} tokens > {window} maximum"));
        }
        if billed.is_cut_off {
            blocks.clear();
            self.calls.clear();
            self.open_call = None;
        }
        // Nothing reads the last answer again, so it is left as the plan has it.
        let is_last =
            history.turns.len() == turn_steps.len() && blocks.last().is_some_and(|block| block.kind() == "text");
        let unseen = placeholder(billed.assumed);
        if billed.assumed > 0 && preamble.thinks {
            blocks.insert(0, Block::of(&json!({ "type": "thinking", "thinking": "", "signature": unseen })));
        } else if billed.assumed > 0 && !is_last {
            blocks.insert(0, text(&unseen));
        }
        // Only after a call to the server can the response have another pass, which reads these.
        if self.open_call.is_some() {
            for block in &blocks {
                self.prompt.add(preamble, Role::Assistant, &PromptBlock::own(block), parallel);
            }
        }
        self.content.append(&mut blocks);
        self.passes.push(billed.tokens);
        Ok(billed.is_cut_off.then_some("max_tokens"))
    }

    fn next_id(&mut self, prefix: &str) -> String {
        self.acts += 1;
        format!("{prefix}_sim{}_{}", self.inputs.stamp, self.acts)
    }

    fn client_call(&mut self, call: &Call, caller: Value) -> Block {
        #[derive(serde::Serialize)]
        struct ToolUse<'a> {
            r#type: &'a str,
            id: &'a str,
            name: &'a str,
            input: &'a serde_json::value::RawValue,
            caller: Value,
        }
        let id = self.next_id("toolu");
        let block = Block::of(&ToolUse { r#type: "tool_use", id: &id, name: &call.name, input: &call.input, caller });
        self.calls.push((id, call.clone()));
        block
    }

    fn server_call(&mut self, name: &str, input: Value) -> Block {
        self.open_call = Some(self.next_id("srvtoolu"));
        let caller = json!({ "type": "direct" });
        Block::of(
            &json!({ "type": "server_tool_use", "id": self.open_call, "name": name, "input": input, "caller": caller }),
        )
    }

    fn script_result(&mut self, stdout: &str, stderr: &str) -> Result<(), ApiError> {
        let content = json!({ "type": "code_execution_result", "stdout": stdout, "stderr": stderr, "return_code": 0, "content": [] });
        self.server_result("code_execution_tool_result", content)
    }

    fn server_result(&mut self, kind: &str, content: Value) -> Result<(), ApiError> {
        let call = self.open_call.take().ok_or_else(off_plan)?;
        let block = Block::of(&json!({ "type": kind, "tool_use_id": call, "content": content }));
        self.prompt.add(&self.inputs.history.preamble, Role::Assistant, &PromptBlock::own(&block), false);
        self.prompt.context.mark_server_result();
        self.acts += 1;
        self.content.push(block);
        Ok(())
    }

    fn finish(self, stop_reason: &str) -> Reply {
        let ReplyInputs { container, history, rules, stamp, now_us, .. } = *self.inputs;
        // Like the API, a response that only ends a script does not name its container.
        let uses_container = self.content.iter().any(|block| block.starts_code() || block.script().is_some());
        let id = container.map_or_else(|| format!("container_sim{stamp}_{}", history.messages), str::to_owned);
        let work = Work {
            passes: self.passes.len() as u32,
            output: self.passes.iter().map(|pass| pass.output).sum(),
            resumes_script: !history.resumed.is_empty(),
            starts_container: uses_container && container.is_none() && history.preamble.model.has_containers(),
        };
        let message = Message {
            id: format!("{}{stamp}_{}", Origin::SIMULATED_ID_PREFIX, history.messages),
            model: history.preamble.settings.model.clone(),
            content: self.content,
            stop_reason: Some(stop_reason.to_owned()),
            stop_sequence: None,
            stop_details: None,
            container: uses_container.then_some(Container { id, expires_at: None }),
            usage: usage(&self.passes, asked_terms(&history.preamble.settings)),
            first_pass_prompt: self.passes.first().filter(|_| self.passes.len() > 1).map(Tokens::prompt),
        };
        Reply { message, timing: rules.timing(now_us, work), calls: self.calls }
    }
}

/// The sum over a response's passes. A resume on which the model never ran has no cache fields.
fn usage(passes: &[Tokens], terms: Usage) -> Usage {
    let sum = |class: fn(&Tokens) -> u64| Some(passes.iter().map(class).sum());
    let bare =
        Usage { input_tokens: sum(|pass| pass.input), output_tokens: sum(|pass| pass.output), ..Usage::default() };
    if passes.is_empty() {
        let unused = ServerToolUse { web_search_requests: Some(0), web_fetch_requests: Some(0) };
        return Usage { server_tool_use: Some(unused), ..bare };
    }
    Usage {
        cache_creation_input_tokens: sum(|pass| pass.cache_write_5m + pass.cache_write_1h),
        cache_read_input_tokens: sum(|pass| pass.cache_read),
        cache_creation: Some(CacheCreation {
            ephemeral_5m_input_tokens: sum(|pass| pass.cache_write_5m),
            ephemeral_1h_input_tokens: sum(|pass| pass.cache_write_1h),
        }),
        input_tokens: bare.input_tokens,
        output_tokens: bare.output_tokens,
        ..terms
    }
}

fn text(text: &str) -> Block {
    Block::of(&json!({ "type": "text", "text": text }))
}

fn off_plan() -> ApiError {
    ApiError::invalid("the history does not follow the task's solution; send each response's content back unchanged")
}
