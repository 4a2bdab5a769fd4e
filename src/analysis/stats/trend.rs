//! Whether one arm has become dearer or less accurate between two recordings.

use statrs::statistics::{Data, Median};

use super::ratio::{ERROR_RATE, Ratio, mean, pooled_freedom, squared_error};
use crate::results::{Bounds, Judgement, Rate};

/// How much a trial's cost is taken to vary where one round leaves no way to tell.
const ASSUMED_LOG_SD: f64 = 0.25;
/// From this many tasks, the scatter of their changes stands in for the noise between rounds.
const TASKS_FOR_SCATTER: usize = 5;
/// The error rate of each test for a rise. It is under 5% because any of three tests can stop the gate.
const RISE_ERROR_RATE: f64 = 0.04;
/// A rise is never put down to noise while the trials leave room for this much.
const DOUBLING: f64 = 2.0;

/// One task's trials in two recordings.
pub struct Rerun {
    pub weight: f64,
    /// The earlier values and the later ones. Neither is empty.
    pub sides: [Vec<f64>; 2],
}

/// The later weighted mean over the earlier one.
#[derive(Clone, Copy, Debug)]
pub struct Trend {
    pub ratio: Ratio,
    /// The same with the earlier recording's noise on both sides, which a runaway trial in the later cannot widen.
    with_earlier_noise: Option<Ratio>,
    pub is_noise_assumed: bool,
}

impl Trend {
    pub fn of(tasks: &[Rerun]) -> Option<Self> {
        let totals = [0, 1].map(|side| tasks.iter().map(|task| task.weight * mean(&task.sides[side])).sum::<f64>());
        let share = |task: &Rerun, side: usize| task.weight * mean(&task.sides[side]) / totals[side];
        // What one side of a task adds to the variance, if it varies as `repeats` do.
        let part = |task: &Rerun, side: usize, repeats: &[f64]| {
            let variance = squared_error(repeats) * repeats.len() as f64 / mean(repeats).powi(2);
            (share(task, side).powi(2) * variance / task.sides[side].len() as f64, repeats.len() as f64 - 1.0)
        };
        let from_parts = |parts: Vec<(f64, f64)>| {
            let variance: f64 = parts.iter().map(|(variance, _)| variance).sum();
            let freedom = if variance > 0.0 { pooled_freedom(parts.into_iter()) } else { 1.0 };
            Ratio::new(totals[1] / totals[0], variance, freedom)
        };
        let own_noise = |task: &Rerun, side: usize| {
            // A side with one trial is taken to vary as the other does.
            let repeats = [&task.sides[side], &task.sides[1 - side]].into_iter().find(|values| values.len() > 1)?;
            Some(part(task, side, repeats))
        };
        let earlier_noise = |task: &Rerun| {
            let [(before, freedom), (after, _)] = [0, 1].map(|side| part(task, side, &task.sides[0]));
            (freedom > 0.0).then_some((before + after, freedom))
        };
        let concentration: f64 = tasks.iter().map(|task| share(task, 0).midpoint(share(task, 1)).powi(2)).sum();
        let measured: Option<Vec<_>> = tasks.iter().flat_map(|task| [0, 1].map(|side| own_noise(task, side))).collect();
        let is_noise_assumed = measured.is_none() && tasks.len() < TASKS_FOR_SCATTER;
        let parts = match measured {
            Some(parts) => parts,
            None if is_noise_assumed => vec![(2.0 * ASSUMED_LOG_SD.powi(2) * concentration, 1e3)],
            None => vec![(scatter(tasks).powi(2) * concentration, (tasks.len() as f64 - 1.0) / 2.0)],
        };
        let with_earlier_noise = tasks.iter().map(earlier_noise).collect::<Option<_>>().and_then(from_parts);
        Some(Self { ratio: from_parts(parts)?, with_earlier_noise, is_noise_assumed })
    }

    pub fn interval(&self) -> Option<Bounds> {
        self.ratio.interval(ERROR_RATE)
    }

    /// Judges the ratio against the most that is `allowed`. The `arms` of a scenario share the rate of false alarms.
    pub fn judge(&self, allowed: f64, arms: usize) -> Judgement {
        if self.ratio.value <= allowed {
            return Judgement::Within;
        }
        let error_rate = RISE_ERROR_RATE / arms as f64;
        let is_above = |ratio: &Ratio, level: f64| ratio.interval(error_rate).is_some_and(|bounds| bounds.low > level);
        let has_risen =
            is_above(&self.ratio, 1.0) || self.with_earlier_noise.is_some_and(|ratio| is_above(&ratio, 1.0));
        if is_above(&self.ratio, allowed) {
            Judgement::Past
        } else if has_risen || self.interval().is_none_or(|bounds| bounds.high >= DOUBLING) {
            Judgement::CannotTell
        } else {
            Judgement::Noise
        }
    }
}

/// The standard deviation of the tasks' log changes. Taking it from medians ignores a task that really changed.
fn scatter(tasks: &[Rerun]) -> f64 {
    let changes: Vec<f64> = tasks.iter().map(|task| (mean(&task.sides[1]) / mean(&task.sides[0])).ln()).collect();
    let centre = Data::new(changes.clone()).median();
    1.4826 * Data::new(changes.iter().map(|change| (change - centre).abs()).collect::<Vec<_>>()).median()
}

/// Judges a fall in the pass rate. It is noise only if the earlier recording failed often enough to explain it.
pub fn judge_pass_rate(before: Rate, after: Rate, allowed_drop: f64) -> Judgement {
    const ONE_SIDED_95: f64 = 1.645;
    let drop = before.share() - after.share();
    let variance = before.share() * (1.0 - before.share()) * (1.0 / f64::from(before.all) + 1.0 / f64::from(after.all));
    if drop <= allowed_drop + 1e-12 {
        Judgement::Within
    } else if before.least_lead_over(after) > allowed_drop {
        Judgement::Past
    } else if drop <= ONE_SIDED_95 * variance.sqrt() {
        Judgement::Noise
    } else {
        Judgement::CannotTell
    }
}
