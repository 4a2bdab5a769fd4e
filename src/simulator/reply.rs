//! Writes the next response of a turn, with the usage and the time that the API would give it.

use std::sync::Arc;

use serde_json::{Value, json};

use super::assumptions::Behaviour;
use super::blocks::stand_in;
use super::cache::{Marker, PromptCache};
use super::context::Context;
use super::history::{History, TIMEOUT};
use super::plan::{Call, micros};
use super::preamble::OPENING_TOKENS;
use super::request::{PromptBlock, RequestBody};
use super::rules::{self, reject};
use super::steps::{Step, TurnSteps};
use crate::api::{ApiError, Block, CacheCreation, Container, Message, ServerToolUse, Usage};
use crate::cost::meter::Tokens;
use crate::cost::tokens;
use crate::record::Timing;

/// The server's own loop stops with `pause_turn` after this many passes.
const MOST_PASSES: usize = 10;

/// Everything that a response depends on, the cache apart.
pub(super) struct ReplyInputs<'a> {
    pub request: &'a RequestBody<'a>,
    pub history: &'a History,
    /// One for each turn; none for a request that only primes the cache.
    pub turn_steps: &'a [TurnSteps],
    pub behaviour: &'a Behaviour,
    /// Sets this response's ids apart from those of other conversations.
    pub stamp: &'a str,
    pub now_us: u64,
    /// How long the paused script waited, in seconds, if it gave up before the results came.
    pub gave_up_after: Option<f64>,
}

pub(super) struct Reply {
    pub message: Message,
    pub timing: Timing,
    /// The client's calls, by id.
    pub calls: Vec<(String, Arc<Call>)>,
}

pub(super) fn reply(inputs: &ReplyInputs, cache: &mut PromptCache) -> Result<Reply, ApiError> {
    let mut prompt = inputs.history.prompt.clone();
    if let Some(marker) = inputs.request.cache_control {
        prompt.mark_end(marker);
    }
    rules::check_markers(&prompt, inputs.request.cache_control)?;
    let mut writer = ReplyWriter {
        max_tokens: inputs.request.max_tokens.ok_or_else(|| ApiError::invalid("max_tokens: Field required"))?,
        open_call: inputs.history.open_call.clone(),
        acts: inputs.history.acts,
        unread: inputs.history.unread,
        inputs,
        cache,
        prompt,
        content: Vec::new(),
        calls: Vec::new(),
        passes: Vec::new(),
    };
    let stop_reason = match inputs.turn_steps.get(inputs.history.turns.len() - 1) {
        Some(planned) => writer.follow(planned)?,
        None if inputs.turn_steps.is_empty() => writer.pass(vec![text("I am ready.")], 0)?.unwrap_or("end_turn"),
        None => {
            return reject(format!(
                "the task has solutions for {} user turns, and this is one more",
                inputs.turn_steps.len()
            ));
        }
    };
    Ok(writer.finish(stop_reason))
}

struct ReplyWriter<'a> {
    inputs: &'a ReplyInputs<'a>,
    cache: &'a mut PromptCache,
    prompt: Context,
    max_tokens: u64,
    open_call: Option<String>,
    acts: usize,
    unread: u64,
    content: Vec<Block>,
    calls: Vec<(String, Arc<Call>)>,
    passes: Vec<Tokens>,
}

