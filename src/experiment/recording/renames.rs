//! Finds which recorded trials are today's scenario, tasks and arms, whatever they were called then.

use std::collections::HashSet;

use indexmap::IndexMap;

use crate::experiment::prepared::Prepared;
use crate::experiment::schedule;
use crate::record::changes::{Cause, of_settings};
use crate::record::fixture::{Entry, Store};
use crate::record::{Case, Origin, Trial, TrialKey};
use crate::scenario::{self, Scenario};
use crate::util::files::safe_name;

/// Today's name for each recorded one that still exists.
#[derive(Default)]
pub struct Names {
    pub tasks: IndexMap<String, String>,
    pub arms: IndexMap<String, String>,
    /// The recorded tasks and arms that do not.
    pub gone: Vec<(&'static str, String)>,
}

impl Names {
    /// Today's key for a recorded trial of a task.
    pub fn key_today(&self, key: &TrialKey) -> Option<TrialKey> {
        let (task, arm) = (self.tasks.get(key.task.as_ref()?)?, self.arms.get(&key.arm)?);
        Some(TrialKey { task: Some(task.clone()), arm: arm.clone(), ..key.clone() })
    }
}

/// The recording of a scenario that has none under its own name: one that no scenario beside it claims, and that
/// asked most of the same questions.
pub fn renamed_scenario(prepared: &Prepared, own: &Store) -> Option<Store> {
    let stores = own.of_other_scenarios();
    if stores.is_empty() {
        return None;
    }
    let beside = scenario::find(&[prepared.scenario.folder().to_owned()]).unwrap_or_default();
    let others = beside.iter().filter_map(|file| Scenario::load(file).ok());
    let points = prepared.experiment.points.iter().map(|point| safe_name(&point.scenario.name));
    let claimed: HashSet<String> = others.map(|other| safe_name(&other.name)).chain(points).collect();
    let today: HashSet<String> = marks_today(prepared).into_values().flatten().collect();
    stores.into_iter().filter(|store| !claimed.contains(&store.scenario_name())).find(|store| {
        let Ok(recording) = store.open() else { return false };
        let firsts = first_of_each_cell(&recording.entries).into_iter();
        let recorded = recorded_marks(&firsts.flat_map(|entry| recording.read(entry)).map(outline).collect::<Vec<_>>());
        2 * recorded.values().filter(|marks| !marks.is_disjoint(&today)).count() > recorded.len()
    })
}

/// The same, with its trials.
pub fn renamed_recording(prepared: &Prepared, own: &Store) -> Option<(Store, Vec<Trial>)> {
    let store = renamed_scenario(prepared, own)?;
    store.trials().ok().map(|trials| (store, trials))
}

/// Of entries in key order, the first of each task and arm.
pub fn first_of_each_cell(entries: &[Entry]) -> Vec<&Entry> {
    let cells = entries.chunk_by(|a, b| (&a.key.task, &a.key.arm) == (&b.key.task, &b.key.arm));
    cells.map(|cell| &cell[0]).collect()
}

/// As much of a trial as tells its task and its arm.
pub fn outline(trial: Trial) -> Trial {
    Trial { exchanges: Vec::new(), ..trial }
}

/// Gives the trials today's keys, and drops those that have none.
pub fn rename(prepared: &Prepared, trials: &mut Vec<Trial>) -> Names {
    let names = names(prepared, trials);
    trials.retain_mut(|trial| {
        let Some(key) = names.key_today(&trial.key) else { return false };
        trial.key = key;
        prepared.has_turns_of(trial)
    });
    names
}

pub fn names(prepared: &Prepared, trials: &[Trial]) -> Names {
    let (recorded, today) = (recorded_marks(trials), marks_today(prepared));
    let arms: IndexMap<String, &Trial> =
        trials.iter().filter(|trial| trial.key.task.is_some()).map(|trial| (trial.key.arm.clone(), trial)).collect();
    let mut names = Names::default();
    // Tasks without an id are numbered, so one that is inserted renames the rest. The prompt therefore outranks the id.
    pair(&mut names.tasks, recorded.keys(), today.keys(), |then, now| {
        then == now && !recorded[then].is_disjoint(&today[now])
    });
    pair(&mut names.tasks, recorded.keys(), today.keys(), |then, now| !recorded[then].is_disjoint(&today[now]));
    pair(&mut names.tasks, recorded.keys(), today.keys(), |then, now| then == now);

    let arms_today = || prepared.scenario.arms.iter().map(|arm| &arm.name);
    pair(&mut names.arms, arms.keys(), arms_today(), |then, now| then == now);
    let causes = |then: &String, now: &String| {
        let key = TrialKey { task: today.keys().next().cloned(), arm: now.clone(), round: 1, case: Case::Typical };
        of_settings(&arms[then].settings, &prepared.new_trial(key, Origin::Live, 0).settings)
    };
    pair(&mut names.arms, arms.keys(), arms_today(), |then, now| causes(then, now).is_empty());
    pair(&mut names.arms, arms.keys(), arms_today(), |then, now| {
        !causes(then, now).iter().any(|cause| matches!(cause, Cause::Settings | Cause::Model))
    });
    names.gone.extend(recorded.keys().filter(|id| !names.tasks.contains_key(*id)).map(|id| ("task", id.clone())));
    names.gone.extend(arms.keys().filter(|name| !names.arms.contains_key(*name)).map(|name| ("arm", name.clone())));
    names
}

/// Pairs each recorded name that has no partner yet with the first free one of today's that is alike.
fn pair<'n>(
    pairs: &mut IndexMap<String, String>,
    recorded: impl Iterator<Item = &'n String>,
    today: impl Iterator<Item = &'n String>,
    are_alike: impl Fn(&String, &String) -> bool,
) {
    let taken: HashSet<&String> = pairs.values().collect();
    let mut free: std::collections::VecDeque<&String> = today.filter(|name| !taken.contains(name)).collect();
    for then in recorded {
        if !pairs.contains_key(then)
            && let Some(now) = free.iter().position(|now| are_alike(then, now)).and_then(|at| free.remove(at))
        {
            pairs.insert(then.clone(), now.clone());
        }
    }
}

/// The marks of each task, in the order of a recording's trials, so that unchanged tasks pair off at once.
fn marks_today(prepared: &Prepared) -> IndexMap<String, HashSet<String>> {
    let mut trials = Vec::new();
    for key in schedule::round(prepared.scenario, 1, Case::Typical).step_by(prepared.scenario.arms.len()) {
        let mut trial = prepared.new_trial(key, Origin::Simulated, 0);
        trial.prompts = prepared.turns(&trial);
        trials.push(trial);
    }
    recorded_marks(&trials)
}

/// What each task can be known by: what the user said, and a digest of how a program was started.
fn recorded_marks(trials: &[Trial]) -> IndexMap<String, HashSet<String>> {
    let mut marks: IndexMap<String, HashSet<String>> = IndexMap::new();
    for trial in trials {
        let Some(task) = &trial.key.task else { continue };
        let own = [Vec::from_iter(trial.prompt_texts()).join("\n")]
            .into_iter()
            .chain(trial.program.iter().map(|program| program.inputs.clone()));
        marks.entry(task.clone()).or_default().extend(own.filter(|mark| !mark.is_empty()));
    }
    marks.sort_keys();
    marks
}
