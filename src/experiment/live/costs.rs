//! What a scenario's trials are expected to cost by what is known so far, and the most that one request could.

use std::collections::HashMap;

use rust_decimal::Decimal;

use crate::api::Settings;
use crate::cost::billing;
use crate::cost::catalog::{PriceBook, how_to_add};
use crate::cost::meter::{RequestUse, Tokens, planned};
use crate::experiment::prepared::Prepared;
use crate::experiment::schedule;
use crate::record::{Case, Origin};
use crate::runner::NextRequest;
use crate::util::problem::Result;

/// Dense JSON on the newer tokenizer comes to about this, and prose to three or four.
const BYTES_PER_TOKEN: usize = 2;
/// Above the largest hidden prompt seen, with and without a server tool.
const HIDDEN_TOKENS: (u64, u64) = (6000, 1000);
/// Ten passes of the server's own loop over 200,000 tokens each.
const UNTRIED_TASK_TOKENS: u64 = 2_000_000;

/// The indexes of a trial's task (none for priming) and arm.
pub(super) type Cell = (Option<usize>, usize);

pub(super) struct Costs {
    pub arms: Vec<ArmCost>,
    cells: HashMap<Cell, Measured>,
    /// The simulator's typical case, if every task could be simulated.
    pub simulated: HashMap<Cell, Decimal>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct ArmCost {
    /// One request of the opening prompt, with a short answer.
    floor: Decimal,
    pub first_reservation: Decimal,
    /// What is set aside for a task that the arm has not tried, which may be far dearer than those that it has.
    untried: Decimal,
    /// How far one request can pass its reservation: as far as that, if the server may run a loop of its own in it.
    overrun: Decimal,
    measured: Measured,
}

#[derive(Clone, Copy, Default)]
struct Measured {
    total: Decimal,
    dearest: Decimal,
    trials: u32,
}

impl Measured {
    fn add(&mut self, cost: Decimal) {
        *self = Self { total: self.total + cost, dearest: self.dearest.max(cost), trials: self.trials + 1 };
    }

    fn mean(&self) -> Option<Decimal> {
        self.total.checked_div(self.trials.into())
    }
}

impl Costs {
    /// Refuses an unpriced model, since no budget could hold it.
    pub fn new(prepared: &Prepared) -> Result<Self> {
        let (scenario, book) = (&prepared.scenario, &prepared.experiment.book);
        let mut arms = Vec::new();
        for (key, arm) in schedule::round(scenario, 1, Case::Typical).zip(&scenario.arms) {
            let mut trial = prepared.new_trial(key, Origin::Live, 0);
            trial.prompts = prepared.turns(&trial);
            let (prompt, most) =
                (next_prompt(&NextRequest::of(&trial)), |tokens| most_for(book, &trial.settings, tokens));
            let Some(first_reservation) = most(prompt) else {
                let message = format!("`{}` is unpriced, so no budget could hold a live run of it", arm.model);
                return Err(scenario.problem("model", message).help(how_to_add(&arm.model)));
            };
            // The reservation's guess at the prompt is about twice what is likely.
            let floor = (first_reservation - most(prompt / 2).unwrap_or_default()).max(Decimal::ZERO);
            let untried = most(UNTRIED_TASK_TOKENS).unwrap_or(first_reservation);
            let has_server_loop = trial.settings.tools.iter().any(|tool| tool.kind() != "custom")
                || trial.settings.other.contains_key("mcp_servers");
            let overrun = if has_server_loop { untried } else { Decimal::ZERO };
            arms.push(ArmCost { floor, first_reservation, untried, overrun, ..ArmCost::default() });
        }
        Ok(Self { arms, cells: HashMap::new(), simulated: HashMap::new() })
    }

    pub fn observe(&mut self, cell: Cell, cost: Decimal) {
        if cell.0.is_some() {
            self.arms[cell.1].measured.add(cost);
            self.cells.entry(cell).or_default().add(cost);
        }
    }

    pub fn expected(&self, cell: Cell) -> Decimal {
        let (Some(_), arm) = (cell.0, &self.arms[cell.1]) else { return Decimal::ZERO };
        let measured = self.cells.get(&cell).and_then(Measured::mean).or(arm.measured.mean());
        measured.or(self.simulated.get(&cell).copied()).unwrap_or(arm.floor)
    }

    /// What to set aside for a whole trial. `None` until the arm has been measured, so that the trial runs alone.
    pub fn allowance(&self, cell: Cell) -> Option<Decimal> {
        let arm = &self.arms[cell.1];
        match self.cells.get(&cell) {
            Some(measured) => Some(measured.dearest),
            None => (arm.measured.trials > 0).then(|| arm.measured.dearest.max(arm.untried)),
        }
    }

    pub fn overrun(&self, (task, arm): Cell) -> Decimal {
        if task.is_some() { self.arms[arm].overrun } else { Decimal::ZERO }
    }

    pub fn are_measured(&self) -> bool {
        self.arms.iter().all(|arm| arm.measured.trials > 0)
    }

    pub fn are_estimated(&self) -> bool {
        self.arms
            .iter()
            .zip(0..)
            .all(|(arm, at)| arm.measured.trials > 0 || self.simulated.contains_key(&(Some(0), at)))
    }
}

/// The most that one pass over a prompt of this many tokens costs; `None` if the book lacks a rate for it.
pub(super) fn most_for(book: &PriceBook, settings: &Settings, prompt: u64) -> Option<Decimal> {
    let mut tokens = Tokens { output: settings.max_tokens.unwrap_or(0), ..Tokens::default() };
    match &settings.cache_control {
        Some(marker) if marker["ttl"] == "1h" => (tokens.cache_write_1h, tokens.cache_read) = (prompt, 1),
        Some(_) => (tokens.cache_write_5m, tokens.cache_read) = (prompt, 1),
        None => tokens.input = prompt,
    }
    let searches = settings.tools.iter().filter(|tool| tool.name == "web_search");
    let request = RequestUse {
        // A workspace's default can choose the dearer region without the request saying so.
        us_region: true,
        web_searches: searches.filter_map(|tool| tool.field("max_uses").as_u64()).sum(),
        container: settings.code_tool().map(|_| String::new()),
        ..planned(settings, tokens)
    };
    billing::price(book, &[request]).cost_usd
}

/// The size of a trial's next prompt: the last one that was reported, and a generous guess at what has been added.
pub(super) fn next_prompt(next: &NextRequest) -> u64 {
    let (known, settings_bytes) = match next.known_tokens {
        Some(known) => (known, 0),
        None if next.settings.tools.iter().any(|tool| tool.kind.is_some()) => {
            (HIDDEN_TOKENS.0, next.settings.json().len())
        }
        None => (HIDDEN_TOKENS.1, next.settings.json().len()),
    };
    known.saturating_add(((settings_bytes + next.new_bytes) / BYTES_PER_TOKEN) as u64)
}
