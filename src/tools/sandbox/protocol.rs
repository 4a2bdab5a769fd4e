//! What a worker is asked, and what it replies. Each is one line of JSON.

use std::time::Duration;

use monty_types::{ExcType, MontyException};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::limits::Limits;
use crate::api::Text;

/// The job of a worker that runs a model's scripts.
pub(super) const MODELS_PYTHON: &str = "scripts";
/// The job of a worker that runs the scenario's own Python.
pub(super) const USERS_PYTHON: &str = "python";

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Request {
    /// Runs a script. With a scope, the variables of earlier scripts are forgotten.
    Start { code: String, scope: Option<Scope> },
    /// Gives the results of the pending calls.
    Resume(Vec<Text>),
    /// Runs code that calls no tool, for the value of its last expression.
    Evaluate { code: String, globals: Map<String, Value> },
    /// Runs a file's top level and keeps its state under a digest, for the names of its functions.
    Load { digest: String, file_name: String, source: String, params: Map<String, Value> },
    /// Calls a function of a file that was loaded.
    Call { digest: String, function: String, arguments: Value, time: Duration },
}

impl Request {
    /// The line to send. Each result is escaped once, however many trials send it.
    pub fn line(&self) -> String {
        let Self::Resume(results) = self else { return format!("{}\n", crate::api::raw(self)) };
        let results: Vec<_> = results.iter().map(|text| text.json()).collect();
        format!("{{\"Resume\":[{}]}}\n", results.join(","))
    }
}

/// What a series of scripts can see and use.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Scope {
    pub tools: Vec<String>,
    pub params: Map<String, Value>,
    pub limits: Limits,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Reply {
    Script(ScriptState),
    Value(Result<Value, PythonError>),
    /// The worker holds no file with that digest.
    NotLoaded,
}

/// A call that a script is waiting for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Call {
    pub name: String,
    pub input: Value,
}

/// Where a script has got to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ScriptState {
    /// It waits for these calls, which it made together.
    Waiting(Vec<Call>),
    /// It has ended.
    Done { stdout: String, error: Option<PythonError> },
}

/// Why some Python failed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PythonError {
    /// The traceback, or its last line where the rest would not help.
    pub text: String,
    /// The last line.
    pub summary: String,
    pub cause: Cause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cause {
    /// It imports something that the interpreter lacks.
    Import,
    /// It uses syntax that the interpreter lacks.
    Unsupported,
    Other,
}

impl PythonError {
    pub(super) fn raised(error: &MontyException) -> Self {
        let cause = match error.exc_type() {
            ExcType::ImportError | ExcType::ModuleNotFoundError => Cause::Import,
            ExcType::NotImplementedError => Cause::Unsupported,
            _ => Cause::Other,
        };
        Self { text: error.to_string(), summary: error.summary(), cause }
    }

    pub fn other(text: String) -> Self {
        Self { summary: text.clone(), text, cause: Cause::Other }
    }
}
