//! Refits the assumptions from what a real model did.

use std::collections::BTreeMap;

use super::assumptions::{Assumptions, Draw};
use super::engine::anchor::Anchor;
use super::engine::behaviour::{Action, Behaviour, Difficulty};
use super::engine::estimate::{Engine, Estimate};
use super::plan::Plan;
use super::solve::Solved;
use crate::api::Block;
use crate::cost::billing;
use crate::cost::meter::{self, RequestUse, count_passes};
use crate::record::{Ending, Exchange, Trial};
use crate::util::decimal::float;

/// Output after smaller results than this is mostly remarks, and says nothing about sifting.
const WORTH_SIFTING: f64 = 1000.0;
/// Fewer observations than this say little about the spread, so they can only widen a range.
const ENOUGH: usize = 5;

#[derive(Default)]
struct Samples(BTreeMap<&'static str, Vec<f64>>);

impl Samples {
    fn add(&mut self, name: &'static str, value: f64) {
        if value.is_finite() {
            self.0.entry(name).or_default().push(value);
        }
    }
}

impl Solved {
    /// Its assumptions, refitted to what these live trials of it can tell. What the scenario sets stays.
    pub fn calibrated(&self, engine: &Engine, live: &[Trial]) -> Assumptions {
        let mut finished = Vec::new();
        for trial in live.iter().filter(|trial| trial.origin.is_measured() && trial.ending == Ending::Answered) {
            let plan = trial.key.task.as_ref().and_then(|task| self.plans.get(task));
            if let Some(Ok(ideal)) = plan.map(|plan| engine.estimate(&trial.settings, plan)) {
                finished.push((trial, meter::trial(trial), ideal));
            }
        }
        let (mut habits, typical) = (Samples::default(), self.assumptions.typical());
        for (trial, used, ideal) in &finished {
            observe(&mut habits, trial, used, ideal, &typical);
        }
        let calibrated = self.assumptions.refitted_to(habits);
        // What the habits leave unexplained goes into the allowance, so that the estimate meets the measurement.
        let (mut errors, typical) = (Samples::default(), calibrated.typical());
        for (_, used, ideal) in &finished {
            observe_error(&mut errors, used, ideal, &typical);
        }
        calibrated.refitted_to(errors)
    }
}

impl Assumptions {
    fn refitted_to(&self, samples: Samples) -> Self {
        let mut calibrated = self.clone();
        for (name, mut values) in samples.0 {
            values.sort_by(f64::total_cmp);
            let at = |share: f64| values[((values.len() - 1) as f64 * share).round() as usize];
            let ([low, _, high], mut range) = (self.range(name), [0.1, 0.5, 0.9].map(at));
            if values.len() < ENOUGH {
                range = [range[0].min(low), range[1], range[2].max(high)];
            }
            calibrated.refit(name, range, format!("calibrated on this scenario's live trials (n = {})", values.len()));
        }
        calibrated
    }

    /// The assumptions under which these conversations' own plans come to their recorded usage, taken together.
    pub fn fitted(&self, anchors: &[&Anchor]) -> Self {
        let mut seen: BTreeMap<&str, Vec<(f64, f64)>> = BTreeMap::new();
        for anchor in anchors {
            for (name, value) in anchor.observed.values() {
                seen.entry(name).or_default().push((value, anchor.weight(name)));
            }
        }
        let mut fitted = self.clone();
        for (name, values) in seen {
            let weight: f64 = values.iter().map(|(_, weight)| weight).sum();
            let value = match name {
                "calls_per_pass" => values.iter().map(|(value, _)| *value).fold(1.0, f64::max),
                _ => values.iter().map(|(value, weight)| value * weight).sum::<f64>() / weight,
            };
            if value.is_finite() {
                fitted.refit(name, [value; 3], format!("fitted to recorded usage (n = {})", values.len()));
            }
        }
        fitted
    }
}

/// `ideal` is the task's solution under the trial's settings, and `used` what the trial's requests used.
fn observe(samples: &mut Samples, trial: &Trial, used: &[RequestUse], ideal: &Estimate, typical: &Draw) {
    for exchange in &trial.exchanges {
        observe_speed(samples, exchange);
    }
    observe_passes(samples, ideal, trial, used, typical);

    if used.iter().any(|request| request.calls.scripts > 0) {
        // What the scripts took is assumed, so only the first prompt can be set beside a count.
        let first_prompt = |requests: &[RequestUse]| Some(*requests.first()?.prompt_by_pass().first()? as f64);
        let counted = ideal.requests(&Draw { token_scale: 1.0, script_error: 1.0, ..*typical }, false);
        if let (Some(billed), Some(counted)) = (first_prompt(used), first_prompt(&counted)) {
            samples.add("token_scale", billed / counted);
        }
        return;
    }
    let sifting = if ideal.preamble.thinks { "sifting" } else { "sifting_without_thinking" };
    let anchor = Anchor::new(Estimate::new(ideal.preamble.clone(), &Plan::from_trial(trial)), used);
    for (name, value) in anchor.observed.values() {
        if name == "token_scale" || (name == sifting && anchor.sifted >= WORTH_SIFTING) {
            samples.add(name, value);
        }
    }
}

/// Compares costs as if nothing were cached, since whether a trial found the cache warm is not the model's doing.
fn observe_error(samples: &mut Samples, used: &[RequestUse], ideal: &Estimate, typical: &Draw) {
    let uncached = |requests: &[RequestUse]| billing::no_cache_cost(&ideal.preamble.book, requests).map(float);
    let simulated = ideal.requests(&Draw { direct_error: 1.0, script_error: 1.0, ..*typical }, false);
    let name = if simulated.iter().any(|request| request.calls.scripts > 0) { "script_error" } else { "direct_error" };
    if let (Some(real), Some(simulated)) = (uncached(used), uncached(&simulated)) {
        samples.add(name, (real / simulated).powf(1.0 / ideal.preamble.model.error_allowance.unwrap_or(1.0)));
    }
}

fn observe_speed(samples: &mut Samples, exchange: &Exchange) {
    let (timing, response) = (exchange.timing, &exchange.response);
    let in_container = response.content.iter().any(|block| block.starts_code() || block.ends_code());
    match (count_passes(response), timing.first_token_us, response.usage.output_tokens) {
        (0, ..) => samples.add("resume_seconds", timing.duration_us as f64 / 1e6),
        (1, Some(first_us), Some(output)) if !in_container => {
            samples.add("pass_seconds", first_us as f64 / 1e6);
            samples.add("output_token_ms", timing.duration_us.saturating_sub(first_us) as f64 / 1e3 / output as f64);
        }
        _ => {}
    }
}

/// What a flawless model would have done in a turn.
#[derive(Default)]
struct Needed {
    scripts: f64,
    calling_passes: f64,
    searches: f64,
    /// The calls from code that could share a round trip with the one before.
    could_share: f64,
}

/// Sets each turn beside the way that a flawless model would have taken it.
fn observe_passes(samples: &mut Samples, ideal: &Estimate, trial: &Trial, used: &[RequestUse], typical: &Draw) {
    let flawless = Draw {
        mixed_script_bytes: typical.mixed_script_bytes,
        calls_per_pass: typical.calls_per_pass,
        ..Draw::default()
    };
    let mut behaviour = Behaviour::new(&ideal.plan, &ideal.preamble, &flawless);
    for (index, turn) in ideal.plan.turns.iter().enumerate() {
        behaviour.take(turn);
        let mut needed = Needed::default();
        for pass in &behaviour.passes {
            match pass.action {
                Action::Search { .. } => needed.searches += 1.0,
                Action::Calls { .. } => needed.calling_passes += 1.0,
                Action::Script(script) => {
                    needed.scripts += 1.0;
                    needed.could_share += script.batches.iter().map(|batch| batch.len() - 1).sum::<usize>() as f64;
                }
                Action::Answer => {}
            }
        }
        let total = |count: fn(&RequestUse) -> u32| {
            f64::from(used.iter().filter(|request| request.turn == index).map(count).sum::<u32>())
        };
        let scripts = total(|request| request.calls.scripts);
        match behaviour.difficulty {
            Some(difficulty) if scripts > 0.0 => samples.add(extra_scripts(difficulty), scripts - needed.scripts),
            None if scripts == 0.0 && needed.calling_passes > 1.0 && turn.smallest_read.is_some() => {
                let passes = total(|request| u32::from(request.calls.direct > 0));
                samples.add("extra_direct_passes", passes - needed.calling_passes);
            }
            _ => {}
        }
        if needed.searches > 0.0 {
            let responses = trial.exchanges.iter().filter(|exchange| exchange.turn == index);
            let is_search = |block: &&Block| Some(block.name()) == ideal.preamble.search_tool();
            let searches = responses.flat_map(|exchange| &exchange.response.content).filter(is_search).count();
            samples.add("extra_searches", searches as f64 - needed.searches);
        }
        let calls = total(|request| request.calls.from_code);
        if calls > 0.0 && !ideal.preamble.is_self_hosted {
            let round_trips = total(|request| u32::from(request.calls.from_code > 0));
            samples.add("sequential_share", 1.0 - (calls - round_trips) / needed.could_share);
        }
    }
}

fn extra_scripts(difficulty: Difficulty) -> &'static str {
    match difficulty {
        Difficulty::Simple => "extra_scripts_simple",
        Difficulty::Documented => "extra_scripts_documented",
        Difficulty::Undocumented => "extra_scripts",
    }
}
