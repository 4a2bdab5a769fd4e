//! A scenario, once it has been checked.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use indexmap::IndexMap;
use serde_json::{Map, Value};

use super::paths::{at, folder_of};
use super::{Agent, Arm, Assumed, BuiltIn, Expect, FromLog, Gate, Invocation, Opening, Share, ToolEntry, Volume, spec};
use crate::api::Settings;
use crate::privacy::git::Inputs;
use crate::util::problem::Problem;
use crate::util::yaml::Document;

/// The largest volume that can be forecast.
pub const MOST_TASKS_A_MONTH: u64 = 1_000_000_000_000;

/// A scenario, checked, with its templates filled and its paths resolved.
#[derive(Clone, Debug)]
pub struct Scenario {
    pub name: String,
    pub description: Option<String>,
    /// The user's own program, which then has the system prompt and the tools.
    pub(crate) agent: Option<Agent>,
    pub system: Option<String>,
    pub max_tokens: u32,
    pub max_passes: u32,
    pub max_requests: u32,
    pub script_timeout: Duration,
    pub params: Map<String, Value>,
    /// What `--set`, `--sweep` and `--model` changed from the file. It is part of a fixture's key.
    pub changed: Map<String, Value>,
    /// Whether `--arm` or `--task` has left some of the file's arms or tasks out.
    pub is_filtered: bool,
    /// The weight of each task that `--task` has left out.
    pub weights_left_out: Vec<f64>,
    pub tools: Vec<ToolEntry>,
    pub tasks: Vec<Task>,
    /// The first is the baseline.
    pub arms: Vec<Arm>,
    pub volume: Volume,
    pub from_log: FromLog,
    pub gate: Gate,
    pub margin: Share,
    pub assumptions: IndexMap<String, Assumed>,
    pub redact: Vec<String>,
    pub commit_fixtures: bool,
    pub zero_data_retention: bool,
    pub reset: Option<Vec<String>>,
    pub workspace: Workspace,
    pub(crate) released_names: ReleasedNames,
    pub(super) inputs: Inputs,
    /// Asking git takes a process, so the answer is kept.
    pub(super) has_private_inputs: OnceLock<bool>,
    pub(super) document: Document,
}

/// The names under which version 0.1.0 stored a redacted scenario's trials.
#[derive(Clone, Debug, Default)]
pub(crate) struct ReleasedNames {
    /// Each task's id today, by its id then, where the two differ.
    pub tasks: HashMap<String, String>,
    pub changed: Map<String, Value>,
}

#[derive(Clone, Debug)]
pub struct Task {
    pub id: String,
    /// The entry's key, such as `tasks[0]`, for messages.
    pub key: String,
    /// What the user says, turn by turn.
    pub turns: Vec<String>,
    /// Empty unless the scenario has an agent.
    pub(crate) invocation: Invocation,
    /// `None` leaves the task ungraded. A `python` check has been read, so it is always text.
    pub expect: Option<Expect>,
    /// One script a turn, or none.
    pub solutions: Vec<String>,
    /// A sample reply for each turn, or none if the solutions print them.
    pub answers: Vec<String>,
    pub weight: f64,
    pub files: Vec<PathBuf>,
    /// The scenario's parameters, and the columns of the row that the task came from.
    pub params: Map<String, Value>,
}

/// Where `bash`, the text editor and memory work.
#[derive(Clone, Debug, Default)]
pub struct Workspace {
    pub folder: Option<PathBuf>,
    pub wrapper: Option<Vec<String>>,
    pub allow: Option<Vec<String>>,
}

impl Scenario {
    /// The scenario's file.
    pub fn path(&self) -> &Path {
        self.document.path()
    }

    /// The folder that its paths are relative to, and that its commands run in.
    pub fn folder(&self) -> &Path {
        folder_of(self.path())
    }

    /// A problem that points at a key of the scenario's file.
    pub fn problem(&self, key: &str, message: impl Into<String>) -> Problem {
        self.document.problem(key, message)
    }

    /// Whether the scenario's file writes this key out.
    pub(crate) fn has_key(&self, key: &str) -> bool {
        self.document.has(key)
    }

    /// Points a problem at a key of the scenario's file, unless it already points into another.
    pub fn locate(&self, problem: Problem, key: &str) -> Problem {
        at(problem, &self.document, key)
    }

    /// An agent's scenario, with the model and the tools that its program has shown.
    pub(crate) fn with_opening(&self, opening: Opening) -> Self {
        let mut scenario = self.with_tools(&opening.settings);
        for arm in &mut scenario.arms {
            if arm.model.is_empty() {
                arm.model.clone_from(&opening.settings.model);
            }
            if !arm.sets_cache {
                arm.cache = opening.cache();
            }
        }
        if let Some(agent) = &mut scenario.agent {
            agent.opening = Some(opening);
        }
        scenario
    }

    /// An agent's scenario as a script sees it: one request's tools, and their results as they are.
    pub(crate) fn for_scripts(&self, offered: &Settings) -> Self {
        Self { arms: Vec::new(), redact: Vec::new(), ..self.with_tools(offered) }
    }

    fn with_tools(&self, offered: &Settings) -> Self {
        let tools = self.agent.iter().flat_map(|agent| agent.tools(offered)).map(ToolEntry::Custom).collect();
        Self { tools, ..self.clone() }
    }

    /// The built-in tools that it declares.
    pub fn built_ins(&self) -> impl Iterator<Item = &BuiltIn> {
        self.tools.iter().filter_map(|entry| match entry {
            ToolEntry::BuiltIn(tool) => Some(tool),
            _ => None,
        })
    }

    /// Whether git is to be kept from its fixtures and reports.
    pub fn is_private(&self) -> bool {
        !self.commit_fixtures && *self.has_private_inputs.get_or_init(|| self.inputs.are_private())
    }

    /// The JSON Schema of scenario files.
    pub fn json_schema() -> Value {
        let generator = schemars::generate::SchemaSettings::draft07().into_generator();
        generator.into_root_schema_for::<spec::ScenarioSpec>().into()
    }
}
