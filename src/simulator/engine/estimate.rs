//! What a plan uses and costs under one request's settings.

use std::sync::Arc;

use super::counted::CountedPlan;
use super::counter::Memo;
use super::preamble::{Preamble, digest};
use super::walk::{Markers, WalkedRequest, walk};
use crate::api::{ApiError, Settings};
use crate::cost::cache::with_miss;
use crate::cost::catalog::PriceBook;
use crate::cost::meter::{RequestUse, planned};
use crate::simulator::assumptions::Draw;
use crate::simulator::plan::Plan;
use crate::util::decimal::float;

const MOST_PREAMBLES: usize = 256;
const MOST_COUNTS: usize = 1 << 19;

/// Makes estimates, and remembers the token counts that they share.
#[derive(Debug)]
pub struct Engine {
    book: Arc<PriceBook>,
    preambles: Memo<Result<Arc<Preamble>, ApiError>>,
    counts: Arc<Memo<u64>>,
}

impl Engine {
    pub fn new(book: Arc<PriceBook>) -> Self {
        Self { book, preambles: Memo::new(MOST_PREAMBLES), counts: Arc::new(Memo::new(MOST_COUNTS)) }
    }

    pub fn book(&self) -> &PriceBook {
        &self.book
    }

    /// Counts a request's settings. To cost many plans under them, keep this and use [`Estimate::new`].
    pub fn preamble(&self, settings: &Settings) -> Result<Arc<Preamble>, ApiError> {
        self.remembered(digest(settings), || Ok(settings.clone()))
    }

    /// The preamble of the settings that have this digest, which are read only the first time.
    pub(crate) fn remembered(
        &self,
        digest: u128,
        read: impl FnOnce() -> Result<Settings, ApiError>,
    ) -> Result<Arc<Preamble>, ApiError> {
        self.preambles.get(digest, || Preamble::new(read()?, &self.book, self.counts.clone()).map(Arc::new))
    }

    /// It fails only on a malformed cache marker or context edit. Whether the API accepts the settings is not checked.
    pub fn estimate(&self, settings: &Settings, plan: &Plan) -> Result<Estimate, ApiError> {
        Ok(Estimate::new(self.preamble(settings)?, plan))
    }
}

/// A plan under one request's settings, with every text counted. A draw then takes only arithmetic.
#[derive(Debug)]
pub struct Estimate {
    pub(crate) preamble: Arc<Preamble>,
    pub(crate) plan: CountedPlan,
}

/// What a whole conversation comes to under one draw.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Totals {
    /// The cost of its tokens if other tasks keep its marked prefix cached; `None` if the model is unpriced.
    pub warm_usd: Option<f64>,
    /// The same, if it finds nothing cached.
    pub cold_usd: Option<f64>,
    /// Billed time, with the minimum applied.
    pub container_minutes: f64,
    /// The time of the API and the tools, without the user's pauses.
    pub seconds: f64,
    /// The tools' part of that.
    pub tool_seconds: f64,
    /// False if it overflows the context window or `max_tokens`, or a tool is slower than a script waits.
    pub fits: bool,
}

impl Totals {
    /// The mean cost of the tokens, if this share of tasks finds the prefix cached.
    pub fn token_usd(&self, warm_share: f64) -> Option<f64> {
        Some(warm_share * self.warm_usd? + (1.0 - warm_share) * self.cold_usd?)
    }
}

impl std::ops::AddAssign for Totals {
    fn add_assign(&mut self, other: Self) {
        self.warm_usd = self.warm_usd.zip(other.warm_usd).map(|(own, other)| own + other);
        self.cold_usd = self.cold_usd.zip(other.cold_usd).map(|(own, other)| own + other);
        self.container_minutes += other.container_minutes;
        self.seconds += other.seconds;
        self.tool_seconds += other.tool_seconds;
        self.fits &= other.fits;
    }
}

impl Estimate {
    pub fn new(preamble: Arc<Preamble>, plan: &Plan) -> Self {
        Self { plan: CountedPlan::new(plan, &preamble), preamble }
    }

    pub(super) fn markers(&self) -> Markers {
        Markers { prefix: None, history: self.preamble.history_life }
    }

    /// Each request's usage and time. Under `warm`, other tasks keep the marked prefix cached.
    pub fn requests(&self, draw: &Draw, warm: bool) -> Vec<RequestUse> {
        self.requests_with(draw, self.markers(), warm)
    }

    pub(super) fn requests_with(&self, draw: &Draw, markers: Markers, warm: bool) -> Vec<RequestUse> {
        let mut requests = Vec::new();
        walk(&self.plan, &self.preamble, draw, (markers, warm), &mut |request| requests.push(self.metered(request)));
        requests
    }

    fn metered(&self, request: &WalkedRequest) -> RequestUse {
        RequestUse {
            turn: request.turn,
            passes: request.work.passes,
            first_pass_prompt: (request.work.passes > 1).then(|| request.first_pass.prompt()),
            container: request.in_container.then(String::new),
            calls: request.calls,
            timing: Some(request.timing),
            tool_us: request.tool_us,
            ..planned(&self.preamble.settings, request.tokens)
        }
    }

    pub fn totals(&self, draw: &Draw) -> Totals {
        self.totals_with(draw, self.markers())
    }

    pub(super) fn totals_with(&self, draw: &Draw, markers: Markers) -> Totals {
        let rates = &self.preamble.rates;
        let prefix_life = self.preamble.prefix.last_life().or(markers.prefix).unwrap_or_default();
        let mut totals = Totals { fits: true, ..Totals::default() };
        let (mut warm_usd, mut cold_start_usd, mut container_us) = (0.0, None, None);
        walk(&self.plan, &self.preamble, draw, (markers, true), &mut |request| {
            let usd = rates.usd(&request.tokens);
            warm_usd += usd;
            cold_start_usd.get_or_insert_with(|| {
                rates.usd(&with_miss(request.tokens, request.first_pass.cache_read, prefix_life)) - usd
            });
            if request.in_container {
                container_us.get_or_insert((request.timing.start_us, 0)).1 = request.timing.end_us();
            }
            totals.seconds += (request.timing.duration_us as f64 + request.tool_us as f64) / 1e6;
            totals.tool_seconds += request.tool_us as f64 / 1e6;
            totals.fits &= !request.fails;
        });
        if let Some((start, end)) = container_us {
            let minimum = float(self.preamble.book.container.minimum_minutes);
            totals.container_minutes = ((end - start) as f64 / 60e6).max(minimum);
        }
        let known = |usd: f64| (!usd.is_nan()).then_some(usd);
        Totals { warm_usd: known(warm_usd), cold_usd: known(warm_usd + cold_start_usd.unwrap_or(0.0)), ..totals }
    }
}
