//! Runs each task's solution, and holds it to the task's own expectation.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use crate::lint::finding::{Findings, Lint, Severity};
use crate::record::ToolCall;
use crate::scenario::{Scenario, Task};
use crate::tools::grade::{Attempt, Grader};
use crate::tools::{Solved, Toolbox};
use crate::util::files::clip;

const RULE: &str = "failing-solution";

/// The longest that a call of each tool has been seen to take.
pub type Timings = HashMap<String, Duration>;

/// Checks the solutions of these tasks, and notes how long their calls took. No write is run.
pub async fn solutions(
    scenario: &Scenario,
    tasks: &[&Task],
    toolbox: &Arc<Toolbox>,
    timings: &mut Timings,
) -> Vec<Lint> {
    let mut found = Findings::default();
    for task in tasks {
        let key = format!("{}.solution", task.key);
        match toolbox.solve(task).await {
            Ok(turns) => {
                time(calls(&turns), timings);
                errors(task, &turns, toolbox, &key, &mut found);
                grade(task, &turns, toolbox, &key, &mut found);
            }
            Err(mut problem) => {
                problem.help.get_or_insert_with(|| "correct the script, which --simulate runs".to_owned());
                found.add(Severity::Warning, RULE, &key, problem);
            }
        }
    }
    found.into_lints(scenario)
}

/// Keeps the longest time that each tool took.
pub fn time<'a>(calls: impl Iterator<Item = &'a ToolCall>, timings: &mut Timings) {
    for call in calls {
        let longest = timings.entry(call.name.clone()).or_default();
        *longest = Duration::from_micros(call.timing.duration_us).max(*longest);
    }
}

fn calls(turns: &[Solved]) -> impl Iterator<Item = &ToolCall> {
    turns.iter().flat_map(|turn| turn.batches.iter().flatten())
}

/// A script sees an error as text, so it can run to its end on nothing but errors.
fn errors(task: &Task, turns: &[Solved], toolbox: &Toolbox, key: &str, found: &mut Findings) {
    if let Some(call) = calls(turns).find(|call| call.answer.is_error) {
        let error = clip(&call.answer.result, 200);
        let message = format!("the solution of task `{}` got an error from `{}`: {error}", task.id, call.name);
        let fix = "unless that is meant, correct the call or the tool: an error may cost far less than a real result";
        found.warn("tool-error", key, message, toolbox.failure_help(&call.name).unwrap_or_else(|| fix.to_owned()));
    }
}

fn grade(task: &Task, turns: &[Solved], toolbox: &Toolbox, key: &str, found: &mut Findings) {
    let (Some(grader), Some(last)) = (Grader::for_task(task, toolbox.redactor()), turns.last()) else { return };
    let calls: Vec<_> = calls(turns).map(|call| (call.name.as_str(), &*call.input)).collect();
    let answer = task.answers.last().map(|answer| toolbox.redactor().redact(answer));
    let attempt = Attempt {
        answer: answer.as_deref().unwrap_or(&last.stdout),
        calls: &calls,
        params: &task.params,
        solution_output: Some(&last.stdout),
    };
    if let Err(failure) = grader.grade(&attempt) {
        let message = format!("the solution of task `{}` fails its own expectation: {}", task.id, failure.detail);
        let fix = "correct the solution or `expect`; one of them is wrong, or the data has changed";
        found.warn(RULE, key, message, fix);
    }
}
