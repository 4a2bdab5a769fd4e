//! Asks a program to run calls in the middle of answering one of its requests.

use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use tokio::sync::oneshot;

use super::program::Asked;
use crate::api::Block;
use crate::record::Answer;

/// The questions that wait for a program's next request, each with its calls.
pub(super) struct Questions(Mutex<Option<Waiting>>);

type Waiting = Vec<(Vec<Block>, oneshot::Sender<Asked>)>;

/// What a program gave for some calls.
pub(super) struct Answered {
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
        self.waiting().as_mut()?.push((calls.to_vec(), sender));
        let started = Instant::now();
        asked.reply_with(calls.to_vec());
        *asked = next.await.ok()?;
        Some(Answered {
            results: asked.request.results_for(calls),
            started,
            duration: asked.at.saturating_duration_since(started),
        })
    }

    /// Hands a request to the question that it answers, or gives it back.
    pub fn deliver(&self, asked: Asked) -> Option<Asked> {
        let mut waiting = self.waiting();
        let Some(waiting) = waiting.as_mut() else { return Some(asked) };
        match waiting.iter().position(|(calls, _)| asked.request.answers(calls)) {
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
