//! A run in short: for a terminal, and as `summary.md`, which holds no prompt, result, answer or tool definition.

use super::adoption::Adoption;
use super::layout::document::Emphasis::{Failure, Faint, Plain, Strong};
use super::layout::document::{Block, Document};
use super::layout::text::{self, LISTED, Sentence, first_of};
use super::layout::{self, markdown};
use super::{lead, tables, words};
use crate::results::{Results, ScenarioResult};

/// The verdict or a failed gate comes last, where the eye stops.
pub fn terminal(results: &Results, width: usize) -> String {
    let (mut document, mut legend) = (Document::default(), String::new());
    document.paragraph(&lead::saving(results).unwrap_or_default(), Strong);
    if let [scenario] = &results.scenarios[..] {
        costs(&mut document, results, scenario);
        evidence(&mut document, scenario, 3);
        if adoption(&mut document, scenario).is_some_and(|adoption| !adoption.snippets.is_empty()) {
            document.attach("index.html has this change as Python and TypeScript, ready to paste.", Plain);
        }
        legend = words::legend(&results.scenarios);
    } else {
        document.paragraph(&lead::subject(results), Strong);
        document.attach(&words::shared_origin(results).unwrap_or_default(), Faint);
        overview(&mut document, results, usize::MAX);
        document.paragraph("index.html has the reasons for each verdict, and how to adopt each winner.", Plain);
    }
    let basis = words::costs_are(&results.scenarios);
    let small_print = [&basis, &legend, words::simulated_notice(results), &words::prices(&results.prices)];
    document.paragraph(&small_print.into_iter().filter(|text| !text.is_empty()).collect::<Vec<_>>().join(" "), Faint);
    document.list("Notes", first_of(LISTED, &results.notes), Plain);
    document.list("Break-even", words::break_evens(results), Plain);
    document.list("Next", words::next_steps(results, 3), Plain);
    document.list("", words::failures(results, LISTED), Failure);
    let differences = results.scenarios.iter().filter_map(|each| Some((&each.label, words::first_difference(each)?)));
    for (label, difference) in differences.take(LISTED) {
        document.paragraph(&format!("First difference in {}", text::name(label)), Strong);
        document.code(&textwrap::indent(difference, "  "));
    }
    document.paragraph(&results.summary, Strong);
    document.paragraph(&lead::failed_gate(results).map(|failure| failure + ".").unwrap_or_default(), Failure);
    layout::terminal::render(&document, width)
}

pub fn comment(results: &Results) -> String {
    let (mut opening, mut closing) = (Document::default(), Document::default());
    opening.section(&format!("callcost: {}", lead::title(results).text));
    opening.paragraph(&lead::saving(results).unwrap_or_default(), Strong);
    opening.paragraph(&results.summary, Plain);
    opening.paragraph(words::simulated_notice(results), Strong);
    opening.list("", words::failures(results, LISTED), Failure);
    opening.list("", words::break_evens(results), Plain);
    if results.scenarios.len() > 1 {
        overview(&mut opening, results, 100);
    }
    let (prices, legend) = (words::prices(&results.prices), words::legend(&results.scenarios));
    closing.paragraph(&format!("Checks: {}. {prices} {legend}", words::checks(results)), Faint);
    let scenarios = results.scenarios.iter().map(|scenario| comment_on(results, scenario));
    let comment = markdown::comment(markdown::blocks(&opening).chain(scenarios), "results.json");
    format!("{comment}\n{}\n", markdown::blocks(&closing).collect::<String>())
}

fn comment_on(results: &Results, scenario: &ScenarioResult) -> String {
    let (mut shown, mut folded) = (Document::default(), Document::default());
    costs(&mut shown, results, scenario);
    shown.paragraph(&words::costs_are(std::slice::from_ref(scenario)), Faint);
    if results.scenarios.len() > 1 {
        shown.paragraph(scenario.saving.as_ref().map_or("", |saving| &saving.summary), Plain);
        shown.paragraph(&scenario.verdict.summary, Plain);
    }
    shown.list("Next", scenario.verdict.next.iter().map(|step| Sentence::with_step("", step)).collect(), Plain);
    adoption(&mut shown, scenario);
    evidence(&mut folded, scenario, LISTED);
    let [shown, folded] = [shown, folded].map(|part| markdown::blocks(&part).collect::<Vec<_>>().join("\n\n"));
    format!("{shown}\n\n<details><summary>Usage, forecast and reasons</summary>\n\n{folded}\n\n</details>")
}

fn costs(document: &mut Document, results: &Results, scenario: &ScenarioResult) {
    let verdict = words::verdict(&scenario.verdict);
    document.0.push(Block::Verdict { scenario: text::name(&scenario.label), verdict });
    document.attach(&words::provenance(scenario), Faint);
    document.table(tables::cost(scenario, results.objective, false));
}

/// The figures behind a verdict, and the first `most` reasons and suggestions.
fn evidence(document: &mut Document, scenario: &ScenarioResult, most: usize) {
    document.table(tables::usage(scenario));
    document.table(tables::month(scenario));
    if !scenario.forecast.is_empty() {
        document.table(tables::volumes(scenario));
    }
    document.list("Why", words::reasons(scenario, most), Plain);
    document.list("What to try", first_of(most, &scenario.advice), Plain);
    document.list("Caveats", words::caveats(scenario), Plain);
}

fn adoption(document: &mut Document, scenario: &ScenarioResult) -> Option<Adoption> {
    let adoption = Adoption::of(scenario)?;
    document.list(&adoption.title, adoption.steps.iter().map(Sentence::from).collect(), Plain);
    Some(adoption)
}

/// A row for each of the first `most` scenarios, or values of a sweep.
fn overview(document: &mut Document, results: &Results, most: usize) {
    if results.sweeps.is_empty() {
        document.table(tables::overview(results, most));
        document.table(tables::suite(results));
        document.attach(&words::suite_scope(results), Faint);
    }
    for sweep in &results.sweeps {
        let unit = tables::sweep_unit(results.objective);
        document.paragraph(&format!("{}: {unit}", text::name(&sweep.scenario)), Plain);
        document.table(tables::sweep(results, sweep, most));
    }
}
