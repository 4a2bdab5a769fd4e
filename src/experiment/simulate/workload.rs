//! A scenario's tasks as plans, and what they come to in an arm. `run --simulate` and `advise` both cost them here.
//!
//! What was recorded is not estimated: an arm that sends the same requests gets the recorded usage, and for any other
//! only the difference is simulated.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use super::recording::{Recording, Source};
use crate::api::{self, ApiError, Settings, SharedSettings, Text};
use crate::cost::billing;
use crate::cost::meter::{self, RequestUse};
use crate::experiment::prepared::Prepared;
use crate::record::{self, Case, Draws, Trial, changes};
use crate::results::{Grade, Status, TrialRecord};
use crate::runner::program::apply_to_program;
use crate::runner::request;
use crate::scenario::{Arm, Cache};
use crate::simulator::{self, Assumptions, Draw, Engine, Estimate, Plan, Preamble, Solved, Spread, Totals};
use crate::util::problem::{Problem, Result};

/// What a task's solution does, or one conversation of a recorded trial.
pub struct Conversation {
    pub plan: Plan,
    pub recording: Option<Recording>,
}

/// One way in which a task was done.
pub struct TaskTrial {
    pub task: usize,
    /// From 1. The first is the task's trial of median cost.
    round: u32,
    /// Its part of the task's weight.
    pub weight: f64,
    pub conversations: Range<usize>,
}

pub struct Workload<'a> {
    pub prepared: &'a Prepared<'a>,
    pub engine: Engine,
    pub typical: Draw,
    draws: Vec<Draw>,
    /// In the order of the tasks.
    pub trials: Vec<TaskTrial>,
    pub conversations: Vec<Conversation>,
}

/// A workload in one arm, with its texts counted.
pub struct InArm<'w> {
    pub workload: &'w Workload<'w>,
    pub arm: Arm,
    pub settings: SharedSettings,
    pub preamble: Arc<Preamble>,
    /// One for each of the workload's conversations.
    pub parts: Vec<Part<'w>>,
}

pub struct Part<'w> {
    pub plan: Cow<'w, Plan>,
    pub estimate: Arc<Estimate>,
    pub recording: Option<&'w Recording>,
    /// Whether the arm sends the very requests that were recorded.
    is_as_recorded: bool,
}

impl<'a> Workload<'a> {
    fn empty(prepared: &'a Prepared<'a>, assumptions: &Assumptions) -> Self {
        let (engine, trials, conversations) = (Engine::new(prepared.experiment.book.clone()), Vec::new(), Vec::new());
        Self { prepared, engine, typical: assumptions.typical(), draws: assumptions.draws(), trials, conversations }
    }

    /// Each task as its solution does it.
    pub fn solved(prepared: &'a Prepared<'a>, mut solved: Solved) -> Self {
        let mut workload = Self::empty(prepared, &solved.assumptions);
        for (index, task) in prepared.scenario.tasks.iter().enumerate() {
            let plan = solved.plans.remove(&task.id).unwrap_or_default();
            workload.add(index, vec![vec![Conversation { plan, recording: None }]]);
        }
        workload
    }

    /// Each task as its trials did it. `solutions` tell what a script would be, which a direct trial does not show.
    pub fn recorded(
        prepared: &'a Prepared<'a>,
        by_task: Vec<Vec<&Trial>>,
        solutions: &HashMap<String, Plan>,
    ) -> Result<Self> {
        let (scenario, book) = (prepared.scenario, &prepared.experiment.book);
        let mut workload = Self::empty(prepared, &Assumptions::for_scenario(scenario)?);
        for (index, mut trials) in by_task.into_iter().enumerate() {
            trials.sort_by_cached_key(|trial| billing::price(book, &meter::trial(trial)).cost_usd);
            let median = trials.len() / 2;
            trials.swap(0, median);
            let solution = solutions.get(&scenario.tasks[index].id);
            let read = trials.into_iter().map(|trial| workload.conversations_of(trial, solution));
            let read = read.collect::<Result<_, _>>().map_err(|error| refusal(prepared, &scenario.arms[0], &error))?;
            workload.add(index, read);
        }
        Ok(workload)
    }

    fn conversations_of(&self, trial: &Trial, solution: Option<&Plan>) -> Result<Vec<Conversation>, ApiError> {
        let mut conversations = Vec::new();
        for one in changes::conversations(trial).into_values() {
            let mut plan = Plan::from_trial(&one);
            for (turn, solved) in plan.turns.iter_mut().zip(solution.iter().flat_map(|plan| &plan.turns)) {
                if turn.script.is_none() {
                    (turn.script, turn.printed) = (solved.script.clone(), solved.printed.clone());
                }
            }
            let recording = Recording::new(self.prepared, &self.engine, trial, &one, &plan)?;
            conversations.push(Conversation { plan, recording: Some(recording) });
        }
        Ok(conversations)
    }

    fn add(&mut self, task: usize, trials: Vec<Vec<Conversation>>) {
        let weight = self.prepared.scenario.tasks[task].weight / trials.len() as f64;
        for (round, conversations) in (1..).zip(trials) {
            let start = self.conversations.len();
            self.conversations.extend(conversations);
            self.trials.push(TaskTrial { task, round, weight, conversations: start..self.conversations.len() });
        }
    }

    pub fn is_recorded(&self) -> bool {
        self.conversations.iter().any(|one| one.recording.is_some())
    }

