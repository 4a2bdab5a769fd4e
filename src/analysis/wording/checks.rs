//! A check in words.

use std::path::Path;

use indexmap::IndexMap;

use super::steps::next_step;
use crate::cost::catalog::how_to_add;
use crate::record::{Case, Origin};
use crate::results::{
    Action, Check, CheckKind, CostChange, Eligibility, Judgement, Measure, NextStep, ScenarioResult, Status,
};
use crate::util::words::{change, change_between, counted, listed, per_thousand, percent, seconds, usd};

/// The check of this kind, with its name, what it found and, if it failed, what to do.
pub fn check(scenario: &ScenarioResult, kind: CheckKind, passed: bool) -> Check {
    let (name, found) = describe(scenario, &kind, passed);
    let next = remedy(scenario, &kind).filter(|_| !passed).map(|action| next_step(&scenario.setup, action));
    let message = message(&found, next.as_ref());
    Check { scenario: scenario.label.clone(), name, passed, message, found, next, kind: Some(kind) }
}

fn message(found: &str, next: Option<&NextStep>) -> String {
    next.map_or(found.to_owned(), |next| format!("{found}. {next}"))
}

/// Gives each check that asks for a new reference run the command that copies this run's `results` over it.
pub fn offer_as_reference(checks: &mut [Check], results: &Path, reference: &Path) {
    let Ok(files) = shlex::try_join([&*results.to_string_lossy(), &*reference.to_string_lossy()]) else { return };
    for check in checks {
        if let Some(step) = check.next.as_mut().filter(|step| step.action == Action::SaveReference) {
            step.text = "If that is intended, make this run the reference run".to_owned();
            step.command = Some(format!("cp {files}"));
            check.message = message(&check.found, Some(step));
        }
    }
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

/// The check's name, and what it found, in words that make sense without the name.
fn describe(scenario: &ScenarioResult, kind: &CheckKind, passed: bool) -> (String, String) {
    let verdict = scenario.verdict.summary.trim_end_matches('.');
    let gone = |what: &str| format!("the reference run has {what}, and this run does not");
    let (name, found): (&str, String) = match kind {
        CheckKind::FixturesCurrent => ("fixtures are current", staleness(scenario, passed)),
        CheckKind::FixturesRecent { recorded, max_days } => {
            let (side, limit) = (if passed { "within" } else { "past" }, counted(*max_days, "day"));
            (
                "fixtures are recent",
                format!("the recording is of {recorded}, {side} the {limit} of `gate.max_fixture_age`"),
            )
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
        CheckKind::AnArmWorks => ("an arm works", no_arm_works(scenario)),
        CheckKind::Ceiling { arm, measure, value, ceiling } => {
            let (what, verb, key) = match measure {
                Measure::Cost => ("cost", "costs", "max_cost_usd"),
                Measure::Passes => ("passes", "takes", "max_passes"),
                Measure::Latency => ("latency", "takes", "max_latency"),
            };
            let show = |value: f64| match measure {
                Measure::Cost => usd(value.try_into().unwrap_or_default()),
                Measure::Passes => counted(value, "pass"),
                Measure::Latency => seconds(value),
            };
            let origin = if scenario.verdict.estimated { "an estimated " } else { "" };
            let value = value.map_or("an unknown amount".to_owned(), |value| format!("{origin}{}", show(value)));
            let found = format!("{arm} {verb} {value} a task, and `gate.{key}` allows {}", show(*ceiling));
            (&format!("{what} ceiling of {arm}"), found)
        }
        CheckKind::ScenarioMissing => ("no scenario is missing", gone("this scenario")),
        CheckKind::ArmMissing { arm } => ("no arm is missing", gone(arm)),
        CheckKind::TasksMissing { tasks } => ("no task is missing", gone(&listed(tasks))),
        CheckKind::Cost { arm, change } => {
            let unknown = "cannot be compared, because one of the runs has no finished, priced trial of its tasks";
            let moved = change.map_or(unknown.into(), |change| cost_change(scenario, &change));
            (&format!("cost of {arm}"), format!("the cost of {arm} {moved}"))
        }
        CheckKind::PassRate { arm, before, after, judgement } => {
            let (allowed, doubt) = (percent(scenario.setup.gate.pass_rate_drop.0), doubt(*judgement));
            let found = format!(
                "{arm} passed {after} trials, against {before} in the reference run, and the gate allows a drop of {allowed}{doubt}"
            );
            (&format!("pass rate of {arm}"), found)
        }
        CheckKind::Winner { before, after } => match after {
            Some(_) if passed => ("the winner", format!("the winner is still {before}")),
            Some(after) => ("the winner", format!("the winner has changed from {before} to {after}")),
            None => ("the winner", format!("the winner was {before}, and no arm has taken its place")),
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
        (false, false) => "Usage and prices are as they were".to_owned(),
        (true, false) => "The cause is a price change, with usage as it was".to_owned(),
        (false, true) => "The cause is a usage change, with prices as they were".to_owned(),
        (true, true) => {
            format!("The causes are a usage change of {} and a price change of {}", change(usage), change(prices))
        }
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
        "moved by {total} since the reference run{scope}, from {before} to {after} per 1,000 tasks at list price, and the gate allows {allowed}. {cause}{noise}{}",
        doubt(moved.judgement)
    )
}

fn no_arm_works(scenario: &ScenarioResult) -> String {
    let faults = scenario.arms.iter().map(|arm| match &arm.infeasible {
        Some(reason) => format!("{} is infeasible ({reason})", arm.name),
        None if arm.eligibility == Eligibility::Unfinished => format!("{} did not finish", arm.name),
        None => format!("{} gave no right answer", arm.name),
    });
    format!("no arm works: {}", listed(faults))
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
    let (lead, task) = (
        if passed { "passed on an estimate, not a measurement: " } else { "the recording cannot be replayed for " },
        first.task.as_deref(),
    );
    format!(
        "{lead}{} in {}: {}{}{others}",
        task.unwrap_or("priming"),
        first.arm,
        first.reason,
        estimate.unwrap_or_default()
    )
}
