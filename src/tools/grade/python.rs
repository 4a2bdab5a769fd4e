//! Runs a task's own check in the sandbox.

use serde_json::{Map, Value, json};

use super::{Attempt, Failure};
use crate::tools::sandbox;

pub(super) fn check(code: &str, attempt: &Attempt, params: Map<String, Value>) -> Result<(), Failure> {
    let calls = attempt.calls.iter().map(|(tool, arguments)| json!({ "tool": tool, "args": arguments })).collect();
    let globals = [("answer", attempt.answer.into()), ("calls", Value::Array(calls)), ("params", params.into())];
    let globals = globals.into_iter().map(|(name, value)| (name.into(), value)).collect();
    let (reason, outcome) = match sandbox::evaluate(code, globals) {
        Ok(Value::Null) if ends_on_a_definition(code) => {
            ("`python`: the check ends on a function that it never calls", "only defined a function".to_owned())
        }
        Ok(value) if passes(&value, code) => return Ok(()),
        Ok(value) => ("`python`: the check ended on a false value", format!("ended on {value}")),
        Err(error) => ("`python`: the check raised an error", format!("raised {}", error.summary)),
    };
    Err(Failure::new(reason, &format!("the Python check to pass, but it {outcome}"), attempt.answer))
}

/// The asserts in such a function never run, so the check could not fail.
fn ends_on_a_definition(code: &str) -> bool {
    let last = code.lines().rfind(|line| line.starts_with(|c: char| !c.is_whitespace() && !"#)".contains(c)));
    last.is_some_and(|line| line.trim_start_matches("async ").starts_with("def "))
}

fn passes(value: &Value, code: &str) -> bool {
    match value {
        // Code that ends on a statement gives None, and so does a search that finds nothing.
        // It counts as a pass only where the check has another way to fail.
        Value::Null => {
            code.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| ["assert", "raise"].contains(&word))
        }
        Value::Bool(value) => *value,
        Value::Number(number) => number.as_f64() != Some(0.0),
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
    }
}
