//! One trial's calls: who may call what, and what goes back.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use serde_json::value::RawValue;
use serde_json::{Map, Value};
use tokio::sync::OnceCell;

use super::limits::{off_thread, too_large};
use super::sandbox::{Call, Limits, Scripts};
use super::script_calls::ScriptCalls;
use super::sources::{Key, OpenSource, Outside, Params, Pure, canonical};
use super::toolbox::Toolbox;
use super::workspace::Workspace;
use crate::api;
use crate::record::{Answer, Handling, Timing, ToolCall};
use crate::scenario::{Arm, BuiltIn, Callers, Effect, Mode, SCRIPT_TOOL, Task, Tool};
use crate::util::files::clip;

/// Above this size, searching a result for secrets and customer data takes long enough to leave the runtime's thread.
const LARGE_RESULT_BYTES: usize = 64 << 10;

/// One trial's workspace and script state. Dropping it leaves no file or process behind.
pub struct TrialTools {
    pub(super) toolbox: Arc<Toolbox>,
    task: String,
    arm: Option<Arm>,
    params: Arc<Params>,
    /// A solution never runs a write, even one that is allowed.
    pub(super) stubs_every_write: bool,
    /// How often each call of a `recorded` tool has been made.
    repeats: Mutex<HashMap<(usize, String), usize>>,
    workspace: OnceCell<Workspace>,
    /// A model's scripts, and how many it has run.
    scripts: tokio::sync::Mutex<(Option<Scripts>, usize)>,
}

impl Toolbox {
    /// The tools as one trial sees them. With no arm, any caller is allowed.
    pub fn for_trial(self: &Arc<Self>, task: &Task, arm: Option<&Arm>) -> TrialTools {
        TrialTools {
            toolbox: Arc::clone(self),
            task: task.id.clone(),
            arm: arm.cloned(),
            params: Arc::new(Params::new(task.params.clone())),
            stubs_every_write: false,
            repeats: Mutex::default(),
            workspace: OnceCell::new(),
            scripts: tokio::sync::Mutex::default(),
        }
    }
}

impl TrialTools {
    /// Answers a call. Any failure is an error result. `run_python` runs a self-hosted script.
    ///
    /// The slow kinds of call are boxed. Their futures are large, and every quick call would have to copy them.
    pub async fn call(&self, name: &str, input: &RawValue, from_code: bool) -> Answer {
        let Ok(input) = crate::util::json::parse::<Map<String, Value>>(input.get()) else {
            return rejected("the arguments must be a JSON object");
        };
        let runs_scripts = self.arm.as_ref().is_none_or(|arm| arm.mode == Mode::SelfHosted);
        let is_named = |tool: &&BuiltIn| tool.family.is_client() && tool.family.tool_name() == name;
        if name == SCRIPT_TOOL && runs_scripts {
            match input.get("code").and_then(Value::as_str) {
                Some(_) if self.toolbox.access.is_replay() => not_in_a_replay(name),
                Some(code) => Box::pin(self.run_script(code)).await,
                None => rejected("`code` must be a string of Python"),
            }
        } else if let Some(tool) = self.toolbox.scenario.built_ins().find(is_named) {
            Box::pin(self.call_built_in(tool, input.into())).await
        } else {
            self.call_tool(name, input.into(), from_code).await
        }
    }

    async fn run_script(&self, code: &str) -> Answer {
        let (scripts, count) = &mut *self.scripts.lock().await;
        let scripts = scripts.get_or_insert_with(|| {
            let offered = self.toolbox.tools.iter().filter(|tool| self.callers_of(tool).code());
            let limits = Limits { time: self.toolbox.scenario.script_timeout, ..Limits::MODEL };
            Scripts::of_a_model(offered.map(|tool| tool.definition.name.clone()).collect(), limits)
        });
        *count += 1;
        let (mut made, origin) = (ScriptCalls::new(*count), Instant::now());
        let answer = match made.run(scripts, code, |call| self.call_from_script(call, origin)).await {
            Ok((stdout, None)) if stdout.is_empty() => Answer::ok("(the script printed nothing)"),
            Ok((stdout, None)) => Answer::ok(stdout),
            Ok((stdout, Some(error))) => Answer::error(stdout + &error.text),
            Err(reason) => {
                scripts.stop();
                Answer::error(format!("The script was stopped: {reason}. Its variables are lost."))
            }
        };
        let nested = made.batches.into_iter().flatten().collect();
        Answer { nested, ..self.finish(answer, u64::MAX).await }
    }

