//! A scenario made ready to play: its tools open, its requests built, its traps checked.

pub mod programs;
mod setup;

use std::collections::HashMap;
use std::sync::Arc;

use super::settings::{Event, Experiment, Point};
use crate::agent::{self, Relayed};
use crate::api::{self, Client, Raw, Settings, SharedSettings, Text};
use crate::lint::{self, Lint, Severity};
use crate::privacy::redact::Redactor;
use crate::record::{self, Origin, Trial, TrialKey};
use crate::runner::{self, Caps, Host, Sender, Stop, request};
use crate::scenario::{Arm, Cache, Scenario, Task};
use crate::tools::{Access, Toolbox};
use crate::util::problem::{Problem, Result};

/// Enough to keep the client's thread and the server's both busy.
pub(super) const LOOPBACK_CONCURRENCY: usize = 8;
const PRIMING_PROMPT: &str = "Reply with one word.";

pub(super) struct Prepared<'a> {
    pub experiment: &'a Experiment,
    pub point: &'a Point,
    pub scenario: &'a Arc<Scenario>,
    pub toolbox: Arc<Toolbox>,
    arms: Vec<ArmRequests>,
    task_index: HashMap<&'a str, usize>,
    /// What the MCP servers listed, as trials store it.
    mcp_tools: Option<Text>,
}

struct ArmRequests {
    settings: SharedSettings,
    priming: Option<SharedSettings>,
    betas: Vec<String>,
}

impl<'a> Prepared<'a> {
    /// Opens the tools, and refuses a scenario that the API would reject.
    pub async fn open(experiment: &'a Experiment, point: &'a Point, access: Access) -> Result<Self> {
        let scenario = &point.scenario;
        let tables = point.tables.clone().unwrap_or_default();
        let toolbox = Toolbox::open_sharing(scenario.clone(), access, &experiment.tools, &tables).await?;
        agent::solve_through_program(&toolbox, scenario, &experiment.book);
        for lint in lint::check(scenario, toolbox.tools(), &experiment.book, record::today()) {
            match lint.severity {
                Severity::Error => return Err(lint.problem),
                Severity::Warning if experiment.transcripts => (experiment.on_event)(Event::Warning(lint)),
                // Its message and its excerpt could quote a prompt.
                Severity::Warning => {
                    let problem = Problem::new(format!("`callcost lint` has a warning: {}", lint.rule));
                    (experiment.on_event)(Event::Warning(Lint { problem: problem.in_file(scenario.path()), ..lint }));
                }
            }
        }
        let text = |settings: &Settings| Text::from(&*toolbox.secrets().scrub(api::raw(settings).get())).into();
        let requests = |arm: &Arm| {
            let settings = request::settings(scenario, arm, toolbox.tools(), toolbox.redactor());
            let priming = request::priming_settings(arm, &settings).as_ref().map(text);
            let betas = settings.betas().into_iter().map(str::to_owned).chain(arm.betas.clone()).collect();
            ArmRequests { priming, betas, settings: text(&settings) }
        };
        let arms = scenario.arms.iter().map(requests).collect();
        let task_index = scenario.tasks.iter().enumerate().map(|(index, task)| (task.id.as_str(), index)).collect();
        let mcp_tools = toolbox.mcp_snapshot().map(|listed| redacted_list(listed, toolbox.redactor()));
        Ok(Self { experiment, point, scenario, toolbox, arms, task_index, mcp_tools })
    }

    /// The indexes of a trial's task (none for priming) and arm, if the scenario has them.
    pub fn locate(&self, key: &TrialKey) -> Option<(Option<usize>, usize)> {
        let arm = self.scenario.arms.iter().position(|arm| arm.name == key.arm)?;
        match &key.task {
            Some(id) => Some((Some(*self.task_index.get(id.as_str())?), arm)),
            None => self.arms[arm].priming.as_ref().map(|_| (None, arm)),
        }
    }

    /// The same for a key that is known to be the scenario's.
    pub fn indexes(&self, key: &TrialKey) -> (Option<usize>, usize) {
        self.locate(key).expect("only the scenario's own trials are played")
    }

    /// The task and arm of such a key.
    pub fn cell(&self, key: &TrialKey) -> (Option<&'a Task>, &'a Arm) {
        let (task, arm) = self.indexes(key);
        (task.map(|task| &self.scenario.tasks[task]), &self.scenario.arms[arm])
    }

    /// The key of each priming request that the arms need.
    pub fn priming_keys(&self, round: u32, case: record::Case) -> impl Iterator<Item = TrialKey> {
        let primed = self.scenario.arms.iter().zip(&self.arms).filter(|(_, requests)| requests.priming.is_some());
        primed.map(move |(arm, _)| TrialKey { task: None, arm: arm.name.clone(), round, case })
    }

    pub fn arm_settings(&self) -> impl Iterator<Item = &SharedSettings> {
        self.arms.iter().map(|requests| &requests.settings)
    }

    pub fn settings(&self) -> impl Iterator<Item = &Text> {
        self.arms.iter().map(|requests| requests.settings.json())
    }

