//! How the model is taken to behave, and seeded draws from that.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use indexmap::IndexMap;
use serde::Deserialize;
use statrs::distribution::{ContinuousCDF, Normal};

use crate::results::AssumptionRow;
use crate::scenario::{Assumed, Scenario};
use crate::util::problem::Result;

/// How many draws a range and a chance rest on.
pub const DRAWS: usize = 200;

/// The 90th percentile of the standard normal distribution.
const DEVIATIONS_AT_AN_END: f64 = 1.281_551_565_544_600_4;

/// Declares each assumption once: its name, and the values that make sense for it.
macro_rules! assumptions {
    ($($name:ident: $allowed:expr,)*) => {
        /// One value for each assumption. `data/assumptions.yaml` says what each means.
        #[derive(Clone, Copy, Debug, Default, PartialEq)]
        pub struct Draw {
            $(pub $name: f64,)*
            /// Whether `output_token_ms` was set or measured, and so holds even where the price book has a speed.
            pub speed_is_known: bool,
        }

        /// The assumptions that a recording has settled.
        #[derive(Clone, Copy, Debug, Default)]
        pub(crate) struct Observed {
            $(pub $name: Option<f64>,)*
        }

        impl Draw {
            fn field(name: &str) -> fn(&mut Self) -> &mut f64 {
                match name {
                    $(stringify!($name) => |draw| &mut draw.$name,)*
                    _ => unreachable!("there is no assumption {name}"),
                }
            }

            /// This draw, with what was observed in place of what it assumes.
            pub(super) fn given(&self, observed: &Observed) -> Self {
                Self { $($name: observed.$name.unwrap_or(self.$name),)* ..*self }
            }
        }

        impl Observed {
            pub fn values(&self) -> impl Iterator<Item = (&'static str, f64)> {
                [$((stringify!($name), self.$name),)*].into_iter().filter_map(|(name, value)| Some((name, value?)))
            }
        }

        fn allowed(name: &str) -> RangeInclusive<f64> {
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
    script_length: 1.0..=100.0,
    script_logic_tokens: 0.0..=1e5,
    peek_characters: 0.0..=1e6,
    small_result_tokens: 0.0..=1e9,
    printed_share: 0.0..=1.0,
    sequential_share: 0.0..=1.0,
    calls_per_pass: 1.0..=1e6,
    extra_direct_passes: 0.0..=100.0,
    extra_searches: 0.0..=100.0,
    search_shares_pass: 0.0..=1.0,
    mixed_script_bytes: 0.0..=1e12,
    sifting: 0.0..=10.0,
    sifting_without_thinking: 0.0..=10.0,
    remark_tokens: 0.0..=1e5,
    answer_tokens: 0.0..=1e5,
    before_answer_tokens: 0.0..=1e5,
    token_scale: 0.1..=10.0,
    direct_error: 0.1..=10.0,
    script_error: 0.1..=10.0,
    pass_seconds: 0.0..=3600.0,
    output_token_ms: 0.0..=1000.0,
    resume_seconds: 0.0..=3600.0,
    container_start_seconds: 0.0..=3600.0,
    time_error: 0.1..=10.0,
}

/// How the model is taken to behave: the 10th percentile, the median and the 90th of each assumption.
#[derive(Clone, Debug)]
pub struct Assumptions(IndexMap<String, Entry>);

#[derive(Clone, Debug, Deserialize)]
struct Entry {
    meaning: String,
    range: [f64; 3],
    source: String,
    #[serde(default)]
    shape: Shape,
    #[serde(skip)]
    origin: SetBy,
}

/// How draws spread over a range.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Shape {
    /// Evenly on each side of the median, and never past an end.
    #[default]
    Even,
    /// The same, in whole steps from the median.
    Whole,
    /// As a log-normal factor, which passes each end once in ten.
    Factor,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum SetBy {
    #[default]
    Default,
    Scenario,
    Recording,
}

impl Entry {
    fn quantile(&self, share: f64) -> f64 {
        let [low, typical, high] = self.range;
        let end = if share < 0.5 { low } else { high };
        let towards_end = ((share - 0.5).abs() / 0.4).min(1.0);
        match self.shape {
            Shape::Even => typical + (end - typical) * towards_end,
            Shape::Whole => typical.round() + ((end.round() - typical.round()) * towards_end).trunc(),
            Shape::Factor => {
                let deviations = Normal::standard().inverse_cdf(share).abs();
                typical * (end / typical).powf(deviations / DEVIATIONS_AT_AN_END)
            }
        }
    }
}

impl Draw {
    /// Every default assumption at its median.
    pub fn usual() -> Self {
        static USUAL: LazyLock<Draw> = LazyLock::new(|| Assumptions::default().typical());
        *USUAL
    }
}

impl Default for Assumptions {
    fn default() -> Self {
        static DEFAULTS: LazyLock<Assumptions> =
            LazyLock::new(|| Assumptions(crate::util::yaml::built_in(include_str!("../../data/assumptions.yaml"))));
        DEFAULTS.clone()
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
            (entry.range, entry.source, entry.origin) = (range, "set by the scenario".to_owned(), SetBy::Scenario);
        }
        Ok(assumptions)
    }

    /// Each assumption with its meaning and source, for the report.
    pub fn rows(&self) -> Vec<AssumptionRow> {
        let row = |(name, entry): (&String, &Entry)| {
            let Entry { meaning, range: [low, typical, high], source, .. } = entry.clone();
            AssumptionRow { name: name.clone(), meaning, low, typical, high, source }
        };
        self.0.iter().map(row).collect()
    }

    /// An assumption's low, typical and high values.
    pub fn range(&self, name: &str) -> [f64; 3] {
        self.0[name].range
    }

    /// Every assumption at its median.
    pub fn typical(&self) -> Draw {
        let speed_is_known = self.0["output_token_ms"].origin != SetBy::Default;
        let mut draw = Draw { speed_is_known, ..Draw::default() };
        for (name, entry) in &self.0 {
            *Draw::field(name)(&mut draw) = entry.quantile(0.5);
        }
        draw
    }

    /// The same [`DRAWS`] draws on every call. Each assumption takes every percentile equally often, in an order
    /// that its name seeds, so that changing one leaves the draws of the others as they were.
    pub fn draws(&self) -> Vec<Draw> {
        let mut draws = vec![self.typical(); DRAWS];
        for (name, entry) in self.0.iter().filter(|(_, entry)| entry.range[0] < entry.range[2]) {
            let field = Draw::field(name);
            let mut ranks: Vec<u32> = (0..DRAWS as u32).collect();
            let seed = xxhash_rust::xxh3::xxh3_64(name.as_bytes());
            ranks.sort_by_cached_key(|rank| xxhash_rust::xxh3::xxh3_64_with_seed(&rank.to_le_bytes(), seed));
            for (draw, rank) in draws.iter_mut().zip(ranks) {
                *field(draw) = entry.quantile((f64::from(rank) + 0.5) / DRAWS as f64);
            }
        }
        draws
    }

    /// Takes a range from a recording, unless the scenario set it.
    pub fn refit(&mut self, name: &str, range: [f64; 3], source: String) {
        let (entry, allowed) = (&mut self.0[name], allowed(name));
        if entry.origin != SetBy::Scenario {
            let range = range.map(|value| (value.clamp(*allowed.start(), *allowed.end()) * 1000.0).round() / 1000.0);
            (entry.range, entry.source, entry.origin) = (range, source, SetBy::Recording);
        }
    }

    /// The names and ranges of those that were taken from a recording.
    pub fn refitted(&self) -> impl Iterator<Item = (&str, [f64; 3])> {
        let refitted = self.0.iter().filter(|(_, entry)| entry.origin == SetBy::Recording);
        refitted.map(|(name, entry)| (name.as_str(), entry.range))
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

    #[test]
    fn a_tenth_of_the_draws_reach_each_end_of_a_range() {
        let mut assumptions = Assumptions::default();
        assumptions.refit("extra_scripts", [1.0, 3.0, 5.0], String::new());
        assumptions.refit("script_error", [0.8, 1.0, 1.5], String::new());
        let draws = assumptions.draws();
        let count = |test: &dyn Fn(&Draw) -> bool| draws.iter().filter(|draw| test(draw)).count();
        let scripts = [1.0, 2.0, 3.0, 4.0, 5.0].map(|scripts| count(&|draw| draw.extra_scripts == scripts));
        assert_eq!(scripts, [20, 40, 80, 40, 20]);
        assert_eq!([count(&|draw| draw.script_error < 0.8), count(&|draw| draw.script_error > 1.5)], [20, 20]);
    }
}
