//! Cuts a run of text into the tokens of a public vocabulary.

use super::slots::{EMPTY, places};

/// Merging is quadratic, so a longer run is cut here first. No token is longer.
const LONGEST_RUN: usize = 128;
const NO_TOKEN: u32 = u32::MAX;

/// What Claude's tokenizers are estimated from.
pub(super) static CL100K: Vocabulary = Vocabulary {
    list: include_bytes!(concat!(env!("OUT_DIR"), "/cl100k.list")),
    slots: include_bytes!(concat!(env!("OUT_DIR"), "/cl100k.slots")).as_chunks().0,
};

pub(super) static O200K: Vocabulary = Vocabulary {
    list: include_bytes!(concat!(env!("OUT_DIR"), "/o200k.list")),
    slots: include_bytes!(concat!(env!("OUT_DIR"), "/o200k.slots")).as_chunks().0,
};

/// It is read where the build script left it, so nothing has to be loaded.
pub(super) struct Vocabulary {
    /// Each token, after three bytes of its rank and one of its length.
    list: &'static [u8],
    /// Where in the list each token stands.
    slots: &'static [[u8; 4]],
}

impl Vocabulary {
    fn find(&self, bytes: &[u8]) -> Option<(&'static [u8], u32)> {
        for place in places(bytes, self.slots.len()) {
            let start = u32::from_le_bytes(self.slots[place]);
            if start == EMPTY {
                break;
            }
            let (&[low, middle, high, length], rest) = self.list[start as usize..].split_first_chunk()?;
            let token = &rest[..length.into()];
            if token == bytes {
                return Some((token, u32::from_le_bytes([low, middle, high, 0])));
            }
        }
        None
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
