//! A live run: rounds of paid trials, each on disk before it counts, until they are done or something stops them.

mod budget;
mod costs;
mod paid_trial;
mod plan;
mod progress;
mod queue;
mod renamed;
mod saved;
mod survey;

use rust_decimal::Decimal;

use self::budget::Budget;
use self::costs::Costs;
use self::paid_trial::Spending;
use self::plan::{Plan, check_default_budget};
use self::progress::Progress;
use self::queue::Halt;
use self::saved::SavedTrials;
use super::evidence::Observed;
use super::prepared::{Prepared, programs};
use super::recording;
use super::settings::{Event, Experiment, Live, Point};
use crate::analysis::{DEFAULT_BUDGET, budget_for};
use crate::api::{Client, Demand};
use crate::cost::billing;
use crate::cost::catalog::Model;
use crate::record::Origin;
use crate::scenario::Family;
use crate::tools::Access;
use crate::util::problem::Result;
use crate::util::words::{counted, listed, usd};

/// Gives what was observed, and why the run stopped short if it did.
pub(super) async fn run(
    experiment: &Experiment,
    unprobed: &[Point],
    live: &Live,
) -> Result<(Vec<Observed>, Option<String>)> {
    // A missing key shows before any program is started.
    live.endpoint.serving(demands(experiment, unprobed))?;
    let mut points = Vec::new();
    for point in unprobed {
        let Some(probed) = experiment.interrupt.or(programs::probed(experiment, point, &live.allow_writes)).await
        else {
            return Ok((Vec::new(), Some("the run was interrupted".to_owned())));
        };
        points.push(probed?);
    }
    let live = &Live { endpoint: live.endpoint.serving(demands(experiment, &points))?, ..live.clone() };
    let client = Client::new(live.endpoint.clone())?;
    // Only a response shows that the simulator is answering. The run then starts again, apart from the paid trials.
    let mut origin = Origin::Live;
    loop {
        let Some(scenarios) = experiment.interrupt.or(prepare(experiment, &points, live, origin)).await else {
            return Ok((Vec::new(), Some("the run was interrupted".to_owned())));
        };
        let mut scenarios = scenarios?;
        let budget = Budget::new(live.budget.unwrap_or(DEFAULT_BUDGET), dearest_request(experiment, &scenarios));
        let outcome = play(&mut scenarios, Spending { client: &client, budget: &budget, live }).await;
        for scenario in &scenarios {
            scenario.plan.prepared.toolbox.close().await;
        }
        let stopped = match outcome {
            Ok(()) => None,
            Err(Halt::Short(reason)) => {
                Some(format!("{reason}. Finished trials are saved, and the same command goes on from them"))
            }
            Err(Halt::Rehearsal) if !live.endpoint.is_local() => {
                Some("the simulator answered for some arms while others are paid for; rehearse those with --arm".into())
            }
            Err(Halt::Rehearsal) => {
                experiment.note("The simulator answered, so this is a rehearsal, which is recorded apart.".to_owned());
                origin = Origin::Rehearsal;
                continue;
            }
        };
        if !budget.is_untouched() {
            experiment.note(format!("Charged to the budget of {}: {}.", usd(budget.limit), budget.describe_use()));
        }
        return Ok((scenarios.into_iter().map(Progress::observe).collect(), stopped));
    }
}

/// What each arm of each scenario asks of its provider.
fn demands(experiment: &Experiment, points: &[Point]) -> Vec<Demand> {
    let mut demands = Vec::new();
    for scenario in points.iter().map(|point| &point.scenario) {
        let has_container = scenario.built_ins().any(|tool| tool.family == Family::CodeExecution)
            || scenario.tasks.iter().any(|task| !task.files.is_empty());
        demands.extend(scenario.arms.iter().map(|arm| Demand {
            arm: arm.name.clone(),
            model: arm.model.clone(),
            abilities: experiment.book.model(&arm.model).map(Model::abilities).unwrap_or_default(),
            runs_code: has_container || arm.mode.is_hosted(),
        }));
    }
    demands
}

