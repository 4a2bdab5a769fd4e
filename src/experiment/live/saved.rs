//! A live run's fixtures: which trials are on disk already, where new ones go, and when they replace old ones.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rust_decimal::Decimal;

use crate::analysis::budget_for;
use crate::experiment::prepared::{Prepared, programs};
use crate::experiment::recording::first_release;
use crate::experiment::recording::open_writer;
use crate::experiment::replay::verify;
use crate::experiment::schedule;
use crate::record::fixture::{Area, Mismatch, Reference, Writer};
use crate::record::{Case, Origin, Trial, TrialKey, date_of};
use crate::results::Setup;
use crate::scenario::Scenario;
use crate::util::files::{self, MIB};
use crate::util::problem::{Problem, Result};
use crate::util::words::usd;

/// Holds a scenario's fingerprint, and the least budget that could finish the trial which the last one cut off.
const CUT_OFF: &str = ".cut-off";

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
    /// Whether this run has added a trial.
    has_grown: bool,
}

impl SavedTrials {
    /// Takes stock of what is recorded. A cell with one stale trial is recorded anew as a whole, since keeping
    /// the trials that happened not to touch the change would bias it.
    pub async fn open(prepared: &Prepared<'_>, origin: Origin, last_round: u32, fresh: bool) -> Result<Self> {
        let writer = open_writer(prepared, origin)?;
        let stored = writer.read()?;
        if !fresh && stored.next.is_empty() {
            first_release::check_can_go_on(prepared, &stored.current)?;
        }
        let shard = prepared.experiment.shard;
        let ours =
            |trials: Vec<Trial>| trials.into_iter().filter(|trial| prepared.locate(&trial.key).is_some()).collect();
        let mut current = verify(prepared, ours(stored.current), &|| {}).await?;
        let mut next = verify(prepared, ours(stored.next), &|| {}).await?;
        for trials in [&mut current, &mut next] {
            let never_finished = programs::never_finished(trials.iter().map(|(trial, _)| trial));
            for (_, mismatch) in trials.iter_mut().filter(|(trial, _)| never_finished.contains(&trial.key)) {
                mismatch.get_or_insert(Mismatch::new("the program gave up on it"));
            }
        }
        // The first release kept rehearsals among the paid trials.
        for (_, mismatch) in current.iter_mut().chain(&mut next).filter(|(trial, _)| trial.origin > origin) {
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
            fresh || stale_cells.contains(cell) || (begun_cells.contains(cell) && !recorded_cells.contains(cell))
        };
        let replaced: HashSet<Cell> = all_cells.filter(is_replaced).collect();

        let stale = current.iter().filter(|(trial, miss)| miss.is_some() && trial.key.task.is_some()).count();
        let (mut usable, mut outdated, mut successors) = (Vec::new(), Vec::new(), Vec::new());
        let mut discarded = Vec::new();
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
                discarded.push(trial.key);
            } else if shard.has(trial.key.round) {
                successors.push(trial.key.clone());
                usable.push(trial);
            }
        }
        usable
            .retain(|trial| shard.has(trial.key.round) && (trial.key.task.is_none() || trial.key.round <= last_round));
        discard(&writer, &discarded)?;
        let done = usable.iter().map(|trial| trial.key.clone()).collect();
        Ok(Self {
            writer: Arc::new(writer),
            trials: usable,
            done,
            replaced,
            outdated,
            successors,
            stale,
            has_grown: false,
        })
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

    pub fn folder(&self) -> &Path {
        self.writer.folder()
    }

    /// Shows, before any money is spent, that the folder takes files and that the budget is not known to be too small.
    pub fn check_can_record(&self, setup: &Setup, budget: Decimal) -> Result<()> {
        let note = files::read_text(&self.folder().join(CUT_OFF), MIB).unwrap_or_default();
        if let Ok((fingerprint, needed)) = serde_json::from_str::<(String, Decimal)>(&note)
            && fingerprint == setup.provenance.fingerprint
            && needed > budget
        {
            let (name, least, budget) = (&setup.name, usd(needed), usd(budget));
            let message = format!(
                "the last run cut off a trial of `{name}` that needs at least {least}, so a budget of {budget} would too; nothing was spent"
            );
            return Err(Problem::new(message).help(format!("pass --budget {} or more", budget_for(needed + needed))));
        }
        self.writer.check_writable()
    }

    /// Keeps the next run from paying for the same part of a trial again. Failing to is no reason to fail this one.
    pub fn note_cut_off(&self, fingerprint: &str, needed: Decimal) {
        let _ =
            files::write(&self.folder().join(CUT_OFF), serde_json::json!((fingerprint, needed)).to_string().as_bytes());
    }

    /// Records anew the tasks and arms that have one round. A run stops there when its comparison is not valid.
    pub fn give_up_first_round(&mut self) -> Result<()> {
        let mut rounds: HashMap<Cell, u32> = HashMap::new();
        for trial in self.trials.iter().filter(|trial| trial.key.task.is_some()) {
            *rounds.entry(cell(&trial.key)).or_default() += 1;
        }
        let mut discarded = Vec::new();
        for Trial { key, .. } in self.trials.extract_if(.., |trial| rounds.get(&cell(&trial.key)) == Some(&1)) {
            self.done.remove(&key);
            if self.replaced.insert(cell(&key)) {
                self.outdated.push(key);
            } else {
                self.successors.retain(|successor| *successor != key);
                discarded.push(key);
            }
        }
        discard(&self.writer, &discarded)
    }

    /// Gives each trial whose solution has changed what today's prints.
    pub fn regrade(&mut self, prepared: &Prepared, outputs: &HashMap<String, String>) -> Result<()> {
        for index in 0..self.trials.len() {
            let area = self.area(&self.trials[index].key);
            let trial = &mut self.trials[index];
            if prepared.solution_has_changed(trial) {
                prepared.set_solution(trial, outputs);
                self.writer.save(trial.clone(), area)?;
            } else if prepared.is_self_contained() {
                prepared.set_solution(trial, outputs);
            }
        }
        Ok(())
    }

    pub fn slot(&self, key: &TrialKey) -> Slot {
        Slot { writer: self.writer.clone(), area: self.area(key) }
    }

    /// Counts a trial that is on disk.
    pub fn count(&mut self, trial: Trial) {
        if self.area(&trial.key) == Area::Next {
            self.successors.push(trial.key.clone());
        }
        self.has_grown = true;
        self.done.insert(trial.key.clone());
        self.trials.push(trial);
    }

    /// Lets the new trials take the place of the old, and gives the folder that keeps those. The run must be whole.
    pub fn promote(&mut self, scenario: &Scenario) -> Result<Option<PathBuf>> {
        let _ = std::fs::remove_file(self.folder().join(CUT_OFF));
        if self.has_grown {
            let mut reference = Reference::read(self.folder()).unwrap_or_default();
            reference.set_workload(scenario);
            for key in self.outdated.iter().filter(|key| key.task.is_some()) {
                reference.forget(&key.arm);
            }
            reference.write(self.folder())?;
        }
        let replaces = !self.successors.is_empty() && self.outdated.iter().any(|key| key.task.is_some());
        let copy = if replaces { Some(self.writer.keep_copy()?) } else { None };
        self.writer.replace(std::mem::take(&mut self.outdated), std::mem::take(&mut self.successors))?;
        Ok(copy)
    }

    fn area(&self, key: &TrialKey) -> Area {
        if self.replaced.contains(&cell(key)) { Area::Next } else { Area::Current }
    }
}

/// Removes trials of an unfinished replacement. They were paid for, so a copy stays.
fn discard(writer: &Writer, keys: &[TrialKey]) -> Result<()> {
    if !keys.is_empty() {
        writer.keep_copy()?;
    }
    for key in keys.iter() {
        writer.discard(key)?;
    }
    Ok(())
}

/// Where a new trial goes.
pub(super) struct Slot {
    writer: Arc<Writer>,
    area: Area,
}

impl Slot {
    /// Puts a trial on disk, off the thread that times the other trials' requests.
    pub async fn save(self, trial: Trial) -> Result<()> {
        let saving = tokio::task::spawn_blocking(move || self.writer.save(trial, self.area));
        saving.await.map_err(|error| Problem::new(format!("saving a trial failed: {error}")))?
    }
}
