//! A simulated arm under each draw of the assumptions. Every arm has the same draws, so they pair by their index.

use rust_decimal::Decimal;

use super::eligibility::eligible;
use super::study::Study;
use crate::cost::billing::container_cost;
use crate::results::{ArmResult, Bounds, Objective};
use crate::util::decimal::float;

/// A simulated winner is firm from this chance.
pub(super) const FIRM_CHANCE: f64 = 0.9;

/// What a task costs or takes under each draw; `None` for a measured arm, or one that release 0.1.0 simulated.
pub(super) fn drawn(study: &Study, index: usize, figure: Objective) -> Option<Vec<f64>> {
    let (draws, arm) = (study.setup.arms[index].draws.as_ref().filter(|_| study.is_simulated())?, &study.arms[index]);
    if figure == Objective::Latency {
        let typical = float(arm.mean_of(figure)?);
        return Some(draws.time.iter().map(|multiple| multiple * typical).collect());
    }
    let (tokens, starts) = (arm.task.token_usd?, arm.task.cold_starts);
    let cold = starts.share * (tokens + (Decimal::ONE - starts.share) * starts.extra_usd);
    let [warm, cold, rest] = [tokens - cold, cold, arm.cost()? - tokens].map(float);
    let mut costs: Vec<f64> = draws.warm.iter().zip(&draws.cold).map(|(w, c)| w * warm + c * cold + rest).collect();
    let each = study.book.container.minimum_minutes / Decimal::from(study.setup.volume.tasks_per_container.max(1));
    let container_usd = |minutes: Decimal| match study.month() {
        Some(month) => month.container_usd(minutes) / Decimal::from(month.tasks),
        None => container_cost(study.book, minutes),
    };
    for (cost, more) in costs.iter_mut().zip(&draws.more_containers) {
        let minutes = (arm.task.container_minutes + each * Decimal::try_from(*more).ok()?).max(Decimal::ZERO);
        *cost += float(container_usd(minutes) - container_usd(arm.task.container_minutes));
    }
    Some(costs)
}

/// The range of some combination of two arms' figures: from its 10th to its 90th percentile.
///
/// Results that have no draws have a low and a high case, and either may meet either in the other arm.
pub(super) fn range(
    study: &Study,
    arms: [usize; 2],
    figure: Objective,
    combine: fn(f64, f64) -> f64,
) -> Option<Bounds> {
    if let [Some(first), Some(second)] = arms.map(|arm| drawn(study, arm, figure)) {
        return Bounds::middle_80(first.into_iter().zip(second).map(|(a, b)| combine(a, b)).collect());
    }
    let cases = |arm: usize| {
        let [low, high] = study.arm_extremes(arm)?.map(|case| case.mean_of(figure));
        Some([low?, high?].map(float))
    };
    let (first, second) = (cases(arms[0])?, cases(arms[1])?);
    let pairings = [(0, 0), (1, 1), (0, 1), (1, 0)].map(|(a, b)| combine(first[a], second[b]));
    // One mode rests on the same assumptions in both arms.
    let is_one_mode = study.setup.arms[arms[0]].mode == study.setup.arms[arms[1]].mode;
    Bounds::around(pairings.into_iter().take(if is_one_mode { 2 } else { 4 }))
}

/// The share of draws in which no arm that may win does better than this one.
pub(super) fn chance(study: &Study, arms: &[ArmResult], leader: usize) -> Option<f64> {
    let own = drawn(study, leader, study.objective)?;
    let all: Vec<Vec<f64>> = eligible(arms).map(|arm| drawn(study, arm, study.objective)).collect::<Option<_>>()?;
    let wins = own.iter().enumerate().filter(|(draw, own)| all.iter().all(|arm| arm.get(*draw) >= Some(own)));
    Some(wins.count() as f64 / own.len().max(1) as f64)
}
