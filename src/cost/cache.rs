//! The rules of the prompt cache, for the simulator and for billing.

use std::time::Duration;

use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::meter::Tokens;
use crate::api::Provider;

/// How many positions a read searches, its breakpoint included.
const LOOKBACK: usize = 20;

/// A `cache_control` object.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
pub struct Marker {
    #[serde(default)]
    pub ttl: Life,
}

/// How long an entry lasts after the start of the last request that used it.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Deserialize)]
pub enum Life {
    #[default]
    #[serde(rename = "5m")]
    Short,
    #[serde(rename = "1h")]
    Long,
}

impl Life {
    pub fn at(self, provider: Provider) -> Duration {
        provider.cache_lives()[self as usize]
    }

    /// At Anthropic. No pause within a simulated task is long enough for another provider's to differ.
    pub fn micros(self) -> u64 {
        const LIVES: [Duration; 2] = Provider::Anthropic.cache_lives();
        LIVES[self as usize].as_secs() * 1_000_000
    }
}

/// A place in a prompt at which a cache entry can end.
#[derive(Clone, Copy, Debug, Default)]
pub struct Position {
    /// Identifies everything up to here.
    pub digest: u128,
    /// The tokens up to here.
    pub tokens: u64,
}

/// A marker, by the index of its position.
#[derive(Clone, Copy, Debug)]
pub struct Breakpoint {
    pub position: usize,
    pub life: Life,
}

/// One digest for two.
pub fn chain(first: u128, second: u128) -> u128 {
    const ODD: u128 = 0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835;
    (first.rotate_left(61) ^ second).wrapping_add(1).wrapping_mul(ODD)
}

#[derive(Debug, Default)]
pub struct PromptCache {
    entries: FxHashMap<u128, Entry>,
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
    pub fn keep_warm(&mut self, positions: &[Position], breakpoints: &[Breakpoint], minimum: u64) {
        for Breakpoint { position, life } in long_enough(|index| positions[index], breakpoints, minimum) {
            self.entries.insert(positions[*position].digest, Entry { life: *life, ends_us: u64::MAX });
        }
    }

    /// Sorts one pass's prompt into reads, writes and the rest, and stores what it writes. `at` gives the prompt's
    /// positions, of which only a few are looked at.
    pub fn pass(
        &mut self,
        at: impl Fn(usize) -> Position,
        prompt_tokens: u64,
        breakpoints: &[Breakpoint],
        minimum: u64,
        now_us: u64,
    ) -> Tokens {
        let breakpoints = long_enough(&at, breakpoints, minimum);
        if breakpoints.is_empty() {
            return Tokens { input: prompt_tokens, ..Tokens::default() };
        }
        let live = |position: usize| {
            let entry = self.entries.get(&at(position).digest).filter(|entry| entry.ends_us > now_us)?;
            Some(Breakpoint { position, life: entry.life })
        };
        // The latest breakpoint that finds an entry finds the longest.
        let hit = breakpoints.iter().rev().find_map(|end| (0..=end.position).rev().take(LOOKBACK).find_map(live));
        let read = hit.map_or(0, |hit| at(hit.position).tokens);
        let reach = |least: Life| {
            let last = breakpoints.iter().rfind(|breakpoint| breakpoint.life >= least);
            last.map_or(0, |last| at(last.position).tokens).max(read)
        };
        let (long, cached) = (reach(Life::Long), reach(Life::Short));

        for &Breakpoint { position, life } in breakpoints.iter().chain(&hit) {
            let entry = self.entries.entry(at(position).digest).or_insert(Entry { life, ends_us: 0 });
            *entry = Entry { life, ends_us: entry.ends_us.max(now_us.saturating_add(life.micros())) };
        }
        if self.entries.len() > self.sweep_at + 64 {
            self.entries.retain(|_, entry| entry.ends_us > now_us);
            self.sweep_at = 2 * self.entries.len();
        }
        Tokens {
            input: prompt_tokens - cached,
            cache_write_5m: cached - long,
            cache_write_1h: long - read,
            cache_read: read,
            output: 0,
        }
    }
}

/// A marker on a prefix under the minimum is silently ignored.
fn long_enough(at: impl Fn(usize) -> Position, breakpoints: &[Breakpoint], minimum: u64) -> &[Breakpoint] {
    &breakpoints[breakpoints.partition_point(|breakpoint| at(breakpoint.position).tokens < minimum)..]
}

/// The same tokens, if up to `missed` of the reads had found nothing and been written again.
pub fn with_miss(mut tokens: Tokens, missed: u64, life: Life) -> Tokens {
    let missed = missed.min(tokens.cache_read);
    tokens.cache_read -= missed;
    match life {
        Life::Short => tokens.cache_write_5m += missed,
        Life::Long => tokens.cache_write_1h += missed,
    }
    tokens
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A pass over blocks of 100 tokens: its reads, 1-hour writes, 5-minute writes and the rest.
    fn pass(cache: &mut PromptCache, blocks: u64, markers: &[(usize, Life)], minimum: u64, minute: u64) -> [u64; 4] {
        let at = |index: usize| Position { digest: index as u128, tokens: 100 * (index as u64 + 1) };
        let breakpoints: Vec<_> = markers.iter().map(|&(position, life)| Breakpoint { position, life }).collect();
        let tokens = cache.pass(at, 100 * blocks, &breakpoints, minimum, minute * 60_000_000);
        [tokens.cache_read, tokens.cache_write_1h, tokens.cache_write_5m, tokens.input]
    }

    #[test]
    fn a_hit_renews_an_entry_and_five_idle_minutes_end_it() {
        let mut cache = PromptCache::default();
        assert_eq!(
            [0, 4, 8, 13].map(|minute| pass(&mut cache, 3, &[(1, Life::Short)], 0, minute)),
            [[0, 0, 200, 100], [200, 0, 0, 100], [200, 0, 0, 100], [0, 0, 200, 100]]
        );
    }

    #[test]
    fn an_hour_entry_outlives_the_short_one_after_it() {
        let mut cache = PromptCache::default();
        assert_eq!(
            [0, 30].map(|minute| pass(&mut cache, 3, &[(0, Life::Long), (2, Life::Short)], 0, minute)),
            [[0, 100, 200, 0], [100, 0, 200, 0]]
        );
    }

    #[test]
    fn a_prefix_under_the_minimum_stays_uncached() {
        assert_eq!(pass(&mut PromptCache::default(), 3, &[(2, Life::Short)], 301, 0), [0, 0, 0, 300]);
    }

    #[test]
    fn a_read_looks_twenty_positions_back() {
        for (blocks, read) in [(20, 100), (21, 0)] {
            let mut cache = PromptCache::default();
            pass(&mut cache, 1, &[(0, Life::Short)], 0, 0);
            assert_eq!(pass(&mut cache, blocks, &[(blocks as usize - 1, Life::Short)], 0, 1)[0], read);
        }
    }
}
