//! Counts each distinct text once.

use std::sync::{Mutex, PoisonError};

use rustc_hash::FxHashMap;
use serde_json::Value;

use crate::api::Text;
use crate::cost::cache::chain;
use crate::cost::catalog::Tokenizer;
use crate::cost::tokens;

/// Remembers what took work to find out, by the digest of its input.
#[derive(Debug)]
pub struct Memo<T> {
    entries: Mutex<FxHashMap<u128, T>>,
    /// A server runs for days, so a memo that holds this many entries starts afresh.
    most: usize,
}

impl<T: Clone> Memo<T> {
    pub fn new(most: usize) -> Self {
        Self { entries: Mutex::default(), most }
    }

    pub fn get(&self, digest: u128, find: impl FnOnce() -> T) -> T {
        let entries = || self.entries.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = entries().get(&digest) {
            return known.clone();
        }
        let found = find();
        let mut entries = entries();
        if entries.len() >= self.most {
            entries.clear();
        }
        entries.insert(digest, found.clone());
        found
    }
}

/// Token counts for one tokenizer, from a memo that all share.
#[derive(Clone, Debug)]
pub struct Counter {
    pub tokenizer: Tokenizer,
    pub counts: std::sync::Arc<Memo<u64>>,
}

/// What a digest was counted as.
#[derive(Clone, Copy)]
enum As {
    Text,
    Block,
    ParallelBlock,
    Definition,
    DefinitionForCode,
}

impl Counter {
    fn count(&self, digest: u128, what: As, count: impl FnOnce() -> u64) -> u64 {
        self.counts.get(chain(chain(digest, self.tokenizer as u128), what as u128), count)
    }

    pub fn text(&self, text: &Text) -> u64 {
        self.count(text.digest(), As::Text, || tokens::text(self.tokenizer, text))
    }

    /// A content block. `parallel` if its message has several calls or results.
    pub fn block(&self, digest: u128, parallel: bool, block: impl FnOnce() -> Value) -> u64 {
        let what = if parallel { As::ParallelBlock } else { As::Block };
        self.count(digest, what, || tokens::block(self.tokenizer, &block(), parallel))
    }

    /// An entry of `tools`. `from_code` if only scripts can call it.
    pub fn definition(&self, digest: u128, from_code: bool, tool: impl FnOnce() -> Value) -> u64 {
        let what = if from_code { As::DefinitionForCode } else { As::Definition };
        self.count(digest, what, || tokens::definition(self.tokenizer, &tool(), from_code))
    }
}
