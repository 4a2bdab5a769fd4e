//! Why a verdict came out as it did, what to try next, and what to keep in mind. All of it comes from the trials.

use rust_decimal::Decimal;

use super::arms::means;
use super::study::Study;
use crate::cost::billing::{Counts, found_a_warm_cache};
use crate::record::{Case, Origin};
use crate::results::{ArmResult, Breakdown, Eligibility, Objective, Status, TrialResult};
use crate::scenario::{Cache, Mode};
use crate::util::decimal::float;
use crate::util::words::{amount, change, counted, listed, per_thousand, percent, seconds, usd};

fn parts(breakdown: &Breakdown) -> [(&'static str, Decimal); 5] {
    [
        ("definitions and hidden prompts, read on every pass", breakdown.prompt_usd),
        ("tool results and earlier output, read again on each pass", breakdown.results_usd),
        ("output", breakdown.output_usd),
        ("container time", breakdown.container_usd),
        ("search fees", breakdown.fee_usd),
    ]
}

/// Sets the leading arm against its foil: what is most in its favour first.
pub(super) fn explanation(best: &ArmResult, foil: &ArmResult, objective: Objective) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some((ours, theirs)) = best.breakdown.zip(foil.breakdown) {
        let mut gaps: Vec<_> =
            parts(&ours).into_iter().zip(parts(&theirs)).map(|((what, a), (_, b))| (what, a, b)).collect();
        gaps.sort_by_key(|(_, a, b)| -(a - b).abs());
        let notable = (gaps[0].1 - gaps[0].2).abs() / Decimal::TEN;
        gaps.retain(|(_, a, b)| (a - b).abs() > notable);
        gaps.sort_by_key(|(_, a, b)| a > b);
        for (what, a, b) in gaps {
            let direction = if a < b { "less" } else { "more" };
            lines.push(format!(
                "{} spends {direction} on {what}: {} against {} per 1,000 tasks.",
                best.name,
                per_thousand(a),
                per_thousand(b)
            ));
        }
    }
    for arm in [best, foil].into_iter().filter(|arm| arm.hidden_result_tokens > 0) {
        let tokens = counted(arm.hidden_result_tokens as f64, "token");
        lines.push(format!("{} keeps about {tokens} of tool results a task out of the context.", arm.name));
    }
    let (ours, theirs) = (&best.per_task, &foil.per_task);
    let versus = |a: Decimal, b: Decimal, noun: &str, fewer: &str, more: &str| match float(a - b) {
        gap if gap.abs() < 0.05 => format!("the same {}", counted(float(a), noun)),
        gap => format!("{} ({} {})", counted(float(a), noun), amount(gap.abs()), if gap < 0.0 { fewer } else { more }),
    };
    let time = ours
        .latency_ms
        .zip(theirs.latency_ms)
        .map(|(a, b)| format!(", in {} against {}", seconds(float(a)), seconds(float(b))));
    lines.push(format!(
        "Beside {}, {} takes {} and {} a task{}.",
        foil.name,
        best.name,
        versus(ours.passes, theirs.passes, "inference pass", "saved", "more"),
        versus(ours.requests, theirs.requests, "round trip", "saved", "added"),
        time.unwrap_or_default(),
    ));
    if objective == Objective::Latency {
        lines.rotate_right(1);
    }
    lines
}

pub(super) fn advice(study: &Study, arms: &[ArmResult]) -> Vec<String> {
    let mut lines = Vec::new();
    let searches =
        |tools: &serde_json::Value| tools[0]["type"].as_str().is_some_and(|kind| kind.starts_with("tool_search"));
    for (index, (arm, setup)) in arms.iter().zip(&study.setup.arms).enumerate() {
        let scripts = float(arm.per_task.scripts / study.arm(index).turns());
        // A simulated arm's extra scripts are an assumption, and show nothing.
        if !study.is_simulated() && scripts >= 2.0 && !setup.undocumented_tools.is_empty() {
            lines.push(format!(
                "{} ran {} a turn, and the descriptions of {} do not spell out their output. Say which keys come back, and the model need not probe for them.",
                arm.name, counted(scripts, "script"), listed(&setup.undocumented_tools),
            ));
        }
        if !study.is_simulated() && !arm.totals.wasted_passes.is_zero() {
            let totals = &arm.totals;
            lines.push(format!(
                "{} of the {} scripts of {} failed or timed out, and each wasted a pass. The transcripts show why.",
                totals.wasted_passes, totals.scripts, arm.name
            ));
        }
        let Some((breakdown, cost)) = arm.breakdown.zip(arm.cost_per_task_usd.filter(|cost| !cost.is_zero())) else {
            continue;
        };
        let share = |part: Decimal| float(part / cost);
        if share(breakdown.container_usd) > 0.25 && study.setup.volume.tasks_per_container == 1 {
            lines.push(format!(
                "Container time is {} of the cost of {}. {}",
                percent(share(breakdown.container_usd)),
                arm.name,
                match study.month() {
                    None => "The free hours may cover it: set `volume.tasks_per_month` to see.",
                    Some(_) => "If tasks may share a container, `volume.tasks_per_container` shows what that saves.",
                },
            ));
        }
        let many_tools = setup.tools.as_array().is_some_and(|tools| tools.len() >= 20);
        if index == 0
            && many_tools
            && share(breakdown.prompt_usd) > 0.4
            && !study.setup.arms.iter().any(|arm| searches(&arm.tools))
        {
            lines.push(format!(
                "Definitions and hidden prompts are {} of the cost of {}. Add an arm with `tool_search: bm25`.",
                percent(share(breakdown.prompt_usd)),
                arm.name
            ));
        }
    }
    lines
}

