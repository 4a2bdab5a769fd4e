//! What every output says first: a failed gate, or else the verdict and the monthly saving.

use rust_decimal::Decimal;

use super::layout::figures::{counted, usd, usd_per_thousand, usd_saved};
use super::layout::table::{Cell, Tone};
use super::layout::text::name;
use super::words;
use crate::results::{Check, CheckKind, Judgement, Results};
use crate::util::words::listed;

/// What was run: a scenario, a sweep or a suite.
pub fn subject(results: &Results) -> String {
    match (results.scenarios.as_slice(), results.sweeps.as_slice()) {
        ([scenario], _) => name(&scenario.label),
        (points, [sweep]) if points.len() == sweep.values.len() => {
            format!("{} by {}", name(&sweep.scenario), name(&sweep.key))
        }
        (scenarios, _) => counted(scenarios.len(), "scenario"),
    }
}

pub fn title(results: &Results) -> Cell {
    match (failed_gate(results), results.scenarios.as_slice()) {
        (Some(failure), _) => Cell::from(failure).toned(Tone::Bad),
        (None, [scenario]) => words::verdict(&scenario.verdict),
        (None, _) => subject(results).into(),
    }
}

/// The failed check that costs the most, or else the first.
pub fn failed_gate(results: &Results) -> Option<String> {
    let rise = |check: &Check| match &check.kind {
        Some(CheckKind::Cost { change: Some(change), .. }) => change.after_usd - change.before_usd,
        _ => 0.0,
    };
    let failed: Vec<&Check> = results.checks.iter().filter(|check| !check.passed).collect();
    let worst = failed.iter().rev().max_by(|a, b| rise(a).total_cmp(&rise(b)))?;
    let place = if results.scenarios.len() > 1 { format!(" in {}", name(&worst.scenario)) } else { String::new() };
    let others = if failed.len() > 1 {
        format!(" ({} failed too)", counted(failed.len() - 1, "other check"))
    } else {
        String::new()
    };
    Some(format!("Check failed{place}: {}{others}", failure(worst)))
}

fn failure(check: &Check) -> String {
    let dollars = |each: f64| usd_per_thousand(Decimal::try_from(each).ok());
    match &check.kind {
        Some(CheckKind::Cost { arm, change: Some(change) }) => {
            let verb = if change.judgement == Judgement::CannotTell { "may have risen" } else { "rose" };
            let (before, after) = (dollars(change.before_usd), dollars(change.after_usd));
            format!("{} {verb} from {before} to {after} per 1,000 tasks at list price", name(arm))
        }
        Some(CheckKind::PassRate { arm, before, after, .. }) => {
            format!("{} passes {after}, down from {before}", name(arm))
        }
        Some(CheckKind::FixturesCurrent) => "the recording is missing or out of date".into(),
        Some(CheckKind::FixturesRecent { .. }) => "the recording is too old".into(),
        Some(CheckKind::TrialsFinished) => "some trials did not finish".into(),
        Some(CheckKind::AnArmWorks) => "no arm works".into(),
        Some(CheckKind::ComparisonValid) => "the comparison is not fair".into(),
        _ if check.found.is_empty() => name(&check.message),
        _ => name(&check.found).replace('`', ""),
    }
}

/// The monthly saving of the whole run, if it has a volume. The points of a sweep are alternatives, and have none.
pub fn saving(results: &Results) -> Option<String> {
    let with_saving: Vec<_> = results.scenarios.iter().filter_map(|each| Some((each, each.saving.as_ref()?))).collect();
    match with_saving[..] {
        [(_, saving)] if results.scenarios.len() == 1 => Some(saving.summary.clone()),
        _ if !results.sweeps.is_empty() => None,
        [(scenario, saving)] => Some(format!("Only {} has a volume. {}", name(&scenario.label), saving.summary)),
        _ => suite_saving(results),
    }
}

fn suite_saving(results: &Results) -> Option<String> {
    let best = results.suite.last()?;
    let covered = results.scenarios.iter().filter(|scenario| best.scenarios.contains(&scenario.label));
    let mut baselines = covered.filter_map(|scenario| scenario.arms.first()).map(|arm| &arm.name);
    let baseline = baselines.next().filter(|first| baselines.all(|other| other == *first))?;
    let today = results.suite.iter().find(|month| month.plan == *baseline)?.cost_usd?;
    let cost = best.cost_usd.filter(|cost| *cost < today)?;
    Some(format!(
        "The best arm of each scenario saves {} a month ({}): {} against {} with {}, for {}.",
        usd_saved(today, cost),
        if best.estimated { "simulated" } else { "from measured trials" },
        usd(best.cost_usd),
        usd(Some(today)),
        name(baseline),
        listed(best.scenarios.iter().map(|label| name(label))),
    ))
}
