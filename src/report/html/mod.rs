//! One self-contained page, with no script and no outside request.

pub(super) mod charts;
mod details;
pub(super) mod fragments;
mod scenario;
mod transcripts;

use askama::Template;

use self::charts::shapes::{Plot, Strips};
use self::fragments::{Grid, Palette, cell, prose, step, tone};
use self::scenario::{Evidence, Verdict};
use self::transcripts::Transcripts;
use super::figures;
use super::table::{Cell, Table, Tone, at_most};
use super::text::{self, LISTED, first_of};
use super::{lead, tables, words};
use crate::results::{Check, Results, ScenarioResult};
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
    number: usize,
    scenario: &'a ScenarioResult,
    verdict: Verdict<'a>,
    evidence: Evidence,
}

#[derive(Template)]
#[template(path = "sweep.html")]
struct SweepSection {
    lines: Option<Plot>,
    bars: Option<Strips>,
    table: Grid,
}

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'a> {
    results: &'a Results,
    title: String,
    provenance: String,
    simulated: bool,
    failures: Vec<text::Sentence>,
    /// The whole of a report on one scenario.
    single: Option<(&'a ScenarioResult, Verdict<'a>, Evidence)>,
    listed: &'a [ScenarioResult],
    palette: &'a Palette,
    suite: Grid,
    ratios: Option<Strips>,
    /// How many scenarios `ratios` shows.
    charted: usize,
    sections: Vec<String>,
    sweeps: Vec<String>,
    transcripts: Vec<Transcripts>,
    checks: Grid,
    runs: Grid,
    /// Each distinct set of assumptions, with the scenarios that used it.
    assumptions: Vec<(String, Grid)>,
    notes: Vec<String>,
}

impl Page<'_> {
    /// The class of the swatch beside a verdict.
    fn winner_class(&self, scenario: &ScenarioResult) -> String {
        words::winner(scenario).map_or_else(|| "grid".into(), |winner| self.palette.class(winner))
    }
}

pub fn report(results: &Results) -> String {
    let (palette, objective) = (&Palette::of(results), results.objective);
    let listed = at_most(MOST_SCENARIOS, &results.scenarios);
    let single = if let [scenario] = listed { Some(scenario) } else { None };
    let sections = if single.is_some() { Vec::new() } else { sections(results, listed, palette) };
    let detailed = at_most(sections.len().max(1), listed);
    let most_arms = listed.iter().map(|scenario| scenario.arms.len()).fold(1, usize::max);
    let charted = at_most(MOST_COMPARISONS / most_arms, listed);
    let sweeps = results.sweeps.iter().map(|sweep| {
        let is_numeric = sweep.values.iter().all(serde_json::Value::is_number);
        SweepSection {
            lines: is_numeric.then(|| charts::sweep::chart(sweep, objective, palette)),
            bars: (!is_numeric).then(|| charts::categories::chart(results, sweep, palette)),
            table: Grid::plain(tables::sweep(results, sweep, details::MOST_ROWS)),
        }
    });
    let page = Page {
        results,
        title: lead::failed_gate(results).unwrap_or_else(|| lead::subject(results)),
        provenance: single.map_or_else(|| words::shared_origin(results).unwrap_or_default(), words::provenance),
        simulated: results.scenarios.iter().any(words::is_simulated),
        failures: words::failures(results, 5),
        single: single.map(|one| (one, Verdict::new(one, objective, palette), Evidence::new(one, objective, palette))),
        listed,
        palette,
        suite: Grid::plain(tables::suite(results)),
        ratios: charts::ratios::chart(charted, objective, palette).filter(|_| results.sweeps.is_empty()),
        charted: charted.len(),
        sections,
        sweeps: within(SWEEP_BYTES, sweeps),
        transcripts: detailed
            .iter()
            .map(|each| transcripts::of(each, palette, TRANSCRIPT_BYTES / detailed.len()))
            .collect(),
        checks: Grid::plain(checks(results)),
        runs: Grid::plain(details::provenance(listed)),
        assumptions: assumptions(detailed),
        notes: first_of(LISTED, results.notes.iter().cloned()),
    };
    page.to_string()
}

/// What each mode of the run does, for a reader who has not met them.
fn modes(results: &Results) -> Vec<(&'static str, &'static str)> {
    let meanings = [
        (Mode::Direct, "the model calls each tool and reads each result."),
        (
            Mode::Programmatic,
            "it writes a script that calls them from a billed container, and reads only what that prints.",
        ),
        (Mode::SelfHosted, "it writes a script that calls them from your own sandbox."),
        (Mode::Mixed, "it chooses, call by call, whether to use a script."),
    ];
    let is_used = |mode: Mode| results.scenarios.iter().flat_map(|scenario| &scenario.arms).any(|arm| arm.mode == mode);
    meanings.into_iter().filter(|(mode, _)| is_used(*mode)).map(|(mode, meaning)| (mode.name(), meaning)).collect()
}

fn sections(results: &Results, scenarios: &[ScenarioResult], palette: &Palette) -> Vec<String> {
    let sections = scenarios.iter().zip(1..).map(|(scenario, number)| {
        let verdict = Verdict::new(scenario, results.objective, palette);
        Section { number, scenario, verdict, evidence: Evidence::new(scenario, results.objective, palette) }
    });
    within(SCENARIO_BYTES, sections)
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
        .words(
            "scenario",
            |check| if results.scenarios.len() > 1 { text::name(&check.scenario) } else { String::new() },
        )
        .words("outcome", |check| outcome(check.passed))
        .words("message", |check| check.message.clone())
        .table
}

fn assumptions(scenarios: &[ScenarioResult]) -> Vec<(String, Grid)> {
    let mut sets: Vec<Vec<&ScenarioResult>> = Vec::new();
    for scenario in scenarios.iter().filter(|scenario| !scenario.setup.simulator.assumptions.is_empty()) {
        match sets.iter_mut().find(|set| set[0].setup.simulator.assumptions == scenario.setup.simulator.assumptions) {
            Some(set) => set.push(scenario),
            None => sets.push(vec![scenario]),
        }
    }
    let described = sets.iter().map(|set| {
        let labels: Vec<String> = set.iter().map(|scenario| text::name(&scenario.label)).collect();
        (labels.join(", "), Grid::plain(details::assumptions(set[0])))
    });
    described.collect()
}
