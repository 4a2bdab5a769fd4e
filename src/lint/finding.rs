//! What a rule finds, and the collection that rules add to.

use std::collections::HashSet;
use std::fmt;

use indexmap::IndexMap;

use crate::scenario::Scenario;
use crate::util::problem::Problem;

/// A file of tools or tasks can repeat one mistake thousands of times.
const MOST_PER_RULE: usize = 5;

/// How much a finding matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    /// The scenario cannot run.
    Error,
    /// It runs, but may not measure what was meant.
    Warning,
}

/// One finding.
#[derive(Clone, Debug)]
pub struct Lint {
    /// The rule's name in docs/lint.md.
    pub rule: &'static str,
    /// Whether it stops a run.
    pub severity: Severity,
    /// What is wrong, where, and the fix.
    pub problem: Problem,
}

impl fmt::Display for Lint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n  rule: {}", self.problem, self.rule)
    }
}

/// What the rules found. A key becomes a line only at the end, since that reads the file again.
#[derive(Default)]
pub(super) struct Findings {
    by_rule: IndexMap<(Severity, &'static str), Vec<(String, Problem)>>,
    seen: HashSet<(String, String)>,
}

impl Findings {
    pub fn error(&mut self, rule: &'static str, key: &str, message: impl Into<String>, fix: impl Into<String>) {
        self.add(Severity::Error, rule, key, Problem::new(message).help(fix));
    }

    pub fn warn(&mut self, rule: &'static str, key: &str, message: impl Into<String>, fix: impl Into<String>) {
        self.add(Severity::Warning, rule, key, Problem::new(message).help(fix));
    }

    pub fn has(&self, rule: &str) -> bool {
        self.by_rule.keys().any(|(_, found)| *found == rule)
    }

    /// What several arms share is reported once.
    pub fn add(&mut self, severity: Severity, rule: &'static str, key: &str, problem: Problem) {
        if self.seen.insert((key.to_owned(), problem.message.clone())) {
            self.by_rule.entry((severity, rule)).or_default().push((key.to_owned(), problem));
        }
    }

    /// Errors come first.
    pub fn into_lints(mut self, scenario: &Scenario) -> Vec<Lint> {
        self.by_rule.sort_by_key(|(severity, _), _| *severity);
        let mut lints = Vec::new();
        for ((severity, rule), mut found) in self.by_rule {
            if let Some(more @ 1..) = found.len().checked_sub(MOST_PER_RULE) {
                found.truncate(MOST_PER_RULE);
                found[MOST_PER_RULE - 1].1.message += &format!(" (and {more} more like it)");
            }
            for (key, problem) in found {
                lints.push(Lint { rule, severity, problem: scenario.locate(problem, &key) });
            }
        }
        lints
    }
}
