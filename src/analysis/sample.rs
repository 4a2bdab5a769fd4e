//! A scenario's priced trials, arranged by arm and task so that they can be averaged and paired.

use std::collections::{BTreeSet, HashMap};

use rust_decimal::Decimal;
use rust_decimal::prelude::FromPrimitive;

use super::stats::{Rerun, pairs_by_task};
use crate::cost::billing::{self, Counts, TaskUse};
use crate::cost::catalog::PriceBook;
use crate::record::Case;
use crate::results::{Setup, Status, TrialRecord, TrialResult};
use crate::util::decimal::float;

pub(super) fn price(book: &PriceBook, record: TrialRecord) -> TrialResult {
    let counts = Counts {
        failed_attempts: record.failed_attempts.into(),
        possibly_billed_attempts: record.possibly_billed_attempts.into(),
        ..billing::price(book, &record.requests)
    };
    TrialResult { record, counts }
}

/// A finished trial of a task.
pub(super) struct Observation<'a> {
    pub record: &'a TrialRecord,
    pub counts: &'a Counts,
    pub production: TaskUse,
}

/// One arm's trials in one case, task by task. Each list is in round order.
pub(super) struct Series<'a> {
    pub by_task: Vec<Vec<Observation<'a>>>,
    weights: &'a [Decimal],
}

pub(super) struct Sample<'a> {
    /// A series for each of the setup's arms.
    pub arms: Vec<Series<'a>>,
    /// The rounds in which every task finished in every arm.
    pub whole_rounds: u32,
    /// Whether the series hold the same tasks and rounds, so that they can be paired.
    pub is_paired: bool,
    /// Finished trials that have no partner in another arm, and are left out of the means.
    pub left_out: usize,
}

pub(super) fn weights(setup: &Setup) -> Vec<Decimal> {
    setup.tasks.iter().map(|task| Decimal::from_f64(task.weight).unwrap_or(Decimal::ONE)).collect()
}

impl<'a> Sample<'a> {
    pub fn new(book: &PriceBook, setup: &Setup, weights: &'a [Decimal], trials: &'a [TrialResult], case: Case) -> Self {
        let task_index: HashMap<&str, usize> = setup.tasks.iter().enumerate().map(|(i, task)| (&*task.id, i)).collect();
        let empty = || Series { by_task: setup.tasks.iter().map(|_| Vec::new()).collect(), weights };
        let mut arms: Vec<Series> = setup.arms.iter().map(|_| empty()).collect();
        for TrialResult { record, counts } in
            trials.iter().filter(|t| t.record.case == case && t.record.status != Status::Void)
        {
            let task = record.task.as_deref().and_then(|id| task_index.get(id));
            if let Some((task, arm)) = task.zip(setup.arms.iter().position(|arm| arm.name == record.arm)) {
                let production = TaskUse::of(book, &setup.volume, setup.arms[arm].cache, &record.requests, counts);
                arms[arm].by_task[*task].push(Observation { record, counts, production });
            }
        }
        arms.iter_mut().flat_map(|arm| &mut arm.by_task).for_each(|cell| cell.sort_by_key(|seen| seen.record.round));

        let shared = |sets: &mut dyn Iterator<Item = BTreeSet<u32>>| sets.reduce(|a, b| &a & &b).unwrap_or_default();
        let rounds_of = |cell: &Vec<Observation>| cell.iter().map(|seen| seen.record.round).collect();
        let in_all_arms = |task: usize| shared(&mut arms.iter().map(|arm| rounds_of(&arm.by_task[task])));
        let mut kept: Vec<BTreeSet<u32>> = (0..setup.tasks.len()).map(in_all_arms).collect();
        let whole = shared(&mut kept.iter().cloned());
        if !pairs_by_task(setup.tasks.len()) {
            kept.fill(whole.clone());
        }
        let is_paired = kept.iter().any(|rounds| !rounds.is_empty());
        let finished = |arms: &[Series]| arms.iter().map(|arm| arm.all().count()).sum::<usize>();
        let before = finished(&arms);
        for arm in arms.iter_mut().filter(|_| is_paired) {
            arm.by_task
                .iter_mut()
                .zip(&kept)
                .for_each(|(cell, kept)| cell.retain(|seen| kept.contains(&seen.record.round)));
        }
        Self { left_out: before - finished(&arms), arms, whole_rounds: whole.len() as u32, is_paired }
    }
}

