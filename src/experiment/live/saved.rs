//! A live run's fixtures: which trials are on disk already, where new ones go, and when they replace old ones.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rust_decimal::Decimal;

use super::costs::Cell;
use super::renamed;
use super::survey::{Found, Reused, digest, survey};
use crate::analysis::budget_for;
use crate::experiment::evidence::{Counted, Counter};
use crate::experiment::prepared::Prepared;
use crate::experiment::recording::first_release;
use crate::experiment::recording::open_writer;
use crate::experiment::schedule;
use crate::record::fixture::{Area, Reference, Stored, Writer};
use crate::record::{Case, Origin, Trial, TrialKey, date_of};
use crate::results::Setup;
use crate::scenario::Scenario;
use crate::util::files::{self, MIB};
use crate::util::problem::{Problem, Result};
use crate::util::words::usd;

/// Holds a scenario's fingerprint, and the least budget that could finish the trial which the last one cut off.
const CUT_OFF: &str = ".cut-off";

pub(super) struct SavedTrials {
    writer: Arc<Writer>,
    pub counter: Arc<Counter>,
    /// The finished trials that belong to this run, reused and new.
    pub trials: Vec<Counted>,
    done: HashSet<TrialKey>,
    reused: Vec<Reused>,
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
        if !fresh {
            renamed::adopt_recording(prepared, origin)?;
        }
        let writer = open_writer(prepared, origin)?;
        let Stored { mut current, next } = writer.read()?;
        if !fresh && renamed::move_trials(prepared, &writer, &current, &next).await? {
            current = writer.read()?.current;
        }
        if !fresh && next.is_empty() {
            first_release::check_can_go_on(prepared, &current)?;
        }
        let mut saved = Self {
            writer: Arc::new(writer),
            counter: Arc::new(Counter::new(prepared)),
            trials: Vec::new(),
            done: HashSet::new(),
            reused: Vec::new(),
            replaced: HashSet::new(),
            outdated: Vec::new(),
            successors: Vec::new(),
            stale: 0,
            has_grown: false,
        };
        let current = survey(prepared, &saved.writer, &saved.counter, Area::Current, current, origin).await?;
        let next = survey(prepared, &saved.writer, &saved.counter, Area::Next, next, origin).await?;

        let cells = |found: &[Found]| found.iter().map(|one| one.counted.cell).collect::<HashSet<Cell>>();
        let stale_cells: HashSet<Cell> =
            current.iter().filter(|one| one.is_stale).map(|one| one.counted.cell).collect();
        saved.stale = current.iter().filter(|one| one.is_stale && one.counted.cell.0.is_some()).count();
        saved.replaced = &stale_cells | &(&cells(&next) - &cells(&current));
        if fresh {
            let keys =
                prepared.priming_keys(1, Case::Typical).chain(schedule::round(prepared.scenario, 1, Case::Typical));
            saved.replaced.extend(keys.map(|key| prepared.indexes(&key)));
        }
        let mut discarded = Vec::new();
        for Found { counted, reused, is_stale } in current.into_iter().chain(next) {
            let is_in_shard = prepared.experiment.shard.has(reused.key.round);
            match (reused.area, saved.replaced.contains(&counted.cell)) {
                (Area::Current, true) if is_in_shard || stale_cells.contains(&counted.cell) => {
                    saved.outdated.push(reused.key)
                }
                (Area::Next, true) if is_stale => discarded.push(reused.key),
                (Area::Current, false) | (Area::Next, true) if is_in_shard => {
                    if reused.area == Area::Next {
                        saved.successors.push(reused.key.clone());
                    }
                    if reused.key.task.is_none() || reused.key.round <= last_round {
                        saved.done.insert(reused.key.clone());
                        saved.trials.push(counted);
                        saved.reused.push(reused);
                    }
                }
                _ => {}
            }
        }
        discard(&saved.writer, &discarded)?;
        Ok(saved)
    }

    /// The most rounds that `--until-decided` planned when the reused trials were played.
    pub fn sequential_limit(&self) -> Option<u32> {
        self.reused.iter().filter_map(|trial| trial.sequential_limit).max()
    }

    pub fn has_a_changed_solution(&self) -> bool {
        self.reused.iter().any(|trial| trial.solution_has_changed)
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
        let begun = self.reused.iter().filter(|trial| trial.area == Area::Next).map(|trial| trial.recorded_at);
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
        for trial in self.trials.iter().filter(|trial| trial.cell.0.is_some()) {
            *rounds.entry(trial.cell).or_default() += 1;
        }
        let mut discarded = Vec::new();
        for trial in self.trials.extract_if(.., |trial| rounds.get(&trial.cell) == Some(&1)) {
            let key = trial.record.key();
            self.done.remove(&key);
            if self.replaced.insert(trial.cell) {
                self.outdated.push(key);
            } else {
                self.successors.retain(|successor| *successor != key);
                discarded.push(key);
            }
        }
        self.reused.retain(|trial| self.done.contains(&trial.key));
        discard(&self.writer, &discarded)
    }

    /// Grades again each trial that was graded against something other than what today's solution prints.
    pub async fn regrade(&mut self, prepared: &Prepared<'_>, outputs: &HashMap<String, String>) -> Result<()> {
        let today: HashMap<&String, _> = outputs.iter().map(|(task, output)| (task, digest(Some(output)))).collect();
        let (is_self_contained, mut regraded) = (prepared.is_self_contained(), HashMap::new());
        for Reused { key, area, solution_has_changed, solution_output, .. } in &self.reused {
            let prints_otherwise =
                key.task.as_ref().and_then(|id| today.get(id)).is_some_and(|now| now != solution_output);
            if *solution_has_changed || (is_self_contained && prints_otherwise) {
                let mut trial = self.writer.trial(key, *area)?;
                prepared.rekey(std::slice::from_mut(&mut trial)).await;
                prepared.set_solution(&mut trial, outputs);
                regraded.insert(key, self.counter.count(&trial));
                if *solution_has_changed {
                    self.writer.save(trial, *area)?;
                }
            }
        }
        for trial in &mut self.trials {
            if let Some(counted) = regraded.remove(&trial.record.key()) {
                *trial = counted;
            }
        }
        Ok(())
    }

    pub fn slot(&self, cell: Cell) -> Slot {
        let area = if self.replaced.contains(&cell) { Area::Next } else { Area::Current };
        Slot { writer: self.writer.clone(), counter: self.counter.clone(), area }
    }

    /// Adds a trial that is on disk.
    pub fn add(&mut self, trial: Counted) {
        if self.replaced.contains(&trial.cell) {
            self.successors.push(trial.record.key());
        }
        self.has_grown = true;
        self.done.insert(trial.record.key());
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
    counter: Arc<Counter>,
    area: Area,
}

impl Slot {
    /// Counts a trial and, if it `is_kept`, puts it on disk, off the thread that times the other trials' requests.
    pub async fn fill(self, trial: Trial, is_kept: bool) -> (Counted, Result<()>) {
        let work =
            move || (self.counter.count(&trial), if is_kept { self.writer.save(trial, self.area) } else { Ok(()) });
        tokio::task::spawn_blocking(work).await.expect("neither counting nor saving panics")
    }
}
