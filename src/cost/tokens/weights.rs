//! The fitted weights of one tokenizer, and the estimate of a text that they give.

use std::cell::RefCell;
use std::sync::LazyLock;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::features::{self, Counter};
use super::o200k;
use super::parts::Part;
use super::runs::Run;
use crate::cost::catalog::Tokenizer;

const TABLE: &str = include_str!("../../../data/tokens.tsv");
const REMEMBERED_RUNS: usize = 1 << 14;

thread_local! {
    /// The hash and the tokens of recent runs. Results repeat their words, and a look-up is the slow step.
    static REMEMBERED: RefCell<Vec<(u64, f64)>> = RefCell::new(vec![(0, 0.0); REMEMBERED_RUNS]);
}

/// How many tokens each text feature and each [`Part`] stands for.
#[derive(Clone, Debug)]
pub struct Weights {
    pub tokenizer: Tokenizer,
    features: Vec<f64>,
    parts: Vec<f64>,
    /// Keeps the remembered runs of different weights apart.
    seed: u64,
}

impl Weights {
    /// Takes the weights in the order of [`Self::names`]. Those left off the end are zero.
    pub fn new(tokenizer: Tokenizer, mut weights: Vec<f64>) -> Self {
        let seed = weights.iter().fold(0, |seed, weight| xxh3_64_with_seed(&weight.to_le_bytes(), seed));
        weights.resize(features::COUNT + Part::ALL.len(), 0.0);
        Self { tokenizer, parts: weights.split_off(features::COUNT), features: weights, seed }
    }

    /// The weights that are compiled in.
    pub fn built_in(tokenizer: Tokenizer) -> &'static Self {
        static BOTH: LazyLock<[Weights; 2]> = LazyLock::new(|| {
            [(Tokenizer::To46, 1), (Tokenizer::From47, 2)].map(|(tokenizer, index)| {
                Weights::new(tokenizer, column(index).map(|cell| cell.parse().expect("a test reads them")).collect())
            })
        });
        static O200K: LazyLock<Weights> = LazyLock::new(|| Weights {
            parts: Part::ALL.iter().map(|part| o200k::size_of(*part)).collect(),
            ..Weights::new(Tokenizer::O200k, Vec::new())
        });
        match tokenizer {
            Tokenizer::To46 => &BOTH[0],
            Tokenizer::From47 => &BOTH[1],
            Tokenizer::O200k => &O200K,
        }
    }

    /// The names of the text features, then those of the parts.
    #[cfg(feature = "internals")]
    pub fn names() -> impl Iterator<Item = String> {
        features::names().chain(Part::ALL.iter().map(|part| format!("{part:?}")))
    }

    pub fn part(&self, part: Part) -> f64 {
        self.parts[part as usize]
    }

    /// The tokens of a text. All counting of text goes through here.
    pub fn text(&self, text: &str) -> f64 {
        if text.is_empty() {
            return 0.0;
        }
        if self.tokenizer == Tokenizer::O200k {
            return o200k::count(text) as f64;
        }
        REMEMBERED.with_borrow_mut(|remembered| {
            let mut sum = Sum { weights: self, remembered, tokens: 0.0 };
            features::count(text, &mut sum);
            sum.tokens.max(1.0)
        })
    }
}

/// The bytes in a token of English prose, for text that cannot be read.
pub fn bytes_per_token(tokenizer: Tokenizer) -> f64 {
    match tokenizer {
        Tokenizer::To46 => 4.3,
        Tokenizer::From47 => 3.0,
        Tokenizer::O200k => 4.6,
    }
}

fn column(index: usize) -> impl Iterator<Item = &'static str> {
    TABLE.lines().filter(|line| !line.starts_with('#')).filter_map(move |line| line.split('\t').nth(index))
}

struct Sum<'a> {
    weights: &'a Weights,
    remembered: &'a mut [(u64, f64)],
    tokens: f64,
}

impl Counter for Sum<'_> {
    fn add(&mut self, feature: usize, count: usize) {
        self.tokens += self.weights.features[feature] * count as f64;
    }

    fn add_run(&mut self, run: Run) {
        let hash = xxh3_64_with_seed(run.text.as_bytes(), self.weights.seed);
        let slot = &mut self.remembered[hash as usize % REMEMBERED_RUNS];
        if slot.0 != hash {
            let mut alone = Sum { weights: self.weights, remembered: &mut [], tokens: 0.0 };
            features::look_up(run, &mut alone);
            *slot = (hash, alone.tokens);
        }
        self.tokens += slot.1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_has_a_weight_of_zero_or_more_for_every_name() {
        assert!(column(0).eq(Weights::names()), "the features changed: run the fit_tokens example");
        assert!(column(1).chain(column(2)).all(|cell| cell.parse::<f64>().is_ok_and(|weight| weight >= 0.0)));
    }
}
