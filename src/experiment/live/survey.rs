//! Finds out which of the trials on disk still stand, before a live run pays for more.

use std::collections::HashSet;

use jiff::Timestamp;

use super::costs::Cell;
use crate::experiment::evidence::{Counted, Counter};
use crate::experiment::prepared::Prepared;
use crate::experiment::replay::{VERIFIED_AT_ONCE, verify};
use crate::record::fixture::{Area, Entry, Writer};
use crate::record::{Origin, TrialKey};
use crate::util::problem::Result;

/// What a stored trial holds besides its counts.
pub(super) struct Reused {
    pub key: TrialKey,
    pub area: Area,
    pub recorded_at: Timestamp,
    pub sequential_limit: Option<u32>,
    pub solution_has_changed: bool,
    /// A digest of the solution's output that it was graded against.
    pub solution_output: Option<u64>,
}

/// A trial that was found on disk.
pub(super) struct Found {
    pub counted: Counted,
    pub reused: Reused,
    pub is_stale: bool,
}

pub(super) fn digest(output: Option<&String>) -> Option<u64> {
    output.map(|text| xxhash_rust::xxh3::xxh3_64(text.as_bytes()))
}

/// The tasks and arms that the program has never seen through. More trials would end the same way, until the program
/// is mended, and nothing shows when that has happened.
pub(super) fn never_finished<'t>(trials: impl Iterator<Item = &'t Counted> + Clone) -> HashSet<Cell> {
    let mut cells: HashSet<Cell> = trials.clone().map(|trial| trial.cell).collect();
    for trial in trials.filter(|trial| trial.gave_up.is_none()) {
        cells.remove(&trial.cell);
    }
    cells
}

/// Verifies and counts those of an area's trials that are the scenario's.
pub(super) async fn survey(
    prepared: &Prepared<'_>,
    writer: &Writer,
    counter: &Counter,
    area: Area,
    mut entries: Vec<Entry>,
    origin: Origin,
) -> Result<Vec<Found>> {
    entries.retain(|entry| prepared.locate(&entry.key).is_some());
    let mut found = Vec::with_capacity(entries.len());
    for entries in entries.chunks(VERIFIED_AT_ONCE) {
        let batch = entries.iter().map(|entry| writer.trial(&entry.key, area)).collect::<Result<_>>()?;
        for (trial, mismatch) in verify(prepared, batch, &|| {}).await? {
            found.push(Found {
                counted: counter.count(&trial),
                // The first release kept rehearsals among the paid trials.
                is_stale: mismatch.is_some() || trial.origin > origin,
                reused: Reused {
                    solution_has_changed: prepared.solution_has_changed(&trial),
                    solution_output: digest(trial.solution_output.as_ref()),
                    recorded_at: trial.recorded_at,
                    sequential_limit: trial.sequential_limit,
                    key: trial.key,
                    area,
                },
            });
        }
    }
    let never_finished = never_finished(found.iter().map(|one| &one.counted));
    for one in &mut found {
        one.is_stale |= never_finished.contains(&one.counted.cell);
    }
    Ok(found)
}
