//! The checks of the gate, with the facts that each one found.

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::verdict::{Bounds, NextStep, Rate};

/// One check, passed or failed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Check {
    /// The scenario's label.
    pub scenario: String,
    /// What was checked: "fixtures are current", "cost of direct".
    pub name: String,
    pub passed: bool,
    /// What was found, and then the next step.
    pub message: String,
    /// What was found, alone.
    #[serde(default)]
    pub found: String,
    pub next: Option<NextStep>,
    /// `None` in results of release 0.1.0.
    #[serde(flatten)]
    pub kind: Option<CheckKind>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum CheckKind {
    FixturesCurrent,
    FixturesRecent { recorded: Date, max_days: f64 },
    PricesKnown { unpriced: Vec<String> },
    ComparisonValid,
    TrialsFinished,
    AnArmWorks,
    Ceiling { arm: String, measure: Measure, value: Option<f64>, ceiling: f64 },
    // The rest are against the reference run.
    ScenarioMissing,
    ArmMissing { arm: String },
    TasksMissing { tasks: Vec<String> },
    Cost { arm: String, change: Option<CostChange> },
    PassRate { arm: String, before: Rate, after: Rate, judgement: Judgement },
    Winner { before: String, after: Option<String> },
}

/// What a ceiling limits: the dollars, passes or milliseconds of the mean task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    Cost,
    Passes,
    Latency,
}

/// How the list price of the mean task has moved since the reference run.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct CostChange {
    pub before_usd: f64,
    pub after_usd: f64,
    pub price_ratio: f64,
    pub usage_ratio: f64,
    /// `None` where no noise lies between the runs.
    pub usage_interval: Option<Bounds>,
    pub is_noise_assumed: bool,
    /// How many tasks both runs finished.
    pub tasks: usize,
    pub judgement: Judgement,
}

/// How a change stands against the threshold of a gate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Judgement {
    Within,
    /// It is past the threshold, by no more than an unchanged arm varies.
    Noise,
    /// It is past the threshold, and the trials show neither that it is real nor that it is noise.
    CannotTell,
    Past,
}

impl Judgement {
    pub fn passes(self) -> bool {
        matches!(self, Self::Within | Self::Noise)
    }
}
