//! How far a live run has got with one scenario, and whether it should go on.

use std::collections::{HashSet, VecDeque};
use std::time::{Duration, Instant};

use rust_decimal::Decimal;

use super::costs::Costs;
use super::paid_trial::Spending;
use super::plan::Plan;
use super::queue::{Halt, Queue};
use super::saved::SavedTrials;
use super::survey::never_finished;
use crate::analysis::stats::fewest_rounds;
use crate::experiment::evidence::{Counted, Observed};
use crate::experiment::schedule;
use crate::experiment::settings::Event;
use crate::record::{Case, TrialKey};
use crate::results::Outcome;
use crate::util::problem::Result;
use crate::util::words::counted;

/// A little under the cache's lifetime.
const PRIMED_FOR: Duration = Duration::from_secs(240);

pub(super) struct Progress<'a> {
    pub plan: Plan<'a>,
    pub saved: SavedTrials,
    pub costs: Costs,
    void: Vec<Counted>,
    last_played: Option<Instant>,
    state: State,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Playing,
    /// `--until-decided` has its verdict after this round.
    Decided(u32),
    /// More rounds would be paid for and show nothing.
    Invalid,
}

impl<'a> Progress<'a> {
    pub fn new(plan: Plan<'a>, saved: SavedTrials, costs: Costs) -> Self {
        Self { plan, saved, costs, void: Vec::new(), last_played: None, state: State::Playing }
    }

    pub fn trials_to_play(&self) -> usize {
        self.plan.missing(&self.saved, self.plan.last_round).count()
    }

    pub fn price_up_to(&self, round: u32) -> Decimal {
        self.plan.price(&self.saved, &self.costs, round)
    }

    /// Plays up to a milestone, if there is reason to.
    pub async fn reach(&mut self, milestone: usize, spending: Spending<'_>) -> Result<(), Halt> {
        let Some(&round) = self.plan.milestones.get(milestone).filter(|_| self.state == State::Playing) else {
            return Ok(());
        };
        let experiment = self.plan.prepared.experiment;
        if round > self.plan.last_round {
            if !self.plan.needs_more_rounds(&self.saved.trials) {
                return Ok(());
            }
            self.plan.last_round += 1;
            (experiment.on_event)(Event::Planned(self.trials_to_play() as u64));
        }
        let rounds = experiment.shard.rounds(round.min(self.plan.last_round));
        let keys = rounds.flat_map(|round| schedule::shuffled_round(self.plan.prepared.scenario, round));
        let waiting: VecDeque<TrialKey> = keys.filter(|key| !self.saved.has(key)).collect();
        if !waiting.is_empty() {
            if self.last_played.is_none_or(|then| then.elapsed() > PRIMED_FOR) {
                self.play(self.priming_keys(&waiting), spending).await?;
            }
            self.play(waiting, spending).await?;
            self.last_played = Some(Instant::now());
        }
        self.take_stock(round, spending.live.until_decided);
        Ok(())
    }

    async fn play(&mut self, waiting: VecDeque<TrialKey>, spending: Spending<'_>) -> Result<(), Halt> {
        let Self { plan, saved, costs, void, .. } = self;
        Queue { plan, spending, costs, saved, void, waiting }.play().await
    }

    fn take_stock(&mut self, round: u32, until_decided: bool) {
        let is_done = self.plan.missing(&self.saved, self.plan.most_rounds).next().is_none();
        if !is_done && !never_finished(self.saved.trials.iter()).is_empty() {
            self.state = State::Invalid;
            return self.plan.note("the program gave up on a task, so no more rounds are paid for");
        }
        if is_done && !until_decided {
            return;
        }
        let is_a_look =
            until_decided && (fewest_rounds(self.plan.setup.tasks.len())..self.plan.last_round).contains(&round);
        match self.plan.outcome(&mut self.saved.trials, round) {
            Outcome::Invalid => {
                self.state = State::Invalid;
                self.plan.note("the comparison is not valid, so no more rounds are paid for");
            }
            Outcome::TooFewRounds | Outcome::Inconclusive => {}
            _ if is_a_look => {
                self.state = State::Decided(round);
                self.plan.note(&format!("decided after {}", counted(round, "round")));
            }
            _ => {}
        }
    }

    /// A priming request for each warm arm that is about to play, under a number that no earlier one has.
    fn priming_keys(&self, waiting: &VecDeque<TrialKey>) -> VecDeque<TrialKey> {
        let prepared = &self.plan.prepared;
        let playing: HashSet<&String> = waiting.iter().map(|key| &key.arm).collect();
        let unused = |key: TrialKey| {
            let mut numbered =
                prepared.experiment.shard.rounds(u32::MAX).map(|round| TrialKey { round, ..key.clone() });
            numbered.find(|key| !self.saved.has(key))
        };
        prepared.priming_keys(1, Case::Typical).filter(|key| playing.contains(&key.arm)).filter_map(unused).collect()
    }

    /// Lets the new trials take the place of the old, unless they were cut short as invalid.
    pub fn promote(&mut self) -> Result<()> {
        if self.state != State::Invalid
            && let Some(copy) = self.saved.promote(self.plan.prepared.scenario)?
        {
            self.plan.note(&format!("the replaced trials are kept; --fixtures {} replays them", copy.display()));
        }
        Ok(())
    }

    pub fn observe(self) -> Observed {
        let mut trials = self.saved.trials;
        if let State::Decided(last) = self.state {
            trials.retain(|trial| trial.record.task.is_none() || trial.record.round <= last);
        }
        trials.extend(
            self.void.into_iter().filter(|void| !void.record.requests.is_empty() || void.record.failed_attempts > 0),
        );
        self.plan.prepared.gather(self.plan.setup, &self.saved.counter, trials)
    }
}
