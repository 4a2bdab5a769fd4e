//! How the model is taken to behave.

use indexmap::IndexMap;
use serde::Deserialize;

use crate::record::Case;
use crate::results::AssumptionRow;
use crate::scenario::{Assumed, Scenario};
use crate::util::problem::Result;

const SET_BY_SCENARIO: &str = "set by the scenario";

/// Declares each assumption once: its name, and the values that make sense for it.
macro_rules! assumptions {
    ($($name:ident: $allowed:expr,)*) => {
        /// The assumptions at one end of their ranges. `data/assumptions.yaml` says what each means.
        #[derive(Clone, Copy, Debug, Default)]
        pub(super) struct Behaviour {
            $(pub $name: f64,)*
        }

        impl Behaviour {
            fn from_fn(value: impl Fn(&str) -> f64) -> Self {
                Self { $($name: value(stringify!($name)),)* }
            }

            pub fn get(&self, name: &str) -> f64 {
                match name {
                    $(stringify!($name) => self.$name,)*
                    _ => unreachable!("there is no assumption {name}"),
                }
            }
        }

        fn allowed(name: &str) -> std::ops::RangeInclusive<f64> {
            match name {
                $(stringify!($name) => $allowed,)*
                _ => unreachable!("the data file names only the assumptions above"),
            }
        }
    };
}

assumptions! {
    extra_scripts: 0.0..=100.0,
    extra_scripts_documented: 0.0..=100.0,
    extra_scripts_simple: 0.0..=100.0,
    extra_script_length: 0.0..=100.0,
    peek_characters: 0.0..=1e6,
    sequential_share: 0.0..=1.0,
    extra_direct_passes: 0.0..=100.0,
    extra_searches: 0.0..=100.0,
    mixed_script_bytes: 0.0..=1e12,
    sifting: 0.0..=10.0,
    sifting_without_thinking: 0.0..=10.0,
    remark_tokens: 0.0..=1e5,
    answer_tokens: 0.0..=1e5,
    token_scale: 0.1..=10.0,
    pass_seconds: 0.0..=3600.0,
    output_token_ms: 0.0..=1000.0,
    resume_seconds: 0.0..=3600.0,
    container_start_seconds: 0.0..=3600.0,
}

/// How the model is taken to behave, as low, typical and high.
#[derive(Clone, Debug)]
pub struct Assumptions(IndexMap<String, Entry>);

#[derive(Clone, Debug, Deserialize)]
struct Entry {
    meaning: String,
    range: [f64; 3],
    source: String,
}

impl Default for Assumptions {
    fn default() -> Self {
        Self(serde_saphyr::from_str(include_str!("../../data/assumptions.yaml")).expect("a test reads the defaults"))
    }
}

impl Assumptions {
    /// The defaults, with the scenario's own `assumptions` over them.
    pub fn for_scenario(scenario: &Scenario) -> Result<Self> {
        let mut assumptions = Self::default();
        for (name, assumed) in &scenario.assumptions {
            let problem = |message: String| scenario.problem(&format!("assumptions.{name}"), message);
            let Some(entry) = assumptions.0.get_mut(name) else {
                let known = assumptions.0.keys().map(String::as_str);
                return Err(problem(format!("the simulator has no assumption `{name}`")).suggest(name, known));
            };
            let range = match *assumed {
                Assumed::Fixed(value) => [value; 3],
                Assumed::Range(range) => range,
            };
            let allowed = allowed(name);
            if !range.iter().all(|value| allowed.contains(value)) {
                return Err(problem(format!("`{name}` must be from {} to {}", allowed.start(), allowed.end())));
            }
            if !range.is_sorted() {
                return Err(
                    problem(format!("the values of `{name}` are out of order")).help("write [low, typical, high]")
                );
            }
            (entry.range, entry.source) = (range, SET_BY_SCENARIO.to_owned());
        }
        Ok(assumptions)
    }

    /// Each assumption with its meaning and source, for the report.
    pub fn rows(&self) -> Vec<AssumptionRow> {
        let row = |(name, entry): (&String, &Entry)| {
            let Entry { meaning, range: [low, typical, high], source } = entry.clone();
            AssumptionRow { name: name.clone(), meaning, low, typical, high, source }
        };
        self.0.iter().map(row).collect()
    }

    /// An assumption's low, typical and high values.
    pub(crate) fn range(&self, name: &str) -> [f64; 3] {
        self.0[name].range
    }

    pub(super) fn at(&self, case: Case) -> Behaviour {
        let end = match case {
            Case::Low => 0,
            Case::Typical => 1,
            Case::High => 2,
        };
        Behaviour::from_fn(|name| self.range(name)[end])
    }

    /// Takes a range from what was observed, unless the scenario set it.
    pub(super) fn refit(&mut self, name: &str, mut samples: Vec<f64>) {
        /// Fewer observations than this say little about the spread, so they can only widen a range.
        const ENOUGH: usize = 5;
        let (entry, allowed) = (&mut self.0[name], allowed(name));
        samples.retain(|sample| sample.is_finite());
        if samples.is_empty() || entry.source == SET_BY_SCENARIO {
            return;
        }
        samples.sort_by(f64::total_cmp);
        let [low, typical, high] = [0.1, 0.5, 0.9].map(|share| {
            let sample = samples[((samples.len() - 1) as f64 * share).round() as usize];
            (sample.clamp(*allowed.start(), *allowed.end()) * 1000.0).round() / 1000.0
        });
        entry.range = match samples.len() {
            ENOUGH.. => [low, typical, high],
            _ => [low.min(entry.range[0]), typical, high.max(entry.range[2])],
        };
        entry.source = format!("calibrated on this scenario's live trials (n = {})", samples.len());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_default_is_ordered_allowed_and_in_the_manual() {
        let manual = include_str!("../../docs/method/accuracy.md");
        for AssumptionRow { name, low, typical, high, .. } in Assumptions::default().rows() {
            let allowed = allowed(&name);
            assert!([*allowed.start(), low, typical, high, *allowed.end()].is_sorted(), "{name}");
            assert!(manual.contains(&format!("| `{name}` | {low}, {typical}, {high} |")), "{name}");
        }
    }
}
