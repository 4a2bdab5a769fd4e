//! A run's trials and requests, for CSV and Parquet.

use rust_decimal::Decimal;

use super::layout::sheet::{Field, Sheet, maybe, number, words};
use super::words;
use crate::cost::billing::Counts;
use crate::cost::meter::{RequestUse, Tokens};
use crate::record::Case;
use crate::results::{Results, ScenarioResult, Status, TrialResult};
use crate::util::words::plain;

const TRIAL_LABELS: [&str; 9] =
    ["scenario", "sweep_key", "sweep_value", "task", "arm", "mode", "kind", "origin", "case"];

fn trial_labels<'a>(scenario: &'a ScenarioResult, trial: &'a TrialResult) -> Vec<Field<'a>> {
    let (record, sweep) = (&trial.record, scenario.setup.variant.sweep.as_ref());
    vec![
        words(&scenario.name),
        maybe(sweep.map(|point| point.key.as_str())),
        Field::Text(sweep.map(|point| plain(&point.value).into())),
        maybe(record.task.as_deref()),
        words(&record.arm),
        maybe(scenario.arms.iter().find(|arm| arm.name == record.arm).map(|arm| arm.mode.name())),
        words(if record.task.is_some() { "trial" } else { "priming" }),
        words(if words::is_simulated(scenario) { "simulated" } else { "live" }),
        words(case_name(record.case)),
    ]
}

pub fn case_name(case: Case) -> &'static str {
    match case {
        Case::Typical => "typical",
        Case::Low => "low",
        Case::High => "high",
    }
}

fn all_trials(results: &Results) -> impl Iterator<Item = (&ScenarioResult, &TrialResult)> {
    results.scenarios.iter().flat_map(|scenario| scenario.trials.iter().map(move |trial| (scenario, trial)))
}

/// A row for each trial and each priming request.
pub fn trials(results: &Results) -> Sheet<'_> {
    let rows = all_trials(results).map(|(scenario, trial)| {
        let (record, mut row) = (&trial.record, trial_labels(scenario, trial));
        row.extend([
            maybe(scenario.arms.iter().find(|arm| arm.name == record.arm).map(|arm| arm.model.as_str())),
            words(record.recorded.to_string()),
            // As in `results.json`, an unfinished trial is a failed one.
            words(if record.status == Status::Unfinished { "failed" } else { words::status(record.status) }),
            maybe(record.reason.as_deref()),
            number(record.round),
            number(record.hidden_result_tokens),
        ]);
        row.extend(trial.counts.values().into_iter().map(Field::Number));
        row
    });
    Sheet {
        labels: [&TRIAL_LABELS[..], &["model", "recorded", "status", "reason"]].concat(),
        numbers: [&["round", "hidden_result_tokens"], Counts::NAMES].concat(),
        rows: Box::new(rows),
    }
}

type RequestColumn = (&'static str, fn(&RequestUse) -> Option<u64>);

fn tokens(request: &RequestUse, class: fn(&Tokens) -> u64) -> Option<u64> {
    Some(request.charges.iter().map(|charge| class(&charge.tokens)).fold(0, u64::saturating_add))
}

pub const REQUEST_COLUMNS: [RequestColumn; 17] = [
    ("turn", |request| Some(request.turn as u64 + 1)),
    ("passes", |request| Some(request.passes.into())),
    ("input_tokens", |request| tokens(request, |used| used.input)),
    ("cache_write_5m_tokens", |request| tokens(request, |used| used.cache_write_5m)),
    ("cache_write_1h_tokens", |request| tokens(request, |used| used.cache_write_1h)),
    ("cache_read_tokens", |request| tokens(request, |used| used.cache_read)),
    ("output_tokens", |request| tokens(request, |used| used.output)),
    ("direct_calls", |request| Some(request.calls.direct.into())),
    ("code_calls", |request| Some(request.calls.from_code.into())),
    ("server_tool_calls", |request| Some(request.calls.server.into())),
    ("web_searches", |request| Some(request.web_searches)),
    ("scripts", |request| Some(request.calls.scripts.into())),
    ("wasted_passes", |request| Some(request.calls.failed_scripts.into())),
    ("start_us", |request| Some(request.timing?.start_us)),
    ("first_token_us", |request| request.timing?.first_token_us),
    ("duration_us", |request| Some(request.timing?.duration_us)),
    ("tool_us", |request| request.timing.map(|_| request.tool_us)),
];

/// A row for each request.
pub fn requests(results: &Results) -> Sheet<'_> {
    let rows = all_trials(results).flat_map(|(scenario, trial)| {
        trial.record.requests.iter().enumerate().map(move |(index, request)| {
            let mut row = trial_labels(scenario, trial);
            row.extend([
                maybe(request.charges.last().map(|charge| charge.model.as_str())),
                maybe(request.container.as_deref()),
                number(trial.record.round),
                number(index + 1),
            ]);
            row.extend(REQUEST_COLUMNS.map(|(_, value)| Field::Number(value(request).map(Decimal::from))));
            row
        })
    });
    Sheet {
        labels: [&TRIAL_LABELS[..], &["model", "container"]].concat(),
        numbers: [&["round", "request"], &REQUEST_COLUMNS.map(|(name, _)| name)[..]].concat(),
        rows: Box::new(rows),
    }
}
