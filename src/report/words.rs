//! The phrases that every format shares, so that they all say the same.

use indexmap::IndexSet;

use super::layout::figures::{self, counted};
use super::layout::table::{Cell, Tone};
use super::layout::text::{LISTED, LONGEST_SENTENCE, Sentence, first_of, name};
use crate::record::Origin;
use crate::results::{
    Check, Comparison, Finding, Grade, Objective, Outcome, PricesUsed, Results, ScenarioResult, Status, Verdict,
};
use crate::util::words::{change as signed, change_ends, listed};

/// Whether no model ran, which is also so for a live run against `serve --simulate`.
pub fn is_simulated(scenario: &ScenarioResult) -> bool {
    !scenario.origin.is_measured()
}

/// Whether its trials are the simulator's low, typical and high cases, and not rounds.
pub fn has_cases(scenario: &ScenarioResult) -> bool {
    scenario.origin == Origin::Simulated
}

/// What to make of simulated figures; empty if there are none.
pub fn simulated_notice(results: &Results) -> &'static str {
    if results.scenarios.iter().any(|scenario| scenario.origin == Origin::Rehearsal) {
        "Simulated figures are estimates: no model ran, so any pass rate or interval is only the simulator's."
    } else if results.scenarios.iter().any(has_cases) {
        "Simulated figures are estimates: no model ran, so they have a range and no pass rate."
    } else {
        ""
    }
}

/// "simulated on 2027-01-02", or "measured live on 2027-01-02, replayed".
pub fn origin(scenario: &ScenarioResult) -> String {
    let how = if is_simulated(scenario) { "simulated" } else { "measured live" };
    let replayed = if scenario.setup.provenance.replayed { ", replayed" } else { "" };
    match scenario.recorded {
        None if is_simulated(scenario) => "simulated, no trials".into(),
        None => "no trials".into(),
        Some([first, last]) if first == last => format!("{how} on {first}{replayed}"),
        Some([first, last]) => format!("{how} from {first} to {last}{replayed}"),
    }
}

/// The origin that all the scenarios share, if they do.
pub fn shared_origin(results: &Results) -> Option<String> {
    let mut origins = results.scenarios.iter().map(origin);
    origins.next().filter(|first| origins.all(|other| other == *first))
}

/// The origin, the amount of evidence and the models.
pub fn provenance(scenario: &ScenarioResult) -> String {
    let mut facts = vec![origin(scenario), counted(scenario.setup.tasks.len(), "task")];
    if !has_cases(scenario) {
        facts.push(counted(scenario.rounds as usize, "round"));
    }
    let models: IndexSet<&str> = scenario.arms.iter().map(|arm| arm.model.as_str()).collect();
    facts.extend(models.into_iter().map(name));
    facts.join(", ")
}

/// "at list price", or "at 100,000 tasks a month".
pub fn basis(scenario: &ScenarioResult) -> String {
    scenario.setup.basis().to_string()
}

/// What the costs of these scenarios assume.
pub fn costs_are(scenarios: &[ScenarioResult]) -> String {
    match scenarios.first().filter(|first| scenarios.iter().all(|other| other.setup.basis() == first.setup.basis())) {
        Some(first) => format!("Costs are {}.", basis(first)),
        None => "Costs are at each scenario's own volume, or at list price if it has none.".into(),
    }
}

pub fn winner(scenario: &ScenarioResult) -> Option<&str> {
    scenario.verdict.winner.as_deref()
}

/// Which scenarios the monthly totals of a suite add up; empty if there are no totals.
pub fn suite_scope(results: &Results) -> String {
    let Some(month) = results.suite.first() else { return String::new() };
    let covered = listed(month.scenarios.iter().map(|label| name(label)));
    let covered = if covered.is_empty() { "the scenarios that have a volume".into() } else { covered };
    format!("These totals cover {covered}. They pool the container hours, and take the free hours once.")
}

pub fn prices(prices: &PricesUsed) -> String {
    let overridden = prices.overridden_by.as_ref().map(|file| format!(", overridden by {}", name(file)));
    format!("Prices of {}{}.", prices.date, overridden.unwrap_or_default())
}

pub fn verdict(verdict: &Verdict) -> Cell {
    let tone = match verdict.outcome {
        Outcome::Winner if verdict.firm => Tone::Good,
        Outcome::Invalid => Tone::Bad,
        Outcome::Same | Outcome::SingleArm => Tone::Plain,
        _ => Tone::Open,
    };
    Cell::from(name(&verdict.headline)).toned(tone)
}

pub fn finding(scenario: &ScenarioResult, comparison: &Comparison, objective: Objective) -> Cell {
    let (word, tone) = match (comparison.finding, objective) {
        _ if scenario.verdict.outcome == Outcome::Invalid => ("invalid", Tone::Bad),
        (Finding::Lower, Objective::Cost) => ("cheaper", Tone::Good),
        (Finding::Lower, Objective::Latency) => ("faster", Tone::Good),
        (Finding::Higher, Objective::Cost) => ("dearer", Tone::Bad),
        (Finding::Higher, Objective::Latency) => ("slower", Tone::Bad),
        (Finding::Same, _) => ("same", Tone::Plain),
        (Finding::Inconclusive, _) if has_cases(scenario) => ("may be the same", Tone::Open),
        (Finding::Inconclusive, _) => ("inconclusive", Tone::Open),
        (Finding::TooFewRounds, _) => ("too few rounds", Tone::Open),
        (Finding::NotComparable, _) => ("not comparable", Tone::Plain),
    };
    Cell::from(word).toned(tone)
}

