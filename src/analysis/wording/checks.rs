//! A check in words.

use indexmap::IndexMap;

use super::steps::next_step;
use crate::cost::catalog::how_to_add;
use crate::record::{Case, Origin};
use crate::results::{Action, Check, CheckKind, CostChange, Judgement, Measure, ScenarioResult, Status};
use crate::util::words::{amount, change, change_between, counted, listed, per_thousand, percent, seconds, usd};

/// The check of this kind, with its name, what it found and, if it failed, what to do.
pub fn check(scenario: &ScenarioResult, kind: CheckKind, passed: bool) -> Check {
    let (name, found) = describe(scenario, &kind, passed);
    let next = remedy(scenario, &kind).filter(|_| !passed).map(|action| next_step(&scenario.setup, action));
    let message = next.as_ref().map_or(found.clone(), |next| format!("{found}. {next}"));
    Check { scenario: scenario.label.clone(), name, passed, message, found, next, kind: Some(kind) }
}

fn remedy(scenario: &ScenarioResult, kind: &CheckKind) -> Option<Action> {
    use CheckKind::*;
    Some(match kind {
        FixturesCurrent => Action::Record { fresh: false },
        FixturesRecent { .. } => Action::Record { fresh: scenario.origin != Origin::Simulated },
        ComparisonValid => scenario.verdict.next.clone()?.action,
        Cost { change: Some(CostChange { judgement: Judgement::CannotTell, .. }), .. }
        | PassRate { judgement: Judgement::CannotTell, .. } => {
            let (played, rounds) = (scenario.rounds.max(1), (scenario.rounds * 3).max(10));
            let spent = crate::cost::billing::sum(scenario.arms.iter().map(|arm| arm.totals.cost_usd));
            let more = rust_decimal::Decimal::from(rounds - played) / rust_decimal::Decimal::from(played);
            Action::RunLive { rounds, cost_usd: spent.map(|spent| spent * more) }
        }
        ScenarioMissing | ArmMissing { .. } | TasksMissing { .. } | Cost { .. } | Winner { .. } => {
            Action::SaveReference
        }
        _ => return None,
    })
}

fn describe(scenario: &ScenarioResult, kind: &CheckKind, passed: bool) -> (String, String) {
    let verdict = scenario.verdict.summary.trim_end_matches('.');
    let gone = |what: &str| format!("the reference run has {what}, and this run does not");
    let (name, found): (&str, String) = match kind {
        CheckKind::FixturesCurrent => ("fixtures are current", staleness(scenario, passed)),
        CheckKind::FixturesRecent { recorded, max_days } => {
            let (side, limit) = (if passed { "within" } else { "past" }, counted(*max_days, "day"));
            ("fixtures are recent", format!("recorded {recorded}, {side} max_fixture_age of {limit}"))
        }
        CheckKind::PricesKnown { .. } if passed => ("prices are known", "every model is in the price book".into()),
        CheckKind::PricesKnown { unpriced } => {
            ("prices are known", format!("{} is unpriced: {}", listed(unpriced), how_to_add(&unpriced[0])))
        }
        CheckKind::ComparisonValid => {
            ("the comparison is valid", if passed { "no arm strayed from its mode" } else { verdict }.into())
        }
        CheckKind::TrialsFinished => {
            ("every trial finished", if passed { "no trial was cut off".into() } else { unfinished(scenario) })
        }
        CheckKind::AnArmWorks => ("an arm works", verdict.into()),
        CheckKind::Ceiling { arm, measure, value, ceiling } => {
            let (what, show): (_, fn(f64) -> String) = match measure {
                Measure::Cost => ("cost", |cost| usd(cost.try_into().unwrap_or_default())),
                Measure::Passes => ("passes", amount),
                Measure::Latency => ("latency", seconds),
            };
            let origin = if scenario.verdict.estimated { "an estimated " } else { "" };
            let value = value.map_or("unknown".to_owned(), |value| format!("{origin}{} a task", show(value)));
            (&format!("{what} ceiling of {arm}"), format!("{value}, with a ceiling of {}", show(*ceiling)))
        }
        CheckKind::ScenarioMissing => ("no scenario is missing", gone("this scenario")),
        CheckKind::ArmMissing { arm } => ("no arm is missing", gone(arm)),
        CheckKind::TasksMissing { tasks } => ("no task is missing", gone(&listed(tasks))),
        CheckKind::Cost { arm, change } => {
            let unknown = "it cannot be compared, because one of the runs has no finished, priced trial of its tasks";
            (&format!("cost of {arm}"), change.map_or(unknown.into(), |change| cost_change(scenario, &change)))
        }
        CheckKind::PassRate { arm, before, after, judgement } => {
            let (allowed, doubt) = (percent(scenario.setup.gate.pass_rate_drop.0), doubt(*judgement));
            let found =
                format!("{after} against {before} in the reference run, with a drop of {allowed} allowed{doubt}");
            (&format!("pass rate of {arm}"), found)
        }
        CheckKind::Winner { before, after } => match after {
            Some(_) if passed => ("the winner", format!("still {before}")),
            Some(after) => ("the winner", format!("the winner has changed from {before} to {after}")),
            None => ("the winner", format!("it was {before}, and no arm has taken its place")),
        },
    };
    (name.to_owned(), found)
}

