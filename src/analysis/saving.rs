//! The monthly saving, with a range on the difference between two bills.

use rust_decimal::Decimal;

use super::compare::pairs;
use super::decide::Decision;
use super::eligibility::eligible;
use super::stats::Pairs;
use super::study::Study;
use super::wording;
use super::{draws, sample};
use crate::cost::catalog::PriceBook;
use crate::results::{ArmResult, Evidence, Monthly, Objective, Rate, Saving};
use crate::util::decimal::float;

impl Evidence {
    /// The first arm's month, as its forecast would give it; `None` if it is unpriced or has not done every task.
    pub(crate) fn monthly(self, book: &PriceBook) -> Option<Monthly> {
        let trials: Vec<_> = self.trials.into_iter().map(|record| sample::price(book, record)).collect();
        let study = Study::new(book, &self.setup, &trials, Objective::Cost);
        let (month, arm) = (study.month()?, &study.arms[0]);
        let each_task = draws::drawn(&study, 0, Objective::Cost).unwrap_or_default();
        Some(Monthly {
            usd: month.cost_usd(&arm.task)?,
            drawn: each_task.into_iter().map(|each| each * month.tasks as f64).collect(),
            latency_ms: arm.series.mean(|seen| seen.counts.latency_ms)?,
        })
    }
}

pub(super) fn saving(study: &Study, arms: &[ArmResult], decision: &Decision) -> Option<Saving> {
    let (month, leader) = (study.month()?, decision.leader()?);
    let others = eligible(arms).filter(|arm| *arm != 0);
    let arm = if leader == 0 { others.min_by_key(|arm| study.arms[*arm].score)? } else { leader };
    let (before, after) = (&study.arms[0], &study.arms[arm]);
    let (baseline_usd, arm_usd) = (month.cost_usd(&before.task)?, month.cost_usd(&after.task)?);
    let saving_usd = (baseline_usd - arm_usd).normalize();

    let each_task = if study.is_simulated() {
        draws::range(study, [0, arm], Objective::Cost, |before, after| before - after)
    } else {
        Pairs::difference_interval(&pairs(before, after, Objective::Cost)?, study.error_rate())
    };
    let monthly = |each: f64| Decimal::try_from(each * month.tasks as f64).ok().map(|usd| usd.round_dp(6).normalize());
    let latency = |arm: usize| arms[arm].per_task.latency_ms.map(float);
    let passes = |arm: usize| arms[arm].passed.map(|good| Rate { good, all: arms[arm].graded });
    let saving = Saving {
        arm: arms[arm].name.clone(),
        baseline: arms[0].name.clone(),
        tasks_per_month: month.tasks,
        baseline_usd,
        arm_usd,
        saving_usd,
        low_usd: each_task.and_then(|bounds| monthly(bounds.low)).map(|low| low.min(saving_usd)),
        high_usd: each_task.and_then(|bounds| monthly(bounds.high)).map(|high| high.max(saving_usd)),
        baseline_latency_ms: latency(0),
        arm_latency_ms: latency(arm),
        baseline_passes: passes(0),
        arm_passes: passes(arm),
        summary: String::new(),
    };
    Some(Saving { summary: wording::saving::summary(&saving, study, decision), ..saving })
}
