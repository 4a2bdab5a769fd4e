//! What leaving the baseline would do to the monthly bill.

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use super::check::Rate;

/// The baseline's month beside that of the leader or, if the baseline leads, of the best other arm that may win.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Saving {
    pub arm: String,
    pub baseline: String,
    pub tasks_per_month: u64,
    pub baseline_usd: Decimal,
    pub arm_usd: Decimal,
    /// Negative if the arm costs more.
    pub saving_usd: Decimal,
    /// The ends of the saving's 95% interval, or of its 80% range in a simulation; `None` after one round.
    pub low_usd: Option<Decimal>,
    pub high_usd: Option<Decimal>,
    /// The mean time of a task.
    pub baseline_latency_ms: Option<f64>,
    pub arm_latency_ms: Option<f64>,
    /// `None` if no answer was graded.
    pub baseline_passes: Option<Rate>,
    pub arm_passes: Option<Rate>,
    /// All of that in words.
    pub summary: String,
}
