//! One of callcost's own trials: its conversation, its cache and its clock. Trials share none of these.

use std::collections::HashMap;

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
use crate::simulator::plan::{Call, Plan, micros};

pub(super) struct TrialState {
    history: History,
    turn_steps: Vec<TurnSteps>,
    estimate: Estimate,
    draw: Draw,
    cache: PromptCache,
    stamp: String,
    timings: Vec<Timing>,
    calls: HashMap<String, Call>,
    /// How long the last response's calls take.
    waited_us: u64,
}

/// What sets one trial apart from another.
pub(super) struct Start<'a> {
    pub plan: &'a Plan,
    pub draw: Draw,
    pub warm: bool,
    pub stamp: String,
}

impl TrialState {
    pub fn new(history: History, start: Start) -> Result<Self, ApiError> {
        let Start { plan, draw, warm, stamp } = start;
        let (mut cache, preamble) = (PromptCache::default(), &history.preamble);
        let estimate = Estimate::new(preamble.clone(), plan);
        if warm {
            cache.keep_warm(&preamble.prefix.positions, &preamble.prefix.breakpoints, preamble.model.cache_minimum());
        }
        Ok(Self {
            turn_steps: steps::of_plan(plan, &estimate, &draw)?,
            history,
            estimate,
            draw,
            cache,
            stamp,
            timings: Vec::new(),
            calls: HashMap::new(),
            waited_us: 0,
        })
    }

    /// Answers a request that holds only the unread messages.
    pub fn respond(&mut self, request: &RequestBody) -> Result<Message, ApiError> {
        self.history.read(request)?;
        let now_us = self.timings.last().map_or(0, Timing::end_us).saturating_add(self.waited_us);
        let timeout = SCRIPT_WAITS.as_secs_f64();
        let late = !self.history.resumed.is_empty() && self.waited_us > micros(timeout);
        let inputs = ReplyInputs {
            container: request.container(),
            history: &self.history,
            turn_steps: &self.turn_steps,
            rules: PassRules::new(&self.estimate.plan, &self.estimate.preamble, &self.draw),
            stamp: &self.stamp,
            now_us,
            gave_up_after: late.then_some(timeout),
        };
        let reply = reply::reply(&inputs, &mut self.cache)?;
        self.timings.push(reply.timing);
        self.waited_us = reply.calls.iter().map(|(_, call)| call.duration_us).max().unwrap_or(0);
        self.calls.extend(reply.calls);
        Ok(reply.message)
    }

    pub fn answer(&self, id: &str) -> Option<Answer> {
        let mut answer = self.calls.get(id)?.answer.clone();
        for nested in &mut answer.nested {
            (nested.id, nested.script) = (format!("{id}_{}", nested.id), Some(id.to_owned()));
        }
        Some(answer)
    }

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
