//! `results.json`: the one model that every output is drawn from.
//!
//! Sentences in it are plain text, may hold the user's own names, and never hold a prompt or a result.

use jiff::civil::Date;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::evidence::{Setup, TrialRecord};
use super::gate::Check;
use super::verdict::{Bounds, Comparison, Saving, Verdict};
use crate::cost::billing::{Counts, as_number};
use crate::cost::catalog::{ContainerPrices, PriceBook};
use crate::record::Origin;
use crate::scenario::Mode;
use crate::util::words;

/// The version of `results.json` that this release writes.
pub const FORMAT: u32 = 1;

/// Everything that a run found.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Results {
    pub format: u32,
    /// All that the run used, with priming, failed trials and what broken streams reported.
    pub totals: Counts,
    /// One sentence on the whole run, fit for a pull request.
    pub summary: String,
    /// Why the run stopped short, if it did.
    pub incomplete: Option<String>,
    pub objective: Objective,
    pub prices: PricesUsed,
    /// One entry for each scenario and sweep point.
    pub scenarios: Vec<ScenarioResult>,
    pub sweeps: Vec<Sweep>,
    /// The monthly bill of all scenarios together, if several have a volume.
    pub suite: Vec<SuiteForecast>,
    /// Every gate that applied. One that failed makes the exit code 1.
    pub checks: Vec<Check>,
    pub notes: Vec<String>,
}

/// What the verdict is about.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Objective {
    #[default]
    Cost,
    Latency,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PricesUsed {
    pub date: Date,
    pub overridden_by: Option<String>,
    pub container: ContainerPrices,
}

