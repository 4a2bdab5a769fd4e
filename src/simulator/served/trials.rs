//! Answers the requests of callcost's own trials.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::history::History;
use super::request::RequestBody;
use super::trial_state::{Start, TrialState};
use crate::api::{ApiError, Block, Message, Settings};
use crate::cost::catalog::PriceBook;
use crate::record::{Answer, Case, Draws, Trial, TrialKey};
use crate::scenario::{Cache, Scenario};
use crate::simulator::assumptions::{Assumptions, Draw};
use crate::simulator::engine::estimate::{Engine, Estimate};
use crate::simulator::plan::Plan;
use crate::simulator::spread::Spread;
use crate::simulator::{notes, solve};
use crate::tools::Toolbox;
use crate::util::problem::Result;

/// The API, for the trials of one scenario.
pub struct Simulator {
    pub(super) scenario: Arc<Scenario>,
    pub(crate) plans: HashMap<String, Plan>,
    pub(super) assumptions: Assumptions,
    notes: Vec<String>,
    pub(crate) engine: Engine,
    /// The draws of each arm's low and high cases.
    ends: HashMap<String, [Draw; 2]>,
    states: Mutex<HashMap<TrialKey, TrialState>>,
}

impl Simulator {
    /// Runs each task's solution once. It refuses, with the reason, what cannot be simulated honestly.
    pub async fn prepare(
        scenario: Arc<Scenario>,
        toolbox: &Arc<Toolbox>,
        book: Arc<PriceBook>,
        assumptions: Assumptions,
    ) -> Result<Self> {
        let plans = solve::solve(&scenario, toolbox).await?;
        let notes = notes::notes(&scenario, toolbox.tools(), &book, &plans);
        Ok(Self { notes, ..Self::new(scenario, plans, book, assumptions) })
    }

    /// Plays these plans, by task id.
    pub fn new(
        scenario: Arc<Scenario>,
        plans: HashMap<String, Plan>,
        book: Arc<PriceBook>,
        assumptions: Assumptions,
    ) -> Self {
        let (notes, ends, states) = Default::default();
        Self { scenario, plans, assumptions, notes, engine: Engine::new(book), ends, states }
    }

    /// Costs an arm under every draw, and gives the draws by task id. From then on, the arm's low and high cases
    /// are those at its 10th and 90th percentiles.
    pub fn draw(&mut self, arm: &str, settings: &Settings) -> Result<HashMap<String, Draws>, ApiError> {
        let preamble = self.engine.preamble(settings)?;
        let (mut ids, mut tasks) = (Vec::new(), Vec::new());
        for task in &self.scenario.tasks {
            if let Some(plan) = self.plans.get(&task.id) {
                ids.push(task.id.clone());
                tasks.push((Estimate::new(preamble.clone(), plan), task.weight));
            }
        }
        let spread = Spread::of(&tasks, &self.assumptions.typical(), &self.assumptions.draws());
        self.ends.insert(arm.to_owned(), spread.ends);
        Ok(ids.into_iter().zip(spread.by_task).filter_map(|(id, draws)| Some((id, draws?))).collect())
    }

    /// What it assumes.
    pub fn assumptions(&self) -> &Assumptions {
        &self.assumptions
    }

    /// What the reader should know about this scenario's estimate.
    pub fn notes(&self) -> Vec<String> {
        self.notes.clone()
    }

    /// Answers a request of one of callcost's own trials, which holds only the messages that are new.
    pub fn respond(&self, trial: &TrialKey, body: &[u8]) -> Result<Message, ApiError> {
        let (request, known) = (RequestBody::parse(body)?, self.states().remove(trial));
        let mut state = match known {
            Some(state) => state,
            None => TrialState::new(History::new(request.preamble(&self.engine)?), self.start(trial)?)?,
        };
        let response = state.respond(&request);
        self.states().insert(trial.clone(), state);
        response
    }

    /// Answers a call that [`Self::respond`] made, from the plan.
    pub fn answer(&self, trial: &TrialKey, call: &Block) -> Answer {
        let planned = self.states().get(trial).and_then(|state| state.answer(call.id()));
        planned.unwrap_or_else(|| Answer::error("the simulator did not make this call"))
    }

    /// Replaces a finished trial's timing with the modelled one, and forgets the trial.
    pub fn clock(&self, trial: &mut Trial) {
        if let Some(state) = self.states().remove(&trial.key) {
            state.clock(trial);
        }
    }

    fn states(&self) -> MutexGuard<'_, HashMap<TrialKey, TrialState>> {
        self.states.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn start(&self, trial: &TrialKey) -> Result<Start<'_>, ApiError> {
        let scenario = &self.scenario;
        static NO_PLAN: Plan = Plan { turns: Vec::new() };
        let plan = match &trial.task {
            None => &NO_PLAN,
            Some(id) => self.plans.get(id).ok_or_else(|| ApiError::invalid(format!("there is no task `{id}`")))?,
        };
        let identity = crate::api::raw(&(&scenario.name, &scenario.changed, trial));
        Ok(Start {
            plan,
            draw: match (trial.case, self.ends.get(&trial.arm)) {
                (Case::Low, Some([low, _])) => *low,
                (Case::High, Some([_, high])) => *high,
                _ => self.assumptions.typical(),
            },
            warm: trial.task.is_some() && scenario.arms.iter().any(|a| a.name == trial.arm && a.cache == Cache::Warm),
            stamp: format!("{:012x}", xxhash_rust::xxh3::xxh3_64(identity.get().as_bytes()) >> 16),
        })
    }
}
