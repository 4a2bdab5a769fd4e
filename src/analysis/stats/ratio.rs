//! Weighted means over tasks, and their ratios. The tasks are the user's mix and not a sample, so the only noise is
//! that between the rounds of one task.

use statrs::distribution::{ContinuousCDF, StudentsT};

use crate::results::{Bounds, Finding};

/// The error rate of one comparison.
pub const ERROR_RATE: f64 = 0.05;
/// With fewer degrees of freedom there is no verdict.
pub const LEAST_FREEDOM: u32 = 4;
/// Advice never asks for more rounds than this.
const MOST_ADVISED_ROUNDS: u32 = 200;

/// A ratio of two means, and the standard error of its logarithm.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ratio {
    pub value: f64,
    log_error: f64,
    freedom: f64,
}

/// One task in two arms.
pub struct Pairs {
    pub weight: f64,
    pub means: [f64; 2],
    /// The two values of each round that both arms finished.
    pub rounds: Vec<[f64; 2]>,
}

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The squared standard error of a mean; not a number for fewer than two values.
pub fn squared_error(values: &[f64]) -> f64 {
    let (centre, count) = (mean(values), values.len() as f64);
    values.iter().map(|value| (value - centre).powi(2)).sum::<f64>() / (count - 1.0) / count
}

/// The degrees of freedom of a sum, from each part's size and its own degrees of freedom.
pub fn pooled_freedom(parts: impl Iterator<Item = (f64, f64)> + Clone) -> f64 {
    let total: f64 = parts.clone().map(|(size, _)| size).sum();
    total.powi(2) / parts.map(|(size, freedom)| size.powi(2) / freedom).sum::<f64>()
}

fn t_quantile(error_rate: f64, freedom: f64) -> Option<f64> {
    Some(StudentsT::new(0.0, 1.0, freedom).ok()?.inverse_cdf(1.0 - error_rate / 2.0))
}

impl Pairs {
    fn totals(tasks: &[Self]) -> [f64; 2] {
        [0, 1].map(|side| tasks.iter().map(|task| task.weight * task.means[side]).sum())
    }

    /// The sum of the squares of the task's share of each arm's total.
    fn size(&self, totals: [f64; 2]) -> f64 {
        (0..2).map(|side| (self.weight * self.means[side] / totals[side]).powi(2)).sum()
    }

    fn freedom(tasks: &[Self]) -> f64 {
        let totals = Self::totals(tasks);
        pooled_freedom(tasks.iter().map(|task| (task.size(totals), task.rounds.len() as f64 - 1.0)))
    }

    /// The interval of the first arm's weighted mean less the second's; `None` if some task has only one pair.
    pub fn difference_interval(tasks: &[Self], error_rate: f64) -> Option<Bounds> {
        let (weights, [first, second]) = (tasks.iter().map(|task| task.weight).sum::<f64>(), Self::totals(tasks));
        let differences = |task: &Self| task.rounds.iter().map(|[a, b]| task.weight * (a - b)).collect::<Vec<_>>();
        let variance: f64 = tasks.iter().map(|task| squared_error(&differences(task))).sum();
        let reach = t_quantile(error_rate, Self::freedom(tasks))? * variance.sqrt();
        let [low, high] = [-reach, reach].map(|reach| (first - second + reach) / weights);
        reach.is_finite().then_some(Bounds { low, high })
    }
}

/// The whole rounds that a verdict needs on tasks that add this much each to an arm's total: five if one task is the
/// whole bill, and two if many share it.
pub fn rounds_for_verdict(parts: &[f64]) -> u32 {
    let freedom_a_round = pooled_freedom(parts.iter().map(|part| (part.powi(2), 1.0))).max(1.0);
    1 + (f64::from(LEAST_FREEDOM) / freedom_a_round - 1e-9).ceil() as u32
}

impl Ratio {
    /// The second arm's weighted mean over the first's, by the delta method.
    pub fn paired(tasks: &[Pairs]) -> Option<Self> {
        let totals = Pairs::totals(tasks);
        let variance = tasks.iter().map(|task| {
            let difference = |[a, b]: &[f64; 2]| task.weight * (b / totals[1] - a / totals[0]);
            squared_error(&task.rounds.iter().map(difference).collect::<Vec<_>>())
        });
        Self::new(totals[1] / totals[0], variance.sum(), Pairs::freedom(tasks))
    }

