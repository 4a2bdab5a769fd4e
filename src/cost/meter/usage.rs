//! What one request used. Results store these counts, so that they can be priced again.

use serde::{Deserialize, Serialize};

use crate::api::Usage;
use crate::record::Timing;

/// The region of a cloud platform's response that was logged without its route.
pub const UNRECORDED_REGION: &str = "unrecorded";

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Tokens by class. The classes are disjoint.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tokens {
    pub input: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub cache_write_5m: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub cache_write_1h: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub cache_read: u64,
    pub output: u64,
}

impl Tokens {
    pub fn of(usage: &Usage) -> Self {
        let split = usage.cache_creation.unwrap_or_default();
        let (short, long) =
            (split.ephemeral_5m_input_tokens.unwrap_or(0), split.ephemeral_1h_input_tokens.unwrap_or(0));
        // A stream's split describes only its first pass, and what the server writes later is always 5m.
        let writes = usage.cache_creation_input_tokens.unwrap_or(short.saturating_add(long));
        Self {
            input: usage.input_tokens.unwrap_or(0),
            cache_write_5m: writes.saturating_sub(long),
            cache_write_1h: long.min(writes),
            cache_read: usage.cache_read_input_tokens.unwrap_or(0),
            output: usage.output_tokens.unwrap_or(0),
        }
    }

    /// Every class but output.
    pub fn prompt(&self) -> u64 {
        [self.input, self.cache_write_5m, self.cache_write_1h, self.cache_read].into_iter().fold(0, u64::saturating_add)
    }
}

impl std::ops::AddAssign for Tokens {
    fn add_assign(&mut self, other: Self) {
        self.input = self.input.saturating_add(other.input);
        self.cache_write_5m = self.cache_write_5m.saturating_add(other.cache_write_5m);
        self.cache_write_1h = self.cache_write_1h.saturating_add(other.cache_write_1h);
        self.cache_read = self.cache_read.saturating_add(other.cache_read);
        self.output = self.output.saturating_add(other.output);
    }
}

/// Tokens that are priced together, at one model's rates.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Charge {
    pub model: String,
    pub tokens: Tokens,
}

/// What a response called, and what came of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Calls {
    /// Calls of client tools that the model made itself.
    #[serde(skip_serializing_if = "is_default")]
    pub direct: u32,
    /// Calls of client tools that a script made.
    #[serde(skip_serializing_if = "is_default")]
    pub from_code: u32,
    /// Searches, fetches and other calls that the server answered, scripts apart.
    #[serde(skip_serializing_if = "is_default")]
    pub server: u32,
    /// Those of them that a script made.
    #[serde(skip_serializing_if = "is_default")]
    pub server_from_code: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub scripts: u32,
    /// Scripts that failed or timed out. Each wastes the pass that wrote it.
    #[serde(skip_serializing_if = "is_default")]
    pub failed_scripts: u32,
    /// Calls of client tools that were answered with an error result.
    #[serde(skip_serializing_if = "is_default")]
    pub errors: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub refused_writes: u32,
    /// Calls that a `recorded` tool had no result for.
    #[serde(skip_serializing_if = "is_default")]
    pub unanswered: u32,
}

/// Everything about one request that a bill or a report needs, and none of its text.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RequestUse {
    /// The user turn, from 0.
    #[serde(skip_serializing_if = "is_default")]
    pub turn: usize,
    pub passes: u32,
    /// One for the response, or one for each of its iterations.
    pub charges: Vec<Charge>,
    /// The charges that were declined before any output, for a fallback model to take over: index and category.
    #[serde(skip_serializing_if = "is_default")]
    pub declined: Vec<(usize, String)>,
    /// The model that the request named, if the response named another.
    #[serde(skip_serializing_if = "is_default")]
    pub requested_model: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub first_pass_prompt: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub batch: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub us_region: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub fast: bool,
    /// A service tier other than the usual one and batch.
    #[serde(skip_serializing_if = "is_default")]
    pub tier: Option<String>,
    /// The route that it took, if that was not the global one; [`UNRECORDED_REGION`] if nothing tells.
    #[serde(skip_serializing_if = "is_default")]
    pub region: Option<String>,
    /// The response reported no usage, so its tokens and its cost are unknown.
    #[serde(skip_serializing_if = "is_default")]
    pub lacks_usage: bool,
    /// The category of a refusal that came before any output; empty if none was given.
    #[serde(skip_serializing_if = "is_default")]
    pub early_refusal: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub web_searches: u64,
    /// The container that it used. The id is empty if it used one that was never named.
    #[serde(skip_serializing_if = "is_default")]
    pub container: Option<String>,
    /// A newer web tool in the request waives its container time.
    #[serde(skip_serializing_if = "is_default")]
    pub waived: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub calls: Calls,
    /// `None` where a recording has no timing.
    pub timing: Option<Timing>,
    /// How long the client took to answer the response's calls.
    #[serde(skip_serializing_if = "is_default")]
    pub tool_us: u64,
}

impl RequestUse {
    /// Its time and that of the calls that it asked for, as far as they are known.
    pub fn busy_us(&self) -> u64 {
        self.timing.map_or(0, |timing| timing.duration_us).saturating_add(self.tool_us)
    }

    /// The prompt tokens of all its passes together.
    pub fn prompt(&self) -> u64 {
        self.charges.iter().map(|charge| charge.tokens.prompt()).fold(0, u64::saturating_add)
    }

    /// The context size on each pass. The API gives only the sum, and in a stream the first, so
    /// several passes are taken to grow evenly.
    pub fn prompt_by_pass(&self) -> Vec<u64> {
        let (passes, total) = (u64::from(self.passes), self.prompt());
        if passes == self.charges.len() as u64 {
            return self.charges.iter().map(|charge| charge.tokens.prompt()).collect();
        }
        let mean = total.checked_div(passes).unwrap_or(0);
        let first = self.first_pass_prompt.unwrap_or(mean).min(mean);
        let growth = |pass: u64| (mean - first).saturating_mul(2 * pass) / (passes - 1).max(1);
        (0..passes).map(|pass| first.saturating_add(growth(pass))).collect()
    }
}
