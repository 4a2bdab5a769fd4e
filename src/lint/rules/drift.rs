//! Compares today's tools with those that a recording saw.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::json;

use crate::api::OfferedTool;
use crate::lint::finding::{Findings, Lint};
use crate::record::changes::{self, Cause, ResultSizes};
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
            results(sizes, tool, tolerance, &mut found);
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
    let offered = |tools: &IndexMap<&str, &Tool>| -> Vec<OfferedTool> {
        tools.values().filter_map(|tool| serde_json::from_value(json!(tool.definition)).ok()).collect()
    };
    for cause in changes::of_tools(&offered(&recorded), &offered(&today)) {
        let (tool, change) = match &cause {
            Cause::ToolAdded(name) => (today[&**name], "is new"),
            Cause::ToolRemoved(name) => (recorded[&**name], "is gone"),
            Cause::Definition(name) => {
                let (then, now) = (recorded[&**name], today[&**name]);
                let is_reworded = then.definition.input_schema == now.definition.input_schema;
                (now, if is_reworded { "has another description" } else { "has another input schema" })
            }
            _ => continue,
        };
        let message = format!("since the recording, `{}` {change}", tool.definition.name);
        found.warn("definition-drift", &tool.options.key, message, RECORD_AGAIN);
    }
}

fn results(sizes: &ResultSizes, tool: &Tool, tolerance: Share, found: &mut Findings) {
    let (name, ResultSizes { calls, bytes_then, bytes_now, broken, .. }) = (&tool.definition.name, sizes);
    let message = match broken {
        Some(answer) => format!("a recorded call of `{name}` now fails: {}", clip(&answer.result, 200)),
        None if (sizes.growth() - 1.0).abs() > tolerance.0 => {
            format!(
                "`{name}` now returns {bytes_now} bytes where the recording has {bytes_then} (calls repeated: {calls})"
            )
        }
        None => return,
    };
    found.warn("result-drift", &tool.options.key, message, RECORD_AGAIN);
}

/// Makes the recorded calls of read tools again. In their own order, earlier results explain later stand-ins.
async fn repeat_reads<'a>(
    scenario: &Scenario,
    trials: &'a [Trial],
    toolbox: &Arc<Toolbox>,
) -> HashMap<&'a str, ResultSizes> {
    let is_repeatable = |tool: &&Tool| tool.effect == Effect::Read && !matches!(tool.source, Source::Recorded(_));
    let reads: HashSet<&str> =
        toolbox.tools().iter().filter(is_repeatable).map(|tool| &*tool.definition.name).collect();
    let was_answered = |call: &&ToolCall| call.answer.handling == Handling::Ran && !call.answer.is_error;
    let tasks: HashMap<_, _> = scenario.tasks.iter().map(|task| (&task.id, task)).collect();
    let redactor = toolbox.redactor();
    redactor.redact(scenario.system.as_deref().unwrap_or_default());

    let (mut by_tool, mut made) = (HashMap::<_, ResultSizes>::new(), HashSet::new());
    for trial in trials {
        let Some(task) = trial.key.task.as_ref().and_then(|id| tasks.get(id)) else { continue };
        for turn in &task.turns {
            redactor.redact(turn);
        }
        let tools = toolbox.for_trial(task, None);
        for call in trial.calls().filter(was_answered).filter(|call| reads.contains(&*call.name)) {
            let sizes = by_tool.entry(&*call.name).or_default();
            let wants_more = sizes.calls < MOST_CALLS_PER_TOOL && sizes.broken.is_none();
            if wants_more
                && made.insert((&call.name, call.input.get()))
                && let Some(answer) = tools.repeat(call).await
            {
                sizes.add(&call.answer, &answer);
            }
        }
    }
    by_tool
}
