//! Checks an answer, and the calls behind it, against a task's expectation.

mod attempt;
mod calls;
mod json;
mod prose;
mod python;
mod solution;
#[cfg(test)]
mod tests;

use regex::Regex;
use serde_json::{Map, Value};

use crate::privacy::redact::Redactor;
use crate::scenario::{Expect, Task, TextOrFile};
pub use attempt::{Attempt, Failure};
use json::Fit;
use prose::Prose;

/// An expectation, compiled once for many attempts.
pub struct Grader {
    expect: Expect,
    regexes: Vec<Result<Regex, regex::Error>>,
    labels: solution::Labels,
    redactor: Redactor,
}

impl Grader {
    /// The grader of a task, unless the task is ungraded.
    pub fn for_task(task: &Task, redactor: &Redactor) -> Option<Self> {
        let grader = Self::new(task.expect.as_ref()?, redactor);
        let source = task.solutions.last().filter(|_| grader.expect.solution);
        Some(Self { labels: source.map(|source| solution::Labels::of(source)).unwrap_or_default(), ..grader })
    }

    /// Expected values are redacted as the model's inputs were.
    /// With no solution's source to go by, every word that one prints counts as a value.
    pub fn new(expect: &Expect, redactor: &Redactor) -> Self {
        let mut expect = expect.clone();
        expect.python = expect.python_source().map(|code| TextOrFile::Text(redactor.redact(code).into_owned()));
        for text in expect.contains.0.iter_mut().chain(&mut expect.not_contains.0) {
            *text = redactor.redact(text).into_owned();
        }
        for value in expect.json.iter_mut().chain(&mut expect.json_subset) {
            redactor.redact_value(value);
        }
        for call in expect.calls.0.iter_mut().chain(&mut expect.no_calls.0) {
            call.0.args = redacted(&call.0.args, redactor);
        }
        let regexes = expect.regex.iter().map(|pattern| Regex::new(&redactor.redact_regex(pattern))).collect();
        Self { expect, regexes, labels: solution::Labels::default(), redactor: redactor.clone() }
    }

    /// The first check that fails. Calls come first: a wrong write matters more than wrong words.
    pub fn grade(&self, attempt: &Attempt) -> Result<(), Failure> {
        calls::check(&self.expect, attempt.calls)?;
        let prose = Prose::new(attempt.answer);
        self.check_text(attempt.answer, &prose)?;
        if let Some(expected) = &self.expect.json {
            json::check(expected, Fit::Equal, attempt.answer)?;
        }
        if let Some(expected) = &self.expect.json_subset {
            json::check(expected, Fit::Subset, attempt.answer)?;
        }
        if self.expect.solution {
            solution::check(&self.redactor.redact(attempt.solution_output.unwrap_or_default()), &self.labels, &prose)?;
        }
        if let Some(code) = self.expect.python_source() {
            python::check(code, attempt, redacted(attempt.params, &self.redactor))?;
        }
        Ok(())
    }

    fn check_text(&self, answer: &str, prose: &Prose) -> Result<(), Failure> {
        let fail = |reason, expected: String| Err(Failure::new(reason, &expected, answer));
        let missing: Vec<&str> =
            self.expect.contains.iter().map(String::as_str).filter(|text| !prose.holds(text)).collect();
        if !missing.is_empty() {
            return fail("`contains`: the answer lacks expected text", format!("`{}`", missing.join("`, `")));
        }
        if let Some(text) = self.expect.not_contains.iter().find(|text| prose.holds(text)) {
            return fail("`not_contains`: the answer holds forbidden text", format!("no `{text}`"));
        }
        for regex in &self.regexes {
            match regex {
                Ok(regex) if regex.is_match(answer) => {}
                Ok(regex) => return fail("`regex`: the answer does not match", format!("a match for `{regex}`")),
                Err(error) => {
                    return Err(Failure::new("`regex`: the pattern is not valid", "a regex", &error.to_string()));
                }
            }
        }
        for number in self.expect.number.iter() {
            if !number.target().is_some_and(|(value, tolerance)| prose.states_about(value, tolerance)) {
                let within = number.tolerance.as_ref().map(|tolerance| format!(" ± {}", tolerance.0));
                let expected = format!("the number {}{}", number.value.0, within.unwrap_or_default());
                return fail("`number`: the answer does not state the number", expected);
            }
        }
        Ok(())
    }
}

/// The fields are redacted together, since a pattern may go by a field's name.
fn redacted(fields: &Map<String, Value>, redactor: &Redactor) -> Map<String, Value> {
    let mut object = Value::Object(fields.clone());
    redactor.redact_value(&mut object);
    object.as_object_mut().map(std::mem::take).unwrap_or_default()
}
