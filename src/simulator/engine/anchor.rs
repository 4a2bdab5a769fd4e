//! Ties an estimate to real usage: what was recorded is not estimated, and only a difference is simulated.

use super::behaviour::route;
use super::estimate::{Estimate, Totals};
use super::pass::{scaled, times};
use super::walk::Markers;
use crate::cost::billing;
use crate::cost::cache::Life;
use crate::cost::catalog::PriceBook;
use crate::cost::meter::{RequestUse, Tokens};
use crate::record::Timing;
use crate::simulator::assumptions::{Draw, Observed};
use crate::util::decimal::float;

/// Output beyond this share of the results is put down to the answer. The most that was published is 0.22.
const MOST_SIFTING: f64 = 0.25;
/// A recording that is further than this from the count holds something that the plan does not.
const MOST_SCALE: f64 = 2.0;

/// A recorded conversation beside the simulation of it.
#[derive(Debug)]
pub struct Anchor {
    baseline: Estimate,
    /// What the recording shows of the assumptions.
    pub(crate) observed: Observed,
    /// The tokens of the results that the model read.
    pub(crate) sifted: f64,
    markers: Markers,
    was_warm: bool,
    simulated: Totals,
    /// The recorded tokens at the standard rates of the request's model.
    recorded_usd: f64,
    /// The recorded bill over that, which a batch or a region moves; `None` if it is unpriced.
    rate_factor: Option<f64>,
    recorded_seconds: Option<f64>,
}

fn tokens_of<'a>(requests: impl IntoIterator<Item = &'a RequestUse>) -> Tokens {
    let mut total = Tokens::default();
    for charge in requests.into_iter().flat_map(|request| &request.charges) {
        total += charge.tokens;
    }
    total
}

/// A simulated figure, moved by what the simulation missed of the recorded one. A saving shrinks the miss with
/// the rest, so that nothing comes out below zero.
fn shifted(changed: f64, simulated: f64, recorded: f64) -> f64 {
    if changed < simulated { changed * recorded / simulated } else { changed + recorded - simulated }
}

impl Anchor {
    /// `baseline` is the recorded plan under the recorded settings, and `recorded` what its requests used.
    pub fn new(baseline: Estimate, recorded: &[RequestUse]) -> Self {
        let markers = recorded_markers(&baseline, recorded);
        let first = tokens_of(recorded.first());
        // Where nothing was long enough to cache, a longer prefix is taken to be shared.
        let was_warm = first.cache_read > 0 || first.input == first.prompt();
        let typical = Draw::usual();
        let (observed, sifted) = observe(&baseline, recorded, &typical);
        let charges = recorded.iter().flat_map(|request| &request.charges);
        let recorded_usd: f64 = charges.map(|charge| baseline.preamble.rates.usd(&charge.tokens)).sum();
        let counts = billing::price(&baseline.preamble.book, recorded);
        let factor = |billed: f64| if recorded_usd == 0.0 { 1.0 } else { billed / recorded_usd };
        Self {
            simulated: baseline.totals_with(&typical.given(&observed), markers),
            rate_factor: counts.token_cost_usd.map(float).map(factor).filter(|factor| factor.is_finite()),
            recorded_seconds: counts.latency_ms.map(|ms| float(ms) / 1000.0),
            baseline,
            observed,
            sifted,
            markers,
            was_warm,
            recorded_usd,
        }
    }

    /// 1 if the recording found its prefix cached, and 0 if it wrote it.
    pub fn warm_share(&self) -> f64 {
        f64::from(self.was_warm)
    }

    /// Whether the recording cached its tools and system prompt, and not its history.
    pub fn caches_only_the_prefix(&self) -> bool {
        self.markers.prefix.is_some() && self.markers.history.is_none()
    }

    /// The recorded tokens over those that were counted.
    pub fn token_scale(&self) -> f64 {
        self.observed.token_scale.unwrap_or(1.0)
    }

    pub fn caches_for_an_hour(&self) -> bool {
        self.markers.prefix.or(self.markers.history) == Some(Life::Long)
    }

