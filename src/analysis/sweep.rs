//! A scenario across the values of one parameter, and where its winner changes.

use indexmap::IndexSet;

use super::wording::summaries;
use crate::results::{ArmResult, Eligibility, Objective, ScenarioResult, Sweep, SweepChoice, SweepLine};
use crate::util::decimal::float;

pub(super) fn sweeps(scenarios: &[ScenarioResult], objective: Objective) -> Vec<Sweep> {
    let swept: Vec<&ScenarioResult> =
        scenarios.iter().filter(|scenario| scenario.setup.variant.sweep.is_some()).collect();
    swept.chunk_by(|a, b| a.name == b.name).filter_map(|points| sweep(points.to_vec(), objective)).collect()
}

fn sweep(mut points: Vec<&ScenarioResult>, objective: Objective) -> Option<Sweep> {
    let key = points[0].setup.variant.sweep.as_ref()?.key.clone();
    let value = |point: &ScenarioResult| {
        point.setup.variant.sweep.as_ref().map(|sweep| sweep.value.clone()).unwrap_or_default()
    };
    let is_numeric = points.iter().all(|point| value(point).is_number());
    points.sort_by(|a, b| {
        value(a).as_f64().partial_cmp(&value(b).as_f64()).filter(|_| is_numeric).unwrap_or(std::cmp::Ordering::Equal)
    });
    let score =
        |arm: &ArmResult| if objective == Objective::Cost { arm.cost_per_task_usd } else { arm.per_task.latency_ms };
    let line = |name: &String| {
        let at = |point: &&ScenarioResult| point.arms.iter().find(|arm| arm.name == *name).and_then(score).map(float);
        SweepLine { arm: name.clone(), points: points.iter().map(at).collect() }
    };
    let names: IndexSet<&String> = points.iter().flat_map(|point| &point.arms).map(|arm| &arm.name).collect();
    let arms: Vec<SweepLine> = names.into_iter().map(line).collect();
    let choice = |point: &&ScenarioResult| {
        let only = point.arms.first().filter(|arm| point.arms.len() == 1 && arm.eligibility == Eligibility::Eligible);
        let leader = point.arms.iter().find(|arm| Some(&arm.name) == point.leader.as_ref()).or(only)?;
        Some(SweepChoice { value: value(point), arm: leader.name.clone(), figure: score(leader)? })
    };
    let best = points.iter().filter_map(choice).min_by_key(|choice| choice.figure).filter(|_| !is_numeric);
    let values: Vec<_> = points.iter().map(|point| value(point)).collect();
    Some(Sweep {
        summary: summaries::sweep(&key, &points, &values, best.as_ref(), objective),
        scenario: points[0].name.clone(),
        estimated: points.iter().any(|point| point.verdict.estimated),
        values,
        best,
        key,
        arms,
    })
}
