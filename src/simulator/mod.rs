//! Plays the API: what each solution did becomes the traffic of each mode.
#![allow(unused)]

use std::sync::Arc;

use crate::analysis::AssumptionRow;
use crate::catalog::PriceBook;
use crate::problem::Result;
use crate::scenario::Scenario;
use crate::tools::Toolbox;
use crate::trial::{Answer, Trial, TrialKey};
use crate::wire::{ApiError, Block, Message};

/// How the model is taken to behave, as low, typical and high.
#[derive(Clone, Debug)]
pub struct Assumptions;

impl Assumptions {
    /// The defaults, with the scenario's own `assumptions` over them.
    pub fn for_scenario(scenario: &Scenario) -> Result<Self> {
        todo!()
    }

    /// Refits what these live trials of the simulator's scenario can tell.
    pub fn calibrated(&self, simulator: &Simulator, live: &[Trial]) -> Self {
        todo!()
    }

    pub fn rows(&self) -> Vec<AssumptionRow> {
        todo!()
    }
}

pub struct Simulator;

impl Simulator {
    /// Runs each task's solution once. It refuses, with the reason, what cannot be simulated honestly.
    pub async fn prepare(
        scenario: Arc<Scenario>,
        toolbox: &Arc<Toolbox>,
        book: Arc<PriceBook>,
        assumptions: Assumptions,
    ) -> Result<Self> {
        todo!()
    }

    /// Answers a request of one of callcost's own trials.
    pub fn respond(&self, trial: &TrialKey, body: &[u8]) -> Result<Message, ApiError> {
        todo!()
    }

    /// Answers a call that [`Self::respond`] made, from the plan.
    pub fn answer(&self, trial: &TrialKey, call: &Block) -> Answer {
        todo!()
    }

    /// Replaces a finished trial's timing with the modelled one.
    pub fn clock(&self, trial: &mut Trial) {
        todo!()
    }
}

/// The API as `serve --simulate` offers it to any client.
pub struct Service;

impl Service {
    pub fn new(simulators: Vec<Simulator>, book: Arc<PriceBook>) -> Self {
        todo!()
    }

    /// `POST /v1/messages`.
    pub fn messages(&self, body: &[u8]) -> Result<Message, ApiError> {
        todo!()
    }
}

/// `POST /v1/messages/count_tokens`, for any request.
pub fn count_tokens(book: &PriceBook, body: &[u8]) -> Result<u64, ApiError> {
    todo!()
}