    /// The recorded bill and time, with the simulated difference that `changed` makes to them.
    pub fn totals(&self, changed: &Estimate, draw: &Draw) -> Totals {
        let totals = changed.totals_with(&draw.given(&self.observed), self.markers_of(changed));
        let usd = |usd: Option<f64>| {
            let (now, before) = (totals.token_usd(self.warm_share())?, self.simulated.token_usd(self.warm_share())?);
            Some((usd? + shifted(now, before, self.recorded_usd) - now).max(0.0) * self.rate_factor?)
        };
        let seconds = self.recorded_seconds.map(|recorded| shifted(totals.seconds, self.simulated.seconds, recorded));
        Totals {
            warm_usd: usd(totals.warm_usd),
            cold_usd: usd(totals.cold_usd),
            seconds: seconds.unwrap_or(totals.seconds),
            ..totals
        }
    }

    /// The simulated requests of `changed`, scaled so that they come to those totals.
    pub fn requests(&self, changed: &Estimate, draw: &Draw) -> Vec<RequestUse> {
        let markers = self.markers_of(changed);
        // Other caching is costed with its prefix cached, since a forecast adds the cold starts.
        let warm = self.was_warm || self.changes_caching(changed);
        let mut requests = changed.requests_with(&draw.given(&self.observed), markers, warm);
        let totals = self.totals(changed, draw);
        scale_to(&changed.preamble.book, &mut requests, if warm { totals.warm_usd } else { totals.cold_usd });
        let stretch = totals.seconds * 1e6 / requests.iter().map(RequestUse::busy_us).sum::<u64>().max(1) as f64;
        for request in &mut requests {
            request.tool_us = times(request.tool_us, stretch);
            if let Some(Timing { start_us, duration_us, .. }) = &mut request.timing {
                (*start_us, *duration_us) = (times(*start_us, stretch), times(*duration_us, stretch));
            }
        }
        requests
    }

    /// Whether `changed` uses the very tokens of the recorded conversation, as with a limit that is never reached.
    pub fn is_unmoved_by(&self, changed: &Estimate, draw: &Draw) -> bool {
        let totals = changed.totals_with(&draw.given(&self.observed), self.markers_of(changed));
        changed.preamble.settings.model == self.baseline.preamble.settings.model
            && totals.warm_usd.is_some()
            && (totals.warm_usd, totals.cold_usd) == (self.simulated.warm_usd, self.simulated.cold_usd)
    }

    fn changes_caching(&self, changed: &Estimate) -> bool {
        let caching = |estimate: &Estimate| (estimate.markers(), estimate.preamble.prefix.last_life());
        caching(changed) != caching(&self.baseline)
    }

    /// The recorded markers hold, unless the change is to the caching itself.
    fn markers_of(&self, changed: &Estimate) -> Markers {
        if self.changes_caching(changed) { changed.markers() } else { self.markers }
    }

    /// How much this conversation counts in the mean of an observed assumption.
    pub(crate) fn weight(&self, assumption: &str) -> f64 {
        match assumption {
            "sifting" | "sifting_without_thinking" => self.sifted,
            "token_scale" if self.recorded_usd.is_finite() => self.recorded_usd,
            _ => 1.0,
        }
    }
}

/// Scales every count of tokens alike, so that together they cost `usd`. If either cost is unknown, they stay.
pub fn scale_to(book: &PriceBook, requests: &mut [RequestUse], usd: Option<f64>) {
    let unscaled = billing::price(book, requests).token_cost_usd.map(float).filter(|usd| *usd > 0.0);
    let Some(factor) = usd.zip(unscaled).map(|(usd, unscaled)| usd / unscaled) else { return };
    for request in requests {
        request.first_pass_prompt = request.first_pass_prompt.map(|tokens| times(tokens, factor));
        for charge in &mut request.charges {
            charge.tokens = scaled(charge.tokens, factor);
        }
    }
}

/// Markers on messages are no part of the settings, and some logs keep none, so the usage has to show them.
fn recorded_markers(baseline: &Estimate, recorded: &[RequestUse]) -> Markers {
    let (first, all) = (tokens_of(recorded.first()), tokens_of(recorded));
    if all.input == all.prompt() {
        return baseline.markers();
    }
    let life = if all.cache_write_1h > 0 { Life::Long } else { Life::Short };
    let last = tokens_of(recorded.iter().rfind(|request| request.passes > 0));
    let opening = baseline.plan.turns.first().map_or(0, |turn| turn.prompt);
    let caches_history = last.input <= (last.prompt().saturating_sub(first.prompt()) + opening) / 2;
    Markers {
        prefix: (first.cache_read > 0 || !caches_history).then_some(life),
        history: baseline.markers().history.or(caches_history.then_some(life)),
    }
}

