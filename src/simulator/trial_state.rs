//! One of callcost's own trials: its conversation, its cache and its clock. Trials share none of these.

use std::collections::HashMap;
use std::sync::Arc;

use super::assumptions::Behaviour;
use super::cache::PromptCache;
use super::history::History;
use super::plan::{Call, Turn, micros};
use super::reply::{self, ReplyInputs};
use super::request::RequestBody;
use super::steps::{self, TurnSteps};
use crate::api::limits::SCRIPT_WAITS;
use crate::api::{ApiError, Message};
use crate::record::{Answer, Timing, Trial};

pub(super) struct TrialState {
    history: History,
    turn_steps: Vec<TurnSteps>,
    behaviour: Behaviour,
    cache: PromptCache,
    stamp: String,
    /// The last body up to the end of its last message, and where its first message began.
    seen: (Vec<u8>, usize),
    timings: Vec<Timing>,
    calls: HashMap<String, Arc<Call>>,
    /// How long the last response's calls take.
    waited_us: u64,
}

/// What sets one trial apart from another.
pub(super) struct Start<'a> {
    pub turns: &'a [Turn],
    pub behaviour: Behaviour,
    pub warm: bool,
    pub stamp: String,
}

impl TrialState {
    pub fn new(history: History, start: Start) -> Result<Self, ApiError> {
        let Start { turns, behaviour, warm, stamp } = start;
        let mut cache = PromptCache::default();
        if warm {
            cache.keep_warm(&history.preamble.prefix.positions, history.preamble.model.cache_minimum());
        }
        Ok(Self {
            turn_steps: steps::of_turns(turns, &history.preamble, &behaviour)?,
            history,
            behaviour,
            cache,
            stamp,
            seen: Default::default(),
            timings: Vec::new(),
            calls: HashMap::new(),
            waited_us: 0,
        })
    }

    /// The body without the messages that have been read, if it begins as the last one did.
    pub fn unread_body(&self, body: &[u8]) -> Option<Vec<u8>> {
        let (seen, first_message) = &self.seen;
        Some([&seen[..*first_message], body.strip_prefix(seen.as_slice())?.strip_prefix(b",")?].concat())
    }

    /// How many messages have been read.
    pub fn messages(&self) -> usize {
        self.history.messages
    }

    /// Answers a request that holds only the unread messages. It was read from `parsed`, which ends as `body` does.
    pub fn respond(
        &mut self,
        request: &RequestBody,
        parsed: &[u8],
        body: &[u8],
        whole: Option<usize>,
    ) -> Result<Message, ApiError> {
        self.history.read(request)?;
        if let Some(last) = request.messages.last().map(|message| message.get().as_bytes()) {
            let end = body.len() - (parsed.as_ptr_range().end.addr() - last.as_ptr_range().end.addr());
            if let Some(first_message) = whole {
                self.seen = (Vec::new(), first_message);
            }
            self.seen.0.extend_from_slice(&body[self.seen.0.len()..end]);
        }
        let now_us = self.timings.last().map_or(0, Timing::end_us).saturating_add(self.waited_us);
        let timeout = SCRIPT_WAITS.as_secs_f64();
        let late = !self.history.resumed.is_empty() && self.waited_us > micros(timeout);
        let inputs = ReplyInputs {
            request,
            history: &self.history,
            turn_steps: &self.turn_steps,
            behaviour: &self.behaviour,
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
