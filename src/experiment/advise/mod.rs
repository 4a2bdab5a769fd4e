//! Tries changes to a scenario's baseline in the simulator, and ranks them by what they would save in a month.

mod arm_text;
mod search;
mod tool_costs;
mod workload;

use self::search::Candidates;
use self::tool_costs::{money, tool_costs};
use self::workload::{Changed, Workload};
use super::prepared::{Prepared, programs};
use super::settings::{Experiment, Point};
use crate::analysis::{advice_wording as wording, stats};
use crate::cost::catalog::how_to_add;
use crate::record::fixture::Store;
use crate::record::{Origin, Trial};
use crate::results::{Adjustment, Advice, Bounds, FORMAT, PricesUsed, Proposal, Recommendation, ScenarioAdvice};
use crate::scenario::{Arm, Mode, Scenario};
use crate::simulator::{Assumptions, Draw};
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
        scenario.arms.truncate(1);
        let point = &Point::from(scenario);
        let trials = Store::of(&point.scenario, Origin::Live, experiment.fixtures.as_deref()).measured_trials()?;
        let point = match programs::recorded(point, &trials) {
            Ok(point) => point,
            Err(_) => programs::probed(experiment, point, &[]).await?,
        };
        let prepared = Prepared::open(experiment, &point, Access::Run { allow_writes: Vec::new() }).await?;
        let advice = one_scenario(&prepared, trials, name).await;
        prepared.toolbox.close().await;
        scenarios.push(advice?);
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

async fn one_scenario(prepared: &Prepared<'_>, trials: Vec<Trial>, arm_name: String) -> Result<ScenarioAdvice> {
    let (scenario, mut setup) = (prepared.scenario, prepared.setup(Origin::Simulated));
    let is_volume_assumed = setup.volume.tasks_per_month.is_none();
    let tasks_per_month = *setup.volume.tasks_per_month.get_or_insert(ASSUMED_TASKS_PER_MONTH);
    let workload = Workload::open(prepared, trials, setup.volume.clone()).await?;
    let judge = Judge::new(&workload, &Assumptions::for_scenario(scenario)?)?;
    let tools = tool_costs(&workload, &judge.baseline, &judge.typical);
    let candidates = Candidates::of(&workload);

    let mut tried: Vec<Proposal> = Vec::new();
    let mut singles = [&candidates.modes[..], &candidates.general].concat();
    let dearest = tools.iter().filter(|tool| !tool.results_usd.is_zero()).max_by_key(|tool| tool.results_usd);
    singles.extend(dearest.map(|tool| Adjustment::TrimResults(tool.name.clone())));
    if workload.baseline.mode != Mode::Direct {
        singles.extend(candidates.for_scripts.iter().cloned());
    }
    tried.extend(singles.into_iter().filter_map(|change| judge.proposal(vec![change])));
    // From a direct baseline, the other changes are tried on top of the best mode that runs scripts.
    let with_scripts =
        tried.iter().filter(|one| workload.baseline.mode == Mode::Direct && candidates.modes.contains(&one.steps[0]));
    if let Some(mode) = with_scripts.min_by_key(|one| one.cost_usd).cloned() {
        let pairs =
            candidates.for_scripts.iter().filter_map(|step| judge.proposal(vec![mode.steps[0].clone(), step.clone()]));
        tried.extend(pairs.filter(|pair| pair.cost_usd < mode.cost_usd));
    }
    let combination = candidates.best_combination(&workload, &judge.typical);
    let best = judge.proposal(combination).filter(|best| !best.steps.is_empty());
    if let Some(best) = best.as_ref().filter(|best| tried.iter().all(|one| one.steps != best.steps)) {
        tried.push(best.clone());
    }
    tried.sort_by_key(|one| one.cost_usd);
    let saves = |one: &Proposal| one.saving_usd >= rust_decimal::dec!(0.005);
    let (changes, no_gain) = tried.into_iter().partition(saves);
    let mut apart: Vec<Proposal> =
        candidates.apart.into_iter().filter_map(|change| judge.proposal(vec![change])).filter(saves).collect();
    apart.sort_by_key(|one| one.cost_usd);

    let mut advice = ScenarioAdvice {
        name: scenario.name.clone(),
        summary: String::new(),
        tasks_per_month,
        baseline: workload.baseline.name.clone(),
        baseline_usd: money(judge.typical_usd),
        baseline_is_measured: workload.is_measured(),
        baseline_latency_ms: judge.typical_ms,
        best: best.and_then(|best| judge.recommendation(best, arm_name, &setup.commands.live)),
        notes: Vec::new(),
        tools,
        changes,
        apart,
        no_gain,
    };
    (advice.summary, advice.notes) = (wording::summary(&advice), wording::notes(&advice, is_volume_assumed));
    Ok(advice)
}

