//! What `advise` found. Every figure is for a month, and every difference is simulated.

use rust_decimal::Decimal;
use serde::Serialize;
use serde_json::{Map, Value};

use super::schema::PricesUsed;
use super::verdict::NextStep;
use crate::scenario::{Cache, CacheTtl, Mode};

#[derive(Clone, Debug, Serialize)]
pub struct Advice {
    pub format: u32,
    /// Always true, since no model ran to test a change.
    pub simulated: bool,
    pub scenarios: Vec<ScenarioAdvice>,
    pub prices: PricesUsed,
}

#[derive(Clone, Debug, Serialize)]
pub struct ScenarioAdvice {
    pub name: String,
    pub summary: String,
    pub tasks_per_month: u64,
    /// Whether that volume is callcost's guess, since none was given.
    pub volume_is_assumed: bool,
    /// The arm that every change starts from.
    pub baseline: String,
    pub baseline_usd: Decimal,
    /// Whether that bill comes from a live recording.
    pub baseline_is_measured: bool,
    pub baseline_latency_ms: f64,
    /// The dearest first.
    pub tools: Vec<ToolCost>,
    /// What would save money, the best first. The best combination is among them.
    pub changes: Vec<Proposal>,
    /// What would save money, but could alter answers or has a cost that is not counted.
    pub apart: Vec<Proposal>,
    /// What was tried and would save nothing.
    pub no_gain: Vec<Proposal>,
    pub best: Option<Recommendation>,
    pub notes: Vec<String>,
}

/// One tool's part of the baseline's bill.
#[derive(Clone, Debug, Serialize)]
pub struct ToolCost {
    pub name: String,
    pub cost_usd: Decimal,
    /// Its definition, which the model reads on every pass.
    pub definition_usd: Decimal,
    /// Its results, which the model reads on every later pass.
    pub results_usd: Decimal,
    pub calls_per_task: f64,
}

/// One arm's bill for a month.
pub struct Monthly {
    pub usd: Decimal,
    /// The same under each of the simulator's draws.
    pub drawn: Vec<f64>,
    /// The time of the mean task.
    pub latency_ms: Decimal,
}

/// One thing that could be done differently.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", content = "value", rename_all = "snake_case")]
pub enum Adjustment {
    Mode(Mode),
    /// These tools stay out of scripts.
    DirectTools(Vec<String>),
    ToolSearch(bool),
    Cache(Cache),
    CacheTtl(CacheTtl),
    ClearResults(bool),
    /// The descriptions of these tools spell out their output.
    DocumentOutputs(Vec<String>),
    /// So many tasks use one container.
    ShareContainers(u64),
    /// This tool returns half as much.
    TrimResults(String),
    Model(String),
}

/// One or more changes, and what they would save together.
#[derive(Clone, Debug, Serialize)]
pub struct Proposal {
    pub name: String,
    pub steps: Vec<Adjustment>,
    pub cost_usd: Decimal,
    pub saving_usd: Decimal,
    /// The saving's 10th and 90th percentiles.
    pub low_usd: Decimal,
    pub high_usd: Decimal,
    /// The share of draws in which it saves anything.
    pub chance: f64,
    pub latency_ms: f64,
}

/// The best combination, ready to try.
#[derive(Clone, Debug, Serialize)]
pub struct Recommendation {
    #[serde(flatten)]
    pub proposal: Proposal,
    /// The keys of the arm.
    pub arm: Map<String, Value>,
    /// The baseline and that arm, as a scenario's `arms`.
    pub yaml: String,
    /// The changes that are made elsewhere than in the arm, in words.
    pub also: Vec<String>,
    /// The live run that would confirm it.
    pub confirm: NextStep,
}
