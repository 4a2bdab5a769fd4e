//! What to keep in mind when reading a scenario's figures.

use rust_decimal::Decimal;

use crate::analysis::arms::means;
use crate::analysis::study::Study;
use crate::cost::billing::{self, found_a_warm_cache};
use crate::record::{Case, Origin};
use crate::results::{ArmResult, Eligibility, Status, TrialResult};
use crate::scenario::{Cache, Mode};
use crate::util::decimal::float;
use crate::util::words::{change, counted, listed, per_thousand, percent, seconds, usd};

pub fn notes(study: &Study, arms: &[ArmResult], trials: &[TrialResult]) -> Vec<String> {
    let mut notes = Vec::new();
    if study.setup.provenance.origin == Origin::Rehearsal {
        notes.push("These responses came from callcost's own simulator, so every figure is simulated and no answer is a model's.".to_owned());
    }
    notes.extend(on_arms(study, arms));
    notes.extend(cache_flips(arms));
    notes.extend(on_trials(study, arms, trials));
    notes.extend(on_production(study, arms));
    [notes, study.setup.notes.clone()].concat()
}

fn on_arms(study: &Study, arms: &[ArmResult]) -> Vec<String> {
    let (setup, mut notes, mut never_read) = (study.setup, Vec::new(), Vec::new());
    let recorded = means(study, &setup.simulator.measured, Case::Typical);
    for (index, arm @ ArmResult { name, totals, .. }) in arms.iter().enumerate() {
        let (cache, errors, calls) = (setup.arms[index].cache, totals.tool_errors, totals.tool_calls);
        if !errors.is_zero() {
            notes.push(format!("{errors} of the {calls} tool calls of {name} came back as errors, which may cost far less than real results. The transcripts show them."));
        }
        if arm.unfinished > 0 && arm.eligibility.does_every_task() {
            let trials = counted(arm.unfinished, "unfinished trial");
            notes.push(format!("The figures of {name} leave out its {trials}. Those may be its longest, so it may cost more than is shown."));
        }
        if cache == Cache::Cold && study.arms[index].series.trials().any(|trial| found_a_warm_cache(&trial.requests)) {
            notes.push(format!("{name} is cold, but found a prefix that other requests had cached. The comparison prices those reads as writes; the totals are as billed."));
        }
        if cache == Cache::Warm && arm.trials > 0 && totals.cache_read_tokens.is_zero() {
            never_read.push(name);
        }
        if let Some((measured, estimated)) =
            recorded[index].as_ref().and_then(|counts| counts.cost_usd).zip(arm.per_task.cost_usd)
        {
            notes.push(format!(
                "The live recording of {} measured {name} at {} per 1,000 tasks at list price; this estimate is {} ({}). --calibrate fits the assumptions to it.",
                setup.simulator.measured[0].recorded, per_thousand(measured), per_thousand(estimated), change(float(estimated) / float(measured)),
            ));
        }
    }
    if !never_read.is_empty() {
        let names = listed(never_read);
        notes.push(format!(
            "Caching was on, but {names} never read from the cache. A prompt under the model's minimum is not cached."
        ));
    }
    notes
}

