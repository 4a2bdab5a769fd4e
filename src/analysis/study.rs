//! One scenario's trials with the prices that apply to them: what every other part of the analysis reads.

use rust_decimal::Decimal;

use super::sample::{Observation, Sample, Series};
use super::stats;
use crate::cost::billing::{Month, TaskUse, round_money};
use crate::cost::catalog::PriceBook;
use crate::record::{Case, Origin};
use crate::results::{Basis, Objective, Setup, TrialResult};

pub(super) struct Study<'a> {
    pub book: &'a PriceBook,
    pub setup: &'a Setup,
    pub objective: Objective,
    pub arms: Vec<Priced<'a>>,
    /// The same arms in the simulator's low and high cases.
    pub extremes: Option<[Vec<Priced<'a>>; 2]>,
    /// The rounds in which every task ran in every arm.
    pub whole_rounds: u32,
    /// The trials of the other rounds.
    pub left_out: usize,
}

/// One arm in one case, priced on the scenario's basis.
pub(super) struct Priced<'a> {
    pub series: Series<'a>,
    pub task: TaskUse,
    /// The mean cost or latency, whichever the verdict is about; `None` if the arm is unpriced or has not done every task.
    pub score: Option<Decimal>,
    /// What a container minute costs on average, once the free hours are spread over the month.
    minute_usd: Decimal,
}

impl<'a> Study<'a> {
    pub fn new(book: &'a PriceBook, setup: &'a Setup, trials: &'a [TrialResult], objective: Objective) -> Self {
        let sample = |case| Sample::new(book, setup, trials, case);
        let Sample { arms, whole_rounds, left_out } = sample(Case::Typical);
        let mut study = Self { book, setup, objective, arms: Vec::new(), extremes: None, whole_rounds, left_out };
        study.arms = study.priced(arms);
        if setup.provenance.origin == Origin::Simulated {
            study.extremes = Some([Case::Low, Case::High].map(|case| study.priced(sample(case).arms)));
        }
        study
    }

    pub fn is_simulated(&self) -> bool {
        self.extremes.is_some()
    }

    pub fn month(&self) -> Option<Month<'a>> {
        let Basis::TasksPerMonth(tasks) = self.setup.basis() else { return None };
        Some(Month::new(self.book, tasks, self.setup.volume.free_hours_used))
    }

    pub fn error_rate(&self) -> f64 {
        stats::error_rate(self.setup.tasks.len(), self.setup.provenance.sequential_limit)
    }

    /// A simulated arm's low and high cases.
    pub fn arm_extremes(&self, arm: usize) -> Option<[&Priced<'a>; 2]> {
        self.extremes.as_ref().map(|[low, high]| [&low[arm], &high[arm]])
    }

    fn priced(&self, arms: Vec<Series<'a>>) -> Vec<Priced<'a>> {
        let priced = arms.into_iter().map(|series| {
            let task = series.mean_production();
            let at_volume = |month: Month| {
                month.container_usd(task.container_minutes).checked_div(month.times(task.container_minutes))
            };
            let minute_usd =
                self.month().and_then(at_volume).unwrap_or(self.book.container.usd_per_hour / Decimal::from(60));
            let arm = Priced { series, task, score: None, minute_usd };
            Priced { score: arm.mean_of(self.objective), ..arm }
        });
        priced.collect()
    }
}

impl Priced<'_> {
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

    pub fn figure_of(&self, seen: &Observation, figure: Objective) -> Option<Decimal> {
        match figure {
            Objective::Cost => self.cost_of(&seen.production),
            Objective::Latency => seen.counts.latency_ms,
        }
    }

    pub fn mean_of(&self, figure: Objective) -> Option<Decimal> {
        self.series.mean(|seen| self.figure_of(seen, figure))
    }

    /// The user's turns in the mean task.
    pub fn turns(&self) -> Decimal {
        self.series.mean(|seen| Some((seen.record.requests.last()?.turn + 1).into())).unwrap_or(Decimal::ONE)
    }
}
