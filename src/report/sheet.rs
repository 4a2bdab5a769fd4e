//! Flat rows of typed fields, for CSV and Parquet.

use std::borrow::Cow;
use std::fmt::Write;

use rust_decimal::Decimal;

use super::{text, words};
use crate::cost::billing::Counts;
use crate::cost::meter::{RequestUse, Tokens};
use crate::record::Case;
use crate::results::{Grade, Results, ScenarioResult, Status, TrialResult};
use crate::util::words::plain;

/// One value of a row. `None` is unknown, or does not apply.
pub enum Field<'a> {
    Text(Option<Cow<'a, str>>),
    Number(Option<Decimal>),
}

pub fn words<'a>(text: impl Into<Cow<'a, str>>) -> Field<'a> {
    Field::Text(Some(text.into()))
}

pub fn maybe(text: Option<&str>) -> Field<'_> {
    Field::Text(text.map(Cow::from))
}

pub fn number<'a>(value: impl Into<Decimal>) -> Field<'a> {
    Field::Number(Some(value.into()))
}

/// Rows that are made as they are written.
pub struct Sheet<'a> {
    /// The names of the columns of text, which come first in each row.
    pub labels: Vec<&'static str>,
    pub numbers: Vec<&'static str>,
    pub rows: Box<dyn Iterator<Item = Vec<Field<'a>>> + 'a>,
}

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

pub fn status_name(status: Status) -> &'static str {
    match status {
        Status::Finished(Grade::Passed) => "passed",
        Status::Finished(Grade::Failed) | Status::Unfinished => "failed",
        Status::Finished(Grade::Ungraded) => "ungraded",
        Status::Infeasible => "infeasible",
        Status::Void => "void",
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
            words(status_name(record.status)),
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

impl Sheet<'_> {
    pub fn csv(self) -> Vec<u8> {
        let write = || -> csv::Result<Vec<u8>> {
            let mut writer = csv::Writer::from_writer(Vec::new());
            writer.write_record(self.labels.iter().chain(&self.numbers))?;
            let mut cell = String::new();
            for row in self.rows {
                for field in row {
                    cell.clear();
                    match field {
                        Field::Text(Some(text)) => push_inert(&mut cell, &text),
                        Field::Number(Some(number)) => drop(write!(cell, "{number}")),
                        Field::Text(None) | Field::Number(None) => {}
                    }
                    writer.write_field(&cell)?;
                }
                writer.write_record(None::<&[u8]>)?;
            }
            Ok(writer.into_inner().map_err(|failed| failed.into_error())?)
        };
        write().expect("rows as long as their header are written to memory")
    }
}

/// Adds text that no spreadsheet runs as a formula, even one that splits cells at semicolons.
fn push_inert(cell: &mut String, text: &str) {
    let is_number = text.parse::<Decimal>().is_ok();
    for piece in text::one_line(text).split_inclusive(';') {
        let start = piece.trim_start_matches(|c: char| c.is_whitespace() || c == '"');
        if !is_number && start.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']) {
            cell.push('\'');
        }
        cell.push_str(piece);
    }
}
