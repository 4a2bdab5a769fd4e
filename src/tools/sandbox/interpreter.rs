//! Runs scripts that await tools, pausing at each batch of calls as the hosted container does.

use std::mem::take;

use monty::{MontyRepl, ReplFunctionCall, ReplProgress, ReplResolveFutures, ReplStartError};
use monty_types::{ExcType, ExtFunctionResult, MontyException, MontyObject, NameLookupResult};
use serde_json::{Map, Value};

use super::convert::{to_dict, to_json, type_error};
use super::limits::{Limits, Output};
use super::names::function_names;
use super::protocol::{Call, PythonError, ScriptState};

/// The one function that leaves the interpreter. Each tool is a coroutine around it, so nothing runs unless awaited.
const HOST: &str = "_call_tool";

type Step = Result<ReplProgress, Box<ReplStartError>>;

/// Runs scripts in this process, within limits, keeping state between them.
pub(super) struct Interpreter {
    tools: Vec<Function>,
    params: MontyObject,
    limits: Limits,
    state: State,
    output: Output,
    /// The calls that the script has made since it last paused, and monty's id of each.
    batch: Vec<Call>,
    batch_ids: Vec<u32>,
    calls_made: usize,
}

struct Function {
    tool: String,
    name: String,
    defined: bool,
}

#[derive(Default)]
enum State {
    #[default]
    Fresh,
    Idle(Box<MontyRepl>),
    Waiting(Box<ReplResolveFutures>),
}

impl Interpreter {
    pub fn new(tools: &[String], params: &Map<String, Value>, limits: Limits) -> Self {
        let function = |(tool, name): (&String, String)| Function { tool: tool.clone(), name, defined: false };
        Self {
            tools: tools.iter().zip(function_names(tools)).map(function).collect(),
            params: to_dict(params),
            limits,
            state: State::Fresh,
            output: Output::new(limits),
            batch: Vec::new(),
            batch_ids: Vec::new(),
            calls_made: 0,
        }
    }

    pub fn limits(&self) -> Limits {
        self.limits
    }

    /// Runs a script until it waits or ends. One that was still waiting is abandoned.
    pub fn start(&mut self, code: &str) -> ScriptState {
        let mut inputs = Vec::new();
        let mut repl = match take(&mut self.state) {
            State::Idle(repl) => *repl,
            State::Waiting(paused) => paused.into_repl(),
            State::Fresh => {
                for function in &mut self.tools {
                    function.defined = false;
                }
                inputs.push(("params".to_owned(), self.params.clone()));
                self.limits.repl()
            }
        };
        repl.tracker_mut().set_max_duration(self.limits.time);
        self.output = Output::new(self.limits);
        (self.batch, self.batch_ids, self.calls_made) = Default::default();
        if let Err(error) = repl.feed_run(&self.definitions_for(code), inputs, self.output.writer()) {
            return self.end(repl, Some(error));
        }
        let step = repl.feed_start(code, Vec::new(), self.output.writer());
        self.drive(step)
    }

    /// Gives the results of the pending calls, in their order.
    pub fn resume(&mut self, results: &[&str]) -> ScriptState {
        let ids = take(&mut self.batch_ids);
        match take(&mut self.state) {
            State::Waiting(paused) if ids.len() == results.len() => {
                let results = results.iter().map(|text| MontyObject::String((*text).to_owned()).into());
                let results = ids.into_iter().zip(results).collect();
                let step = paused.resume(results, self.output.writer());
                self.drive(step)
            }
            _ => {
                let error = PythonError::other("no script waits for these results".to_owned());
                ScriptState::Done { stdout: String::new(), error: Some(error) }
            }
        }
    }

    /// Defines only the tools that a script names, since a scenario may have hundreds.
    fn definitions_for(&mut self, code: &str) -> String {
        let mut source = "pass\n".to_owned();
        for (index, Function { name, defined, .. }) in self.tools.iter_mut().enumerate() {
            if !*defined && code.contains(name.as_str()) {
                *defined = true;
                source +=
                    &format!("async def {name}(*args, **kwargs):\n return await {HOST}({index}, kwargs, *args)\n");
            }
        }
        source
    }

