//! The checks of a run against earlier results.

use std::collections::HashSet;

use super::sample::{self, Sample, Series};
use super::stats::{ERROR_RATE, Noise, Ratio, least_rate_gap};
use super::study::{rate, successes};
use crate::cost::catalog::PriceBook;
use crate::record::{Case, Origin};
use crate::results::{Check, Outcome, Results, ScenarioResult, Setup, TrialResult};
use crate::util::problem::{Problem, Result};
use crate::util::words::{change, change_between, percent};

/// Refuses a baseline of the other origin: the gap between an estimate and a measurement is no regression.
pub fn check_comparable(baseline: &Results, scenario: &str, origin: Origin) -> Result<()> {
    let word = |origin| if origin == Origin::Live { "live" } else { "simulated" };
    match baseline.scenarios.iter().find(|old| old.name == scenario && old.origin != origin) {
        None => Ok(()),
        Some(old) => {
            let message = format!(
                "the baseline of `{scenario}` is {} and this run is {}, so they cannot be compared",
                word(old.origin),
                word(origin)
            );
            Err(Problem::new(message).help("save this run's results.json as the new baseline"))
        }
    }
}

pub(super) fn checks(baseline: &Results, scenarios: &[ScenarioResult], book: &PriceBook) -> Vec<Check> {
    let mut checks = Vec::new();
    for old in &baseline.scenarios {
        match scenarios.iter().find(|new| new.label == old.label) {
            None => checks.push(Check::new(
                old,
                "the scenario is still there",
                false,
                "the baseline has it, and this run does not",
            )),
            Some(new) => {
                checks.extend(arm_checks(old, new, book));
                checks.extend(winner_check(old, new));
            }
        }
    }
    checks
}

fn arm_checks(old: &ScenarioResult, new: &ScenarioResult, book: &PriceBook) -> Vec<Check> {
    // Both sides are averaged over the tasks that they share, by today's weights.
    let old_tasks: HashSet<&String> = old.setup.tasks.iter().map(|task| &task.id).collect();
    let tasks = new.setup.tasks.iter().filter(|task| old_tasks.contains(&task.id)).cloned().collect();
    let mut setup = Setup { tasks, ..new.setup.clone() };
    let weights = sample::weights(&setup);
    let repriced: Vec<TrialResult> = old.trials.iter().map(|trial| sample::price(book, trial.record.clone())).collect();

    let mut checks = Vec::new();
    for before in &old.arms {
        let Some(index) = new.arms.iter().position(|arm| arm.name == before.name) else {
            checks.push(Check::new(
                new,
                format!("{} is still there", before.name),
                false,
                "the baseline has this arm, and this run does not",
            ));
            continue;
        };
        let after = &new.arms[index];
        setup.arms = vec![new.setup.arms[index].clone()];
        let [saved, repriced, now] = [&old.trials, &repriced, &new.trials]
            .map(|trials| Sample::new(book, &setup, &weights, trials, Case::Typical));
        let trend = Trend {
            saved: &saved.arms[0],
            repriced: &repriced.arms[0],
            now: &now.arms[0],
            is_simulated: new.origin == Origin::Simulated,
        };
        let (passed, message) = match (&before.infeasible, &after.infeasible) {
            (None, Some(reason)) => (false, format!("it has become infeasible: {reason}")),
            (Some(_), _) => (true, "it was infeasible in the baseline, so it has no cost to compare".to_owned()),
            (None, None) => trend.cost(setup.gate.cost_increase.0).unwrap_or((
                false,
                "the baseline and this run have no finished, priced trial of one task in common".to_owned(),
            )),
        };
        checks.push(Check::new(new, format!("cost of {}", before.name), passed, message));
        if before.passed.or(after.passed).is_some() && before.trials.min(after.trials) > 0 {
            let (passed, message) = trend.pass_rate(setup.gate.pass_rate_drop.0);
            checks.push(Check::new(new, format!("pass rate of {}", before.name), passed, message));
        }
    }
    checks
}

/// One arm: the baseline as it was saved, the baseline at today's prices, and this run.
struct Trend<'s, 'a> {
    saved: &'s Series<'a>,
    repriced: &'s Series<'a>,
    now: &'s Series<'a>,
    is_simulated: bool,
}

impl Trend<'_, '_> {
    /// Whether no sampling noise lies between the two sides.
    fn is_exact(&self) -> bool {
        self.is_simulated
            || self.saved.all().map(|seen| &seen.record.requests).eq(self.now.all().map(|seen| &seen.record.requests))
    }

    fn cost(&self, threshold: f64) -> Option<(bool, String)> {
        let (prices, _) = Ratio::between_runs(&self.saved.beside(self.repriced)?)?;
        let (usage, noise) = Ratio::between_runs(&self.repriced.beside(self.now)?)?;
        let interval = usage.interval(ERROR_RATE).filter(|_| !self.is_exact());
        let (prices, usage) = (prices.value, usage.value);
        let passed = prices * interval.map_or(usage, |bounds| bounds.low) <= 1.0 + threshold + 1e-12;

        let cause = match ((prices - 1.0).abs() > 1e-9, (usage - 1.0).abs() > 1e-9) {
            (false, false) => "usage and prices are as they were".to_owned(),
            (true, false) => "a price change, with usage as it was".to_owned(),
            (false, true) => "a usage change, with prices as they were".to_owned(),
            (true, true) => format!("a usage change of {} and a price change of {}", change(usage), change(prices)),
        };
        let noise = match interval.map(|bounds| change_between(bounds.low, bounds.high)) {
            Some(bounds) if noise == Noise::Assumed => format!(
                " (one round cannot show its noise; a usual amount gives {bounds}, and more rounds would narrow that)"
            ),
            Some(bounds) => format!(" (95% CI of usage {bounds})"),
            None if self.is_simulated => " (estimated)".to_owned(),
            None => String::new(),
        };
        Some((
            passed,
            format!(
                "{} against the baseline, with {} allowed: {cause}{noise}",
                change(prices * usage),
                change(1.0 + threshold)
            ),
        ))
    }

    fn pass_rate(&self, threshold: f64) -> (bool, String) {
        let (before, after) = (successes(self.saved.all()), successes(self.now.all()));
        let drop = rate(before) - rate(after);
        let certain_drop = if self.is_exact() { drop } else { least_rate_gap(before, after) };
        let passed = certain_drop <= threshold + 1e-12;
        let noise = if passed && drop > threshold { ", which is within the noise" } else { "" };
        let counts = format!("{}/{} against {}/{} in the baseline", after.0, after.1, before.0, before.1);
        (passed, format!("{counts}, with a drop of {} allowed{noise}", percent(threshold)))
    }
}

/// Only one decided winner giving way to another is a change. A verdict that has merely gone undecided may be noise.
fn winner_check(old: &ScenarioResult, new: &ScenarioResult) -> Option<Check> {
    let winner = |scenario: &ScenarioResult| {
        scenario.verdict.winner.clone().filter(|_| scenario.verdict.outcome == Outcome::Winner)
    };
    let before = winner(old).filter(|_| !new.setup.gate.winner_may_change)?;
    let (passed, message) = match winner(new) {
        Some(after) if after == before => (true, format!("still {before}")),
        Some(after) => (false, format!("the winner has changed from {before} to {after}")),
        None if new.verdict.outcome == Outcome::TooFewRounds => {
            (true, format!("it was {before}, and this run has too few rounds to tell"))
        }
        None => (true, format!("it was {before}, and no arm has taken its place")),
    };
    Some(Check::new(new, "the winner", passed, message))
}
