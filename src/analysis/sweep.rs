//! A scenario across the values of one parameter, and where its winner changes.

use crate::results::{ArmResult, Eligibility, Objective, ScenarioResult, Sweep, SweepLine};
use crate::util::decimal::float;
use crate::util::words::{listed, plain};

pub(super) fn sweeps(scenarios: &[ScenarioResult], objective: Objective) -> Vec<Sweep> {
    let swept: Vec<&ScenarioResult> = scenarios.iter().filter(|scenario| scenario.setup.sweep.is_some()).collect();
    swept.chunk_by(|a, b| a.name == b.name).filter_map(|points| sweep(points.to_vec(), objective)).collect()
}

fn sweep(mut points: Vec<&ScenarioResult>, objective: Objective) -> Option<Sweep> {
    let key = points[0].setup.sweep.as_ref()?.key.clone();
    let value =
        |point: &ScenarioResult| point.setup.sweep.as_ref().map(|sweep| sweep.value.clone()).unwrap_or_default();
    let is_numeric = points.iter().all(|point| value(point).is_number());
    points.sort_by(|a, b| {
        value(a).as_f64().partial_cmp(&value(b).as_f64()).filter(|_| is_numeric).unwrap_or(std::cmp::Ordering::Equal)
    });
    let score = |arm: &ArmResult| {
        let score = if objective == Objective::Cost { arm.cost_per_task_usd } else { arm.per_task.latency_ms };
        score.map(float)
    };
    let line = |name: &String| {
        let at = |point: &&ScenarioResult| point.arms.iter().find(|arm| arm.name == *name).and_then(score);
        SweepLine { arm: name.clone(), points: points.iter().map(at).collect() }
    };
    let arms: Vec<SweepLine> = points[0].arms.iter().map(|arm| line(&arm.name)).collect();
    let leaders: Vec<(String, &String)> =
        points.iter().filter_map(|point| Some((plain(&value(point)), point.leader.as_ref()?))).collect();

    // An arm that leads because another is wrong or unfinished need not be the cheaper.
    let mut all_arms = points.iter().flat_map(|point| &point.arms);
    let is_on_price = all_arms.all(|arm| matches!(arm.eligibility, Eligibility::Eligible | Eligibility::Infeasible));
    let best = match (objective, arms.len()) {
        _ if !is_on_price => "the best choice",
        (Objective::Cost, 2) => "cheaper",
        (Objective::Cost, _) => "the cheapest",
        (Objective::Latency, 2) => "faster",
        (Objective::Latency, _) => "the fastest",
    };
    let stretches: Vec<&[(String, &String)]> = leaders.chunk_by(|a, b| a.1 == b.1).collect();
    let stretch = |(at, stretch): (usize, &&[(String, &String)])| {
        let ((from, arm), (to, _)) = (&stretch[0], &stretch[stretch.len() - 1]);
        // "4 employees" reads well, and "4 n" does not.
        let named = |value: &String| {
            if key.ends_with('s') && !key.contains('_') { format!("{value} {key}") } else { format!("{key}={value}") }
        };
        let extent = match at {
            _ if !is_numeric => format!("with {key} {}", listed(stretch.iter().map(|(value, _)| value))),
            _ if stretches.len() == 1 => format!("at every value tried, from {from} to {}", named(to)),
            _ if at + 1 == stretches.len() => format!("from {} up", named(from)),
            0 => format!("up to {to}"),
            _ if from == to => format!("at {from}"),
            _ => format!("from {from} to {to}"),
        };
        format!("{arm} is {best} {extent}")
    };
    let finding = match stretches.is_empty() || arms.len() == 1 {
        true => "there is nothing to compare".to_owned(),
        false => listed(stretches.iter().enumerate().rev().map(stretch)),
    };
    let open: Vec<String> =
        points.iter().filter(|point| !point.verdict.firm).map(|point| plain(&value(point))).collect();
    let doubt = if open.is_empty() || arms.len() == 1 {
        String::new()
    } else {
        format!("; that is not firm at {}", listed(open))
    };
    let estimated = points.iter().any(|point| point.verdict.estimated);
    let origin = if estimated { "estimated by simulation" } else { "measured" };
    Some(Sweep {
        summary: format!("{} ({origin}): {finding}{doubt}.", points[0].name),
        scenario: points[0].name.clone(),
        values: points.iter().map(|point| value(point)).collect(),
        key,
        estimated,
        arms,
    })
}
