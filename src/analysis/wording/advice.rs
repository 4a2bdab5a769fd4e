//! The advice in words.

use rust_decimal::Decimal;

use super::steps::budget_flag;
use super::summaries::chance;
use crate::results::{Action, Adjustment, NextStep, Recommendation, ScenarioAdvice};
use crate::scenario::{Cache, CacheTtl, Mode};
use crate::util::decimal::float;
use crate::util::words::{amount, counted, listed, percent, seconds, usd, usd_range, usd_saved};

/// A short name for some changes made together.
pub fn name(steps: &[Adjustment]) -> String {
    let name = |change: &Adjustment| match change {
        Adjustment::Mode(mode) => format!("{} mode", mode.name()),
        Adjustment::DirectTools(tools) => format!("direct calls for {}", listed(tools)),
        Adjustment::ToolSearch(true) => "tool search".to_owned(),
        Adjustment::ToolSearch(false) => "every definition loaded".to_owned(),
        Adjustment::Cache(Cache::None) => "no caching".to_owned(),
        Adjustment::Cache(_) => "prompt caching".to_owned(),
        Adjustment::CacheTtl(CacheTtl::OneHour) => "a 1-hour cache".to_owned(),
        Adjustment::CacheTtl(CacheTtl::FiveMinutes) => "a 5-minute cache".to_owned(),
        Adjustment::ClearResults(true) => "old results cleared".to_owned(),
        Adjustment::ClearResults(false) => "old results kept".to_owned(),
        Adjustment::DocumentOutputs(_) => "documented outputs".to_owned(),
        Adjustment::ShareContainers(_) => "shared containers".to_owned(),
        Adjustment::TrimResults(tool) => format!("results of {tool} trimmed by half"),
        Adjustment::Model(model) => format!("model {model}"),
    };
    steps.iter().map(name).collect::<Vec<_>>().join(" + ")
}

/// How to make a change that is no key of an arm.
pub fn outside_the_arm(change: &Adjustment) -> Option<String> {
    match change {
        Adjustment::DocumentOutputs(tools) => Some(format!(
            "Say in the description of {} which keys come back, so that a script need not look first.",
            listed(tools)
        )),
        Adjustment::ShareContainers(tasks) => Some(format!(
            "Reuse each container for {tasks} tasks, and set `volume.tasks_per_container: {tasks}`. Those tasks share its files and variables, so they must trust each other."
        )),
        _ => None,
    }
}

pub fn confirmation(live_command: &str, arms: [&str; 2], rounds: u32, cost_usd: Option<Decimal>) -> NextStep {
    let price = cost_usd.map(|cost| format!(" for about {}", usd(cost))).unwrap_or_default();
    let [baseline, advised] = arms.map(|arm| shlex::try_quote(arm).unwrap_or_default());
    NextStep {
        action: Action::RunLive { rounds, cost_usd },
        text: format!(
            "Then confirm the saving, and the answers, with a live run of {}{price}",
            counted(rounds, "round")
        ),
        command: Some(format!(
            "{live_command} --arm {baseline} --arm {advised} --rounds {rounds}{}",
            budget_flag(cost_usd)
        )),
    }
}

pub fn summary(advice: &ScenarioAdvice) -> String {
    let ScenarioAdvice { name, baseline, baseline_usd, .. } = advice;
    let origin = if advice.baseline_is_measured { "changes simulated from a live recording" } else { "simulated" };
    let assumed = if advice.volume_is_assumed { "an assumed " } else { "" };
    let volume = counted(advice.tasks_per_month as f64, "task");
    let today = format!("{name} ({origin}): {baseline} costs {} for {assumed}{volume} a month", usd(*baseline_usd));
    let Some(Recommendation { proposal: best, .. }) = &advice.best else {
        return format!("{today}, and no change of mode or setting would save enough to be worth making.");
    };
    let range = usd_range(best.low_usd, best.high_usd).map(|range| format!(" (80% range {range})"));
    format!(
        "{today}. With {} it would cost {}, which is {} less and saves {} a month{}. The chance of a saving is {}, and a task would take {} instead of {}.",
        best.name,
        usd(best.cost_usd),
        percent(float(best.saving_usd) / float(*baseline_usd)),
        usd_saved(*baseline_usd, best.cost_usd),
        range.unwrap_or_default(),
        chance(best.chance),
        seconds(best.latency_ms),
        seconds(advice.baseline_latency_ms),
    )
}

/// Points to the measured figures of other arms, if the recording has any.
pub fn measured_too(arms: &[String], replay_command: &str) -> Option<String> {
    let names = listed(arms);
    (!arms.is_empty()).then(|| {
        format!("The recording has also measured {names}, which these estimates do not use. Where they differ, trust the measured figures of `{replay_command}`.")
    })
}

pub fn notes(advice: &ScenarioAdvice) -> Vec<String> {
    let mut notes = indexmap::IndexSet::new();
    if advice.volume_is_assumed {
        notes.insert(format!(
            "A scenario with no volume is taken to have {} tasks a month. Give yours with `--tasks-per-month`, since the cache and the free container hours depend on it.",
            amount(advice.tasks_per_month as f64)
        ));
    }
    for step in advice.changes.iter().chain(&advice.apart).flat_map(|proposal| &proposal.steps) {
        let note = match step {
            Adjustment::TrimResults(_) => {
                "Only you know what can be trimmed from a result, so that change is in no combination."
            }
            Adjustment::ClearResults(true) => {
                "The model cannot read a result once it is cleared, and may call the tool again."
            }
            Adjustment::Mode(Mode::SelfHosted) => {
                "What your own sandbox costs to run is not in the self-hosted figures."
            }
            Adjustment::Model(_) => {
                "Another model is taken to make the same calls. Only a live run shows whether it answers as well."
            }
            _ => continue,
        };
        notes.insert(note.to_owned());
    }
    notes.into_iter().collect()
}
