//! Finds mistakes and traps before any money is spent. docs/lint.md lists the rules.

mod calling;
mod drift;
mod model;
mod size;
mod solutions;
mod tasks;

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::time::Duration;

use indexmap::IndexMap;
use jiff::civil::Date;
use serde_json::Value;

pub use drift::drift;
pub use solutions::{solutions, time};

use crate::cost::catalog::{Model, PriceBook};
use crate::privacy::redact::Redactor;
use crate::scenario::{Arm, Scenario, Tool};
use crate::util::problem::Problem;

/// A file of tools or tasks can repeat one mistake thousands of times.
const MOST_PER_RULE: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Clone, Debug)]
pub struct Lint {
    pub rule: &'static str,
    pub severity: Severity,
    pub problem: Problem,
}

impl fmt::Display for Lint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n  rule: {}", self.problem, self.rule)
    }
}

/// The longest that a call of each tool has been seen to take.
pub type Timings = HashMap<String, Duration>;

/// The static checks, which also run before every `run`. They load the vocabulary only for very large definitions.
pub fn check(scenario: &Scenario, tools: &[Tool], book: &PriceBook, today: Date) -> Vec<Lint> {
    check_with(scenario, tools, book, today, None)
}

/// The same checks for the `lint` command, which has timed the tools and can afford to count every token.
pub fn check_closely(
    scenario: &Scenario,
    tools: &[Tool],
    book: &PriceBook,
    today: Date,
    timings: &Timings,
) -> Vec<Lint> {
    check_with(scenario, tools, book, today, Some(timings))
}

fn check_with(
    scenario: &Scenario,
    tools: &[Tool],
    book: &PriceBook,
    today: Date,
    timings: Option<&Timings>,
) -> Vec<Lint> {
    let mut found = Findings::default();
    let unknown = Model::default();
    for arm in &scenario.arms {
        let request = crate::runner::request::settings(scenario, arm, tools, &Redactor::default()).to_value();
        let sent = Sent { scenario, arm, tools, book, model: book.model(&arm.model).unwrap_or(&unknown), request };
        model::check(&sent, today, &mut found);
        calling::check(&sent, timings, &mut found);
        size::check(&sent, timings.is_some(), &mut found);
    }
    tasks::check(scenario, tools, &mut found);
    found.into_lints(scenario)
}

/// What one arm sends, less its messages.
struct Sent<'a> {
    scenario: &'a Scenario,
    arm: &'a Arm,
    tools: &'a [Tool],
    book: &'a PriceBook,
    /// All unknown if the book lacks the model, so that no rule fires on a guess.
    model: &'a Model,
    request: Value,
}

impl Sent<'_> {
    fn offered(&self) -> &[Value] {
        self.request["tools"].as_array().map_or(&[], Vec::as_slice)
    }

    /// The type of the code execution tool, if the arm sends one.
    fn code_tool(&self) -> Option<&str> {
        self.offered().iter().filter_map(|tool| tool["type"].as_str()).find(|kind| kind.starts_with("code_execution"))
    }

    /// Whether code in the hosted container may call any tool.
    fn is_programmatic(&self) -> bool {
        self.offered().iter().any(crate::cost::tokens::callable_from_code)
    }

    fn arm_key(&self, field: &str) -> String {
        format!("{}.{field}", self.arm.key)
    }

    /// The key of a setting that the arm may state or take from the top of the file.
    fn setting_key(&self, field: &str) -> String {
        let own = self.arm_key(field);
        // A key that the file lacks is placed at its parent, whose line does not name it.
        let line = self.scenario.problem(&own, "").place.and_then(|place| place.excerpt).unwrap_or_default();
        if line.contains(&format!("{field}:")) || line.contains(&format!("{field}\":")) {
            own
        } else {
            field.to_owned()
        }
    }
}

/// Every name that a call can have, or `None` while the tools of an MCP server are unknown.
fn tool_names<'a>(scenario: &'a Scenario, tools: &'a [Tool]) -> Option<Vec<&'a str>> {
    use crate::scenario::{Source, ToolEntry};
    let is_unlisted = |(index, entry): (usize, &ToolEntry)| {
        matches!(entry, ToolEntry::Mcp(_)) && tools.iter().all(|tool| tool.source != Source::Mcp(index))
    };
    let built_in = scenario.built_ins().map(|tool| tool.family.tool_name());
    let names = tools.iter().map(|tool| tool.definition.name.as_str()).chain(built_in).collect();
    (!scenario.tools.iter().enumerate().any(is_unlisted)).then_some(names)
}

/// What the rules found. A key becomes a line only at the end, since that reads the file again.
#[derive(Default)]
struct Findings {
    by_rule: IndexMap<(Severity, &'static str), Vec<(String, Problem)>>,
    seen: HashSet<(String, String)>,
}

impl Findings {
    fn error(&mut self, rule: &'static str, key: &str, message: impl Into<String>, fix: impl Into<String>) {
        self.add(Severity::Error, rule, key, Problem::new(message).help(fix));
    }

    fn warn(&mut self, rule: &'static str, key: &str, message: impl Into<String>, fix: impl Into<String>) {
        self.add(Severity::Warning, rule, key, Problem::new(message).help(fix));
    }

    /// What several arms share is reported once.
    fn add(&mut self, severity: Severity, rule: &'static str, key: &str, problem: Problem) {
        if self.seen.insert((key.to_owned(), problem.message.clone())) {
            self.by_rule.entry((severity, rule)).or_default().push((key.to_owned(), problem));
        }
    }

    /// Errors come first.
    fn into_lints(mut self, scenario: &Scenario) -> Vec<Lint> {
        self.by_rule.sort_by_key(|(severity, _), _| *severity);
        let mut lints = Vec::new();
        for ((severity, rule), mut found) in self.by_rule {
            if let Some(more @ 1..) = found.len().checked_sub(MOST_PER_RULE) {
                found.truncate(MOST_PER_RULE);
                found[MOST_PER_RULE - 1].1.message += &format!(" (and {more} more like it)");
            }
            lints.extend(found.into_iter().map(|(key, problem)| Lint {
                rule,
                severity,
                problem: scenario.locate(problem, &key),
            }));
        }
        lints
    }
}
