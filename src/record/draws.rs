//! How a simulated figure varies with the assumptions.

use serde::{Deserialize, Serialize};

/// The figure under each draw of the assumptions, as a multiple of the typical one. Every arm has the same draws,
/// so the entries at one index can be compared.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Draws {
    /// The cost of tokens, when the shared prefix is found in the cache.
    #[serde(with = "one_line")]
    pub warm: Vec<f64>,
    /// The same, when it is not.
    #[serde(with = "one_line")]
    pub cold: Vec<f64>,
    /// The latency.
    #[serde(with = "one_line")]
    pub time: Vec<f64>,
    /// How many more containers a task starts than it typically does, as a model with the choice may. Empty if that
    /// is always none.
    #[serde(with = "one_line", default, skip_serializing_if = "Vec::is_empty")]
    pub more_containers: Vec<f64>,
}

impl Draws {
    /// Rounds the multiples as they are stored, so that a replay gives the very same figures.
    pub(crate) fn new(lists: [Vec<f64>; 4]) -> Self {
        let [warm, cold, time, mut more_containers]: [Vec<f64>; 4] =
            lists.map(|list| list.into_iter().map(|multiple| (multiple * 1e3).round() / 1e3).collect());
        if more_containers.iter().all(|more| *more == 0.0) {
            more_containers.clear();
        }
        Self { warm, cold, time, more_containers }
    }

    /// The draws of a mean over tasks. Each comes with its part of the typical warm cost, cold cost and time, and its weight.
    pub(crate) fn mean(tasks: &[(&Self, [f64; 4])]) -> Option<Self> {
        let count = tasks.first()?.0.warm.len();
        let mean = |part: usize, list: fn(&Self) -> &[f64]| {
            let whole: f64 = tasks.iter().map(|(_, parts)| parts[part]).sum();
            let at = |index: usize| {
                let sum: f64 =
                    tasks.iter().map(|(draws, parts)| list(draws).get(index).unwrap_or(&0.0) * parts[part]).sum();
                if whole > 0.0 { sum / whole } else { 1.0 }
            };
            (0..count).map(at).collect()
        };
        let is_whole = |draws: &Self| [&draws.warm, &draws.cold, &draws.time].iter().all(|list| list.len() == count);
        tasks.iter().all(|(draws, _)| is_whole(draws)).then(|| {
            Self::new([
                mean(0, |it| &it.warm),
                mean(1, |it| &it.cold),
                mean(2, |it| &it.time),
                mean(3, |it| &it.more_containers),
            ])
        })
    }
}

/// Numbers as one string, which takes one line of a file.
mod one_line {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(numbers: &[f64], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&numbers.iter().map(f64::to_string).collect::<Vec<_>>().join(" "))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<f64>, D::Error> {
        String::deserialize(deserializer)?
            .split_whitespace()
            .map(|word| word.parse().map_err(D::Error::custom))
            .collect()
    }
}
