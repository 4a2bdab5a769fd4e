//! The monthly bill: for each arm, against volume, and for a whole suite.

use rust_decimal::Decimal;
use rust_decimal::prelude::FromPrimitive;

use super::draws;
use super::eligibility::eligible;
use super::sample::Observation;
use super::stats::mean_interval;
use super::study::{Priced, Study};
use super::wording::summaries;
use crate::cost::billing::{self, Month, TaskUse};
use crate::cost::catalog::PriceBook;
use crate::results::{
    ArmResult, Bill, Bounds, Eligibility, Forecast, Objective, ScenarioResult, SuiteForecast, VolumeCurve, VolumeLine,
};
use crate::util::decimal::float;

const MINUTES_PER_HOUR: Decimal = rust_decimal::dec!(60);

/// The arms that did the tasks. What an arm spent before it was cut off is no forecast of anything.
fn working(arms: &[ArmResult]) -> impl Iterator<Item = (usize, &ArmResult)> {
    arms.iter().enumerate().filter(|(_, arm)| arm.eligibility.does_every_task())
}

pub(super) fn forecast(study: &Study, arms: &[ArmResult]) -> Vec<Forecast> {
    let Some(month) = study.month() else { return Vec::new() };
    let one = |(index, result): (usize, &ArmResult)| {
        let arm = &study.arms[index];
        let with_minutes = |container_minutes| month.cost_usd(&TaskUse { container_minutes, ..arm.task });
        let cost_usd = month.cost_usd(&arm.task);
        let (low, high) = if study.is_simulated() {
            let range = draws::range(study, [index; 2], Objective::Cost, |cost, _| cost);
            let monthly = |each: f64| Decimal::from_f64(each).map(|each| month.times(each.round_dp(12)));
            range.map_or((None, None), |range| (monthly(range.low), monthly(range.high)))
        } else {
            (end_of_range(&month, arm, |b| b.low), end_of_range(&month, arm, |b| b.high))
        };
        Forecast {
            arm: result.name.clone(),
            tasks_per_month: month.tasks,
            container_hours: (month.times(arm.task.container_minutes) / MINUTES_PER_HOUR).round_dp(2),
            token_cost_usd: arm.task.token_usd.map(|each| month.times(each)),
            container_cost_usd: month.container_usd(arm.task.container_minutes),
            fee_cost_usd: month.times(arm.task.fee_usd),
            cost_usd,
            cost_low_usd: low.zip(cost_usd).map(|(low, cost)| low.min(cost)),
            cost_high_usd: high.zip(cost_usd).map(|(high, cost)| high.max(cost)),
            worst_case_cost_usd: with_minutes(
                result.per_task.worst_case_container_minutes.max(arm.task.container_minutes),
            ),
            idle_unbilled_cost_usd: study
                .setup
                .volume
                .user_gap
                .and_then(|_| with_minutes(arm.task.minutes_without_pauses)),
            free_hours_end_at: month.free_hours_end_at(arm.task.container_minutes),
        }
    };
    working(arms).map(one).collect()
}

/// The month at one end of what the variation between rounds allows.
fn end_of_range(month: &Month, arm: &Priced, end: fn(Bounds) -> f64) -> Option<Decimal> {
    let bound = |value: fn(&Observation) -> Option<Decimal>| {
        let tasks = arm.series.cells.iter().map(|cell| Some((float(cell.weight), cell.values(value)?)));
        Decimal::from_f64(end(mean_interval(&tasks.collect::<Option<Vec<_>>>()?)?))
    };
    let task = TaskUse {
        token_usd: Some(bound(|seen| Some(seen.production.token_usd? + seen.production.fee_usd))?.round_dp(12)),
        container_minutes: bound(|seen| Some(seen.production.container_minutes))?.round_dp(12),
        ..TaskUse::default()
    };
    month.cost_usd(&task)
}

