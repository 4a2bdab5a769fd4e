//! What a reader should know before trusting a simulated comparison.

use std::collections::HashSet;

use serde_json::{Map, Value};

use super::engine::preamble::thinks;
use super::plan::{Call, Plan, Turn};
use super::solve::Solved;
use crate::api::limits::{SCRIPT_WAITS, USUAL_CACHE_MINIMUM};
use crate::cost::catalog::PriceBook;
use crate::scenario::{Arm, Cache, Callers, Family, Mode, Tool};

pub fn notes(Solved { scenario, plans, .. }: &Solved, tools: &[Tool], book: &PriceBook) -> Vec<String> {
    let arms = &scenario.arms;
    let model = |arm: &Arm| book.model(&arm.model).cloned().unwrap_or_default();
    let differ = |key: &dyn Fn(&Arm) -> String| arms.iter().map(key).collect::<HashSet<_>>().len() > 1;
    let any = |test: &dyn Fn(&Arm) -> bool| arms.iter().any(test);
    let thinking = |arm: &Arm| arm.thinking.clone().unwrap_or_default();
    let mut calls = plans.values().flat_map(Plan::calls);
    let too_slow = calls.any(|call| u128::from(call.duration_us) > SCRIPT_WAITS.as_micros());
    let minimum =
        format!("A model's minimum cache prefix is not published, so {USUAL_CACHE_MINIMUM} tokens is assumed.");
    let caveats = [
        (
            any(&|arm| arm.effort.as_deref().is_some_and(|effort| effort != "medium"))
                || differ(&|arm| format!("{:?}", arm.effort)),
            "The simulator ignores `effort`: its assumptions come from runs at medium effort. Only a live run shows what \
             effort changes.",
        ),
        (
            differ(&|arm| format!("{} {}", thinks(&model(arm), thinking(arm)["type"].as_str()), thinking(arm))),
            "The arms differ in thinking. The simulator only chooses between the assumptions `sifting` and \
             `sifting_without_thinking`, so a difference that comes from thinking is assumed, not found.",
        ),
        (
            any(&|arm| model(arm).error_allowance.is_some_and(|allowance| allowance > 1.0)),
            "The range for an OpenAI model is wider than for Claude, because three tiny real runs are all the evidence \
             on its scripts. Its habits and speed are taken to be Claude's, so confirm a close result with a live run.",
        ),
        (
            differ(&|arm| book.name(&arm.model).to_owned()),
            "Every model is taken to behave alike. Only prices, speeds, tokenizers, hidden prompts and \
             limits differ between them.",
        ),
        (
            any(&|arm| tools.iter().any(|tool| arm.callers_of(&tool.definition.name, &tool.options) == Callers::Both)),
            "A model that has the choice is taken to write a script once a turn's results reach `mixed_script_bytes`. That is a guess.",
        ),
        (
            any(&|arm| arm.mode == Mode::SelfHosted),
            "A self-hosted arm is taken to need as many scripts as a programmatic one. No such run has been published.",
        ),
        (
            any(&|arm| arm.clear_results.is_some()),
            "The model is taken not to need a result again once it has been cleared. A real one may fetch it again, or \
             answer worse.",
        ),
        (any(&|arm| arm.tool_search.is_some()), "A tool search is taken to find the tools that the solution calls."),
        (
            any(&|arm| arm.mode.is_hosted() && model(arm).programmatic == Some(false)),
            "An arm's model has no programmatic calling, so it calls the tools directly, as it does on the API.",
        ),
        (any(&|arm| arm.cache != Cache::None && model(arm).min_cache_prefix.is_none()), &minimum),
        (
            scenario.built_ins().any(|tool| tool.family == Family::CodeExecution),
            "The code execution tool adds its prompt, but the simulated model runs no code of its own in it.",
        ),
        (
            too_slow && any(&|arm| arm.mode.is_hosted()),
            "A tool is slower than the container waits. A script that calls it times out, and is tried again until \
             the trial reaches `max_passes`.",
        ),
    ];
    let mut notes: Vec<String> =
        caveats.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note.to_owned()).collect();
    if any(&|arm| arm.mode == Mode::Direct) {
        notes.extend(scenario.tasks.iter().find_map(|task| queue_note(&task.id, plans.get(&task.id)?)));
    }
    notes
}

fn queue_note(task: &str, plan: &Plan) -> Option<String> {
    let tool = plan.turns.iter().filter(|turn| turn.script.is_some()).find_map(needless_queue)?;
    Some(format!(
        "The solution of task `{task}` awaits calls of `{tool}` one after another, so direct mode pays a pass for each. \
         If a model could make them together, use `asyncio.gather`, or the estimate favours scripts."
    ))
}

/// A tool that is read three times in a row, each time with no new argument that the result before could have given.
fn needless_queue(turn: &Turn) -> Option<&str> {
    let independent = |pair: &[Vec<Call>]| {
        let ([before], [after]) = (&pair[0][..], &pair[1][..]) else { return false };
        let arguments = |call: &Call| serde_json::from_str::<Map<String, Value>>(call.input.get()).unwrap_or_default();
        let (old, new) = (arguments(before), arguments(after));
        let mut changed = new.iter().filter(|(name, value)| old.get(*name) != Some(value));
        let was_given = |value: &Value| value.as_str().is_some_and(|text| before.answer.result.contains(text));
        after.repeatable && before.name == after.name && !changed.any(|(_, value)| was_given(value))
    };
    turn.batches.windows(3).find(|run| run.windows(2).all(independent)).map(|run| run[0][0].name.as_str())
}
