//! Each arm's figures.

use rust_decimal::Decimal;

use super::sample::{self, Observation, Sample};
use super::study::{Priced, Study};
use super::{eligibility, stats};
use crate::cost::billing::{Counts, cold_cache_cost, fixed_prompt_cost, no_cache_cost, round_money};
use crate::record::Case;
use crate::results::{ArmResult, Breakdown, Eligibility, Estimate, Latency, Status, TrialRecord, TrialResult};
use crate::scenario::Mode;
use crate::util::decimal::float;

pub(super) fn results(study: &Study, trials: &[TrialResult]) -> Vec<ArmResult> {
    let [low, typical, high] =
        [Case::Low, Case::Typical, Case::High].map(|case| means(study, &study.setup.simulator.estimate, case));
    let result = |(index, eligibility): (usize, Eligibility)| {
        let cases = low[index].clone().zip(typical[index].clone()).zip(high[index].clone());
        let estimate = cases.map(|((low, typical), high)| Estimate { low, typical, high });
        ArmResult { estimate, ..summarise(study, index, eligibility, trials) }
    };
    eligibility::of_arms(study).into_iter().enumerate().map(result).collect()
}

/// Each arm's mean over some other trials of the same scenario.
pub(super) fn means(study: &Study, records: &[TrialRecord], case: Case) -> Vec<Option<Counts>> {
    let of_case = records.iter().filter(|record| record.case == case);
    let trials: Vec<TrialResult> = of_case.map(|record| sample::price(study.book, record.clone())).collect();
    Sample::new(study.book, study.setup, &trials, case).arms.iter().map(|arm| arm.mean_counts()).collect()
}

fn summarise(study: &Study, index: usize, eligibility: Eligibility, trials: &[TrialResult]) -> ArmResult {
    let (setup, arm) = (&study.setup.arms[index], &study.arms[index]);
    let own = || trials.iter().filter(|trial| trial.record.arm == setup.name && trial.record.case == Case::Typical);
    let played = || own().filter(|trial| trial.record.task.is_some() && trial.record.status != Status::Void);
    let passes = Some(arm.series.passes()).filter(|passes| passes.all > 0);
    let called_from_code =
        |trial: &&TrialResult| trial.record.requests.iter().any(|r| r.calls.from_code + r.calls.server_from_code > 0);
    let extremes = study.arm_extremes(index).map(|cases| cases.map(|case| case.series.mean_counts()));
    let [per_task_low, per_task_high] = extremes.unwrap_or_default();
    let per_task = arm.series.mean_counts().unwrap_or_else(Counts::unknown);
    let with_tokens =
        |cost: &dyn Fn(&Observation) -> Option<Decimal>| arm.with_tokens(&arm.task, arm.series.mean(cost));
    ArmResult {
        name: setup.name.clone(),
        mode: setup.mode,
        model: setup.model.clone(),
        trials: played().count() as u32,
        unfinished: played().filter(|trial| trial.record.status == Status::Unfinished).count() as u32,
        eligibility,
        passed: passes.map(|passes| passes.good),
        graded: passes.map_or(0, |passes| passes.all),
        pass_rate_interval: passes.map(|passes| passes.interval()),
        infeasible: arm.series.first_with(Status::Infeasible).map(|trial| trial.reason.clone().unwrap_or_default()),
        trials_calling_from_code: (setup.mode != Mode::Direct)
            .then(|| played().filter(called_from_code).count() as u32),
        totals: Counts::total(own().map(|trial| &trial.counts)),
        cost_per_task_usd: arm.cost(),
        cost_per_correct_usd: arm
            .cost()
            .zip(passes)
            .and_then(|(cost, passes)| (cost * Decimal::from(passes.all)).checked_div(passes.good.into()))
            .map(round_money),
        latency: latency(arm).filter(|_| eligibility.does_every_task()),
        breakdown: breakdown(study, arm, &per_task),
        hidden_result_tokens: arm
            .series
            .mean(|seen| Some(seen.record.hidden_result_tokens.into()))
            .map_or(0, |mean| float(mean).round() as u64),
        cold_cache_cost_usd: with_tokens(&|seen| cold_cache_cost(study.book, &seen.record.requests, setup.cache)),
        no_cache_cost_usd: with_tokens(&|seen| uncached_cost(study, seen)),
        estimate: None,
        per_task,
        per_task_low,
        per_task_high,
    }
}

/// A trial that used no cache is priced without one already.
fn uncached_cost(study: &Study, Observation { counts, record, .. }: &Observation) -> Option<Decimal> {
    if counts.prompt_tokens() == counts.input_tokens {
        return Some(counts.input_cost_usd? + counts.output_cost_usd?);
    }
    no_cache_cost(study.book, &record.requests)
}

fn latency(arm: &Priced) -> Option<Latency> {
    let quantile = |time: fn(&Counts) -> Option<Decimal>, share| {
        stats::quantile(arm.series.finished().filter_map(|seen| time(seen.counts).map(float)).collect(), share)
    };
    Some(Latency {
        median_ms: quantile(|counts| counts.latency_ms, 0.5)?,
        p95_ms: quantile(|counts| counts.latency_ms, 0.95)?,
        median_first_token_ms: quantile(|counts| counts.first_token_ms, 0.5),
    })
}

fn breakdown(study: &Study, arm: &Priced, per_task: &Counts) -> Option<Breakdown> {
    let output_usd = per_task.output_cost_usd?;
    let input_usd = round_money(arm.task.token_usd?) - output_usd;
    let prompt_usd = round_money(
        arm.series.mean(|seen| fixed_prompt_cost(study.book, &seen.record.requests))? + arm.task.cold_starts.usd(),
    )
    .min(input_usd);
    Some(Breakdown {
        prompt_usd,
        results_usd: (input_usd - prompt_usd).normalize(),
        output_usd,
        container_usd: arm.container_usd(&arm.task),
        fee_usd: round_money(arm.task.fee_usd),
    })
}
