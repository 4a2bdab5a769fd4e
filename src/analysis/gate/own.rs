//! The checks that a scenario must pass on its own.

use jiff::civil::Date;

use crate::cost::billing::Bill;
use crate::cost::catalog::PriceBook;
use crate::results::{CheckKind, Eligibility, Measure, Outcome, ScenarioResult};
use crate::util::decimal::float;

/// Each check that applies, and whether it passed.
pub fn checks(scenario: &ScenarioResult, book: &PriceBook, today: Date) -> Vec<(CheckKind, bool)> {
    let (setup, arms, gate) = (&scenario.setup, &scenario.arms, &scenario.setup.gate);
    let mut checks = Vec::new();
    if setup.provenance.replayed {
        checks.push((CheckKind::FixturesCurrent, setup.stale.iter().all(|stale| stale.tolerated)));
    }
    if let (Some(age), Some([recorded, _])) = (gate.max_fixture_age, scenario.recorded) {
        let max_days = age.0.as_secs_f64() / 86_400.0;
        let is_recent = f64::from((today - recorded).get_days()) <= max_days;
        checks.push((CheckKind::FixturesRecent { recorded, max_days }, is_recent));
    }
    let mut bill = Bill::default();
    for trial in scenario.trials.iter().filter(|trial| trial.counts.cost_usd.is_none()) {
        for request in &trial.record.requests {
            bill.add(book, request);
        }
    }
    let unpriced = bill.unpriced().map(str::to_owned).collect();
    checks.push((CheckKind::PricesKnown { unpriced }, bill.unpriced().next().is_none()));
    checks.push((CheckKind::ComparisonValid, scenario.verdict.outcome != Outcome::Invalid));
    checks.push((CheckKind::TrialsFinished, arms.iter().all(|arm| arm.unfinished == 0)));

    let fails = |why| matches!(why, Eligibility::Infeasible | Eligibility::Unfinished | Eligibility::LessAccurate);
    if (arms.len() > 1 || arms[0].infeasible.is_some()) && arms.iter().all(|arm| fails(arm.eligibility)) {
        checks.push((CheckKind::AnArmWorks, false));
    }
    for arm in arms.iter().filter(|arm| gate.arms.is_empty() || gate.arms.contains(&arm.name)) {
        let task = &arm.per_task;
        for (measure, value, ceiling) in [
            (Measure::Cost, task.cost_usd, gate.max_cost_usd.map(float)),
            (Measure::Passes, Some(task.passes), gate.max_passes),
            (Measure::Latency, task.latency_ms, gate.max_latency.map(|span| span.0.as_secs_f64() * 1000.0)),
        ] {
            let Some(ceiling) = ceiling else { continue };
            let value = value.filter(|_| arm.eligibility.does_every_task()).map(float);
            let is_under = value.is_some_and(|value| value <= ceiling);
            checks.push((CheckKind::Ceiling { arm: arm.name.clone(), measure, value, ceiling }, is_under));
        }
    }
    checks
}
