//! A run from fixtures: each recorded trial counts if the scenario still sends what it recorded.

mod stale;
mod verify;

use std::collections::{BTreeSet, HashSet};

pub(super) use verify::{VERIFIED_AT_ONCE, verify};

use self::stale::StaleTrials;
use super::evidence::{Counter, Observed};
use super::prepared::{Prepared, programs};
use super::recording::{self, first_release};
use super::schedule;
use super::settings::{Event, Experiment, Point};
use super::simulate::{self, Simulation};
use crate::analysis::stats::default_rounds;
use crate::record::fixture::{Entry, Mismatch, Recording, Store};
use crate::record::{Case, Origin};
use crate::results::{Setup, Stale};
use crate::tools::Access;
use crate::util::problem::Result;
use crate::util::words::counted;

pub(super) async fn run(experiment: &Experiment, point: &Point, estimate_stale: bool) -> Result<Observed> {
    let store = Store::to_replay(&point.scenario, experiment.fixtures.as_deref());
    let mut recording = store.open()?;
    let origin = recording.entries.iter().map(|entry| entry.origin).max().unwrap_or(Origin::Live);
    let newest = recording.newest()?;
    if newest.is_some() {
        experiment.check_baseline(&point.scenario, origin)?;
    }
    let point = &programs::recorded(&first_release::as_recorded(point, &recording.entries), newest.as_slice())?;
    let mcp_tools = newest.and_then(|trial| trial.mcp_tools);
    let prepared = Prepared::open(experiment, point, Access::Replay { mcp_tools }).await?;
    if point.scenario.commit_fixtures {
        recording::tell_git(&prepared, &store)?;
    }
    let is_wanted = |round| round <= experiment.rounds.unwrap_or(u32::MAX) && experiment.shard.has(round);
    let entries = &mut recording.entries;
    entries.retain(|Entry { key, .. }| prepared.locate(key).is_some() && (key.task.is_none() || is_wanted(key.round)));
    (experiment.on_event)(Event::Planned(entries.len() as u64));
    let setup = describe(&prepared, origin, entries);
    let observed = observe(&prepared, setup, recording, estimate_stale).await;
    prepared.toolbox.close().await;
    observed
}

fn describe(prepared: &Prepared, origin: Origin, recorded: &[Entry]) -> Setup {
    let mut setup = prepared.setup(origin);
    setup.provenance.replayed = true;
    setup.provenance.sequential_limit = recorded.iter().filter_map(|entry| entry.sequential_limit).max();
    setup.notes.extend(first_release::note(prepared, recorded));
    setup.stale = missing(prepared, recorded);
    let rounds: BTreeSet<u32> =
        recorded.iter().filter(|entry| entry.key.task.is_some()).map(|entry| entry.key.round).collect();
    let highest = rounds.last().copied().unwrap_or(0);
    if origin != Origin::Simulated && highest > 0 && !default_rounds(prepared.scenario.tasks.len()).contains(&highest) {
        setup.commands.record += &format!(" --rounds {highest}");
    }
    if recorded.is_empty() {
        setup.notes.push("There is no recording yet. `--simulate` gives an estimate with no key.".to_owned());
        if prepared.scenario.is_private() {
            let note = "Git ignores this scenario's fixtures, because they hold your data. If they were recorded on \
                        another machine, add `commit_fixtures: true`, replay them there and commit them.";
            setup.notes.push(note.to_owned());
        }
    } else if prepared.experiment.rounds.is_some_and(|asked| asked > highest) {
        let rounds = counted(rounds.len() as f64, "round");
        setup.notes.push(format!("The recording has {rounds}, and playing them twice would be no more evidence."));
    }
    setup
}

async fn observe(
    prepared: &Prepared<'_>,
    mut setup: Setup,
    recording: Recording,
    estimate_stale: bool,
) -> Result<Observed> {
    let is_graded = setup.provenance.origin != Origin::Simulated;
    let runs_solutions = is_graded && prepared.is_self_contained();
    let (counter, mut stale) = (Counter::new(prepared), StaleTrials::new(prepared, estimate_stale));
    let (mut trials, mut simulation, mut outputs) = (Vec::with_capacity(recording.entries.len()), None, None);
    let on_played = || (prepared.experiment.on_event)(Event::Played { spent_usd: None });
    for entries in recording.entries.chunks(VERIFIED_AT_ONCE) {
        for (mut trial, mut mismatch) in verify(prepared, recording.read_all(entries)?, &on_played).await? {
            simulation = simulation.or_else(|| Simulation::of(&trial));
            if is_graded && !runs_solutions && prepared.solution_has_changed(&trial) {
                mismatch.get_or_insert(Mismatch::new(
                    "the solution has changed, and a replay cannot run its tools; a live run grades it again for free",
                ));
            }
            // An outdated priming request changes no comparison, and its arm's own trials tell of any change.
            if let Some(mismatch) = mismatch
                && (trial.key.task.is_none() || !stale.add(&trial, mismatch).await)
            {
                continue;
            }
            if runs_solutions && outputs.is_none() {
                outputs = Some(prepared.solution_outputs().await?);
            }
            if let Some(outputs) = &outputs {
                prepared.set_solution(&mut trial, outputs);
            }
            trials.push(counter.count(&trial));
        }
    }
    drop(recording);
    if let Some(Simulation { assumptions, notes }) = simulation {
        setup.simulator.assumptions = assumptions;
        setup.notes.extend(notes);
    }
    stale.settle(&mut setup, &mut trials);
    if runs_solutions && !trials.is_empty() {
        // What cannot be simulated is still measured.
        simulate::add_estimate(prepared, &mut setup).await.ok();
    }
    Ok(prepared.gather(setup, &counter, trials))
}

/// The tasks and arms that have no recorded trial at all.
fn missing(prepared: &Prepared, recorded: &[Entry]) -> Vec<Stale> {
    let present: HashSet<_> = recorded.iter().map(|trial| (&trial.key.task, &trial.key.arm)).collect();
    let absent =
        schedule::round(prepared.scenario, 1, Case::Typical).filter(|key| !present.contains(&(&key.task, &key.arm)));
    absent
        .map(|key| Stale {
            task: key.task,
            arm: key.arm,
            reason: "there is no fixture".to_owned(),
            difference: None,
            estimated_cost_change: None,
            tolerated: false,
        })
        .collect()
}
