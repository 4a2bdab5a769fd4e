//! A tally in the terminal.

use super::{tables, what_if, words};
use crate::report::screen::{BOLD, FAINT, PLAIN, Screen, style};
use crate::report::table::Tone;
use crate::report::text::{LISTED, first_of};
use crate::results::{By, Tally};
use crate::util::decimal::float;

const MOST_DAYS: usize = 400;
const MOST_FILES: usize = 5;
const LONGEST_BAR: f64 = 20.0;

/// A tally's tables, with ANSI styles that the caller may strip.
pub fn tally_terminal(tally: &Tally, width: usize) -> String {
    let mut screen = Screen::new(width);
    screen.table(tables::models(tally, LISTED));
    screen.table(tables::costs(tally));
    if tally.grouped_by.contains(&By::Day) {
        let dearest = tally.groups.iter().filter_map(|group| group.cost_usd).max().map_or(0.0, float);
        let bar = |usd| "█".repeat((float(usd) / dearest * LONGEST_BAR).round() as usize);
        screen.table(
            tables::groups(tally, MOST_DAYS).words("", |group| group.cost_usd.map(bar).unwrap_or_default()).table,
        );
    } else if tally.groups.iter().any(|group| group.file.is_some()) {
        screen.table(tables::groups(tally, LISTED).table);
    }
    if tally.files.len() > 1 && tally.grouped_by.is_empty() {
        screen.table(tables::files(tally, MOST_FILES));
    }
    if let Some(tools) = &tally.tools {
        screen.gap();
        screen.paragraph(tables::TOOLS, PLAIN);
        screen.table(tables::tools(tally, tools, LISTED));
    }
    if let Some(estimate) = &tally.what_if {
        screen.gap();
        screen.paragraph(what_if::TITLE, BOLD);
        for table in what_if::tables(estimate, 10) {
            screen.table(table);
        }
        screen.list("Assumptions", what_if::notes(estimate), FAINT);
    }
    screen.list("Notes", first_of(LISTED, tally.notes.iter().cloned()), PLAIN);
    screen.list("", words::failures(tally, 100), style(Tone::Bad));
    screen.gap();
    screen.paragraph(&crate::report::words::prices(&tally.prices), FAINT);
    screen.paragraph(&words::summary(tally), BOLD);
    if let Some(estimate) = &tally.what_if {
        screen.paragraph(&what_if::answer(estimate), BOLD);
    }
    screen.list("Next", Vec::from_iter(words::next_step(tally)), PLAIN);
    screen.text
}
