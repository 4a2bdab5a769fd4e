//! What a live run is about to do, and what that should cost.

use std::collections::HashMap;

use rust_decimal::{Decimal, dec};

use super::budget::Reservation;
use super::saved::SavedTrials;
use crate::analysis::stats::{fewest_rounds, looks};
use crate::analysis::{DEFAULT_BUDGET, budget_for};
use crate::cost::billing;
use crate::cost::catalog::how_to_add;
use crate::cost::meter;
use crate::experiment::prepared::Prepared;
use crate::experiment::settings::Live;
use crate::experiment::{schedule, simulate};
use crate::record::{Case, Origin, Trial, TrialKey};
use crate::results::Setup;
use crate::util::problem::{Problem, Result};
use crate::util::words::{counted, usd};

/// One scenario's part in a live run.
pub(super) struct Plan<'a> {
    pub prepared: Prepared<'a>,
    pub setup: Setup,
    pub last_round: u32,
    may_stop_early: bool,
    /// The rounds after which the run takes stock.
    pub milestones: Vec<u32>,
    pub reservations: Vec<Reservation>,
    pub solution_outputs: HashMap<String, String>,
    pub costs: Costs,
}

/// What a trial of each arm is expected to cost.
pub(super) struct Costs(Vec<ArmCost>);

#[derive(Clone, Copy, Default)]
struct ArmCost {
    /// One request of the opening prompt, with a short answer.
    floor: Decimal,
    /// What its first request reserves.
    first_hold: Decimal,
    simulated: Option<Decimal>,
    measured_total: Decimal,
    measured_trials: u32,
}

impl ArmCost {
    fn known(&self) -> Option<Decimal> {
        self.measured_total.checked_div(self.measured_trials.into()).or(self.simulated)
    }
}

impl Costs {
    pub fn observe(&mut self, arm: usize, cost: Decimal) {
        self.0[arm].measured_total += cost;
        self.0[arm].measured_trials += 1;
    }

    /// What to allow for a trial. Until one has been measured, that errs well on the dear side.
    pub fn allowance(&self, arm: usize) -> Decimal {
        match self.0[arm] {
            ArmCost { measured_trials: 0, simulated, first_hold, .. } => {
                (first_hold * dec!(5)).max(simulated.unwrap_or_default() * dec!(2))
            }
            cost => cost.known().unwrap_or_default(),
        }
    }

    pub fn is_measured(&self) -> bool {
        self.0.iter().all(|cost| cost.measured_trials > 0)
    }
}

impl<'a> Plan<'a> {
    /// Refuses an unpriced model, since no budget could hold it.
    pub fn new(prepared: Prepared<'a>, live: &Live) -> Result<Self> {
        let (scenario, book) = (prepared.scenario, &prepared.experiment.book);
        let reservations: Vec<_> =
            scenario.arms.iter().zip(prepared.settings()).map(|(arm, text)| Reservation::new(arm, text)).collect();
        let opening = |(key, reservation): (TrialKey, &Reservation)| {
            let arm = prepared.cell(&key).1;
            let mut trial = prepared.new_trial(key, Origin::Live, 0);
            trial.prompts = prepared.turns(&trial);
            let prompt = reservation.next_prompt(&trial);
            let unpriced = || {
                scenario
                    .problem("model", format!("`{}` is unpriced, so no budget could hold a live run of it", arm.model))
                    .help(how_to_add(&arm.model))
            };
            let first_hold = reservation.for_prompt(book, prompt).ok_or_else(unpriced)?;
            // The reservation's guess at the prompt is about twice what is likely.
            let floor = (first_hold - reservation.for_prompt(book, prompt / 2).unwrap_or_default()).max(Decimal::ZERO);
            Ok(ArmCost { floor, first_hold, ..ArmCost::default() })
        };
        let costs =
            Costs(schedule::round(scenario, 1, Case::Typical).zip(&reservations).map(opening).collect::<Result<_>>()?);
        let tasks = scenario.tasks.len();
        let last_round = prepared.experiment.rounds.unwrap_or(schedule::default_rounds(tasks, live.until_decided));
        // With several scenarios, each gets enough rounds for a verdict before any gets more.
        let milestones = match (live.until_decided, prepared.experiment.points.len()) {
            (true, _) => looks(tasks, last_round),
            (false, 1) => vec![last_round],
            (false, _) => vec![fewest_rounds(tasks).min(last_round), last_round],
        };
        let setup =
            Setup { sequential_limit: live.until_decided.then_some(last_round), ..prepared.setup(Origin::Live) };
        Ok(Self {
            prepared,
            setup,
            last_round,
            may_stop_early: live.until_decided,
            milestones,
            reservations,
            solution_outputs: HashMap::new(),
            costs,
        })
    }

