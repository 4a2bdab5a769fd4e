//! Tries changes to a scenario's baseline in the simulator, and ranks them by what they would save in a month.

mod arm_text;
mod changes;
mod search;
mod tool_costs;

use std::collections::HashMap;

use rust_decimal::{Decimal, dec};

use self::changes::{Baseline, Costed, changed_arm};
use self::search::Candidates;
use self::tool_costs::tool_costs;
use super::prepared::{Prepared, programs};
use super::settings::{Experiment, Point};
use super::simulate::{self, Player, Workload};
use crate::analysis::{advice_wording as wording, stats};
use crate::api::Raw;
use crate::cost::billing;
use crate::cost::catalog::how_to_add;
use crate::record::fixture::Store;
use crate::record::{Ending, Origin, Trial};
use crate::results::{
    Adjustment, Advice, Bounds, FORMAT, PricesUsed, Proposal, Recommendation, ScenarioAdvice, TrialRecord,
};
use crate::scenario::{Arm, Mode, Scenario};
use crate::simulator::{self, Solved};
use crate::tools::Access;
use crate::util::decimal::float;
use crate::util::problem::Result;

/// The volume of a scenario that states none.
const ASSUMED_TASKS_PER_MONTH: u64 = 100_000;

/// Advises on each of an experiment's scenarios. It sends nothing to a provider, and runs no write.
pub async fn advise(experiment: &Experiment) -> Result<Advice> {
    let mut scenarios = Vec::new();
    for point in &experiment.points {
        // The other arms play no part, so one that the API would reject must not stop the advice.
        let mut scenario = Scenario::clone(&point.scenario);
        let name = unused_name(&scenario.arms);
        let mut measured_arms: Vec<String> = scenario.arms.drain(1..).map(|arm| arm.name).collect();
        let point = &Point::from(scenario);
        let trials = Store::of(&point.scenario, Origin::Live, experiment.fixtures.as_deref()).measured_trials()?;
        measured_arms.retain(|arm| trials.iter().any(|trial| trial.key.arm == *arm && trial.key.task.is_some()));
        let point = match programs::recorded(point, &trials) {
            Ok(point) => point,
            Err(_) => programs::probed(experiment, point, &[]).await?,
        };
        let prepared = Prepared::open(experiment, &point, Access::Run { allow_writes: Vec::new() }).await?;
        let advice = one_scenario(&prepared, trials, name).await;
        prepared.toolbox.close().await;
        let mut advice = advice?;
        advice.notes.splice(..0, wording::measured_too(&measured_arms, &prepared.command("run", "")));
        scenarios.push(advice);
    }
    Ok(Advice { format: FORMAT, simulated: true, scenarios, prices: PricesUsed::of(&experiment.book) })
}

/// A name for the advised arm that none of these has.
fn unused_name(arms: &[Arm]) -> String {
    let mut name = "advised".to_owned();
    while arms.iter().any(|arm| arm.name == name) {
        name += "-again";
    }
    name
}

/// The baseline's live recording if that is whole and current, and otherwise what the solutions do.
async fn workload<'a>(prepared: &'a Prepared<'a>, mut trials: Vec<Trial>) -> Result<Workload<'a>> {
    let scenario = prepared.scenario;
    trials
        .retain(|trial| matches!(prepared.locate(&trial.key), Some((Some(_), 0))) && trial.ending == Ending::Answered);
    prepared.rekey(&mut trials).await;
    trials.retain(|trial| would_be_sent_again(prepared, trial));
    let by_task = match simulate::by_task(scenario, &trials) {
        Ok(by_task) => by_task,
        Err(task) if scenario.agent.is_some() && !simulate::has_solutions(scenario) => {
            return Err(simulate::unrecorded(scenario, task));
        }
        Err(_) => return Ok(Workload::solved(prepared, Solved::new(scenario.clone(), &prepared.toolbox).await?)),
    };
    let mut solutions = HashMap::new();
    // An agent that has a recording is not started.
    if scenario.agent.is_none() && simulate::has_solutions(scenario) {
        solutions = simulator::solve(scenario, &prepared.toolbox).await?;
    }
    Workload::recorded(prepared, by_task, &solutions)
}

