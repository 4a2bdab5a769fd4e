//! Why a verdict came out as it did, and what to try next. All of it comes from the trials.

use rust_decimal::Decimal;

use crate::analysis::decide::Decision;
use crate::analysis::study::Study;
use crate::results::{ArmResult, Breakdown, Objective};
use crate::scenario::Cache;
use crate::util::decimal::float;
use crate::util::words::{amount, counted, listed, percent, seconds, usd_parts};

fn parts(breakdown: &Breakdown) -> [(&'static str, Decimal); 5] {
    [
        ("definitions and hidden prompts, read on every pass", breakdown.prompt_usd),
        ("tool results and earlier output, read again on each pass", breakdown.results_usd),
        ("output", breakdown.output_usd),
        ("container time", breakdown.container_usd),
        ("search fees", breakdown.fee_usd),
    ]
}

/// Says so if an arm wins only because its longer prompt reaches the least that the model caches.
pub fn only_by_caching(study: &Study, arms: &[ArmResult], decision: &Decision) -> Option<String> {
    let (winner, rival) = decision.winner().and(decision.pair()).filter(|_| study.objective == Objective::Cost)?;
    let was_to_cache = study.setup.arms[rival].cache != Cache::None;
    let (winner, rival) = (&arms[winner], &arms[rival]);
    let is_cached = |arm: &ArmResult| arm.per_task.prompt_tokens() > arm.per_task.input_tokens;
    let loses_uncached = winner.no_cache_cost_usd? > rival.no_cache_cost_usd?;
    (was_to_cache && is_cached(winner) && !is_cached(rival) && loses_uncached).then(|| {
        let (winner, rival) = (&winner.name, &rival.name);
        format!("The prompt of {rival} is too short for the model to cache, and {winner} wins only because its longer one is cached.")
    })
}

/// Sets the leading arm against its rival: what is most in its favour first.
pub fn explanation(study: &Study, arms: &[ArmResult], decision: &Decision) -> Vec<String> {
    let Some((leader, rival)) = decision.pair().map(|(leader, rival)| (&arms[leader], &arms[rival])) else {
        return Vec::new();
    };
    let mut lines = Vec::from_iter(only_by_caching(study, arms, decision));
    if let Some((ours, theirs)) = leader.breakdown.zip(rival.breakdown) {
        let (ours, theirs) = (parts(&ours), parts(&theirs));
        // Rounded as in the table of parts.
        let [our_usd, their_usd] =
            [ours, theirs].map(|parts| usd_parts(&parts.map(|(_, part)| part.saturating_mul(Decimal::ONE_THOUSAND))));
        let mut gaps: Vec<(usize, Decimal)> = (0..ours.len()).map(|at| (at, ours[at].1 - theirs[at].1)).collect();
        gaps.sort_by_key(|(_, gap)| -gap.abs());
        let notable = gaps[0].1.abs() / Decimal::TEN;
        gaps.retain(|(_, gap)| gap.abs() > notable);
        gaps.sort_by_key(|(_, gap)| *gap > Decimal::ZERO);
        for (at, gap) in gaps {
            let (direction, what) = (if gap < Decimal::ZERO { "less" } else { "more" }, ours[at].0);
            let (name, ours, theirs) = (&leader.name, &our_usd[at], &their_usd[at]);
            lines.push(format!("{name} spends {direction} on {what}: {ours} against {theirs} per 1,000 tasks."));
        }
    }
    for arm in [leader, rival].into_iter().filter(|arm| arm.hidden_result_tokens > 0) {
        let tokens = counted(arm.hidden_result_tokens as f64, "token");
        lines.push(format!("{} keeps about {tokens} of tool results a task out of the context.", arm.name));
    }
    let (ours, theirs) = (&leader.per_task, &rival.per_task);
    let versus = |a: Decimal, b: Decimal, noun: &str| match float(a - b) {
        gap if gap.abs() < 0.05 => format!("the same {}", counted(float(a), noun)),
        gap => {
            format!("{} ({} {})", counted(float(a), noun), amount(gap.abs()), if gap < 0.0 { "fewer" } else { "more" })
        }
    };
    let time = ours
        .latency_ms
        .zip(theirs.latency_ms)
        .map(|(a, b)| format!(", in {} against {}", seconds(float(a)), seconds(float(b))));
    lines.push(format!(
        "Compared with {}, {} takes {} and {} a task{}.",
        rival.name,
        leader.name,
        versus(ours.passes, theirs.passes, "model pass"),
        versus(ours.requests, theirs.requests, "request"),
        time.unwrap_or_default(),
    ));
    if study.objective == Objective::Latency {
        lines.rotate_right(1);
    }
    lines
}

pub fn advice(study: &Study, arms: &[ArmResult]) -> Vec<String> {
    let mut lines = Vec::new();
    let searches =
        |tools: &serde_json::Value| tools.as_array().into_iter().flatten().any(|tool| tool["defer_loading"] == true);
    for (index, (arm, setup)) in arms.iter().zip(&study.setup.arms).enumerate() {
        let scripts = float(arm.per_task.scripts / study.arms[index].turns());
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
