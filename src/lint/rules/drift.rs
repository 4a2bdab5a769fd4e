//! Compares today's tools with those that a recording saw.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::Value;

use crate::lint::finding::{Findings, Lint};
use crate::record::{Handling, ToolCall, Trial};
use crate::scenario::{Effect, Scenario, Share, Source, Tool};
use crate::tools::Toolbox;
use crate::util::files::clip;

/// Each call reaches the user's systems, and this many show a change in size.
const MOST_CALLS_PER_TOOL: usize = 20;
const RECORD_AGAIN: &str = "if the change is meant, record again with `callcost run --live --fresh`";

/// What has changed since `trials` were recorded with the tools `recorded`, and how many calls were repeated to tell.
pub async fn drift(
    scenario: &Scenario,
    recorded: &[Tool],
    trials: &[Trial],
    toolbox: &Arc<Toolbox>,
    tolerance: Share,
) -> (Vec<Lint>, usize) {
    let mut found = Findings::default();
    definitions(recorded, toolbox.tools(), &mut found);
    let repeated = repeat_reads(scenario, trials, toolbox).await;
    for tool in toolbox.tools() {
        if let Some(sizes) = repeated.get(tool.definition.name.as_str()) {
            sizes.report(tool, tolerance, &mut found);
        }
    }
    (found.into_lints(scenario), repeated.values().map(|sizes| sizes.calls).sum())
}

fn of_servers(tools: &[Tool]) -> IndexMap<&str, &Tool> {
    let listed = tools.iter().filter(|tool| matches!(tool.source, Source::Mcp(_)));
    listed.map(|tool| (tool.definition.name.as_str(), tool)).collect()
}

fn definitions(recorded: &[Tool], today: &[Tool], found: &mut Findings) {
    let (recorded, today) = (of_servers(recorded), of_servers(today));
    for (name, tool) in today.iter().chain(&recorded) {
        let change =
            match (recorded.get(name).map(|tool| &tool.definition), today.get(name).map(|tool| &tool.definition)) {
                (None, _) => "is new",
                (_, None) => "is gone",
                (Some(then), Some(now)) if then.input_schema != now.input_schema => "has another input schema",
                (Some(then), Some(now)) if then != now => "has another description",
                _ => continue,
            };
        found.warn(
            "definition-drift",
            &tool.options.key,
            format!("since the recording, `{name}` {change}"),
            RECORD_AGAIN,
        );
    }
}

/// One tool's results for the same calls, then and now.
#[derive(Default)]
struct Sizes {
    calls: usize,
    bytes_then: usize,
    bytes_now: usize,
    error: Option<String>,
}

impl Sizes {
    fn report(&self, tool: &Tool, tolerance: Share, found: &mut Findings) {
        let (name, Self { calls, bytes_then, bytes_now, .. }) = (&tool.definition.name, self);
        let message = match &self.error {
            Some(error) => format!("a recorded call of `{name}` now fails: {error}"),
            None if bytes_now.abs_diff(*bytes_then) as f64 > tolerance.0 * *bytes_then as f64 => {
                format!(
                    "`{name}` now returns {bytes_now} bytes where the recording has {bytes_then} (calls repeated: {calls})"
                )
            }
            None => return,
        };
        found.warn("result-drift", &tool.options.key, message, RECORD_AGAIN);
    }
}

/// Makes the recorded calls of read tools again. In their own order, earlier results explain later stand-ins.
async fn repeat_reads<'a>(scenario: &Scenario, trials: &'a [Trial], toolbox: &Arc<Toolbox>) -> HashMap<&'a str, Sizes> {
    let is_repeatable = |tool: &&Tool| tool.effect == Effect::Read && !matches!(tool.source, Source::Recorded(_));
    let reads: HashSet<&str> =
        toolbox.tools().iter().filter(is_repeatable).map(|tool| &*tool.definition.name).collect();
    let was_answered = |call: &&ToolCall| call.answer.handling == Handling::Ran && !call.answer.is_error;
    let tasks: HashMap<_, _> = scenario.tasks.iter().map(|task| (&task.id, task)).collect();
    let redactor = toolbox.redactor();
    redactor.redact(scenario.system.as_deref().unwrap_or_default());

    let (mut by_tool, mut made) = (HashMap::<_, Sizes>::new(), HashSet::new());
    for trial in trials {
        let Some(task) = trial.key.task.as_ref().and_then(|id| tasks.get(id)) else { continue };
        for turn in &task.turns {
            redactor.redact(turn);
        }
        let session = toolbox.session(task, None);
        for call in trial.calls().filter(was_answered).filter(|call| reads.contains(&*call.name)) {
            let sizes = by_tool.entry(&*call.name).or_default();
            if sizes.calls == MOST_CALLS_PER_TOOL || sizes.error.is_some() {
                continue;
            }
            let mut arguments: Value = serde_json::from_str(call.input.get()).unwrap_or_default();
            redactor.restore(&mut arguments);
            if redactor.has_unknown(&arguments) || !made.insert((&call.name, arguments.to_string())) {
                continue;
            }
            let answer = session.call(&call.name, &call.input, false).await;
            sizes.calls += 1;
            sizes.bytes_then += call.answer.result.len();
            sizes.bytes_now += answer.result.len();
            sizes.error = answer.is_error.then(|| clip(&answer.result, 200));
        }
    }
    by_tool
}