fn would_be_sent_again(prepared: &Prepared, trial: &Trial) -> bool {
    let today = prepared.new_trial(trial.key.clone(), Origin::Live, 0);
    if prepared.scenario.agent.is_some() {
        return programs::mismatch(trial, &today).is_none();
    }
    let texts = |turns: &[Raw]| turns.iter().map(|turn| turn.get().to_owned()).collect::<Vec<_>>();
    today.settings.json() == trial.settings.json() && texts(&prepared.turns(trial)) == texts(&trial.prompts)
}

async fn one_scenario(prepared: &Prepared<'_>, trials: Vec<Trial>, arm_name: String) -> Result<ScenarioAdvice> {
    let (scenario, mut setup) = (prepared.scenario, prepared.setup(Origin::Simulated));
    let stated = setup.volume.tasks_per_month.filter(|tasks| *tasks > 0);
    let tasks_per_month = *setup.volume.tasks_per_month.insert(stated.unwrap_or(ASSUMED_TASKS_PER_MONTH));
    // Every month that is tried copies the setup, and none reads these.
    setup.arms[0].tools = Default::default();
    let (workload, arm) = (&workload(prepared, trials).await?, &scenario.arms[0]);
    let baseline = &Baseline { workload, arm, setup, player: Player::start().await? };
    let unchanged = workload.in_arm(arm)?;
    let Some(today) = baseline.costed(&unchanged, &[]).await? else {
        if unchanged.parts.iter().any(|part| part.totals(&part.estimate, &workload.typical).warm_usd.is_none()) {
            let message = format!("`{}` is unpriced, so there is no bill to lower", arm.model);
            return Err(scenario.problem("model", message).help(how_to_add(&arm.model)));
        }
        let message = format!("the baseline, `{}`, cannot finish every task, so it has no bill to lower", arm.name);
        let help = "`callcost run --simulate` gives the cause; start from an arm that works with --arm";
        return Err(scenario.problem(&arm.key, message).help(help));
    };
    let (judge, candidates) = (Judge { baseline, today }, Candidates::of(baseline));
    let tools = tool_costs(&unchanged, &baseline.setup.volume);

    let mut singles = [&candidates.modes[..], &candidates.general].concat();
    let dearest = tools.iter().filter(|tool| !tool.results_usd.is_zero()).max_by_key(|tool| tool.results_usd);
    singles.extend(dearest.map(|tool| Adjustment::TrimResults(tool.name.clone())));
    if arm.mode != Mode::Direct {
        singles.extend(candidates.for_scripts.iter().cloned());
    }
    let mut tried = judge.each(&[], &singles).await;
    // From a direct baseline, the other changes are tried on top of the best mode that runs scripts.
    let with_scripts = tried.iter().find(|one| arm.mode == Mode::Direct && candidates.modes.contains(&one.steps[0]));
    if let Some(mode) = with_scripts.cloned() {
        let pairs = judge.each(&mode.steps, &candidates.for_scripts).await;
        tried.extend(pairs.into_iter().filter(|pair| pair.cost_usd < mode.cost_usd));
    }
    let best = judge.recommendation(candidates.best_combination(baseline), arm_name).await;
    if let Some(best) = best.as_ref().filter(|best| tried.iter().all(|one| one.steps != best.proposal.steps)) {
        tried.push(best.proposal.clone());
    }
    tried.sort_by_key(|one| one.cost_usd);
    let (changes, no_gain) = tried.into_iter().partition(saves);
    let mut advice = ScenarioAdvice {
        name: scenario.name.clone(),
        summary: String::new(),
        tasks_per_month,
        volume_is_assumed: stated.is_none(),
        baseline: arm.name.clone(),
        baseline_usd: judge.today.month.usd,
        baseline_is_measured: workload.is_recorded(),
        baseline_latency_ms: float(judge.today.month.latency_ms).round(),
        apart: judge.each(&[], &candidates.apart).await.into_iter().filter(saves).collect(),
        notes: Vec::new(),
        best,
        tools,
        changes,
        no_gain,
    };
    (advice.summary, advice.notes) = (wording::summary(&advice), wording::notes(&advice));
    Ok(advice)
}