/// "-63% [-70, -54]" for an interval, and "-63% (-70 to -54)" for a range.
///
/// A measured change that the trials cannot tell from noise is withheld, and only its interval is shown.
pub fn change(comparison: &Comparison) -> Cell {
    let Some(ratio) = comparison.ratio else { return figures::UNKNOWN.into() };
    let point = match comparison.finding {
        Finding::Inconclusive if comparison.interval.is_some() => "~".into(),
        _ => signed(ratio),
    };
    let ends = comparison.interval.or(comparison.range).and_then(|bounds| change_ends(bounds.low, bounds.high));
    match ends.map(|ends| ends.map(|end| end.replace('%', ""))) {
        Some([low, high]) if comparison.interval.is_some() => {
            Cell::from(point).beside(Some(format!("[{low}, {high}]")))
        }
        Some([low, high]) => Cell::from(point).beside(Some(format!("({low} to {high})"))),
        None => signed(ratio).into(),
    }
}

/// How to read the changes of these scenarios. It explains only the marks that are shown.
pub fn legend(scenarios: &[ScenarioResult]) -> String {
    let all = scenarios.iter().flat_map(|scenario| &scenario.comparisons);
    let marked: Vec<_> =
        all.filter(|c| c.interval.or(c.range).is_some_and(|b| change_ends(b.low, b.high).is_some())).collect();
    let any = |test: fn(&&Comparison) -> bool| marked.iter().any(test);
    let parts = [
        (any(|c| c.interval.is_some()), "Square brackets hold a change's 95% confidence interval."),
        (any(|c| c.interval.is_some() && c.finding == Finding::Inconclusive), "A ~ marks a change that may be noise."),
        (any(|c| c.range.is_some()), "Round brackets hold the range of a change in 80% of the simulator's draws."),
    ];
    parts.into_iter().filter_map(|(applies, text)| applies.then_some(text)).collect::<Vec<_>>().join(" ")
}

pub fn status(status: Status) -> &'static str {
    match status {
        Status::Finished(Grade::Passed) => "passed",
        Status::Finished(Grade::Failed) => "failed",
        Status::Finished(Grade::Ungraded) => "ungraded",
        Status::Unfinished => "unfinished",
        Status::Infeasible => "infeasible",
        Status::Void => "void",
    }
}

pub fn checks(results: &Results) -> String {
    let passed = results.checks.iter().filter(|check| check.passed).count();
    format!("{passed} of {} passed", results.checks.len())
}

/// Why the run stopped short, and each check that failed.
pub fn failures(results: &Results, most: usize) -> Vec<Sentence> {
    let incomplete = results
        .incomplete
        .iter()
        .map(|reason| Sentence::from(format!("Incomplete: {}.", reason.trim_end_matches('.'))));
    let failed: Vec<&Check> = results.checks.iter().filter(|check| !check.passed).collect();
    first_of(
        most,
        incomplete.chain(failed_checks(&failed, |check| format!("{} failed a check: ", name(&check.scenario)))),
    )
}

/// What each check found. Neighbours that have the same remedy give it once, after the last of them.
pub fn failed_checks(checks: &[&Check], lead: fn(&Check) -> String) -> Vec<Sentence> {
    let sentence = |(index, check): (usize, &&Check)| {
        let found = if check.found.is_empty() { &check.message } else { &check.found };
        let found = format!("{}{}. ", lead(check), found.trim_end_matches('.'));
        match check.next.as_ref().filter(|_| checks.get(index + 1).is_none_or(|later| later.next != check.next)) {
            Some(step) => Sentence::with_step(&found, step),
            None => found.into(),
        }
    };
    checks.iter().enumerate().map(sentence).collect()
}

/// The first `most` reasons for a verdict, and what routing each task would do.
pub fn reasons(scenario: &ScenarioResult, most: usize) -> Vec<Sentence> {
    let routing = scenario.routing.iter().map(|routing| &routing.summary);
    scenario.explanation.iter().take(most).chain(routing).map(Sentence::from).collect()
}

/// A scenario's caveats, each once.
pub fn caveats(scenario: &ScenarioResult) -> Vec<Sentence> {
    let infeasible = scenario
        .arms
        .iter()
        .filter_map(|arm| arm.infeasible.as_ref().map(|reason| format!("{} is infeasible: {reason}", name(&arm.name))));
    first_of(LISTED, infeasible.chain(scenario.notes.iter().cloned()).collect::<IndexSet<_>>())
}

/// Where a stale scenario's requests first differ from its recording. It may quote a prompt.
pub fn first_difference(scenario: &ScenarioResult) -> Option<&str> {
    scenario.setup.stale.iter().filter(|stale| !stale.tolerated).find_map(|stale| stale.difference.as_deref())
}

/// Each sweep's break-even, if the summary that joins them is too long to be shown whole.
pub fn break_evens(results: &Results) -> Vec<Sentence> {
    let is_cut = results.summary.chars().count() > LONGEST_SENTENCE;
    first_of(LISTED, results.sweeps.iter().map(|sweep| &sweep.summary).filter(|_| is_cut))
}

/// Each next step that no failed check has given, after its scenario's name where there are several.
pub fn next_steps(results: &Results, most: usize) -> Vec<Sentence> {
    let shown_failures = || results.checks.iter().filter(|check| !check.passed).take(most);
    let steps = results.scenarios.iter().filter_map(|scenario| {
        let step = scenario.verdict.next.as_ref()?;
        let is_given =
            shown_failures().any(|check| check.scenario == scenario.label && check.next.as_ref() == Some(step));
        let lead = if results.scenarios.len() == 1 { String::new() } else { format!("{}: ", name(&scenario.label)) };
        (!is_given).then(|| Sentence::with_step(&lead, step))
    });
    first_of(most, steps)
}
