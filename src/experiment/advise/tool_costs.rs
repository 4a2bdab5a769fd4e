//! What each tool's definition and results add to the baseline's bill.

use indexmap::IndexMap;
use rust_decimal::Decimal;

use super::changes::cut_results;
use crate::cost::billing::{fixed_prompt_cost, warm_share};
use crate::cost::cache::Life;
use crate::experiment::simulate::{InArm, Workload};
use crate::results::ToolCost;
use crate::scenario::{Cache, CacheTtl, Volume};
use crate::simulator::Estimate;
use crate::util::decimal::float;

fn money(usd: f64) -> Decimal {
    Decimal::try_from(usd).unwrap_or_default().round_dp(4).normalize()
}

/// Each tool's month, the dearest first.
pub fn tool_costs(baseline: &InArm, volume: &Volume) -> Vec<ToolCost> {
    #[derive(Default)]
    struct Use {
        calls: f64,
        results_usd: f64,
        /// What one token of its definition costs, if that is loaded only for the tasks that call it.
        loaded_token_usd: f64,
    }
    let mut uses: IndexMap<&str, Use> = IndexMap::new();
    let (workload, mut token_usd) = (baseline.workload, 0.0);
    let (preamble, warm_share) = (&baseline.preamble, share_found_cached(baseline, volume));
    let all_weights: f64 = workload.trials.iter().map(|trial| trial.weight).sum();
    for trial in &workload.trials {
        let share = trial.weight / all_weights;
        for part in &baseline.parts[trial.conversations.clone()] {
            let cost = |estimate: &Estimate| part.totals(estimate, &workload.typical).token_usd(warm_share);
            let each_token = prefix_token_usd(workload, &part.estimate, warm_share).unwrap_or_default();
            // An agent may hold conversations without its tools, such as one for a title.
            if part.estimate.preamble.settings.tools.iter().any(|tool| preamble.tool(&tool.name).is_some()) {
                token_usd += share * each_token;
            }
            let mut calls: IndexMap<&str, f64> = IndexMap::new();
            for call in part.plan.calls() {
                *calls.entry(&call.name).or_default() += 1.0;
            }
            let whole = cost(&part.estimate);
            for (tool, calls) in calls {
                let mut plan = part.plan.clone().into_owned();
                cut_results(&mut plan, tool, 0.0);
                let without = cost(&Estimate::new(part.estimate.preamble.clone(), &plan));
                let used = uses.entry(tool).or_default();
                used.calls += share * calls;
                used.results_usd +=
                    share * whole.zip(without).map_or(0.0, |(whole, without)| (whole - without).max(0.0));
                used.loaded_token_usd += share * each_token;
            }
        }
    }
    let tasks = volume.tasks_per_month.unwrap_or_default() as f64;
    let cost_of = |name: &str| {
        let unused = Use::default();
        let used = uses.get(name).unwrap_or(&unused);
        let is_deferred = preamble.tool(name).is_some_and(|tool| tool.is_deferred());
        let tokens = preamble.definition_tokens(name).unwrap_or(0) as f64;
        let definition_usd = money(tasks * tokens * if is_deferred { used.loaded_token_usd } else { token_usd });
        let results_usd = money(tasks * used.results_usd);
        let calls_per_task = (used.calls * 1e3).round() / 1e3;
        ToolCost {
            name: name.to_owned(),
            cost_usd: definition_usd + results_usd,
            definition_usd,
            results_usd,
            calls_per_task,
        }
    };
    let mut names: indexmap::IndexSet<&str> = preamble.settings.tools.iter().map(|tool| &*tool.name).collect();
    names.extend(uses.keys());
    let mut costs: Vec<ToolCost> = names.into_iter().map(cost_of).collect();
    costs.sort_by_key(|tool| -tool.cost_usd);
    costs
}

/// The share of tasks that find the shared prefix in the cache.
fn share_found_cached(InArm { arm, preamble, .. }: &InArm, volume: &Volume) -> f64 {
    let life = if arm.cache_ttl == Some(CacheTtl::OneHour) { Life::Long } else { Life::Short };
    if arm.cache == Cache::Cold {
        0.0
    } else {
        warm_share(volume, life.at(preamble.model.provider.unwrap_or_default()))
    }
}

/// What one token at the head of the prompt costs over all the passes of a conversation.
fn prefix_token_usd(workload: &Workload, estimate: &Estimate, warm_share: f64) -> Option<f64> {
    let each = |is_warm: bool| {
        let requests = estimate.requests(&workload.typical, is_warm);
        let tokens = *requests.first()?.prompt_by_pass().first()?;
        Some(float(fixed_prompt_cost(workload.engine.book(), &requests)?) / tokens.max(1) as f64)
    };
    Some(warm_share * each(true)? + (1.0 - warm_share) * each(false)?)
}
