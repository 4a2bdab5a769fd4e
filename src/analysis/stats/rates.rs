//! Pass rates and their intervals.

use crate::results::{Bounds, Rate};

impl Rate {
    pub(crate) fn of(outcomes: impl Iterator<Item = bool>) -> Self {
        outcomes.fold(Self::default(), |rate, is_good| Self { good: rate.good + u32::from(is_good), all: rate.all + 1 })
    }

    pub(crate) fn share(self) -> f64 {
        f64::from(self.good) / f64::from(self.all.max(1))
    }

    /// Wilson's 95% interval.
    pub(crate) fn interval(self) -> Bounds {
        const Z: f64 = 1.959_964;
        let (share, count) = (self.share(), f64::from(self.all));
        let reach = Z * (share * (1.0 - share) / count + Z * Z / (4.0 * count * count)).sqrt();
        let bound = |reach: f64| ((share + Z * Z / (2.0 * count) + reach) / (1.0 + Z * Z / count)).clamp(0.0, 1.0);
        Bounds { low: bound(-reach), high: bound(reach) }
    }

    /// The least by which this rate exceeds another, at 95% (Newcombe 1998).
    pub(crate) fn least_lead_over(self, lower: Self) -> f64 {
        let (down, up) = (self.share() - self.interval().low, lower.interval().high - lower.share());
        self.share() - lower.share() - down.hypot(up)
    }
}

impl std::fmt::Display for Rate {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{}/{}", self.good, self.all)
    }
}
