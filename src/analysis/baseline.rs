//! The checks of a run against earlier results.

use super::sample::{self, Cell, Sample, Series};
use super::stats::{Judgement, Rate, Rerun, Trend, judge_pass_rate};
use crate::cost::catalog::PriceBook;
use crate::record::{Case, Origin};
use crate::results::{Check, Outcome, Results, ScenarioResult, Setup, TrialResult};
use crate::util::decimal::float;
use crate::util::problem::{Problem, Result};
use crate::util::words::{change, change_between, listed, percent};

/// Refuses a baseline of the other origin: the gap between an estimate and a measurement is no regression.
pub fn check_comparable(baseline: &Results, scenario: &str, origin: Origin) -> Result<()> {
    match baseline.scenarios.iter().find(|old| old.name == scenario && old.origin != origin) {
        None => Ok(()),
        Some(old) => {
            let message = format!(
                "the baseline of `{scenario}` is {} and this run is {}, so they cannot be compared",
                old.origin.name(),
                origin.name()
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
    let has = |setup: &Setup, id: &String| setup.tasks.iter().any(|task| task.id == *id);
    let tasks = new.setup.tasks.iter().filter(|task| has(&old.setup, &task.id)).cloned().collect();
    let mut setup = Setup { tasks, ..new.setup.clone() };
    let repriced: Vec<TrialResult> = old.trials.iter().map(|trial| sample::price(book, trial.record.clone())).collect();

    let mut checks = Vec::new();
    let gone = listed(old.setup.tasks.iter().map(|task| &task.id).filter(|id| !has(&new.setup, id)));
    if !gone.is_empty() {
        let message = format!("the baseline has {gone}, and this run does not");
        checks.push(Check::new(new, "every task is still there", false, message));
    }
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
        let [saved, repriced, now] =
            [&old.trials, &repriced, &new.trials].map(|trials| Sample::new(book, &setup, trials, Case::Typical));
        let trend = History { scenario: new, saved: &saved.arms[0], repriced: &repriced.arms[0], now: &now.arms[0] };
        let (passed, message) = match (&before.infeasible, &after.infeasible) {
            (None, Some(reason)) => (false, format!("it has become infeasible: {reason}")),
            (Some(_), _) => (true, "it was infeasible in the baseline, so it has no cost to compare".to_owned()),
            (None, None) if !after.eligibility.does_every_task() => {
                (false, "it has not finished every task, so its cost is unknown".to_owned())
            }
            (None, None) => trend.cost().unwrap_or((
                false,
                "the baseline and this run have no finished, priced trial of one task in common".to_owned(),
            )),
        };
        checks.push(Check::new(new, format!("cost of {}", before.name), passed, message));
        if let Some((passed, message)) = trend.pass_rate() {
            checks.push(Check::new(new, format!("pass rate of {}", before.name), passed, message));
        }
    }
    checks
}

/// One arm: the baseline as it was saved, the baseline at today's prices, and this run.
struct History<'s, 'a> {
    scenario: &'s ScenarioResult,
    saved: &'s Series<'a>,
    repriced: &'s Series<'a>,
    now: &'s Series<'a>,
}

/// The list-price costs of the tasks that both series finished; `None` if any is unknown.
fn reruns(earlier: &Series, later: &Series) -> Option<Vec<Rerun>> {
    let costs = |cell: &Cell| cell.values(|seen| seen.counts.cost_usd);
    let shared =
        earlier.cells.iter().zip(&later.cells).filter(|(a, b)| !a.finished.is_empty() && !b.finished.is_empty());
    shared.map(|(a, b)| Some(Rerun { weight: float(a.weight), sides: [costs(a)?, costs(b)?] })).collect()
}

impl History<'_, '_> {
    /// Whether no sampling noise lies between the two sides.
    fn is_exact(&self) -> bool {
        let requests = |series: &Series| series.trials().map(|trial| trial.requests.clone()).collect::<Vec<_>>();
        self.scenario.origin == Origin::Simulated || requests(self.saved) == requests(self.now)
    }

    fn doubt(&self, judgement: Judgement) -> String {
        match judgement {
            Judgement::Within | Judgement::Past => String::new(),
            Judgement::Noise => ", which is within the noise".to_owned(),
            Judgement::CannotTell => format!(
                ". The trials cannot tell whether that is real. More rounds would: {} --rounds {}",
                self.scenario.setup.live_command,
                (self.scenario.rounds * 3).max(10)
            ),
        }
    }

    fn cost(&self) -> Option<(bool, String)> {
        let threshold = self.scenario.setup.gate.cost_increase.0;
        let prices = Trend::of(&reruns(self.saved, self.repriced)?)?.ratio.value;
        let tasks = reruns(self.repriced, self.now)?;
        let trend = Trend::of(&tasks)?;
        let (usage, allowed) = (trend.ratio.value, (1.0 + threshold) / prices + 1e-12);
        let interval = trend.interval().filter(|_| !self.is_exact());
        let judgement = match trend.judge(allowed, self.scenario.arms.len()) {
            Judgement::Noise | Judgement::CannotTell if self.is_exact() => Judgement::Past,
            // Prices have no noise.
            Judgement::Noise if allowed < 1.0 => Judgement::CannotTell,
            judgement => judgement,
        };
        let all_tasks = self.scenario.setup.tasks.len();
        let scope = if tasks.len() < all_tasks {
            format!(" over {} of the {all_tasks} tasks", tasks.len())
        } else {
            String::new()
        };

        let cause = match ((prices - 1.0).abs() > 1e-9, (usage - 1.0).abs() > 1e-9) {
            (false, false) => "usage and prices are as they were".to_owned(),
            (true, false) => "a price change, with usage as it was".to_owned(),
            (false, true) => "a usage change, with prices as they were".to_owned(),
            (true, true) => format!("a usage change of {} and a price change of {}", change(usage), change(prices)),
        };
        let noise = match interval.map(|bounds| change_between(bounds.low, bounds.high)) {
            Some(bounds) if trend.is_noise_assumed => {
                format!(" (one round cannot show its noise; a usual amount gives {bounds})")
            }
            Some(bounds) => format!(" (95% CI of usage {bounds})"),
            None if self.scenario.verdict.estimated => " (estimated)".to_owned(),
            None => String::new(),
        };
        Some((
            judgement.passes(),
            format!(
                "{} against the baseline{scope}, with {} allowed: {cause}{noise}{}",
                change(prices * usage),
                change(1.0 + threshold),
                self.doubt(judgement)
            ),
        ))
    }

    /// Over the tasks that both sides graded; `None` if there is none.
    fn pass_rate(&self) -> Option<(bool, String)> {
        let threshold = self.scenario.setup.gate.pass_rate_drop.0;
        let graded = || self.saved.cells.iter().zip(&self.now.cells).filter(|(a, b)| a.is_graded && b.is_graded);
        graded().next()?;
        let before = Rate::of(graded().flat_map(|(cell, _)| cell.successes()));
        let after = Rate::of(graded().flat_map(|(_, cell)| cell.successes()));
        let judgement = match judge_pass_rate(before, after, threshold) {
            Judgement::Noise | Judgement::CannotTell if self.is_exact() => Judgement::Past,
            judgement => judgement,
        };
        let (allowed, doubt) = (percent(threshold), self.doubt(judgement));
        Some((
            judgement.passes(),
            format!("{after} against {before} in the baseline, with a drop of {allowed} allowed{doubt}"),
        ))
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
