//! Aggregates, compares, decides and gates. Everything here is pure.

mod arms;
mod baseline;
mod compare;
mod decide;
mod eligibility;
mod explain;
mod forecast;
mod gate;
mod routing;
mod sample;
pub mod stats;
mod study;
mod sweep;
#[cfg(test)]
mod tests;
mod verdict;

use jiff::civil::Date;
use rust_decimal::{Decimal, dec};

pub use baseline::check_comparable;

use crate::cost::billing::Counts;
use crate::cost::catalog::PriceBook;
use crate::record::Case;
use crate::results::{
    Check, Evidence, FORMAT, Objective, Outcome, PricesUsed, Results, ScenarioResult, Sweep, TrialResult,
};
use crate::util::words;
use decide::Decision;
use study::Study;

/// What a live run may spend unless it is told otherwise.
pub const DEFAULT_BUDGET: Decimal = dec!(5);

/// A budget, in whole dollars, that leaves room for an estimate to be off and for the last request's reservation.
pub fn budget_for(estimate: Decimal) -> Decimal {
    (estimate * dec!(1.3) + dec!(0.5)).ceil().normalize()
}

/// What evidence is judged by.
#[derive(Clone, Copy)]
pub struct Terms<'a> {
    /// The prices.
    pub book: &'a PriceBook,
    /// Whether cost or time decides.
    pub objective: Objective,
    /// Earlier results to gate against.
    pub baseline: Option<&'a Results>,
    /// For the age of fixtures and of the price book.
    pub today: Date,
}

/// Prices the evidence, decides each scenario and applies the gates. `incomplete` is why the run stopped short, if it did.
pub fn analyse(evidence: Vec<Evidence>, incomplete: Option<String>, terms: Terms) -> Results {
    let book = terms.book;
    let (scenarios, minutes): (Vec<_>, Vec<_>) = evidence.into_iter().map(|one| assess(one, terms)).unzip();
    let mut checks: Vec<Check> =
        scenarios.iter().flat_map(|scenario| gate::checks(scenario, book, terms.today)).collect();
    checks.extend(terms.baseline.into_iter().flat_map(|baseline| baseline::checks(baseline, &scenarios, book)));
    let sweeps = sweep::sweeps(&scenarios, terms.objective);
    let typical =
        scenarios.iter().flat_map(|scenario| &scenario.trials).filter(|trial| trial.record.case == Case::Typical);
    let is_simulated = |scenario: &ScenarioResult| scenario.verdict.estimated;
    let is_mixed = scenarios.iter().any(is_simulated) && !scenarios.iter().all(is_simulated);
    let mut notes = Vec::from_iter(book.age_warning(terms.today));
    if is_mixed {
        notes.push("The totals add simulated scenarios to measured ones.".to_owned());
    }
    let suite = forecast::suite(book, &scenarios.iter().zip(minutes.iter().map(Vec::as_slice)).collect::<Vec<_>>());
    if let Some(month) = suite.first().filter(|month| month.scenarios.len() < scenarios.len()) {
        let left_out =
            scenarios.iter().map(|scenario| &scenario.label).filter(|label| !month.scenarios.contains(label));
        notes
            .push(format!("The monthly total leaves out {}, for want of a volume or a cost.", words::listed(left_out)));
    }
    Results {
        format: FORMAT,
        totals: Counts::total(typical.map(|trial| &trial.counts)),
        summary: summary(&scenarios, &sweeps),
        incomplete,
        objective: terms.objective,
        prices: PricesUsed::of(book),
        suite,
        notes,
        scenarios,
        sweeps,
        checks,
    }
}

/// Whether the rounds so far are too few for a verdict, given how the cost is spread over the tasks.
pub fn needs_more_rounds(Evidence { setup, trials }: Evidence, terms: Terms) -> bool {
    let trials: Vec<TrialResult> = trials.into_iter().map(|record| sample::price(terms.book, record)).collect();
    let study = Study::new(terms.book, &setup, &trials, terms.objective);
    study.typical.whole_rounds < compare::rounds_for_verdict(&study)
}

