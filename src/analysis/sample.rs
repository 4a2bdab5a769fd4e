//! A scenario's priced trials, arranged by arm and task so that they can be averaged and paired.

use std::collections::{BTreeSet, HashMap};

use rust_decimal::Decimal;
use rust_decimal::prelude::FromPrimitive;

use crate::cost::billing::{self, Counts, TaskUse};
use crate::cost::catalog::PriceBook;
use crate::record::{Case, Origin};
use crate::results::{Grade, Rate, Setup, Status, TrialRecord, TrialResult};

pub(super) fn price(book: &PriceBook, record: TrialRecord) -> TrialResult {
    let counts = Counts {
        failed_attempts: record.failed_attempts.into(),
        possibly_billed_attempts: record.possibly_billed_attempts.into(),
        ..billing::price(book, &record.requests)
    };
    TrialResult { record, counts }
}

/// A finished trial.
pub(super) struct Observation<'a> {
    pub record: &'a TrialRecord,
    pub counts: &'a Counts,
    pub production: TaskUse,
}

/// One task's trials in one arm, in round order. Void ones are not among them.
#[derive(Default)]
pub(super) struct Cell<'a> {
    pub weight: Decimal,
    /// Whether any arm's answer to the task got a grade.
    pub is_graded: bool,
    pub trials: Vec<&'a TrialRecord>,
    /// Only these have a cost that is the cost of the task.
    pub finished: Vec<Observation<'a>>,
}

/// One arm's trials, with a cell for each task.
pub(super) struct Series<'a> {
    pub cells: Vec<Cell<'a>>,
}

pub(super) struct Sample<'a> {
    /// A series for each of the setup's arms.
    pub arms: Vec<Series<'a>>,
    /// The rounds in which every task ran in every arm. If there are any, the series hold only those.
    pub whole_rounds: u32,
    /// The trials of the other rounds.
    pub left_out: usize,
}

impl<'a> Sample<'a> {
    pub fn new(book: &PriceBook, setup: &Setup, trials: &'a [TrialResult], case: Case) -> Self {
        let task_index: HashMap<&str, usize> = setup.tasks.iter().enumerate().map(|(i, task)| (&*task.id, i)).collect();
        let locate = |trial: &'a TrialResult| {
            let task = *task_index.get(trial.record.task.as_deref()?)?;
            Some((setup.arms.iter().position(|arm| arm.name == trial.record.arm)?, task, trial))
        };
        let counted = trials.iter().filter(|trial| trial.record.case == case && trial.record.status != Status::Void);
        let mut located: Vec<_> = counted.filter_map(locate).collect();
        located.sort_by_key(|(.., trial)| trial.record.round);
        let rounds = located.chunk_by(|a, b| a.2.record.round == b.2.record.round);
        let whole = rounds.filter(|round| round.len() == setup.arms.len() * setup.tasks.len());
        let whole: BTreeSet<u32> = whole.map(|round| round[0].2.record.round).collect();

        let cell = |weight| Cell { weight: Decimal::from_f64(weight).unwrap_or(Decimal::ONE), ..Cell::default() };
        let empty = |_| Series { cells: setup.tasks.iter().map(|task| cell(task.weight)).collect() };
        let mut arms: Vec<Series> = setup.arms.iter().map(empty).collect();
        let mut left_out = 0;
        for (arm, task, TrialResult { record, counts }) in located {
            // An estimate may rest on more recorded trials of one task than of another, and pairs no rounds.
            if !whole.is_empty() && !whole.contains(&record.round) && setup.provenance.origin != Origin::Simulated {
                left_out += 1;
                continue;
            }
            arms[arm].cells[task].trials.push(record);
            let Status::Finished(grade) = record.status else { continue };
            let production = TaskUse::of(book, &setup.volume, setup.arms[arm].cache, &record.requests, counts);
            arms[arm].cells[task].finished.push(Observation { record, counts, production });
            for series in &mut arms {
                series.cells[task].is_graded |= grade != Grade::Ungraded;
            }
        }
        Self { arms, whole_rounds: whole.len() as u32, left_out }
    }
}