    fn drive(&mut self, mut step: Step) -> ScriptState {
        loop {
            step = match step {
                Ok(ReplProgress::FunctionCall(call)) => self.queue(call),
                Ok(ReplProgress::NameLookup(lookup)) => {
                    lookup.resume(NameLookupResult::Undefined, self.output.writer())
                }
                Ok(ReplProgress::OsCall(call)) => {
                    call.resume_with(self.output.writer(), |os| os.on_no_handler().into())
                }
                Ok(ReplProgress::ResolveFutures(paused)) if self.batch.is_empty() => {
                    let error = MontyException::runtime_error("the script awaits a call of an earlier script");
                    paused.abort(error, self.output.writer())
                }
                Ok(ReplProgress::ResolveFutures(paused)) => {
                    self.state = State::Waiting(Box::new(paused));
                    return ScriptState::Waiting(take(&mut self.batch));
                }
                Ok(ReplProgress::Complete { repl, .. }) => return self.end(repl, None),
                Err(failed) => return self.end(failed.repl, Some(failed.error)),
            };
        }
    }

    fn queue(&mut self, mut call: ReplFunctionCall) -> Step {
        if call.function_name != HOST {
            let unknown = ExtFunctionResult::NotFound(call.function_name.clone());
            return call.resume(unknown, self.output.writer());
        }
        self.calls_made += 1;
        if self.calls_made > self.limits.calls {
            let message = format!("the script passed the limit of {} tool calls", self.limits.calls);
            return call.abort(MontyException::runtime_error(message), self.output.writer());
        }
        match self.read_call(take(&mut call.args)) {
            Ok(made) => {
                self.batch.push(made);
                self.batch_ids.push(call.call_id);
                call.resume_pending(self.output.writer())
            }
            Err(error) => call.resume(error, self.output.writer()),
        }
    }

    /// The host function's arguments are the tool's index, its keyword arguments, and then its positional ones.
    fn read_call(&self, arguments: Vec<MontyObject>) -> Result<Call, MontyException> {
        let mut arguments = arguments.into_iter().map(to_json);
        let index = arguments.next().transpose()?.and_then(|index| index.as_u64());
        let function = index.and_then(|index| self.tools.get(index as usize));
        let function = function.ok_or_else(|| type_error(format!("{HOST}() is not for scripts")))?;
        let mut input = Map::new();
        for argument in arguments.rev() {
            match argument? {
                Value::Object(fields) => input.extend(fields),
                Value::Null => {}
                _ => return Err(type_error(format!("{}() takes one dict of arguments", function.name))),
            }
        }
        Ok(Call { name: function.tool.clone(), input: input.into() })
    }

    fn end(&mut self, repl: MontyRepl, error: Option<MontyException>) -> ScriptState {
        let stdout = take(&mut self.output.stdout);
        // monty promises nothing about its heap once it has run out of time or memory.
        let used_up = match &error {
            Some(_) if repl.tracker().check_time().is_err() => {
                format!("TimeoutError: the script computed for more than {:?}", self.limits.time)
            }
            Some(error) if error.exc_type() == ExcType::MemoryError => error.summary(),
            _ => {
                self.state = State::Idle(Box::new(repl));
                return ScriptState::Done { stdout, error: error.map(traceback) };
            }
        };
        ScriptState::Done { stdout, error: Some(PythonError::other(format!("{used_up}. Its variables are lost."))) }
    }
}

/// The last frames that are the script's own. A model pays to read this.
fn traceback(error: MontyException) -> PythonError {
    const FRAMES: usize = 8;
    let mut frames = error.traceback().to_vec();
    frames.retain(|frame| !frame.preview_line.as_ref().is_some_and(|line| line.contains(HOST)));
    frames.drain(..frames.len().saturating_sub(FRAMES));
    for frame in &mut frames {
        frame.filename = "<script>".to_owned();
        frame.preview_line = frame.preview_line.take().map(|line| crate::util::files::clip(&line, 400).into());
        frame.hide_caret = true;
    }
    let message = error.message().map(|message| crate::util::files::clip(message, 2000));
    PythonError::raised(&MontyException::with_traceback(error.exc_type(), message, frames))
}
