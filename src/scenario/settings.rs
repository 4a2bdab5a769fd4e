//! The settings that a scenario file and its results spell alike.

use rust_decimal::Decimal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::values::{Days, Share, Span};

/// How the model reaches the tools.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    /// The model calls them itself.
    Direct,
    /// A script in Anthropic's container calls them.
    Programmatic,
    /// The model chooses, call by call.
    Mixed,
    /// A script in callcost's own sandbox calls them.
    #[serde(alias = "self_hosted")]
    SelfHosted,
}

impl Mode {
    pub fn name(self) -> &'static str {
        match self {
            Self::Direct => "direct",
            Self::Programmatic => "programmatic",
            Self::Mixed => "mixed",
            Self::SelfHosted => "self-hosted",
        }
    }

    /// Whether scripts run in Anthropic's container.
    pub fn is_hosted(self) -> bool {
        matches!(self, Self::Programmatic | Self::Mixed)
    }
}

/// What trials share through the prompt cache.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Cache {
    /// The tools and the system prompt, as in production.
    #[default]
    Warm,
    /// Nothing; each trial caches only for itself.
    Cold,
    /// No cache markers are sent.
    None,
}

/// Who may call a tool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Callers {
    Direct,
    Code,
    Both,
}

impl Callers {
    pub fn direct(self) -> bool {
        self != Self::Code
    }

    pub fn code(self) -> bool {
        self != Self::Direct
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ToolSearch {
    Bm25,
    Regex,
}

/// What `expect` reads in a trial of an agent's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AnswerFrom {
    /// What the program prints, or the model's last reply if it prints nothing.
    #[default]
    Stdout,
    /// The model's last reply.
    Model,
}

/// Whether a tool changes anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    Read,
    Write,
}

/// The workload in production, for the monthly forecast.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Volume {
    pub tasks_per_month: Option<u64>,
    /// How many tasks one container serves, one after another.
    pub tasks_per_container: u64,
    /// Free container hours that the rest of the organisation uses each month.
    pub free_hours_used: u64,
    /// The pause between a user's turns.
    pub user_gap: Option<Span>,
    /// The share of tasks that find the tools and system prompt cached. By default it follows from the volume.
    #[serde(deserialize_with = "share_of_tasks")]
    pub warm_share: Option<Share>,
}

/// A share that cannot pass 100%, so that a bare 1 can only mean all.
fn share_of_tasks<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Share>, D::Error> {
    let share = match serde_json::Value::deserialize(deserializer)? {
        whole if whole.as_f64() == Some(1.0) => Some(Share(1.0)),
        other => Option::<Share>::deserialize(other).map_err(serde::de::Error::custom)?,
    };
    match share {
        Some(Share(share)) if share > 1.0 => Err(serde::de::Error::custom("a share of the tasks is at most 100%")),
        share => Ok(share),
    }
}

impl Default for Volume {
    fn default() -> Self {
        Self { tasks_per_month: None, tasks_per_container: 1, free_hours_used: 0, user_gap: None, warm_share: None }
    }
}

/// What fails CI.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Gate {
    /// How far an arm's cost may rise over the reference run's.
    pub cost_increase: Share,
    /// How far an arm's pass rate may fall below the reference run's.
    pub pass_rate_drop: Share,
    pub winner_may_change: bool,
    /// Makes `check` fail until a change of prompt, tool or model has been measured live.
    pub require_measured: bool,
    /// The most that one task may cost on average, at list price.
    #[schemars(with = "Option<f64>")]
    pub max_cost_usd: Option<Decimal>,
    /// The most inference passes that one task may take on average.
    pub max_passes: Option<f64>,
    /// The longest that one task may take on average.
    pub max_latency: Option<Span>,
    /// The arms that those three ceilings apply to; all of them if empty.
    pub arms: Vec<String>,
    /// How old a recording may be.
    pub max_fixture_age: Option<Days>,
}

impl Default for Gate {
    fn default() -> Self {
        Self {
            cost_increase: Share(0.05),
            pass_rate_drop: Share(0.0),
            winner_may_change: false,
            require_measured: false,
            max_cost_usd: None,
            max_passes: None,
            max_latency: None,
            arms: Vec::new(),
            max_fixture_age: None,
        }
    }
}

/// One of the simulator's assumptions: a number, or `[low, typical, high]`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "an assumption is a number, or [low, typical, high]")]
pub enum Assumed {
    Fixed(f64),
    Range([f64; 3]),
}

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

/// What the log that this scenario was made of recorded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct FromLog {
    /// The mean cost of a conversation, which the verdict sets beside the first arm's.
    #[schemars(with = "Option<f64>")]
    pub cost_per_task_usd: Option<Decimal>,
    /// The share of the log's dollars that the scenario stands for. The verdict says so if it is under 90%.
    pub share_of_bill: Option<Share>,
}
