//! Estimates every arm of an agent from one recorded direct trial of each task. No program is started.
//!
//! What was recorded is not estimated: an arm that sends the same requests gets the recorded usage, and for any other
//! only the difference is simulated.

use crate::api::ApiError;
use crate::cost::billing;
use crate::cost::catalog::PriceBook;
use crate::cost::meter::{self, RequestUse, Tokens};
use crate::experiment::evidence::Observed;
use crate::experiment::prepared::{Prepared, programs};
use crate::experiment::settings::{Experiment, Point};
use crate::record::fixture::Store;
use crate::record::{self, Case, Draws, Ending, Origin, Trial, date_of};
use crate::results::{Grade, Status, TrialRecord};
use crate::runner::program::apply_to_program;
use crate::scenario::{Agent, Arm, SCRIPT_TOOL, Scenario, Task};
use crate::simulator::{Anchor, Assumptions, Draw, Engine, Estimate, Plan, Totals};
use crate::tools::Access;
use crate::util::decimal::float;
use crate::util::problem::Result;

/// The settings that change an arm and leave the task as it was, so that the unchanged recording is still its plan.
const ARM_SETTINGS: [&str; 3] = ["model", "cache", "effort"];

/// One conversation of a recorded trial, in one arm.
struct Conversation {
    recorded: Vec<RequestUse>,
    /// `None` if the arm sends it as it was recorded.
    changed: Option<(Anchor, Estimate)>,
}

pub(super) async fn run(experiment: &Experiment, point: &Point, agent: &Agent) -> Result<Observed> {
    let mut unchanged = Scenario::clone(&point.scenario);
    unchanged.changed.retain(|key, _| !ARM_SETTINGS.contains(&key.as_str()));
    let mut recorded = Store::of(&unchanged, Origin::Live, experiment.fixtures.as_deref()).measured_trials()?;
    recorded.retain(|trial| trial.ending == Ending::Answered && is_as_the_program_wrote_it(trial));
    let unrecorded = |task: &Task| {
        let message = format!("task `{}` has no current direct trial, and not every task has a `solution`", task.id);
        let help = "record one of each task with `--live --arm direct --rounds 1`, from which every arm is estimated";
        point.scenario.problem(&task.key, message).help(help)
    };
    let point = &programs::recorded(point, &recorded).map_err(|_| unrecorded(&point.scenario.tasks[0]))?;
    let prepared = Prepared::open(experiment, point, Access::Replay { mcp_tools: None }).await?;
    if unchanged.changed.len() == point.scenario.changed.len() {
        let today = |trial: &Trial| prepared.new_trial(trial.key.clone(), trial.origin, 0);
        recorded.retain(|trial| {
            prepared.locate(&trial.key).is_none() || programs::mismatch(trial, &today(trial)).is_none()
        });
    }
    let mut plans = Vec::new();
    for task in &point.scenario.tasks {
        plans.push(typical_trial(&recorded, task, &experiment.book).ok_or_else(|| unrecorded(task))?);
    }
    let (scenario, book) = (&point.scenario, &*experiment.book);
    let agent = scenario.agent.as_ref().unwrap_or(agent);
    let (engine, assumptions) = (Engine::new(experiment.book.clone()), Assumptions::for_scenario(scenario)?);
    let (typical, draws) = (assumptions.typical(), assumptions.draws());

    let mut setup = prepared.setup(Origin::Simulated);
    setup.simulator.assumptions = assumptions.rows();
    setup.notes.extend(plans.iter().map(|trial| date_of(trial.recorded_at)).min().map(|date| {
        format!("Each task's plan is a direct trial recorded on or after {date}. Its usage is measured, and only what another arm changes is simulated.")
    }));
    let mut observed = prepared.observe(setup, &[]);
    for (arm, arm_setup) in scenario.arms.iter().zip(&mut observed.evidence.setup.arms) {
        let mut spreads = Vec::new();
        for (task, trial) in scenario.tasks.iter().zip(&plans) {
            let conversations = in_arm(trial, agent, arm, &engine).map_err(|error| {
                scenario.problem(&arm.key, format!("the simulator refuses arm `{}`: {}", arm.name, error.message))
            })?;
            let total = |draw: &Draw| sum(conversations.iter().map(|one| one.totals(draw, book)));
            let drawn: Vec<Totals> = draws.iter().map(total).collect();
            let mut by_cost: Vec<usize> = (0..draws.len()).collect();
            by_cost.sort_by(|a, b| drawn[*a].warm_usd.unwrap_or(0.0).total_cmp(&drawn[*b].warm_usd.unwrap_or(0.0)));
            let (low, high) = (&draws[by_cost[draws.len() / 10]], &draws[by_cost[draws.len() * 9 / 10]]);
            for (case, draw) in [(Case::Typical, &typical), (Case::Low, low), (Case::High, high)] {
                let requests = conversations.iter().flat_map(|one| one.requests(draw, book)).collect();
                observed.evidence.trials.push(record_of(task, arm, case, requests, total(draw).fits));
            }
            spreads.push(spread(&drawn, &total(&typical), task.weight));
        }
        let spreads: Option<Vec<_>> =
            spreads.iter().map(|one| one.as_ref().map(|(draws, parts)| (draws, *parts))).collect();
        arm_setup.draws = spreads.and_then(|spreads| Draws::mean(&spreads));
    }
    Ok(observed)
}

