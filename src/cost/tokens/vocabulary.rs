//! Cuts a run of text into cl100k's tokens.

use std::hash::BuildHasher;
use std::sync::LazyLock;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

/// Merging is quadratic, so a longer run is cut here first. No token is longer.
const LONGEST_RUN: usize = 128;
const NO_TOKEN: u32 = u32::MAX;

/// The tokens in rank order, each after a byte that gives its length.
static LIST: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/cl100k"));

/// Where each token stands in the list, and its rank. A map keyed by slices would take three times the memory.
static TABLE: LazyLock<HashTable<(u32, u32)>> = LazyLock::new(|| {
    let starts = std::iter::successors(Some(0), |start| {
        Some(start + 1 + token_at(*start).len() as u32).filter(|next| (*next as usize) < LIST.len())
    });
    let hash = |(start, _): &(u32, u32)| FxBuildHasher.hash_one(token_at(*start));
    let mut table = HashTable::with_capacity(101_000);
    for entry in starts.zip(0..) {
        table.insert_unique(hash(&entry), entry, hash);
    }
    table
});

fn token_at(start: u32) -> &'static [u8] {
    &LIST[start as usize + 1..][..LIST[start as usize].into()]
}

fn find(bytes: &[u8]) -> Option<(&'static [u8], u32)> {
    let (start, rank) = TABLE.find(FxBuildHasher.hash_one(bytes), |(start, _)| token_at(*start) == bytes)?;
    Some((token_at(*start), *rank))
}

pub(super) fn is_token(text: &str) -> bool {
    find(text.as_bytes()).is_some()
}

/// Each token's bytes and rank.
pub(super) fn tokens(text: &str) -> Vec<(&'static [u8], u32)> {
    let mut tokens = Vec::new();
    for run in text.as_bytes().chunks(LONGEST_RUN) {
        match find(run) {
            Some(whole) => tokens.push(whole),
            None => tokens.extend(boundaries(run).windows(2).filter_map(|ends| find(&run[ends[0]..ends[1]]))),
        }
    }
    tokens
}

/// Byte-pair encoding: of all neighbours, the two that make the earliest token are joined, until none make one.
fn boundaries(run: &[u8]) -> Vec<usize> {
    let joined = |cuts: &[usize], at: usize| {
        cuts.get(at + 2).and_then(|end| find(&run[cuts[at]..*end])).map_or(NO_TOKEN, |(_, rank)| rank)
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
            let ranks: Vec<u32> = super::tokens(text).into_iter().map(|(_, rank)| rank).collect();
            assert_eq!(ranks, encoder.encode_via_backtracking(text.as_bytes()), "{text:?}");
        }
    }
}
