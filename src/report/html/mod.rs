//! One self-contained page, with no script and no outside request.

pub(super) mod charts;
mod details;
pub(super) mod fragments;
mod sentences;
mod transcripts;

use askama::Template;

use self::fragments::{Palette, cell, grid, prose, step, tone};
use self::transcripts::Transcripts;
use super::adoption::{self, Adoption};
use super::layout::table::{Cell, Table, Tone, at_most};
use super::layout::{figures, text};
use super::{lead, tables, words};
use crate::results::{Check, Results, ScenarioResult, Sweep};
use crate::scenario::Mode;

// These shares keep the page under 10 MB, whatever was run.
const SCENARIO_BYTES: usize = 3_000_000;
const SWEEP_BYTES: usize = 1_000_000;
const TRANSCRIPT_BYTES: usize = 3_000_000;
const MOST_SCENARIOS: usize = 200;
const MOST_COMPARISONS: usize = 400;
const MOST_ROWS: usize = 500;

/// A scenario of a suite, or a point of a sweep.
#[derive(Template)]
#[template(path = "scenario.html")]
struct Section<'a> {
    results: &'a Results,
    palette: &'a Palette,
    scenario: &'a ScenarioResult,
    number: usize,
}

#[derive(Template)]
#[template(path = "sweep.html")]
struct SweepSection<'a> {
    results: &'a Results,
    palette: &'a Palette,
    sweep: &'a Sweep,
}

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'a> {
    results: &'a Results,
    palette: &'a Palette,
    title: String,
    single: Option<&'a ScenarioResult>,
    /// The scenarios that have a row, that are in the chart of ratios, and that have a section.
    listed: &'a [ScenarioResult],
    charted: &'a [ScenarioResult],
    detailed: &'a [ScenarioResult],
    sections: Vec<String>,
    sweeps: Vec<String>,
}

impl Page<'_> {
    /// The class of the swatch beside a verdict.
    fn winner_class(&self, scenario: &ScenarioResult) -> String {
        words::winner(scenario).map_or_else(|| "grid".into(), |winner| self.palette.class(winner))
    }

    fn transcripts(&self, scenario: &ScenarioResult) -> Transcripts {
        transcripts::of(scenario, self.palette, TRANSCRIPT_BYTES / self.detailed.len())
    }
}

pub fn report(results: &Results) -> String {
    let (palette, listed) = (&Palette::of(results), at_most(MOST_SCENARIOS, &results.scenarios));
    let single = if let [scenario] = listed { Some(scenario) } else { None };
    let sections = listed.iter().zip(1..).map(|(scenario, number)| Section { results, palette, scenario, number });
    let sections = if single.is_some() { Vec::new() } else { within(SCENARIO_BYTES, sections) };
    let most_arms = listed.iter().map(|scenario| scenario.arms.len()).fold(1, usize::max);
    let page = Page {
        results,
        palette,
        title: lead::failed_gate(results).unwrap_or_else(|| lead::subject(results)),
        single,
        listed,
        charted: at_most(MOST_COMPARISONS / most_arms, listed),
        detailed: at_most(sections.len().max(1), listed),
        sections,
        sweeps: within(SWEEP_BYTES, results.sweeps.iter().map(|sweep| SweepSection { results, palette, sweep })),
    };
    page.to_string()
}

/// The values of a sweep have their rows in its own table.
fn has_overview(results: &Results) -> bool {
    results.scenarios.iter().any(|scenario| scenario.setup.variant.sweep.is_none())
}

/// What each mode of the run does, for a reader who has not met them.
fn modes(results: &Results) -> Vec<(&'static str, &'static str)> {
    let meanings = [
        (Mode::Direct, "the model calls each tool and reads each result."),
        (
            Mode::Programmatic,
            "it writes a script that calls them from the provider's container, and reads only what that prints.",
        ),
        (Mode::SelfHosted, "it writes a script that calls them from your own sandbox."),
        (Mode::Mixed, "it chooses, call by call, whether to use a script."),
    ];
    let is_used = |mode: Mode| results.scenarios.iter().flat_map(|scenario| &scenario.arms).any(|arm| arm.mode == mode);
    meanings.into_iter().filter(|(mode, _)| is_used(*mode)).map(|(mode, meaning)| (mode.name(), meaning)).collect()
}

/// Renders the first part, and as many more as fit in `bytes`.
fn within(bytes: usize, parts: impl Iterator<Item = impl Template>) -> Vec<String> {
    let mut used = 0;
    let fits = |part: &String| {
        used += part.len();
        used == part.len() || used <= bytes
    };
    parts.map(|part| part.to_string()).take_while(fits).collect()
}

/// The checks, failed ones first.
fn checks(results: &Results) -> Table {
    let mut checks: Vec<&Check> = results.checks.iter().collect();
    checks.sort_by_key(|check| check.passed);
    let outcome = |passed| if passed { Cell::from("passed") } else { Cell::from("failed").toned(Tone::Bad) };
    Table::of_first(MOST_ROWS, "check", &checks, |check| check.name.clone())
        .words("scenario", |check| (results.scenarios.len() > 1).then(|| text::name(&check.scenario)))
        .words("outcome", |check| outcome(check.passed))
        .words("message", |check| check.message.clone())
        .table
}

/// Each distinct set of assumptions, with the scenarios that used it.
fn assumptions(scenarios: &[ScenarioResult]) -> Vec<(String, Table)> {
    let mut sets: Vec<Vec<&ScenarioResult>> = Vec::new();
    for scenario in scenarios.iter().filter(|scenario| !scenario.setup.simulator.assumptions.is_empty()) {
        match sets.iter_mut().find(|set| set[0].setup.simulator.assumptions == scenario.setup.simulator.assumptions) {
            Some(set) => set.push(scenario),
            None => sets.push(vec![scenario]),
        }
    }
    let described = sets.iter().map(|set| {
        let labels: Vec<String> = set.iter().map(|scenario| text::name(&scenario.label)).collect();
        (labels.join(", "), details::assumptions(set[0]))
    });
    described.collect()
}
