//! The change in words.

use std::collections::HashMap;

use super::change::{RequestChange, tools_of};
use crate::record::Case;
use crate::report::layout::figures::{counted, number, usd, usd_per_thousand};
use crate::report::layout::text::name;
use crate::results::{ArmResult, ArmSetup, ScenarioResult};
use crate::scenario::{Cache, Mode, SCRIPT_TOOL};
use crate::util::words::listed;

pub fn all(
    scenario: &ScenarioResult,
    baseline: &ArmSetup,
    winner: &ArmSetup,
    change: Option<&RequestChange>,
    is_claude: bool,
) -> Vec<String> {
    let mut steps = Vec::new();
    if winner.model != baseline.model {
        steps.push(format!("Use the model {} in place of {}.", name(&winner.model), name(&baseline.model)));
    }
    match change {
        Some(change) => steps.extend(request_steps(change)),
        None if !is_claude && winner.mode.is_hosted() => steps.extend(openai_steps(winner)),
        None if winner.mode != baseline.mode => steps.push(format!("Offer your tools in {} mode.", winner.mode.name())),
        None => {}
    }
    let result = scenario.arms.iter().find(|arm| arm.name == winner.name);
    steps.extend(result.and_then(|result| caching(scenario, winner, result, is_claude)));
    if winner.mode == Mode::SelfHosted {
        steps.push(format!(
            "Run each `{SCRIPT_TOOL}` script in a sandbox of your own, let it call your tools, and send back what it \
             prints. What the sandbox costs is not in the bill."
        ));
    }
    if winner.mode.is_hosted() && is_claude {
        steps.push(containers(scenario));
    }
    let (before, after) = (most_requests(scenario, &baseline.name), most_requests(scenario, &winner.name));
    if after > before || (winner.mode.is_hosted() && after > 0) {
        let why = if winner.mode.is_hosted() { "Each resume of a script counts as a request, and one" } else { "One" };
        let limit = if is_claude { "`max_iterations` or your own loop's limit" } else { "your loop's limit" };
        steps.push(format!(
            "Allow at least {} requests a turn, in {limit}. {why} turn took up to {} here, against {} with {}.",
            max_iterations(scenario, &winner.name),
            counted(after, "request"),
            number(before as f64),
            name(&baseline.name),
        ));
    }
    steps
}

fn as_code<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    listed(names.into_iter().map(|each| format!("`{}`", name(each))))
}

fn request_steps(change: &RequestChange) -> Vec<String> {
    let mut steps = Vec::new();
    if !change.dropped_tools.is_empty() {
        steps.push(format!("Take {} out of `tools`.", as_code(&change.dropped_tools)));
    }
    if !change.new_tools.is_empty() {
        let added = change.new_tools.iter().map(|tool| tool.kind.as_ref().unwrap_or(&tool.name));
        steps.push(format!("Add {} to `tools`.", as_code(added)));
    }
    for (fields, tools) in &change.tool_fields {
        let fields = fields.as_object().into_iter().flatten().map(|(field, value)| format!("`{field}: {value}`"));
        steps.push(format!("Set {} on {}.", listed(fields), as_code(tools)));
    }
    let others: Vec<_> =
        change.fields.keys().filter(|field| !["model", "cache_control"].contains(&&***field)).collect();
    if !others.is_empty() {
        steps.push(format!("Set {} in each request, as the arm does.", as_code(others)));
    }
    if !change.dropped_fields.is_empty() {
        steps.push(format!("Leave {} out of each request.", as_code(&change.dropped_fields)));
    }
    if !change.betas.is_empty() {
        steps.push(format!("Send the header `anthropic-beta: {}`.", name(&change.betas.join(","))));
    }
    steps
}

fn openai_steps(winner: &ArmSetup) -> Vec<String> {
    let mut steps = vec![r#"Add `{"type":"programmatic_tool_calling"}` to `tools`."#.to_owned()];
    let tools = tools_of(winner).unwrap_or_default();
    for (directly, callers) in [(false, r#"["programmatic"]"#), (true, r#"["direct","programmatic"]"#)] {
        let chosen =
            tools.iter().filter(|tool| tool.is_callable_from_code() && tool.is_callable_directly() == directly);
        let names = as_code(chosen.map(|tool| &tool.name));
        if !names.is_empty() {
            steps.push(format!("Set `allowed_callers: {callers}` on {names}."));
        }
    }
    steps.push("Send every output item back unchanged, and copy each call's `caller` to its result.".to_owned());
    steps
}

fn caching(scenario: &ScenarioResult, winner: &ArmSetup, result: &ArmResult, is_claude: bool) -> Option<String> {
    let has_prefix = winner.request.as_ref().map_or(winner.cache == Cache::Warm, |sent| sent.prefix_marker.is_some());
    let has_history =
        winner.request.as_ref().map_or(winner.cache != Cache::None, |sent| sent.fields.contains_key("cache_control"));
    let how = match (has_prefix, has_history) {
        _ if !is_claude && winner.cache != Cache::None => "Leave prompt caching on",
        (true, true) => {
            "Send two `cache_control` markers: one at the top level of each request, and one on the system prompt, or \
             on the last tool if there is none"
        }
        (true, false) => "Send a `cache_control` marker on the system prompt, or on the last tool if there is none",
        (false, true) => "Send a `cache_control` marker at the top level of each request",
        (false, false) => return None,
    };
    let Some((uncached, cached)) = result.no_cache_cost_usd.zip(result.cost_per_task_usd).filter(|(a, b)| a > b) else {
        return Some(format!("{how}."));
    };
    Some(match scenario.forecast.iter().find(|month| month.arm == winner.name) {
        Some(month) => format!(
            "{how}. Without caching, the month costs {} and not {}.",
            usd(uncached.checked_mul(month.tasks_per_month.into())),
            usd(month.cost_usd)
        ),
        None => format!(
            "{how}. Without caching, 1,000 tasks cost {} and not {}.",
            usd_per_thousand(Some(uncached)),
            usd_per_thousand(Some(cached))
        ),
    })
}

fn containers(scenario: &ScenarioResult) -> String {
    let sharing = match scenario.setup.volume.tasks_per_container {
        0 | 1 => String::new(),
        tasks => format!(" The bill also has {tasks} tasks share a container, so carry its id from one to the next."),
    };
    format!(
        "Send the last `container` id that you got with each later request of the conversation, and send every \
         content block back unchanged. Answer a script's calls with `tool_result` blocks alone, in plain text and \
         without cache markers.{sharing}"
    )
}

/// The most requests that one turn of any of an arm's trials took. As in the tables, a simulated trial is its typical case.
fn most_requests(scenario: &ScenarioResult, arm: &str) -> usize {
    let mut most = 0;
    for trial in scenario
        .trials
        .iter()
        .map(|trial| &trial.record)
        .filter(|trial| trial.arm == arm && trial.case == Case::Typical)
    {
        let mut by_turn: HashMap<_, usize> = HashMap::new();
        for request in &trial.requests {
            *by_turn.entry(request.turn).or_default() += 1;
        }
        most = by_turn.into_values().fold(most, usize::max);
    }
    most
}

/// Twice what was needed, since production has longer tasks than any sample of it.
pub fn max_iterations(scenario: &ScenarioResult, arm: &str) -> usize {
    (2 * most_requests(scenario, arm)).max(10)
}