impl Cell<'_> {
    /// The mean over its finished trials; `None` if any value is unknown or there is none.
    pub fn mean(&self, value: impl Fn(&Observation) -> Option<Decimal>) -> Option<Decimal> {
        billing::sum(self.finished.iter().map(value))?.checked_div(self.finished.len().into())
    }

    pub fn values(&self, value: impl Fn(&Observation) -> Option<Decimal>) -> Option<Vec<f64>> {
        self.finished.iter().map(|seen| value(seen).map(crate::util::decimal::float)).collect()
    }

    pub fn successes(&self) -> impl Iterator<Item = bool> {
        self.trials.iter().map(|trial| trial.status.is_success())
    }
}

impl<'a> Series<'a> {
    pub fn trials(&self) -> impl Iterator<Item = &'a TrialRecord> {
        self.cells.iter().flat_map(|cell| &cell.trials).copied()
    }

    pub fn finished(&self) -> impl Iterator<Item = &Observation<'a>> {
        self.cells.iter().flat_map(|cell| &cell.finished)
    }

    pub fn first_with(&self, status: Status) -> Option<&'a TrialRecord> {
        self.trials().find(|trial| trial.status == status)
    }

    /// Whether the arm has done every task. A mean over only some of them is not the cost of the workload.
    pub fn does_every_task(&self) -> bool {
        self.cells.iter().all(|cell| !cell.finished.is_empty()) && self.first_with(Status::Infeasible).is_none()
    }

    /// The passes among the trials of graded tasks, unfinished ones included.
    pub fn passes(&self) -> Rate {
        Rate::of(self.cells.iter().filter(|cell| cell.is_graded).flat_map(Cell::successes))
    }

    /// How often the arm does its job. Where some task is graded, an answer that nobody checked counts neither way.
    pub fn successes(&self) -> Rate {
        let any_graded = self.cells.iter().any(|cell| cell.is_graded);
        let counted = self.trials().filter(|trial| !any_graded || trial.status != Status::Finished(Grade::Ungraded));
        Rate::of(counted.map(|trial| trial.status.is_success()))
    }

    /// What to multiply each task's sum by, and what to divide the total by. Equal cells need no rounding.
    fn scales(&self) -> Option<(impl Iterator<Item = (&[Observation<'a>], Decimal)>, Decimal)> {
        let longest = Decimal::from(self.cells.iter().map(|cell| cell.finished.len()).max()?);
        let factor = move |cell: &Cell| cell.weight * longest / Decimal::from(cell.finished.len());
        let divisor = longest * self.cells.iter().map(|cell| cell.weight).sum::<Decimal>();
        self.does_every_task().then(|| (self.cells.iter().map(move |cell| (&cell.finished[..], factor(cell))), divisor))
    }

    /// The mean over tasks, by their weights; `None` if any value is unknown or some task was not done.
    pub fn mean(&self, value: impl Fn(&Observation) -> Option<Decimal>) -> Option<Decimal> {
        let (cells, divisor) = self.scales()?;
        let sums = cells.map(|(cell, factor)| Some(billing::sum(cell.iter().map(&value))?.saturating_mul(factor)));
        billing::sum(sums)?.checked_div(divisor)
    }

    pub fn mean_counts(&self) -> Option<Counts> {
        let (cells, divisor) = self.scales()?;
        let mut total = Counts::default();
        for (cell, factor) in cells {
            total.add(&Counts::total(cell.iter().map(|seen| seen.counts)).scaled(factor, Decimal::ONE));
        }
        Some(total.scaled(Decimal::ONE, divisor))
    }

    pub fn mean_production(&self) -> TaskUse {
        let mean = |value: fn(&TaskUse) -> Decimal| self.mean(|seen| Some(value(&seen.production))).unwrap_or_default();
        let mut cold_starts = self.finished().next().map(|seen| seen.production.cold_starts).unwrap_or_default();
        cold_starts.extra_usd = mean(|task| task.cold_starts.extra_usd);
        TaskUse {
            cold_starts,
            token_usd: self.mean(|seen| seen.production.token_usd),
            fee_usd: mean(|task| task.fee_usd),
            container_minutes: mean(|task| task.container_minutes),
            minutes_without_pauses: mean(|task| task.minutes_without_pauses),
        }
    }
}
