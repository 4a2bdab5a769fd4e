//! The tables of a tally, for the terminal and the page.

use std::cmp::Reverse;

use rust_decimal::Decimal;

use crate::report::layout::figures::{UNKNOWN, count, usd, usd_parts};
use crate::report::layout::table::{Builder, Table};
use crate::results::{By, FileTally, Group, ModelTally, Tally, ToolTally, TrafficCounts};
use crate::util::decimal::float;
use crate::util::words::percent;

pub const TOOLS: &str = "A tool's definition and results are paid for on every pass that holds them. This split of the \
                         recorded bill is an estimate.";

fn share(tally: &Tally, cost: Option<Decimal>) -> Option<String> {
    let share = cost.zip(tally.totals.cost_usd).and_then(|(part, whole)| part.checked_div(whole));
    share.map(|share| percent(float(share)))
}

fn usage<T>(table: Builder<'_, T>, totals: impl Fn(&T) -> &TrafficCounts) -> Builder<'_, T> {
    table
        .figures("requests", |item| count(totals(item).requests))
        .figures("passes", |item| if totals(item).has_usage_only { UNKNOWN.into() } else { count(totals(item).passes) })
        .figures("tokens in", |item| count(totals(item).prompt_tokens()))
        .figures("tokens out", |item| count(totals(item).output_tokens))
        .figures("cost", |item| usd(totals(item).cost_usd))
}

/// The dearest first. Unpriced ones come before them, since they may be dearer.
pub fn models(tally: &Tally, most: usize) -> Table {
    let mut models: Vec<&ModelTally> = tally.models.iter().collect();
    models.sort_by_key(|model| Reverse(model.totals.cost_usd.unwrap_or(Decimal::MAX)));
    usage(Table::of_first(most, "model", &models, |model| model.model.clone()), |model| &model.totals)
        .figures("share", |model| share(tally, model.totals.cost_usd).filter(|_| models.len() > 1))
        .table
}

pub fn group_name(tally: &Tally, group: &Group) -> String {
    let day = tally.grouped_by.contains(&By::Day).then(|| group.day.clone().unwrap_or_else(|| "no time".to_owned()));
    let keys = [day, group.model.clone(), group.file.as_deref().map(path_end)];
    keys.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

/// The keys that the groups have, as in "day and model".
pub fn group_keys(tally: &Tally) -> String {
    let keys = [By::Day, By::Model, By::File].into_iter().filter(|key| tally.grouped_by.contains(key));
    crate::util::words::listed(keys.map(By::name))
}

pub fn groups(tally: &Tally, most: usize) -> Builder<'_, Group> {
    let prompt =
        |it: &Group| it.input_tokens.saturating_add(it.cache_write_tokens).saturating_add(it.cache_read_tokens);
    Table::of_first(most, &group_keys(tally), &tally.groups, |group| group_name(tally, group))
        .figures("requests", |group| count(group.requests.into()))
        .figures("tokens in", |group| count(prompt(group).into()))
        .figures("tokens out", |group| count(group.output_tokens.into()))
        .figures("cost", |group| usd(group.cost_usd))
}

pub fn tools(tally: &Tally, tools: &[ToolTally], most: usize) -> Table {
    let part = |tool: &ToolTally, index| usd_parts(&[tool.definition_cost_usd, tool.results_cost_usd]).remove(index);
    Table::of_first(most, "tool", tools, |tool| tool.name.clone())
        .figures("calls", |tool| count(tool.calls.into()))
        .figures("definition", |tool| part(tool, 0))
        .figures("results", |tool| part(tool, 1))
        .figures("cost", |tool| usd(tool.cost_usd))
        .figures("of the bill", |tool| share(tally, tool.cost_usd))
        .table
}

/// The end of a path, which tells files apart better than its start.
fn path_end(path: &str) -> String {
    const LONGEST: usize = 76;
    match path.char_indices().rev().nth(LONGEST) {
        Some((cut, c)) => format!("…{}", &path[cut + c.len_utf8()..]),
        None => path.to_owned(),
    }
}

/// The dearest first.
pub fn files(tally: &Tally, most: usize) -> Table {
    let mut files: Vec<&FileTally> = tally.files.iter().collect();
    files.sort_by_key(|file| Reverse(file.totals.cost_usd.unwrap_or(Decimal::MAX)));
    usage(Table::of_first(most, "file", &files, |file| path_end(&file.path)), |file| &file.totals).table
}

/// Each kind of use, the dearest first, with its quantity and cost. With no whole request, not even the quantities are known.
pub fn costs(tally: &Tally) -> Table {
    let all = &tally.totals;
    if all.requests.is_zero() {
        return Table::default();
    }
    let mut parts = [
        ("uncached input tokens", all.input_tokens, all.input_cost_usd),
        ("cache write tokens", all.cache_write_5m_tokens + all.cache_write_1h_tokens, all.cache_write_cost_usd),
        ("cache read tokens", all.cache_read_tokens, all.cache_read_cost_usd),
        ("output tokens", all.output_tokens, all.output_cost_usd),
        ("container minutes (derived)", all.billed_container_minutes, all.container_cost_usd),
        ("web searches", all.web_searches, all.fee_cost_usd),
    ];
    parts.sort_by_key(|(.., cost)| Reverse(cost.unwrap_or(Decimal::MAX)));
    let costs = usd_parts(&parts.map(|(.., cost)| cost));
    let mut rows: Vec<_> = parts.iter().zip(costs).map(|(part, cost)| (part.0, count(part.1), cost)).collect();
    rows.retain(|(_, quantity, _)| quantity != "0");
    rows.push(("total", String::new(), usd(all.cost_usd)));
    Table::of("paid for", &rows, |row| row.0.into())
        .figures("quantity", |row| row.1.clone())
        .figures("cost", |row| row.2.clone())
        .table
}