impl PricesUsed {
    pub fn of(book: &PriceBook) -> Self {
        Self { date: book.date, overridden_by: book.overridden_by.clone(), container: book.container.clone() }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ScenarioResult {
    pub name: String,
    /// The name, and the sweep point if there is one.
    pub label: String,
    pub origin: Origin,
    pub params: Map<String, Value>,
    /// The dates of the first and the last trial.
    pub recorded: Option<[Date; 2]>,
    /// Whole rounds, which are all that the comparisons use.
    pub rounds: u32,
    /// What the verdict's figures are: "list price", or "at 100,000 tasks a month".
    pub basis: String,
    pub arms: Vec<ArmResult>,
    /// Each arm against the baseline.
    pub comparisons: Vec<Comparison>,
    pub verdict: Verdict,
    /// The cheapest or fastest of the arms that may win, however small its lead; `None` if nothing can be compared.
    pub leader: Option<String>,
    /// `None` without a volume, or without a priced baseline and another arm that may win.
    pub saving: Option<Saving>,
    /// Each arm's month; empty without a volume.
    pub forecast: Vec<Forecast>,
    /// The monthly bill against volume; `None` if an arm is unpriced or none ran.
    pub by_volume: Option<VolumeCurve>,
    /// Present where tasks disagree about the winner.
    pub routing: Option<Routing>,
    /// Why the verdict came out as it did, most telling first.
    pub explanation: Vec<String>,
    /// What to try next, only where the trials show it.
    pub advice: Vec<String>,
    /// Caveats and assumptions.
    pub notes: Vec<String>,
    pub setup: Setup,
    pub trials: Vec<TrialResult>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TrialResult {
    #[serde(flatten)]
    pub record: TrialRecord,
    pub counts: Counts,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ArmResult {
    pub name: String,
    pub mode: Mode,
    pub model: String,
    /// Priming, void trials and the simulator's low and high cases are not among these.
    pub trials: u32,
    /// The trials that were cut off, refused or stopped at a cap. Their cost is in `totals`, and in no mean.
    #[serde(default)]
    pub unfinished: u32,
    #[serde(default)]
    pub eligibility: Eligibility,
    /// `None` if the arm is simulated or ungraded.
    pub passed: Option<u32>,
    /// The trials that `passed` is out of.
    pub graded: u32,
    pub pass_rate_interval: Option<Bounds>,
    /// Why the arm cannot do a task, if it cannot. Such an arm never wins.
    pub infeasible: Option<String>,
    /// How many trials made a call from code; `None` for a direct arm.
    pub trials_calling_from_code: Option<u32>,
    pub totals: Counts,
    /// The mean over tasks, by their weights, at list price. Its costs are unknown unless every task was finished.
    pub per_task: Counts,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub per_task_low: Option<Counts>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub per_task_high: Option<Counts>,
    /// What one task costs on the scenario's `basis`. This is the cost that the verdict compares.
    pub cost_per_task_usd: Option<Decimal>,
    pub cost_per_correct_usd: Option<Decimal>,
    pub latency: Option<Latency>,
    /// Where one task's money goes, on the scenario's `basis`. The parts add up to `cost_per_task_usd`.
    pub breakdown: Option<Breakdown>,
    /// Estimated result tokens a task that went to scripts and stayed out of the context.
    pub hidden_result_tokens: u64,
    /// What one task's tokens would cost with an empty cache at its start, on the same basis.
    pub cold_cache_cost_usd: Option<Decimal>,
    /// The same with no caching at all.
    pub no_cache_cost_usd: Option<Decimal>,
    /// What the simulator expected of a measured arm.
    pub estimate: Option<Estimate>,
}

/// Whether an arm may win, or why not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Eligibility {
    #[default]
    Eligible,
    /// Some task has not been run in it.
    NoTrials,
    Infeasible,
    /// It finished no trial of some task, so its cost is unknown.
    Unfinished,
    Unpriced,
    /// It never succeeded, or did so less often than the most accurate arm by more than the margin.
    LessAccurate,
}

impl Eligibility {
    /// Whether the arm did every task, so that its figures are those of the workload.
    pub fn does_every_task(self) -> bool {
        !matches!(self, Self::NoTrials | Self::Infeasible | Self::Unfinished)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Latency {
    pub median_ms: f64,
    pub p95_ms: f64,
    pub median_first_token_ms: Option<f64>,
}

/// Dollars a task.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Breakdown {
    /// Definitions, hidden prompts, the system prompt and the question, on every pass.
    pub prompt_usd: Decimal,
    /// Tool results and the model's own earlier output, read on every later pass.
    pub results_usd: Decimal,
    pub output_usd: Decimal,
    pub container_usd: Decimal,
    pub fee_usd: Decimal,
}

/// One task at list price, in the simulator's three cases.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Estimate {
    pub low: Counts,
    pub typical: Counts,
    pub high: Counts,
}

/// One arm's month.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Forecast {
    pub arm: String,
    pub tasks_per_month: u64,
    #[serde(serialize_with = "as_number")]
    pub container_hours: Decimal,
    pub token_cost_usd: Option<Decimal>,
    /// After the free hours.
    pub container_cost_usd: Decimal,
    pub fee_cost_usd: Decimal,
    pub cost_usd: Option<Decimal>,
    /// `None` where one trial gives no spread.
    pub cost_low_usd: Option<Decimal>,
    pub cost_high_usd: Option<Decimal>,
    /// If the 5-minute minimum applied to every request.
    pub worst_case_cost_usd: Option<Decimal>,
    /// If a container is not billed while it waits for the user; only with a `user_gap`.
    pub idle_unbilled_cost_usd: Option<Decimal>,
    /// The volume at which the free hours run out; `None` for an arm with no billed container.
    pub free_hours_end_at: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct VolumeCurve {
    /// Ascending from 0, with every bend among them, so that straight lines between them follow the bill.
    pub tasks_per_month: Vec<u64>,
    pub arms: Vec<VolumeLine>,
    /// The exact bills at the scenario's own volume and around it, or at round volumes if it has none.
    #[serde(default)]
    pub bills: Vec<Bill>,
    /// When the free hours run out, and whether the winner changes there.
    pub summary: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Bill {
    pub tasks_per_month: u64,
    /// In the order of the curve's arms.
    pub cost_usd: Vec<Decimal>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct VolumeLine {
    pub arm: String,
    pub cost_usd: Vec<f64>,
    pub free_hours_end_at: Option<u64>,
}

/// Each task sent to the arm that suits it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Routing {
    pub tasks: Vec<Route>,
    pub cost_per_task_usd: Option<Decimal>,
    pub summary: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Route {
    pub task: String,
    pub winner: String,
    pub cost_usd: Option<Decimal>,
}

/// One scenario across the values of one parameter.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sweep {
    pub scenario: String,
    pub key: String,
    pub estimated: bool,
    pub values: Vec<Value>,
    pub arms: Vec<SweepLine>,
    /// The cheapest or fastest of the arms that lead at some value; `None` if the values are numbers.
    pub best: Option<SweepChoice>,
    /// The break-even in words.
    pub summary: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SweepChoice {
    pub value: Value,
    pub arm: String,
    /// Dollars a task, or milliseconds.
    pub figure: Decimal,
}

/// Dollars a task, or milliseconds, at each value; `None` where the arm is infeasible or unpriced.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SweepLine {
    pub arm: String,
    pub points: Vec<Option<f64>>,
}

/// All scenarios' months together, with the free hours taken once.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SuiteForecast {
    /// An arm that every scenario has, or "best arm of each scenario".
    pub plan: String,
    /// The scenarios that it adds up. One with no volume, or with no cost, is not among them.
    #[serde(default)]
    pub scenarios: Vec<String>,
    pub estimated: bool,
    #[serde(serialize_with = "as_number")]
    pub container_hours: Decimal,
    pub container_cost_usd: Decimal,
    pub cost_usd: Option<Decimal>,
}

/// What the costs of a scenario assume about the free container hours.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basis {
    ListPrice,
    TasksPerMonth(u64),
}

impl std::fmt::Display for Basis {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::ListPrice => write!(out, "at list price"),
            Self::TasksPerMonth(tasks) => write!(out, "at {} a month", words::counted(*tasks as f64, "task")),
        }
    }
}

impl Setup {
    pub fn basis(&self) -> Basis {
        self.volume.tasks_per_month.filter(|tasks| *tasks > 0).map_or(Basis::ListPrice, Basis::TasksPerMonth)
    }

    /// The name, and the sweep point if there is one.
    pub fn label(&self) -> String {
        match &self.variant.sweep {
            Some(point) => format!("{} with {}={}", self.name, point.key, words::plain(&point.value)),
            None => self.name.clone(),
        }
    }
}

impl Results {
    /// Whether every gate passed.
    pub fn passed(&self) -> bool {
        self.checks.iter().all(|check| check.passed)
    }
}
