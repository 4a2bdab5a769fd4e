//! Container time. The API reports none, so it is derived from when each container was in use.

use std::collections::HashMap;
use std::time::Duration;

use rust_decimal::{Decimal, dec};

use crate::cost::meter::RequestUse;
use crate::record::Timing;

const MICROS_PER_MINUTE: Decimal = dec!(60_000_000);

/// Microseconds as minutes.
pub fn minutes(micros: u64) -> Decimal {
    Decimal::from(micros) / MICROS_PER_MINUTE
}

/// The containers that some requests used.
#[derive(Clone, Debug, Default)]
pub struct Containers {
    by_id: HashMap<String, Use>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Use {
    billed: bool,
    /// The first start and the last end among the billed requests that have timing.
    span: Option<(u64, u64)>,
}

impl Use {
    fn join(&mut self, other: Self) {
        self.billed |= other.billed;
        self.span = self.span.into_iter().chain(other.span).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
    }
}

impl Containers {
    /// The containers of one conversation as production would use them: without callcost's own waits and
    /// retries, and with the user pausing for `gap` before each turn after the first.
    pub fn with_gap(requests: &[RequestUse], gap: Duration) -> Self {
        let (mut containers, mut busy_us) = (Self::default(), 0u64);
        let gap_us = u64::try_from(gap.as_micros()).unwrap_or(u64::MAX);
        for request in requests {
            let start_us = busy_us.saturating_add(gap_us.saturating_mul(request.turn as u64));
            containers.add_at(request, request.timing.map(|timing| Timing { start_us, ..timing }));
            busy_us = busy_us.saturating_add(request.busy_us());
        }
        containers
    }

    pub fn add(&mut self, request: &RequestUse) {
        self.add_at(request, request.timing);
    }

    fn add_at(&mut self, request: &RequestUse, timing: Option<Timing>) {
        let Some(id) = &request.container else { return };
        let span = timing.filter(|_| !request.waived).map(|at| (at.start_us, at.end_us()));
        self.by_id.entry(id.clone()).or_default().join(Use { billed: !request.waived, span });
    }

    pub fn merge(&mut self, other: Self) {
        for (id, used) in other.by_id {
            self.by_id.entry(id).or_default().join(used);
        }
    }

    /// How many there were, waived ones included.
    pub fn count(&self) -> usize {
        self.by_id.len()
    }

    /// How long each billed container was in use, in minutes; 0 where that is not known.
    pub fn spans(&self) -> impl Iterator<Item = Decimal> {
        let billed = self.by_id.values().filter(|used| used.billed);
        billed.map(|used| minutes(used.span.map_or(0, |(start, end)| end - start)).round_dp(12))
    }
}
