//! Which arms may win, and which of them leads. Verdicts, sweeps, forecasts and reports all read this one answer.

use super::study::Study;
use crate::results::{Eligibility, Status};

/// Each arm's eligibility, in the scenario's order.
pub(super) fn of_arms(study: &Study) -> Vec<Eligibility> {
    let arms = || (0..study.setup.arms.len()).map(|arm| study.arm(arm));
    let scored = arms().filter(|arm| arm.score().is_some());
    let best_rate = scored.map(|arm| arm.series.successes().share()).fold(0.0, f64::max);
    let judged = arms().map(|arm| {
        let never_finished = arm.series.cells.iter().any(|cell| cell.finished.is_empty() && !cell.trials.is_empty());
        if arm.series.first_with(Status::Infeasible).is_some() {
            Eligibility::Infeasible
        } else if never_finished {
            Eligibility::Unfinished
        } else if !arm.series.does_every_task() {
            Eligibility::NoTrials
        } else if arm.score().is_none() {
            Eligibility::Unpriced
        } else if is_accurate(arm.series.successes().share(), best_rate, study.setup.margin.0) {
            Eligibility::Eligible
        } else {
            Eligibility::LessAccurate
        }
    });
    judged.collect()
}

/// Whether a success rate is near enough to the best for price to decide.
pub(super) fn is_accurate(rate: f64, best_rate: f64, margin: f64) -> bool {
    rate > 0.0 && rate >= best_rate - margin - 1e-9
}

/// The cheapest or fastest of the arms that may win.
pub(super) fn leader(study: &Study, eligibility: &[Eligibility]) -> Option<usize> {
    let eligible = (0..eligibility.len()).filter(|arm| eligibility[*arm] == Eligibility::Eligible);
    eligible.min_by_key(|arm| study.arm(*arm).score())
}
