//! Checks an answer, and the calls behind it, against a task's expectation.
#![allow(unused)]

use serde_json::{Map, Value};

use crate::scenario::Expect;

/// What a model, or a solution, did.
pub struct Attempt<'a> {
    pub answer: &'a str,
    /// Each call's tool and arguments, stubbed writes included.
    pub calls: &'a [(&'a str, &'a serde_json::value::RawValue)],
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

/// An expectation, compiled once for many attempts.
pub struct Grader;

impl Grader {
    /// Expected values are redacted as the model's inputs were.
    pub fn new(expect: &Expect, redactor: &crate::redact::Redactor) -> Self {
        todo!()
    }

    pub fn grade(&self, attempt: &Attempt) -> Result<(), Failure> {
        todo!()
    }
}