/// Sets changes against the baseline, under the same draws.
struct Judge<'w, 'a> {
    workload: &'w Workload<'a>,
    baseline: Changed,
    typical: Draw,
    typical_usd: f64,
    typical_ms: f64,
    /// Each draw, and the baseline's month under it.
    draws: Vec<(Draw, f64)>,
}

impl<'w, 'a> Judge<'w, 'a> {
    fn new(workload: &'w Workload<'a>, assumptions: &Assumptions) -> Result<Self> {
        let (scenario, arm, typical) = (workload.prepared.scenario, workload.baseline, assumptions.typical());
        let priced = workload.with(&[]).and_then(|baseline| Some((workload.month_of(&baseline, &typical)?, baseline)));
        let Some((month, baseline)) = priced else {
            let message = format!("`{}` is unpriced, so there is no bill to lower", arm.model);
            return Err(scenario.problem("model", message).help(how_to_add(&arm.model)));
        };
        if !month.fits {
            let message = format!("the baseline, `{}`, cannot finish every task, so it has no bill to lower", arm.name);
            let help = "`callcost run --simulate` gives the cause; start from an arm that works with --arm";
            return Err(scenario.problem(&arm.key, message).help(help));
        }
        let under = |draw: Draw| Some((draw, workload.month_of(&baseline, &draw)?.usd));
        let draws = assumptions.draws().into_iter().filter_map(under).collect();
        Ok(Self {
            workload,
            baseline,
            typical,
            typical_usd: month.usd,
            typical_ms: (month.seconds * 1e3).round(),
            draws,
        })
    }

    /// `None` if the changes are not allowed, or leave a task unfinished.
    fn proposal(&self, steps: Vec<Adjustment>) -> Option<Proposal> {
        let changed = self.workload.with(&steps)?;
        let month = self.workload.month_of(&changed, &self.typical).filter(|month| month.fits)?;
        let saving = |(draw, before): &(Draw, f64)| Some(before - self.workload.month_of(&changed, draw)?.usd);
        let savings: Vec<f64> = self.draws.iter().map(saving).collect::<Option<_>>()?;
        let chance = savings.iter().filter(|saving| **saving > 0.0).count() as f64 / savings.len() as f64;
        let (range, saving_usd) = (Bounds::middle_80(savings)?, money(self.typical_usd) - money(month.usd));
        Some(Proposal {
            name: wording::name(&steps),
            steps,
            cost_usd: money(month.usd),
            saving_usd,
            low_usd: money(range.low).min(saving_usd),
            high_usd: money(range.high).max(saving_usd),
            chance,
            latency_ms: (month.seconds * 1e3).round(),
        })
    }

    fn recommendation(&self, proposal: Proposal, name: String, live_command: &str) -> Option<Recommendation> {
        let (scenario, changed) = (self.workload.prepared.scenario, self.workload.with(&proposal.steps)?);
        let (baseline, advised) = (self.workload.baseline, Arm { name, ..changed.arm.clone() });
        let rounds = *stats::default_rounds(scenario.tasks.len()).end();
        let to_record = [&changed].into_iter().chain((!self.workload.is_measured()).then_some(&self.baseline));
        let cost: Option<f64> = to_record.map(|arm| self.live_cost(arm, rounds)).sum();
        Some(Recommendation {
            arm: arm_text::keys(&advised),
            yaml: arm_text::yaml([baseline, &advised]),
            also: proposal.steps.iter().filter_map(wording::outside_the_arm).collect(),
            confirm: wording::confirmation(live_command, [&baseline.name, &advised.name], rounds, cost.map(money)),
            proposal,
        })
    }

    /// What so many live rounds of an arm cost at list price. A live run gives every task the same number of trials.
    fn live_cost(&self, changed: &Changed, rounds: u32) -> Option<f64> {
        let minute_usd = float(self.workload.engine.book().container.usd_per_hour) / 60.0;
        let warm_share = f64::from(changed.arm.cache == crate::scenario::Cache::Warm);
        let trial = |(one, estimate): (&workload::Conversation, _)| {
            let totals = one.totals(estimate, &self.typical);
            Some(one.per_round * (totals.token_usd(warm_share)? + totals.container_minutes * minute_usd))
        };
        let all: Option<f64> = self.workload.conversations.iter().zip(&changed.estimates).map(trial).sum();
        Some(all? * f64::from(rounds))
    }
}
