//! Keeps a live run from paying again for the trials of a scenario, a task or an arm that has only been renamed.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::experiment::prepared::Prepared;
use crate::experiment::recording::renames;
use crate::experiment::replay::verify;
use crate::privacy::git;
use crate::record::fixture::{Area, Entry, Reference, Store, Writer};
use crate::record::{Origin, Trial, TrialKey};
use crate::scenario::Scenario;
use crate::util::problem::Result;
use crate::util::words::{counted, listed};

/// A task's id (none for priming) and an arm's name.
type Cell = (Option<String>, String);

fn cell(key: &TrialKey) -> Cell {
    (key.task.clone(), key.arm.clone())
}

/// Gives a scenario that has no recording the one that it had under another name. It is a copy, since a scenario in
/// another folder may still own the original.
pub(super) fn adopt_recording(prepared: &Prepared, origin: Origin) -> Result<()> {
    let own = Store::of(prepared.scenario, origin, prepared.experiment.fixtures.as_deref());
    if own.folder().read_dir().is_ok_and(|mut files| files.next().is_some()) {
        return Ok(());
    }
    let old = renames::renamed_scenario(prepared, &own);
    let Some(old) = old.filter(|old| old.folder().file_name() == own.folder().file_name()) else { return Ok(()) };
    if git::is_hidden(old.scenario_folder()) {
        git::hide_fixtures(own.scenario_folder())?;
    }
    own.copy_from(&old)?;
    prepared.experiment.note(format!(
        "{}: it goes on from a copy of {}, which recorded the same tasks. Delete that folder if the scenario was renamed.",
        prepared.scenario.name,
        old.folder().display()
    ));
    Ok(())
}

/// Moves trials to today's names of their tasks and arms, and says whether any moved.
pub(super) async fn move_trials(
    prepared: &Prepared<'_>,
    writer: &Writer,
    current: &[Entry],
    next: &[Entry],
) -> Result<bool> {
    let moves = moves(prepared, writer, current, next).await?;
    if moves.is_empty() {
        return Ok(false);
    }
    let targets: HashSet<&Cell> = moves.values().collect();
    let (mut renamed, mut displaced) = (Vec::new(), Vec::new());
    for Entry { key, .. } in current {
        if let Some((task, arm)) = moves.get(&cell(key)).cloned() {
            renamed.push((key.clone(), TrialKey { task, arm, ..key.clone() }));
        } else if targets.contains(&cell(key)) {
            displaced.push(key.clone());
        }
    }
    if !displaced.is_empty() {
        writer.keep_copy()?;
    }
    let trials = counted(renamed.iter().filter(|(key, _)| key.task.is_some()).count() as f64, "recorded trial");
    writer.rename(renamed, displaced)?;

    let tasks: BTreeSet<_> = moves.iter().filter_map(|(old, new)| old.0.as_ref().zip(new.0.as_ref())).collect();
    let arms: BTreeSet<_> = moves.iter().map(|(old, new)| (&old.1, &new.1)).collect();
    let mut reference = Reference::read(writer.folder())?;
    reference.rename(&tasks.iter().copied().collect(), &arms.iter().copied().collect());
    reference.write(writer.folder())?;
    let named = tasks.iter().map(|pair| ("task", pair)).chain(arms.iter().map(|pair| ("arm", pair)));
    let changed = named.filter(|(_, (old, new))| old != new);
    let changed = listed(changed.map(|(noun, (old, new))| format!("the {noun} `{old}` is now `{new}`")));
    prepared.experiment.note(format!("{}: {changed}, so {trials} moved with the names.", prepared.scenario.name));
    Ok(true)
}

/// The new name of each renamed cell. A cell moves only if its first trial replays under that name, so that trying out
/// one arm in place of another leaves the other's trials where they are.
async fn moves(
    prepared: &Prepared<'_>,
    writer: &Writer,
    current: &[Entry],
    next: &[Entry],
) -> Result<HashMap<Cell, Cell>> {
    let mut firsts = renames::first_of_each_cell(current);
    if firsts.is_empty() {
        return Ok(HashMap::new());
    }
    if prepared.scenario.is_filtered
        && let Ok(whole) = Scenario::load(prepared.scenario.path())
    {
        firsts.retain(|entry| !is_left_out(&entry.key, &whole, prepared.scenario));
    }
    let outlines = firsts.iter().map(|entry| writer.trial(&entry.key, Area::Current).map(renames::outline));
    let names = renames::names(prepared, &outlines.collect::<Result<Vec<_>>>()?);
    let begun: HashSet<Cell> = next.iter().map(|entry| cell(&entry.key)).collect();
    let mut moves = HashMap::new();
    for Entry { key, .. } in firsts {
        let Some(new) = names.key_today(key).filter(|new| new != key && !begun.contains(&cell(new))) else { continue };
        let trial = Trial { key: new.clone(), ..writer.trial(key, Area::Current)? };
        if verify(prepared, vec![trial], &|| {}).await?.iter().any(|(_, mismatch)| mismatch.is_some()) {
            continue;
        }
        moves.insert(cell(key), cell(&new));
        if new.arm != key.arm && !begun.contains(&(None, new.arm.clone())) {
            moves.insert((None, key.arm.clone()), (None, new.arm));
        }
    }
    Ok(moves)
}

/// Whether `--task` or `--arm` has left out a trial's task or arm, which then keeps its trials.
fn is_left_out(key: &TrialKey, whole: &Scenario, chosen: &Scenario) -> bool {
    let has_task = |scenario: &Scenario| scenario.tasks.iter().any(|task| Some(&task.id) == key.task.as_ref());
    let has_arm = |scenario: &Scenario| scenario.arms.iter().any(|arm| arm.name == key.arm);
    (has_task(whole) && !has_task(chosen)) || (has_arm(whole) && !has_arm(chosen))
}
