//! Plays the API: what each solution did becomes the traffic of each mode.
//!
//! A `plan` is what a solution did. With a request's `setup` and the `assumptions` it gives an `agenda`
//! of what the model does. `history` finds how far a conversation has got, and `reply` writes what comes next.

mod agenda;
mod assumptions;
mod cache;
mod calibrate;
mod history;
mod notes;
mod plan;
mod prompt;
mod reply;
mod request;
mod rules;
mod service;
mod session;
mod setup;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

pub(crate) use agenda::extra_scripts;
pub use assumptions::Assumptions;
pub use rules::has_cycle;
pub use service::{Service, count_tokens};
pub(crate) use setup::thinks;

use self::history::History;
use self::request::Request;
use self::session::{Session, Start};
use self::setup::Setups;
use crate::api::{ApiError, Block, Message};
use crate::cost::catalog::PriceBook;
use crate::record::{Answer, Trial, TrialKey};
use crate::scenario::{Cache, Scenario};
use crate::tools::Toolbox;
use crate::util::problem::Result;

/// How long a script in the container waits for a result.
pub const CALL_TIMEOUT: Duration = Duration::from_secs(270);

/// The API, for the trials of one scenario.
pub struct Simulator {
    scenario: Arc<Scenario>,
    plans: HashMap<String, Vec<plan::Turn>>,
    assumptions: Assumptions,
    notes: Vec<String>,
    setups: Setups,
    sessions: Mutex<HashMap<TrialKey, Session>>,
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
        Ok(Self { scenario, plans, assumptions, notes, setups: Setups::new(book), sessions: Mutex::default() })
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
        let known = self.sessions().remove(trial);
        let news = known.as_ref().and_then(|session| session.news(body));
        let parsed = news.as_deref().unwrap_or(body);
        let mut request = Request::parse(parsed)?;
        let first_message = request.messages.first().map(|first| first.get().as_ptr().addr() - parsed.as_ptr().addr());
        let mut session = match known {
            Some(session) if news.is_some() => session,
            Some(session) if session.messages() < request.messages.len() => {
                request.messages.drain(..session.messages());
                session
            }
            _ => Session::new(History::new(self.setups.of(&request)?), self.start(trial)?)?,
        };
        let response = session.respond(&request, parsed, body, first_message.filter(|_| news.is_none()));
        self.sessions().insert(trial.clone(), session);
        response
    }

    /// Answers a call that [`Self::respond`] made, from the plan.
    pub fn answer(&self, trial: &TrialKey, call: &Block) -> Answer {
        let planned = self.sessions().get(trial).and_then(|session| session.answer(call.id()));
        planned.unwrap_or_else(|| Answer::error("the simulator did not make this call"))
    }

    /// Replaces a finished trial's timing with the modelled one, and forgets the trial.
    pub fn clock(&self, trial: &mut Trial) {
        if let Some(session) = self.sessions().remove(&trial.key) {
            session.clock(trial);
        }
    }

    fn sessions(&self) -> MutexGuard<'_, HashMap<TrialKey, Session>> {
        self.sessions.lock().unwrap_or_else(PoisonError::into_inner)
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
