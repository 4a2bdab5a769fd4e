//! Recordings from the first release, in which an arm with scripts let them call writes unless told otherwise.

use std::sync::Arc;

use crate::experiment::prepared::Prepared;
use crate::experiment::settings::Point;
use crate::record::fixture::Entry;
use crate::scenario::{Arm, Callers, Effect, Tool};
use crate::util::problem::{Problem, Result};
use crate::util::words::listed;

const UPGRADE: &str = "give each tool that scripts should call `caller: code` (`both` in a mixed arm) to go on from \
                       the recording, or record again with --live --fresh";

fn is_from_then(arm: &Arm, recorded: &[Entry]) -> bool {
    let mut trials = recorded.iter().filter(|trial| trial.key.arm == arm.name && trial.key.task.is_some()).peekable();
    trials.peek().is_some() && trials.all(|trial| !trial.direct_writes)
}

/// The scenario as it was when these trials were recorded.
pub fn as_recorded(point: &Point, recorded: &[Entry]) -> Point {
    let mut point = point.clone();
    if point.scenario.arms.iter().any(|arm| is_from_then(arm, recorded)) {
        for arm in &mut Arc::make_mut(&mut point.scenario).arms {
            arm.direct_writes = !is_from_then(arm, recorded);
        }
    }
    point
}

/// What has changed for these trials, if anything has.
fn change(prepared: &Prepared, recorded: &[Entry]) -> Option<String> {
    let arms = prepared.scenario.arms.iter().filter(|arm| is_from_then(arm, recorded));
    let pairs: Vec<[Arm; 2]> =
        arms.map(|arm| [false, true].map(|direct_writes| Arm { direct_writes, ..arm.clone() })).collect();
    let has_changed = |tool: &&Tool| {
        let callers = |arm: &Arm| -> Callers { arm.callers_of(&tool.definition.name, &tool.options) };
        tool.effect == Effect::Write && pairs.iter().any(|[then, now]| callers(then) != callers(now))
    };
    let names: Vec<String> =
        prepared.toolbox.tools().iter().filter(has_changed).map(|tool| format!("`{}`", tool.definition.name)).collect();
    if names.is_empty() {
        return None;
    }
    Some(format!(
        "scripts could call {} when this was recorded, and a write is now called directly by default",
        listed(names)
    ))
}

/// What a replay says of them.
pub fn note(prepared: &Prepared, recorded: &[Entry]) -> Option<String> {
    change(prepared, recorded)
        .map(|change| format!("These figures are the recording's: {change}. To upgrade, {UPGRADE}."))
}

/// Keeps a live run from paying to replace them unasked.
pub fn check_can_go_on(prepared: &Prepared, recorded: &[Entry]) -> Result<()> {
    let Some(change) = change(prepared, recorded) else { return Ok(()) };
    Err(Problem::new(format!("{change}; nothing was spent")).in_file(prepared.scenario.path()).help(UPGRADE))
}
