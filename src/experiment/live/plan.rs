//! What a live run is about to do with one scenario, and what that should cost.

use std::collections::HashMap;
use std::mem::take;
use std::sync::Once;

use rust_decimal::Decimal;

use super::costs::Costs;
use super::saved::SavedTrials;
use crate::analysis::stats::{default_limit, default_rounds, fewest_rounds, looks, rounds_for_verdict};
use crate::analysis::{self, DEFAULT_BUDGET, Terms, budget_for};
use crate::cost::billing;
use crate::experiment::evidence::Counted;
use crate::experiment::prepared::Prepared;
use crate::experiment::schedule::{self, Shard};
use crate::experiment::settings::Live;
use crate::experiment::simulate;
use crate::record::{Case, Handling, Origin, Trial, TrialKey};
use crate::results::{Evidence, Outcome, Setup, TrialRecord};
use crate::scenario::Task;
use crate::util::decimal::float;
use crate::util::problem::{Problem, Result};
use crate::util::words::{counted, usd};

pub(super) struct Plan<'a> {
    pub prepared: Prepared<'a>,
    pub setup: Setup,
    /// The last round that it means to play.
    pub last_round: u32,
    /// How far it goes on from there, a round at a time, while a verdict needs more.
    pub most_rounds: u32,
    /// The rounds after which the run takes stock.
    pub milestones: Vec<u32>,
    pub solution_outputs: HashMap<String, String>,
    has_explained_a_failure: Once,
}

impl<'a> Plan<'a> {
    pub fn new(prepared: Prepared<'a>, live: &Live, origin: Origin) -> Self {
        let (experiment, tasks) = (prepared.experiment, prepared.scenario.tasks.len());
        let (last_round, most_rounds) = match (experiment.rounds, default_rounds(tasks).into_inner()) {
            (Some(rounds), _) => (rounds, rounds),
            _ if live.until_decided => (default_limit(tasks), default_limit(tasks)),
            (None, (_, most)) if experiment.shard != Shard::WHOLE => (most, most),
            (None, rounds) => rounds,
        };
        // The first round shows whether the comparison is valid.
        let mut milestones: Vec<u32> = experiment.shard.rounds(last_round).take(1).collect();
        if live.until_decided {
            milestones.extend(looks(tasks, last_round));
        } else if experiment.points.len() > 1 {
            // Each scenario gets enough rounds for a verdict before any gets more.
            milestones.push(fewest_rounds(tasks).min(last_round));
        }
        milestones.extend(last_round..=most_rounds);
        let mut setup = prepared.setup(origin);
        setup.provenance.sequential_limit = live.until_decided.then_some(last_round);
        Self {
            prepared,
            setup,
            last_round,
            most_rounds,
            milestones,
            solution_outputs: HashMap::new(),
            has_explained_a_failure: Once::new(),
        }
    }

    /// Learns from the trials on disk, and from the simulator, what is left to play and what it should cost.
    pub async fn inform(&mut self, saved: &mut SavedTrials, costs: &mut Costs) -> Result<()> {
        // Looks that were taken stay taken, so the interval stays as wide as a replay will make it.
        self.setup.provenance.sequential_limit = self.setup.provenance.sequential_limit.max(saved.sequential_limit());
        if !saved.trials.is_empty() && self.outcome(&mut saved.trials, u32::MAX) == Outcome::Invalid {
            saved.give_up_first_round()?;
        }
        // With nothing to pay for and no new solution, the user's own systems are left alone.
        let may_run_tools = self.missing(saved, self.most_rounds).next().is_some() || self.prepared.is_self_contained();
        if may_run_tools || saved.has_a_changed_solution() {
            self.solution_outputs = self.prepared.solution_outputs().await?;
            saved.regrade(&self.prepared, &self.solution_outputs).await?;
        }
        while self.missing(saved, self.last_round).next().is_none() && self.needs_more_rounds(&saved.trials) {
            self.last_round += 1;
        }
        let experiment = self.prepared.experiment;
        if may_run_tools && let Err(problem) = simulate::add_estimate(&self.prepared, &mut self.setup).await {
            let cause = if experiment.transcripts { problem.to_string() } else { "see --simulate".to_owned() };
            self.note(&format!("there is no simulated estimate: {cause}"));
        }
        for trial in &saved.trials {
            if let Some(cost) = billing::price(&experiment.book, &trial.record.requests).cost_usd {
                costs.observe(trial.cell, cost);
            }
        }
        let estimates =
            self.setup.simulator.estimate.iter().filter(|one| one.case == Case::Typical && one.task.is_some());
        let price = |one: &TrialRecord| {
            Some((self.prepared.indexes(&one.key()), billing::price(&experiment.book, &one.requests).cost_usd?))
        };
        costs.simulated = estimates.filter_map(price).collect();
        Ok(())
    }

    /// Tells the user something of this scenario.
    pub fn note(&self, text: &str) {
        self.prepared.experiment.note(format!("{}: {text}", self.setup.name));
    }

    /// Says once what may have made a tool fail, since only the model sees the tool's own error.
    pub fn explain_failures(&self, trial: &Trial) {
        for call in trial.calls().filter(|call| call.answer.is_error && call.answer.handling == Handling::Ran) {
            if let Some(help) = self.prepared.toolbox.failure_help(&call.name) {
                self.has_explained_a_failure.call_once(|| self.note(&format!("`{}` failed, and {help}.", call.name)));
            }
        }
    }

