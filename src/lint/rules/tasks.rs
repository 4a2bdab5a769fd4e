//! Prompts and expectations that would not test what they seem to.

use std::collections::HashSet;

use super::arm::tool_names;
use crate::lint::finding::{Findings, Severity};
use crate::scenario::{Expect, SCRIPT_TOOL, Scenario, Task, Tool, placeholders};
use crate::util::problem::Problem;

pub(super) fn check(scenario: &Scenario, tools: &[Tool], found: &mut Findings) {
    let system = scenario.system.as_deref().unwrap_or_default();
    unfilled(system, "system", found);
    let (system, names) = (system.to_lowercase(), tool_names(scenario, tools));
    let mut entries = HashSet::new();
    for task in &scenario.tasks {
        for turn in &task.turns {
            unfilled(turn, &format!("{}.prompt", task.key), found);
        }
        let Some(expect) = &task.expect else { continue };
        given_away(task, expect, &system, found);
        // The rows of a task file all name the same tools.
        let Some(names) = names.as_ref().filter(|_| entries.insert(&task.key)) else { continue };
        for (field, rules) in [("calls", &expect.calls), ("no_calls", &expect.no_calls)] {
            let named = rules.iter().map(|rule| rule.0.tool.as_str());
            for name in named.filter(|name| !names.contains(name) && *name != SCRIPT_TOOL) {
                let problem = Problem::new(format!("`{field}` names `{name}`, which is not a tool")).help("remove it");
                let key = format!("{}.expect.{field}", task.key);
                found.add(Severity::Warning, "unknown-tool", &key, problem.suggest(name, names.iter().copied()));
            }
        }
    }
}

fn unfilled(text: &str, key: &str, found: &mut Findings) {
    for name in placeholders(text) {
        let message = format!("`{{{{ {name} }}}}` is not filled in, so the model would see the braces");
        found.warn("unfilled-placeholder", key, message, format!("add `{name}` to `params`, or remove it"));
    }
}

/// Warns if repeating the prompt would meet every expected word and number.
fn given_away(task: &Task, expect: &Expect, system: &str, found: &mut Findings) {
    let numbers = expect.number.iter().map(|number| number.value.0.as_str());
    let wanted: Vec<&str> = expect.contains.iter().map(String::as_str).chain(numbers).collect();
    let Some(first) = wanted.first() else { return };
    let prompts = task.turns.join("\n").to_lowercase();
    let is_given = |wanted: &&str| [&prompts, system].iter().any(|text| holds_whole(text, &wanted.to_lowercase()));
    if wanted.iter().all(is_given) {
        let message =
            format!("the prompt of task `{}` gives away the expected `{first}`, so a wrong answer can pass", task.id);
        let fix = "expect something that only the tools can tell, or take it out of the prompt";
        found.warn("answer-in-prompt", &format!("{}.expect", task.key), message, fix);
    }
}

/// Whether a text holds these words other than as part of a longer word or number.
fn holds_whole(text: &str, words: &str) -> bool {
    text.match_indices(words).any(|(at, _)| {
        !text[..at].ends_with(char::is_alphanumeric) && !text[at + words.len()..].starts_with(char::is_alphanumeric)
    })
}
