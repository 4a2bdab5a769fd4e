//! The tables that only the HTML report has room for.

use indexmap::IndexMap;
use rust_decimal::Decimal;

use super::charts::breakdown::{COMPONENTS, components, spends_on};
use crate::cost::billing::Counts;
use crate::report::layout::figures::{UNKNOWN, count, duration, number, thousand, usd, usd_parts, usd_per_thousand};
use crate::report::layout::table::{Cell, Table};
use crate::report::layout::text;
use crate::report::tables::{self, by_arm, per_task};
use crate::report::words;
use crate::results::{ArmResult, Forecast, Routing, ScenarioResult};
use crate::util::decimal::float;
use crate::util::words::{change, grouped, plain, usd_range};

pub const MOST_ROWS: usize = 50;

/// A quantity of one task, whose column is left out if no arm has any.
fn if_any(scenario: &ScenarioResult, quantity: fn(&Counts) -> Decimal) -> impl Fn(&ArmResult) -> Option<String> {
    let any = scenario.arms.iter().any(|arm| !quantity(&arm.per_task).is_zero());
    move |arm| any.then(|| per_task(quantity)(arm))
}

fn with_range(typical: &Counts, ends: Option<(&Counts, &Counts)>) -> Cell {
    let range = ends.and_then(|(low, high)| low.cost_usd.zip(high.cost_usd));
    let range = range.and_then(|(a, b)| usd_range(thousand(a.min(b)), thousand(a.max(b))));
    Cell::from(usd_per_thousand(typical.cost_usd)).beside(range.map(|range| format!("({range})")))
}

/// The leading arm's cost beside the baseline's, or the baseline's beside that of the cheapest other arm.
pub fn leading_cost(scenario: &ScenarioResult) -> Cell {
    let leader = scenario.arms.iter().find(|arm| Some(&arm.name) == scenario.leader.as_ref());
    let Some(leader) = leader.or(scenario.arms.first()) else { return Cell::default() };
    let named = |arm: &ArmResult| format!("{} {}", text::name(&arm.name), usd_per_thousand(arm.cost_per_task_usd));
    let others = scenario.arms.iter().filter(|arm| arm.name != leader.name && arm.eligibility.does_every_task());
    let rival =
        others.min_by_key(|arm| (arm.name != scenario.arms[0].name, arm.cost_per_task_usd.unwrap_or(Decimal::MAX)));
    Cell::from(named(leader)).beside(rival.map(named))
}

pub fn breakdown(scenario: &ScenarioResult) -> Table {
    let used = COMPONENTS.into_iter().enumerate().filter(|(index, _)| spends_on(scenario, *index));
    let parts = used.fold(by_arm("per 1,000 tasks", scenario), |table, (index, title)| {
        table.figures(title, |arm| match arm.breakdown {
            Some(breakdown) => usd_parts(&components(breakdown).map(Some)).remove(index),
            None => UNKNOWN.into(),
        })
    });
    parts.figures("total", |arm| usd_per_thousand(arm.cost_per_task_usd)).table
}

/// The month under other readings of the container rules.
pub fn containers(scenario: &ScenarioResult) -> Table {
    let applies = scenario.forecast.iter().any(|month| !month.container_hours.is_zero());
    let months: &[Forecast] = if applies { &scenario.forecast } else { &[] };
    Table::of("containers", months, |month| month.arm.clone())
        .figures("hours a month", |month| count(month.container_hours))
        .figures("free hours end at", |month| month.free_hours_end_at.map(|at| format!("{} tasks", number(at as f64))))
        .figures("total if each request bills the minimum", |month| usd(month.worst_case_cost_usd))
        .figures("total if idle time is free", |month| month.idle_unbilled_cost_usd.map(|cost| usd(Some(cost))))
        .table
}

