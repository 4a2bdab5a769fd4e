//! What a run observed, before any price is applied. Results keep it, so that they can be priced again.

use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::status::Status;
use crate::api::{Provider, Settings};
use crate::cost::meter::RequestUse;
use crate::privacy::redact::stand_in_by_context;
use crate::record::{Case, Draws, Origin, TrialKey};
use crate::scenario::{Cache, FromLog, Gate, Mode, Share, Volume};
use crate::util::words::plain;

/// One scenario at one sweep point, and its trials.
#[derive(Clone, Debug)]
pub struct Evidence {
    pub setup: Setup,
    pub trials: Vec<TrialRecord>,
}

impl Evidence {
    /// Takes out prompts, tool results and answers, and the parameters that fill the prompts.
    pub fn remove_text(&mut self) {
        let setup = &mut self.setup;
        for trial in &mut self.trials {
            (trial.transcript, trial.detail) = (None, None);
        }
        for stale in &mut setup.stale {
            stale.difference = None;
        }
        for arm in &mut setup.arms {
            (arm.tools, arm.request) = (Value::Null, None);
        }
        // A number or a single word labels a run. Any other value is text of the prompt.
        let is_label =
            |text: &str| text.len() <= 24 && text.bytes().all(|b| b.is_ascii_lowercase() || b"-_".contains(&b));
        let swept = setup.variant.sweep.iter_mut().map(|point| (&point.key, &mut point.value));
        for (key, value) in
            setup.variant.changed.iter_mut().chain(swept).filter(|(key, _)| setup.variant.params.contains_key(*key))
        {
            let text = plain(value);
            if value.is_number() || value.is_boolean() || is_label(&text) {
                continue;
            }
            let (typed, hidden) = (format!("{key}={text}"), format!("{key}=VALUE"));
            let quoted = shlex::try_quote(&typed).unwrap_or_default();
            for command in [&mut setup.commands.live, &mut setup.commands.record] {
                *command = command.replace(&*quoted, &hidden).replace(&typed, &hidden);
            }
            *value = stand_in_by_context(&text).into();
        }
        setup.variant.params.clear();
        setup.is_private = false;
    }
}

/// What was run, and how.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Setup {
    pub name: String,
    pub description: Option<String>,
    #[serde(flatten)]
    pub variant: Variant,
    #[serde(flatten)]
    pub provenance: Provenance,
    /// Whether its transcripts may hold data from the user's own systems, which git is to be kept from.
    pub is_private: bool,
    pub tasks: Vec<TaskSetup>,
    /// How many of the file's tasks `--task` left out.
    #[serde(default)]
    pub tasks_left_out: usize,
    pub arms: Vec<ArmSetup>,
    pub volume: Volume,
    #[serde(default)]
    pub from_log: FromLog,
    pub gate: Gate,
    pub margin: Share,
    #[serde(flatten)]
    pub commands: Commands,
    #[serde(flatten)]
    pub simulator: SimulatorData,
    /// Fixtures that are missing, or that no longer match the scenario.
    pub stale: Vec<Stale>,
    /// Things that the reader should know, with no prompt or result in them.
    pub notes: Vec<String>,
}

/// The values that the scenario's file was run with.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Variant {
    pub params: Map<String, Value>,
    /// What the command line changed from the file.
    pub changed: Map<String, Value>,
    pub sweep: Option<SweepPoint>,
}

