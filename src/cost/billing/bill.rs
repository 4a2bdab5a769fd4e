//! Adds requests up, and prices them.

use std::collections::BTreeSet;
use std::ops::Range;

use rust_decimal::Decimal;

use super::containers::{Containers, minutes};
use super::counts::{Counts, round_money};
use super::rates::{TokenCost, price_as};
use crate::cost::catalog::PriceBook;
use crate::cost::meter::{RequestUse, Tokens};

/// Prices the requests of one trial.
pub fn price(book: &PriceBook, requests: &[RequestUse]) -> Counts {
    let mut bill = Bill::default();
    for request in requests {
        bill.add(book, request);
    }
    let first_token = requests.first().map_or(Some(0), |request| request.timing?.first_token_us);
    Counts { first_token_ms: first_token.map(millis), ..bill.counts(book) }
}

/// What container minutes cost at list price.
pub fn container_cost(book: &PriceBook, minutes: Decimal) -> Decimal {
    round_money(minutes.saturating_mul(book.container.usd_per_hour) / Decimal::from(60))
}

fn millis(micros: u64) -> Decimal {
    Decimal::from_i128_with_scale(micros.into(), 3).normalize()
}

/// The sums of further requests that differ from one request only in their tokens and times, and so have its rates.
#[derive(Default)]
pub struct Alike {
    requests: u64,
    tokens: Tokens,
    duration_us: u64,
}

impl Alike {
    /// The sizes, in tokens, at which such a request costs the same in a sum as by itself. No sum of them overflows.
    pub fn sizes(book: &PriceBook, request: &RequestUse) -> Range<u64> {
        let ([charge], None) = (&request.charges[..], &request.container) else { return 0..0 };
        let long_prompt = book.model(request.priced_as(book, charge)).and_then(|model| model.long_prompt);
        1..long_prompt.map_or(u32::MAX.into(), |long| long.over)
    }

    pub fn add(&mut self, tokens: Tokens, duration_us: u64) {
        self.requests += 1;
        self.tokens += tokens;
        self.duration_us = self.duration_us.saturating_add(duration_us);
    }
}

/// A running bill. Requests may be added in any order, and its size grows only with the containers.
#[derive(Clone, Debug, Default)]
pub struct Bill {
    quantities: Counts,
    cost: TokenCost,
    unpriced: BTreeSet<String>,
    containers: Containers,
    api_us: u64,
    tool_us: u64,
    untimed: bool,
    /// A request lacks its usage or its route, so the cost of tokens is unknown.
    is_open: bool,
}

impl Bill {
    pub fn add(&mut self, book: &PriceBook, request: &RequestUse) {
        self.add_with(book, request, &Alike::default());
    }

    /// Adds a request, and others like it.
    pub fn add_with(&mut self, book: &PriceBook, request: &RequestUse, others: &Alike) {
        let requests = 1 + others.requests;
        let (counts, calls) = (&mut self.quantities, request.calls);
        let add = |total: &mut Decimal, count: u64| {
            if count > 0 {
                *total += Decimal::from(count);
            }
        };
        let add_each = |total: &mut Decimal, count: u32| add(total, u64::from(count).saturating_mul(requests));
        add_each(&mut counts.requests, 1);
        add_each(&mut counts.passes, request.passes);
        add_each(&mut counts.direct_calls, calls.direct);
        add_each(&mut counts.code_calls, calls.from_code);
        add_each(&mut counts.server_tool_calls, calls.server);
        add_each(&mut counts.scripts, calls.scripts);
        add_each(&mut counts.wasted_passes, calls.failed_scripts);
        add_each(&mut counts.tool_errors, calls.errors);
        add_each(&mut counts.refused_writes, calls.refused_writes);
        add_each(&mut counts.unanswered_calls, calls.unanswered);
        add(&mut counts.web_searches, request.web_searches.saturating_mul(requests));
        for (index, charge) in request.charges.iter().enumerate() {
            let mut tokens = charge.tokens;
            tokens += others.tokens;
            add(&mut counts.input_tokens, tokens.input);
            add(&mut counts.cache_write_5m_tokens, tokens.cache_write_5m);
            add(&mut counts.cache_write_1h_tokens, tokens.cache_write_1h);
            add(&mut counts.cache_read_tokens, tokens.cache_read);
            add(&mut counts.output_tokens, tokens.output);
            match price_as(book, request, index, &tokens) {
                Some(cost) => self.cost += cost,
                None if request.lacks_region(book) => self.is_open = true,
                None => drop(self.unpriced.insert(request.priced_as(book, charge).to_owned())),
            }
        }
        let duration_us = request.timing.map_or(0, |timing| timing.duration_us);
        let has_container = request.has_container(book);
        if has_container && !request.waived {
            counts.worst_case_container_minutes +=
                minutes(duration_us).round_dp(12).max(book.container.minimum_minutes);
        }
        if has_container {
            self.containers.add(request);
        }
        self.is_open |= request.lacks_usage;
        self.untimed |= request.timing.is_none();
        self.api_us = self.api_us.saturating_add(duration_us).saturating_add(others.duration_us);
        self.tool_us = self.tool_us.saturating_add(request.tool_us.saturating_mul(requests));
    }

    /// Adds another bill, as if its requests had been added to this one.
    pub fn merge(&mut self, other: Self) {
        self.quantities.add(&other.quantities);
        self.cost += other.cost;
        self.unpriced.extend(other.unpriced);
        self.containers.merge(other.containers);
        self.untimed |= other.untimed;
        self.is_open |= other.is_open;
        self.api_us = self.api_us.saturating_add(other.api_us);
        self.tool_us = self.tool_us.saturating_add(other.tool_us);
    }

    /// The models for which the book lacks a rate that was needed.
    pub fn unpriced(&self) -> impl Iterator<Item = &str> {
        self.unpriced.iter().map(String::as_str)
    }

    /// The totals, with each component rounded once.
    pub fn counts(&self, book: &PriceBook) -> Counts {
        let quantities = &self.quantities;
        let billed: Decimal = self.containers.spans().map(|span| span.max(book.container.minimum_minutes)).sum();
        let priced = |cost: Decimal| (self.unpriced.is_empty() && !self.is_open).then(|| round_money(cost));
        let timed = |micros: u64| (!self.untimed).then(|| millis(micros));
        let mut counts = Counts {
            tool_calls: quantities.direct_calls + quantities.code_calls,
            containers: self.containers.count().into(),
            billed_container_minutes: billed.normalize(),
            worst_case_container_minutes: quantities.worst_case_container_minutes.max(billed).normalize(),
            latency_ms: timed(self.api_us.saturating_add(self.tool_us)),
            api_ms: timed(self.api_us),
            tool_ms: timed(self.tool_us),
            first_token_ms: None,
            input_cost_usd: priced(self.cost.input),
            cache_write_cost_usd: priced(self.cost.cache_write),
            cache_read_cost_usd: priced(self.cost.cache_read),
            output_cost_usd: priced(self.cost.output),
            container_cost_usd: Some(container_cost(book, billed)),
            fee_cost_usd: Some(round_money(quantities.web_searches.saturating_mul(book.web_search_usd))),
            ..quantities.clone()
        };
        counts.total_up();
        counts
    }
}
