//! A live run's fixtures: which trials are on disk already, where new ones go, and when they replace old ones.

use std::collections::HashSet;
use std::sync::Arc;

use crate::experiment::prepared::Prepared;
use crate::experiment::replay::verify;
use crate::experiment::schedule;
use crate::experiment::settings::Live;
use crate::experiment::storage::open_writer;
use crate::record::fixture::{Area, Mismatch, Writer};
use crate::record::{Case, Origin, Trial, TrialKey, date_of};
use crate::util::problem::{Problem, Result};

/// A task, or priming, in one arm.
type Cell = (Option<String>, String);

fn cell(key: &TrialKey) -> Cell {
    (key.task.clone(), key.arm.clone())
}

pub(super) struct SavedTrials {
    writer: Arc<Writer>,
    /// The finished trials that belong to this run, reused and new.
    pub trials: Vec<Trial>,
    done: HashSet<TrialKey>,
    /// The cells whose new trials wait in [`Area::Next`].
    replaced: HashSet<Cell>,
    /// The trials that go once their successors are whole.
    outdated: Vec<TrialKey>,
    /// The trials in [`Area::Next`] that will take their place.
    successors: Vec<TrialKey>,
    /// How many of the outdated trials no longer match the scenario.
    stale: usize,
}

impl SavedTrials {
    /// Takes stock of what is recorded. A cell with one stale trial is recorded anew as a whole, since keeping
    /// the trials that happened not to touch the change would bias it.
    pub async fn open(prepared: &Prepared<'_>, last_round: u32, live: &Live) -> Result<Self> {
        let writer = open_writer(prepared, Origin::Live)?;
        let stored = writer.read()?;
        let shard = prepared.experiment.shard;
        let ours =
            |trials: Vec<Trial>| trials.into_iter().filter(|trial| prepared.locate(&trial.key).is_some()).collect();
        let mut current = verify(prepared, ours(stored.current), &|| {}).await?;
        let mut next = verify(prepared, ours(stored.next), &|| {}).await?;
        // A rehearsal against `serve --simulate` does not stand in for the API.
        for (_, mismatch) in current
            .iter_mut()
            .chain(&mut next)
            .filter(|(trial, _)| !trial.origin.is_measured() && !live.endpoint.is_local())
        {
            mismatch.get_or_insert(Mismatch::new("the simulator answered it"));
        }

        let stale_cells: HashSet<Cell> =
            current.iter().filter(|(_, miss)| miss.is_some()).map(|(trial, _)| cell(&trial.key)).collect();
        let recorded_cells: HashSet<Cell> = current.iter().map(|(trial, _)| cell(&trial.key)).collect();
        let begun_cells: HashSet<Cell> = next.iter().map(|(trial, _)| cell(&trial.key)).collect();
        let all_cells = prepared
            .priming_keys(1, Case::Typical)
            .chain(schedule::round(prepared.scenario, 1, Case::Typical))
            .map(|key| cell(&key));
        let is_replaced = |cell: &Cell| {
            live.fresh || stale_cells.contains(cell) || (begun_cells.contains(cell) && !recorded_cells.contains(cell))
        };
        let replaced: HashSet<Cell> = all_cells.filter(is_replaced).collect();

        let stale = current.iter().filter(|(trial, miss)| miss.is_some() && trial.key.task.is_some()).count();
        let (mut usable, mut outdated, mut successors) = (Vec::new(), Vec::new(), Vec::new());
        for (trial, _) in current {
            let cell = cell(&trial.key);
            if !replaced.contains(&cell) {
                usable.push(trial);
            } else if stale_cells.contains(&cell) || shard.has(trial.key.round) {
                outdated.push(trial.key);
            }
        }
        for (trial, mismatch) in next.into_iter().filter(|(trial, _)| replaced.contains(&cell(&trial.key))) {
            if mismatch.is_some() {
                writer.discard(&trial.key)?;
            } else if shard.has(trial.key.round) {
                successors.push(trial.key.clone());
                usable.push(trial);
            }
        }
        usable
            .retain(|trial| shard.has(trial.key.round) && (trial.key.task.is_none() || trial.key.round <= last_round));
        let done = usable.iter().map(|trial| trial.key.clone()).collect();
        Ok(Self { writer: Arc::new(writer), trials: usable, done, replaced, outdated, successors, stale })
    }

    /// What the run will do to the trials on disk, as the end of a sentence.
    pub fn effect(&self) -> String {
        let replaced = self.outdated.iter().filter(|key| key.task.is_some()).count();
        let mut effect = match (replaced, self.stale) {
            (0, _) => String::new(),
            (_, 0) => format!(", in place of {replaced} recorded"),
            (_, stale) if stale == replaced => format!(", in place of {stale} stale"),
            (_, stale) => format!(", in place of {replaced} recorded, {stale} of them stale"),
        };
        let begun =
            self.trials.iter().filter(|trial| self.area(&trial.key) == Area::Next).map(|trial| trial.recorded_at);
        effect.extend(begun.min().map(|since| format!(", going on from a recording begun on {}", date_of(since))));
        effect
    }

    pub fn has(&self, key: &TrialKey) -> bool {
        self.done.contains(key)
    }

    pub fn check_writable(&self) -> Result<()> {
        self.writer.check_writable()
    }

    /// Puts a trial on disk, off the thread that times the other trials' requests.
    pub fn save(&self, trial: &Trial) -> impl Future<Output = Result<()>> + use<> {
        let (writer, area, trial) = (self.writer.clone(), self.area(&trial.key), trial.clone());
        let saving = tokio::task::spawn_blocking(move || writer.save(trial, area));
        async { saving.await.map_err(|error| Problem::new(format!("saving a trial failed: {error}")))? }
    }

    /// Counts a trial that [`Self::save`] has put on disk.
    pub fn count(&mut self, trial: Trial) {
        self.successors.extend((self.area(&trial.key) == Area::Next).then(|| trial.key.clone()));
        self.done.insert(trial.key.clone());
        self.trials.push(trial);
    }

    /// Lets the new trials take the place of the old. The run must be whole.
    pub fn promote(&mut self) -> Result<()> {
        self.writer.replace(std::mem::take(&mut self.outdated), std::mem::take(&mut self.successors))
    }

    fn area(&self, key: &TrialKey) -> Area {
        if self.replaced.contains(&cell(key)) { Area::Next } else { Area::Current }
    }
}