    /// Makes a script's call, and times it from `origin`. The caller numbers it.
    pub(super) async fn call_from_script(&self, call: Call, origin: Instant) -> ToolCall {
        let (start, input) = (origin.elapsed(), api::raw(&call.input));
        let answer = self.call_tool(&call.name, call.input, true).await;
        let timing = Timing::new(start, origin.elapsed() - start);
        ToolCall { id: String::new(), name: call.name, input, script: None, timing, answer }
    }

    fn callers_of(&self, tool: &Tool) -> Callers {
        self.arm.as_ref().map_or(Callers::Both, |arm| arm.callers_of(&tool.definition.name, &tool.options))
    }

    async fn call_tool(&self, name: &str, written: Value, from_code: bool) -> Answer {
        let toolbox = &self.toolbox;
        let Some(&index) = toolbox.by_name.get(name) else {
            return rejected(format!("there is no tool `{}`", clip(name, 64)));
        };
        let (tool, source) = (&toolbox.tools[index], &toolbox.slots[index].source);
        let is_write = tool.effect == Effect::Write;
        if is_write && let Some(refused) = refused_write(name, self.callers_of(tool), from_code) {
            return refused;
        }
        let mut input = written.clone();
        toolbox.redactor.restore(&mut input);
        let source = source.as_ref().filter(|_| !(is_write && self.stubs_every_write));
        // Arguments that already have a result of their own have passed the check below.
        if let Some(OpenSource::Pure(source)) = source
            && !matches!(source, Pure::Text(_))
            && let Some(result) = toolbox.results.get(&self.key(index, source, &input))
        {
            return Answer::ok(result);
        }
        if let Some(violations) = toolbox.violations(index, &input) {
            return toolbox.clean(rejected(format!("the arguments do not fit the schema of `{name}`: {violations}")));
        }

        let answer = match source {
            None if is_write => Answer::ok(tool.options.stub.as_str()).handled(Handling::Stubbed),
            None => not_in_a_replay(name),
            Some(OpenSource::Pure(source)) => return self.compute(index, source, input).await,
            Some(OpenSource::Recorded(recording)) => {
                let mut repeats = self.repeats.lock().expect("never poisoned");
                let count = repeats.entry((index, canonical(&input))).and_modify(|count| *count += 1).or_default();
                // A file that was redacted on import holds the stand-ins.
                let found =
                    [&input, &written].iter().find_map(|input| recording.answer(&self.task, name, input, *count));
                let missing =
                    || Answer::error("no result was recorded for these arguments").handled(Handling::Unanswered);
                found.unwrap_or_else(missing)
            }
            Some(OpenSource::Outside(source)) => {
                let _core = match source {
                    Outside::Command(_) => toolbox.commands.acquire().await.ok(),
                    _ => None,
                };
                let _turn = toolbox.outside_calls.acquire().await;
                answer_of(Box::pin(source.call(tool, input)).await)
            }
        };
        self.finish(answer, tool.options.max_result_bytes).await
    }

    fn key(&self, index: usize, source: &Pure, input: &Value) -> Key {
        let arguments = if matches!(source, Pure::Text(_)) { String::new() } else { canonical(input) };
        (index, source.params_digest(&self.params), arguments)
    }

    /// Runs a pure source once for each distinct call of the whole run.
    async fn compute(&self, index: usize, source: &Pure, input: Value) -> Answer {
        let key = self.key(index, source, &input);
        let _turn = self.toolbox.cores.acquire().await;
        // Another trial may have made the same call while this one waited.
        if let Some(result) = self.toolbox.results.get(&key) {
            return Answer::ok(result);
        }
        let (toolbox, source, params) = (Arc::clone(&self.toolbox), source.clone(), Arc::clone(&self.params));
        let computed = off_thread(move || {
            let options = &toolbox.tools[index].options;
            toolbox.bound_and_clean(answer_of(source.call(input, &params, options.timeout)), options.max_result_bytes)
        });
        let answer = computed.await.unwrap_or_else(Answer::error);
        if answer.is_error { answer } else { Answer::ok(self.toolbox.results.keep(key, answer.result)) }
    }

