//! A live run: rounds of paid trials, each on disk before it counts, until they are done or something stops them.

mod budget;
mod paid_trial;
mod plan;
mod saved;

use std::collections::{HashSet, VecDeque};
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use futures_util::future::{Either, LocalBoxFuture};
use futures_util::stream::FuturesUnordered;
use rust_decimal::Decimal;

use self::budget::Budget;
use self::paid_trial::Purse;
use self::plan::{Plan, check_default_budget};
use self::saved::SavedTrials;
use super::evidence::Observed;
use super::prepared::Prepared;
use super::schedule;
use super::settings::{Event, Experiment, Live};
use crate::analysis::{self, DEFAULT_BUDGET, Terms, budget_for};
use crate::api::{Client, Remedy};
use crate::record::{Case, Ending, Origin, Trial, TrialKey};
use crate::results::{Evidence, Outcome};
use crate::runner::Stop;
use crate::tools::Access;
use crate::util::problem::Result;
use crate::util::words::{counted, listed, usd};

/// A little under the cache's lifetime.
const PRIMED_FOR: Duration = Duration::from_secs(240);

pub(super) async fn run(experiment: &Experiment, live: &Live) -> Result<(Vec<Observed>, Option<String>)> {
    let client = Client::new(live.endpoint.clone())?;
    let interrupted = || Some("the run was interrupted".to_owned());
    let parts = match experiment.interrupt.or(prepare(experiment, live)).await {
        Some(parts) => parts?,
        None => return Ok((Vec::new(), interrupted())),
    };
    let budget = Budget::new(live.budget.unwrap_or(DEFAULT_BUDGET));
    let start = |(plan, recording)| Progress { plan, recording, void: Vec::new(), last_played: None, decided_at: None };
    let mut parts: Vec<Progress> = parts.into_iter().map(start).collect();

    let mut stopped = None;
    let milestones = parts.iter().map(|part| part.plan.milestones.len()).max().unwrap_or(0);
    'run: for milestone in 0..milestones {
        for part in parts.iter_mut().filter(|part| part.decided_at.is_none()) {
            if let Err(reason) = part.reach(milestone, &Session { client: &client, budget: &budget, live }).await {
                stopped = Some(reason);
                break 'run;
            }
        }
    }
    // Had one scenario's fixtures been replaced before another stopped the run, `--fresh` would pay for it again.
    let stopped = stopped.or_else(|| parts.iter_mut().find_map(|part| Some(part.recording.promote().err()?.message)));
    if !budget.spent().is_zero() {
        experiment.note(format!("Charged to the budget: {} of {}.", usd(budget.spent()), usd(budget.limit)));
    }
    let mut observed = Vec::new();
    for Progress { plan, recording, void, decided_at, .. } in parts {
        plan.prepared.toolbox.close().await;
        let mut trials = recording.trials;
        trials.retain(|trial| trial.key.task.is_none() || decided_at.is_none_or(|last| trial.key.round <= last));
        trials
            .extend(void.into_iter().filter(|trial| !trial.exchanges.is_empty() || !trial.failed_attempts.is_empty()));
        observed.push(plan.prepared.observe(plan.setup, &trials));
    }
    Ok((
        observed,
        stopped.map(|reason| format!("{reason}. Finished trials are saved, and the same command goes on from them")),
    ))
}

/// Does everything that can fail for free, and tells the user the plan.
async fn prepare<'a>(experiment: &'a Experiment, live: &Live) -> Result<Vec<(Plan<'a>, SavedTrials)>> {
    let mut plans = Vec::new();
    for point in &experiment.points {
        experiment.check_baseline(&point.scenario, Origin::Live)?;
        plans.push(Plan::new(
            Prepared::open(experiment, point, Access::Run { allow_writes: live.allow_writes.clone() }).await?,
            live,
        )?);
    }
    let (mut parts, mut to_play) = (Vec::new(), 0);
    for mut plan in plans {
        let recording = SavedTrials::open(&plan.prepared, plan.last_round, live).await?;
        plan.inform(&recording).await?;
        let missing = plan.missing(&recording, plan.last_round).count();
        to_play += missing;
        if experiment.shard.rounds(plan.last_round).next().is_none() {
            experiment.note(format!(
                "{}: this shard has none of the {}",
                plan.setup.name,
                counted(plan.last_round, "round")
            ));
        } else if missing == 0 {
            let name = &plan.setup.name;
            experiment.note(format!(
                "{name}: the fixtures are complete and current, so nothing is spent; --fresh records them again"
            ));
        } else {
            recording.check_writable()?;
            experiment.note(plan.describe(&recording));
        }
        parts.push((plan, recording));
    }
    if live.budget.is_none() {
        check_default_budget(&parts)?;
    }
    if to_play > 0 {
        experiment.note(format!(
            "Calling {} with a budget of {}.",
            live.endpoint.host(),
            usd(live.budget.unwrap_or(DEFAULT_BUDGET))
        ));
        if !live.allow_writes.is_empty() {
            experiment.note(format!(
                "Writes really run, in each of {}: {}.",
                counted(to_play as f64, "trial"),
                listed(&live.allow_writes)
            ));
        }
        (experiment.on_event)(Event::Planned(to_play as u64));
    }
    Ok(parts)
}

