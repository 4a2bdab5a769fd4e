//! A tally as one self-contained page.

use askama::Template;

use super::words::{self as sentences, is_partial};
use super::{tables, what_if};
use crate::report::figures::{self, short_usd};
use crate::report::html::charts::axis::Axis;
use crate::report::html::charts::shapes::{Caption, Drawing, Mark, Strip, Strips};
use crate::report::html::fragments::{Grid, prose, step};
use crate::report::text::{self, LISTED, first_of};
use crate::report::words;
use crate::results::{By, Group, Tally};
use crate::util::decimal::float;

const MOST_ROWS: usize = 500;
const MOST_FILES: usize = 25;

#[derive(Template)]
#[template(path = "tally.html")]
struct Page<'a> {
    tally: &'a Tally,
    title: &'static str,
    failures: Vec<String>,
    costs: Grid,
    models: Grid,
    days: Option<Strips>,
    groups: Grid,
    tools: Option<Grid>,
    what_if_tables: Vec<Grid>,
    files: Grid,
    notes: Vec<String>,
}

pub fn page(tally: &Tally) -> String {
    let what_if_tables = tally.what_if.iter().flat_map(|estimate| what_if::tables(estimate, LISTED));
    let page = Page {
        tally,
        title: "tally",
        failures: sentences::failures(tally, LISTED),
        costs: Grid::plain(tables::costs(tally)),
        models: Grid::plain(tables::models(tally, MOST_ROWS)),
        days: tally.grouped_by.contains(&By::Day).then(|| days(tally)),
        groups: Grid::plain(tables::groups(tally, MOST_ROWS).table),
        tools: tally.tools.as_ref().map(|tools| Grid::plain(tables::tools(tally, tools, MOST_ROWS))),
        what_if_tables: what_if_tables.map(Grid::plain).collect(),
        files: Grid::plain(tables::files(tally, MOST_FILES)),
        notes: first_of(LISTED, tally.notes.iter().cloned()),
    };
    page.to_string()
}

fn days(tally: &Tally) -> Strips {
    let cost = |group: &Group| group.cost_usd.map_or(0.0, float);
    let axis = Axis::from_zero(tally.groups.iter().map(cost), short_usd);
    let strip = |group: &Group| Strip {
        label: text::name(&tables::group_name(tally, group)),
        drawing: Drawing::grid(&axis, Mark::upright).with("part0", [Mark::bar(0.0, axis.share(cost(group)))]),
        value: vec![figures::usd(group.cost_usd).into()],
        ..Strip::default()
    };
    let strips = tally.groups.iter().take(MOST_ROWS).map(strip).collect();
    let reading = "A longer bar costs more. Days are in UTC, and a day with no request has no bar.";
    Strips {
        caption: Caption::new("Cost by day", tally.simulated, reading),
        strips,
        axis,
        unit: "at list price".into(),
    }
}
