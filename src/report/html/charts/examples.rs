//! The trials that charts of single trials show.

use crate::record::Case;
use crate::report::layout::text;
use crate::report::words;
use crate::results::{ArmResult, ScenarioResult, TrialResult};

/// More arms than this would crowd the context chart, and their timelines would fill the page.
const MOST_EXAMPLES: usize = 12;

/// An arm and its finished trials, the cheapest first.
pub struct ArmTrials<'a> {
    pub arm: &'a ArmResult,
    pub trials: Vec<&'a TrialResult>,
}

pub fn by_arm(scenario: &ScenarioResult) -> Vec<ArmTrials<'_>> {
    let mut arms: Vec<_> = scenario.arms.iter().map(|arm| ArmTrials { arm, trials: Vec::new() }).collect();
    for trial in &scenario.trials {
        let record = &trial.record;
        let is_finished = record.task.is_some() && record.status.is_finished();
        if let Some(arm) = arms.iter_mut().find(|arm| is_finished && arm.arm.name == record.arm) {
            arm.trials.push(trial);
        }
    }
    for arm in arms.iter_mut() {
        arm.trials.sort_by_key(|trial| trial.counts.cost_usd);
    }
    arms.retain(|arm| !arm.trials.is_empty());
    arms
}

/// For each arm, its trial of median cost on one task: that of the first arm's median trial.
pub struct Examples<'a> {
    /// Says which trials they are.
    pub which: String,
    pub simulated: bool,
    pub trials: Vec<&'a TrialResult>,
}

pub fn examples<'a>(scenario: &ScenarioResult, arms: &[ArmTrials<'a>]) -> Option<Examples<'a>> {
    let median = |arm: &ArmTrials<'a>, task: Option<&str>| {
        let suits = |trial: &&TrialResult| {
            trial.record.case == Case::Typical && (task.is_none() || trial.record.task.as_deref() == task)
        };
        let trials: Vec<&TrialResult> = arm.trials.iter().copied().filter(suits).collect();
        trials.get(trials.len() / 2).copied()
    };
    let task = median(arms.first()?, None)?.record.task.as_deref()?;
    let trials = arms.iter().take(MOST_EXAMPLES).filter_map(|arm| median(arm, Some(task))).collect();
    let only = if arms.len() > MOST_EXAMPLES { format!(", for the first {MOST_EXAMPLES} arms") } else { String::new() };
    let which = format!("This is each arm's median trial of the task {}{only}.", text::name(task));
    Some(Examples { which, simulated: words::is_simulated(scenario), trials })
}
