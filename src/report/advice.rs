//! The advice in a terminal, as a page and as JSON.

use std::path::Path;

use askama::Template;

use super::figures::{duration, number, usd, usd_parts, usd_saved};
use super::html::fragments::{Grid, prose, step};
use super::screen::{BOLD, FAINT, PLAIN, Screen, paint};
use super::table::{Table, at_most};
use super::text::{self, Sentence};
use super::{json, words};
use crate::analysis::chance_in_words;
use crate::results::{Advice, Proposal, Recommendation, ScenarioAdvice, ToolCost};
use crate::util::files;
use crate::util::problem::Result;
use crate::util::words::{listed, usd_range};

const PASTE: &str = "To try it, make these the scenario's arms, or add the second to those that it has.";
const READING: &str = "No model ran to test a change. A range runs from the 10th to the 90th percentile of the \
                       simulator's draws, and a chance is the share of draws in which the change saves anything.";
const APART: &str =
    "These changes could alter the answers, or have a cost that is not counted here, so none is advised.";
const TOOLS_IN_TERMINAL: usize = 8;
const MOST_ROWS: usize = 500;
const MOST_SCENARIOS: usize = 200;

/// Writes `advice.json` and `index.html`.
pub fn write_advice(advice: &Advice, folder: &Path) -> Result<()> {
    files::write(&folder.join("advice.json"), &advice_json(advice))?;
    let sections = at_most(MOST_SCENARIOS, &advice.scenarios).iter().map(Section::of).collect();
    files::write(&folder.join("index.html"), Page { title: "advice", advice, sections }.to_string().as_bytes())
}

pub fn advice_json(advice: &Advice) -> Vec<u8> {
    json::readable(advice)
}

/// One scenario in full, or a row for each of several, with ANSI styles that the caller may strip.
pub fn advice_terminal(advice: &Advice, width: usize) -> String {
    let mut screen = Screen::new(width);
    if let [scenario] = &advice.scenarios[..] {
        one_scenario(&mut screen, scenario);
    } else {
        screen.table(overview(advice));
        screen.gap();
        screen.paragraph("Give `callcost advise` one scenario to see every change, and the arm to paste.", PLAIN);
        let notes: indexmap::IndexSet<&String> = advice.scenarios.iter().flat_map(|one| &one.notes).collect();
        screen.list("Notes", notes.into_iter().cloned().collect::<Vec<_>>(), PLAIN);
    }
    screen.gap();
    screen.paragraph(&format!("{READING} {}", words::prices(&advice.prices)), FAINT);
    screen.text
}

fn one_scenario(screen: &mut Screen, scenario: &ScenarioAdvice) {
    screen.paragraph(&scenario.summary, BOLD);
    screen.table(proposals(scenario, &scenario.changes));
    if !scenario.apart.is_empty() {
        screen.gap();
        screen.paragraph(APART, PLAIN);
        screen.table(proposals(scenario, &scenario.apart));
    }
    screen.table(tools(scenario, TOOLS_IN_TERMINAL));
    screen.list("Notes", notes(scenario), PLAIN);
    if let Some(best) = &scenario.best {
        screen.gap();
        screen.paragraph(PASTE, BOLD);
        for line in text::printable(&best.yaml).lines() {
            screen.line(&paint(line, PLAIN));
        }
        screen.list("", next_steps(best), PLAIN);
    }
}

fn overview(advice: &Advice) -> Table {
    let row_name = |scenario: &ScenarioAdvice| {
        format!("{}: {}", scenario.name, scenario.best.as_ref().map_or("no change", |best| &best.proposal.name))
    };
    Table::of_first(MOST_SCENARIOS, "best change, simulated", &advice.scenarios, row_name)
        .figures("tasks a month", |scenario| number(scenario.tasks_per_month as f64))
        .figures("bill today", |scenario| usd(Some(scenario.baseline_usd)))
        .figures("saves", |scenario| {
            scenario
                .best
                .as_ref()
                .map(|best| usd_saved(scenario.baseline_usd, best.proposal.cost_usd))
                .unwrap_or_default()
        })
        .figures("chance", |scenario| {
            scenario.best.as_ref().map(|best| chance_in_words(best.proposal.chance)).unwrap_or_default()
        })
        .table
}

fn proposals(scenario: &ScenarioAdvice, proposals: &[Proposal]) -> Table {
    let advised = scenario.best.as_ref().map(|best| &best.proposal.steps);
    let name = |it: &Proposal| format!("{}{}", it.name, if advised == Some(&it.steps) { " (advised)" } else { "" });
    Table::of("change", proposals, name)
        .figures("saves a month", |proposal| usd_saved(scenario.baseline_usd, proposal.cost_usd))
        .figures("80% range", |proposal| usd_range(proposal.low_usd, proposal.high_usd).unwrap_or_default())
        .figures("chance", |proposal| chance_in_words(proposal.chance))
        .figures("latency", |proposal| duration(Some(proposal.latency_ms)))
        .table
}

fn tools(scenario: &ScenarioAdvice, most: usize) -> Table {
    let part = |tool: &ToolCost, index| usd_parts(&[Some(tool.definition_usd), Some(tool.results_usd)]).remove(index);
    Table::of_first(most, "tool", &scenario.tools, |tool| tool.name.clone())
        .figures("calls a task", |tool| number(tool.calls_per_task))
        .figures("definition", |tool| part(tool, 0))
        .figures("results", |tool| part(tool, 1))
        .figures("cost a month", |tool| usd(Some(tool.cost_usd)))
        .table
}

fn notes(scenario: &ScenarioAdvice) -> Vec<String> {
    let mut notes = scenario.notes.clone();
    let singles = scenario.no_gain.iter().filter(|proposal| proposal.steps.len() == 1);
    let tried = listed(singles.map(|proposal| &proposal.name));
    if !tried.is_empty() {
        notes.insert(0, format!("These were tried and save nothing: {tried}."));
    }
    notes
}

fn next_steps(best: &Recommendation) -> Vec<Sentence> {
    best.also.iter().cloned().map(Sentence::from).chain([Sentence::with_step("", &best.confirm)]).collect()
}

#[derive(Template)]
#[template(path = "advice.html")]
struct Page<'a> {
    title: &'static str,
    advice: &'a Advice,
    sections: Vec<Section<'a>>,
}

struct Section<'a> {
    scenario: &'a ScenarioAdvice,
    changes: Grid,
    apart: Grid,
    tools: Grid,
    notes: Vec<String>,
    /// The arms to paste, and what to do then.
    best: Option<(String, Vec<Sentence>)>,
}

impl<'a> Section<'a> {
    fn of(scenario: &'a ScenarioAdvice) -> Self {
        Self {
            scenario,
            changes: Grid::plain(proposals(scenario, &scenario.changes)),
            apart: Grid::plain(proposals(scenario, &scenario.apart)),
            tools: Grid::plain(tools(scenario, MOST_ROWS)),
            notes: notes(scenario),
            best: scenario.best.as_ref().map(|best| (text::printable(&best.yaml), next_steps(best))),
        }
    }
}
