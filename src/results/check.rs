//! What `check` found: the schema of `check.json`.

use indexmap::IndexMap;
use jiff::civil::Date;
use rust_decimal::Decimal;
use serde::Serialize;

use super::gate::Check;
use crate::record::Origin;

#[derive(Clone, Debug, Serialize)]
pub struct CheckReport {
    pub format: u32,
    pub passed: bool,
    /// One sentence on the whole check.
    pub summary: String,
    pub scenarios: Vec<CheckedScenario>,
    /// Each failure, or one entry that passed for a scenario with none.
    pub checks: Vec<Check>,
}

/// Its dollars are for a month, or for 1,000 tasks if it has no volume. Those that a change moves are estimates.
#[derive(Clone, Debug, Default, Serialize)]
pub struct CheckedScenario {
    pub name: String,
    /// `None` if there is no recording.
    pub origin: Option<Origin>,
    pub recorded: Option<Date>,
    pub tasks_per_month: Option<u64>,
    pub arms: Vec<CheckedArm>,
    pub best_arm_before: Option<String>,
    pub best_arm: Option<String>,
    /// What is new since it was recorded or accepted, dearest first.
    pub changes: Vec<Change>,
    /// The ids of the changes that have been accepted since it was recorded.
    pub accepted: Vec<String>,
    /// Present if the recorded pass rates are not today's.
    pub unmeasured: Option<Unmeasured>,
}

#[derive(Clone, Debug, Serialize)]
pub struct CheckedArm {
    pub name: String,
    /// As recorded, with the accepted changes.
    pub before_usd: Option<Decimal>,
    pub after_usd: Option<Decimal>,
    pub trials: u32,
    /// `None` if no trial is graded, or if behaviour has not been measured since a change.
    pub passed: Option<u32>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Change {
    /// Its name in the file of accepted changes: "results of list_orders".
    pub id: String,
    /// What changed, and what that costs.
    pub summary: String,
    /// What it adds to each arm; empty if it has no price.
    pub cost_usd: IndexMap<String, Option<Decimal>>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Unmeasured {
    /// It leads up to the command.
    pub summary: String,
    /// What measures it, and about what that costs.
    pub command: String,
    pub cost_usd: Option<Decimal>,
}
