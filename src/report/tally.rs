//! The tables and sentences of a tally, for the terminal and HTML.

use std::cmp::Reverse;
use std::collections::HashSet;

use rust_decimal::Decimal;

use super::figures::{count, counted, number, usd, usd_parts};
use super::table::{Builder, Table};
use super::tables::usd_range;
use super::text::{first_of, name};
use crate::cost::billing::Counts;
use crate::results::{FileTally, Tally, WhatIf, WhatIfRow};
use crate::util::decimal::float;

pub const WHAT_IF: &str = "What if these conversations were programmatic? (simulated)";

/// Whether traffic that may have been billed is missing from the totals.
pub fn is_partial(tally: &Tally) -> bool {
    !tally.unreadable.is_empty() || !tally.totals.possibly_billed_attempts.is_zero()
}

/// One sentence on the whole tally.
pub fn summary(tally: &Tally) -> String {
    let totals = &tally.totals;
    let read =
        format!("{} in {}", counted(float(totals.requests) as usize, "request"), counted(tally.files.len(), "file"));
    let claim = match totals.cost_usd {
        None if totals.requests.is_zero() => "No whole request was found, so the cost is unknown".to_owned(),
        None => format!("{read} had an unknown cost"),
        cost => format!("{read} cost {}{} at list price", if is_partial(tally) { "at least " } else { "" }, usd(cost)),
    };
    let simulated = if tally.simulated { " Some or all of this traffic is simulated." } else { "" };
    let unread = match tally.unreadable.len() {
        0 => String::new(),
        files => format!("; {} could not be read in full", counted(files, "file")),
    };
    format!("{claim}{unread}.{simulated}")
}

/// What the totals leave out.
pub fn failures(tally: &Tally, most: usize) -> Vec<String> {
    let unpriced = tally.unpriced.iter().map(|model| {
        format!("Unpriced: the price book lacks a rate for {}. Add it with `--prices FILE`.", name(model))
    });
    let counted: HashSet<&String> = tally.files.iter().map(|file| &file.path).collect();
    let unreadable = tally.unreadable.iter().map(|file| {
        let outcome = if counted.contains(&file.path) { "Counted in part" } else { "Not counted" };
        format!("{outcome}: {}: {}", file.path, file.reason)
    });
    first_of(most, unpriced.chain(unreadable))
}

fn usage<T>(table: Builder<'_, T>, totals: impl Fn(&T) -> &Counts) -> Builder<'_, T> {
    table
        .figures("requests", |item| count(totals(item).requests))
        .figures("passes", |item| count(totals(item).passes))
        .figures("tokens in", |item| count(totals(item).prompt_tokens()))
        .figures("tokens out", |item| count(totals(item).output_tokens))
        .figures("cost", |item| usd(totals(item).cost_usd))
}

pub fn models(tally: &Tally, most: usize) -> Table {
    usage(Table::of_first(most, "model", &tally.models, |model| model.model.clone()), |model| &model.totals).table
}

/// The end of a path, which tells files apart better than its start.
fn path_end(path: &str) -> String {
    const LONGEST: usize = 76;
    match path.char_indices().rev().nth(LONGEST) {
        Some((cut, c)) => format!("…{}", &path[cut + c.len_utf8()..]),
        None => path.to_owned(),
    }
}

/// The costliest files. Unpriced ones come first, since they may be.
pub fn files(tally: &Tally, most: usize) -> Table {
    let mut files: Vec<&FileTally> = tally.files.iter().collect();
    files.sort_by_key(|file| Reverse(file.totals.cost_usd.unwrap_or(Decimal::MAX)));
    usage(Table::of_first(most, "file, costliest first", &files, |file| path_end(&file.path)), |file| &file.totals)
        .table
}

/// Each kind of use, with its quantity and cost. With no whole request, not even the quantities are known.
pub fn costs(tally: &Tally) -> Table {
    let all = &tally.totals;
    if all.requests.is_zero() {
        return Table::default();
    }
    let parts = [
        ("uncached input tokens", all.input_tokens, all.input_cost_usd),
        ("cache write tokens", all.cache_write_5m_tokens + all.cache_write_1h_tokens, all.cache_write_cost_usd),
        ("cache read tokens", all.cache_read_tokens, all.cache_read_cost_usd),
        ("output tokens", all.output_tokens, all.output_cost_usd),
        ("container minutes (derived)", all.billed_container_minutes, all.container_cost_usd),
        ("web searches", all.web_searches, all.fee_cost_usd),
    ];
    let costs = usd_parts(&parts.map(|(.., cost)| cost));
    let mut rows: Vec<_> = parts.iter().zip(costs).map(|(part, cost)| (part.0, count(part.1), cost)).collect();
    rows.push(("total", String::new(), usd(all.cost_usd)));
    Table::of("all traffic", &rows, |row| row.0.into())
        .figures("quantity", |row| row.1.clone())
        .figures("cost", |row| row.2.clone())
        .table
}

pub fn what_if_scope(what_if: &WhatIf) -> String {
    let saving = what_if.conversations.iter().filter(|row| row.estimated_saving_usd > Decimal::ZERO).count();
    match what_if.conversations.len() {
        0 => "No conversation called tools directly, so there is nothing to estimate.".into(),
        all => format!("An estimated {} of {} would cost less.", number(saving as f64), counted(all, "conversation")),
    }
}

pub fn what_if(what_if: &WhatIf, most: usize) -> Builder<'_, WhatIfRow> {
    let label = |row: &WhatIfRow| format!("{} #{}", path_end(&row.path), row.conversation);
    Table::of_first(most, "conversation", &what_if.conversations, label)
        .figures("calls", |row| count(row.tool_calls.into()))
        .figures("recorded", |row| usd(Some(row.recorded_cost_usd)))
        .figures("simulated", |row| usd(Some(row.estimated_typical_usd)))
        .figures("range", |row| usd_range(row.estimated_low_usd, row.estimated_high_usd))
        .figures("saving", |row| usd(Some(row.estimated_saving_usd)))
}