    fn terms(&self) -> Terms<'a> {
        Terms { baseline: None, ..self.prepared.experiment.terms() }
    }

    /// The verdict on the trials up to a round.
    pub fn outcome(&self, trials: &mut [Counted], last_round: u32) -> Outcome {
        trials.sort_by_cached_key(Counted::order);
        let mut records: Vec<&mut TrialRecord> = trials.iter_mut().map(|trial| &mut trial.record).collect();
        records.retain(|record| record.round <= last_round);
        // The requests are most of a run's memory, so the analysis gets them on loan.
        let lend =
            |record: &mut &mut TrialRecord| TrialRecord { requests: take(&mut record.requests), ..record.clone() };
        let evidence = Evidence { setup: self.setup.clone(), trials: records.iter_mut().map(lend).collect() };
        let judged = analysis::analyse(vec![evidence], None, self.terms()).scenarios.remove(0);
        for (record, trial) in records.into_iter().zip(judged.trials) {
            record.requests = trial.record.requests;
        }
        judged.verdict.outcome
    }

    /// Whether a run that has played its last round should play another.
    pub fn needs_more_rounds(&self, trials: &[Counted]) -> bool {
        if self.last_round >= self.most_rounds {
            return false;
        }
        let mut trials: Vec<&Counted> = trials.iter().collect();
        trials.sort_by_key(|trial| trial.order());
        let trials = trials.into_iter().map(|trial| trial.record.clone()).collect();
        let evidence = Evidence { setup: self.setup.clone(), trials };
        let (played, needed) = analysis::rounds_played_and_needed(evidence, self.terms());
        played < needed
    }

    /// The trials up to a round that are not on disk yet.
    pub fn missing(&self, saved: &SavedTrials, last_round: u32) -> impl Iterator<Item = TrialKey> {
        let rounds = self.prepared.experiment.shard.rounds(last_round);
        let keys = rounds.flat_map(|round| schedule::round(self.prepared.scenario, round, Case::Typical));
        keys.filter(|key| !saved.has(key))
    }

    /// The likely price of the trials still to play up to a round.
    pub fn price(&self, saved: &SavedTrials, costs: &Costs, last_round: u32) -> Decimal {
        self.missing(saved, last_round).map(|key| costs.expected(self.prepared.indexes(&key))).sum()
    }

    /// The last round that a verdict is likely to need, going by each task's share of the expected cost, or the last
    /// that may be played if that comes first.
    pub fn verdict_round(&self, costs: &Costs) -> u32 {
        let scenario = &self.prepared.scenario;
        if scenario.arms.len() == 1 {
            return 1;
        }
        let needed = |arm: usize| {
            let part = |(task, at): (&Task, usize)| task.weight * float(costs.expected((Some(at), arm)));
            rounds_for_verdict(&scenario.tasks.iter().zip(0..).map(part).collect::<Vec<_>>())
        };
        (0..scenario.arms.len()).map(needed).fold(fewest_rounds(scenario.tasks.len()), u32::max).min(self.most_rounds)
    }

    pub fn describe(&self, saved: &SavedTrials, costs: &Costs, live: &Live) -> String {
        let scenario = &self.prepared.scenario;
        let rounds = self.prepared.experiment.shard.rounds(self.last_round).count();
        let size = [(scenario.tasks.len(), "task"), (scenario.arms.len(), "arm"), (rounds, "round")];
        let size = size.map(|(count, noun)| counted(count as f64, noun)).join(" x ");
        let most = if live.until_decided { "at most " } else { "" };
        let trials = counted(self.missing(saved, self.last_round).count() as f64, "trial");
        let price = usd(self.price(saved, costs, self.last_round));
        let mut price = match (costs.are_measured(), costs.are_estimated()) {
            (true, _) => format!("about {price}, going by the recorded trials"),
            (_, true) => format!("an estimated {price}"),
            _ => format!("at least {price}; only a simulated solution gives a closer estimate"),
        };
        let likely = self.verdict_round(costs);
        if likely > self.last_round {
            let in_all = usd(self.price(saved, costs, likely));
            let most =
                if self.most_rounds > likely { format!(" (at most {})", self.most_rounds) } else { String::new() };
            price += &format!(
                ". A few tasks make up most of the cost, so it will probably go on to {likely} rounds{most}, \
                 which would make that {in_all}"
            );
        } else if self.most_rounds > self.last_round {
            price += &format!(". It goes on to {} rounds only if a verdict needs them", self.most_rounds);
        }
        let (effect, folder) = (saved.effect(), saved.folder().display());
        format!("{size}; {most}{trials} to record in {folder}{effect}, for {price}")
    }
}

/// The default budget is not spent on a run that it could not carry to a verdict.
pub(super) fn check_default_budget(to_verdict: Decimal, in_all: Decimal, last_reservation: Decimal) -> Result<()> {
    if to_verdict.is_zero() || to_verdict + last_reservation <= DEFAULT_BUDGET {
        return Ok(());
    }
    let message = format!(
        "a verdict would cost about {}, and the default budget of {} would stop short of it; nothing was spent",
        usd(to_verdict),
        usd(DEFAULT_BUDGET)
    );
    let [to_verdict, in_all] = [to_verdict, in_all].map(|price| budget_for(price + last_reservation));
    let whole = if in_all > to_verdict { format!(", or --budget {in_all} for every round") } else { String::new() };
    Err(Problem::new(message).help(format!("pass --budget {to_verdict} to reach a verdict{whole}")))
}