/// Everything else that is known of each arm.
pub fn figures(scenario: &ScenarioResult) -> Vec<Table> {
    let percent = |share: f64| grouped(share * 100.0, 0);
    let costs = by_arm("per 1,000 tasks", scenario)
        .figures("as run", |arm| usd_per_thousand(arm.cost_per_task_usd))
        .figures("cold cache", |arm| usd_per_thousand(arm.cold_cache_cost_usd))
        .figures("no cache", |arm| usd_per_thousand(arm.no_cache_cost_usd))
        .figures("at list price", |arm| {
            with_range(&arm.per_task, arm.per_task_low.as_ref().zip(arm.per_task_high.as_ref()))
        });
    let tokens = by_arm("tokens per task", scenario)
        .figures("uncached input", per_task(|counts| counts.input_tokens))
        .figures("cache writes", per_task(|counts| counts.cache_write_5m_tokens + counts.cache_write_1h_tokens))
        .figures("cache reads", per_task(|counts| counts.cache_read_tokens))
        .figures("output", per_task(|counts| counts.output_tokens))
        .figures("kept out of the context (estimated)", |arm| count(arm.hidden_result_tokens.into()));
    let calls = by_arm("calls per task", scenario)
        .figures("direct", per_task(|counts| counts.direct_calls))
        .figures("from code", per_task(|counts| counts.code_calls))
        .figures("server tools", if_any(scenario, |counts| counts.server_tool_calls))
        .figures("scripts", per_task(|counts| counts.scripts))
        .figures("wasted passes", per_task(|counts| counts.wasted_passes))
        .figures("error results", if_any(scenario, |counts| counts.tool_errors))
        .figures("refused writes", if_any(scenario, |counts| counts.refused_writes))
        .figures("unanswered", if_any(scenario, |counts| counts.unanswered_calls));
    let time = by_arm("time per task", scenario)
        .figures("median", |arm| duration(arm.latency.map(|latency| latency.median_ms)))
        .figures("95th percentile", |arm| duration(arm.latency.map(|latency| latency.p95_ms)))
        .figures("median first token", |arm| duration(arm.latency.and_then(|latency| latency.median_first_token_ms)))
        .figures("mean in the API", |arm| duration(arm.per_task.api_ms.map(float)))
        .figures("mean in tools", |arm| duration(arm.per_task.tool_ms.map(float)));
    let trials = by_arm("trials", scenario)
        .figures("finished", |arm| format!("{}/{}", arm.trials - arm.unfinished, arm.trials))
        .figures("called from code", |arm| arm.trials_calling_from_code.map(|count| format!("{count}/{}", arm.trials)))
        .figures("passed [95% interval]", |arm| {
            let interval =
                arm.pass_rate_interval.map(|rate| format!("[{}, {}%]", percent(rate.low), percent(rate.high)));
            Cell::from(tables::passed(arm)).beside(interval)
        })
        .figures("per 1,000 correct answers", |arm| {
            arm.passed.map(
                |passed| {
                    if passed == 0 { "none correct".into() } else { usd_per_thousand(arm.cost_per_correct_usd) }
                },
            )
        })
        .figures("failed attempts", |arm| count(arm.totals.failed_attempts))
        .figures("total cost", |arm| usd(arm.totals.cost_usd));
    let setup = Table::of("settings", &scenario.setup.arms, |arm| arm.name.clone())
        .words("mode", |arm| arm.mode.name())
        .words("model", |arm| text::name(&arm.model))
        .words("cache", |arm| format!("{:?}", arm.cache).to_lowercase());
    vec![tables::usage(scenario), costs.table, tokens.table, calls.table, time.table, trials.table, setup.table]
}

/// What the simulator expected, beside what was measured.
pub fn estimate(scenario: &ScenarioResult) -> Table {
    let measured =
        scenario.arms.iter().filter(|arm| !words::is_simulated(scenario) && arm.eligibility.does_every_task());
    let arms: Vec<_> = measured.filter_map(|arm| Some((arm, arm.estimate.as_ref()?))).collect();
    Table::of("per 1,000 tasks, at list price", &arms, |(arm, _)| arm.name.clone())
        .figures("measured", |(arm, _)| usd_per_thousand(arm.per_task.cost_usd))
        .figures("simulated", |(_, estimate)| with_range(&estimate.typical, Some((&estimate.low, &estimate.high))))
        .figures("off by", |(arm, estimate)| {
            let ratio = estimate.typical.cost_usd.zip(arm.per_task.cost_usd).and_then(|(a, b)| a.checked_div(b));
            ratio.map_or_else(|| UNKNOWN.into(), |ratio| change(float(ratio)))
        })
        .figures("passes measured", |(arm, _)| per_task(|counts| counts.passes)(arm))
        .figures("passes simulated", |(_, estimate)| count(estimate.typical.passes))
        .table
}

pub fn routing(routing: &Routing) -> Table {
    Table::of_first(MOST_ROWS, "task", &routing.tasks, |route| route.task.clone())
        .words("send it to", |route| text::name(&route.winner))
        .figures("per 1,000 tasks", |route| usd_per_thousand(route.cost_usd))
        .table
}

/// Why trials did not pass, the commonest reason first.
pub fn setbacks(scenario: &ScenarioResult) -> Table {
    let mut reasons: IndexMap<_, usize> = IndexMap::new();
    for record in scenario.trials.iter().map(|trial| &trial.record) {
        if !record.status.is_success() {
            *reasons.entry((&record.arm, words::status(record.status), record.reason.as_deref())).or_default() += 1;
        }
    }
    let reasons: Vec<_> = reasons.sorted_by(|_, a, _, b| b.cmp(a)).collect();
    Table::of_first(MOST_ROWS, "arm", &reasons, |((arm, ..), _)| arm.to_string())
        .words("status", |((_, status, _), _)| *status)
        .words("reason", |((.., reason), _)| *reason)
        .figures("trials", |(_, trials)| number(*trials as f64))
        .table
}

pub fn assumptions(scenario: &ScenarioResult) -> Table {
    Table::of("assumption", &scenario.setup.simulator.assumptions, |row| row.name.clone())
        .words("meaning", |row| row.meaning.clone())
        .figures("low", |row| number(row.low))
        .figures("typical", |row| number(row.typical))
        .figures("high", |row| number(row.high))
        .words("source", |row| row.source.clone())
        .table
}

/// What was run, one row a scenario.
pub fn provenance(scenarios: &[ScenarioResult]) -> Table {
    let params = |scenario: &ScenarioResult| {
        let all: IndexMap<_, _> = scenario.params.iter().chain(&scenario.setup.variant.changed).collect();
        let all = all.iter().map(|(key, value)| text::name(&format!("{key}={}", plain(value))));
        all.collect::<Vec<_>>().join(", ")
    };
    Table::of("scenario", scenarios, |scenario| scenario.label.clone())
        .words("origin", words::provenance)
        .words("costs", words::basis)
        .words("parameters", params)
        .table
}
