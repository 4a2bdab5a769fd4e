//! One scenario's part of the page.

use askama::Template;

use super::charts::shapes::{Plot, Strips};
use super::charts::{breakdown, context, dots, examples, timeline, volume};
use super::details;
use super::fragments::{Grid, Palette, prose, step};
use crate::report::adoption::{self, Adoption};
use crate::report::figures::{counted, number};
use crate::report::table::{Table, at_most};
use crate::report::text::{self, LISTED, Sentence, first_of};
use crate::report::{printable, tables, words};
use crate::results::{Objective, ScenarioResult};
use crate::util::files::clip;
use crate::util::words::change;

/// The verdict with its figures and reasons: the first screen of a report on one scenario.
#[derive(Template)]
#[template(path = "verdict.html")]
pub struct Verdict<'a> {
    scenario: &'a ScenarioResult,
    table: Grid,
    basis: String,
    why: Vec<String>,
    next: Vec<Sentence>,
    adoption: Option<Adoption>,
}

impl<'a> Verdict<'a> {
    pub fn new(scenario: &'a ScenarioResult, objective: Objective, palette: &Palette) -> Self {
        let routing = scenario.routing.iter().map(|routing| &routing.summary);
        let next = scenario.verdict.next.iter().map(|step| Sentence::with_step("", step));
        let alone = std::slice::from_ref(scenario);
        let mut table = palette.grid(details::headline(scenario, objective));
        table.winner = words::winner(scenario).map(text::name);
        Self {
            scenario,
            table,
            basis: format!("{} {}", words::costs_are(alone), words::legend(alone)),
            adoption: Adoption::of(scenario),
            why: first_of(LISTED, scenario.explanation.iter().chain(routing).cloned()),
            next: first_of(LISTED, next.chain(scenario.advice.iter().cloned().map(Sentence::from))),
        }
    }
}

/// The charts and tables behind a verdict.
#[derive(Template)]
#[template(path = "evidence.html")]
pub struct Evidence {
    simulated: bool,
    breakdown: Option<(Strips, Grid)>,
    volume: Option<Plot>,
    volumes: Grid,
    month: Vec<Grid>,
    month_reading: String,
    dots: Option<Strips>,
    setbacks: Grid,
    context: Option<Plot>,
    timeline: Option<Strips>,
    routing: Option<(String, Grid)>,
    estimate: Grid,
    figures: Vec<Grid>,
    /// What differs in each stale fixture, in words and as text.
    stale: Vec<(String, Option<String>)>,
    notes: Vec<String>,
}

impl Evidence {
    pub fn new(scenario: &ScenarioResult, objective: Objective, palette: &Palette) -> Self {
        let arms = examples::by_arm(scenario);
        let examples = examples::examples(scenario, &arms);
        let grids = |tables: Vec<Table>| tables.into_iter().map(|table| palette.grid(table)).collect();
        let routing =
            scenario.routing.as_ref().map(|routing| (routing.summary.clone(), Grid::plain(details::routing(routing))));
        Self {
            simulated: words::is_simulated(scenario),
            breakdown: breakdown::chart(scenario, palette)
                .map(|chart| (chart, palette.grid(details::breakdown(scenario)))),
            volume: volume::chart(scenario, palette),
            volumes: Grid::plain(tables::volumes(scenario)),
            month: grids(details::month(scenario)),
            month_reading: month_reading(scenario),
            dots: dots::chart(scenario, &arms, objective, palette),
            setbacks: palette.grid(details::setbacks(scenario)),
            context: examples.as_ref().and_then(|examples| context::chart(examples, palette)),
            timeline: examples.as_ref().and_then(|examples| timeline::chart(examples, palette)),
            routing,
            estimate: palette.grid(details::estimate(scenario)),
            figures: grids(details::figures(scenario)),
            stale: stale(scenario),
            notes: first_of(LISTED, words::notes(scenario).into_iter()),
        }
    }
}

fn month_reading(scenario: &ScenarioResult) -> String {
    let Some(month) = scenario.forecast.first() else { return String::new() };
    let volume = &scenario.setup.volume;
    let tasks = format!("The last tables are for {} tasks a month", number(month.tasks_per_month as f64));
    if scenario.forecast.iter().all(|month| month.container_hours.is_zero()) {
        return tasks + ".";
    }
    format!(
        "{tasks}, at {} a container, after the free hours ({} of them used elsewhere). The API does not say whether a \
         container's minimum is billed once, as the totals assume, or on every request.",
        counted(volume.tasks_per_container as usize, "task"),
        if volume.free_hours_used == 0 { "none".into() } else { number(volume.free_hours_used as f64) },
    )
}

fn stale(scenario: &ScenarioResult) -> Vec<(String, Option<String>)> {
    let entries = at_most(LISTED, &scenario.setup.stale).iter().map(|stale| {
        let task = stale.task.as_ref().map(|task| format!(", {}", text::name(task))).unwrap_or_default();
        let estimate = stale.estimated_cost_change.map(|share| change(1.0 + share));
        let estimate = estimate.map(|change| format!(" Estimated change in cost: {change}.")).unwrap_or_default();
        let allowed = if stale.tolerated { " Allowed, on that estimate." } else { "" };
        let said =
            format!("{}{task}: {}.{estimate}{allowed}", text::name(&stale.arm), stale.reason.trim_end_matches('.'));
        (said, stale.difference.as_deref().map(|difference| printable(&clip(difference, 4000))))
    });
    let rest = text::more(scenario.setup.stale.len().saturating_sub(LISTED));
    entries.chain(rest.map(|rest| (rest, None))).collect()
}
