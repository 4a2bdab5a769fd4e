//! A scenario made ready to play: its tools open, its requests built, its traps checked.

use std::collections::HashMap;
use std::sync::Arc;

use super::settings::{Event, Experiment, Point};
use crate::api::{self, Client, Raw, Settings, Text};
use crate::lint::{self, Lint, Severity};
use crate::record::{self, Origin, Trial, TrialKey};
use crate::runner::{self, Backend, Caps, Sender, Stop, request};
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
}

struct ArmRequests {
    settings: Text,
    priming: Option<Text>,
    betas: Vec<&'static str>,
}

impl<'a> Prepared<'a> {
    /// Opens the tools, and refuses a scenario that the API would reject.
    pub async fn open(experiment: &'a Experiment, point: &'a Point, access: Access) -> Result<Self> {
        let scenario = &point.scenario;
        let toolbox = Toolbox::open(scenario.clone(), access, &experiment.tools).await?;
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
        let text = |settings: &Settings| Text::from(&*toolbox.secrets().scrub(api::raw(settings).get()));
        let requests = |arm: &Arm| {
            let settings = request::settings(scenario, arm, toolbox.tools(), toolbox.redactor());
            let priming = request::priming_settings(arm, &settings).as_ref().map(text);
            ArmRequests { priming, betas: settings.betas(), settings: text(&settings) }
        };
        let arms = scenario.arms.iter().map(requests).collect();
        let task_index = scenario.tasks.iter().enumerate().map(|(index, task)| (task.id.as_str(), index)).collect();
        Ok(Self { experiment, point, scenario, toolbox, arms, task_index })
    }

    /// The indexes of a trial's task (none for priming) and arm, if the scenario has them.
    pub fn locate(&self, key: &TrialKey) -> Option<(Option<usize>, usize)> {
        let arm = self.scenario.arms.iter().position(|arm| arm.name == key.arm)?;
        match &key.task {
            Some(id) => Some((Some(*self.task_index.get(id.as_str())?), arm)),
            None => self.arms[arm].priming.as_ref().map(|_| (None, arm)),
        }
    }

    /// The task and arm of a key that [`Self::locate`] finds.
    pub fn cell(&self, key: &TrialKey) -> (Option<&'a Task>, &'a Arm) {
        let (task, arm) = self.locate(key).expect("only the scenario's own trials are played");
        (task.map(|task| &self.scenario.tasks[task]), &self.scenario.arms[arm])
    }

    /// The key of each priming request that the arms need.
    pub fn priming_keys(&self, round: u32, case: record::Case) -> impl Iterator<Item = TrialKey> {
        let primed = self.scenario.arms.iter().zip(&self.arms).filter(|(_, requests)| requests.priming.is_some());
        primed.map(move |(arm, _)| TrialKey { task: None, arm: arm.name.clone(), round, case })
    }

    pub fn settings(&self) -> impl Iterator<Item = &Text> {
        self.arms.iter().map(|requests| &requests.settings)
    }

    /// A trial that is ready to be played. `tag_number` makes its tag, if its arm caches.
    pub fn new_trial(&self, key: TrialKey, origin: Origin, tag_number: u64) -> Trial {
        let (task, arm) = self.locate(&key).expect("only the scenario's own trials are played");
        let requests = &self.arms[arm];
        let settings = requests.priming.as_ref().filter(|_| task.is_none()).unwrap_or(&requests.settings);
        let tag = (self.scenario.arms[arm].cache != Cache::None).then(|| request::tag(tag_number));
        Trial { tag, mcp_tools: self.toolbox.mcp_snapshot(), ..Trial::new(key, origin, settings.clone()) }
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

    pub async fn play(
        &self,
        trial: &mut Trial,
        client: &Client,
        prefix: &str,
        backend: &impl Backend,
    ) -> Result<(), Stop> {
        let (_, arm) = self.locate(&trial.key).expect("only the scenario's own trials are played");
        let route = client.route(prefix, &self.scenario.arms[arm].model, &self.arms[arm].betas);
        let sender = Sender { client, route, interrupt: &self.experiment.interrupt };
        runner::play(trial, self.turns(trial), &sender, Caps::of(self.scenario), backend).await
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

    /// Whether its solutions can run without reaching anything but the scenario's own files.
    pub fn is_self_contained(&self) -> bool {
        let stays_here =
            |tool: &crate::scenario::Tool| tool.source.is_pure() || tool.effect == crate::scenario::Effect::Write;
        self.toolbox.tools().iter().all(stays_here) && self.scenario.built_ins().all(|tool| !tool.family.is_client())
    }
}