    async fn call_built_in(&self, tool: &BuiltIn, mut input: Value) -> Answer {
        if self.toolbox.access.is_replay() {
            return not_in_a_replay(tool.family.tool_name());
        }
        self.toolbox.redactor.restore(&mut input);
        let scenario = Arc::clone(&self.toolbox.scenario);
        let create =
            || async { off_thread(move || Workspace::create(&scenario)).await?.map_err(|problem| problem.message) };
        let outcome = match self.workspace.get_or_try_init(create).await {
            Ok(workspace) => workspace.call(tool, &input).await,
            Err(error) => Err(error),
        };
        self.finish(answer_of(outcome), tool.options.max_result_bytes).await
    }

    async fn finish(&self, answer: Answer, limit: u64) -> Answer {
        if answer.result.len() < LARGE_RESULT_BYTES {
            return self.toolbox.bound_and_clean(answer, limit);
        }
        let toolbox = Arc::clone(&self.toolbox);
        off_thread(move || toolbox.bound_and_clean(answer, limit)).await.unwrap_or_else(Answer::error)
    }
}

impl Toolbox {
    /// The first few ways in which arguments break a tool's schema.
    fn violations(&self, index: usize, input: &Value) -> Option<String> {
        let compile = || api::validator(&self.tools[index].definition.input_schema);
        let validator = self.slots[index].validator.get_or_init(compile).as_ref()?;
        let describe = |error: jsonschema::ValidationError| {
            // Masked, since a value that is cut short would escape redaction.
            let place = error.instance_path().to_string();
            let subject = if place.is_empty() { "the input".to_owned() } else { format!("`{}`", &place[1..]) };
            error.masked_with(subject).to_string()
        };
        if validator.is_valid(input) {
            return None;
        }
        Some(validator.iter_errors(input).take(3).map(describe).collect::<Vec<_>>().join("; "))
    }

    fn bound_and_clean(&self, answer: Answer, limit: u64) -> Answer {
        // A small limit must not hide why a call failed.
        let bound = if answer.is_error { limit.max(LARGE_RESULT_BYTES as u64) } else { limit };
        if answer.result.len() as u64 > bound {
            return Answer { result: too_large(limit).into(), is_error: true, ..answer };
        }
        self.clean(answer)
    }

    /// Removes secrets and customer data.
    fn clean(&self, answer: Answer) -> Answer {
        let (secrets, result) = (&self.secrets, &answer.result);
        let scrubbed = if answer.is_error { secrets.scrub_failure(result).into() } else { secrets.scrub(result) };
        let changed = match (&scrubbed, self.redactor.redact(&scrubbed)) {
            (Cow::Borrowed(_), Cow::Borrowed(_)) => None,
            (_, cleaned) => Some(cleaned.into_owned()),
        };
        Answer { result: changed.map_or_else(|| answer.result.clone(), Into::into), ..answer }
    }
}

fn answer_of(outcome: Result<String, String>) -> Answer {
    outcome.map_or_else(Answer::error, Answer::ok)
}

/// The answer to a write from a caller that may not make it.
pub fn refused_write(name: &str, callers: Callers, from_code: bool) -> Option<Answer> {
    let (wrong, right) = match (callers, from_code) {
        (Callers::Direct, true) => ("from code", "directly"),
        (Callers::Code, false) => ("directly", "from code"),
        _ => return None,
    };
    let message = format!("`{name}` was not run: it may be called {right}, but not {wrong}");
    Some(Answer::error(message).handled(Handling::Refused))
}

fn rejected(message: impl Into<api::Text>) -> Answer {
    Answer::error(message).handled(Handling::Rejected)
}

fn not_in_a_replay(name: &str) -> Answer {
    Answer::error(format!("`{name}` does not run in a replay")).handled(Handling::Unanswered)
}
