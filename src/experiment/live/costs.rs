//! What a scenario's trials are expected to cost, by what is known so far.

use std::collections::HashMap;

use rust_decimal::Decimal;

use super::reservation::{most_for, next_prompt};
use crate::cost::catalog::how_to_add;
use crate::experiment::prepared::Prepared;
use crate::experiment::schedule;
use crate::record::{Case, Origin};
use crate::runner::NextRequest;
use crate::util::problem::Result;

/// Ten passes of the server's own loop over 200,000 tokens each.
const UNTRIED_TASK_TOKENS: u64 = 2_000_000;

/// The indexes of a trial's task (none for priming) and arm.
pub(super) type Cell = (Option<usize>, usize);

pub(super) struct Costs {
    pub arms: Vec<ArmCost>,
    cells: HashMap<Cell, Measured>,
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
    pub simulated: Option<Decimal>,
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
        Ok(Self { arms, cells: HashMap::new() })
    }

    pub fn observe(&mut self, cell: Cell, cost: Decimal) {
        if cell.0.is_some() {
            self.arms[cell.1].measured.add(cost);
            self.cells.entry(cell).or_default().add(cost);
        }
    }

    pub fn expected(&self, cell: Cell) -> Decimal {
        let (Some(_), arm) = (cell.0, &self.arms[cell.1]) else { return Decimal::ZERO };
        self.cells.get(&cell).and_then(Measured::mean).or(arm.measured.mean()).or(arm.simulated).unwrap_or(arm.floor)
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
        self.arms.iter().all(|arm| arm.measured.trials > 0 || arm.simulated.is_some())
    }
}
