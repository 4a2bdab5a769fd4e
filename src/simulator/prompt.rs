//! What the model reads, as token counts and cache positions.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, PoisonError};

use serde_json::Value;
use xxhash_rust::xxh3::xxh3_128;

use super::cache::{Marker, Position};
use super::request::Part;
use super::setup::Setup;
use crate::cost::tokens;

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

/// Stands for output that the simulator bills without inventing its words. Later passes read it at that size.
pub(super) fn stand_in(tokens: u64) -> String {
    format!("[simulated: {tokens} tokens]")
}

fn stand_in_size(part: &Part) -> Option<u64> {
    let text = part.signature.as_ref().or(part.text.as_ref())?;
    text.strip_prefix("[simulated: ")?.strip_suffix(" tokens]")?.parse::<u32>().ok().map(u64::from)
}

#[derive(Clone, Debug, Default)]
pub(super) struct Prompt {
    pub positions: Vec<Position>,
    role: String,
    last_kind: String,
    /// The deferred tools that a search has loaded.
    loaded: Arc<HashSet<String>>,
}

impl Prompt {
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

    /// Adds a block of a message, and gives the block's own tokens.
    pub fn add(&mut self, setup: &Setup, role: &str, part: &Part, parallel: bool) -> u64 {
        const MOST_BLOCKS: usize = 1 << 20;
        let digest = part.digest();
        let count = || tokens::block(setup.tokenizer, &part.value(), parallel);
        let counted =
            || setup.counts.get(chain(digest, setup.tokenizer as u128 * 2 + u128::from(parallel)), MOST_BLOCKS, count);
        let own = stand_in_size(part).unwrap_or_else(counted);
        let mut size = own;
        if role != self.role {
            size += tokens::message_framing(setup.tokenizer);
            role.clone_into(&mut self.role);
        }
        for name in references(part) {
            if let Some(tool) = setup.tools.get(&name).filter(|tool| tool.deferred)
                && Arc::make_mut(&mut self.loaded).insert(name)
            {
                size += tool.tokens(setup.tokenizer);
            }
        }
        self.extend(&part.kind, digest, size, part.cache_control);
        own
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

/// The tools that a search found.
pub(super) fn references(part: &Part) -> Vec<String> {
    if part.kind != "tool_search_tool_result" {
        return Vec::new();
    }
    let name = |reference: &Value| reference["tool_name"].as_str().map(str::to_owned);
    part.value()["content"]["tool_references"].as_array().into_iter().flatten().filter_map(name).collect()
}
