//! From one task to a month of them: cold starts, container reuse, the user's pauses, and the free hours.

use std::time::Duration;

use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;

use super::bill::container_cost;
use super::cold_starts::ColdStarts;
use super::containers::Containers;
use super::counts::{Counts, round_money};
use super::what_if::{cache_duration, cost_with_misses, found_a_warm_cache};
use crate::cost::catalog::PriceBook;
use crate::cost::meter::RequestUse;
use crate::scenario::{Cache, Volume};

/// What one task would use in production.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TaskUse {
    /// With the cold starts of the scenario's own volume; `None` if a model is unpriced.
    pub token_usd: Option<Decimal>,
    pub cold_starts: ColdStarts,
    pub fee_usd: Decimal,
    /// With the user's pauses billed.
    pub container_minutes: Decimal,
    pub minutes_without_pauses: Decimal,
}

impl TaskUse {
    /// Reprices a trial, whose `counts` are at list price, under the scenario's assumptions about production.
    pub fn of(book: &PriceBook, volume: &Volume, cache: Cache, requests: &[RequestUse], counts: &Counts) -> Self {
        let gap = volume.user_gap.map(|gap| gap.0).filter(|_| requests.last().is_some_and(|last| last.turn > 0));
        let tasks = Decimal::from(volume.tasks_per_container.max(1));
        let minutes = |gap: Duration| {
            // Some providers run scripts in no billed container.
            if counts.containers.is_zero() {
                return Decimal::ZERO;
            }
            let containers = Containers::with_gap(requests, gap);
            containers.spans().map(|span| (span * tasks).max(book.container.minimum_minutes) / tasks).sum()
        };
        let tokens = |as_cold: bool| match (gap, as_cold) {
            // Only a cache read can turn into a miss.
            _ if counts.cache_read_tokens.is_zero() => counts.token_cost_usd,
            (None, false) => counts.token_cost_usd,
            _ => cost_with_misses(book, requests, gap, as_cold).map(round_money),
        };
        let token_usd = tokens(cache == Cache::Cold && found_a_warm_cache(requests));
        let cold_starts = if cache == Cache::Cold {
            ColdStarts::ALWAYS
        } else {
            let extra_usd = tokens(true).zip(token_usd).map_or(Decimal::ZERO, |(cold, warm)| cold - warm);
            ColdStarts::new(volume, cache_duration(book, requests), extra_usd)
        };
        Self {
            token_usd: token_usd.map(|usd| round_money(usd + cold_starts.usd())),
            cold_starts,
            fee_usd: counts.fee_cost_usd.unwrap_or_default(),
            container_minutes: minutes(gap.unwrap_or_default()),
            minutes_without_pauses: minutes(Duration::ZERO),
        }
    }
}

/// A month of tasks, and the free container hours that are left for it.
#[derive(Clone, Copy, Debug)]
pub struct Month<'a> {
    book: &'a PriceBook,
    free_minutes: Decimal,
    pub tasks: u64,
}

impl<'a> Month<'a> {
    pub fn new(book: &'a PriceBook, tasks: u64, free_hours_used: u64) -> Self {
        let free_hours = (book.container.free_hours_per_month - Decimal::from(free_hours_used)).max(Decimal::ZERO);
        Self { book, free_minutes: free_hours * Decimal::from(60), tasks }
    }

    /// The same allowance, at another volume.
    pub fn at(self, tasks: u64) -> Self {
        Self { tasks, ..self }
    }

    /// An amount for one task, over the month.
    pub fn times(&self, each: Decimal) -> Decimal {
        round_money(each.saturating_mul(self.tasks.into()))
    }

    /// What the month's containers cost once the free hours are taken off.
    pub fn container_usd(&self, minutes_each: Decimal) -> Decimal {
        container_cost(self.book, (self.times(minutes_each) - self.free_minutes).max(Decimal::ZERO))
    }

    pub fn cost_usd(&self, task: &TaskUse) -> Option<Decimal> {
        let token_usd = task.token_usd? - task.cold_starts.usd() + task.cold_starts.at(self.tasks).usd();
        let usage = self.times(token_usd).saturating_add(self.times(task.fee_usd));
        Some(usage.saturating_add(self.container_usd(task.container_minutes)).normalize())
    }

    /// The most tasks that the free hours cover; `None` if a task bills no container time.
    pub fn free_hours_end_at(&self, minutes_each: Decimal) -> Option<u64> {
        self.free_minutes.checked_div(minutes_each)?.round_dp(6).floor().to_u64()
    }
}
