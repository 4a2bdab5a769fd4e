//! What the terminal and the page both show of a tally.

use super::{tables, what_if, words};
use crate::report::layout::document::Document;
use crate::report::layout::document::Emphasis::{Failure, Faint, Plain, Strong};
use crate::report::layout::terminal;
use crate::report::layout::text::{LISTED, first_of};
use crate::results::{By, Tally};
use crate::util::decimal::float;

/// How much of each table is shown.
pub struct Room {
    rows: usize,
    files: usize,
    workloads: usize,
    /// The columns of a day's longest bar. The page has a chart in place of the bars.
    bar: f64,
}

const TERMINAL: Room = Room { rows: LISTED, files: 5, workloads: 10, bar: 20.0 };
pub const PAGE: Room = Room { rows: 500, files: 25, workloads: LISTED, bar: 0.0 };
const MOST_DAYS: usize = 400;

pub fn sections(tally: &Tally, room: &Room) -> Document {
    let mut document = Document::default();
    if !tally.models.is_empty() {
        document.section("Where the money goes");
    }
    document.table(tables::models(tally, room.rows));
    document.table(tables::costs(tally));
    let is_by_day = tally.grouped_by.contains(&By::Day);
    if is_by_day || tally.grouped_by.contains(&By::File) {
        let dearest = tally.groups.iter().filter_map(|group| group.cost_usd).max().map_or(0.0, float);
        let bar = |usd| "█".repeat((float(usd) / dearest * room.bar).round() as usize);
        let groups = tables::groups(tally, if is_by_day { room.rows.max(MOST_DAYS) } else { room.rows });
        document.section(&format!("By {}", tables::group_keys(tally)));
        document.table(groups.words("", |group| group.cost_usd.filter(|_| is_by_day).map(bar)).table);
    } else if tally.files.len() > 1 && tally.grouped_by.is_empty() {
        document.section("By file");
        document.table(tables::files(tally, room.files));
    }
    if let Some(tools) = &tally.tools {
        document.section("By tool");
        document.paragraph(tables::TOOLS, Plain);
        document.table(tables::tools(tally, tools, room.rows));
    }
    if let Some(estimate) = &tally.what_if {
        document.section("Programmatic calling");
        document.paragraph(what_if::TITLE, Strong);
        for table in what_if::tables(estimate, room.workloads) {
            document.table(table);
        }
        document.list("Assumptions", first_of(usize::MAX, what_if::notes(estimate)), Faint);
    }
    document.list("Notes", first_of(LISTED, &tally.notes), Plain);
    document
}

pub fn tally_terminal(tally: &Tally, width: usize) -> String {
    let mut document = sections(tally, &TERMINAL);
    document.list("", words::failures(tally, 100), Failure);
    document.paragraph(&crate::report::words::prices(&tally.prices), Faint);
    document.attach(&words::summary(tally), Strong);
    document.attach(&tally.what_if.as_ref().map(what_if::answer).unwrap_or_default(), Strong);
    document.list("Next", Vec::from_iter(words::next_step(tally)), Plain);
    terminal::render(&document, width)
}