fn doubt(judgement: Judgement) -> &'static str {
    match judgement {
        Judgement::Within | Judgement::Past => "",
        Judgement::Noise => ". That is within the noise",
        Judgement::CannotTell => ". These trials cannot tell whether the change is real",
    }
}

fn cost_change(scenario: &ScenarioResult, moved: &CostChange) -> String {
    let (prices, usage) = (moved.price_ratio, moved.usage_ratio);
    let cause = match ((prices - 1.0).abs() > 1e-9, (usage - 1.0).abs() > 1e-9) {
        (false, false) => "usage and prices are as they were".to_owned(),
        (true, false) => "a price change, with usage as it was".to_owned(),
        (false, true) => "a usage change, with prices as they were".to_owned(),
        (true, true) => format!("a usage change of {} and a price change of {}", change(usage), change(prices)),
    };
    let noise = match moved.usage_interval.map(|bounds| change_between(bounds.low, bounds.high)) {
        Some(bounds) if moved.is_noise_assumed => {
            format!(" (one round cannot show its noise; a usual amount gives {bounds})")
        }
        Some(bounds) => format!(" (95% CI of usage {bounds})"),
        None if scenario.verdict.estimated => " (estimated)".to_owned(),
        None => String::new(),
    };
    let all = scenario.setup.tasks.len();
    let scope = if moved.tasks < all { format!(" over {} of the {all} tasks", moved.tasks) } else { String::new() };
    let [before, after] =
        [moved.before_usd, moved.after_usd].map(|cost| per_thousand(cost.try_into().unwrap_or_default()));
    let (total, allowed) = (change(prices * usage), change(1.0 + scenario.setup.gate.cost_increase.0));
    format!(
        "{total} against the reference run{scope}, from {before} to {after} per 1,000 tasks, with {allowed} allowed: {cause}{noise}{}",
        doubt(moved.judgement)
    )
}

fn unfinished(scenario: &ScenarioResult) -> String {
    let mut causes: IndexMap<(&str, &str), u32> = IndexMap::new();
    for trial in scenario.trials.iter().map(|trial| &trial.record) {
        if trial.status == Status::Unfinished && trial.task.is_some() && trial.case == Case::Typical {
            *causes.entry((&trial.arm, trial.reason.as_deref().unwrap_or_default())).or_default() += 1;
        }
    }
    listed(
        causes
            .iter()
            .map(|((arm, why), count)| format!("{} of {arm} did not finish ({why})", counted(*count, "trial"))),
    )
}

fn staleness(scenario: &ScenarioResult, passed: bool) -> String {
    let mut stale = scenario.setup.stale.iter().filter(|stale| stale.tolerated == passed);
    let Some(first) = stale.next() else { return "every request matches its recording".to_owned() };
    let estimate =
        first.estimated_cost_change.map(|share| format!(" (estimated change in cost: {})", change(1.0 + share)));
    let others = match stale.count() {
        0 => String::new(),
        count => format!(", and {count} more like it"),
    };
    let (lead, task) = (if passed { "passed on an estimate, not a measurement: " } else { "" }, first.task.as_deref());
    format!(
        "{lead}{} in {}: {}{}{others}",
        task.unwrap_or("priming"),
        first.arm,
        first.reason,
        estimate.unwrap_or_default()
    )
}