    /// The workload in one of the scenario's own arms.
    pub fn in_arm(&self, arm: &Arm) -> Result<InArm<'_>> {
        self.in_edited_arm(arm, &|_| {}, &|_| {}).map_err(|error| refusal(self.prepared, arm, &error))
    }

    /// The workload in any arm, with changes to its settings and plans that no arm can make.
    pub fn in_edited_arm(
        &self,
        arm: &Arm,
        edit_settings: &dyn Fn(&mut Settings),
        edit_plan: &dyn Fn(&mut Cow<Plan>),
    ) -> Result<InArm<'_>, ApiError> {
        let Prepared { scenario, toolbox, .. } = self.prepared;
        let mut settings = request::settings(scenario, arm, toolbox.tools(), toolbox.redactor());
        edit_settings(&mut settings);
        simulator::check_settings(&self.engine, &settings)?;
        let settings = SharedSettings::from(Text::from(&*toolbox.secrets().scrub(api::raw(&settings).get())));
        let preamble = self.engine.preamble(&settings)?;
        let mut parts = Vec::new();
        for Conversation { plan, recording } in &self.conversations {
            let (mut plan, recording) = (Cow::Borrowed(plan), recording.as_ref());
            edit_plan(&mut plan);
            let preamble = match (recording, &scenario.agent) {
                (Some(Recording { source: Source::Program, sent, .. }), Some(agent)) => {
                    let mut own = apply_to_program(arm, agent, &sent.settings);
                    edit_settings(&mut own);
                    self.engine.preamble(&own)?
                }
                (Some(Recording { source: Source::Unknown, sent, .. }), _) => sent.clone(),
                _ => preamble.clone(),
            };
            let has_same_settings = recording.is_some_and(|recording| recording.sent.settings == preamble.settings);
            let is_as_recorded = has_same_settings && matches!(plan, Cow::Borrowed(_));
            parts.push(Part { estimate: Arc::new(Estimate::new(preamble, &plan)), plan, recording, is_as_recorded });
        }
        Ok(InArm { workload: self, arm: arm.clone(), settings, preamble, parts })
    }
}

pub fn refusal(prepared: &Prepared, arm: &Arm, error: &ApiError) -> Problem {
    prepared.scenario.problem(&arm.key, format!("the simulator refuses arm `{}`: {}", arm.name, error.message))
}

impl Part<'_> {
    /// What its own estimate, or another of the same conversation, comes to.
    pub fn totals(&self, estimate: &Estimate, draw: &Draw) -> Totals {
        self.recording.map_or_else(|| estimate.totals(draw), |recording| recording.anchor.totals(estimate, draw))
    }
}

impl InArm<'_> {
    /// How the arm's tasks vary with the assumptions.
    pub fn spread(&self) -> Spread {
        let Workload { prepared, typical, draws, trials, .. } = self.workload;
        let medians: Vec<&TaskTrial> = trials.iter().filter(|trial| trial.round == 1).collect();
        let weights: Vec<f64> = prepared.scenario.tasks.iter().map(|task| task.weight).collect();
        Spread::of(&weights, &|task, draw| self.totals(medians[task], draw), typical, draws)
    }

    fn totals(&self, trial: &TaskTrial, draw: &Draw) -> Totals {
        let mut totals = Totals { warm_usd: Some(0.0), cold_usd: Some(0.0), fits: true, ..Totals::default() };
        for part in &self.parts[trial.conversations.clone()] {
            totals += match part.is_as_recorded {
                true => Totals { fits: true, ..part.totals(&part.estimate, &self.workload.typical) },
                false => part.totals(&part.estimate, draw),
            };
        }
        totals
    }

    /// The draws of the mean task, given the typical record of each of the workload's trials.
    pub fn mean_draws(&self, spread: &Spread, records: &[TrialRecord]) -> Option<Draws> {
        let mut tasks = Vec::new();
        for (trial, record) in self.workload.trials.iter().zip(records) {
            tasks.push((spread.by_task[trial.task].as_ref()?, &record.requests[..], trial.weight));
        }
        simulator::mean_draws(self.workload.engine.book(), &tasks)
    }

    /// A record of each of the workload's trials, from the engine alone.
    pub fn records(&self, case: Case, draw: &Draw) -> Vec<TrialRecord> {
        let mut records = Vec::new();
        for trial in &self.workload.trials {
            let mut requests = Vec::new();
            for part in &self.parts[trial.conversations.clone()] {
                requests.extend(match part.recording {
                    Some(recording) if part.is_as_recorded || recording.anchor.is_unmoved_by(&part.estimate, draw) => {
                        recording.requests.clone()
                    }
                    Some(recording) => recording.anchor.requests(&part.estimate, draw),
                    None => part.estimate.requests(draw, self.arm.cache == Cache::Warm),
                });
            }
            records.push(self.record(trial, case, requests, self.totals(trial, draw).fits));
        }
        records
    }

    pub fn record(&self, trial: &TaskTrial, case: Case, requests: Vec<RequestUse>, fits: bool) -> TrialRecord {
        let too_large = "it would overflow the context window or max_tokens, or a tool is slower than a script waits";
        TrialRecord {
            task: Some(self.workload.prepared.scenario.tasks[trial.task].id.clone()),
            arm: self.arm.name.clone(),
            round: trial.round,
            case,
            recorded: record::today(),
            status: if fits { Status::Finished(Grade::Ungraded) } else { Status::Infeasible },
            reason: (!fits).then(|| too_large.to_owned()),
            detail: None,
            failed_attempts: 0,
            possibly_billed_attempts: 0,
            broken_requests: Vec::new(),
            hidden_result_tokens: 0,
            requests,
            transcript: None,
        }
    }
}
