//! How many tasks find the shared prefix gone from the cache, which depends on how often tasks come.

use std::time::Duration;

use rust_decimal::Decimal;

use crate::scenario::Volume;

/// The mean month.
pub const DAYS_A_MONTH: f64 = 30.44;
const MONTH_SECONDS: f64 = DAYS_A_MONTH * 86_400.0;

/// The share of tasks that find the prefix cached: `volume.warm_share`, or else the chance that another task came
/// within the cache's life. Tasks are taken to come at random, and with no volume to come often.
pub fn warm_share(volume: &Volume, life: Duration) -> f64 {
    let by_volume = volume.tasks_per_month.map_or(1.0, |tasks| chance_of_a_recent_task(tasks, life));
    volume.warm_share.map_or(by_volume, |share| share.0.clamp(0.0, 1.0))
}

fn chance_of_a_recent_task(tasks_per_month: u64, life: Duration) -> f64 {
    let chance = 1.0 - (-(tasks_per_month as f64) * life.as_secs_f64() / MONTH_SECONDS).exp();
    (chance * 1e3).round() / 1e3
}

fn cold_share(warm_share: f64) -> Decimal {
    Decimal::try_from(1.0 - warm_share).unwrap_or_default().round_dp(6)
}

/// The part that cold starts play in the cost of the mean task.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ColdStarts {
    /// How much more a task costs when it has to write the prefix.
    pub extra_usd: Decimal,
    /// The share of tasks that do.
    pub share: Decimal,
    /// The cache's life, if the share follows from that and the volume.
    life: Option<Duration>,
}

impl ColdStarts {
    pub(super) const ALWAYS: Self = Self { extra_usd: Decimal::ZERO, share: Decimal::ONE, life: None };

    pub(super) fn new(volume: &Volume, life: Duration, extra_usd: Decimal) -> Self {
        let share = cold_share(warm_share(volume, life));
        Self { extra_usd, share, life: volume.warm_share.is_none().then_some(life) }
    }

    /// What they add to the mean task.
    pub fn usd(&self) -> Decimal {
        self.extra_usd * self.share
    }

    /// The same at another volume.
    pub fn at(mut self, tasks_per_month: u64) -> Self {
        if let Some(life) = self.life {
            self.share = cold_share(chance_of_a_recent_task(tasks_per_month, life));
        }
        self
    }
}
