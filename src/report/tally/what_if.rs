//! What the traffic would cost with programmatic calling.

use rust_decimal::Decimal;

use super::tables::path_end;
use crate::report::figures::{count, counted, number, usd};
use crate::report::table::Table;
use crate::report::tables::usd_range;
use crate::results::{WhatIf, WhatIfRow};

pub const TITLE: &str = "What if these conversations were programmatic? (simulated)";

pub fn answer(what_if: &WhatIf) -> String {
    let saving = what_if.conversations.iter().filter(|row| row.estimated_saving_usd > Decimal::ZERO).count();
    match what_if.conversations.len() {
        0 => "No conversation could be estimated.".into(),
        all => format!("An estimated {} of {} would cost less.", number(saving as f64), counted(all, "conversation")),
    }
}

pub fn tables(what_if: &WhatIf, most: usize) -> Vec<Table> {
    let label = |row: &WhatIfRow| format!("{} #{}", path_end(&row.path), row.conversation);
    let conversations = Table::of_first(most, "conversation", &what_if.conversations, label)
        .figures("calls", |row| count(row.tool_calls.into()))
        .figures("recorded", |row| usd(Some(row.recorded_cost_usd)))
        .figures("simulated", |row| usd(Some(row.estimated_typical_usd)))
        .figures("range", |row| usd_range(row.estimated_low_usd, row.estimated_high_usd))
        .figures("saving", |row| usd(Some(row.estimated_saving_usd)));
    vec![conversations.table]
}
