//! The same tokens, priced as if the cache had behaved otherwise.

use std::time::Duration;

use rust_decimal::Decimal;

use super::counts::sum;
use super::rates::price_as;
use crate::api::limits::USUAL_CACHE_MINIMUM;
use crate::cost::cache::{Breakpoint, Life, Position, PromptCache, with_miss};
use crate::cost::catalog::{Model, PriceBook};
use crate::cost::meter::{RequestUse, Tokens};
use crate::scenario::Cache;

/// The life of the entries that these requests wrote.
fn cache_life(requests: &[RequestUse]) -> Life {
    let mut charges = requests.iter().flat_map(|request| &request.charges);
    if charges.any(|charge| charge.tokens.cache_write_1h > 0) { Life::Long } else { Life::Short }
}

/// How long those entries last at the requests' provider.
pub(super) fn cache_duration(book: &PriceBook, requests: &[RequestUse]) -> Duration {
    let model = requests.iter().flat_map(|request| &request.charges).find_map(|charge| book.model(&charge.model));
    cache_life(requests).at(model.and_then(|model| model.provider).unwrap_or_default())
}

/// Prices each charge after `change` has altered its tokens. `change` gets the request's index too.
fn reprice(book: &PriceBook, requests: &[RequestUse], mut change: impl FnMut(usize, &mut Tokens)) -> Option<Decimal> {
    let charges =
        requests.iter().enumerate().flat_map(|(at, request)| (0..request.charges.len()).map(move |i| (at, i)));
    sum(charges.map(|(at, index)| {
        let mut tokens = requests[at].charges[index].tokens;
        change(at, &mut tokens);
        Some(price_as(book, &requests[at], index, &tokens)?.total())
    }))
}

/// What the first pass found in the cache. The later passes of its request read what it left there.
fn shared_prefix(requests: &[RequestUse]) -> u64 {
    let Some(first) = requests.first() else { return 0 };
    let reads: u64 = first.charges.iter().map(|charge| charge.tokens.cache_read).sum();
    reads.saturating_sub(first.prompt_by_pass().iter().rev().skip(1).sum())
}

/// The token cost with no caching at all.
pub fn no_cache_cost(book: &PriceBook, requests: &[RequestUse]) -> Option<Decimal> {
    reprice(book, requests, |_, tokens| {
        *tokens = Tokens { input: tokens.prompt(), output: tokens.output, ..Tokens::default() }
    })
}

/// The token cost with caching on and nothing cached at the start.
pub fn cold_cache_cost(book: &PriceBook, requests: &[RequestUse], recorded_with: Cache) -> Option<Decimal> {
    if recorded_with != Cache::None {
        return cost_with_misses(book, requests, None, true);
    }
    let (mut cache, mut positions) = (PromptCache::default(), Vec::<Position>::new());
    let (mut now_us, mut timed) = (0u64, 0);
    reprice(book, requests, |at, tokens| {
        for earlier in &requests[std::mem::replace(&mut timed, at)..at] {
            now_us = now_us.saturating_add(earlier.busy_us());
        }
        let request = &requests[at];
        let minimum = book.model(&request.charges[0].model).map_or(USUAL_CACHE_MINIMUM, Model::cache_minimum);
        let passes = if request.charges.len() == 1 { request.prompt_by_pass() } else { vec![tokens.prompt()] };
        // Each pass would have a breakpoint at its end, and begin as the one before, if it is no shorter.
        for prompt in passes {
            positions.retain(|earlier| earlier.tokens < prompt);
            positions.drain(..positions.len().saturating_sub(1));
            positions.push(Position { digest: prompt.into(), tokens: prompt });
            let end = Breakpoint { position: positions.len() - 1, life: Life::Short };
            let sorted = cache.pass(|index| positions[index], prompt, &[end], minimum, now_us);
            let read = sorted.cache_read.min(tokens.input);
            let written = sorted.cache_write_5m.min(tokens.input - read);
            tokens.input -= read + written;
            *tokens += Tokens { cache_read: read, cache_write_5m: written, ..Tokens::default() };
        }
    })
}

/// Whether a trial began with most of its prompt cached, by a warm arm or by production.
pub fn found_a_warm_cache(requests: &[RequestUse]) -> bool {
    let prompt = requests.first().and_then(|first| first.prompt_by_pass().first().copied());
    prompt.is_some_and(|prompt| shared_prefix(requests) > prompt / 2)
}

/// The token cost when the user takes `gap` to answer, so that the conversation may expire and be written again.
/// Other traffic keeps the shared prefix alive, unless the trial is priced `as_cold`.
pub(super) fn cost_with_misses(
    book: &PriceBook,
    requests: &[RequestUse],
    gap: Option<Duration>,
    as_cold: bool,
) -> Option<Decimal> {
    let mut shared = shared_prefix(requests);
    let life = cache_life(requests);
    let mut expired = vec![0; requests.len()];
    if let Some(first) = expired.first_mut().filter(|_| as_cold) {
        *first = std::mem::take(&mut shared);
    }
    let (mut context, mut since_cached) = (0u64, Duration::ZERO);
    for (at, request) in requests.iter().enumerate() {
        if at > 0
            && request.turn > requests[at - 1].turn
            && gap.is_some_and(|gap| since_cached + gap > cache_duration(book, requests))
        {
            expired[at] = context.saturating_sub(shared);
        }
        // The lifetime runs from the start of the last request that sampled.
        if let Some(last) = request.prompt_by_pass().last() {
            (context, since_cached) = (*last, Duration::ZERO);
        }
        since_cached += Duration::from_micros(request.busy_us());
    }
    reprice(book, requests, |at, tokens| {
        let missed = expired[at].min(tokens.cache_read);
        expired[at] -= missed;
        *tokens = with_miss(*tokens, missed, life);
    })
}

/// What the first pass's prompt cost over all passes. It leads every prompt, so it is the first to be cached.
pub fn fixed_prompt_cost(book: &PriceBook, requests: &[RequestUse]) -> Option<Decimal> {
    let first = requests.iter().find_map(|request| request.prompt_by_pass().first().copied()).unwrap_or(0);
    reprice(book, requests, |at, tokens| {
        let passes = if requests[at].charges.len() == 1 { requests[at].passes } else { 1 };
        let mut left = first.saturating_mul(passes.into());
        for class in [&mut tokens.cache_read, &mut tokens.cache_write_1h, &mut tokens.cache_write_5m, &mut tokens.input]
        {
            *class = left.min(*class);
            left -= *class;
        }
        tokens.output = 0;
    })
}
