//! Plays a scenario's waiting trials, as many at once as the budget can carry to their end.

use std::collections::{HashSet, VecDeque};

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;

use super::costs::Costs;
use super::paid_trial::{self, Played, Spending};
use super::plan::Plan;
use super::saved::SavedTrials;
use crate::analysis::budget_for;
use crate::api::Remedy;
use crate::experiment::evidence::Counted;
use crate::experiment::settings::Event;
use crate::record::{Origin, TrialKey};
use crate::results::Status;
use crate::runner::Stop;
use crate::util::words::usd;

/// Why a whole run stops.
pub(super) enum Halt {
    Short(String),
    /// The simulator answered what was taken for a live run.
    Rehearsal,
}

pub(super) struct Queue<'r, 'a> {
    pub plan: &'r Plan<'a>,
    pub spending: Spending<'r>,
    pub costs: &'r mut Costs,
    pub saved: &'r mut SavedTrials,
    /// The trials that were paid for and say nothing.
    pub void: &'r mut Vec<Counted>,
    pub waiting: VecDeque<TrialKey>,
}

impl Queue<'_, '_> {
    pub async fn play(mut self) -> Result<(), Halt> {
        let (plan, spending) = (self.plan, self.spending);
        let prepared = &plan.prepared;
        // A reset between trials means nothing if they overlap.
        let resets = prepared.scenario.reset.is_some() && !spending.live.allow_writes.is_empty();
        let concurrency = if resets { 1 } else { prepared.experiment.concurrency };
        let (mut running, mut retried) = (FuturesUnordered::new(), HashSet::new());
        let (mut halt, mut begun_round) = (None, 0);
        loop {
            while halt.is_none()
                && running.len() < concurrency
                && let Some(key) = self.waiting.front()
            {
                let cell = prepared.indexes(key);
                let (allowance, overrun) =
                    (self.costs.allowance(cell).unwrap_or(spending.budget.limit), self.costs.overrun(cell));
                let shortfall = self.shortfall(key, key.round > begun_round);
                if !running.is_empty() && (shortfall.is_some() || !spending.budget.has_room(allowance, overrun)) {
                    break;
                }
                halt = shortfall.map(Halt::Short);
                if halt.is_none() {
                    begun_round = begun_round.max(key.round);
                    let account = spending.budget.open_account(allowance, overrun);
                    running.push(paid_trial::play(plan, spending, account, key.clone(), self.saved.slot(cell)));
                    self.waiting.pop_front();
                }
            }
            let Some(played) = running.next().await else {
                return halt.map_or(Ok(()), Err);
            };
            if let Err(reason) = self.take_in(played, &mut retried) {
                halt.get_or_insert(reason);
            }
        }
    }

    /// Why the budget should not start this trial, or the round that it begins.
    fn shortfall(&self, key: &TrialKey, begins_round: bool) -> Option<String> {
        let Self { plan, costs, saved, spending: Spending { budget, live, .. }, .. } = self;
        let expected = |key: &TrialKey| costs.expected(plan.prepared.indexes(key));
        let rest_of_round = || self.waiting.iter().take_while(|other| other.round == key.round).map(expected).sum();
        // Only trying the first round can tell what one costs.
        let judges_round = begins_round && key.task.is_some() && costs.are_measured();
        let is_short_of_verdict = || {
            let last = plan.verdict_round(costs);
            key.round <= last && !budget.covers(plan.price(saved, costs, last))
        };
        let lack = if judges_round && live.budget.is_none() && is_short_of_verdict() {
            "would not reach a verdict"
        } else if judges_round && !budget.covers(rest_of_round()) {
            "does not cover another round"
        } else if !budget.covers(expected(key)) {
            "does not cover another trial"
        } else {
            return None;
        };
        let (limit, used, name) = (usd(budget.limit), budget.describe_use(), &plan.setup.name);
        let rest = budget_for(plan.price(saved, costs, plan.last_round.max(plan.verdict_round(costs))));
        Some(format!("the budget of {limit} {lack} of {name}: {used}; --budget {rest} should cover the rest"))
    }

    fn take_in(&mut self, played: Played, retried: &mut HashSet<TrialKey>) -> Result<(), Halt> {
        let Played { mut trial, account, outcome, saving } = played;
        let (prepared, budget) = (&self.plan.prepared, self.spending.budget);
        if trial.origin == Origin::Rehearsal && self.plan.setup.provenance.origin == Origin::Live {
            return Err(Halt::Rehearsal);
        }
        let reason = match (outcome, saving) {
            (Ok(()), Ok(())) => {
                self.costs.observe(trial.cell, account.charged);
                if trial.cell.0.is_some() {
                    (prepared.experiment.on_event)(Event::Played { spent_usd: Some(budget.spent()) });
                }
                // A program that has finished nothing in an arm would most likely give up on its other tasks too.
                let mut of_arm =
                    self.saved.trials.iter().filter(|other| other.cell.1 == trial.cell.1 && other.cell.0.is_some());
                if trial.gave_up.is_some() && of_arm.all(|other| other.gave_up.is_some()) {
                    self.waiting.retain(|key| key.arm != trial.record.arm);
                }
                self.saved.add(trial);
                return Ok(());
            }
            // More trials would only be paid for and lost.
            (Ok(()), Err(problem)) => {
                budget.close(&problem.message);
                (trial.record.status, trial.record.reason) = (Status::Void, Some(problem.message.clone()));
                problem.message
            }
            (Err(Stop::Api(failure)), _)
                if matches!(failure.remedy, Remedy::Retry(_)) && retried.insert(trial.record.key()) =>
            {
                prepared.experiment.note(format!("an outage voided a trial, which is run again: {}", failure.reason));
                self.waiting.push_front(trial.record.key());
                self.void.push(trial);
                return Ok(());
            }
            (Err(Stop::Api(failure)), _) => {
                if failure.remedy == Remedy::StopNow {
                    budget.close(&failure.reason);
                }
                let help = failure.help.map(|help| format!(". What to do: {help}")).unwrap_or_default();
                format!("the API failed: {}{help}", failure.reason)
            }
            (Err(Stop::NotAdmitted(reason)), _) => reason,
            (Err(Stop::Interrupted), _) => "the run was interrupted".to_owned(),
        };
        if let Some(refused) = account.refused.filter(|_| !account.charged.is_zero()) {
            self.saved.note_cut_off(&self.plan.setup.provenance.fingerprint, account.charged + refused);
        }
        self.void.push(trial);
        Err(Halt::Short(reason))
    }
}