/// The assumptions under which the simulation makes the recorded passes and tokens, and the tokens that it sifts.
fn observe(baseline: &Estimate, recorded: &[RequestUse], typical: &Draw) -> (Observed, f64) {
    let mut observed = shape(baseline, recorded, typical);
    let (real, turns) = (tokens_of(recorded), baseline.plan.turns.len().max(1) as f64);
    let simulate = |observed: &Observed| baseline.requests(&typical.given(observed), false);

    let silent =
        Observed { remark_tokens: Some(0.0), before_answer_tokens: Some(0.0), answer_tokens: Some(0.0), ..observed };
    let sifting_at = |share| Observed { sifting: Some(share), sifting_without_thinking: Some(share), ..silent };
    let least = simulate(&sifting_at(0.0));
    let written = tokens_of(&least).output as f64;
    let sifted = (tokens_of(&simulate(&sifting_at(0.1))).output as f64 - written) / 0.1;
    let calling_passes = (least.iter().map(|request| f64::from(request.passes)).sum::<f64>() - turns).max(0.0);

    // The output depends on the scale, and later prompts hold the output, so a few rounds settle both.
    let mut scale = 1.0;
    for _ in 0..3 {
        let surplus = (real.output as f64 / scale - written).max(0.0);
        // Nothing has been read before the first pass, so all that it adds is a remark or a thought.
        let opening = tokens_of(recorded.first()).output as f64 / scale - tokens_of(least.first()).output as f64;
        let remark = opening.clamp(0.0, surplus / (calling_passes + turns));
        let sifting = ((surplus - remark * (calling_passes + turns)) / sifted.max(1.0)).clamp(0.0, MOST_SIFTING);
        let before_answer = ((surplus - remark * calling_passes - sifting * sifted) / turns).max(0.0);
        (observed.remark_tokens, observed.before_answer_tokens) = (Some(remark), Some(before_answer));
        (observed.answer_tokens, observed.token_scale) = (Some(before_answer), Some(1.0));
        (observed.sifting, observed.sifting_without_thinking) = (Some(sifting), Some(sifting));
        let counted = tokens_of(&simulate(&observed)).prompt().max(1) as f64;
        scale = (real.prompt() as f64 / counted).clamp(1.0 / MOST_SCALE, MOST_SCALE);
    }
    (Observed { token_scale: Some(scale), ..observed }, sifted)
}

/// The recorded plan already holds every pass and call that the model made, so none is added to it.
fn shape(baseline: &Estimate, recorded: &[RequestUse], typical: &Draw) -> Observed {
    let largest_batch = recorded.iter().map(|request| request.calls.direct).max().unwrap_or(0);
    let mut observed = Observed {
        calls_per_pass: Some(f64::from(largest_batch).max(typical.calls_per_pass)),
        extra_direct_passes: Some(0.0),
        direct_error: Some(1.0),
        token_scale: Some(1.0),
        ..Observed::default()
    };
    if recorded.iter().any(|request| request.calls.server > 0) {
        observed.extra_searches = Some(0.0);
        observed.search_shares_pass = Some(f64::from(recorded.iter().all(|request| request.passes < 2)));
    }
    let scripts = f64::from(recorded.iter().map(|request| request.calls.scripts).sum::<u32>());
    if baseline.plan.turns.iter().any(|turn| !turn.routes[1].scripted.is_empty()) {
        observed.mixed_script_bytes = Some(if scripts > 0.0 { 0.0 } else { 1e12 });
    }
    let draw = typical.given(&observed);
    let stretches = |turn| route(turn, &draw).stretches.iter().filter(|stretch| stretch.from_code).count();
    let needed: Vec<usize> = baseline.plan.turns.iter().map(stretches).filter(|count| *count > 0).collect();
    if needed.is_empty() {
        return observed;
    }
    let extra = Some(((scripts - needed.iter().sum::<usize>() as f64) / needed.len() as f64).max(0.0).round());
    Observed {
        extra_scripts: extra,
        extra_scripts_documented: extra,
        extra_scripts_simple: extra,
        extra_script_length: Some(typical.extra_script_length),
        script_length: Some(1.0),
        script_logic_tokens: Some(typical.script_logic_tokens),
        peek_characters: Some(typical.peek_characters),
        small_result_tokens: Some(0.0),
        printed_share: Some(typical.printed_share),
        sequential_share: Some(0.0),
        script_error: Some(1.0),
        ..observed
    }
}