pub(super) fn by_volume(study: &Study, arms: &[ArmResult]) -> Option<VolumeCurve> {
    const FAR: u64 = 1 << 40;
    let volume = &study.setup.volume;
    let month = Month::new(study.book, volume.tasks_per_month.unwrap_or(0), volume.free_hours_used);
    let tasks: Vec<(&String, TaskUse)> =
        working(arms).map(|(index, arm)| (&arm.name, study.arms[index].task)).collect();
    let free_end = |task: &TaskUse| month.free_hours_end_at(task.container_minutes);
    let cheapest = |volume| {
        eligible(arms).min_by_key(|arm| month.at(volume).cost_usd(&study.arms[*arm].task)).map(|arm| &arms[arm].name)
    };
    // Up to the last of these, the share of tasks that start cold bends the bill.
    let bends_with_cache = tasks.iter().any(|(_, task)| task.cold_starts.at(1).usd() != task.cold_starts.at(FAR).usd());
    let warming = (0..8).map(|doublings| 300u64 << doublings).filter(|_| bends_with_cache);
    let bends: Vec<u64> = tasks.iter().filter_map(|(_, task)| free_end(task)).chain(warming).collect();
    let last = cheapest(FAR)?;
    let last_loss = bends.iter().copied().chain([1]).filter(|at| *at > 0 && cheapest(*at) != Some(last)).max();
    let first = cheapest(last_loss.unwrap_or(1))?;
    let flip = last_loss.map(|mut below| {
        let mut above = FAR.max(below);
        while above - below > 1 {
            let middle = below.midpoint(above);
            if cheapest(middle) == Some(last) { above = middle } else { below = middle }
        }
        above
    });

    let furthest = bends.iter().copied().chain(flip).chain([month.tasks, 5000]).max()?;
    let mut volumes: Vec<u64> = bends.iter().copied().chain([0, furthest.saturating_mul(2)]).collect();
    volumes.sort_unstable();
    volumes.dedup();
    let line = |(name, task): &(&String, TaskUse)| {
        let cost_usd =
            volumes.iter().map(|volume| month.at(*volume).cost_usd(task).map(float)).collect::<Option<_>>()?;
        Some(VolumeLine { arm: (*name).clone(), cost_usd, free_hours_end_at: free_end(task) })
    };
    let lines = tasks.iter().map(line).collect::<Option<Vec<_>>>()?;

    let mut quoted = match month.tasks {
        0 => vec![1_000, 10_000, 100_000, 1_000_000],
        own => vec![own / 10, own / 2, own, own * 2, own * 10],
    };
    quoted.retain(|volume| *volume > 0);
    let bill = |volume| {
        let cost_usd = tasks.iter().map(|(_, task)| month.at(volume).cost_usd(task)).collect::<Option<_>>()?;
        Some(Bill { tasks_per_month: volume, cost_usd })
    };
    let bills = quoted.into_iter().map(bill).collect::<Option<_>>()?;

    let summary = summaries::volume(&lines, first, flip.map(|at| (at, last.as_str())));
    Some(VolumeCurve { tasks_per_month: volumes, arms: lines, bills, summary })
}

/// The organisation has one allowance, so the scenarios' hours are pooled before it is taken off.
/// The last plan is always that of the best arms. Each item pairs a scenario with the container minutes of each of its forecasts.
pub(super) fn suite(book: &PriceBook, scenarios: &[(&ScenarioResult, &[Decimal])]) -> Vec<SuiteForecast> {
    // The points of a sweep are alternatives, and do not add up.
    let counted: Vec<_> =
        scenarios.iter().filter(|(s, _)| !s.forecast.is_empty() && s.setup.variant.sweep.is_none()).collect();
    let [(first, _), _, ..] = counted[..] else { return Vec::new() };
    let used = counted.iter().map(|(scenario, _)| scenario.setup.volume.free_hours_used).max().unwrap_or(0);
    let plan = |plan: &str, choose: &dyn Fn(&ScenarioResult) -> Option<usize>| {
        let chosen =
            counted.iter().map(|(scenario, minutes)| choose(scenario).map(|at| (&scenario.forecast[at], minutes[at])));
        let chosen = chosen.collect::<Option<Vec<_>>>()?;
        let minutes: Decimal = chosen.iter().map(|(_, minutes)| minutes).sum();
        let container_cost_usd = Month::new(book, 1, used).container_usd(minutes);
        let usage = chosen.iter().flat_map(|(month, _)| [month.token_cost_usd, Some(month.fee_cost_usd)]);
        Some(SuiteForecast {
            plan: plan.to_owned(),
            scenarios: counted.iter().map(|(scenario, _)| scenario.label.clone()).collect(),
            estimated: counted.iter().any(|(scenario, _)| scenario.verdict.estimated),
            container_hours: (minutes / MINUTES_PER_HOUR).round_dp(2),
            container_cost_usd,
            cost_usd: billing::sum(usage.chain([Some(container_cost_usd)])),
        })
    };
    let named = |scenario: &ScenarioResult, arm: &str| scenario.forecast.iter().position(|month| month.arm == arm);
    let each_arm = first.forecast.iter().filter_map(|month| plan(&month.arm, &|scenario| named(scenario, &month.arm)));
    // Where nothing has won, there is no reason to leave the baseline.
    let best = |scenario: &ScenarioResult| {
        let baseline = Some(&scenario.arms[0]).filter(|arm| arm.eligibility == Eligibility::Eligible);
        let choice = scenario.verdict.winner.as_ref().or(baseline.map(|arm| &arm.name)).or(scenario.leader.as_ref());
        Some(choice.and_then(|arm| named(scenario, arm)).unwrap_or(0))
    };
    each_arm.chain(plan("best arm of each scenario", &best)).collect()
}

/// The container minutes of each arm's month, in the order of [`forecast`].
pub(super) fn monthly_minutes(study: &Study, arms: &[ArmResult]) -> Vec<Decimal> {
    working(arms)
        .filter_map(|(index, _)| Some(study.month()?.times(study.arms[index].task.container_minutes)))
        .collect()
}
