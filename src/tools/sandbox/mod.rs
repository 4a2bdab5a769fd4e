//! The only place that knows the Python interpreter.

mod convert;
mod interpreter;
mod limits;
mod module;
mod names;
mod worker;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use interpreter::Interpreter;
pub use limits::Limits;
pub use module::Module;
pub use names::function_names;
pub use worker::{Request, WORKER_COMMAND, set_worker_program, worker_main, worker_program};

/// What a model is told about the Python that it has.
pub const DIALECT: &str = "The interpreter runs a subset of Python 3. Its only modules are asyncio (gather and run, with \
no options), base64, collections, dataclasses, datetime, functools (reduce, partial), itertools, json, math, re, typing \
and unicodedata. It has no class inheritance, yield, match, del, % formatting or format() (use f-strings), and no files, \
network, environment or clock.";

/// A call that a script is waiting for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Call {
    pub name: String,
    pub input: Value,
}

/// Where a script has got to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Progress {
    /// It waits for these calls, which it made together.
    Calls(Vec<Call>),
    /// It has ended. `error` is its traceback, if it failed.
    Done { stdout: String, error: Option<String> },
}

/// Runs code with these globals, and gives the value of its last expression, or its traceback.
/// A value that is not JSON, such as a regex match, comes as its `repr`.
pub fn evaluate(code: &str, globals: &Map<String, Value>) -> Result<Value, String> {
    let json_or_repr =
        |value: monty_types::MontyObject| convert::to_json(value.clone()).unwrap_or_else(|_| value.py_repr().into());
    let run = || module::run(&mut Limits::USER.repl(), code, globals, Limits::USER).map(json_or_repr);
    limits::on_deep_stack(run).map_err(|error| error.to_string())
}

#[cfg(test)]
mod tests;
