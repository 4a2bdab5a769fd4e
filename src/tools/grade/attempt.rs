//! What is graded, and how it can fail.

use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::util::files::clip;

/// How much of a text a failure quotes.
const QUOTED_CHARS: usize = 600;

/// What a model, or a solution, did.
pub struct Attempt<'a> {
    pub answer: &'a str,
    /// Each call's tool and arguments, stubbed writes included.
    pub calls: &'a [(&'a str, &'a RawValue)],
    pub params: &'a Map<String, Value>,
    /// What the task's solution printed on its last turn, if the expectation needs it.
    pub solution_output: Option<&'a str>,
}

/// Why an attempt failed.
#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    /// Which check failed, without any expected or actual text.
    pub reason: String,
    /// What was expected and what came.
    pub detail: String,
}

impl Failure {
    pub(super) fn new(reason: &str, expected: &str, came: &str) -> Self {
        let came = if came.trim().is_empty() { "nothing" } else { came.trim() };
        let detail = format!("expected {}; got: {}", clip(expected, QUOTED_CHARS), clip(came, QUOTED_CHARS));
        Self { reason: reason.to_owned(), detail }
    }
}
