//! The checks of a run against the reference run, which is the earlier one that `--baseline` names.

use crate::analysis::sample::{self, Cell, Sample, Series};
use crate::analysis::stats::{Rerun, Trend, judge_pass_rate, mean};
use crate::cost::catalog::PriceBook;
use crate::record::{Case, Origin};
use crate::results::{CheckKind, CostChange, Judgement, Rate, Results, ScenarioResult, Setup, TrialResult};
use crate::util::decimal::float;
use crate::util::problem::{Problem, Result};

/// Refuses a reference of another origin: the gap between an estimate and a measurement is no regression.
pub fn check_comparable(reference: &Results, scenario: &str, origin: Origin) -> Result<()> {
    let Some(old) = reference.scenarios.iter().find(|old| old.name == scenario && old.origin != origin) else {
        return Ok(());
    };
    let [was, is] = [old.origin, origin].map(Origin::name);
    let message =
        format!("the reference run of `{scenario}` is {was} and this run is {is}, so they cannot be compared");
    Err(Problem::new(message).help("save this run's results.json, and give that to --baseline"))
}

/// Each check of a scenario against its `old` results, and whether it passed.
pub fn checks(old: &ScenarioResult, new: &ScenarioResult, book: &PriceBook) -> Vec<(CheckKind, bool)> {
    let mut checks = Vec::new();
    let has = |setup: &Setup, id: &String| setup.tasks.iter().any(|task| task.id == *id);
    let gone: Vec<_> = old.setup.tasks.iter().map(|task| task.id.clone()).filter(|id| !has(&new.setup, id)).collect();
    if !gone.is_empty() {
        checks.push((CheckKind::TasksMissing { tasks: gone }, false));
    }
    // Both sides are averaged over the tasks that they share, by today's weights.
    let mut setup = new.setup.clone();
    setup.tasks.retain(|task| has(&old.setup, &task.id));
    let repriced: Vec<TrialResult> = old.trials.iter().map(|trial| sample::price(book, trial.record.clone())).collect();
    for before in &old.arms {
        let arm = before.name.clone();
        let Some(index) = new.arms.iter().position(|after| after.name == arm) else {
            checks.push((CheckKind::ArmMissing { arm }, false));
            continue;
        };
        setup.arms = vec![new.setup.arms[index].clone()];
        let [saved, repriced, now] = [&old.trials, &repriced, &new.trials]
            .map(|trials| Sample::new(book, &setup, trials, Case::Typical).arms.remove(0));
        let history = History { scenario: new, saved, repriced, now };
        // An arm that was infeasible has no cost that could have risen.
        if before.infeasible.is_none() {
            let change = history.cost().filter(|_| new.arms[index].eligibility.does_every_task());
            let passed = change.is_some_and(|change| change.judgement.passes());
            checks.push((CheckKind::Cost { arm: arm.clone(), change }, passed));
        }
        if let Some((before, after, judgement)) = history.pass_rate() {
            checks.push((CheckKind::PassRate { arm, before, after, judgement }, judgement.passes()));
        }
    }
    // Only one winner giving way to another is a change. A verdict that has merely gone undecided may be noise.
    if let Some(before) = old.verdict.winner.clone().filter(|_| !new.setup.gate.winner_may_change) {
        let after = new.verdict.winner.clone();
        let passed = after.as_ref().is_none_or(|after| *after == before);
        checks.push((CheckKind::Winner { before, after }, passed));
    }
    checks
}

/// One arm: the reference run as it was saved, the same at today's prices, and this run.
struct History<'a> {
    scenario: &'a ScenarioResult,
    saved: Series<'a>,
    repriced: Series<'a>,
    now: Series<'a>,
}

/// The list-price costs of the tasks that both series finished; `None` if any is unknown.
fn reruns(earlier: &Series, later: &Series) -> Option<Vec<Rerun>> {
    let costs = |cell: &Cell| cell.values(|seen| seen.counts.cost_usd);
    let tasks = earlier.cells.iter().zip(&later.cells);
    let shared = tasks.filter(|(a, b)| !a.finished.is_empty() && !b.finished.is_empty());
    shared.map(|(a, b)| Some(Rerun { weight: float(a.weight), sides: [costs(a)?, costs(b)?] })).collect()
}

impl History<'_> {
    /// Whether no sampling noise lies between the two sides.
    fn is_exact(&self) -> bool {
        let [saved, now] = [&self.saved, &self.now].map(|series| series.trials().map(|trial| &trial.requests));
        self.scenario.origin == Origin::Simulated || saved.eq(now)
    }

    fn cost(&self) -> Option<CostChange> {
        let price_ratio = Trend::of(&reruns(&self.saved, &self.repriced)?)?.ratio.value;
        let tasks = reruns(&self.repriced, &self.now)?;
        let trend = Trend::of(&tasks)?;
        let allowed = (1.0 + self.scenario.setup.gate.cost_increase.0) / price_ratio + 1e-12;
        let judgement = match trend.judge(allowed, self.scenario.arms.len()) {
            Judgement::Noise | Judgement::CannotTell if self.is_exact() => Judgement::Past,
            // Prices have no noise.
            Judgement::Noise if allowed < 1.0 => Judgement::CannotTell,
            judgement => judgement,
        };
        let weights: f64 = tasks.iter().map(|task| task.weight).sum();
        let after_usd: f64 = tasks.iter().map(|task| task.weight / weights * mean(&task.sides[1])).sum();
        Some(CostChange {
            before_usd: after_usd / trend.ratio.value / price_ratio,
            after_usd,
            price_ratio,
            usage_ratio: trend.ratio.value,
            usage_interval: trend.interval().filter(|_| !self.is_exact()),
            is_noise_assumed: trend.is_noise_assumed,
            tasks: tasks.len(),
            judgement,
        })
    }

    /// The rates before and after, over the tasks that both sides graded; `None` if there is none.
    fn pass_rate(&self) -> Option<(Rate, Rate, Judgement)> {
        let graded = || self.saved.cells.iter().zip(&self.now.cells).filter(|(a, b)| a.is_graded && b.is_graded);
        graded().next()?;
        let before = Rate::of(graded().flat_map(|(cell, _)| cell.successes()));
        let after = Rate::of(graded().flat_map(|(_, cell)| cell.successes()));
        let judgement = judge_pass_rate(before, after, self.scenario.setup.gate.pass_rate_drop.0);
        Some((
            before,
            after,
            if judgement != Judgement::Within && self.is_exact() { Judgement::Past } else { judgement },
        ))
    }
}
