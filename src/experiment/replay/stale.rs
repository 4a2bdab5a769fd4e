//! What a change to the scenario would do to the cost of a recorded trial, had the model answered as before.

use std::collections::HashSet;

use indexmap::IndexMap;

use crate::cost::billing;
use crate::cost::meter::{self, RequestUse};
use crate::experiment::evidence::Counted;
use crate::experiment::prepared::Prepared;
use crate::experiment::today::Asked;
use crate::experiment::today::reprice::Repricing;
use crate::record::changes::{self, Cause};
use crate::record::fixture::Mismatch;
use crate::record::{Case, Trial};
use crate::results::{Setup, Stale};
use crate::simulator::Engine;
use crate::util::decimal::float;

/// The trials that no longer match the scenario, added up by task and arm.
pub(super) struct StaleTrials<'p, 'a> {
    prepared: &'p Prepared<'a>,
    engine: Engine,
    may_tolerate: bool,
    cells: IndexMap<(Option<usize>, usize), StaleCell>,
}

struct StaleCell {
    /// That of its first stale trial.
    mismatch: Mismatch,
    /// The recorded dollars and the estimated change in them; `None` if some trial's change has no price.
    sums: Option<(f64, f64)>,
    trials: HashSet<(u32, Case)>,
}

impl<'p, 'a> StaleTrials<'p, 'a> {
    pub fn new(prepared: &'p Prepared<'a>, may_tolerate: bool) -> Self {
        Self { prepared, engine: Engine::new(prepared.experiment.book.clone()), may_tolerate, cells: IndexMap::new() }
    }

    /// Adds a trial, and says whether it may yet stand on its estimate.
    pub async fn add(&mut self, trial: &Trial, mismatch: Mismatch) -> bool {
        // A mismatch with no differing text is a change of shape, which no token count can price.
        let has_price = mismatch.difference.is_some();
        let cell = self.cells.entry(self.prepared.indexes(&trial.key));
        let cell = cell.or_insert(StaleCell { mismatch, sums: Some((0.0, 0.0)), trials: HashSet::new() });
        cell.trials.insert((trial.key.round, trial.key.case));
        if let Some((before, added)) = cell.sums.filter(|_| trial.key.case == Case::Typical) {
            let costs = if has_price { costs(self.prepared, &self.engine, trial).await } else { None };
            cell.sums = costs.map(|(cost, change)| (before + cost, added + change));
        }
        self.may_tolerate && cell.sums.is_some()
    }

    /// Puts a finding for each task and arm into the setup, and takes out the trials that may not stand.
    pub fn settle(mut self, setup: &mut Setup, trials: &mut Vec<Counted>) {
        let Prepared { scenario, experiment, toolbox, .. } = self.prepared;
        for ((task, arm), cell) in &mut self.cells {
            let estimated_cost_change =
                cell.sums.map(|(before, added)| added / before).filter(|share| share.is_finite());
            let tolerated = self.may_tolerate
                && estimated_cost_change.is_some_and(|share| share.abs() <= scenario.gate.cost_increase.0);
            if tolerated {
                cell.trials.clear();
            }
            let difference = cell.mismatch.difference.as_ref().filter(|_| experiment.transcripts);
            setup.stale.push(Stale {
                task: task.map(|task| scenario.tasks[task].id.clone()),
                arm: scenario.arms[*arm].name.clone(),
                reason: cell.mismatch.reason.clone(),
                // The recording may be older than the scenario's `redact`.
                difference: difference.map(|text| toolbox.redactor().redact(text).into_owned()),
                estimated_cost_change,
                tolerated,
            });
        }
        trials.retain(|Counted { cell, record, .. }| {
            self.cells.get(cell).is_none_or(|cell| !cell.trials.contains(&(record.round, record.case)))
        });
        if setup.stale.iter().any(|stale| stale.tolerated) {
            let note = "The scenario has changed since it was recorded. These figures are the recording's, and pass on \
                        an estimate of the change.";
            setup.notes.push(note.to_owned());
        }
    }
}

/// The trial's recorded cost and the estimated change in it, in dollars; `None` if more than wording or data has changed.
async fn costs(prepared: &Prepared<'_>, engine: &Engine, recorded: &Trial) -> Option<(f64, f64)> {
    if recorded.program.is_some() {
        return None;
    }
    let today = prepared.today(recorded, &mut Asked::new()).await;
    let causes = changes::causes(recorded, &today);
    let is_wording = |cause: &Cause| {
        matches!(cause, Cause::SystemPrompt | Cause::Definition(_) | Cause::Prompts | Cause::Results(_))
    };
    let has_broken_call =
        changes::paired_calls(recorded, &today).iter().any(|(then, now)| changes::breaks(&then.answer, &now.answer));
    if has_broken_call || !prepared.has_turns_of(recorded) || !causes.iter().all(is_wording) {
        return None;
    }
    let mut repricing = Repricing::new(engine, recorded, &today)?;
    for cause in &causes {
        repricing.apply(cause);
    }
    let cost = |requests: &[RequestUse]| billing::price(engine.book(), requests).cost_usd.map(float);
    let before = cost(&meter::trial(recorded))?;
    Some((before, cost(&repricing.estimate()?.requests)? - before))
}
