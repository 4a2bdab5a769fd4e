//! `--simulate` and `lint` for an agent.

use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::{Value, json};

use super::program::{blocks, live, play, project, request, user};
use crate::support::{Api, calls, says};

fn cost(results: &Value, arm: usize) -> f64 {
    let cost = &results["scenarios"][0]["arms"][arm]["per_task"]["cost_usd"];
    cost.as_f64().or_else(|| cost.as_str()?.parse().ok()).unwrap_or_else(|| panic!("{results}"))
}

const SOLVED: &str = "tasks:
- prompt: How many?
  solution: |
    sizes = [len(await get_stock({'pad': 20000 + bin})) for bin in range(5)]
    await reorder({'bin': 'B2'})
    print(sum(sizes))";

#[test]
fn a_solution_runs_against_the_programs_reads_even_past_its_cap() {
    let project = project("", SOLVED);
    let played = play(&project, project.command("run scenarios --simulate --record --json"), |program| {
        let mut history = vec![user("How many?")];
        for _ in 0..3 {
            program.take(&program.ask(&request(&history))?, &mut history);
        }
        Some(String::new())
    });
    let results = played.outcome.exits(0).json();
    assert!(played.ran.len() >= 5 && played.ran.iter().all(|tool| tool == "get_stock"), "{:?}", played.ran);
    assert!(cost(&results, 0) > 2.0 * cost(&results, 1));

    let replay = play(&project, project.command("run scenarios --json"), |_| None);
    assert_eq!((replay.starts, &replay.outcome.exits(0).json()["totals"]), (0, &results["totals"]));
}

#[test]
fn check_does_not_blame_unchanged_solutions_for_larger_results() {
    let project = project("", SOLVED);
    let with_results_of = |command: &str, size: usize| {
        let played = play(&project, project.command(command), |program| {
            let mut history = vec![user("How many?")];
            loop {
                let reply = program.ask(&request(&history))?;
                if let Some(text) = program.take(&reply, &mut history) {
                    return Some(text);
                }
                for result in history.last_mut()?["content"].as_array_mut()? {
                    result["content"] = "a bin of bolts, ".repeat(size).into();
                }
            }
        });
        played.outcome
    };
    with_results_of("run scenarios --simulate --record", 500).exits(0);
    let report = with_results_of("check scenarios --json", 2000).exits(1).json();
    let changes = report["scenarios"][0]["changes"].as_array().unwrap();
    assert_eq!(changes.iter().map(|change| &change["id"]).collect::<Vec<_>>(), ["tool results"]);
}

#[test]
fn one_direct_trial_gives_an_estimate_of_every_other_arm() {
    let project = project(
        "",
        "arms: { direct: {}, programmatic: {}, self-hosted: {}, opus: { mode: direct, model: claude-opus-5-5 } }",
    );
    project.run("run scenarios --simulate").exits(2).snapshot();
    let api = Api::new(|request| {
        let mut reply = match blocks(request).len() {
            _ if request["tools"].is_null() => says("A title"),
            0 => calls(&[20000, 20001, 20002, 20003].map(|pad| ("get_stock", json!({"pad": pad})))),
            _ => says("seven"),
        };
        reply["usage"]["input_tokens"] = (600 + request.to_string().len() / 6).into();
        reply
    });
    let recorded = live(&project, &api, "--arm direct --json", |program| {
        program.ask(&json!({"model": "claude-sonnet-5-5", "max_tokens": 9, "messages": [user("Name it")]}))?;
        program.answer(|_| {})
    });
    let simulated = play(&project, project.command("run scenarios --simulate --json"), |_| None);
    let results = simulated.outcome.exits(0).json();
    assert_eq!((simulated.starts, cost(&results, 0)), (0, cost(&recorded.outcome.json(), 0)));
    assert!(cost(&results, 2) < cost(&results, 0) && cost(&results, 3) > cost(&results, 0), "{results}");
    assert!(results["scenarios"][0]["verdict"]["chance"].is_number());
}

#[test]
fn advice_and_a_simulated_run_start_from_every_recorded_trial_and_agree() {
    let project = project("", "volume: { tasks_per_month: 40000 }");
    play(&project, project.command("advise"), |program| program.answer(|_| {})).outcome.snapshot();
    let trials = AtomicU64::new(0);
    let api = Api::new(move |request| {
        let mut reply = match blocks(request).len() {
            0 => calls(&[("get_stock", json!({"pad": 30_000 << trials.fetch_add(1, Ordering::SeqCst)}))]),
            _ => says("seven"),
        };
        reply["usage"]["input_tokens"] = (600 + request.to_string().len() / 6).into();
        reply
    });
    let measured = live(&project, &api, "--arm direct --rounds 3 --json", |program| program.answer(|_| {})).outcome;
    let [advice, run] = ["advise", "run --simulate"]
        .map(|command| project.run(&format!("{command} --json")).json()["scenarios"][0].take());
    let change = advice["changes"].as_array().unwrap().iter().find(|change| change["name"] == "programmatic mode");
    // Nothing here is long enough to be cleared, so that change saves not a cent.
    let cleared =
        advice["no_gain"].as_array().unwrap().iter().find(|change| change["steps"][0]["kind"] == "clear_results");
    assert_eq!(cleared.unwrap()["saving_usd"], "0");
    assert_eq!(advice["baseline_usd"], measured.json()["scenarios"][0]["forecast"][0]["cost_usd"]);
    assert_eq!(
        [&advice["baseline_usd"], &change.unwrap()["saving_usd"]],
        [&run["saving"]["baseline_usd"], &run["saving"]["saving_usd"]]
    );
}

#[test]
fn an_estimate_from_one_trial_takes_the_programs_marked_prefix_as_cached() {
    let api = Api::new(|_| {
        let mut reply = says("seven");
        reply["usage"] = json!({"input_tokens": 10, "cache_creation_input_tokens": 2000, "output_tokens": 5});
        reply
    });
    let system = json!([{"type": "text", "text": "Keep stock. ".repeat(1000), "cache_control": {"type": "ephemeral"}}]);
    let project = project("", "");
    live(&project, &api, "--arm direct", |program| program.answer(|body| body["system"] = system.clone()))
        .outcome
        .exits(0);
    let results = project.run("run scenarios --simulate --arm direct --json").exits(0).json();
    let tokens = &results["scenarios"][0]["trials"][0]["requests"][0]["charges"][0]["tokens"];
    assert_eq!(*tokens, json!({"input": 10, "cache_read": 2000, "output": 5}));
}

#[test]
fn lint_starts_the_program_only_when_told_to_connect() {
    let project = project("", &SOLVED.replace("reorder", "re_order"));
    let offline = play(&project, project.command("lint scenarios"), |_| None);
    assert_eq!(offline.starts, 0);
    offline.outcome.snapshot();
    play(&project, project.command("lint scenarios --connect"), |program| program.answer(|_| {}))
        .outcome
        .says("name 're_order' is not defined");
}
