//! The settings of an arm that make direct calling cheaper.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How long a cache entry lives after its last use. The longer life costs more to write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum CacheTtl {
    #[serde(rename = "5m", alias = "30m")]
    FiveMinutes,
    #[serde(rename = "1h", alias = "12h")]
    OneHour,
}

/// When the API takes old tool results out of the prompt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ClearResults {
    /// The size of the prompt, in tokens, past which results are cleared (30000).
    pub trigger: u64,
    /// How many of the latest results stay (3).
    pub keep: u64,
    /// The fewest tokens that are worth clearing, since each clearing breaks the cache (5000).
    pub clear_at_least: u64,
}

impl Default for ClearResults {
    fn default() -> Self {
        Self { trigger: 30_000, keep: 3, clear_at_least: 5_000 }
    }
}
