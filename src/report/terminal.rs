//! Tables and sentences for a terminal or a CI log. The verdict or a failed gate comes last, where the eye stops.

use super::adoption::Adoption;
use super::screen::{BOLD, FAINT, GAP, PLAIN, Screen, paint, style};
use super::table::Tone;
use super::text::{self, LISTED, first_of};
use super::{lead, tables, words};
use crate::results::{Results, ScenarioResult};

pub fn results(results: &Results, width: usize) -> String {
    let mut screen = Screen::new(width);
    if let Some(saving) = lead::saving(results) {
        screen.paragraph(&saving, BOLD);
        screen.gap();
    }
    match results.scenarios.as_slice() {
        [scenario] => one_scenario(&mut screen, results, scenario),
        _ => several_scenarios(&mut screen, results),
    }
    // Only one scenario's table shows the range of a change.
    let legend = if results.scenarios.len() == 1 { words::legend(&results.scenarios) } else { String::new() };
    let small_print = [
        &words::costs_are(&results.scenarios),
        &legend,
        words::simulated_notice(results),
        &words::prices(&results.prices),
    ];
    screen.paragraph(&small_print.into_iter().filter(|text| !text.is_empty()).collect::<Vec<_>>().join(" "), FAINT);
    screen.list("Notes", first_of(LISTED, results.notes.iter().cloned()), PLAIN);
    screen.list("Break-even", words::break_evens(results, LISTED), PLAIN);
    screen.list("Next", words::next_steps(results, 3), PLAIN);
    screen.list("", words::failures(results, LISTED), style(Tone::Bad));
    first_differences(&mut screen, results);
    screen.gap();
    screen.paragraph(&results.summary, BOLD);
    if let Some(failure) = lead::failed_gate(results) {
        screen.gap();
        screen.paragraph(&format!("{failure}."), style(Tone::Bad).bold());
    }
    screen.text
}

/// What changed in each stale scenario. The lines are not wrapped, so that they can be compared by eye.
fn first_differences(screen: &mut Screen, results: &Results) {
    let differences = results.scenarios.iter().filter_map(|scenario| {
        let mut failed = scenario.setup.stale.iter().filter(|stale| !stale.tolerated);
        Some((&scenario.label, failed.find_map(|stale| stale.difference.as_ref())?))
    });
    for (label, difference) in differences.take(LISTED) {
        screen.gap();
        screen.paragraph(&format!("First difference in {}", text::name(label)), BOLD);
        for line in text::printable(difference).lines() {
            screen.line(&format!("{GAP}{}", paint(line, PLAIN)));
        }
    }
}

fn one_scenario(screen: &mut Screen, results: &Results, scenario: &ScenarioResult) {
    screen.heading(&[text::name(&scenario.label).into(), words::verdict(&scenario.verdict)]);
    screen.paragraph(&words::provenance(scenario), FAINT);
    screen.table(tables::cost(scenario, results.objective));
    screen.table(tables::usage(scenario));
    screen.table(tables::month(scenario).table);
    if !scenario.forecast.is_empty() {
        screen.table(tables::volumes(scenario));
    }
    let routing = scenario.routing.iter().map(|routing| &routing.summary);
    screen.list("Why", scenario.explanation.iter().take(3).chain(routing).cloned().collect::<Vec<_>>(), PLAIN);
    screen.list("What to try", first_of(3, scenario.advice.iter().cloned()), PLAIN);
    screen.list("Caveats", first_of(LISTED, words::notes(scenario).into_iter()), PLAIN);
    if let Some(adoption) = Adoption::of(scenario) {
        screen.list(&adoption.title, adoption.steps, PLAIN);
        if !adoption.snippets.is_empty() {
            screen.paragraph("index.html has this change as Python and TypeScript, ready to paste.", PLAIN);
        }
    }
    screen.gap();
}

/// A row for each scenario. The detail is in the page, and in a run of that scenario alone.
fn several_scenarios(screen: &mut Screen, results: &Results) {
    screen.paragraph(&lead::subject(results), BOLD);
    screen.paragraph(&words::shared_origin(results).unwrap_or_default(), FAINT);
    if results.sweeps.is_empty() {
        screen.table(tables::overview(results, usize::MAX));
        screen.table(tables::suite(results));
        screen.paragraph(&words::suite_scope(results), FAINT);
    }
    for sweep in &results.sweeps {
        screen.gap();
        screen.paragraph(&format!("{}: {}", text::name(&sweep.scenario), tables::sweep_unit(results.objective)), PLAIN);
        screen.table(tables::sweep(results, sweep, usize::MAX));
    }
    screen.gap();
    screen.paragraph("index.html has the reasons for each verdict, and how to adopt each winner.", PLAIN);
    screen.gap();
}