impl<'a> Series<'a> {
    pub fn all(&self) -> impl Iterator<Item = &Observation<'a>> {
        self.by_task.iter().flatten()
    }

    fn cells(&self) -> impl Iterator<Item = (&[Observation<'a>], Decimal)> {
        self.by_task.iter().map(Vec::as_slice).zip(self.weights.iter().copied()).filter(|(cell, _)| !cell.is_empty())
    }

    /// What to multiply each task's sum by, and what to divide the total by. Equal cells need no rounding.
    fn scales(&self) -> (impl Iterator<Item = (&[Observation<'a>], Decimal)>, Decimal) {
        let longest = Decimal::from(self.by_task.iter().map(Vec::len).max().unwrap_or(0));
        let divisor = longest * self.cells().map(|(_, weight)| weight).sum::<Decimal>();
        (self.cells().map(move |(cell, weight)| (cell, weight * longest / Decimal::from(cell.len()))), divisor)
    }

    /// The mean over tasks, by their weights; `None` if any value is unknown or there is no trial.
    pub fn mean(&self, value: impl Fn(&Observation) -> Option<Decimal>) -> Option<Decimal> {
        let (cells, divisor) = self.scales();
        let sums = cells.map(|(cell, factor)| Some(billing::sum(cell.iter().map(&value))?.saturating_mul(factor)));
        billing::sum(sums)?.checked_div(divisor)
    }

    pub fn mean_counts(&self) -> Counts {
        let (cells, divisor) = self.scales();
        let mut total = Counts::default();
        cells.for_each(|(cell, factor)| {
            total.add(&Counts::total(cell.iter().map(|seen| seen.counts)).scaled(factor, Decimal::ONE))
        });
        if divisor.is_zero() { Counts::unknown() } else { total.scaled(Decimal::ONE, divisor) }
    }

    pub fn mean_production(&self) -> TaskUse {
        let mean = |value: fn(&TaskUse) -> Decimal| self.mean(|seen| Some(value(&seen.production))).unwrap_or_default();
        TaskUse {
            token_usd: self.mean(|seen| seen.production.token_usd),
            fee_usd: mean(|task| task.fee_usd),
            container_minutes: mean(|task| task.container_minutes),
            minutes_without_pauses: mean(|task| task.minutes_without_pauses),
        }
    }

    /// One weighted value for each unit of pairing: a task's mean, or a round's sum over tasks.
    pub fn units(&self, value: impl Fn(&Observation) -> Option<Decimal>) -> Option<Vec<f64>> {
        if pairs_by_task(self.by_task.len()) {
            return Some(self.spread(value)?.into_iter().map(|(mean, weight)| mean * weight).collect());
        }
        let rounds = self.cells().map(|(cell, _)| cell.len()).min().unwrap_or(0);
        let round = |at: usize| self.cells().map(|(cell, weight)| Some(float(value(&cell[at])? * weight))).sum();
        (0..rounds).map(round).collect()
    }

    /// The list-price costs of the tasks that both series have; `None` if any is unknown.
    pub fn beside(&self, later: &Self) -> Option<Vec<Rerun>> {
        let costs =
            |cell: &Vec<Observation>| cell.iter().map(|seen| seen.counts.cost_usd.map(float)).collect::<Option<_>>();
        let tasks = self.by_task.iter().zip(&later.by_task).zip(self.weights);
        let shared = tasks.filter(|((before, after), _)| !before.is_empty() && !after.is_empty());
        shared
            .map(|((before, after), weight)| {
                Some(Rerun { weight: float(*weight), sides: [costs(before)?, costs(after)?] })
            })
            .collect()
    }

    /// `(value, weight)` for each task if tasks are the pairs, and else for each trial.
    pub fn spread(&self, value: impl Fn(&Observation) -> Option<Decimal>) -> Option<Vec<(f64, f64)>> {
        let mut items = Vec::new();
        for (cell, weight) in self.cells() {
            let values = cell.iter().map(|seen| value(seen).map(float)).collect::<Option<Vec<f64>>>()?;
            match pairs_by_task(self.by_task.len()) {
                true => items.push((values.iter().sum::<f64>() / cell.len() as f64, float(weight))),
                false => items.extend(values.into_iter().map(|value| (value, float(weight) / cell.len() as f64))),
            }
        }
        Some(items)
    }
}
