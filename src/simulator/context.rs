//! What the model reads, as token counts and cache positions.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, PoisonError};

use xxhash_rust::xxh3::xxh3_128;

use super::cache::{Marker, Position};

/// Remembers what took work to find out, by the digest of its input.
#[derive(Debug)]
pub(super) struct Memo<T>(Mutex<HashMap<u128, T>>);

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Clone> Memo<T> {
    /// A server runs for days, so a memo that holds `most` entries starts afresh.
    pub fn get(&self, digest: u128, most: usize, find: impl FnOnce() -> T) -> T {
        let entries = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = entries().get(&digest) {
            return known.clone();
        }
        let found = find();
        let mut entries = entries();
        if entries.len() >= most {
            entries.clear();
        }
        entries.insert(digest, found.clone());
        found
    }
}

/// One digest for two.
pub(super) fn chain(first: u128, second: u128) -> u128 {
    xxh3_128([first.to_le_bytes(), second.to_le_bytes()].as_flattened())
}

#[derive(Clone, Debug, Default)]
pub(super) struct Context {
    pub positions: Vec<Position>,
    pub role: String,
    last_kind: String,
    /// The deferred tools that a search has loaded.
    pub loaded: Arc<HashSet<String>>,
}

impl Context {
    pub fn tokens(&self) -> u64 {
        self.positions.last().map_or(0, |last| last.tokens)
    }

    /// Adds something of a known size. A run of tools, of calls or of results is one position.
    pub fn extend(&mut self, kind: &str, digest: u128, tokens: u64, marker: Option<Marker>) {
        let last = self.positions.last().copied().unwrap_or_default();
        if kind.starts_with("tool") && kind == self.last_kind && last.marker.is_none() {
            self.positions.pop();
        }
        self.positions.push(Position { digest: chain(last.digest, digest), tokens: last.tokens + tokens, marker });
        kind.clone_into(&mut self.last_kind);
    }

    /// Puts a breakpoint on the last block, unless it has one.
    pub fn mark_end(&mut self, marker: Marker) {
        if let Some(last) = self.positions.last_mut() {
            last.marker.get_or_insert(marker);
        }
    }

    pub fn markers(&self) -> impl Iterator<Item = Marker> {
        self.positions.iter().filter_map(|position| position.marker)
    }
}
