//! A file of Python functions that answer tool calls.

use std::time::Duration;

use monty::{Dump, MontyRepl, Session, SessionRef};
use monty_types::{MontyException, MontyObject};
use serde_json::{Map, Value};

use super::convert::{to_json, to_python};
use super::limits::{Limits, Watch, on_deep_stack};

/// A file whose top level has run. Each call starts from a copy of that state, so no call affects another.
pub struct Module {
    image: Vec<u8>,
    functions: Vec<String>,
}

impl Module {
    /// Compiles and runs the file, or gives its traceback, in which it is called `file_name`.
    pub fn load(file_name: &str, source: &str, params: &Map<String, Value>) -> Result<Self, String> {
        let globals = [("params", params.clone().into()), ("__name__", Value::from("tools"))];
        let globals = globals.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
        let mut repl = Limits::USER.repl();
        on_deep_stack(|| run(&mut repl, source, &globals, Limits::USER).map(drop))
            .map_err(|error| error.to_string().replace("<python-input-1>", file_name))?;
        let image = monty::dump(file_name, None, SessionRef::Idle(&repl)).map_err(|error| error.to_string())?;
        Ok(Self { image, functions: repl.function_names().into_iter().map(str::to_owned).collect() })
    }

    /// The names of its functions.
    pub fn functions(&self) -> &[String] {
        &self.functions
    }

    /// Calls a function, `async` or not, with these keyword arguments. An error is its exception's last line.
    pub fn call(&self, function: &str, arguments: Value, time: Duration) -> Result<Value, String> {
        let Ok(Dump { state: Session::Idle(mut repl), .. }) = Dump::load(&self.image) else {
            return Err("the state of the Python file cannot be copied".to_owned());
        };
        let code = format!("_r = {function}(**_arguments)\n(await _r) if type(_r).__name__ == 'coroutine' else _r");
        let globals = Map::from_iter([("_arguments".to_owned(), arguments)]);
        let limits = Limits { time, ..Limits::USER };
        on_deep_stack(|| run(&mut repl, &code, &globals, limits).and_then(to_json)).map_err(|error| error.summary())
    }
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
    repl.feed_run(code, inputs, Watch::new(limits).writer())
}
