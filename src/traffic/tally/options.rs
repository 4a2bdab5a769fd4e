//! What a tally is asked for.

use jiff::Timestamp;

use crate::results::By;

/// What [`tally`](super::tally) is to work out besides the totals.
#[derive(Clone, Debug, Default)]
pub struct TallyOptions {
    /// Estimate what the conversations would cost with programmatic calling.
    pub what_if: bool,
    /// Group the cost by these together. [`By::Tool`] makes a list of its own.
    pub by: Vec<By>,
    /// Count only the requests that began in this period.
    pub period: Period,
    /// List every request in [`Tally::requests`](crate::results::Tally::requests).
    pub list_requests: bool,
}

/// A stretch of time, which may be open at either end.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Period {
    /// Its first moment.
    pub since: Option<Timestamp>,
    /// Its last moment.
    pub until: Option<Timestamp>,
}

impl Period {
    /// Whether a moment, in microseconds since 1970, is in it; `None` if that takes a time that is not known.
    pub(super) fn holds(&self, moment_us: Option<i64>) -> Option<bool> {
        if *self == Self::default() {
            return Some(true);
        }
        let first = self.since.map_or(i64::MIN, Timestamp::as_microsecond);
        Some((first..=self.until.map_or(i64::MAX, Timestamp::as_microsecond)).contains(&moment_us?))
    }
}