fn on_trials(study: &Study, arms: &[ArmResult], trials: &[TrialResult]) -> Vec<String> {
    let mut notes = Vec::new();
    let void = trials.iter().filter(|trial| trial.record.status == Status::Void).count();
    if void > 0 {
        let trials = counted(void as f64, "trial");
        notes.push(format!("Something other than the model cut {trials} short. Such a trial is void: its cost is in the totals, and in no comparison."));
    }
    if study.left_out > 0 {
        let trials = counted(study.left_out as f64, "trial");
        notes.push(format!("The means leave out {trials} of a round that was not played to its end."));
    }
    let abandoned: Decimal = arms.iter().map(|arm| arm.totals.possibly_billed_attempts).sum();
    if !abandoned.is_zero() {
        let broken: Vec<_> = trials.iter().flat_map(|trial| trial.record.broken_requests.iter().cloned()).collect();
        let amount = match billing::price(study.book, &broken).cost_usd.filter(|_| !broken.is_empty()) {
            Some(cost) => format!(
                "The run's total includes the {} of usage reported until then, which no arm's figures do. Any output after that may have been billed too.",
                usd(cost)
            ),
            None => {
                "Such requests may have been billed, for an amount that is unknown and so is in no total.".to_owned()
            }
        };
        notes.push(format!("{} broke off after reaching the API. {amount}", counted(float(abandoned), "request")));
    }
    let refused: Decimal = arms.iter().map(|arm| arm.totals.refused_writes).sum();
    if !refused.is_zero() {
        notes.push(format!(
            "callcost refused {} from a caller that the arm does not allow.",
            counted(float(refused), "write")
        ));
    }
    let trials_an_arm = study.whole_rounds as usize * study.setup.tasks.len();
    let is_compared = !study.is_simulated() && arms.len() > 1 && trials_an_arm > 0;
    if is_compared && trials_an_arm < 30 {
        notes.push("With fewer than 30 trials an arm, a rare costly run may have been missed.".to_owned());
    }
    if is_compared && study.setup.provenance.sequential_limit.is_some() {
        notes.push(
            "The intervals are widened because --until-decided tests for a verdict several times, and those tests share the 5% error rate.".to_owned(),
        );
    }
    notes
}

fn on_production(study: &Study, arms: &[ArmResult]) -> Vec<String> {
    let (volume, mut notes) = (&study.setup.volume, Vec::new());
    let starts = study.arms.iter().map(|arm| arm.task.cold_starts).filter(|starts| !starts.extra_usd.is_zero());
    if let Some(share) = starts.map(|starts| float(starts.share)).reduce(f64::max).filter(|share| *share >= 0.01) {
        let why = if volume.warm_share.is_some() {
            "as `volume.warm_share` says"
        } else {
            "since no other task came within the cache's life. If tasks come in bursts, set `volume.warm_share`"
        };
        notes.push(format!("Up to {} of tasks are priced as finding nothing cached, {why}.", percent(share)));
    }
    let tasks = volume.tasks_per_container;
    if tasks > 1 && arms.iter().any(|arm| !arm.totals.billed_container_minutes.is_zero()) {
        notes.push(format!("Serving {tasks} tasks from one container is an assumption that no trial ran, and those tasks would share its files and variables."));
    }
    if let Some(gap) = volume.user_gap.filter(|_| study.arms.iter().any(|arm| arm.turns() > Decimal::ONE)) {
        let gap = seconds(gap.0.as_secs_f64() * 1000.0);
        notes.push(format!("A pause of {gap} between a user's turns is priced in, as billed container time and, past the cache's life, an expired cache. No trial waited."));
    }
    if arms.iter().any(|arm| arm.mode == Mode::SelfHosted) {
        notes.push("What your own sandbox costs to run is not in the self-hosted figures.".to_owned());
    }
    notes
}

fn cache_flips(arms: &[ArmResult]) -> Vec<String> {
    let cheapest = |cost: fn(&ArmResult) -> Option<Decimal>| {
        arms.iter()
            .filter(|arm| arm.eligibility == Eligibility::Eligible)
            .filter_map(|arm| Some((cost(arm)?, arm)))
            .min_by_key(|(cost, _)| *cost)
    };
    let Some((_, best)) = cheapest(|arm| arm.cost_per_task_usd) else { return Vec::new() };
    let flip = |what: &str, cost: fn(&ArmResult) -> Option<Decimal>| {
        let (lowest, other) = cheapest(cost).filter(|(_, other)| other.name != best.name)?;
        Some(format!(
            "With {what} the winner changes: the same tokens would cost {} per 1,000 tasks in {}, against {} in {}.",
            per_thousand(lowest),
            other.name,
            per_thousand(cost(best)?),
            best.name,
        ))
    };
    let cold = flip("a cold cache", |arm| arm.cold_cache_cost_usd);
    cold.into_iter().chain(flip("no cache", |arm| arm.no_cache_cost_usd)).collect()
}