    /// Learns what trials cost from those on disk, and from the simulator.
    pub async fn inform(&mut self, recording: &SavedTrials) -> Result<()> {
        recording.trials.iter().for_each(|trial| self.observe(trial));
        // Looks that were taken stay taken, so the interval stays as wide as a replay will make it.
        let earlier_looks = recording.trials.iter().filter_map(|trial| trial.sequential_limit).max();
        self.setup.sequential_limit = self.setup.sequential_limit.max(earlier_looks);
        let to_play = self.missing(recording, self.last_round).count();
        if to_play > 0 {
            self.solution_outputs = self.prepared.solution_outputs().await?;
        }
        // With nothing to pay for, the user's own systems are left alone.
        let wants_estimate = to_play > 0 || self.prepared.is_self_contained();
        if wants_estimate && let Err(problem) = simulate::add_estimate(&self.prepared, &mut self.setup).await {
            let cause =
                if self.prepared.experiment.transcripts { problem.to_string() } else { "see --simulate".to_owned() };
            self.prepared.experiment.note(format!("{}: there is no simulated estimate: {cause}", self.setup.name));
        }
        let book = &self.prepared.experiment.book;
        let tasks = Decimal::from(self.prepared.scenario.tasks.len());
        for (arm, cost) in
            self.prepared.scenario.arms.iter().zip(&mut self.costs.0).filter(|_| !self.setup.estimate.is_empty())
        {
            let typical = self
                .setup
                .estimate
                .iter()
                .filter(|record| record.arm == arm.name && record.case == Case::Typical && record.task.is_some());
            cost.simulated = billing::sum(typical.map(|record| billing::price(book, &record.requests).cost_usd))
                .map(|sum| sum / tasks);
        }
        Ok(())
    }

    fn observe(&mut self, trial: &Trial) {
        let cost = billing::price(&self.prepared.experiment.book, &meter::trial(trial)).cost_usd;
        if let Some(((Some(_), arm), cost)) = self.prepared.locate(&trial.key).zip(cost) {
            self.costs.observe(arm, cost);
        }
    }

    /// The trials up to a round that are not on disk yet.
    pub fn missing<'r>(
        &self,
        recording: &'r SavedTrials,
        last_round: u32,
    ) -> impl Iterator<Item = TrialKey> + use<'a, 'r> {
        let scenario = self.prepared.scenario;
        let rounds = self.prepared.experiment.shard.rounds(last_round);
        rounds.flat_map(move |round| schedule::round(scenario, round, Case::Typical)).filter(|key| !recording.has(key))
    }

    /// The likely price of the trials still to play up to a round.
    pub fn price(&self, recording: &SavedTrials, last_round: u32) -> Decimal {
        let cost = |key: TrialKey| {
            self.prepared.locate(&key).map(|(_, arm)| self.costs.0[arm].known().unwrap_or(self.costs.0[arm].floor))
        };
        self.missing(recording, last_round).filter_map(cost).sum()
    }

    /// The last round that a verdict needs, or the last that was asked for if that comes first.
    pub fn verdict_round(&self) -> u32 {
        let scenario = self.prepared.scenario;
        if scenario.arms.len() == 1 { 1 } else { fewest_rounds(scenario.tasks.len()).min(self.last_round) }
    }

    pub fn describe(&self, recording: &SavedTrials) -> String {
        let scenario = self.prepared.scenario;
        let (to_play, rounds) = (
            self.missing(recording, self.last_round).count(),
            self.prepared.experiment.shard.rounds(self.last_round).count(),
        );
        let price = usd(self.price(recording, self.last_round));
        let price = match self.costs.0.iter().all(|cost| cost.known().is_some()) {
            true if self.costs.is_measured() => format!("about {price}, going by the recorded trials"),
            true => format!("an estimated {price}"),
            false => format!("at least {price}; only a simulated solution gives a closer estimate"),
        };
        let most = if self.may_stop_early { "at most " } else { "" };
        let effect = recording.effect();
        let size = [(scenario.tasks.len(), "task"), (scenario.arms.len(), "arm"), (rounds, "round")]
            .map(|(n, noun)| counted(n as f64, noun));
        format!(
            "{}: {}; {most}{} to record{effect}, for {price}",
            scenario.name,
            size.join(" x "),
            counted(to_play as f64, "trial")
        )
    }
}

/// The default budget is not spent on a run that it could not carry to a verdict.
pub(super) fn check_default_budget(parts: &[(Plan, SavedTrials)]) -> Result<()> {
    let price = |round: fn(&Plan) -> u32| {
        parts.iter().map(|(plan, recording)| plan.price(recording, round(plan))).sum::<Decimal>()
    };
    let holds = parts.iter().flat_map(|(plan, _)| &plan.costs.0).map(|cost| cost.first_hold);
    let last_hold = holds.max().unwrap_or_default();
    let (to_verdict, in_all) = (price(|plan| plan.verdict_round()), price(|plan| plan.last_round));
    if to_verdict.is_zero() || to_verdict + last_hold <= DEFAULT_BUDGET {
        return Ok(());
    }
    let message = format!(
        "a verdict would cost about {}, and the default budget of {} would stop short of it; nothing was spent",
        usd(to_verdict),
        usd(DEFAULT_BUDGET)
    );
    let [to_verdict, in_all] = [to_verdict, in_all].map(|price| budget_for(price + last_hold));
    let whole = if in_all > to_verdict { format!(", or --budget {in_all} for every round") } else { String::new() };
    Err(Problem::new(message).help(format!("pass --budget {to_verdict} to reach a verdict{whole}")))
}
