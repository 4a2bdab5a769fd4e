//! The only place that knows the Python interpreter.
#![allow(unused)]

use serde_json::{Map, Value};

/// What a model is told about the Python that it has.
pub const DIALECT: &str = "";

/// A call that a script is waiting for.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Call {
    pub name: String,
    pub input: Value,
}

/// Where a script has got to.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub enum Progress {
    /// It waits for these calls, which it made together.
    Calls(Vec<Call>),
    /// It has ended. `error` is its traceback, if it failed.
    Done { stdout: String, error: Option<String> },
}

/// Runs the user's own scripts in this process, within limits, keeping state between them.
pub struct Interpreter;

impl Interpreter {
    /// Each tool becomes an async function that takes one dict and returns a string.
    pub fn new(tools: &[String], params: &Map<String, Value>) -> Self {
        todo!()
    }

    pub fn start(&mut self, code: &str) -> Progress {
        todo!()
    }

    /// Gives the results of the pending calls, in their order.
    pub fn resume(&mut self, results: &[&str]) -> Progress {
        todo!()
    }
}

/// Runs code with these globals, and gives the value of its last expression, or its traceback.
pub fn evaluate(code: &str, globals: &Map<String, Value>) -> Result<Value, String> {
    todo!()
}

/// The body of the hidden `worker` subcommand, which runs a model's scripts.
pub fn worker_main() -> std::process::ExitCode {
    todo!()
}
