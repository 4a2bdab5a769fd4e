//! A tally as one self-contained page.

use askama::Template;

use super::sections::{PAGE, sections};
use super::words::{self as sentences, is_partial};
use super::{tables, what_if};
use crate::report::html::charts::axis::Axis;
use crate::report::html::charts::shapes::{Caption, Drawing, Mark, Strip, Strips};
use crate::report::html::fragments::{blocks, prose, step};
use crate::report::layout::figures::{self, short_usd};
use crate::report::layout::text::{self, LISTED};
use crate::report::words;
use crate::results::{By, Group, Tally};
use crate::util::decimal::float;

const MOST_ROWS: usize = 500;

#[derive(Template)]
#[template(path = "tally.html")]
pub struct Page<'a> {
    pub tally: &'a Tally,
    pub title: &'static str,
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
