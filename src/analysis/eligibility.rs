//! Which arms may win. Verdicts, sweeps, forecasts and reports all read this one answer.

use super::study::Study;
use crate::results::{ArmResult, Eligibility, Status};

/// Each arm's eligibility, in the scenario's order.
pub(super) fn of_arms(study: &Study) -> Vec<Eligibility> {
    let scored = study.arms.iter().filter(|arm| arm.score.is_some());
    let best_rate = scored.map(|arm| arm.series.successes().share()).fold(0.0, f64::max);
    let judged = study.arms.iter().map(|arm| {
        let never_finished = arm.series.cells.iter().any(|cell| cell.finished.is_empty() && !cell.trials.is_empty());
        if arm.series.first_with(Status::Infeasible).is_some() {
            Eligibility::Infeasible
        } else if never_finished {
            Eligibility::Unfinished
        } else if !arm.series.does_every_task() {
            Eligibility::NoTrials
        } else if arm.score.is_none() {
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

/// The arms that may win.
pub(super) fn eligible(arms: &[ArmResult]) -> impl Iterator<Item = usize> {
    (0..arms.len()).filter(|arm| arms[*arm].eligibility == Eligibility::Eligible)
}
