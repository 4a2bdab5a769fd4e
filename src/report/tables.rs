//! The tables that the terminal, Markdown and HTML all show.

use rust_decimal::Decimal;

use super::layout::figures::{self, UNKNOWN, count, usd, usd_parts, usd_per_thousand, usd_saved};
use super::layout::table::{Builder, Cell, Table, Tone};
use super::words;
use crate::cost::billing::Counts;
use crate::results::{ArmResult, Bill, Comparison, Eligibility, Forecast, Objective, Results, ScenarioResult, Sweep};
use crate::util::decimal::float;
use crate::util::words::{plain, usd_range};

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

fn latency(arm: &ArmResult) -> String {
    figures::duration(arm.per_task.latency_ms.map(float))
}

fn comparison<'a>(scenario: &'a ScenarioResult, arm: &ArmResult) -> Option<&'a Comparison> {
    scenario.comparisons.iter().find(|comparison| comparison.arm == arm.name)
}

fn change_title(objective: Objective) -> &'static str {
    if objective == Objective::Cost { "change" } else { "change in time" }
}

fn change(scenario: &ScenarioResult, arm: &ArmResult) -> Cell {
    comparison(scenario, arm).map(words::change).into()
}

fn finding(scenario: &ScenarioResult, arm: &ArmResult, objective: Objective) -> Cell {
    match comparison(scenario, arm) {
        _ if arm.infeasible.is_some() => Cell::from("infeasible").toned(Tone::Bad),
        _ if arm.unfinished > 0 => Cell::from(format!("{} unfinished", arm.unfinished)).toned(Tone::Bad),
        _ if arm.passed == Some(0) => Cell::from("never right").toned(Tone::Bad),
        _ if arm.eligibility == Eligibility::LessAccurate => Cell::from("right less often").toned(Tone::Bad),
        Some(comparison) => words::finding(scenario, comparison, objective),
        None if scenario.comparisons.iter().any(|comparison| comparison.baseline == arm.name) => "baseline".into(),
        None => Cell::default(),
    }
}

/// Each arm's cost, and how it stands against the baseline. A wide table also has its month and its latency.
pub fn cost(scenario: &ScenarioResult, objective: Objective, is_wide: bool) -> Table {
    let month = |arm: &ArmResult| scenario.forecast.iter().find(|month| is_wide && month.arm == arm.name);
    by_arm("arm", scenario)
        .figures("per 1,000 tasks", |arm| usd_per_thousand(arm.cost_per_task_usd))
        .figures("per month", |arm| month(arm).map(|month| usd(month.cost_usd)))
        .figures(change_title(objective), |arm| change(scenario, arm))
        .figures("passed", passed)
        .figures("latency", |arm| is_wide.then(|| latency(arm)))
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
pub fn month(scenario: &ScenarioResult) -> Table {
    let part = |index: usize| {
        move |month: &Forecast| {
            usd_parts(&[month.token_cost_usd, Some(month.container_cost_usd), Some(month.fee_cost_usd)]).remove(index)
        }
    };
    let has_fees = scenario.forecast.iter().any(|month| !month.fee_cost_usd.is_zero());
    Table::of("per month", &scenario.forecast, |month| month.arm.clone())
        .figures("tokens", part(0))
        .figures("containers", part(1))
        .figures("fees", |month| has_fees.then(|| part(2)(month)))
        .figures("total", |month| usd(month.cost_usd))
        .figures(if words::has_cases(scenario) { "80% range" } else { "95% interval" }, |month| {
            month.cost_low_usd.zip(month.cost_high_usd).and_then(|(low, high)| usd_range(low, high))
        })
        .table
}

/// All scenarios' months together.
pub fn suite(results: &Results) -> Table {
    Table::of("if they all use", &results.suite, |month| month.plan.clone())
        .figures("container hours", |month| count(month.container_hours))
        .figures("containers", |month| usd(Some(month.container_cost_usd)))
        .figures("total per month", |month| {
            Cell::from(usd(month.cost_usd)).beside(month.estimated.then(|| "simulated".into()))
        })
        .table
}

pub fn sweep_unit(objective: Objective) -> &'static str {
    if objective == Objective::Cost { "cost per 1,000 tasks" } else { "time per task" }
}

/// The results at each value of a sweep.
pub fn sweep_points<'a>(results: &'a Results, sweep: &Sweep) -> Vec<Option<&'a ScenarioResult>> {
    let at = |value: &serde_json::Value| {
        let mut points = results.scenarios.iter().filter(|point| point.name == sweep.scenario);
        points.find(|point| point.setup.variant.sweep.as_ref().is_some_and(|at| at.value == *value))
    };
    sweep.values.iter().map(at).collect()
}

