//! One scenario's trials with the prices that apply to them: what every other part of the analysis reads.

use rust_decimal::Decimal;

use super::sample::{Observation, Sample, Series};
use super::stats;
use crate::cost::billing::{Month, TaskUse, round_money};
use crate::cost::catalog::PriceBook;
use crate::record::{Case, Origin};
use crate::results::{Objective, Setup, TrialResult};

pub(super) struct Study<'a> {
    pub book: &'a PriceBook,
    pub setup: &'a Setup,
    pub objective: Objective,
    pub typical: Sample<'a>,
    /// The simulator's low and high cases.
    pub extremes: Option<[Sample<'a>; 2]>,
}

/// One arm in one case, priced on the scenario's basis.
pub(super) struct Priced<'s, 'a> {
    pub series: &'s Series<'a>,
    pub task: TaskUse,
    /// What a container minute costs on average, once the free hours are spread over the month.
    minute_usd: Decimal,
    objective: Objective,
}

impl<'a> Study<'a> {
    pub fn new(book: &'a PriceBook, setup: &'a Setup, trials: &'a [TrialResult], objective: Objective) -> Self {
        let sample = |case| Sample::new(book, setup, trials, case);
        let extremes = (setup.provenance.origin == Origin::Simulated).then(|| [Case::Low, Case::High].map(sample));
        Self { book, setup, objective, typical: sample(Case::Typical), extremes }
    }

    pub fn is_simulated(&self) -> bool {
        self.extremes.is_some()
    }

    pub fn month(&self) -> Option<Month<'a>> {
        let volume = &self.setup.volume;
        volume
            .tasks_per_month
            .filter(|tasks| *tasks > 0)
            .map(|tasks| Month::new(self.book, tasks, volume.free_hours_used))
    }

    pub fn error_rate(&self) -> f64 {
        stats::error_rate(self.setup.tasks.len(), self.setup.provenance.sequential_limit)
    }

    pub fn arm(&self, arm: usize) -> Priced<'_, 'a> {
        self.priced(&self.typical.arms[arm])
    }

    /// A simulated arm's low and high cases.
    pub fn arm_extremes(&self, arm: usize) -> Option<[Priced<'_, 'a>; 2]> {
        self.extremes.as_ref().map(|cases| cases.each_ref().map(|case| self.priced(&case.arms[arm])))
    }

    fn priced<'s>(&self, series: &'s Series<'a>) -> Priced<'s, 'a> {
        let task = series.mean_production();
        let at_volume =
            |month: Month| month.container_usd(task.container_minutes).checked_div(month.times(task.container_minutes));
        let minute_usd =
            self.month().and_then(at_volume).unwrap_or(self.book.container.usd_per_hour / Decimal::from(60));
        Priced { series, task, minute_usd, objective: self.objective }
    }
}

impl Priced<'_, '_> {
    pub fn container_usd(&self, task: &TaskUse) -> Decimal {
        round_money(task.container_minutes * self.minute_usd)
    }

    /// What a task costs, given its token cost.
    pub fn with_tokens(&self, task: &TaskUse, token_usd: Option<Decimal>) -> Option<Decimal> {
        Some((round_money(token_usd?) + round_money(task.fee_usd) + self.container_usd(task)).normalize())
    }

    pub fn cost_of(&self, task: &TaskUse) -> Option<Decimal> {
        self.with_tokens(task, task.token_usd)
    }

    pub fn cost(&self) -> Option<Decimal> {
        self.cost_of(&self.task)
    }

    /// One trial's cost or latency, whichever the verdict is about.
    pub fn score_of(&self, seen: &Observation) -> Option<Decimal> {
        self.figure_of(seen, self.objective)
    }

    pub fn figure_of(&self, seen: &Observation, figure: Objective) -> Option<Decimal> {
        match figure {
            Objective::Cost => self.cost_of(&seen.production),
            Objective::Latency => seen.counts.latency_ms,
        }
    }

    /// The mean score; `None` if the arm is unpriced or has not done every task.
    pub fn score(&self) -> Option<Decimal> {
        self.series.mean(|seen| self.score_of(seen))
    }

    /// The user's turns in the mean task.
    pub fn turns(&self) -> Decimal {
        self.series.mean(|seen| Some((seen.record.requests.last()?.turn + 1).into())).unwrap_or(Decimal::ONE)
    }
}