/// Whether a trial ran on the program's own model, with no script and no search.
fn is_as_the_program_wrote_it(trial: &Trial) -> bool {
    let Some(own) = trial.program.as_ref().map(|program| &program.opening.settings) else { return false };
    let is_added = |name: &str| name == SCRIPT_TOOL || name.starts_with("tool_search");
    let has_added = trial
        .settings
        .tools
        .iter()
        .any(|tool| is_added(&tool.name) && own.tools.iter().all(|its| its.name != tool.name));
    trial.settings.model == own.model && trial.settings.code_tool().is_none() && !has_added
}

/// The task's trial of median cost.
fn typical_trial<'t>(recorded: &'t [Trial], task: &Task, book: &PriceBook) -> Option<&'t Trial> {
    let mut trials: Vec<&Trial> = recorded.iter().filter(|trial| trial.key.task.as_ref() == Some(&task.id)).collect();
    trials.sort_by_cached_key(|trial| billing::price(book, &meter::trial(trial)).cost_usd);
    trials.get(trials.len() / 2).copied()
}

fn in_arm(
    trial: &Trial,
    agent: &Agent,
    arm: &Arm,
    engine: &Engine,
) -> std::result::Result<Vec<Conversation>, ApiError> {
    let mut conversations = Vec::new();
    for one in record::changes::conversations(trial).into_values() {
        let (mut recorded, settings) = (meter::trial(&one), apply_to_program(arm, agent, &one.settings));
        let plan = Plan::from_trial(&one);
        if one.settings.marks_prefix() {
            let warm = engine.estimate(&one.settings, &plan)?.requests(&Assumptions::default().typical(), true);
            read_prefix_from_cache(&mut recorded, &warm);
        }
        let mut changed = None;
        if settings != *one.settings {
            let anchor = Anchor::new(engine.estimate(&one.settings, &plan)?, &recorded);
            changed = Some((anchor, engine.estimate(&settings, &plan)?));
        }
        conversations.push(Conversation { recorded, changed });
    }
    Ok(conversations)
}

/// A lone trial has to write the prefix that its program marks. Costs are compared with that prefix cached, and the
/// forecast adds the cold starts.
fn read_prefix_from_cache(recorded: &mut [RequestUse], warm: &[RequestUse]) {
    let prefix = warm.first().and_then(|request| request.charges.first()).map_or(0, |charge| charge.tokens.cache_read);
    let first = recorded.first_mut().and_then(|request| request.charges.first_mut());
    let Some(tokens) = first.map(|charge| &mut charge.tokens).filter(|tokens| tokens.cache_read == 0) else { return };
    for written in [&mut tokens.cache_write_1h, &mut tokens.cache_write_5m] {
        let moved = (prefix - tokens.cache_read).min(*written);
        *written -= moved;
        tokens.cache_read += moved;
    }
}

