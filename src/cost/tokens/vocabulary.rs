//! Cuts a run of text into the tokens of a public vocabulary.

use std::hash::BuildHasher;
use std::sync::LazyLock;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

/// Merging is quadratic, so a longer run is cut here first. No token is longer.
const LONGEST_RUN: usize = 128;
const NO_TOKEN: u32 = u32::MAX;

/// What Claude's tokenizers are estimated from.
pub(super) static CL100K: LazyLock<Vocabulary> =
    LazyLock::new(|| Vocabulary::new(include_bytes!(concat!(env!("OUT_DIR"), "/cl100k")), 101_000));

pub(super) struct Vocabulary {
    /// The tokens in rank order, each after a byte that gives its length.
    list: &'static [u8],
    /// Where each token stands in the list, and its rank. A map keyed by slices would take three times the memory.
    table: HashTable<(u32, u32)>,
}

fn token_at(list: &'static [u8], start: u32) -> &'static [u8] {
    &list[start as usize + 1..][..list[start as usize].into()]
}

impl Vocabulary {
    pub fn new(list: &'static [u8], capacity: usize) -> Self {
        let starts = std::iter::successors(Some(0), |start| {
            Some(start + 1 + token_at(list, *start).len() as u32).filter(|next| (*next as usize) < list.len())
        });
        let hash = |(start, _): &(u32, u32)| FxBuildHasher.hash_one(token_at(list, *start));
        let mut table = HashTable::with_capacity(capacity);
        for entry in starts.zip(0..) {
            table.insert_unique(hash(&entry), entry, hash);
        }
        Self { list, table }
    }

    fn find(&self, bytes: &[u8]) -> Option<(&'static [u8], u32)> {
        let is_it = |(start, _): &(u32, u32)| token_at(self.list, *start) == bytes;
        let (start, rank) = self.table.find(FxBuildHasher.hash_one(bytes), is_it)?;
        Some((token_at(self.list, *start), *rank))
    }

    pub fn is_token(&self, text: &str) -> bool {
        self.find(text.as_bytes()).is_some()
    }

    /// Each token's bytes and rank.
    pub fn tokens(&self, text: &str) -> Vec<(&'static [u8], u32)> {
        let mut tokens = Vec::new();
        for run in text.as_bytes().chunks(LONGEST_RUN) {
            match self.find(run) {
                Some(whole) => tokens.push(whole),
                None => {
                    tokens.extend(self.boundaries(run).windows(2).filter_map(|ends| self.find(&run[ends[0]..ends[1]])))
                }
            }
        }
        tokens
    }

    /// Byte-pair encoding: of all neighbours, the two that make the earliest token are joined, until none make one.
    fn boundaries(&self, run: &[u8]) -> Vec<usize> {
        let joined = |cuts: &[usize], at: usize| {
            cuts.get(at + 2).and_then(|end| self.find(&run[cuts[at]..*end])).map_or(NO_TOKEN, |(_, rank)| rank)
        };
        let mut cuts: Vec<usize> = (0..=run.len()).collect();
        let mut ranks: Vec<u32> = (0..run.len()).map(|at| joined(&cuts, at)).collect();
        while let Some(earliest) = ranks.iter().copied().min().filter(|rank| *rank != NO_TOKEN) {
            let at = ranks.iter().position(|rank| *rank == earliest).unwrap_or_default();
            cuts.remove(at + 1);
            ranks.remove(at + 1);
            let before = at.saturating_sub(1);
            (ranks[before], ranks[at]) = (joined(&cuts, before), joined(&cuts, at));
        }
        cuts
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_cuts_as_the_reference_encoder_does() {
        let encoder = &bpe_openai::cl100k_base().bpe;
        let words = include_str!("../../../README.md").split_inclusive([' ', '\n']);
        for text in words.chain([
            " Donaudampfschifffahrt",
            "привет",
            "日本語のテキスト",
            "aaaaaaaaaaaaaaaaaaaaa",
            "\"}]},{\"",
            "",
        ]) {
            let ranks: Vec<u32> = super::CL100K.tokens(text).into_iter().map(|(_, rank)| rank).collect();
            assert_eq!(ranks, encoder.encode_via_backtracking(text.as_bytes()), "{text:?}");
        }
    }
}
