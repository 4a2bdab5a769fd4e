//! How arms compare, what was decided, and what to do next.

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

/// A value between two bounds. For a measurement they are a 95% interval; for a simulation, a range.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bounds {
    pub low: f64,
    pub high: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Comparison {
    pub arm: String,
    pub baseline: String,
    /// The arm's cost or latency over the baseline's.
    pub ratio: Option<f64>,
    /// Only a measurement has one.
    pub interval: Option<Bounds>,
    /// From the 10th to the 90th percentile. Only a simulation has one.
    pub range: Option<Bounds>,
    /// The pairs of trials, one from each arm, of one task in one round.
    pub pairs: u32,
    pub finding: Finding,
}

/// How an arm stands against another. `Lower` is cheaper, or faster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Finding {
    Lower,
    Higher,
    Same,
    Inconclusive,
    TooFewRounds,
    /// One of them is unpriced, infeasible or without trials.
    NotComparable,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Winner,
    Invalid,
    SingleArm,
    TooFewRounds,
    Same,
    Inconclusive,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Verdict {
    pub outcome: Outcome,
    /// Set if the outcome is a winner. A simulation names its likely one even when that is not firm.
    pub winner: Option<String>,
    pub estimated: bool,
    /// For a simulation, whether `chance` is 90% or more.
    pub firm: bool,
    /// The share of a simulation's draws in which its leader is the best, from 0 to 1.
    pub chance: Option<f64>,
    /// A few words: "Use programmatic", "Probably direct", "Too close to call".
    pub headline: String,
    /// One sentence that stands alone.
    pub summary: String,
    /// What would settle or repair it, with the command and the price.
    pub next_step: Option<String>,
    /// The same as data.
    pub next: Option<NextStep>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NextStep {
    #[serde(flatten)]
    pub action: Action,
    /// The action in words, which lead up to the command if there is one.
    pub text: String,
    pub command: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum Action {
    /// Bring the live recording up to so many rounds, at about this further cost.
    RunLive {
        rounds: u32,
        cost_usd: Option<Decimal>,
    },
    Record {
        fresh: bool,
    },
    CheckCallers,
    AddResults,
    MendTool,
    ReadFailures {
        arm: String,
    },
    ChooseOnOtherGrounds,
    SaveReference,
}

impl std::fmt::Display for NextStep {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{}", self.text)?;
        if let Some(command) = &self.command {
            write!(out, ": {command}")?;
        }
        Ok(())
    }
}

/// The baseline's month beside that of the leader or, if the baseline leads, of the best other arm that may win.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Saving {
    pub arm: String,
    pub baseline: String,
    pub tasks_per_month: u64,
    pub baseline_usd: Decimal,
    pub arm_usd: Decimal,
    /// Negative if the arm costs more.
    pub saving_usd: Decimal,
    /// The ends of the saving's 95% interval, or of its 80% range in a simulation; `None` after one round.
    pub low_usd: Option<Decimal>,
    pub high_usd: Option<Decimal>,
    /// The mean time of a task.
    pub baseline_latency_ms: Option<f64>,
    pub arm_latency_ms: Option<f64>,
    /// `None` if no answer was graded.
    pub baseline_passes: Option<Rate>,
    pub arm_passes: Option<Rate>,
    /// All of that in words.
    pub summary: String,
}

/// A count of good trials among some trials.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rate {
    pub good: u32,
    pub all: u32,
}
