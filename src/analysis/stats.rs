//! The statistics: numbers in, an estimate with its bounds out. docs/choosing.md gives the reasons.

use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::{Data, Median};

use crate::results::{Bounds, Finding};

/// The error rate of one comparison.
pub const ERROR_RATE: f64 = 0.05;
/// Below this many pairs there is no verdict.
pub const FEWEST_PAIRS: u32 = 5;

/// A ratio of two means, and the standard error of its logarithm.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ratio {
    pub value: f64,
    log_error: f64,
    freedom: f64,
}

/// How much a trial's cost is taken to vary where one round leaves no way to tell.
const ASSUMED_LOG_SD: f64 = 0.25;

/// One task's trials in two recordings.
pub struct Rerun {
    pub weight: f64,
    /// The earlier values and the later ones. Neither is empty.
    pub sides: [Vec<f64>; 2],
}

/// Where an interval's width comes from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Noise {
    Measured,
    Assumed,
}

fn median(values: Vec<f64>) -> f64 {
    Data::new(values).median()
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The squared standard error of a mean; not a number for fewer than two values.
fn squared_error(values: &[f64]) -> f64 {
    let (centre, count) = (mean(values), values.len() as f64);
    values.iter().map(|value| (value - centre).powi(2)).sum::<f64>() / (count - 1.0) / count
}

fn t_quantile(error_rate: f64, freedom: f64) -> Option<f64> {
    Some(StudentsT::new(0.0, 1.0, freedom).ok()?.inverse_cdf(1.0 - error_rate / 2.0))
}

impl Ratio {
    /// `mean(candidate) / mean(baseline)` for values that were measured in pairs, by the delta method.
    pub fn paired(baseline: &[f64], candidate: &[f64]) -> Option<Self> {
        let (a, b) = (mean(baseline), mean(candidate));
        let differences: Vec<f64> = baseline.iter().zip(candidate).map(|(x, y)| y / b - x / a).collect();
        Self::checked(b / a, squared_error(&differences), differences.len() as f64 - 1.0)
    }

    /// The weighted mean of `after` over that of `before`, for two recordings of the same tasks. The tasks are
    /// given, so only the noise between runs of one task widens the interval, and never a change in one task.
    pub fn between_runs(tasks: &[Rerun]) -> Option<(Self, Noise)> {
        let total = |side: usize| tasks.iter().map(|task| task.weight * mean(&task.sides[side])).sum::<f64>();
        let totals = [total(0), total(1)];
        let share = |task: &Rerun, side: usize| task.weight * mean(&task.sides[side]) / totals[side];
        let from_repeats = |task: &Rerun, side: usize| {
            // A side with one trial is taken to vary as the other does.
            let repeats = [&task.sides[side], &task.sides[1 - side]].into_iter().find(|values| values.len() > 1)?;
            let variance = squared_error(repeats) * repeats.len() as f64 / mean(repeats).powi(2);
            Some((share(task, side).powi(2) * variance / task.sides[side].len() as f64, repeats.len() as f64 - 1.0))
        };
        let parts: Option<Vec<_>> = tasks.iter().flat_map(|task| [0, 1].map(|side| from_repeats(task, side))).collect();
        let concentration: f64 = tasks.iter().map(|task| share(task, 0).midpoint(share(task, 1)).powi(2)).sum();
        let (variance, freedom, noise) = match parts {
            Some(parts) => {
                let variance: f64 = parts.iter().map(|(part, _)| part).sum();
                // Welch and Satterthwaite's degrees of freedom.
                let spread: f64 = parts.iter().map(|(part, freedom)| part.powi(2) / freedom).sum();
                (variance, if spread > 0.0 { variance.powi(2) / spread } else { 1.0 }, Noise::Measured)
            }
            None if pairs_by_task(tasks.len()) => {
                // The median absolute deviation ignores a task that really changed, at about half the freedom.
                let changes: Vec<f64> =
                    tasks.iter().map(|task| (mean(&task.sides[1]) / mean(&task.sides[0])).ln()).collect();
                let centre = median(changes.clone());
                let deviation = 1.4826 * median(changes.iter().map(|change| (change - centre).abs()).collect());
                (deviation.powi(2) * concentration, (tasks.len() as f64 - 1.0) / 2.0, Noise::Measured)
            }
            None => (2.0 * ASSUMED_LOG_SD.powi(2) * concentration, 1e3, Noise::Assumed),
        };
        Some((Self::checked(totals[1] / totals[0], variance, freedom)?, noise))
    }

    fn checked(value: f64, variance: f64, freedom: f64) -> Option<Self> {
        (value.is_finite() && value > 0.0).then_some(Self { value, log_error: variance.sqrt(), freedom })
    }

    /// The interval at this error rate; `None` for a single measurement.
    pub fn interval(&self, error_rate: f64) -> Option<Bounds> {
        let reach = (t_quantile(error_rate, self.freedom)? * self.log_error).exp();
        reach.is_finite().then(|| Bounds { low: self.value / reach, high: self.value * reach })
    }

    /// What paired measurements show, where values within `margin` of each other count as the same.
    pub fn finding(&self, margin: f64, error_rate: f64) -> Finding {
        match self.interval(error_rate).filter(|_| self.freedom + 1.0 >= f64::from(FEWEST_PAIRS)) {
            Some(bounds) => bounds.finding(margin),
            None => Finding::TooFewRounds,
        }
    }

    /// About how many pairs would decide it, if the ratio and the spread stayed as they are; `None` if over 10,000.
    pub fn pairs_to_decide(&self, margin: f64, error_rate: f64) -> Option<u32> {
        let pairs = self.freedom + 1.0;
        let with = |more: f64| Self { log_error: self.log_error * (pairs / more).sqrt(), freedom: more - 1.0, ..*self };
        let sizes =
            std::iter::successors(Some(pairs + 1.0), |size| Some((size * 1.1).ceil())).take_while(|size| *size <= 1e4);
        let decides = |size: &f64| {
            !matches!(with(*size).finding(margin, error_rate), Finding::Inconclusive | Finding::TooFewRounds)
        };
        sizes.into_iter().find(decides).map(|size| size as u32)
    }
}

impl Bounds {
    /// The least and the most of some values.
    pub fn around(values: impl Iterator<Item = f64> + Clone) -> Option<Self> {
        Some(Self { low: values.clone().reduce(f64::min)?, high: values.reduce(f64::max)? })
    }

    /// What a ratio within these bounds shows.
    pub fn finding(&self, margin: f64) -> Finding {
        let (floor, ceiling) = (1.0 / (1.0 + margin), 1.0 + margin);
        match *self {
            Self { high, .. } if high < floor => Finding::Lower,
            Self { low, .. } if low > ceiling => Finding::Higher,
            Self { low, high } if low >= floor && high <= ceiling => Finding::Same,
            _ => Finding::Inconclusive,
        }
    }
}

/// Wilson's 95% interval for a pass rate.
pub fn pass_rate_interval(passed: u32, trials: u32) -> Bounds {
    const Z: f64 = 1.959_964;
    let (rate, count) = (f64::from(passed) / f64::from(trials), f64::from(trials));
    let reach = Z * (rate * (1.0 - rate) / count + Z * Z / (4.0 * count * count)).sqrt();
    let bound = |reach: f64| ((rate + Z * Z / (2.0 * count) + reach) / (1.0 + Z * Z / count)).clamp(0.0, 1.0);
    Bounds { low: bound(-reach), high: bound(reach) }
}

/// The least by which one pass rate exceeds another, at 95% (Newcombe 1998). Each is `(passed, trials)`.
pub fn least_rate_gap(higher: (u32, u32), lower: (u32, u32)) -> f64 {
    let rate = |(passed, trials): (u32, u32)| f64::from(passed) / f64::from(trials);
    let down = rate(higher) - pass_rate_interval(higher.0, higher.1).low;
    let up = pass_rate_interval(lower.0, lower.1).high - rate(lower);
    rate(higher) - rate(lower) - down.hypot(up)
}

/// A 95% interval for a weighted mean, kept within the values seen; `None` for a single value.
/// Each item is `(value, weight)`.
pub fn mean_interval(items: &[(f64, f64)]) -> Option<Bounds> {
    let (count, total) = (items.len() as f64, items.iter().map(|(_, weight)| weight).sum::<f64>());
    let centre = items.iter().map(|(value, weight)| value * weight / total).sum::<f64>();
    let spread = items.iter().map(|(value, weight)| (weight / total * (value - centre)).powi(2)).sum::<f64>();
    let reach = t_quantile(ERROR_RATE, count - 1.0)? * (spread * count / (count - 1.0)).sqrt();
    let seen = Bounds::around(items.iter().map(|(value, _)| *value))?;
    Some(Bounds { low: seen.low.max(centre - reach), high: seen.high.min(centre + reach) })
}

/// Whether tasks, and not rounds, are the pairs.
pub fn pairs_by_task(tasks: usize) -> bool {
    tasks >= FEWEST_PAIRS as usize
}

/// The fewest rounds that can give a verdict.
pub fn fewest_rounds(tasks: usize) -> u32 {
    if pairs_by_task(tasks) { 1 } else { FEWEST_PAIRS }
}

/// The rounds after which `--until-decided` looks: each twice the last, and then the limit.
pub fn looks(tasks: usize, limit: u32) -> Vec<u32> {
    let doubling = std::iter::successors(Some(fewest_rounds(tasks)), |round| round.checked_mul(2));
    doubling.take_while(|round| *round < limit).chain([limit]).collect()
}

/// The error rate of each look. Sharing it equally keeps the whole run's at 5% at most.
pub fn error_rate(tasks: usize, sequential_limit: Option<u32>) -> f64 {
    ERROR_RATE / sequential_limit.map_or(1, |limit| looks(tasks, limit).len()) as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    const EXPERIMENTS: u32 = 4000;

    /// Log-normal costs with a log-sd of 0.25.
    fn costs(random: &mut fastrand::Rng, scale: f64, rounds: usize) -> Vec<f64> {
        let mut normal = || (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (std::f64::consts::TAU * random.f64()).cos();
        (0..rounds).map(|_| scale * (0.25 * normal()).exp()).collect()
    }

    /// The share of experiments with each outcome that `counts`, and their mean rounds.
    fn simulate(true_ratio: f64, looks: &[u32], counts: impl Fn(Finding) -> bool) -> (f64, f64) {
        let mut random = fastrand::Rng::with_seed(7);
        let (mut hits, mut rounds) = (0, 0);
        for _ in 0..EXPERIMENTS {
            let (a, b) = (costs(&mut random, 1.0, 30), costs(&mut random, true_ratio, 30));
            let at = |n: u32| {
                Ratio::paired(&a[..n as usize], &b[..n as usize])
                    .unwrap()
                    .finding(0.05, ERROR_RATE / looks.len() as f64)
            };
            let stop = *looks.iter().find(|n| at(**n) != Finding::Inconclusive).unwrap_or(looks.last().unwrap());
            hits += u32::from(counts(at(stop)));
            rounds += stop;
        }
        (f64::from(hits) / f64::from(EXPERIMENTS), f64::from(rounds) / f64::from(EXPERIMENTS))
    }

    #[test]
    fn the_interval_covers_the_true_ratio_95_times_in_100() {
        let mut random = fastrand::Rng::with_seed(1);
        for rounds in [5, 10, 30] {
            let covers = |_: &u32| {
                let ratio = Ratio::paired(&costs(&mut random, 1.0, rounds), &costs(&mut random, 0.7, rounds)).unwrap();
                ratio.interval(ERROR_RATE).is_some_and(|bounds| (bounds.low..=bounds.high).contains(&0.7))
            };
            let coverage = (0..EXPERIMENTS).filter(covers).count() as f64 / f64::from(EXPERIMENTS);
            println!("coverage at {rounds} rounds: {coverage}");
            assert!((0.92..=0.97).contains(&coverage), "{coverage} at {rounds} rounds");
        }
    }

    #[test]
    fn equal_costs_seldom_give_a_winner() {
        for plan in [vec![5], vec![10], vec![30], looks(1, 30)] {
            let (false_winners, _) =
                simulate(1.0, &plan, |finding| matches!(finding, Finding::Lower | Finding::Higher));
            println!("false winners with looks at {plan:?}: {false_winners}");
            assert!(false_winners <= 0.05, "{false_winners} with looks at {plan:?}");
        }
    }

    #[test]
    fn a_clear_saving_is_found_early() {
        let (right, rounds) = simulate(0.5, &looks(1, 30), |finding| finding == Finding::Lower);
        println!("a 50% saving: right {right}, in {rounds} rounds");
        assert!(right >= 0.95 && rounds <= 10.0, "right {right}, in {rounds} rounds");
    }

    #[test]
    fn noise_between_recordings_seldom_looks_like_a_rise() {
        let mut random = fastrand::Rng::with_seed(3);
        for (tasks, rounds) in
            [(1, [1, 1]), (1, [10, 1]), (1, [2, 2]), (1, [10, 10]), (3, [5, 5]), (5, [1, 1]), (20, [1, 1])]
        {
            let rises = |_: &u32| {
                let task = |size| Rerun { weight: 1.0, sides: rounds.map(|n| costs(&mut random, f64::from(size), n)) };
                let (ratio, _) = Ratio::between_runs(&(1..=tasks).map(task).collect::<Vec<_>>()).unwrap();
                ratio.interval(ERROR_RATE).unwrap().low > 1.05
            };
            let alarms = (0..EXPERIMENTS).filter(rises).count() as f64 / f64::from(EXPERIMENTS);
            println!("false alarms with {tasks} tasks and {rounds:?} rounds: {alarms}");
            assert!(alarms <= 0.03, "{alarms} with {tasks} tasks and {rounds:?} rounds");
        }
    }

    #[test]
    fn ten_passes_in_ten_show_only_72_percent() {
        assert!((pass_rate_interval(10, 10).low - 0.7225).abs() < 1e-3);
    }
}