/// An arm's figure at a value of a sweep, or why it has none.
pub fn sweep_cell(point: Option<&ScenarioResult>, arm: &str, figure: Option<f64>, objective: Objective) -> String {
    match (point.and_then(|point| point.arms.iter().find(|each| each.name == arm)), figure) {
        (None, _) => "unsupported".into(),
        (Some(arm), _) if arm.infeasible.is_some() => "infeasible".into(),
        (_, None) => UNKNOWN.into(),
        (Some(arm), _) if objective == Objective::Cost => usd_per_thousand(arm.cost_per_task_usd),
        (Some(arm), _) => latency(arm),
    }
}

/// Each arm at the first `most` values of a sweep.
pub fn sweep(results: &Results, sweep: &Sweep, most: usize) -> Table {
    let (points, indexes) = (sweep_points(results, sweep), Vec::from_iter(0..sweep.values.len()));
    let mut table = Table::of_first(most, &sweep.key, &indexes, |&at| plain(&sweep.values[at]));
    for line in &sweep.arms {
        let figure = |at: usize| line.points.get(at).copied().flatten();
        table = table.figures(&line.arm, |&at| sweep_cell(points[at], &line.arm, figure(at), results.objective));
    }
    table
        .words("verdict", |&at| points[at].map(|point| words::verdict(&point.verdict)))
        .figures("saves a month", |&at| points[at].and_then(monthly_saving))
        .table
}

/// What the winner saves against the baseline, if it is another arm and there is a volume.
pub fn monthly_saving(scenario: &ScenarioResult) -> Option<String> {
    let saving = scenario.saving.as_ref().filter(|saving| Some(&*saving.arm) == words::winner(scenario))?;
    Some(usd_saved(saving.baseline_usd, saving.arm_usd))
}

/// Each arm's monthly bill at several volumes, and what leaving the baseline would save or add.
pub fn volumes(scenario: &ScenarioResult) -> Table {
    let Some(curve) = &scenario.by_volume else { return Table::default() };
    let own = scenario.setup.volume.tasks_per_month;
    let mut table = Table::of("tasks a month", &curve.bills, |bill| {
        count(bill.tasks_per_month.into()) + if Some(bill.tasks_per_month) == own { " (yours)" } else { "" }
    });
    for (index, line) in curve.arms.iter().enumerate() {
        table = table.figures(&line.arm, |bill| usd(bill.cost_usd.get(index).copied()));
    }
    let place = |arm: &str| curve.arms.iter().position(|line| line.arm == arm);
    let rival = scenario.saving.as_ref().map(|saving| &*saving.arm).or(words::winner(scenario));
    let pair = scenario.arms.first().and_then(|baseline| place(&baseline.name)).zip(rival.and_then(place));
    if let Some((baseline, rival)) = pair.filter(|(baseline, rival)| baseline != rival) {
        let adds = scenario.saving.as_ref().is_some_and(|saving| saving.saving_usd < Decimal::ZERO);
        let (verb, from, less) = if adds { ("adds", rival, baseline) } else { ("saves", baseline, rival) };
        let gap = |bill: &Bill| Some(usd_saved(*bill.cost_usd.get(from)?, *bill.cost_usd.get(less)?));
        table = table.figures(&format!("{} {verb}", curve.arms[rival].arm), gap);
    }
    table.table
}

/// A row for each of the first `most` scenarios, with the figures of its winner, or else of its baseline.
pub fn overview(results: &Results, most: usize) -> Table {
    fn chosen(scenario: &ScenarioResult) -> Option<&ArmResult> {
        scenario.arms.iter().find(|arm| Some(&*arm.name) == words::winner(scenario)).or(scenario.arms.first())
    }
    let is_mixed =
        results.scenarios.iter().any(words::is_simulated) && !results.scenarios.iter().all(words::is_simulated);
    Table::of_first(most, "scenario", &results.scenarios, |each| each.label.clone())
        .words("verdict", |each| words::verdict(&each.verdict))
        .figures("per 1,000", |each| usd_per_thousand(chosen(each).and_then(|arm| arm.cost_per_task_usd)))
        .figures(change_title(results.objective), |each| chosen(each).map(|arm| change(each, arm).text))
        .figures("saves a month", monthly_saving)
        .words("origin", |each| match (is_mixed, words::is_simulated(each)) {
            (false, _) => "",
            (true, true) => "simulated",
            (true, false) => "measured",
        })
        .table
}
