//! The advice in a terminal, as a page and as JSON.

use std::path::Path;

use askama::Template;

use super::html::fragments::{blocks, grid};
use super::layout::document::Document;
use super::layout::document::Emphasis::{Faint, Plain, Strong};
use super::layout::figures::{duration, number, usd, usd_parts, usd_saved};
use super::layout::table::{Cell, Table, at_most};
use super::layout::text::{self, Sentence};
use super::layout::{json, terminal};
use super::words;
use crate::analysis::chance_in_words;
use crate::results::{Advice, Proposal, ScenarioAdvice, ToolCost};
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

#[derive(Template)]
#[template(path = "advice.html")]
struct Page<'a> {
    title: &'static str,
    advice: &'a Advice,
    scenarios: &'a [ScenarioAdvice],
}

/// Writes `advice.json` and `index.html`.
pub fn write_advice(advice: &Advice, folder: &Path) -> Result<()> {
    json::save(advice, &folder.join("advice.json"))?;
    let page = Page { title: "advice", advice, scenarios: at_most(MOST_SCENARIOS, &advice.scenarios) };
    files::write(&folder.join("index.html"), page.to_string().as_bytes())
}

/// One scenario in full, or a row for each of several.
pub fn advice_terminal(advice: &Advice, width: usize) -> String {
    let mut document = Document::default();
    if let [scenario] = &advice.scenarios[..] {
        document = in_full(scenario, TOOLS_IN_TERMINAL);
    } else {
        document.table(overview(advice));
        document.paragraph("Give `callcost advise` one scenario to see every change, and the arm to paste.", Plain);
        let notes: indexmap::IndexSet<&String> = advice.scenarios.iter().flat_map(|one| &one.notes).collect();
        document.list("Notes", notes.into_iter().map(Sentence::from).collect(), Plain);
    }
    document.paragraph(&format!("{READING} {}", words::prices(&advice.prices)), Faint);
    terminal::render(&document, width)
}

fn in_full(scenario: &ScenarioAdvice, most_tools: usize) -> Document {
    let mut document = Document::default();
    document.paragraph(&scenario.summary, Strong);
    document.table(proposals(scenario, &scenario.changes));
    if !scenario.apart.is_empty() {
        document.section("Changes for you to judge");
        document.paragraph(APART, Plain);
        document.table(proposals(scenario, &scenario.apart));
    }
    if !scenario.tools.is_empty() {
        document.section("What each tool costs today");
        document.table(tools(scenario, most_tools));
    }
    let singles = scenario.no_gain.iter().filter(|proposal| proposal.steps.len() == 1);
    let tried = listed(singles.map(|proposal| &proposal.name));
    let tried = (!tried.is_empty()).then(|| format!("These were tried, and save nothing by themselves: {tried}."));
    document.list("Notes", tried.iter().chain(&scenario.notes).map(Sentence::from).collect(), Plain);
    if let Some(best) = &scenario.best {
        document.section("The advised change");
        document.paragraph(PASTE, Strong);
        document.code(&best.yaml);
        let steps = best.also.iter().map(Sentence::from).chain([Sentence::with_step("", &best.confirm)]);
        document.list("", steps.collect(), Plain);
    }
    document
}

fn overview(advice: &Advice) -> Table {
    let row_name = |scenario: &ScenarioAdvice| {
        format!("{}: {}", scenario.name, scenario.best.as_ref().map_or("no change", |best| &best.proposal.name))
    };
    Table::of_first(MOST_SCENARIOS, "best change, simulated", &advice.scenarios, row_name)
        .figures("tasks a month", |it| {
            Cell::from(number(it.tasks_per_month as f64)).beside(it.volume_is_assumed.then(|| "assumed".into()))
        })
        .figures("bill today", |scenario| usd(Some(scenario.baseline_usd)))
        .figures("saves", |it| it.best.as_ref().map(|best| usd_saved(it.baseline_usd, best.proposal.cost_usd)))
        .figures("chance", |it| it.best.as_ref().map(|best| chance_in_words(best.proposal.chance)))
        .table
}

fn proposals(scenario: &ScenarioAdvice, proposals: &[Proposal]) -> Table {
    let advised = scenario.best.as_ref().map(|best| &best.proposal.steps);
    let name = |it: &Proposal| format!("{}{}", it.name, if advised == Some(&it.steps) { " (advised)" } else { "" });
    Table::of("change", proposals, name)
        .figures("saves a month", |proposal| usd_saved(scenario.baseline_usd, proposal.cost_usd))
        .figures("80% range", |proposal| usd_range(proposal.low_usd, proposal.high_usd))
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