struct Session<'s> {
    client: &'s Client,
    budget: &'s Budget,
    live: &'s Live,
}

/// How far one scenario has got.
struct Progress<'a> {
    plan: Plan<'a>,
    recording: SavedTrials,
    void: Vec<Trial>,
    last_played: Option<Instant>,
    /// The round at which `--until-decided` stopped.
    decided_at: Option<u32>,
}

/// A trial at one of its two stages.
enum Stage {
    Played(Result<(), Stop>),
    Saved(Result<()>),
}

impl Progress<'_> {
    /// Plays up to a milestone. An error is why the whole run must stop.
    async fn reach(&mut self, milestone: usize, session: &Session<'_>) -> Result<(), String> {
        let Some(&last_round) = self.plan.milestones.get(milestone) else { return Ok(()) };
        let rounds: Vec<u32> = self.plan.prepared.experiment.shard.rounds(last_round).collect();
        let (scenario, recording) = (self.plan.prepared.scenario, &self.recording);
        let unplayed = |round: &u32| {
            schedule::shuffled_round(scenario, *round).into_iter().filter(|key| !recording.has(key)).collect()
        };
        let batches: VecDeque<Vec<TrialKey>> =
            rounds.iter().map(unplayed).filter(|keys: &Vec<_>| !keys.is_empty()).collect();
        if !batches.is_empty() {
            if self.last_played.is_none_or(|then| then.elapsed() > PRIMED_FOR) {
                self.play([self.priming_keys(&batches)].into(), session).await?;
            }
            self.play(batches, session).await?;
            self.last_played = Some(Instant::now());
        }
        if session.live.until_decided && last_round < self.plan.last_round && self.is_decided(last_round) {
            self.decided_at = Some(last_round);
            self.plan.prepared.experiment.note(format!(
                "{}: decided after {}",
                self.plan.setup.name,
                counted(last_round, "round")
            ));
        }
        Ok(())
    }

    /// A priming request for each warm arm that is about to play, under a number that no earlier one has.
    fn priming_keys(&self, batches: &VecDeque<Vec<TrialKey>>) -> Vec<TrialKey> {
        let playing: HashSet<&String> = batches.iter().flatten().map(|key| &key.arm).collect();
        let unused = |key: TrialKey| {
            let mut numbered =
                self.plan.prepared.experiment.shard.rounds(u32::MAX).map(|round| TrialKey { round, ..key.clone() });
            numbered.find(|key| !self.recording.has(key))
        };
        self.plan
            .prepared
            .priming_keys(1, Case::Typical)
            .filter(|key| playing.contains(&key.arm))
            .filter_map(unused)
            .collect()
    }

    fn is_decided(&self, last_round: u32) -> bool {
        let prepared = &self.plan.prepared;
        let mut trials = prepared.records(&self.recording.trials, false);
        trials.retain(|record| record.round <= last_round);
        let terms = Terms { baseline: None, ..prepared.experiment.terms() };
        let results = analysis::analyse(vec![Evidence { setup: self.plan.setup.clone(), trials }], None, terms);
        !matches!(results.scenarios[0].verdict.outcome, Outcome::TooFewRounds | Outcome::Inconclusive)
    }

    /// Plays batch after batch, each a round or what is left of one, starting none that the budget could not finish.
    async fn play(&mut self, mut batches: VecDeque<Vec<TrialKey>>, session: &Session<'_>) -> Result<(), String> {
        let Self { plan, recording, void, .. } = self;
        let Session { client, budget, live } = *session;
        let experiment = plan.prepared.experiment;
        // A reset between trials means nothing if they overlap.
        let concurrency = if plan.prepared.scenario.reset.is_some() && !live.allow_writes.is_empty() {
            1
        } else {
            experiment.concurrency
        };
        let mut running: FuturesUnordered<LocalBoxFuture<(Trial, Decimal, Stage)>> = FuturesUnordered::new();
        let (mut queue, mut playing, mut retried) = (VecDeque::new(), Vec::<usize>::new(), HashSet::new());
        let mut stopped: Option<String> = None;
        loop {
            while stopped.is_none() && playing.len() < concurrency {
                if queue.is_empty() {
                    let Some(batch) = batches.front() else { break };
                    if let Err(reason) = affordable(plan, recording, batch, &playing, session) {
                        stopped = running.is_empty().then_some(reason);
                        break;
                    }
                    queue.extend(batches.pop_front().unwrap_or_default());
                }
                let Some(key) = queue.pop_front() else { continue };
                let arm = plan.prepared.locate(&key).map_or(0, |(_, arm)| arm);
                let mut trial = plan.prepared.new_trial(key, Origin::Live, fastrand::u64(..));
                trial.sequential_limit = plan.setup.sequential_limit;
                trial.solution_output = trial.key.task.as_ref().and_then(|id| plan.solution_outputs.get(id).cloned());
                let purse = Purse { prepared: &plan.prepared, client, budget, reservation: &plan.reservations[arm] };
                playing.push(arm);
                running.push(Box::pin(async move {
                    let (cost, outcome) = paid_trial::play(purse, &mut trial).await;
                    (trial, cost, Stage::Played(outcome))
                }));
            }
            let Some((mut trial, cost, stage)) = running.next().await else { break };
            let arm = plan.prepared.locate(&trial.key).map_or(0, |(_, arm)| arm);
            let failure = match stage {
                Stage::Played(Ok(())) => {
                    let saving = recording.save(&trial);
                    running.push(Box::pin(async move { (trial, cost, Stage::Saved(saving.await)) }));
                    continue;
                }
                Stage::Saved(Ok(())) => None,
                Stage::Played(Err(stop)) => Some(Either::Left(stop)),
                Stage::Saved(Err(problem)) => Some(Either::Right(problem)),
            };
            playing.iter().position(|playing| *playing == arm).map(|at| playing.swap_remove(at));
            let reason = match failure {
                None => {
                    if trial.key.task.is_some() {
                        plan.costs.observe(arm, cost);
                        (experiment.on_event)(Event::Played { spent_usd: Some(budget.spent()) });
                    }
                    recording.count(trial);
                    continue;
                }
                Some(Either::Left(Stop::Api(failure)))
                    if matches!(failure.remedy, Remedy::Retry(_)) && retried.insert(trial.key.clone()) =>
                {
                    experiment.note(format!("an outage voided a trial, which is run again: {}", failure.reason));
                    queue.push_front(trial.key.clone());
                    None
                }
                Some(Either::Left(Stop::Api(failure))) => {
                    if failure.remedy == Remedy::StopNow {
                        budget.close(&failure.reason);
                    }
                    Some(format!("the API failed: {}", failure.reason))
                }
                Some(Either::Left(Stop::NotAdmitted(reason))) => Some(reason),
                Some(Either::Left(Stop::Interrupted)) => Some("the run was interrupted".to_owned()),
                // More trials would only be paid for and lost.
                Some(Either::Right(problem)) => {
                    budget.close(&problem.message);
                    trial.ending = Ending::Void(problem.message.clone());
                    Some(problem.message)
                }
            };
            stopped = stopped.or(reason);
            void.push(trial);
        }
        stopped.map_or(Ok(()), Err)
    }
}