    /// A trial that is ready to be played. `tag_number` makes its tag, if its arm caches.
    pub fn new_trial(&self, key: TrialKey, origin: Origin, tag_number: u64) -> Trial {
        let (task, arm) = self.indexes(&key);
        let requests = &self.arms[arm];
        let settings = requests.priming.as_ref().filter(|_| task.is_none()).unwrap_or(&requests.settings);
        let (task, arm) = self.cell(&key);
        let program = task.and_then(|task| programs::program_run(self.scenario, task, arm, self.toolbox.redactor()));
        // The relay uses a tag in whichever of a program's conversations turn out to be cached.
        let is_relayed = program.is_some() && origin != Origin::Simulated;
        let tag = (arm.cache != Cache::None || is_relayed).then(|| request::tag(tag_number));
        let redaction = self.redaction(task);
        Trial {
            tag,
            redaction,
            program,
            betas: arm.betas.clone(),
            mcp_tools: self.mcp_tools.clone(),
            ..Trial::new(key, origin, settings.clone())
        }
    }

    /// The user's turns, as this trial sends them.
    pub fn turns(&self, trial: &Trial) -> Vec<Raw> {
        let priming = [PRIMING_PROMPT.to_owned()];
        let texts = self.cell(&trial.key).0.map_or(&priming[..], |task| &task.turns);
        let content = |(turn, text): (usize, &String)| {
            let text = self.toolbox.secrets().scrub(text);
            let text = self.toolbox.redactor().redact(&text);
            match turn {
                0 => request::user_content(&text, trial.tag.as_deref(), &trial.uploads),
                _ => request::user_content(&text, None, &[]),
            }
        };
        texts.iter().enumerate().map(content).collect()
    }

    pub async fn play(&self, trial: &mut Trial, client: &Client, prefix: &str, host: &dyn Host) -> Result<(), Stop> {
        if let (Some(agent), (Some(task), arm)) = (&self.scenario.agent, self.cell(&trial.key))
            && trial.origin != Origin::Simulated
        {
            let Experiment { book, interrupt, .. } = self.experiment;
            let (scenario, allow_writes) = (&**self.scenario, self.toolbox.allowed_writes());
            let relayed = Relayed { scenario, agent, task, arm, allow_writes, book, client, prefix, interrupt };
            // Boxed, so that other trials need no room for it.
            return Box::pin(agent::play(trial, &relayed, host)).await;
        }
        let (_, arm) = self.indexes(&trial.key);
        let route = client.route(
            prefix,
            &self.scenario.arms[arm].model,
            &self.arms[arm].betas.iter().map(String::as_str).collect::<Vec<_>>(),
        );
        let sender = Sender { client, route, interrupt: &self.experiment.interrupt };
        runner::play(trial, self.turns(trial), &sender, Caps::of(self.scenario), host).await
    }

    /// What each task's solution prints, for the tasks that are graded against that.
    pub async fn solution_outputs(&self) -> Result<HashMap<String, String>> {
        let mut outputs = HashMap::new();
        for task in self.scenario.tasks.iter().filter(|task| task.expect.as_ref().is_some_and(|expect| expect.solution))
        {
            let last_turn = self.toolbox.solve(task).await?.pop();
            outputs.insert(task.id.clone(), last_turn.map(|solved| solved.stdout).unwrap_or_default());
        }
        Ok(outputs)
    }

    /// A digest of the solution that a trial's answer is graded against, if it is.
    fn solution_digest(&self, trial: &Trial) -> Option<String> {
        let task = self.cell(&trial.key).0.filter(|task| task.expect.as_ref().is_some_and(|expect| expect.solution))?;
        let source = serde_json::to_vec(&(&task.solutions, &task.params)).unwrap_or_default();
        Some(format!("{:016x}", xxhash_rust::xxh3::xxh3_64(&source)))
    }

    /// Has a trial graded against today's solution, given [`Self::solution_outputs`].
    pub fn set_solution(&self, trial: &mut Trial, outputs: &HashMap<String, String>) {
        trial.solution_output = trial.key.task.as_ref().and_then(|id| outputs.get(id).cloned());
        trial.solution_digest = self.solution_digest(trial);
    }

    /// Whether a trial lacks the output of today's solution. The first release kept the output with no digest.
    pub fn solution_has_changed(&self, trial: &Trial) -> bool {
        match (self.solution_digest(trial), &trial.solution_digest) {
            (None, _) => false,
            (Some(today), Some(recorded)) => today != *recorded,
            (Some(_), None) => trial.solution_output.is_none(),
        }
    }

    /// Whether its solutions can run without reaching anything but the scenario's own files.
    pub fn is_self_contained(&self) -> bool {
        let stays_here =
            |tool: &crate::scenario::Tool| tool.source.is_pure() || tool.effect == crate::scenario::Effect::Write;
        self.scenario.agent.is_none()
            && self.toolbox.tools().iter().all(stays_here)
            && self.scenario.built_ins().all(|tool| !tool.family.is_client())
    }
}

/// Each server's definitions, redacted as those in a request are.
fn redacted_list(listed: Text, redactor: &Redactor) -> Text {
    if !redactor.is_active() {
        return listed;
    }
    let mut servers: Vec<Vec<_>> = serde_json::from_str(&listed).expect("the toolbox has read it");
    for definition in servers.iter_mut().flatten() {
        request::redact_prose(definition, redactor);
    }
    api::raw(&servers).get().into()
}
