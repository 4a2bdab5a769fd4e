//! Cuts a run of text into cl100k's tokens.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

/// Merging is quadratic, so a longer run is cut here first. No token is longer.
const LONGEST_RUN: usize = 128;
const NO_TOKEN: u32 = u32::MAX;

static RANKS: LazyLock<FxHashMap<&'static [u8], u32>> = LazyLock::new(|| {
    let mut list: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/cl100k"));
    let tokens = std::iter::from_fn(|| {
        let length = *list.split_off_first()?;
        list.split_off(..usize::from(length))
    });
    let mut ranks = FxHashMap::with_capacity_and_hasher(101_000, Default::default());
    ranks.extend(tokens.zip(0..));
    ranks
});

pub(super) fn is_token(text: &str) -> bool {
    RANKS.contains_key(text.as_bytes())
}

/// Each token's bytes and rank.
pub(super) fn tokens(text: &str) -> Vec<(&'static [u8], u32)> {
    let known = |bytes: &[u8]| RANKS.get_key_value(bytes).map(|(token, rank)| (*token, *rank));
    let mut tokens = Vec::new();
    for run in text.as_bytes().chunks(LONGEST_RUN) {
        match known(run) {
            Some(whole) => tokens.push(whole),
            None => tokens.extend(boundaries(run).windows(2).filter_map(|ends| known(&run[ends[0]..ends[1]]))),
        }
    }
    tokens
}

/// Byte-pair encoding: of all neighbours, the two that make the earliest token are joined, until none make one.
fn boundaries(run: &[u8]) -> Vec<usize> {
    let joined = |cuts: &[usize], at: usize| {
        cuts.get(at + 2).and_then(|end| RANKS.get(&run[cuts[at]..*end]).copied()).unwrap_or(NO_TOKEN)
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
        let words = include_str!("../../README.md").split_inclusive([' ', '\n']);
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
