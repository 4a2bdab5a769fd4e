//! Answers the requests of callcost's own trials.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::assumptions::Assumptions;
use super::history::History;
use super::preamble::Preambles;
use super::request::{self, RequestBody};
use super::trial_state::{Start, TrialState};
use super::{notes, plan};
use crate::api::{ApiError, Block, Message};
use crate::cost::catalog::PriceBook;
use crate::record::{Answer, Trial, TrialKey};
use crate::scenario::{Cache, Scenario};
use crate::tools::Toolbox;
use crate::util::problem::Result;

/// The API, for the trials of one scenario.
pub struct Simulator {
    pub(super) scenario: Arc<Scenario>,
    pub(super) plans: HashMap<String, Vec<plan::Turn>>,
    pub(super) assumptions: Assumptions,
    notes: Vec<String>,
    pub(super) preambles: Preambles,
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
        plan::check(&scenario)?;
        let plans = plan::solve(&scenario, toolbox).await?;
        let notes = notes::notes(&scenario, toolbox.tools(), &book, &plans);
        Ok(Self { scenario, plans, assumptions, notes, preambles: Preambles::new(book), states: Mutex::default() })
    }

    /// What it assumes.
    pub fn assumptions(&self) -> &Assumptions {
        &self.assumptions
    }

    /// What the reader should know about this scenario's estimate.
    pub fn notes(&self) -> Vec<String> {
        self.notes.clone()
    }

    /// Answers a request of one of callcost's own trials. Each of its messages is read only once.
    pub fn respond(&self, trial: &TrialKey, body: &[u8]) -> Result<Message, ApiError> {
        request::check_size(body)?;
        let known = self.states().remove(trial);
        let unread_body = known.as_ref().and_then(|state| state.unread_body(body));
        let parsed = unread_body.as_deref().unwrap_or(body);
        let mut request = RequestBody::parse(parsed)?;
        let first_message = request.messages.first().map(|first| first.get().as_ptr().addr() - parsed.as_ptr().addr());
        let mut state = match known {
            Some(state) if unread_body.is_some() => state,
            Some(state) if state.messages() < request.messages.len() => {
                request.messages.drain(..state.messages());
                state
            }
            _ => TrialState::new(History::new(self.preambles.of(&request)?), self.start(trial)?)?,
        };
        let response = state.respond(&request, parsed, body, first_message.filter(|_| unread_body.is_none()));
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
        let turns = match &trial.task {
            None => &[][..],
            Some(id) => self.plans.get(id).ok_or_else(|| ApiError::invalid(format!("there is no task `{id}`")))?,
        };
        let identity = crate::api::raw(&(&scenario.name, &scenario.changed, trial));
        Ok(Start {
            turns,
            behaviour: self.assumptions.at(trial.case),
            warm: trial.task.is_some() && scenario.arms.iter().any(|a| a.name == trial.arm && a.cache == Cache::Warm),
            stamp: format!("{:012x}", xxhash_rust::xxh3::xxh3_64(identity.get().as_bytes()) >> 16),
        })
    }
}