    pub(super) fn new(value: f64, log_variance: f64, freedom: f64) -> Option<Self> {
        (value.is_finite() && value > 0.0).then_some(Self { value, log_error: log_variance.sqrt(), freedom })
    }

    /// The interval at this error rate; `None` if some task was measured only once.
    pub fn interval(&self, error_rate: f64) -> Option<Bounds> {
        let reach = (t_quantile(error_rate, self.freedom)? * self.log_error).exp();
        reach.is_finite().then(|| Bounds { low: self.value / reach, high: self.value * reach })
    }

    /// What paired measurements show, where values within `margin` of each other count as the same.
    pub fn finding(&self, margin: f64, error_rate: f64) -> Finding {
        match self.interval(error_rate) {
            Some(bounds) if self.freedom + 1e-6 >= f64::from(LEAST_FREEDOM) => bounds.finding(margin),
            _ => Finding::TooFewRounds,
        }
    }

    /// About how many rounds would decide it, if the ratio and the noise stayed as these `rounds` measured them.
    pub fn rounds_to_decide(&self, rounds: u32, margin: f64, error_rate: f64) -> Option<u32> {
        (rounds + 1..=MOST_ADVISED_ROUNDS.max(rounds.saturating_mul(2))).find(|more| {
            let (rounds, more) = (f64::from(rounds), f64::from(*more));
            let freedom = self.freedom * (more - 1.0) / (rounds - 1.0);
            let later = Self { log_error: self.log_error * (rounds / more).sqrt(), freedom, ..*self };
            !matches!(later.finding(margin, error_rate), Finding::Inconclusive | Finding::TooFewRounds)
        })
    }
}

impl Bounds {
    /// The least and the most of some values.
    pub(crate) fn around(values: impl Iterator<Item = f64> + Clone) -> Option<Self> {
        Some(Self { low: values.clone().reduce(f64::min)?, high: values.reduce(f64::max)? })
    }

    /// The 10th and 90th percentiles of some values.
    pub(crate) fn middle_80(mut values: Vec<f64>) -> Option<Self> {
        values.sort_by(f64::total_cmp);
        let at = |share: f64| values.get(((values.len() as f64 - 1.0) * share).round() as usize).copied();
        Some(Self { low: at(0.1)?, high: at(0.9)? })
    }

    /// What a ratio within these bounds shows.
    pub(crate) fn finding(&self, margin: f64) -> Finding {
        let (floor, ceiling) = (1.0 / (1.0 + margin), 1.0 + margin);
        match *self {
            Self { high, .. } if high < floor => Finding::Lower,
            Self { low, .. } if low > ceiling => Finding::Higher,
            Self { low, high } if low >= floor && high <= ceiling => Finding::Same,
            _ => Finding::Inconclusive,
        }
    }
}

/// A 95% interval for the weighted mean of some tasks, each a weight and its values; `None` if a task has only one.
pub fn mean_interval(tasks: &[(f64, Vec<f64>)]) -> Option<Bounds> {
    let weights: f64 = tasks.iter().map(|(weight, _)| weight).sum();
    let centre: f64 = tasks.iter().map(|(weight, values)| weight / weights * mean(values)).sum();
    let variance: f64 = tasks.iter().map(|(weight, values)| (weight / weights).powi(2) * squared_error(values)).sum();
    if variance == 0.0 {
        return Some(Bounds { low: centre, high: centre });
    }
    let sizes = tasks.iter().map(|(weight, values)| ((weight * mean(values)).powi(2), values.len() as f64 - 1.0));
    let reach = t_quantile(ERROR_RATE, pooled_freedom(sizes))? * variance.sqrt();
    reach.is_finite().then(|| Bounds { low: (centre - reach).max(0.0), high: centre + reach })
}

/// The value that `share` of the values lie below, on a straight line between its two neighbours.
pub fn quantile(mut values: Vec<f64>, share: f64) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    let place = values.len().checked_sub(1)? as f64 * share;
    let (below, above) = (values[place.floor() as usize], values[place.ceil() as usize]);
    Some(below + place.fract() * (above - below))
}
