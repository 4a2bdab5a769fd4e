//! The API as one of callcost's own trials sees it, with a cache and a clock that no other trial shares.

use std::collections::HashMap;
use std::sync::Arc;

use super::history::History;
use super::reply::{self, ReplyInputs};
use super::request::RequestBody;
use super::steps::{self, TurnSteps};
use crate::api::limits::SCRIPT_WAITS;
use crate::api::{ApiError, Message};
use crate::cost::cache::PromptCache;
use crate::record::{Answer, Timing, Trial};
use crate::simulator::assumptions::Draw;
use crate::simulator::engine::estimate::Estimate;
use crate::simulator::engine::pass::PassRules;
use crate::simulator::plan::{Call, Plan};

pub struct SimulatedTrial {
    history: History,
    turn_steps: Vec<TurnSteps>,
    estimate: Arc<Estimate>,
    draw: Draw,
    cache: PromptCache,
    stamp: String,
    timings: Vec<Timing>,
    calls: HashMap<String, Call>,
    /// How long the last response's calls take.
    waited_us: u64,
}

impl SimulatedTrial {
    /// `estimate` is the plan under the trial's settings. Under `warm`, other tasks keep the marked prefix cached.
    /// `identity` sets the ids in its responses apart from those of other trials.
    pub fn new(plan: &Plan, estimate: Arc<Estimate>, draw: Draw, warm: bool, identity: u64) -> Result<Self, ApiError> {
        let preamble = &estimate.preamble;
        Ok(Self {
            history: History::new(preamble.clone()),
            turn_steps: steps::of_plan(plan, &estimate, &draw)?,
            cache: preamble.prefix.cache(warm, preamble.model.cache_minimum()),
            estimate,
            draw,
            stamp: format!("{:012x}", identity >> 16),
            timings: Vec::new(),
            calls: HashMap::new(),
            waited_us: 0,
        })
    }

    /// Answers a request that holds only the unread messages.
    pub fn respond(&mut self, body: &[u8]) -> Result<Message, ApiError> {
        let request = RequestBody::parse(body)?;
        self.history.read(&request)?;
        let late = !self.history.resumed.is_empty() && u128::from(self.waited_us) > SCRIPT_WAITS.as_micros();
        let inputs = ReplyInputs {
            container: request.container(),
            history: &self.history,
            turn_steps: &self.turn_steps,
            rules: PassRules::new(&self.estimate.plan, &self.estimate.preamble, &self.draw),
            stamp: &self.stamp,
            now_us: self.timings.last().map_or(0, Timing::end_us).saturating_add(self.waited_us),
            gave_up_after: late.then_some(SCRIPT_WAITS),
        };
        let reply = reply::reply(&inputs, &mut self.cache)?;
        self.timings.push(reply.timing);
        self.waited_us = reply.calls.iter().map(|(_, call)| call.duration_us).max().unwrap_or(0);
        self.calls.extend(reply.calls);
        Ok(reply.message)
    }

    /// Answers a call that [`Self::respond`] made, from the plan.
    pub fn answer(&self, id: &str) -> Answer {
        let Some(call) = self.calls.get(id) else { return Answer::error("the simulator did not make this call") };
        let mut answer = call.answer.clone();
        for nested in &mut answer.nested {
            (nested.id, nested.script) = (format!("{id}_{}", nested.id), Some(id.to_owned()));
        }
        answer
    }

    /// Replaces the finished trial's timing with the modelled one.
    pub fn clock(&self, trial: &mut Trial) {
        for (exchange, timing) in trial.exchanges.iter_mut().zip(&self.timings) {
            exchange.timing = *timing;
            for call in &mut exchange.calls {
                let duration_us = self.calls.get(&call.id).map_or(0, |planned| planned.duration_us);
                call.timing = Timing { start_us: timing.end_us(), first_token_us: None, duration_us };
            }
        }
    }
}