/// Where the trials came from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Provenance {
    pub origin: Origin,
    /// Whether the trials were read from fixtures.
    pub replayed: bool,
    /// Whether the responses of a live run came from `callcost serve --simulate`.
    pub from_simulator: bool,
    /// Identifies the prompts, tools and arms, so that only shards of one scenario are merged.
    pub fingerprint: String,
    /// The number of rounds at which `--until-decided` would have stopped at the latest.
    pub sequential_limit: Option<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Commands {
    /// The command that records this scenario against the API.
    #[serde(rename = "live_command")]
    pub live: String,
    /// The command that renews its fixtures.
    #[serde(rename = "record_command")]
    pub record: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SimulatorData {
    /// What the simulator assumed; empty if it played no part.
    pub assumptions: Vec<AssumptionRow>,
    /// The simulator's trials of a scenario that was measured, to set beside the measurement.
    pub estimate: Vec<TrialRecord>,
    /// The live trials on file of a scenario that was simulated, to set beside the estimate.
    pub measured: Vec<TrialRecord>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SweepPoint {
    pub key: String,
    pub value: Value,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TaskSetup {
    pub id: String,
    pub weight: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ArmSetup {
    pub name: String,
    pub mode: Mode,
    pub model: String,
    #[serde(default)]
    pub provider: Provider,
    pub cache: Cache,
    /// The `tools` that its requests carry; null under `--no-transcripts`.
    pub tools: Value,
    /// The rest of its requests, but for the prompts; `None` under `--no-transcripts`.
    pub request: Option<RequestFields>,
    /// Tools that scripts call, and whose descriptions do not spell out their output.
    pub undocumented_tools: Vec<String>,
    /// For a simulation, how the mean task varies with the assumptions. The first release kept none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub draws: Option<Draws>,
}

/// One of the simulator's assumptions, as it was used.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AssumptionRow {
    pub name: String,
    pub meaning: String,
    pub low: f64,
    pub typical: f64,
    pub high: f64,
    pub source: String,
}

/// Trials of one task and arm that could not be replayed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stale {
    pub task: Option<String>,
    pub arm: String,
    /// What differs, without quoting it: "request 1 differs at messages[0].content".
    pub reason: String,
    /// The recorded and the present text. It is left out under `--no-transcripts`.
    pub difference: Option<String>,
    /// The estimated change in the cost of one such trial, as a share: 0.02 is 2% dearer.
    pub estimated_cost_change: Option<f64>,
    /// Whether `--stale estimate` let it pass.
    pub tolerated: bool,
}

/// One trial, metered and graded.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TrialRecord {
    /// `None` for the request that primes an arm's cache.
    pub task: Option<String>,
    pub arm: String,
    pub round: u32,
    pub case: Case,
    pub recorded: Date,
    #[serde(flatten)]
    pub status: Status,
    /// Why it did not pass, with no prompt, result or answer in it.
    pub reason: Option<String>,
    /// What was expected and what came. It is left out under `--no-transcripts`.
    pub detail: Option<String>,
    pub failed_attempts: u32,
    pub possibly_billed_attempts: u32,
    /// The usage that those attempts reported before they broke off. It is in the run's totals, and in no arm's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub broken_requests: Vec<RequestUse>,
    /// Estimated tokens of the results that went to a script, and so never into the context.
    pub hidden_result_tokens: u64,
    pub requests: Vec<RequestUse>,
    /// Kept for a few trials of each arm, with long texts cut and marked so.
    pub transcript: Option<Vec<Step>>,
}

impl TrialRecord {
    pub(crate) fn key(&self) -> TrialKey {
        TrialKey { task: self.task.clone(), arm: self.arm.clone(), round: self.round, case: self.case }
    }
}

/// One step of a transcript.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "step", rename_all = "snake_case")]
pub enum Step {
    User {
        text: String,
    },
    Assistant {
        text: String,
    },
    Script {
        code: String,
    },
    ScriptOutput {
        text: String,
        failed: bool,
    },
    /// A call of any tool. `script` numbers the script that made it, from 1.
    Call {
        name: String,
        input: String,
        result: String,
        failed: bool,
        script: Option<usize>,
    },
    /// Calls that were left out to keep the transcript short.
    Omitted {
        calls: usize,
    },
}

/// An arm's request, without its prompts and tools.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RequestFields {
    /// The top-level fields.
    pub fields: Map<String, Value>,
    /// The `cache_control` that ends the prefix which all tasks share: on the system prompt, or else on the last tool.
    pub prefix_marker: Option<Value>,
    /// The values of the `anthropic-beta` header.
    pub betas: Vec<String>,
}

impl RequestFields {
    pub(crate) fn of(settings: &Settings, more_betas: &[String]) -> Self {
        let blocks = settings.system.iter().filter_map(Value::as_array).flatten();
        let on_system = blocks.filter_map(|block| block.get("cache_control"));
        let on_tools = settings.tools.iter().filter_map(|tool| tool.cache_control.as_ref());
        let mut rest = Settings { system: None, tools: Vec::new(), stream: None, ..settings.clone() };
        // It names the user of one conversation.
        rest.other.shift_remove("metadata");
        Self {
            fields: rest.to_value().as_object().cloned().unwrap_or_default(),
            prefix_marker: on_tools.chain(on_system).next_back().cloned(),
            betas: settings.betas().into_iter().map(str::to_owned).chain(more_betas.iter().cloned()).collect(),
        }
    }
}
