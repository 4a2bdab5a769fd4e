//! The sentences that only the page has of a scenario.

use crate::report::layout::figures::{counted, number};
use crate::report::layout::table::at_most;
use crate::report::layout::text::{self, LISTED, Sentence, first_of, printable};
use crate::report::words;
use crate::results::ScenarioResult;
use crate::util::files::clip;
use crate::util::words::change;

/// What the figures of the first screen assume, and how to read them.
pub fn basis(scenario: &ScenarioResult) -> String {
    let alone = std::slice::from_ref(scenario);
    format!("{} {}", words::costs_are(alone), words::legend(alone))
}

pub fn next_steps(scenario: &ScenarioResult) -> Vec<Sentence> {
    let next = scenario.verdict.next.iter().map(|step| Sentence::with_step("", step));
    first_of(LISTED, next.chain(scenario.advice.iter().map(Sentence::from)))
}

pub fn month_reading(scenario: &ScenarioResult) -> String {
    let volume = &scenario.setup.volume;
    if scenario.forecast.iter().all(|month| month.container_hours.is_zero()) {
        return String::new();
    }
    format!(
        "These totals assume {} a container, and that {} of the free hours are used elsewhere. The API does not say \
         whether a container's minimum is billed once, as they assume too, or on every request.",
        counted(volume.tasks_per_container as usize, "task"),
        if volume.free_hours_used == 0 { "none".into() } else { number(volume.free_hours_used as f64) },
    )
}

/// What differs in each stale fixture, in words and as text.
pub fn stale(scenario: &ScenarioResult) -> Vec<(String, Option<String>)> {
    let entries = at_most(LISTED, &scenario.setup.stale).iter().map(|stale| {
        let task = stale.task.as_ref().map(|task| format!(", {}", text::name(task))).unwrap_or_default();
        let estimate = stale.estimated_cost_change.map(|share| change(1.0 + share));
        let estimate = estimate.map(|change| format!(" Estimated change in cost: {change}.")).unwrap_or_default();
        let allowed = if stale.tolerated { " Allowed, on that estimate." } else { "" };
        let said =
            format!("{}{task}: {}.{estimate}{allowed}", text::name(&stale.arm), stale.reason.trim_end_matches('.'));
        (said, stale.difference.as_deref().map(|difference| printable(&clip(difference, 4000))))
    });
    let rest = text::more(scenario.setup.stale.len().saturating_sub(LISTED));
    entries.chain(rest.map(|rest| (rest, None))).collect()
}
