//! Estimates every arm of an agent from its recorded direct trials. No program is started.

use std::collections::HashMap;

use super::recording::is_as_the_program_wrote_it;
use super::workload::Workload;
use crate::experiment::evidence::{Counter, Observed};
use crate::experiment::prepared::{Prepared, programs};
use crate::experiment::settings::{Experiment, Point};
use crate::record::fixture::Store;
use crate::record::{Case, Ending, Origin, Trial, date_of};
use crate::scenario::{Scenario, Task};
use crate::simulator::Assumptions;
use crate::tools::Access;
use crate::util::problem::{Problem, Result};

/// The settings that change an arm and leave the task as it was, so that the unchanged recording is still its plan.
const ARM_SETTINGS: [&str; 3] = ["model", "cache", "effort"];

pub(super) async fn run(experiment: &Experiment, point: &Point) -> Result<Observed> {
    let mut unchanged = Scenario::clone(&point.scenario);
    unchanged.changed.retain(|key, _| !ARM_SETTINGS.contains(&key.as_str()));
    let mut recorded = Store::of(&unchanged, Origin::Live, experiment.fixtures.as_deref()).measured_trials()?;
    recorded.retain(|trial| trial.ending == Ending::Answered && is_as_the_program_wrote_it(trial));
    let unrecorded = |task: &Task| unrecorded(&point.scenario, task);
    let point = &programs::recorded(point, &recorded).map_err(|_| unrecorded(&point.scenario.tasks[0]))?;
    let prepared = Prepared::open(experiment, point, Access::Replay { mcp_tools: None }).await?;
    if unchanged.changed.len() == point.scenario.changed.len() {
        let today = |trial: &Trial| prepared.new_trial(trial.key.clone(), trial.origin, 0);
        recorded.retain(|trial| {
            prepared.locate(&trial.key).is_none() || programs::mismatch(trial, &today(trial)).is_none()
        });
    }
    let by_task = by_task(&point.scenario, &recorded).map_err(unrecorded)?;
    let mut setup = prepared.setup(Origin::Simulated);
    setup.simulator.assumptions = Assumptions::for_scenario(&point.scenario)?.rows();
    setup.notes.extend(by_task.iter().flatten().map(|trial| date_of(trial.recorded_at)).min().map(|date| {
        format!("Each task's plan is a direct trial recorded on or after {date}. Its usage is measured, and only what another arm changes is simulated.")
    }));
    let workload = Workload::recorded(&prepared, by_task, &HashMap::new())?;
    let mut observed = prepared.gather(setup, &Counter::new(&prepared), Vec::new());
    for (arm, arm_setup) in point.scenario.arms.iter().zip(&mut observed.evidence.setup.arms) {
        let in_arm = workload.in_arm(arm)?;
        let (spread, records) = (in_arm.spread(), in_arm.records(Case::Typical, &workload.typical));
        arm_setup.draws = in_arm.mean_draws(&spread, &records);
        observed.evidence.trials.extend(records);
        for (case, draw) in [Case::Low, Case::High].into_iter().zip(&spread.ends) {
            observed.evidence.trials.extend(in_arm.records(case, draw));
        }
    }
    Ok(observed)
}

/// Why an agent cannot be estimated.
pub fn unrecorded(scenario: &Scenario, task: &Task) -> Problem {
    let message = format!("task `{}` has no current direct trial, and not every task has a `solution`", task.id);
    let help =
        "record one of each task with `callcost run --live --arm direct --rounds 1`, from which every arm is estimated";
    scenario.problem(&task.key, message).help(help)
}

/// Each task's trials, from the first arm that has any. The error is a task that has none.
pub fn by_task<'s, 't>(scenario: &'s Scenario, trials: &'t [Trial]) -> Result<Vec<Vec<&'t Trial>>, &'s Task> {
    let mut by_id: HashMap<Option<&String>, Vec<&Trial>> = HashMap::new();
    for trial in trials {
        by_id.entry(trial.key.task.as_ref()).or_default().push(trial);
    }
    let place = |name: &String| scenario.arms.iter().position(|arm| arm.name == *name).unwrap_or(usize::MAX);
    let mut by_task = Vec::new();
    for task in &scenario.tasks {
        let trials = by_id.get(&Some(&task.id)).ok_or(task)?;
        let first = trials.iter().map(|trial| &trial.key.arm).min_by_key(|name| place(name));
        by_task.push(trials.iter().copied().filter(|trial| Some(&trial.key.arm) == first).collect());
    }
    Ok(by_task)
}
