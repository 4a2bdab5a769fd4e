//! Aggregates, compares, decides and gates. Everything here is pure.

mod arms;
mod compare;
mod decide;
mod draws;
mod eligibility;
mod forecast;
mod gate;
mod next_step;
mod routing;
mod sample;
mod saving;
pub mod stats;
mod study;
mod sweep;
#[cfg(test)]
mod tests;
mod wording;

use jiff::civil::Date;
use rust_decimal::Decimal;

pub use gate::reference::check_comparable;
pub use next_step::{DEFAULT_BUDGET, budget_for};
pub use wording::advice as advice_wording;
pub use wording::checks::offer_as_reference;
pub use wording::summaries::chance as chance_in_words;

use crate::cost::billing::{self, Counts};
use crate::cost::catalog::PriceBook;
use crate::record::Case;
use crate::results::{Basis, CheckKind, Evidence, FORMAT, Objective, PricesUsed, Results, ScenarioResult, TrialResult};
use crate::util::problem::{Problem, Result};
use study::Study;
use wording::checks::check;
use wording::{notes, reasons, summaries};

/// What evidence is judged by.
#[derive(Clone, Copy)]
pub struct Terms<'a> {
    /// The prices.
    pub book: &'a PriceBook,
    /// Whether cost or time decides.
    pub objective: Objective,
    /// The reference run: earlier results to gate against.
    pub baseline: Option<&'a Results>,
    /// For the age of fixtures and of the price book.
    pub today: Date,
}

/// Prices the evidence, decides each scenario and applies the gates. `incomplete` is why the run stopped short, if it did.
pub fn analyse(evidence: Vec<Evidence>, incomplete: Option<String>, terms: Terms) -> Results {
    let book = terms.book;
    let (scenarios, minutes): (Vec<_>, Vec<_>) = evidence.into_iter().map(|one| assess(one, terms)).unzip();
    let mut checks = Vec::new();
    for scenario in &scenarios {
        let found = gate::own::checks(scenario, book, terms.today);
        checks.extend(found.into_iter().map(|(kind, passed)| check(scenario, kind, passed)));
    }
    for old in terms.baseline.iter().flat_map(|reference| &reference.scenarios) {
        let Some(new) = scenarios.iter().find(|new| new.label == old.label) else {
            checks.push(check(old, CheckKind::ScenarioMissing, false));
            continue;
        };
        checks
            .extend(gate::reference::checks(old, new, book).into_iter().map(|(kind, passed)| check(new, kind, passed)));
    }
    let sweeps = sweep::sweeps(&scenarios, terms.objective);
    let suite = forecast::suite(book, &scenarios.iter().zip(minutes.iter().map(Vec::as_slice)).collect::<Vec<_>>());
    Results {
        format: FORMAT,
        totals: totals(&scenarios, book),
        summary: summaries::run(&scenarios, &sweeps),
        incomplete,
        objective: terms.objective,
        prices: PricesUsed::of(book),
        notes: book.age_warning(terms.today).into_iter().chain(summaries::run_notes(&scenarios, &suite)).collect(),
        suite,
        scenarios,
        sweeps,
        checks,
    }
}

/// Merges saved results, each with its file's name, and judges them anew, perhaps at another volume.
pub fn reanalyse(
    saved: Vec<(String, Results)>,
    tasks_per_month: Option<u64>,
    keeps_text: bool,
    terms: Terms,
) -> Result<Results> {
    let incomplete = saved.iter().find_map(|(_, results)| results.incomplete.clone());
    let price_file = saved.iter().find_map(|(_, results)| results.prices.overridden_by.as_ref());
    if let Some(file) = price_file.filter(|_| terms.book.overridden_by.is_none()) {
        let problem = Problem::new(format!("these results were priced with {file}, and would change without it"));
        return Err(problem.help("pass it again with --prices; for the built-in prices, pass a file that holds `{}`"));
    }
    let mut evidence = crate::results::merge(saved)?;
    for one in &mut evidence {
        if let Some(baseline) = terms.baseline {
            check_comparable(baseline, &one.setup.name, one.setup.provenance.origin)?;
        }
        one.setup.volume.tasks_per_month = tasks_per_month.or(one.setup.volume.tasks_per_month);
        if !keeps_text {
            one.remove_text();
        }
    }
    let results = analyse(evidence, incomplete, terms);
    check_prices_apply(terms.book, &results)?;
    Ok(results)
}