fn saves(proposal: &Proposal) -> bool {
    proposal.saving_usd >= dec!(0.005)
}

/// Sets changes against the baseline, under the same draws.
struct Judge<'a> {
    baseline: &'a Baseline<'a>,
    today: Costed,
}

impl Judge<'_> {
    /// Each of these changes on top of the first ones, the cheapest first.
    async fn each(&self, first: &[Adjustment], changes: &[Adjustment]) -> Vec<Proposal> {
        let mut proposals = Vec::new();
        for change in changes {
            let steps = [first, std::slice::from_ref(change)].concat();
            proposals.extend(self.proposal(steps).await.map(|(proposal, _)| proposal));
        }
        proposals.sort_by_key(|one| one.cost_usd);
        proposals
    }

    /// `None` if the changes are not allowed, or leave a task unfinished.
    async fn proposal(&self, steps: Vec<Adjustment>) -> Option<(Proposal, Vec<TrialRecord>)> {
        let Costed { month, records } = self.baseline.costed(&self.baseline.with(&steps)?, &steps).await.ok()??;
        let before = &self.today.month;
        let savings: Vec<f64> = before.drawn.iter().zip(&month.drawn).map(|(before, after)| before - after).collect();
        let chance = savings.iter().filter(|saving| **saving > 0.0).count() as f64 / savings.len() as f64;
        let (range, saving_usd) = (Bounds::middle_80(savings)?, (before.usd - month.usd).normalize());
        let money = |usd: f64| Decimal::try_from(usd).unwrap_or_default().round_dp(6).normalize();
        let proposal = Proposal {
            name: wording::name(&steps),
            steps,
            cost_usd: month.usd,
            saving_usd,
            low_usd: money(range.low).min(saving_usd),
            high_usd: money(range.high).max(saving_usd),
            chance,
            latency_ms: float(month.latency_ms).round(),
        };
        Some((proposal, records))
    }

    async fn recommendation(&self, steps: Vec<Adjustment>, name: String) -> Option<Recommendation> {
        steps.first()?;
        let (proposal, records) = self.proposal(steps).await.filter(|(proposal, _)| saves(proposal))?;
        let Baseline { workload, arm, setup, .. } = self.baseline;
        let rounds = *stats::default_rounds(setup.tasks.len()).end();
        let recorded_rounds = if workload.is_recorded() { workload.trials.len() / setup.tasks.len() } else { 0 };
        // A live round has one trial of each task, at list price.
        let price = |records: &[TrialRecord], rounds: usize| {
            let round = records.iter().filter(|record| record.round == 1);
            let costs = round.map(|record| billing::price(workload.engine.book(), &record.requests).cost_usd);
            Some(billing::sum(costs)? * Decimal::from(rounds))
        };
        let still_to_record = (rounds as usize).saturating_sub(recorded_rounds);
        let cost_usd = billing::sum([price(&records, rounds as usize), price(&self.today.records, still_to_record)])
            .map(|usd| usd.round_dp(4).normalize());
        let advised = Arm { name, ..changed_arm(arm, &proposal.steps) };
        Some(Recommendation {
            arm: arm_text::keys(&advised),
            yaml: arm_text::yaml([arm, &advised]),
            also: proposal.steps.iter().filter_map(wording::outside_the_arm).collect(),
            confirm: wording::confirmation(&setup.commands.live, [&arm.name, &advised.name], rounds, cost_usd),
            proposal,
        })
    }
}
