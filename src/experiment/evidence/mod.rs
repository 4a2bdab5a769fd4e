//! Reduces trials to their counts, and gathers those with the setup that they ran.

mod counter;
mod transcript;

use std::collections::{BTreeSet, HashMap};

use self::counter::RecordBuilder;
use super::prepared::{Prepared, programs};
use crate::cost::billing::{self, pricing_notes};
use crate::cost::meter;
use crate::record::{Case, Draws, Origin, StoredFile, Trial, TrialKey};
use crate::results::{Evidence, RequestFields, Setup, TrialRecord};
use crate::scenario::Cache;
use crate::util::decimal::float;

/// How many transcripts an arm keeps of its first round, and how many more of failures.
const TRANSCRIPTS_KEPT: usize = 5;

/// One point's share of a run.
pub(super) struct Observed {
    pub evidence: Evidence,
    pub downloads: Vec<(TrialKey, StoredFile)>,
}

impl Prepared<'_> {
    /// The evidence of these trials, in the scenario's order.
    pub fn observe(&self, mut setup: Setup, trials: &[Trial]) -> Observed {
        setup.provenance.origin = trials.iter().map(|trial| trial.origin).fold(setup.provenance.origin, Origin::max);
        setup.provenance.from_simulator = setup.provenance.origin == Origin::Rehearsal;
        for arm in &mut setup.arms {
            arm.draws = self.mean_draws(&arm.name, trials);
            let sent = trials.iter().find(|trial| trial.key.arm == arm.name && trial.key.task.is_some());
            arm.request = sent.map(|trial| RequestFields::of(&trial.settings, &trial.betas));
        }
        let downloads =
            trials.iter().flat_map(|trial| trial.downloads.iter().map(|file| (trial.key.clone(), file.clone())));
        let mut evidence = Evidence { setup, trials: self.gather(trials, self.experiment.transcripts, true) };
        let requests = evidence.trials.iter().flat_map(|trial| &trial.requests);
        let mut notes: BTreeSet<String> =
            requests.flat_map(|request| pricing_notes(&self.experiment.book, request)).collect();
        if !evidence.setup.provenance.origin.is_measured() {
            for arm in self.scenario.arms.iter().filter(|arm| !arm.request.is_empty() || !arm.betas.is_empty()) {
                notes.insert(format!(
                    "The simulator does not model the `request` and `betas` of arm `{}`. Only a live run shows what they change.",
                    arm.name
                ));
            }
        }
        // A replayed simulation brings its notes along.
        notes.retain(|note| !evidence.setup.notes.contains(note));
        evidence.setup.notes.extend(notes);
        if !self.experiment.transcripts {
            evidence.remove_text();
        }
        Observed { evidence, downloads: downloads.collect() }
    }

    /// The draws of an arm's mean task, if every one of its tasks has them.
    fn mean_draws(&self, arm: &str, trials: &[Trial]) -> Option<Draws> {
        let book = &self.experiment.book;
        let mut tasks = Vec::new();
        for trial in trials.iter().filter(|trial| trial.key.arm == arm && trial.key.round == 1) {
            let Some(task) = self.cell(&trial.key).0.filter(|_| trial.key.case == Case::Typical) else { continue };
            let (draws, requests) = (trial.draws.as_ref()?, meter::trial(trial));
            let counts = billing::price(book, &requests);
            let cold = billing::cold_cache_cost(book, &requests, Cache::Warm);
            tasks.push((
                draws,
                [counts.token_cost_usd?, cold?, counts.latency_ms?].map(|part| float(part) * task.weight),
            ));
        }
        Draws::mean(&tasks)
    }

    pub fn records(&self, trials: &[Trial], with_text: bool) -> Vec<TrialRecord> {
        self.gather(trials, with_text, false)
    }

    /// At the end of a run, condensed records are moved out, so that they are not in memory twice.
    fn gather(&self, trials: &[Trial], with_text: bool, is_the_end: bool) -> Vec<TrialRecord> {
        let mut trials: Vec<&Trial> = trials.iter().collect();
        trials.sort_by_cached_key(|trial| {
            (trial.key.case, trial.key.task.is_some(), trial.key.round, self.locate(&trial.key))
        });
        let mut builder = RecordBuilder::new(self);
        let mut condensed = self.condensed.lock().expect("no holder panics");
        let mut kept: HashMap<(&str, bool), usize> = HashMap::new();
        let first_round = trials.iter().filter(|trial| trial.key.task.is_some()).map(|trial| trial.key.round).min();
        let records = trials.iter().map(|&trial| {
            let known = if is_the_end { condensed.remove(&trial.key) } else { condensed.get(&trial.key).cloned() };
            let has_messages = known.is_none();
            let mut record = known.unwrap_or_else(|| builder.record(trial));
            if let Some((reason, needed)) =
                record.reason.as_mut().zip(programs::requests_needed(self.scenario, trial, &trials))
            {
                reason.push_str(&needed);
            }
            let went_wrong = !record.status.is_success();
            let is_telling = record.task.is_some()
                && record.case == Case::Typical
                && (went_wrong || Some(record.round) == first_round);
            let count = kept.entry((&trial.key.arm, went_wrong)).or_default();
            if with_text && has_messages && is_telling && *count < TRANSCRIPTS_KEPT {
                *count += 1;
                record.transcript = Some(transcript::of(trial));
            }
            record.detail.take_if(|_| !with_text);
            record
        });
        records.collect()
    }
}