impl Conversation {
    fn totals(&self, draw: &Draw, book: &PriceBook) -> Totals {
        if let Some((anchor, estimate)) = &self.changed {
            return anchor.totals(estimate, draw);
        }
        let counts = billing::price(book, &self.recorded);
        let (usd, seconds) = (counts.token_cost_usd.map(float), counts.latency_ms.map_or(0.0, float) / 1000.0);
        Totals { warm_usd: usd, cold_usd: usd, seconds, fits: true, ..Totals::default() }
    }

    /// The simulated requests, scaled to the anchored total, so that they are the figure that `advise` gives too.
    fn requests(&self, draw: &Draw, book: &PriceBook) -> Vec<RequestUse> {
        let Some((anchor, estimate)) = &self.changed else { return self.recorded.clone() };
        let mut requests = anchor.requests(estimate, draw);
        let (wanted, simulated) = (anchor.totals(estimate, draw), billing::price(book, &requests));
        let ratio =
            |wanted: Option<f64>, simulated: Option<f64>| Some(wanted? / simulated?).filter(|ratio| ratio.is_finite());
        let cost = ratio(wanted.token_usd(anchor.warm_share()), simulated.token_cost_usd.map(float)).unwrap_or(1.0);
        let time = ratio(Some(wanted.seconds * 1000.0), simulated.latency_ms.map(float)).unwrap_or(1.0);
        let scale = |count: &mut u64, by: f64| *count = (*count as f64 * by).round() as u64;
        for request in &mut requests {
            for charge in &mut request.charges {
                let Tokens { input, cache_write_5m, cache_write_1h, cache_read, output, .. } = &mut charge.tokens;
                for count in [input, cache_write_5m, cache_write_1h, cache_read, output] {
                    scale(count, cost);
                }
            }
            scale(&mut request.tool_us, time);
            if let Some(timing) = &mut request.timing {
                scale(&mut timing.start_us, time);
                scale(&mut timing.duration_us, time);
            }
        }
        requests
    }
}

fn sum(parts: impl Iterator<Item = Totals>) -> Totals {
    let mut total = Totals { warm_usd: Some(0.0), cold_usd: Some(0.0), fits: true, ..Totals::default() };
    for part in parts {
        total.warm_usd = total.warm_usd.zip(part.warm_usd).map(|(a, b)| a + b);
        total.cold_usd = total.cold_usd.zip(part.cold_usd).map(|(a, b)| a + b);
        total.seconds += part.seconds;
        total.fits &= part.fits;
    }
    total
}

/// A task's draws, and its weight in those of its arm; `None` if the model is unpriced.
fn spread(drawn: &[Totals], typical: &Totals, weight: f64) -> Option<(Draws, [f64; 3])> {
    let parts = [typical.warm_usd?, typical.cold_usd?, typical.seconds];
    Some((crate::simulator::multiples(drawn, typical)?, parts.map(|part| part * weight)))
}

fn record_of(task: &Task, arm: &Arm, case: Case, requests: Vec<RequestUse>, fits: bool) -> TrialRecord {
    let too_large = "it would overflow the context window or max_tokens, or a tool is slower than a script waits";
    TrialRecord {
        task: Some(task.id.clone()),
        arm: arm.name.clone(),
        round: 1,
        case,
        recorded: record::today(),
        status: if fits { Status::Finished(Grade::Ungraded) } else { Status::Infeasible },
        reason: if fits { None } else { Some(too_large.to_owned()) },
        detail: None,
        failed_attempts: 0,
        possibly_billed_attempts: 0,
        broken_requests: Vec::new(),
        hidden_result_tokens: 0,
        requests,
        transcript: None,
    }
}
