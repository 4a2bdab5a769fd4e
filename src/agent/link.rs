//! Asks a program to run calls in the middle of answering one of its requests.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use tokio::sync::oneshot;

use super::request::{answer_in, result_block, without};
use super::running::Asked;
use crate::api::Block;
use crate::record::Answer;

/// The questions that wait for a program's next request, by the ids of their calls.
pub(super) struct Questions(Mutex<Option<Waiting>>);

type Waiting = Vec<(Vec<String>, oneshot::Sender<Asked>)>;

/// What a program gave for some calls.
pub(super) struct Answered {
    /// For each call, its `tool_result` with no cache marker, and what that says.
    pub results: Vec<(Block, Answer)>,
    pub started: Instant,
    pub duration: Duration,
}

impl Questions {
    pub fn open() -> Self {
        Self(Mutex::new(Some(Vec::new())))
    }

    fn waiting(&self) -> MutexGuard<'_, Option<Waiting>> {
        self.0.lock().expect("no holder panics")
    }

    /// Replies to `asked` with these calls, and puts the request that answers them in its place.
    /// `None` if the program ends first.
    pub async fn ask(&self, asked: &mut Asked, calls: &[Block]) -> Option<Answered> {
        let (sender, next) = oneshot::channel();
        self.waiting().as_mut()?.push((calls.iter().map(|call| call.id().to_owned()).collect(), sender));
        let started = Instant::now();
        asked.reply_with(calls.to_vec());
        *asked = next.await.ok()?;
        Some(Answered {
            results: results_for(asked, calls),
            started,
            duration: asked.at.saturating_duration_since(started),
        })
    }

    /// Hands a request to the question that it answers, or gives it back.
    pub fn deliver(&self, asked: Asked) -> Option<Asked> {
        let mut waiting = self.waiting();
        let Some(waiting) = waiting.as_mut().filter(|_| asked.request.has_tools()) else { return Some(asked) };
        let answers = |ids: &[String]| {
            asked.request.results().filter_map(Block::tool_use_id).any(|answered| ids.iter().any(|id| id == answered))
        };
        match waiting.iter().position(|(ids, _)| answers(ids)) {
            Some(index) => waiting.swap_remove(index).1.send(asked).err(),
            None => Some(asked),
        }
    }

    /// Gives up every question, now and from now on.
    pub fn close(&self) {
        self.waiting().take();
    }

    pub fn is_closed(&self) -> bool {
        self.waiting().is_none()
    }
}

pub(super) fn results_for(asked: &Asked, calls: &[Block]) -> Vec<(Block, Answer)> {
    let given: HashMap<_, _> = asked.request.results().map(|block| (block.tool_use_id(), block)).collect();
    let result = |call: &Block| match given.get(&Some(call.id())) {
        Some(block) => (without(block, "cache_control"), answer_in(block)),
        None => {
            let answer = Answer::error("the program gave no result for this call");
            (result_block(call.id(), &answer), answer)
        }
    };
    calls.iter().map(result).collect()
}
