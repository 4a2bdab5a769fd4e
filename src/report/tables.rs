//! The tables that the terminal, Markdown and HTML all show.

use rust_decimal::Decimal;

use super::figures::{self, UNKNOWN, count, usd, usd_parts, usd_per_thousand};
use super::table::{Builder, Cell, Table, Tone};
use super::words;
use crate::cost::billing::Counts;
use crate::results::{ArmResult, Comparison, Eligibility, Forecast, Objective, Results, ScenarioResult, Sweep};
use crate::util::decimal::float;
use crate::util::words::plain;

/// Starts a table with a row for each arm, or with none if nothing ran.
pub fn by_arm<'a>(corner: &str, scenario: &'a ScenarioResult) -> Builder<'a, ArmResult> {
    let ran = scenario.arms.iter().any(|arm| arm.trials > 0 || arm.infeasible.is_some());
    Table::of(corner, if ran { &scenario.arms } else { &[] }, |arm| arm.name.clone())
}

/// A quantity of one task, which is unknown for an arm that has not done every task.
pub fn per_task(quantity: impl Fn(&Counts) -> Decimal) -> impl Fn(&ArmResult) -> String {
    move |arm| if arm.eligibility.does_every_task() { count(quantity(&arm.per_task)) } else { UNKNOWN.into() }
}

pub fn passed(arm: &ArmResult) -> String {
    arm.passed.map(|passed| format!("{passed}/{}", arm.graded)).unwrap_or_default()
}

pub fn latency(arm: &ArmResult) -> String {
    figures::duration(arm.per_task.latency_ms.map(float))
}

fn comparison<'a>(scenario: &'a ScenarioResult, arm: &ArmResult) -> Option<&'a Comparison> {
    scenario.comparisons.iter().find(|comparison| comparison.arm == arm.name)
}

pub fn change_title(objective: Objective) -> &'static str {
    if objective == Objective::Cost { "change" } else { "change in time" }
}

pub fn change(scenario: &ScenarioResult, arm: &ArmResult) -> Cell {
    comparison(scenario, arm).map(words::change).unwrap_or_default()
}

pub fn finding(scenario: &ScenarioResult, arm: &ArmResult, objective: Objective) -> Cell {
    match comparison(scenario, arm) {
        _ if arm.infeasible.is_some() => Cell::from("infeasible").toned(Tone::Bad),
        _ if arm.unfinished > 0 => Cell::from(format!("{} unfinished", arm.unfinished)).toned(Tone::Bad),
        _ if arm.eligibility == Eligibility::LessAccurate => Cell::from("right less often").toned(Tone::Bad),
        Some(comparison) => words::finding(scenario, comparison, objective),
        None if scenario.comparisons.iter().any(|comparison| comparison.baseline == arm.name) => "baseline".into(),
        None => Cell::default(),
    }
}

/// Each arm's cost, and how it stands against the baseline.
pub fn cost(scenario: &ScenarioResult, objective: Objective) -> Table {
    by_arm("arm", scenario)
        .figures("per 1,000 tasks", |arm| usd_per_thousand(arm.cost_per_task_usd))
        .figures(change_title(objective), |arm| change(scenario, arm))
        .figures("passed", passed)
        .words("finding", |arm| finding(scenario, arm, objective))
        .table
}

/// What one task uses.
pub fn usage(scenario: &ScenarioResult) -> Table {
    by_arm("per task", scenario)
        .figures("tokens in", per_task(Counts::prompt_tokens))
        .figures("tokens out", per_task(|counts| counts.output_tokens))
        .figures("passes", per_task(|counts| counts.passes))
        .figures("requests", per_task(|counts| counts.requests))
        .figures("latency", latency)
        .figures("container min", per_task(|counts| counts.billed_container_minutes))
        .table
}

/// Each arm's monthly bill.
pub fn month(scenario: &ScenarioResult) -> Builder<'_, Forecast> {
    let part = |index: usize| {
        move |month: &Forecast| {
            usd_parts(&[month.token_cost_usd, Some(month.container_cost_usd), Some(month.fee_cost_usd)]).remove(index)
        }
    };
    let has_fees = scenario.forecast.iter().any(|month| !month.fee_cost_usd.is_zero());
    Table::of("per month", &scenario.forecast, |month| month.arm.clone())
        .figures("tokens", part(0))
        .figures("containers", part(1))
        .figures("fees", |month| if has_fees { part(2)(month) } else { String::new() })
        .figures("total", |month| usd(month.cost_usd))
        .figures("range", |month| match (month.cost_low_usd, month.cost_high_usd) {
            (Some(low), Some(high)) => usd_range(low, high),
            _ => String::new(),
        })
}

/// A range of money, in whole dollars where cents would say nothing.
pub fn usd_range(low: Decimal, high: Decimal) -> String {
    match high >= Decimal::ONE_HUNDRED {
        true => format!("${} to ${}", count(low.floor()), count(high.ceil())),
        false => format!("{} to {}", usd(Some(low)), usd(Some(high))),
    }
}

/// All scenarios' months together.
pub fn suite(results: &Results) -> Table {
    Table::of("scenarios with a volume", &results.suite, |month| month.plan.clone())
        .figures("container hours", |month| count(month.container_hours))
        .figures("containers", |month| usd(Some(month.container_cost_usd)))
        .figures("total per month", |month| {
            Cell::from(usd(month.cost_usd)).beside(if month.estimated { "simulated" } else { "" })
        })
        .table
}

/// A sweep's figure at one point, in the unit of [`sweep_unit`].
pub fn sweep_figure(value: f64, objective: Objective) -> String {
    match objective {
        Objective::Cost => usd_per_thousand(Decimal::try_from(value).ok()),
        Objective::Latency => figures::duration(Some(value)),
    }
}

pub fn sweep_unit(objective: Objective) -> &'static str {
    if objective == Objective::Cost { "cost per 1,000 tasks" } else { "time per task" }
}

/// Each arm at the first `most` values of a sweep.
pub fn sweep(sweep: &Sweep, objective: Objective, most: usize) -> Table {
    let points: Vec<usize> = (0..sweep.values.len()).collect();
    let start = Table::of_first(most, &sweep.key, &points, |&point| plain(&sweep.values[point]));
    let filled = sweep.arms.iter().fold(start, |table, line| {
        table.figures(&line.arm, |&point| match line.points.get(point).copied().flatten() {
            Some(value) => sweep_figure(value, objective),
            None => UNKNOWN.into(),
        })
    });
    filled.table
}