pub(super) fn notes(study: &Study, arms: &[ArmResult], trials: &[TrialResult]) -> Vec<String> {
    let setup = study.setup;
    let mut lines = Vec::from_iter((setup.origin == Origin::Rehearsal).then(|| {
        "These responses came from callcost's own simulator, so every figure is simulated and no answer is a model's.".to_owned()
    }));
    for (index, (arm, cache)) in arms.iter().zip(setup.arms.iter().map(|arm| arm.cache)).enumerate() {
        let Counts { tool_errors, tool_calls, .. } = arm.totals;
        lines.extend((!tool_errors.is_zero()).then(|| {
            format!("{tool_errors} of the {tool_calls} tool calls of {} came back as errors, which may cost far less than real results. The transcripts show them.", arm.name)
        }));
        if arm.unfinished > 0 && arm.eligibility.does_every_task() {
            lines.push(format!(
                "The figures of {} leave out its {}. Those may be its longest, so it may cost more than is shown.",
                arm.name,
                counted(arm.unfinished, "unfinished trial")
            ));
        }
        let was_warm = cache == Cache::Cold
            && study.arm(index).series.finished().any(|seen| found_a_warm_cache(&seen.record.requests));
        lines.extend(was_warm.then(|| {
            format!("{} is cold, but found a prefix that other requests had cached. The comparison prices those reads as writes; the totals are as billed.", arm.name)
        }));
    }
    lines.extend(cache_flips(arms));
    for (arm, measured) in arms.iter().zip(means(study, &setup.measured, Case::Typical)) {
        if let Some((measured, estimated)) = measured.and_then(|counts| counts.cost_usd).zip(arm.per_task.cost_usd) {
            lines.push(format!(
                "The live recording of {} measured {} at {} per 1,000 tasks at list price; this estimate is {} ({}). --calibrate fits the assumptions to it.",
                setup.measured[0].recorded, arm.name, per_thousand(measured), per_thousand(estimated), change(float(estimated) / float(measured)),
            ));
        }
    }
    let mut add = |applies: bool, line: &dyn Fn() -> String| lines.extend(applies.then(line));
    let rounds = study.typical.whole_rounds;
    let void = trials.iter().filter(|trial| trial.record.status == Status::Void).count();
    let abandoned: Decimal = arms.iter().map(|arm| arm.totals.possibly_billed_attempts).sum();
    let refused: Decimal = arms.iter().map(|arm| arm.totals.refused_writes).sum();
    let uses_containers = arms.iter().any(|arm| !arm.totals.billed_container_minutes.is_zero());
    let is_compared = !study.is_simulated() && arms.len() > 1 && rounds > 0;
    add(void > 0, &|| {
        format!(
            "Void: {}, cut short by something other than the model. What they cost is in the totals, and in no comparison.",
            counted(void as f64, "trial")
        )
    });
    add(study.typical.left_out > 0, &|| {
        format!(
            "Left out of the means: {} of a round that was not played to its end.",
            counted(study.typical.left_out as f64, "trial")
        )
    });
    add(!abandoned.is_zero(), &|| {
        let broken: Vec<_> = trials.iter().flat_map(|trial| trial.record.broken_requests.iter().cloned()).collect();
        let amount = match crate::cost::billing::price(study.book, &broken).cost_usd.filter(|_| !broken.is_empty()) {
            Some(cost) => format!("for the {} of usage that they reported and any output after it", usd(cost)),
            None => "for an amount that is unknown".to_owned(),
        };
        let requests = counted(float(abandoned), "request");
        format!(
            "Abandoned after the API had taken them, and in no total: {requests}. They may have been billed, {amount}."
        )
    });
    add(!refused.is_zero(), &|| {
        format!("Refused: {} from a caller that the arm does not allow.", counted(float(refused), "write"))
    });
    add(is_compared && rounds as usize * setup.tasks.len() < 30, &|| {
        "With fewer than 30 trials an arm, a rare costly run may have been missed.".to_owned()
    });
    add(is_compared && setup.sequential_limit.is_some(), &|| {
        "The intervals are widened to share the 5% error rate among the looks of --until-decided.".to_owned()
    });
    add(uses_containers && setup.volume.tasks_per_container > 1, &|| {
        format!(
            "Serving {} tasks from one container is an assumption that no trial ran, and those tasks would share its files and variables.",
            setup.volume.tasks_per_container
        )
    });
    add(setup.volume.user_gap.is_some(), &|| {
        let gap = seconds(setup.volume.user_gap.map_or(0.0, |gap| gap.0.as_secs_f64() * 1000.0));
        format!(
            "A pause of {gap} between a user's turns is priced in, as billed container time and, past 5 minutes, an expired cache. No trial waited."
        )
    });
    let uncached = |(arm, setup): (&ArmResult, &crate::results::ArmSetup)| {
        setup.cache == Cache::Warm && arm.trials > 0 && arm.totals.cache_read_tokens.is_zero()
    };
    let never_read: Vec<&String> =
        arms.iter().zip(&setup.arms).filter(|pair| uncached(*pair)).map(|(arm, _)| &arm.name).collect();
    add(!never_read.is_empty(), &|| {
        format!(
            "Caching was on, but {} never read from the cache. A prompt under the model's minimum is not cached.",
            listed(&never_read)
        )
    });
    add(arms.iter().any(|arm| arm.mode == Mode::SelfHosted), &|| {
        "What your own sandbox costs to run is not in the self-hosted figures.".to_owned()
    });
    lines.extend(setup.notes.iter().cloned());
    lines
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