impl ReplyWriter<'_> {
    /// Takes steps until the client is needed, and gives the stop reason.
    fn follow(&mut self, planned: &TurnSteps) -> Result<&'static str, ApiError> {
        let (history, steps) = (self.inputs.history, &planned.steps);
        let mut at = history.step.min(steps.len() - 1);
        if let Some(seconds) = self.inputs.gave_up_after {
            let stderr = format!("{TIMEOUT} {:?} timed out (no response after {seconds}s).", history.resumed);
            self.script_result("", &stderr)?;
            at = steps[..at].iter().rposition(|step| matches!(step, Step::Script(_))).unwrap_or(0);
        }
        loop {
            if !history.preamble.may_call && self.open_call.is_none() {
                at = steps.len() - 1;
            }
            match &steps[at] {
                Step::Found(_) | Step::Output(_) if self.passes.len() >= MOST_PASSES => return Ok("pause_turn"),
                Step::Found(names) => {
                    let found: Vec<_> =
                        names.iter().map(|n| json!({ "type": "tool_reference", "tool_name": n })).collect();
                    let content = json!({ "type": "tool_search_tool_search_result", "tool_references": found });
                    self.server_result("tool_search_tool_result", content)?;
                }
                Step::Output(stdout) => self.script_result(stdout, "")?,
                Step::FromCode { call, last } => {
                    let script = self.open_call.clone().ok_or_else(off_plan)?;
                    let block = self.client_call(call, json!({ "type": history.preamble.caller, "tool_id": script }));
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
        let (preamble, behaviour) = (&self.inputs.history.preamble, self.inputs.behaviour);
        let (mut blocks, mut words, mut stop_reason) = (Vec::new(), behaviour.remark_tokens, None);
        for step in &planned.steps[at..] {
            match step {
                Step::Search(names) => {
                    let name = preamble.search.as_deref().unwrap_or_default();
                    let input = match name.ends_with("regex") {
                        true => json!({ "pattern": names.join("|") }),
                        false => json!({ "query": names.join(" ").replace('_', " ") }),
                    };
                    blocks.push(self.server_call(name, input));
                }
                Step::Script(code) => blocks.push(self.server_call("code_execution", json!({ "code": &**code }))),
                Step::Direct { call, last } => {
                    blocks.push(self.client_call(call, json!({ "type": "direct" })));
                    stop_reason = Some("tool_use");
                    if !last {
                        continue;
                    }
                }
                Step::Answer(printed) => {
                    blocks.push(text(Some(printed.trim()).filter(|text| !text.is_empty()).unwrap_or("Done.")));
                    (words, stop_reason) = (behaviour.answer_tokens, Some("end_turn"));
                }
                Step::Found(_) | Step::Output(_) | Step::FromCode { .. } => unreachable!("the server's own steps"),
            }
            break;
        }
        if planned.drafts.contains(&at) {
            words += behaviour.extra_script_length * tokens::text(preamble.tokenizer, &planned.solution) as f64;
        }
        let sifting = if preamble.thinks { behaviour.sifting } else { behaviour.sifting_without_thinking };
        words += sifting * std::mem::take(&mut self.unread) as f64;
        Ok(self.pass(blocks, words.round() as u64)?.or(stop_reason))
    }

    /// Bills a pass that writes these blocks after `assumed` tokens of thinking or prose. Only the blocks
    /// themselves can overrun `max_tokens`: an assumption alone must not fail a trial.
    fn pass(&mut self, mut blocks: Vec<Block>, assumed: u64) -> Result<Option<&'static str>, ApiError> {
        let ReplyInputs { history, behaviour, now_us, turn_steps, .. } = *self.inputs;
        let preamble = &history.preamble;
        let size = self.prompt.tokens() + OPENING_TOKENS;
        if let Some(window) = preamble.model.context_window.filter(|window| size > *window) {
            return reject(format!("prompt is too long: {size} tokens > {window} maximum"));
        }
        let mut used = self.cache.pass(&self.prompt.positions, preamble.model.cache_minimum(), now_us);
        used.input += OPENING_TOKENS;

        let parallel = blocks.len() > 1;
        let add = |prompt: &mut Context, block: &Block| {
            PromptBlock::parse("content", block.json()).map(|part| prompt.add(preamble, "assistant", &part, parallel))
        };
        let mut trial = Context::default();
        let written = blocks.iter().map(|block| add(&mut trial, block)).sum::<Result<u64, _>>()?;
        let cut_off = written > self.max_tokens;
        let assumed = if cut_off { self.max_tokens } else { assumed.min(self.max_tokens - written) };
        if cut_off {
            blocks.clear();
            self.calls.clear();
            self.open_call = None;
        }
        // Nothing reads the last answer again, so it is left as the solution printed it.
        let is_last =
            history.turns.len() == turn_steps.len() && blocks.last().is_some_and(|block| block.kind() == "text");
        if assumed > 0 && preamble.thinks {
            blocks.insert(0, Block::of(&json!({ "type": "thinking", "thinking": "", "signature": stand_in(assumed) })));
        } else if assumed > 0 && !is_last {
            blocks.insert(0, text(&stand_in(assumed)));
        }
        for block in &blocks {
            add(&mut self.prompt, block)?;
        }
        self.content.append(&mut blocks);

        let scaled = |tokens: u64| (tokens as f64 * behaviour.token_scale).round() as u64;
        self.passes.push(Tokens {
            input: scaled(used.input),
            cache_write_5m: scaled(used.cache_write_5m),
            cache_write_1h: scaled(used.cache_write_1h),
            cache_read: scaled(used.cache_read),
            output: if cut_off { self.max_tokens } else { scaled(written + assumed).min(self.max_tokens) },
        });
        Ok(cut_off.then_some("max_tokens"))
    }

    fn next_id(&mut self, prefix: &str) -> String {
        self.acts += 1;
        format!("{prefix}_sim{}_{}", self.inputs.stamp, self.acts)
    }

    fn client_call(&mut self, call: &Arc<Call>, caller: Value) -> Block {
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
        self.prompt.add(
            &self.inputs.history.preamble,
            "assistant",
            &PromptBlock::parse("content", block.json())?,
            false,
        );
        // In a request that caches at all, the server adds a breakpoint of its own after each result.
        if self.prompt.markers().next().is_some() {
            self.prompt.mark_end(Marker::default());
        }
        self.acts += 1;
        self.content.push(block);
        Ok(())
    }

    fn finish(self, stop_reason: &str) -> Reply {
        let ReplyInputs { request, history, behaviour, stamp, now_us, .. } = *self.inputs;
        // Like the API, a response that only ends a script does not name its container.
        let uses_container = self.content.iter().any(|block| block.starts_code() || block.script().is_some());
        let id =
            request.container().map_or_else(|| format!("container_sim{stamp}_{}", history.messages), str::to_owned);
        let output: u64 = self.passes.iter().map(|pass| pass.output).sum();
        let when = |happened: bool, seconds: f64| if happened { seconds } else { 0.0 };
        let resume = when(!history.resumed.is_empty(), behaviour.resume_seconds);
        let seconds = resume
            + when(uses_container && request.container().is_none(), behaviour.container_start_seconds)
            + self.passes.len() as f64 * behaviour.pass_seconds
            + output as f64 * behaviour.output_token_ms / 1000.0;
        let first_token = resume + when(!self.passes.is_empty(), behaviour.pass_seconds);
        let message = Message {
            id: format!("msg_sim{stamp}_{}", history.messages),
            model: request.model.clone(),
            content: self.content,
            stop_reason: Some(stop_reason.to_owned()),
            stop_sequence: None,
            stop_details: None,
            container: uses_container.then_some(Container { id, expires_at: None }),
            usage: usage(&self.passes),
            first_pass_prompt: self.passes.first().filter(|_| self.passes.len() > 1).map(Tokens::prompt),
        };
        let timing =
            Timing { start_us: now_us, first_token_us: Some(micros(first_token)), duration_us: micros(seconds) };
        Reply { message, timing, calls: self.calls }
    }
}

/// The sum over a response's passes. A resume on which the model never ran has no cache fields.
fn usage(passes: &[Tokens]) -> Usage {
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
        ..bare
    }
}

fn text(text: &str) -> Block {
    Block::of(&json!({ "type": "text", "text": text }))
}

fn off_plan() -> ApiError {
    ApiError::invalid("the history does not follow the task's solution; send each response's content back unchanged")
}
