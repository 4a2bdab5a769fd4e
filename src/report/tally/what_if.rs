//! What the traffic would cost with programmatic calling.

use rust_decimal::Decimal;

use crate::cost::billing::DAYS_A_MONTH;
use crate::report::layout::figures::{count, counted, usd, usd_saved};
use crate::report::layout::table::{Cell, Table};
use crate::results::{Bills, WhatIf, WhatIfRow, WorkloadEstimate};
use crate::util::decimal::float;
use crate::util::words::{self, percent};

pub const TITLE: &str = "What if these conversations were programmatic? (simulated)";

/// The answer in a few sentences.
pub fn answer(what_if: &WhatIf) -> String {
    if what_if.workloads.is_empty() {
        return "No conversation could be estimated. That takes requests with their tool definitions, calls and results.".into();
    }
    let (bills, period) = what_if.month.map_or((what_if.total, ""), |month| (month, " a month"));
    let (Some(recorded), Some(all), Some(selective)) =
        (bills.recorded_usd, bills.programmatic_usd, bills.selective_usd)
    else {
        return "The whole bill is unknown, since a model is unpriced.".into();
    };
    let direction = if all < recorded { "less" } else { "more" };
    let change = usd_saved(all.max(recorded), all.min(recorded));
    let mut answer = format!(
        "Switching everything to programmatic calling would cost an estimated {}{period} instead of {}, which is {change} {direction}.",
        usd(Some(all)),
        usd(Some(recorded))
    );
    let gaining = what_if.workloads.iter().filter(|workload| workload.gains()).count();
    if gaining == 0 {
        answer += " No workload is likely to gain.";
    } else if selective < all {
        let saving = usd_saved(recorded, selective);
        answer += &format!(" Switching only {} would save {saving}{period}.", counted(gaining, "workload"));
    }
    let share = what_if.estimated_share.map(percent).unwrap_or_else(|| "all".into());
    format!("{answer} The estimate covers {share} of the recorded dollars.")
}

/// What was assumed, and what was left out.
pub fn notes(what_if: &WhatIf) -> Vec<String> {
    let mut notes = what_if.assumptions.clone();
    if !what_if.workloads.is_empty() {
        notes.push("A workload is the conversations that share a model and tools, and it switches as a whole.".into());
    }
    if let Some(days) = what_if.days.filter(|_| !what_if.workloads.is_empty()) {
        let span = if days < 1.0 { words::counted(days * 24.0, "hour") } else { words::counted(days, "day") };
        notes.push(format!("A month is {DAYS_A_MONTH} days at the rate of the log's {span}."));
    }
    for it in &what_if.left_out {
        let cost = usd(it.cost_usd);
        notes.push(format!(
            "Conversations that {} stay as recorded. The log has {}, at {cost}.",
            it.reason, it.conversations
        ));
    }
    notes
}

pub fn tables(what_if: &WhatIf, most: usize) -> Vec<Table> {
    if what_if.workloads.is_empty() {
        return Vec::new();
    }
    let savers = what_if.conversations.partition_point(|row| row.estimated_saving_usd > Decimal::ZERO);
    let mut tables = vec![bills(what_if), workloads(&what_if.workloads, most)];
    if savers > 0 {
        tables.push(conversations(&what_if.conversations[..savers], most / 2));
    }
    tables
}

fn bills(what_if: &WhatIf) -> Table {
    type Bill = (&'static str, fn(&Bills) -> Option<Decimal>);
    let rows: [Bill; 3] = [
        ("as recorded", |bills| bills.recorded_usd),
        ("if everything switched", |bills| bills.programmatic_usd),
        ("if workloads that gain switched", |bills| bills.selective_usd),
    ];
    let total = &what_if.total;
    let change = |usd: Option<Decimal>| {
        let ratio = usd?.checked_div(total.recorded_usd?).filter(|ratio| *ratio != Decimal::ONE)?;
        Some(words::change(float(ratio)))
    };
    let range = change(total.low_usd).zip(change(total.high_usd)).map(|(low, high)| format!("({low} to {high})"));
    Table::of("bill", &rows, |(name, _)| (*name).to_owned())
        .figures("in the log", |(_, bill)| usd(bill(total)))
        .figures("a month", |(_, bill)| what_if.month.map(|month| usd(bill(&month))))
        .words("change", |(name, bill)| {
            let range = range.clone().filter(|_| *name == rows[1].0);
            Cell::from(change(bill(total))).beside(range)
        })
        .table
}

fn workloads(workloads: &[WorkloadEstimate], most: usize) -> Table {
    let name = |it: &WorkloadEstimate| {
        let successor =
            if it.model_for_scripts == it.model { String::new() } else { format!(" to {}", it.model_for_scripts) };
        let tools = match &it.tools[..] {
            [] => "no tools".to_owned(),
            [only] => only.clone(),
            [first, ..] => format!("{} ({first}…)", counted(it.tools.len(), "tool")),
        };
        format!("{}{successor}, {tools}", it.model)
    };
    Table::of_first(most, "workload", workloads, name)
        .figures("conversations", |it| count(it.conversations.into()))
        .figures("recorded", |it| usd(Some(it.recorded_usd)))
        .figures("simulated", |it| usd(Some(it.programmatic_usd)))
        .figures("chance to gain", |it| if it.tools.is_empty() { String::new() } else { percent(it.chance) })
        .table
}

fn conversations(rows: &[WhatIfRow], most: usize) -> Table {
    let label = |row: &WhatIfRow| format!("{} #{}", row.path.rsplit('/').next().unwrap_or_default(), row.conversation);
    Table::of_first(most, "conversation that gains", rows, label)
        .figures("calls", |row| count(row.tool_calls.into()))
        .figures("recorded", |row| usd(Some(row.recorded_cost_usd)))
        .figures("simulated", |row| usd(Some(row.estimated_typical_usd)))
        .figures("saving", |row| usd_saved(row.recorded_cost_usd, row.estimated_typical_usd))
        .table
}
