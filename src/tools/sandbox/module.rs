//! A file of Python functions that answer tool calls.

use std::time::Duration;

use monty::{Dump, MontyRepl, Session, SessionRef};
use monty_types::{MontyException, MontyObject};
use serde_json::{Map, Value};

use super::convert::{to_json, to_python};
use super::limits::{Limits, Output};
use super::protocol::PythonError;

/// A file whose top level has run.
pub(super) struct Module {
    state: MontyRepl,
    /// The same state, packed.
    image: Vec<u8>,
}

impl Module {
    /// Compiles and runs the file, which a traceback calls `file_name`.
    pub fn load(file_name: &str, source: &str, params: &Map<String, Value>) -> Result<Self, PythonError> {
        let globals = [("params", params.clone().into()), ("__name__", Value::from("tools"))];
        let globals = globals.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
        let mut state = Limits::USER.repl();
        if let Err(error) = run(&mut state, source, &globals, Limits::USER) {
            let text = error.to_string().replace("<python-input-1>", file_name);
            return Err(PythonError { text, ..PythonError::raised(&error) });
        }
        let image = monty::dump(file_name, None, SessionRef::Idle(&state));
        Ok(Self { image: image.map_err(|error| PythonError::other(error.to_string()))?, state })
    }

    pub fn functions(&self) -> Vec<&str> {
        self.state.function_names()
    }

    pub fn bytes(&self) -> usize {
        self.image.len()
    }

    /// Calls a function, which may change the file's state.
    pub fn call(&mut self, function: &str, arguments: Value, time: Duration) -> Result<Value, PythonError> {
        call(&mut self.state, function, arguments, time)
    }

    /// Calls a function in a copy of the file's state.
    pub fn call_copy(&self, function: &str, arguments: Value, time: Duration) -> Result<Value, PythonError> {
        let Ok(Dump { state: Session::Idle(mut copy), .. }) = Dump::load(&self.image) else {
            return Err(PythonError::other("the state of the Python file cannot be copied".to_owned()));
        };
        call(&mut copy, function, arguments, time)
    }
}

fn call(state: &mut MontyRepl, function: &str, arguments: Value, time: Duration) -> Result<Value, PythonError> {
    let code = format!("_r = {function}(**_arguments)\n(await _r) if type(_r).__name__ == 'coroutine' else _r");
    let globals = Map::from_iter([("_arguments".to_owned(), arguments)]);
    let value = run(state, &code, &globals, Limits { time, ..Limits::USER }).and_then(to_json);
    value.map_err(|error| PythonError::raised(&error))
}

/// Runs code that calls no tool, and gives the value of its last expression.
pub(super) fn run(
    repl: &mut MontyRepl,
    code: &str,
    globals: &Map<String, Value>,
    limits: Limits,
) -> Result<MontyObject, MontyException> {
    repl.tracker_mut().set_max_duration(limits.time);
    let inputs = globals.iter().map(|(name, value)| (name.clone(), to_python(value))).collect();
    repl.feed_run(code, inputs, Output::new(limits).writer())
}
