//! A tally's lists, for CSV and Parquet.

use rust_decimal::Decimal;

use crate::cost::billing::Counts;
use crate::report::layout::sheet::{Field, Sheet, maybe, number, words};
use crate::report::sheets::REQUEST_COLUMNS;
use crate::results::{Tally, ToolTally, TrafficCounts, WhatIf};

/// A row for each file of a tally.
pub fn files(tally: &Tally) -> Sheet<'_> {
    let origin = if tally.simulated { "may be simulated" } else { "recorded" };
    let rows = tally.files.iter().map(move |file| {
        let labels = [words(&file.path), words(&file.format), words(origin)];
        labels.into_iter().chain(file.totals.values().into_iter().map(Field::Number)).collect()
    });
    Sheet { labels: vec!["path", "format", "origin"], numbers: Counts::NAMES.to_vec(), rows: Box::new(rows) }
}

/// A row for each conversation that a tally estimated.
pub fn what_if(what_if: &WhatIf) -> Sheet<'_> {
    let rows = what_if.conversations.iter().map(|row| {
        let labels = [words(&row.path), words(&row.model), words(row.tools.join(" ")), words("simulated")];
        let counts = [row.conversation as u64, row.tool_calls, row.result_tokens].map(number);
        let estimates = [row.estimated_low_usd, row.estimated_typical_usd, row.estimated_high_usd].map(number);
        let outcome = [row.recorded_cost_usd, row.estimated_saving_usd].map(number);
        labels.into_iter().chain(counts).chain(estimates).chain(outcome).collect()
    });
    let numbers = [
        ["conversation", "tool_calls", "result_tokens", "estimated_low_usd"],
        ["estimated_typical_usd", "estimated_high_usd", "recorded_cost_usd", "estimated_saving_usd"],
    ];
    Sheet { labels: vec!["path", "model", "tools", "origin"], numbers: numbers.concat(), rows: Box::new(rows) }
}

pub fn groups(tally: &Tally) -> Sheet<'_> {
    let rows = tally.groups.iter().map(|it| {
        let labels = [&it.day, &it.model, &it.file].map(|key| maybe(key.as_deref()));
        let counts = [it.requests, it.input_tokens, it.cache_write_tokens, it.cache_read_tokens, it.output_tokens];
        labels.into_iter().chain(counts.map(number)).chain([Field::Number(it.cost_usd)]).collect()
    });
    let numbers =
        vec!["requests", "input_tokens", "cache_write_tokens", "cache_read_tokens", "output_tokens", "cost_usd"];
    Sheet { labels: vec!["day", "model", "file"], numbers, rows: Box::new(rows) }
}

pub fn tools(tools: &[ToolTally]) -> Sheet<'_> {
    let rows = tools.iter().map(|tool| {
        let counts =
            [Some(tool.calls), tool.definition_tokens, Some(tool.result_tokens)].map(|it| it.map(Decimal::from));
        let numbers = counts.into_iter().chain([tool.definition_cost_usd, tool.results_cost_usd, tool.cost_usd]);
        [words(&tool.name)].into_iter().chain(numbers.map(Field::Number)).collect()
    });
    let numbers =
        vec!["calls", "definition_tokens", "result_tokens", "definition_cost_usd", "results_cost_usd", "cost_usd"];
    Sheet { labels: vec!["name"], numbers, rows: Box::new(rows) }
}

/// A row for each request that counts in the total.
pub fn requests(tally: &Tally) -> Sheet<'_> {
    // The others place a request in its trial.
    let columns = || REQUEST_COLUMNS.iter().filter(|(name, _)| !["turn", "start_us", "tool_us"].contains(name));
    let rows = tally.requests.iter().map(move |request| {
        let time = |format| Field::Text(request.started.map(|moment| moment.strftime(format).to_string().into()));
        let mut row = vec![
            words(&request.path),
            maybe(Some(request.id.as_str()).filter(|id| !id.is_empty())),
            time("%FT%T%.6fZ"),
            time("%F"),
            maybe(request.used.charges.last().map(|charge| charge.model.as_str())),
            words(if request.floor { "floor" } else { "reported" }),
        ];
        for (name, value) in columns() {
            let is_known = !request.is_usage_only || !TrafficCounts::FROM_CONTENT.contains(name);
            row.push(Field::Number(value(&request.used).filter(|_| is_known).map(Decimal::from)));
        }
        row.push(Field::Number(request.token_cost_usd));
        row
    });
    let numbers = columns().map(|(name, _)| *name).chain(["token_cost_usd"]).collect();
    Sheet { labels: vec!["path", "id", "time", "day", "model", "counts"], numbers, rows: Box::new(rows) }
}
