//! Takes each request once, and in the order of time, which is not always that of the log.

use std::collections::HashSet;
use std::num::NonZeroU64;

use super::assemble::{Assembler, OnClosed, Sent};
use crate::cost::meter;
use crate::traffic::found::Found;

/// Exports often list the newest request first. This many bytes of requests are sorted at once.
const MOST_WAITING: usize = 64 << 20;

/// Turns what is found in logs into conversations, and hands each over when it is closed.
pub struct Conversations<'a> {
    assembler: Assembler<'a>,
    waiting: Vec<(i64, Sent)>,
    waiting_bytes: usize,
    /// The id and the prompt tokens of each request so far.
    seen: HashSet<(NonZeroU64, u64)>,
}

impl<'a> Conversations<'a> {
    pub fn new(on_closed: OnClosed<'a>) -> Self {
        Self { assembler: Assembler::new(on_closed), waiting: Vec::new(), waiting_bytes: 0, seen: HashSet::new() }
    }

    /// Takes what was found in the file at `path`.
    pub fn take(&mut self, path: &str, found: &Found) {
        match found {
            Found::Exchange(exchange) => {
                let Some(body) = exchange.request() else { return };
                if exchange.id.is_some_and(|id| !self.seen.insert((id, exchange.used.prompt()))) {
                    return;
                }
                let (response, used, started_us) =
                    (exchange.response.clone(), exchange.used.clone(), exchange.started_us);
                self.waiting_bytes += body.len() + 2000;
                // A request with no time keeps its place after the one before it.
                let place = started_us.or(self.waiting.last().map(|(place, _)| *place)).unwrap_or(i64::MIN);
                self.waiting
                    .push((place, Sent { path: path.into(), body: body.into_owned(), response, used, started_us }));
                if self.waiting_bytes > MOST_WAITING {
                    self.release();
                }
            }
            Found::Trial(trial) => {
                let mut history = crate::record::conversation::Conversation::new(trial);
                for (index, (exchange, used)) in trial.exchanges.iter().zip(meter::trial(trial)).enumerate() {
                    let (body, response) = (history.request(trial, index).into(), exchange.response.clone());
                    self.assembler.add(Sent { path: path.into(), body, response, used, started_us: None });
                }
                if let Some(tag) = trial.tag.as_deref().filter(|_| !trial.exchanges.is_empty()) {
                    self.assembler.untag_latest(tag);
                }
            }
            Found::Failed { .. } | Found::Skipped(_) => {}
        }
    }

    fn release(&mut self) {
        // Requests of the same second keep the log's order, so that must run forwards.
        let direction: i64 = self.waiting.windows(2).map(|pair| pair[1].0.cmp(&pair[0].0) as i64).sum();
        if direction < 0 {
            self.waiting.reverse();
        }
        self.waiting.sort_by_key(|(place, _)| *place);
        for (_, sent) in self.waiting.drain(..) {
            self.assembler.add(sent);
        }
        self.waiting_bytes = 0;
    }

    /// Closes them all.
    pub fn finish(mut self) {
        self.release();
        self.assembler.finish();
    }
}