async fn play(scenarios: &mut [Progress<'_>], spending: Spending<'_>) -> Result<(), Halt> {
    let milestones = scenarios.iter().map(|scenario| scenario.plan.milestones.len()).max().unwrap_or(0);
    for milestone in 0..milestones {
        for scenario in scenarios.iter_mut() {
            scenario.reach(milestone, spending).await?;
        }
    }
    // Had one scenario's fixtures been replaced before another stopped the run, `--fresh` would pay for it again.
    for scenario in scenarios {
        scenario.promote().map_err(|problem| Halt::Short(problem.message))?;
    }
    Ok(())
}

/// Does everything that can fail for free, and tells the user the plan.
async fn prepare<'a>(
    experiment: &'a Experiment,
    points: &'a [Point],
    live: &Live,
    origin: Origin,
) -> Result<Vec<Progress<'a>>> {
    let mut plans = Vec::new();
    for point in points {
        experiment.check_baseline(&point.scenario, origin)?;
        let recorded_mcp_tools =
            if live.fresh { None } else { recording::recorded_mcp_tools(experiment, point, origin)? };
        let access = Access::Live { allow_writes: live.allow_writes.clone(), recorded_mcp_tools };
        let prepared = Prepared::open(experiment, point, access).await?;
        plans.push((Costs::new(&prepared)?, Plan::new(prepared, live, origin)));
    }
    let mut scenarios = Vec::new();
    for (mut costs, mut plan) in plans {
        let mut saved = SavedTrials::open(&plan.prepared, origin, plan.most_rounds, live.fresh).await?;
        plan.inform(&mut saved, &mut costs).await?;
        let scenario = Progress::new(plan, saved, costs);
        let Progress { plan, saved, costs, .. } = &scenario;
        plan.note(&if experiment.shard.rounds(plan.last_round).next().is_none() {
            format!("this shard has none of the {}", counted(plan.last_round, "round"))
        } else if scenario.trials_to_play() == 0 {
            "the fixtures are complete and current, so nothing is spent; --fresh records them again".to_owned()
        } else {
            saved.check_can_record(&plan.setup, live.budget.unwrap_or(DEFAULT_BUDGET))?;
            plan.describe(saved, costs, live)
        });
        scenarios.push(scenario);
    }
    let unfinished = || scenarios.iter().filter(|scenario| scenario.trials_to_play() > 0);
    let up_to = |round: fn(&Progress) -> u32| unfinished().map(|one| one.price_up_to(round(one))).sum();
    let to_verdict = up_to(|scenario| scenario.plan.verdict_round(&scenario.costs));
    let in_all = up_to(|scenario| scenario.plan.last_round.max(scenario.plan.verdict_round(&scenario.costs)));
    let arms = scenarios.iter().flat_map(|scenario| &scenario.costs.arms);
    let last_reservation = arms.map(|arm| arm.first_reservation).max().unwrap_or_default();
    match live.budget {
        None => check_default_budget(to_verdict, in_all, last_reservation)?,
        Some(budget) if !in_all.is_zero() && budget < in_all + last_reservation && !live.until_decided => {
            experiment.note(format!(
                "This budget will probably stop the run short. Besides its price, a run needs {} of room for the most \
                 that one request could cost, and --budget {} should cover both.",
                usd(last_reservation),
                budget_for(in_all + last_reservation)
            ));
        }
        Some(_) => {}
    }
    announce(experiment, live, scenarios.iter().map(Progress::trials_to_play).sum());
    Ok(scenarios)
}

fn announce(experiment: &Experiment, live: &Live, trials: usize) {
    if trials == 0 {
        return;
    }
    let budget = usd(live.budget.unwrap_or(DEFAULT_BUDGET));
    experiment.note(format!("Calling {} with a budget of {budget}.", live.endpoint.host_names()));
    if !live.allow_writes.is_empty() {
        let (trials, writes) = (counted(trials as f64, "trial"), listed(&live.allow_writes));
        experiment.note(format!("Writes really run, in each of {trials}: {writes}."));
    }
    (experiment.on_event)(Event::Planned(trials as u64));
}

/// The dearest recorded request of the scenarios that have more to play.
fn dearest_request(experiment: &Experiment, scenarios: &[Progress]) -> Decimal {
    let unfinished = scenarios.iter().filter(|scenario| scenario.trials_to_play() > 0);
    let requests = unfinished.flat_map(|scenario| &scenario.saved.trials).flat_map(|trial| &trial.record.requests);
    requests
        .filter_map(|request| billing::price(&experiment.book, std::slice::from_ref(request)).token_cost_usd)
        .max()
        .unwrap_or_default()
}