/// Whether the budget should carry a batch to its end, beside the trials under way.
fn affordable(
    plan: &Plan,
    recording: &SavedTrials,
    batch: &[TrialKey],
    playing: &[usize],
    session: &Session,
) -> Result<(), String> {
    let Some(TrialKey { task: Some(_), round, .. }) = batch.first() else { return Ok(()) };
    // Only trying the first round can tell what one costs.
    if playing.is_empty() && !plan.costs.is_measured() {
        return Ok(());
    }
    let arms = batch.iter().filter_map(|key| Some(plan.prepared.locate(key)?.1)).chain(playing.iter().copied());
    let (budget, next_round) = (session.budget, arms.map(|arm| plan.costs.allowance(arm)).sum());
    let is_wasted = session.live.budget.is_none()
        && *round <= plan.verdict_round()
        && !budget.covers(plan.price(recording, plan.verdict_round()));
    if budget.covers(next_round) && !is_wasted {
        return Ok(());
    }
    let shortfall = if is_wasted { "would not reach a verdict" } else { "does not cover another round" };
    let rest = budget_for(plan.price(recording, plan.last_round));
    Err(format!(
        "the budget of {} {shortfall} of {}, with {} spent; --budget {rest} should cover the rest",
        usd(budget.limit),
        plan.setup.name,
        usd(budget.spent())
    ))
}
