//! The statistics: numbers in, an estimate with its bounds out. docs/method/statistics.md gives the reasons.

mod rates;
mod ratio;
mod rounds;
#[cfg(test)]
mod tests;
mod trend;

pub use ratio::rounds_for_verdict;
pub(super) use ratio::{Pairs, Ratio, mean, mean_interval, quantile};
pub(super) use rounds::error_rate;
pub use rounds::{default_limit, default_rounds, fewest_rounds, looks};
pub(super) use trend::{Rerun, Trend, judge_pass_rate};
