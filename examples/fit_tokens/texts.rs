//! Fits the text features to reference counts.

use std::collections::BTreeSet;

use callcost::internals::cost::tokens::features::{self, Counter};
use serde_json::Value;

use crate::errors::Errors;
use crate::solve::{Row, Solver};

const SOLVER: Solver = Solver { stiffness: 0.002, outlier: 0.04 };

const KIND_FOLDS: usize = 16;

pub struct Sample {
    /// Such as `orders` for `orders/csv`: a kind's layouts share their words, so they are left out together.
    kind: String,
    /// The row of each generation.
    rows: [Row; 2],
}

struct Counts(Vec<usize>);

impl Counter for Counts {
    fn add(&mut self, feature: usize, count: usize) {
        self.0[feature] += count;
    }
}

impl Sample {
    pub fn read(line: &Value) -> Option<Self> {
        let mut counts = Counts(vec![0; features::COUNT]);
        features::count(line["text"].as_str()?, &mut counts);
        let actual = [line["tokens_to_4_6"].as_u64()?, line["tokens_from_4_7"].as_u64()?];
        let kind = line["kind"].as_str()?.split('/').next()?.to_owned();
        Some(Self { kind, rows: actual.map(|actual| Row::new(&counts.0, 0.0, actual)) })
    }
}

/// With no evidence, each of cl100k's tokens is one of Claude's, and so is each character of another script.
pub fn fit<'a>(samples: impl Iterator<Item = &'a Sample>, generation: usize) -> Vec<f64> {
    let prior: Vec<f64> = features::names().map(|name| f64::from(name.contains(".token"))).collect();
    SOLVER.fit(&samples.map(|sample| &sample.rows[generation]).collect::<Vec<_>>(), &prior)
}

/// Prints the errors on kinds that a fit saw nothing of, and then on new texts of the kinds that it saw.
pub fn validate(samples: &[Sample]) {
    let kinds: Vec<&String> = samples.iter().map(|sample| &sample.kind).collect::<BTreeSet<_>>().into_iter().collect();
    let fold_by_kind = |index: usize| kinds.partition_point(|kind| **kind < samples[index].kind) % KIND_FOLDS;
    cross_validate(samples, KIND_FOLDS, fold_by_kind).print("Text of a kind left out");
    cross_validate(samples, 3, |index| index % 3).print("New text of a known kind");
}

fn cross_validate(samples: &[Sample], folds: usize, fold_of: impl Fn(usize) -> usize) -> Errors {
    let mut errors = Errors::default();
    for (fold, generation) in (0..folds).flat_map(|fold| [(fold, 0), (fold, 1)]) {
        let (left_out, shown): (Vec<_>, Vec<_>) = (0..samples.len()).partition(|index| fold_of(*index) == fold);
        let weights = fit(shown.iter().map(|index| &samples[*index]), generation);
        for Sample { kind, rows } in left_out.iter().map(|index| &samples[*index]) {
            let group = format!("all {}", kind.split_once(':').map_or("others", |(group, _)| group));
            for name in [kind, &group, "all"] {
                errors.add(name, generation, rows[generation].error(&weights));
            }
        }
    }
    errors
}
