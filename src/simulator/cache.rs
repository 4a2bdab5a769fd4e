//! The prompt cache, as the API runs it.

use std::collections::HashMap;

use serde::Deserialize;

use crate::cost::meter::Tokens;

/// How many positions a read searches, its breakpoint included.
const LOOKBACK: usize = 20;
const MINUTE_US: u64 = 60_000_000;

/// A `cache_control` object.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
pub(super) struct Marker {
    #[serde(default)]
    pub ttl: Life,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Deserialize)]
pub(super) enum Life {
    #[default]
    #[serde(rename = "5m")]
    Short,
    #[serde(rename = "1h")]
    Long,
}

impl Life {
    fn micros(self) -> u64 {
        match self {
            Self::Short => 5 * MINUTE_US,
            Self::Long => 60 * MINUTE_US,
        }
    }
}

/// A place in a prompt at which a cache entry can end.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Position {
    /// Identifies everything up to here.
    pub digest: u128,
    /// The tokens up to here.
    pub tokens: u64,
    pub marker: Option<Marker>,
}

#[derive(Debug, Default)]
pub(super) struct PromptCache {
    entries: HashMap<u128, Entry>,
    /// The size at which dead entries are next dropped.
    sweep_at: usize,
}

#[derive(Clone, Copy, Debug)]
struct Entry {
    life: Life,
    ends_us: u64,
}

impl PromptCache {
    /// Holds these breakpoints for good, as the other tasks of a busy service do.
    pub fn keep_warm(&mut self, positions: &[Position], minimum: u64) {
        for (position, life) in breakpoints(positions, minimum).map(|(index, life)| (positions[index], life)) {
            self.entries.insert(position.digest, Entry { life, ends_us: u64::MAX });
        }
    }

    /// Sorts one pass's prompt into reads, writes and the rest, and stores what it writes.
    pub fn pass(&mut self, positions: &[Position], minimum: u64, now_us: u64) -> Tokens {
        let breakpoints: Vec<_> = breakpoints(positions, minimum).collect();
        let is_live = |index: &usize| self.entries.get(&positions[*index].digest).is_some_and(|e| e.ends_us > now_us);
        let hit = breakpoints.iter().filter_map(|(end, _)| (0..=*end).rev().take(LOOKBACK).find(is_live)).max();
        let read = hit.map_or(0, |index| positions[index].tokens);
        let reach = |least: Life| {
            let last = breakpoints.iter().rfind(|(_, life)| *life >= least);
            last.map_or(0, |(index, _)| positions[*index].tokens).max(read)
        };
        let (long, cached) = (reach(Life::Long), reach(Life::Short));

        let renewed = hit.map(|index| (index, self.entries[&positions[index].digest].life));
        for (index, life) in breakpoints.iter().copied().chain(renewed) {
            let entry = self.entries.entry(positions[index].digest).or_insert(Entry { life, ends_us: 0 });
            *entry = Entry { life, ends_us: entry.ends_us.max(now_us.saturating_add(life.micros())) };
        }
        if self.entries.len() > self.sweep_at {
            self.entries.retain(|_, entry| entry.ends_us > now_us);
            self.sweep_at = 2 * self.entries.len() + 64;
        }
        Tokens {
            input: positions.last().map_or(0, |last| last.tokens) - cached,
            cache_write_5m: cached - long,
            cache_write_1h: long - read,
            cache_read: read,
            output: 0,
        }
    }
}

/// A marker on a prefix under the minimum is silently ignored.
fn breakpoints(positions: &[Position], minimum: u64) -> impl Iterator<Item = (usize, Life)> {
    let long_enough = positions.iter().enumerate().filter(move |(_, position)| position.tokens >= minimum);
    long_enough.filter_map(|(index, position)| Some((index, position.marker?.ttl)))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Blocks of 100 tokens, with markers at some of them.
    fn prompt(blocks: usize, markers: &[(usize, Life)]) -> Vec<Position> {
        let marker = |index| markers.iter().find(|(at, _)| *at == index).map(|(_, ttl)| Marker { ttl: *ttl });
        (0..blocks).map(|i| Position { digest: i as u128, tokens: 100 * (i as u64 + 1), marker: marker(i) }).collect()
    }

    fn classes(tokens: Tokens) -> [u64; 4] {
        [tokens.cache_read, tokens.cache_write_1h, tokens.cache_write_5m, tokens.input]
    }

    #[test]
    fn a_hit_renews_an_entry_and_five_idle_minutes_end_it() {
        let (mut cache, prompt) = (PromptCache::default(), prompt(3, &[(1, Life::Short)]));
        let mut at = |minute| classes(cache.pass(&prompt, 0, minute * MINUTE_US));
        assert_eq!(
            [at(0), at(4), at(8), at(13)],
            [[0, 0, 200, 100], [200, 0, 0, 100], [200, 0, 0, 100], [0, 0, 200, 100]]
        );
    }

    #[test]
    fn an_hour_entry_outlives_the_short_one_after_it() {
        let (mut cache, prompt) = (PromptCache::default(), prompt(3, &[(0, Life::Long), (2, Life::Short)]));
        assert_eq!(classes(cache.pass(&prompt, 0, 0)), [0, 100, 200, 0]);
        assert_eq!(classes(cache.pass(&prompt, 0, 30 * MINUTE_US)), [100, 0, 200, 0]);
    }

    #[test]
    fn a_prefix_under_the_minimum_stays_uncached() {
        assert_eq!(classes(PromptCache::default().pass(&prompt(3, &[(2, Life::Short)]), 301, 0)), [0, 0, 0, 300]);
    }

    #[test]
    fn a_read_looks_twenty_positions_back() {
        for (blocks, read) in [(20, 100), (21, 0)] {
            let mut cache = PromptCache::default();
            cache.pass(&prompt(1, &[(0, Life::Short)]), 0, 0);
            assert_eq!(cache.pass(&prompt(blocks, &[(blocks - 1, Life::Short)]), 0, 1).cache_read, read);
        }
    }
}
