//! The money of a live run: what is spent, what is set aside for requests in flight, and what a request could cost.

use std::sync::{Mutex, MutexGuard};

use rust_decimal::Decimal;
use tokio::sync::Notify;

use crate::cost::billing;
use crate::cost::catalog::PriceBook;
use crate::cost::meter::{Charge, RequestUse, Tokens};
use crate::record::Trial;
use crate::scenario::{Arm, Cache};
use crate::util::words::usd;

/// Dense JSON on the newer tokenizer comes to about this, and prose to three or four.
const BYTES_PER_TOKEN: usize = 2;
/// Above the largest hidden prompt seen, with and without a server tool.
const HIDDEN_TOKENS: (u64, u64) = (6000, 1000);

pub(super) struct Budget {
    pub limit: Decimal,
    books: Mutex<Books>,
    settled: Notify,
}

#[derive(Default)]
struct Books {
    spent: Decimal,
    held: Decimal,
    in_flight: usize,
    largest_hold: Decimal,
    /// Why no more requests may go.
    closed: Option<String>,
}

impl Budget {
    pub fn new(limit: Decimal) -> Self {
        Self { limit, books: Mutex::default(), settled: Notify::new() }
    }

    fn books(&self) -> MutexGuard<'_, Books> {
        self.books.lock().expect("no holder panics")
    }

    pub fn spent(&self) -> Decimal {
        self.books().spent
    }

    /// Whether this much more could be spent, with room left for the reservation of its last request.
    pub fn covers(&self, more: Decimal) -> bool {
        let books = self.books();
        books.spent + more + books.largest_hold <= self.limit
    }

    /// Sets money aside, waiting while requests in flight may yet leave room for it.
    pub async fn reserve(&self, amount: Decimal) -> Result<(), String> {
        loop {
            let settled = self.settled.notified();
            {
                let mut books = self.books();
                books.closed.clone().map_or(Ok(()), Err)?;
                if books.spent + books.held + amount <= self.limit {
                    books.held += amount;
                    books.in_flight += 1;
                    books.largest_hold = books.largest_hold.max(amount);
                    return Ok(());
                }
                if books.in_flight == 0 {
                    let (limit, spent, amount) = (usd(self.limit), usd(books.spent), usd(amount));
                    return Err(format!(
                        "the budget of {limit} has run out: {spent} is spent, and the next request could cost {amount}"
                    ));
                }
            }
            settled.await;
        }
    }

    /// Replaces a reservation with what the request cost.
    pub fn settle(&self, held: Decimal, cost: Decimal) {
        let mut books = self.books();
        books.held -= held;
        books.in_flight -= 1;
        books.spent += cost;
        self.settled.notify_waiters();
    }

    /// Adds a cost that no request reserved.
    pub fn charge(&self, cost: Decimal) {
        self.books().spent += cost;
    }

    /// Refuses every request from now on.
    pub fn close(&self, reason: &str) {
        self.books().closed.get_or_insert_with(|| reason.to_owned());
        self.settled.notify_waiters();
    }
}

/// What the requests of one arm reserve.
pub(super) struct Reservation {
    /// One request at the dearest rates that could apply to it, with no prompt yet.
    request: RequestUse,
    caches: bool,
    hidden_tokens: u64,
    /// The dearest request so far. The server's own loops can run many passes in one.
    dearest: Mutex<Decimal>,
}

impl Reservation {
    pub fn new(arm: &Arm, settings: &str) -> Self {
        let settings: serde_json::Value = serde_json::from_str(settings).unwrap_or_default();
        let tools = settings["tools"].as_array().map_or(&[][..], Vec::as_slice);
        let kinds = || tools.iter().filter_map(|tool| tool["type"].as_str());
        let searches =
            tools.iter().filter(|tool| tool["name"] == "web_search").filter_map(|tool| tool["max_uses"].as_u64());
        let tokens = Tokens { output: settings["max_tokens"].as_u64().unwrap_or(0), ..Tokens::default() };
        let request = RequestUse {
            charges: vec![Charge { model: arm.model.clone(), tokens }],
            // A workspace's default can choose the dearer region without the request saying so.
            us_region: true,
            web_searches: searches.sum(),
            container: kinds().any(|kind| kind.starts_with("code_execution")).then(String::new),
            ..RequestUse::default()
        };
        let hidden_tokens = if kinds().next().is_some() { HIDDEN_TOKENS.0 } else { HIDDEN_TOKENS.1 };
        Self { request, caches: arm.cache != Cache::None, hidden_tokens, dearest: Mutex::default() }
    }

    /// What a trial's next request reserves.
    pub fn for_next(&self, book: &PriceBook, trial: &Trial) -> Option<Decimal> {
        Some(self.for_prompt(book, self.next_prompt(trial))?.max(*self.dearest.lock().expect("no holder panics")))
    }

    pub fn learn(&self, cost: Decimal) {
        let mut dearest = self.dearest.lock().expect("no holder panics");
        *dearest = dearest.max(cost);
    }

    /// The most that one pass over a prompt of this size costs; `None` if the book lacks a rate for it.
    pub fn for_prompt(&self, book: &PriceBook, prompt: u64) -> Option<Decimal> {
        let mut request = self.request.clone();
        let tokens = &mut request.charges[0].tokens;
        *(if self.caches { &mut tokens.cache_write_5m } else { &mut tokens.input }) = prompt;
        tokens.cache_read = self.caches.into();
        billing::price(book, &[request]).cost_usd
    }

    /// The size of a trial's next prompt: the last one that was reported, and a generous guess at what has been added.
    pub fn next_prompt(&self, trial: &Trial) -> u64 {
        let last_sampled = trial.exchanges.iter().rposition(|exchange| exchange.response.usage.prompt() > 0);
        let since = &trial.exchanges[last_sampled.unwrap_or(0)..];
        let (known, new_turns, settings) = match last_sampled.map(|index| &trial.exchanges[index]) {
            Some(last) => (
                last.response.usage.prompt().saturating_add(last.response.usage.output_tokens.unwrap_or(0)),
                last.turn + 1,
                0,
            ),
            None => (self.hidden_tokens, 0, trial.settings.len()),
        };
        let read_by_model = since.iter().flat_map(|exchange| &exchange.calls).filter(|call| call.script.is_none());
        let results: usize = read_by_model.map(|call| call.answer.result.len() + 100).sum();
        let prompts: usize = trial.prompts.iter().skip(new_turns).map(|prompt| prompt.get().len()).sum();
        known.saturating_add(((settings + results + prompts) / BYTES_PER_TOKEN) as u64)
    }
}