/// Refuses a price file that has no bearing on these results.
pub fn check_prices_apply(book: &PriceBook, results: &Results) -> Result<()> {
    let asked = results.scenarios.iter().flat_map(|scenario| &scenario.setup.arms).map(|arm| arm.model.as_str());
    let trials = results.scenarios.iter().flat_map(|scenario| &scenario.trials);
    let charges = trials.flat_map(|trial| &trial.record.requests).flat_map(|request| &request.charges);
    book.check_overrides_apply(asked.chain(charges.map(|charge| charge.model.as_str())))
}

/// All that a run used. That includes the tokens which a stream reported before it broke, as the budget does.
fn totals(scenarios: &[ScenarioResult], book: &PriceBook) -> Counts {
    let trials = scenarios.iter().flat_map(|scenario| &scenario.trials);
    let typical = trials.filter(|trial| trial.record.case == Case::Typical);
    let mut totals = Counts::total(typical.clone().map(|trial| &trial.counts));
    for broken in typical.flat_map(|trial| &trial.record.broken_requests).filter(|broken| !broken.lacks_usage) {
        let (used, none) = (billing::price(book, std::slice::from_ref(broken)), Counts::default());
        let Counts { requests, passes, latency_ms, api_ms, tool_ms, first_token_ms, .. } = none;
        totals.add(&Counts { requests, passes, latency_ms, api_ms, tool_ms, first_token_ms, ..used });
    }
    totals
}

/// The whole rounds so far, and those that a verdict needs, given how the cost is spread over the tasks.
pub fn rounds_played_and_needed(Evidence { setup, trials }: Evidence, terms: Terms) -> (u32, u32) {
    let trials: Vec<TrialResult> = trials.into_iter().map(|record| sample::price(terms.book, record)).collect();
    let study = Study::new(terms.book, &setup, &trials, terms.objective);
    (study.whole_rounds, compare::rounds_for_verdict(&study))
}

/// One scenario's results, and the container minutes behind each of its forecasts.
fn assess(Evidence { setup, trials }: Evidence, terms: Terms) -> (ScenarioResult, Vec<Decimal>) {
    let trials: Vec<TrialResult> = trials.into_iter().map(|record| sample::price(terms.book, record)).collect();
    let study = Study::new(terms.book, &setup, &trials, terms.objective);
    let dates = || trials.iter().map(|trial| trial.record.recorded);
    let recorded = dates().min().zip(dates().max()).map(<[Date; 2]>::from);
    let arms = arms::results(&study, &trials);
    let decision = decide::decide(&study, &arms);
    let minutes = forecast::monthly_minutes(&study, &arms);
    let result = ScenarioResult {
        name: setup.name.clone(),
        origin: setup.provenance.origin,
        params: setup.variant.params.clone(),
        recorded,
        rounds: study.whole_rounds,
        basis: if setup.basis() == Basis::ListPrice { "list price".to_owned() } else { setup.basis().to_string() },
        comparisons: (1..arms.len()).map(|arm| compare::compare(&study, 0, arm)).collect(),
        verdict: wording::verdict::verdict(&study, &arms, &decision, dates().max()),
        saving: saving::saving(&study, &arms, &decision),
        forecast: forecast::forecast(&study, &arms),
        by_volume: forecast::by_volume(&study, &arms),
        routing: decision.leader().and_then(|leader| routing::routing(&study, leader)),
        leader: decision.leader().map(|leader| arms[leader].name.clone()),
        explanation: reasons::explanation(&study, &arms, &decision),
        advice: reasons::advice(&study, &arms),
        notes: notes::notes(&study, &arms, &trials),
        label: setup.label(),
        arms,
        setup,
        trials,
    };
    (result, minutes)
}
