//! The simulator as a server for any client. It runs on the real clock, with one cache for all.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use indexmap::IndexMap;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::history::History;
use super::reply::{self, ReplyInputs};
use super::request::{self, RequestBody, reject};
use super::steps;
use crate::api::limits::SCRIPT_WAITS;
use crate::api::{self, ApiError, Message};
use crate::cost::cache::PromptCache;
use crate::cost::catalog::PriceBook;
use crate::cost::tokens;
use crate::simulator::assumptions::Draw;
use crate::simulator::engine::estimate::{Engine, Estimate};
use crate::simulator::engine::pass::PassRules;
use crate::simulator::plan::{Plan, micros};
use crate::simulator::solve::Solved;
use crate::util::files::clip;

/// A server runs for days, so at this many containers the half that has been idle longest expires.
const MOST_CONTAINERS: usize = 100_000;

/// The API as `serve --simulate` offers it to any client.
pub struct Service {
    scenarios: Vec<Solved>,
    /// Each task's turns in plain form, as written and as redacted, with its place in `scenarios` and its id.
    prompts: Vec<(Vec<String>, usize, String)>,
    engine: Engine,
    call_timeout: Duration,
    started: Instant,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    cache: PromptCache,
    requests: u64,
    /// When each container last answered.
    containers: IndexMap<String, Instant>,
}

impl State {
    fn answered_from(&mut self, container: String, now: Instant) {
        self.containers.insert(container, now);
        if self.containers.len() == MOST_CONTAINERS {
            self.containers.sort_unstable_by(|_, first, _, second| second.cmp(first));
            self.containers.truncate(MOST_CONTAINERS / 2);
        }
    }
}

/// A text without regard to how it was wrapped.
fn plain(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

impl Service {
    /// Serves the tasks of these scenarios, each under its typical assumptions.
    pub fn new(scenarios: Vec<Solved>, book: Arc<PriceBook>) -> Self {
        let mut prompts = Vec::new();
        for (index, solved) in scenarios.iter().enumerate() {
            for task in &solved.scenario.tasks {
                let written = task.turns.iter().map(|turn| plain(turn)).collect();
                let redacted = solved.plans[&task.id].turns.iter().map(|turn| plain(&turn.prompt)).collect();
                prompts.extend([written, redacted].map(|turns| (turns, index, task.id.clone())));
            }
        }
        prompts.dedup();
        let (engine, state) = (Engine::new(book), Mutex::default());
        Self { scenarios, prompts, engine, call_timeout: SCRIPT_WAITS, started: Instant::now(), state }
    }

    /// Sets how long a script waits for a result before it gets a `TimeoutError`.
    pub fn with_call_timeout(self, call_timeout: Duration) -> Self {
        Self { call_timeout, ..self }
    }

    /// `POST /v1/messages`.
    pub fn messages(&self, body: &[u8]) -> Result<Message, ApiError> {
        request::check_size(body)?;
        let request = RequestBody::parse(body)?;
        let mut history = History::new(request.preamble(&self.engine)?);
        history.read(&request)?;
        if let Some(web) = history.preamble.settings.tools.iter().find(|tool| api::is_web_tool(tool.kind())) {
            return reject(format!("{} cannot be simulated: what the web returns is not known", web.kind()));
        }
        let no_plan = Plan::default();
        let (plan, draw) = match self.find(&history) {
            Some((solved, plan)) => (plan, solved.assumptions.typical()),
            // A request for one token only warms the cache, and needs no task.
            None if request.max_tokens <= Some(history.preamble.settings.thinking_budget().saturating_add(1)) => {
                (&no_plan, Draw::usual())
            }
            None => return Err(self.no_match(&history.turns[0])),
        };
        let estimate = Estimate::new(history.preamble.clone(), plan);
        let turn_steps = steps::of_plan(plan, &estimate, &draw)?;

        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let idle = match request.container().map(|id| (id, state.containers.get(id))) {
            Some((id, None)) => return reject(format!("the container {id} has expired or never existed")),
            known => known.and_then(|(_, since)| since).map(Instant::elapsed),
        };
        let late = !history.resumed.is_empty() && idle >= Some(self.call_timeout);
        state.requests += 1;
        let inputs = ReplyInputs {
            container: request.container(),
            history: &history,
            turn_steps: &turn_steps,
            rules: PassRules::new(&estimate.plan, &estimate.preamble, &draw),
            stamp: &state.requests.to_string(),
            now_us: micros(self.started.elapsed().as_secs_f64()),
            gave_up_after: late.then_some(self.call_timeout),
        };
        let mut message = reply::reply(&inputs, &mut state.cache)?.message;
        if let Some(container) = &mut message.container {
            state.answered_from(container.id.clone(), Instant::now());
            container.expires_at = Some((Timestamp::now() + SignedDuration::from_mins(5)).to_string());
        }
        Ok(message)
    }

    /// The task whose first prompt the conversation's holds. An agent may add words of its own, so the
    /// one with the most matching text wins, among those whose tools the request offers.
    fn find(&self, history: &History) -> Option<(&Solved, &Plan)> {
        let said: Vec<String> = history.turns.iter().map(|turn| plain(turn)).collect();
        let matches = self.prompts.iter().rev().filter(|(turns, ..)| said[0].contains(&turns[0]));
        let scored = matches.map(|(prompts, index, id)| {
            let (solved, plan) = (&self.scenarios[*index], &self.scenarios[*index].plans[id]);
            let offered = plan.calls().all(|call| history.preamble.callers(&call.name).is_some());
            let matching = said.iter().zip(prompts).filter(|(said, prompt)| said.contains(*prompt));
            ((offered, matching.map(|(_, prompt)| prompt.len()).sum::<usize>()), solved, plan)
        });
        scored.max_by_key(|(score, ..)| *score).map(|(_, solved, plan)| (solved, plan))
    }

    fn no_match(&self, said: &str) -> ApiError {
        const SHOWN: usize = 300;
        let said = clip(&plain(said), SHOWN);
        let likeness = |prompt: &str| (strsim::sorensen_dice(&said, &clip(prompt, SHOWN)) * 1e6) as u64;
        let nearest = self.prompts.iter().max_by_key(|(turns, ..)| likeness(&turns[0])).map(|(turns, index, id)| {
            let scenario = &self.scenarios[*index].scenario.name;
            format!(" The nearest is task `{id}` of `{scenario}`: {:?}", clip(&turns[0], SHOWN))
        });
        ApiError::invalid(format!(
            "no task matches this conversation. The simulator answers only when the first user message holds the \
             prompt of a scenario's task, and it was {said:?}.{}",
            nearest.unwrap_or_default()
        ))
    }
}

/// `POST /v1/messages/count_tokens`, for any request. Unlike the API's, it also counts server tools.
pub fn count_tokens(book: &PriceBook, body: &[u8]) -> Result<u64, ApiError> {
    request::check_size(body)?;
    if RequestBody::parse(body)?.messages.is_empty() {
        return reject("messages: at least one message is required");
    }
    Ok(tokens::request(book, &request::read::<Value>("the request body is not valid", body)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn idle_containers_expire_and_one_in_use_does_not() {
        let (mut state, start) = (State::default(), Instant::now());
        for index in 0..MOST_CONTAINERS {
            let now = start + Duration::from_secs(index as u64);
            state.answered_from(index.to_string(), now);
            if index % 1000 == 0 {
                state.answered_from("in use".to_owned(), now);
            }
        }
        assert!(state.containers.len() < MOST_CONTAINERS);
        assert!(state.containers.contains_key("in use") && !state.containers.contains_key("0"));
    }
}