/// One scenario's results, and the container minutes behind each of its forecasts.
fn assess(Evidence { setup, trials }: Evidence, terms: Terms) -> (ScenarioResult, Vec<Decimal>) {
    let trials: Vec<TrialResult> = trials.into_iter().map(|record| sample::price(terms.book, record)).collect();
    let study = Study::new(terms.book, &setup, &trials, terms.objective);
    let label = match &setup.sweep {
        Some(point) => format!("{} with {}={}", setup.name, point.key, words::plain(&point.value)),
        None => setup.name.clone(),
    };
    let dates = || trials.iter().map(|trial| trial.record.recorded);
    let recorded = dates().min().zip(dates().max()).map(<[Date; 2]>::from);
    let arms = arms::results(&study, &trials);
    let decision = decide::decide(&study, &arms);
    let contrasted = match &decision {
        Decision::Ranked(ranking) => Some((ranking.leader, ranking.main_rival().0)),
        Decision::LessAccurate { wrong, accurate, accurate_wins: false } => Some((*wrong, *accurate)),
        _ => None,
    };
    let minutes = forecast::monthly_minutes(&study, &arms);
    let result = ScenarioResult {
        name: setup.name.clone(),
        origin: setup.origin,
        params: setup.params.clone(),
        recorded,
        rounds: study.typical.whole_rounds,
        basis: study.basis(),
        comparisons: (1..arms.len()).map(|arm| compare::compare(&study, 0, arm)).collect(),
        verdict: verdict::Writer { study: &study, arms: &arms, label: &label, recorded: dates().max() }
            .verdict(&decision),
        forecast: forecast::forecast(&study, &arms),
        by_volume: forecast::by_volume(&study, &arms),
        routing: decision.leader().and_then(|leader| routing::routing(&study, leader)),
        leader: decision.leader().map(|leader| arms[leader].name.clone()),
        explanation: contrasted
            .map(|(best, foil)| explain::explanation(&arms[best], &arms[foil], terms.objective))
            .unwrap_or_default(),
        advice: explain::advice(&study, &arms),
        notes: explain::notes(&study, &arms, &trials),
        label,
        arms,
        setup,
        trials,
    };
    (result, minutes)
}

fn summary(scenarios: &[ScenarioResult], sweeps: &[Sweep]) -> String {
    match (scenarios, sweeps) {
        ([], _) => return "The run stopped before any scenario had a result.".to_owned(),
        ([only], _) => return only.verdict.summary.clone(),
        (_, [_, ..]) => return sweeps.iter().map(|sweep| sweep.summary.as_str()).collect::<Vec<_>>().join(" "),
        _ => {}
    }
    let mut wins: indexmap::IndexMap<Option<&String>, Vec<&String>> = indexmap::IndexMap::new();
    for scenario in scenarios {
        let winner = scenario.verdict.winner.as_ref().filter(|_| scenario.verdict.outcome == Outcome::Winner);
        wins.entry(winner).or_default().push(&scenario.label);
    }
    wins.sort_by_cached_key(|winner, labels| (winner.is_none(), std::cmp::Reverse(labels.len())));
    let clause = |(winner, labels): (&Option<&String>, &Vec<&String>)| {
        format!("{} wins {}", winner.map_or("no arm", String::as_str), words::listed(labels))
    };
    let estimated = scenarios.iter().filter(|scenario| scenario.verdict.estimated).count();
    let loose = scenarios
        .iter()
        .filter(|scenario| scenario.verdict.outcome == Outcome::Winner && !scenario.verdict.firm)
        .count();
    let origin = match estimated {
        0 => "measured".to_owned(),
        all if all == scenarios.len() => "estimated by simulation".to_owned(),
        some => format!("{some} of them estimated by simulation"),
    };
    let doubt = if loose > 0 { format!(", {loose} not firm") } else { String::new() };
    format!(
        "Of {} scenarios ({origin}{doubt}), {}.",
        scenarios.len(),
        wins.iter().map(clause).collect::<Vec<_>>().join("; ")
    )
}
