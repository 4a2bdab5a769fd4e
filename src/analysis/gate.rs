//! The checks that a scenario must pass on its own.

use std::collections::BTreeSet;

use jiff::civil::Date;

use crate::cost::billing::Bill;
use crate::cost::catalog::{PriceBook, how_to_add};
use crate::record::{Case, Origin};
use crate::results::{Check, Eligibility, Outcome, ScenarioResult, Stale, Status};
use crate::util::decimal::float;
use crate::util::words::{amount, change, counted, listed, seconds, usd};

impl Check {
    pub(super) fn new(
        scenario: &ScenarioResult,
        name: impl Into<String>,
        passed: bool,
        message: impl Into<String>,
    ) -> Self {
        Self { scenario: scenario.label.clone(), name: name.into(), passed, message: message.into() }
    }
}

pub(super) fn checks(scenario: &ScenarioResult, book: &PriceBook, today: Date) -> Vec<Check> {
    let mut checks = Vec::new();
    checks.extend(scenario.setup.replayed.then(|| fixtures_are_current(scenario)));
    checks.extend(fixture_age(scenario, today));
    checks.push(prices_are_known(scenario, book));
    let verdict = &scenario.verdict;
    let (is_valid, causes) = (verdict.outcome != Outcome::Invalid, verdict.next_step.as_deref().unwrap_or_default());
    let message =
        if is_valid { "no arm strayed from its mode".to_owned() } else { format!("{} {causes}", verdict.summary) };
    checks.push(Check::new(scenario, "the comparison is valid", is_valid, message));
    checks.push(trials_finished(scenario));
    let fails = |why| matches!(why, Eligibility::Infeasible | Eligibility::Unfinished | Eligibility::LessAccurate);
    let is_compared = scenario.arms.len() > 1 || scenario.arms[0].infeasible.is_some();
    if is_compared && scenario.arms.iter().all(|arm| fails(arm.eligibility)) {
        checks.push(Check::new(scenario, "an arm works", false, verdict.summary.clone()));
    }
    checks.extend(ceilings(scenario));
    checks
}

fn trials_finished(scenario: &ScenarioResult) -> Check {
    let mut causes: indexmap::IndexMap<(&str, &str), u32> = indexmap::IndexMap::new();
    for trial in scenario.trials.iter().map(|trial| &trial.record) {
        if trial.status == Status::Unfinished && trial.task.is_some() && trial.case == Case::Typical {
            *causes.entry((&trial.arm, trial.reason.as_deref().unwrap_or_default())).or_default() += 1;
        }
    }
    let causes = causes.iter().map(|((arm, reason), count)| {
        let all = scenario.arms.iter().find(|result| result.name == *arm).map_or(0, |result| result.trials);
        format!("{count} of {} of {arm} did not finish ({reason})", counted(all, "trial"))
    });
    let causes = listed(causes);
    let message = if causes.is_empty() { "no trial was cut off" } else { &causes };
    Check::new(scenario, "every trial finished", causes.is_empty(), message)
}

fn fixtures_are_current(scenario: &ScenarioResult) -> Check {
    let describe = |stale: &Stale| {
        let estimate =
            stale.estimated_cost_change.map(|share| format!(" (estimated change in cost: {})", change(1.0 + share)));
        format!(
            "{} in {}: {}{}",
            stale.task.as_deref().unwrap_or("priming"),
            stale.arm,
            stale.reason,
            estimate.unwrap_or_default()
        )
    };
    let setup = &scenario.setup;
    let (tolerated, failed): (Vec<&Stale>, Vec<&Stale>) = setup.stale.iter().partition(|stale| stale.tolerated);
    let others = |stale: &[&Stale]| {
        if stale.len() > 1 { format!(", and {} more like it", stale.len() - 1) } else { String::new() }
    };
    let message = match (failed.first(), tolerated.first()) {
        (Some(first), _) => {
            format!("{}{}. Record again with: {}", describe(first), others(&failed), setup.record_command)
        }
        (None, Some(first)) => {
            format!("passed on an estimate, not a measurement: {}{}", describe(first), others(&tolerated))
        }
        (None, None) => "every request matches its recording".to_owned(),
    };
    Check::new(scenario, "fixtures are current", failed.is_empty(), message)
}

fn fixture_age(scenario: &ScenarioResult, today: Date) -> Option<Check> {
    let allowed_days = scenario.setup.gate.max_fixture_age?.0.as_secs_f64() / 86_400.0;
    let [oldest, _] = scenario.recorded?;
    let is_recent = f64::from((today - oldest).get_days()) <= allowed_days;
    let limit = counted(allowed_days, "day");
    let message = match is_recent {
        true => format!("recorded {oldest}, within max_fixture_age of {limit}"),
        false => {
            let fresh = if scenario.origin == Origin::Simulated { "" } else { " --fresh" };
            format!(
                "recorded {oldest}, past max_fixture_age of {limit}. Record again with: {}{fresh}",
                scenario.setup.record_command
            )
        }
    };
    Some(Check::new(scenario, "fixtures are recent", is_recent, message))
}

fn prices_are_known(scenario: &ScenarioResult, book: &PriceBook) -> Check {
    let mut bill = Bill::default();
    let unpriced = scenario.trials.iter().filter(|trial| trial.counts.cost_usd.is_none());
    unpriced.flat_map(|trial| &trial.record.requests).for_each(|request| bill.add(book, request));
    let models: BTreeSet<&str> = bill.unpriced().collect();
    let message = match models.first() {
        Some(model) => format!("{} is unpriced: {}", listed(&models), how_to_add(model)),
        None => format!("every model is in the price book of {}", book.date),
    };
    Check::new(scenario, "prices are known", models.is_empty(), message)
}

fn ceilings(scenario: &ScenarioResult) -> Vec<Check> {
    let gate = &scenario.setup.gate;
    let mut checks = Vec::new();
    let origin = if scenario.verdict.estimated { "an estimated " } else { "" };
    for arm in scenario.arms.iter().filter(|arm| gate.arms.is_empty() || gate.arms.contains(&arm.name)) {
        let task = &arm.per_task;
        let mut check = |what: &str, value: Option<f64>, ceiling: Option<f64>, show: &dyn Fn(f64) -> String| {
            let Some(ceiling) = ceiling else { return };
            let value = value.filter(|_| arm.eligibility.does_every_task());
            let shown = value.map_or("unknown".to_owned(), |value| format!("{origin}{} a task", show(value)));
            let message = format!("{shown}, with a ceiling of {}", show(ceiling));
            checks.push(Check::new(
                scenario,
                format!("{what} ceiling of {}", arm.name),
                value.is_some_and(|v| v <= ceiling),
                message,
            ));
        };
        check("cost", task.cost_usd.map(float), gate.max_cost_usd.map(float), &|cost| {
            usd(cost.try_into().unwrap_or_default())
        });
        check("passes", Some(float(task.passes)), gate.max_passes, &amount);
        check(
            "latency",
            task.latency_ms.map(float),
            gate.max_latency.map(|span| span.0.as_secs_f64() * 1000.0),
            &seconds,
        );
    }
    checks
}
