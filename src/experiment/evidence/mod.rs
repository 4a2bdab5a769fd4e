//! Reduces trials to their counts, and gathers those with the setup that they ran.

mod counter;
mod transcript;

use std::collections::{BTreeSet, HashMap};

pub(super) use counter::{Counted, Counter};

use super::prepared::Prepared;
use crate::cost::billing::pricing_notes;
use crate::record::{Case, Draws, Origin, StoredFile, Trial, TrialKey};
use crate::results::{Evidence, Setup, TrialRecord};
use crate::scenario::Mode;
use crate::simulator;
use crate::util::words::counted;

/// One point's share of a run.
pub(super) struct Observed {
    pub evidence: Evidence,
    pub downloads: Vec<(TrialKey, StoredFile)>,
}

impl Prepared<'_> {
    /// The evidence of the trials that `counter` has counted, in the scenario's order.
    pub fn gather(&self, mut setup: Setup, counter: &Counter, trials: Vec<Counted>) -> Observed {
        setup.provenance.origin = trials.iter().map(|trial| trial.origin).fold(setup.provenance.origin, Origin::max);
        setup.provenance.from_simulator = setup.provenance.origin == Origin::Rehearsal;
        for (index, arm) in setup.arms.iter_mut().enumerate() {
            (arm.draws, arm.request) = (self.mean_draws(index, &trials), counter.request(index));
        }
        let requests = trials.iter().flat_map(|trial| &trial.record.requests);
        let mut notes: BTreeSet<String> =
            requests.flat_map(|request| pricing_notes(&self.experiment.book, request)).collect();
        if !setup.provenance.origin.is_measured() {
            for arm in self.scenario.arms.iter().filter(|arm| !arm.request.is_empty() || !arm.betas.is_empty()) {
                notes.insert(format!(
                    "The simulator does not model the `request` and `betas` of arm `{}`. Only a live run shows what they change.",
                    arm.name
                ));
            }
        }
        // A replayed simulation brings its notes along.
        notes.retain(|note| !setup.notes.contains(note));
        setup.notes.extend(notes);
        let downloads =
            trials.iter().flat_map(|trial| trial.downloads.iter().map(|file| (trial.record.key(), file.clone())));
        let downloads = downloads.collect();
        let mut evidence = Evidence { setup, trials: self.in_order(trials) };
        if !self.experiment.transcripts {
            evidence.remove_text();
        }
        Observed { evidence, downloads }
    }

    /// The draws of an arm's mean task, if every one of its tasks has them.
    fn mean_draws(&self, arm: usize, trials: &[Counted]) -> Option<Draws> {
        let mut tasks = Vec::new();
        for Counted { record, cell, draws, .. } in trials.iter().filter(|trial| trial.cell.1 == arm) {
            let Some(task) = cell.0.filter(|_| record.case == Case::Typical && record.round == 1) else { continue };
            tasks.push((draws.as_deref()?, &record.requests[..], self.scenario.tasks[task].weight));
        }
        simulator::mean_draws(&self.experiment.book, &tasks)
    }

    /// The records of trials that no report shows.
    pub fn records(&self, trials: &[Trial]) -> Vec<TrialRecord> {
        let counter = Counter::without_text(self);
        self.in_order(trials.iter().map(|trial| counter.count(trial)).collect())
    }

    /// The records in the scenario's order, completed with what only all of them together tell.
    pub fn in_order(&self, mut trials: Vec<Counted>) -> Vec<TrialRecord> {
        trials.sort_by_cached_key(Counted::order);
        let mut most_calls = HashMap::new();
        for trial in trials.iter().filter(|trial| trial.gave_up.is_none()) {
            let most = most_calls.entry(trial.cell.0).or_default();
            *most = trial.calls_run.max(*most);
        }
        let first_round = trials.iter().filter(|trial| trial.cell.0.is_some()).map(|trial| trial.record.round).min();
        let complete = |trial: Counted| {
            let needed = self.requests_needed(&trial, most_calls.get(&trial.cell.0).copied());
            let mut record = trial.record;
            if let Some((reason, needed)) = record.reason.as_mut().zip(needed) {
                reason.push_str(&needed);
            }
            if !record.status.is_success() || Some(record.round) == first_round {
                record.transcript = trial.transcript.upgrade().map(|steps| steps.to_vec());
            }
            record
        };
        trials.into_iter().map(complete).collect()
    }

    /// How many requests a trial that the program gave up would have needed, as the end of its reason.
    /// `most_calls` is that of the task's finished trials.
    fn requests_needed(&self, trial: &Counted, most_calls: Option<usize>) -> Option<String> {
        let exit = trial.gave_up.as_ref().filter(|exit| exit.is_at_a_call)?;
        let is_direct = self.scenario.arms[trial.cell.1].mode == Mode::Direct;
        match most_calls.filter(|calls| !is_direct && *calls >= exit.requests as usize) {
            Some(calls) => Some(format!(
                ". Each call from a script can take a request, so this arm needs up to {}",
                counted(calls as f64 + 1.0, "request")
            )),
            None if is_direct && exit.failure.is_some() => None,
            None => Some(format!(". This arm needs at least {}", counted(exit.requests + 1, "request"))),
        }
    }
}
