//! How many rounds a live run plays, and when it looks at them.

use std::ops::RangeInclusive;

use super::ratio::{ERROR_RATE, LEAST_FREEDOM};

/// This many rounds allow a verdict even if one task is the whole bill.
const ENOUGH_FOR_ANY_MIX: u32 = LEAST_FREEDOM + 1;
/// From this many tasks, two rounds may be enough.
const MANY_TASKS: usize = 5;

/// The first round after which a run looks for a verdict.
pub fn fewest_rounds(tasks: usize) -> u32 {
    if tasks < MANY_TASKS { ENOUGH_FOR_ANY_MIX } else { 2 }
}

/// The least and the most rounds of a default run. It goes past the least only while a verdict needs more.
pub fn default_rounds(tasks: usize) -> RangeInclusive<u32> {
    if tasks == 1 { 10..=10 } else { fewest_rounds(tasks)..=ENOUGH_FOR_ANY_MIX }
}

/// The round at which `--until-decided` gives up, unless `--rounds` names another.
pub fn default_limit(tasks: usize) -> u32 {
    if tasks < MANY_TASKS { 30 } else { 16 }
}

/// The rounds after which `--until-decided` looks: each twice the last, and then the limit.
pub fn looks(tasks: usize, limit: u32) -> Vec<u32> {
    let doubling = std::iter::successors(Some(fewest_rounds(tasks)), |round| round.checked_mul(2));
    doubling.take_while(|round| *round < limit).chain([limit]).collect()
}

/// The error rate of each look. Sharing it equally keeps the whole run's at 5% at most.
pub fn error_rate(tasks: usize, sequential_limit: Option<u32>) -> f64 {
    ERROR_RATE / sequential_limit.map_or(1, |limit| looks(tasks, limit).len()) as f64
}
