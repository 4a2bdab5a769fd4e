//! What each tool's definition and results add to the baseline's bill.

use indexmap::IndexMap;
use rust_decimal::Decimal;

use super::workload::{Changed, Workload, with_results_cut};
use crate::cost::billing::fixed_prompt_cost;
use crate::results::ToolCost;
use crate::simulator::{Draw, Estimate};
use crate::util::decimal::float;

pub fn money(usd: f64) -> Decimal {
    Decimal::try_from(usd).unwrap_or_default().round_dp(4).normalize()
}

/// Each tool's month, the dearest first.
pub fn tool_costs(workload: &Workload, baseline: &Changed, typical: &Draw) -> Vec<ToolCost> {
    #[derive(Default)]
    struct Use {
        calls: f64,
        results_usd: f64,
        /// What one token of its definition costs, if that is loaded only for the tasks that call it.
        loaded_token_usd: f64,
    }
    let mut uses: IndexMap<&str, Use> = IndexMap::new();
    let mut token_usd = 0.0;
    for (conversation, estimate) in workload.conversations.iter().zip(&baseline.estimates) {
        let share = conversation.share;
        let cost = |estimate: &Estimate| conversation.totals(estimate, typical).token_usd(baseline.warm_share);
        let each_token = prefix_token_usd(workload, estimate, typical, baseline.warm_share).unwrap_or_default();
        if conversation.own_preamble.is_none() {
            token_usd += share * each_token;
        }
        let mut calls: IndexMap<&str, f64> = IndexMap::new();
        for call in conversation.plan.calls() {
            *calls.entry(&call.name).or_default() += 1.0;
        }
        let whole = cost(estimate);
        for (tool, calls) in calls {
            let without =
                cost(&Estimate::new(estimate.preamble.clone(), &with_results_cut(&conversation.plan, tool, 0.0)));
            let used = uses.entry(tool).or_default();
            used.calls += share * calls;
            used.results_usd += share * whole.zip(without).map_or(0.0, |(whole, without)| (whole - without).max(0.0));
            used.loaded_token_usd += share * each_token;
        }
    }
    let tasks = workload.month.tasks as f64;
    let cost_of = |name: &str| {
        let unused = Use::default();
        let used = uses.get(name).unwrap_or(&unused);
        let is_deferred = baseline.preamble.tool(name).is_some_and(|tool| tool.is_deferred());
        let tokens = baseline.preamble.definition_tokens(name).unwrap_or(0) as f64;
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
    let mut names: indexmap::IndexSet<&str> = baseline.preamble.settings.tools.iter().map(|tool| &*tool.name).collect();
    names.extend(uses.keys());
    let mut costs: Vec<ToolCost> = names.into_iter().map(cost_of).collect();
    costs.sort_by_key(|tool| -tool.cost_usd);
    costs
}

/// What one token at the head of the prompt costs over all the passes of a conversation.
fn prefix_token_usd(workload: &Workload, estimate: &Estimate, typical: &Draw, warm_share: f64) -> Option<f64> {
    let each = |is_warm: bool| {
        let requests = estimate.requests(typical, is_warm);
        let tokens = *requests.first()?.prompt_by_pass().first()?;
        Some(float(fixed_prompt_cost(workload.engine.book(), &requests)?) / tokens.max(1) as f64)
    };
    Some(warm_share * each(true)? + (1.0 - warm_share) * each(false)?)
}
