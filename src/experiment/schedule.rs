//! Which trials a run has, and in what order.

use std::str::FromStr;

use crate::record::{Case, TrialKey};
use crate::scenario::Scenario;

/// One job's share of the rounds: job `index` of `count` takes every `count`-th round.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    index: u32,
    count: u32,
}

impl Shard {
    /// Every round.
    pub const WHOLE: Self = Self { index: 1, count: 1 };

    pub(super) fn has(self, round: u32) -> bool {
        round.saturating_sub(1) % self.count + 1 == self.index
    }

    /// Its rounds, up to this one.
    pub(super) fn rounds(self, last: u32) -> impl Iterator<Item = u32> + Clone {
        (self.index..=last).step_by(self.count as usize)
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let shard = text
            .split_once('/')
            .and_then(|(index, count)| Some(Self { index: index.parse().ok()?, count: count.parse().ok()? }));
        shard.filter(|shard| (1..=shard.count).contains(&shard.index)).ok_or("write it like 2/4, counting from 1")
    }
}

/// Every task in every arm, in the scenario's order.
pub(super) fn round(scenario: &Scenario, round: u32, case: Case) -> impl Iterator<Item = TrialKey> {
    let cells = scenario.tasks.iter().flat_map(|task| scenario.arms.iter().map(move |arm| (task, arm)));
    cells.map(move |(task, arm)| TrialKey { task: Some(task.id.clone()), arm: arm.name.clone(), round, case })
}

/// The same in seeded random order. A task's arms stay together, so that a run cut short leaves whole pairs.
pub(super) fn shuffled_round(scenario: &Scenario, number: u32) -> Vec<TrialKey> {
    let mut random =
        fastrand::Rng::with_seed(xxhash_rust::xxh3::xxh3_64_with_seed(scenario.name.as_bytes(), number.into()));
    let mut keys: Vec<TrialKey> = round(scenario, number, Case::Typical).collect();
    let mut by_task: Vec<&mut [TrialKey]> = keys.chunks_mut(scenario.arms.len()).collect();
    random.shuffle(&mut by_task);
    for arms in by_task.iter_mut() {
        random.shuffle(arms);
    }
    by_task.into_iter().flat_map(|arms| arms.to_vec()).collect()
}
