//! Verdicts, shards and the gate.

mod advise;

use std::sync::Mutex;

use serde_json::{Value, json};

use crate::support::*;

/// An API whose direct and programmatic responses take about this many input tokens, give or take `noise`.
fn api(direct: u64, programmatic: u64, noise: f64, seed: u64) -> Api {
    let random = Mutex::new(fastrand::Rng::with_seed(seed));
    stock_api_costing(move |request| {
        let tokens = if is_programmatic(request) { programmatic } else { direct };
        (tokens as f64 * (1.0 + noise * (2.0 * random.lock().unwrap().f64() - 1.0))) as u64
    })
}

fn measure(project: &Project, api: &Api, flags: &str) -> Outcome {
    project.run_live(&api.url, &format!("run scenarios --live --concurrency 1 --budget 100 --json {flags}"))
}

fn scenario(outcome: Outcome) -> Value {
    outcome.exits(0).json()["scenarios"][0].take()
}

/// Edits the recorded trials of one arm.
fn rewrite(project: &Project, arm: &str, pattern: &str, replacement: &str) {
    let pattern = regex::Regex::new(pattern).unwrap();
    for (path, text) in project.files(&format!("fixtures/stock/live/count/{arm}")) {
        std::fs::write(path, pattern.replace_all(&text, replacement).as_bytes()).unwrap();
    }
}

fn more_tasks(count: usize) -> String {
    (0..count).map(|n| format!("  - {{ id: t{n}, prompt: Task {n}, expect: {{ contains: seven }} }}\n")).collect()
}

#[test]
fn each_outcome_follows_from_its_interval() {
    let cases = [
        (api(50_000, 10_000, 0.2, 1), 5, "winner", json!("programmatic")),
        (api(1000, 5000, 0.2, 1), 5, "winner", json!("direct")),
        (api(50_000, 10_000, 0.2, 1), 4, "too_few_rounds", Value::Null),
        (api(90_000, 89_000, 0.01, 1), 5, "same", Value::Null),
        (api(90_000, 75_000, 0.6, 1), 5, "inconclusive", Value::Null),
    ];
    for (api, rounds, outcome, winner) in cases {
        let verdict = scenario(measure(&stock_project(""), &api, &format!("--rounds {rounds}")))["verdict"].take();
        assert_eq!(
            json!([verdict["outcome"], verdict["winner"], verdict["estimated"]]),
            json!([outcome, winner, false])
        );
        let step = verdict["next_step"].as_str().unwrap_or_default();
        assert_eq!(
            step.contains(" --rounds ") && step.contains('$'),
            ["too_few_rounds", "inconclusive"].contains(&outcome),
            "{step}"
        );
    }
}

#[test]
fn a_default_run_goes_on_until_its_mix_of_tasks_allows_a_verdict() {
    for (first_task, rounds) in [(1, 2), (50, 5)] {
        let api = stock_api_costing(move |request| {
            let size = if request["messages"][0]["content"] == "Task 0" { first_task } else { 1 };
            size * if is_programmatic(request) { 2000 } else { 10_000 }
        });
        let result = scenario(measure(&stock_project(&more_tasks(4)), &api, ""));
        assert_eq!(json!([result["rounds"], result["verdict"]["winner"]]), json!([rounds, "programmatic"]));
    }
}

#[test]
fn tasks_that_disagree_are_routed_and_weighted() {
    let api =
        stock_api_costing(|request| match (request["messages"][0]["content"] == "Task 0", is_programmatic(request)) {
            (true, false) => 100_000,
            (false, false) => 1000,
            (_, true) => 10_000,
        });
    let result = scenario(measure(&stock_project(&format!("    weight: 3\n{}", more_tasks(1))), &api, "--rounds 1"));
    assert_eq!(result["arms"][0]["per_task"]["input_tokens"], (3 * 2000 + 200_000) / 4);
    let routes = &result["routing"]["tasks"];
    assert_eq!(json!([routes[0]["winner"], routes[1]["winner"]]), json!(["direct", "programmatic"]));
    assert_eq!(result["routing"]["cost_per_task_usd"], "0.016041666667");
}

#[test]
fn a_cheaper_arm_that_is_wrong_more_often_does_not_win_on_price() {
    for (wrong_of_ten, winner) in [(3, Value::Null), (9, json!("direct"))] {
        let answered = Mutex::new(0);
        let api = Api::new(move |request| {
            let mut reply = stock_reply(request);
            if is_programmatic(request) && turn_of(request) == 1 {
                *answered.lock().unwrap() += 1;
                reply = if *answered.lock().unwrap() <= wrong_of_ten { script_ends("", "six") } else { reply };
            }
            reply["usage"]["input_tokens"] = if is_programmatic(request) { 10_000 } else { 30_000 }.into();
            reply
        });
        let result = scenario(measure(&stock_project(""), &api, ""));
        assert_eq!(
            json!([result["verdict"]["winner"], result["arms"][1]["passed"]]),
            json!([winner, 10 - wrong_of_ten])
        );
        assert!(result["verdict"]["summary"].as_str().unwrap().contains("correct answers cost"));
    }
}

#[test]
fn the_latency_objective_decides_on_time() {
    let api = Api::raw(|_, body| {
        let mut reply = stock_reply(body);
        reply["usage"]["input_tokens"] = if is_programmatic(body) { 1000 } else { 90_000 }.into();
        streamed(&reply)
    });
    let project = stock_project("");
    assert_eq!(scenario(measure(&project, &api, "--rounds 5"))["verdict"]["winner"], "programmatic");
    // A replay shows recorded times, so the test sets them and does not wait for them.
    for (arm, time) in [("direct", "1000000"), ("programmatic", "9000000")] {
        rewrite(&project, arm, r#""duration_us": ?\d+"#, &format!(r#""duration_us":{time}"#));
    }
    assert_eq!(scenario(project.run("run scenarios --objective latency --json"))["verdict"]["winner"], "direct");
}

#[test]
fn until_decided_stops_early_and_a_replay_keeps_its_wider_interval() {
    let (project, api) = (stock_project(""), api(50_000, 10_000, 0.2, 1));
    let live = scenario(measure(&project, &api, "--until-decided"));
    assert_eq!(
        json!([live["rounds"], live["verdict"]["winner"], api.requests().len()]),
        json!([5, "programmatic", 20])
    );
    assert_eq!(scenario(project.run("run scenarios --json"))["comparisons"], live["comparisons"]);
    scenario(measure(&project, &api, "--until-decided"));
    assert_eq!(api.requests().len(), 20);
}

#[test]
fn shards_merge_into_the_whole_run() {
    let (project, api) = (stock_project(""), api(50_000, 10_000, 0.2, 1));
    for shard in [1, 2] {
        measure(&project, &api, &format!("--rounds 5 --shard {shard}/2 --out s{shard}")).exits(0);
    }
    let (merged, whole) =
        (project.run("report s2 s1 --json").exits(0).json(), project.run("run scenarios --json").exits(0).json());
    assert_eq!(
        (&merged["totals"], &merged["scenarios"][0]["verdict"]),
        (&whole["totals"], &whole["scenarios"][0]["verdict"])
    );
    assert_eq!(api.requests().len(), 20);
    project.run("report s1 s2 s1").exits(2).snapshot();
    project.write("scenarios/s.yaml", STOCK.replace("first bin", "last bin"));
    measure(&project, &api, "--rounds 5 --shard 2/2 --fixtures other --out s3").exits(0);
    project.run("report s1 s3").exits(2).snapshot();
}

#[test]
fn noise_passes_the_gate_and_a_real_rise_fails_it() {
    let project = stock_project("");
    measure(&project, &api(50_000, 10_000, 0.5, 0), "--out base").exits(0);
    for seed in 1..6 {
        measure(&project, &api(50_000, 10_000, 0.5, seed), "--fresh --baseline base").exits(0);
    }
    measure(&project, &api(50_000, 20_000, 0.5, 9), "--fresh --baseline base").exits(1).snapshot_stderr();
    project
        .write("scenarios/s.yaml", format!("{STOCK}gate: {{ cost_increase: 200% }}"))
        .run("run scenarios --baseline base")
        .exits(0);
    measure(&project, &api(5000, 15_000, 0.1, 9), "--fresh --baseline base").exits(1).snapshot_stderr();
}

#[test]
fn the_gate_names_price_changes_lost_passes_and_what_has_vanished() {
    let project = stock_project("");
    measure(&project, &api(50_000, 10_000, 0.5, 0), "--rounds 2 --out base").exits(0);
    project.run("run scenarios --baseline base").exits(0);
    project.run("run scenarios --baseline base --out base").exits(2).snapshot();
    project.write("prices.yaml", "models: { claude-sonnet-5-5: { input: 2.2 } }");
    project.run("run scenarios --baseline base --prices prices.yaml --json").exits(1).snapshot_stderr();
    project.run("run scenarios --baseline base --arm direct --json").exits(1).snapshot_stderr();
    project.run("run scenarios --baseline base --simulate").exits(2).snapshot();
    project
        .write("scenarios/s.yaml", STOCK.replace("[seven]", "[eight]"))
        .run("run scenarios --baseline base --json")
        .exits(1)
        .snapshot_stderr();
    project
        .write("scenarios/s.yaml", STOCK.replace("name: stock", "name: other"))
        .run("run scenarios --baseline base --json")
        .exits(1)
        .snapshot_stderr();
}

#[test]
fn ceilings_and_fixture_age_fail_the_gate() {
    let project = stock_project("");
    measure(&project, &stock_api(), "--rounds 1").exits(0);
    let gate = |gate: &str| {
        project.write("scenarios/s.yaml", format!("{STOCK}gate: {{ {gate} }}")).run("run scenarios --json")
    };
    gate("max_cost_usd: 0.02, max_passes: 2, max_latency: 1h, max_fixture_age: 30d").exits(0);
    gate("max_cost_usd: 0.007").exits(1).snapshot_stderr();
    gate("max_cost_usd: 0.007, arms: [direct]").exits(0);
    gate("max_passes: 1").exits(1).snapshot_stderr();
    gate("max_latency: 0s").exits(1).snapshot_stderr();
    rewrite(&project, "direct", r"\d{4}-\d\d-\d\dT", "2026-01-31T");
    gate("max_fixture_age: 30").exits(1).snapshot_stderr().says("2026-01-31");
}

#[test]
fn a_live_sweep_finds_the_break_even_and_replays() {
    let project = stock_project("params: { bins: 1 }");
    project.write(
        "scenarios/s.yaml",
        project.read("scenarios/s.yaml").replace("How many units are in the first bin?", "'{{ bins }}'"),
    );
    let api = stock_api_costing(|request| match is_programmatic(request) {
        true => 10_000,
        false => 3000 * request["messages"][0]["content"].as_str().unwrap().parse::<u64>().unwrap(),
    });
    measure(&project, &api, "--rounds 1 --sweep bins=8,1,2,4").exits(0);
    project
        .run("run scenarios --sweep bins=8,1,2,4")
        .exits(0)
        .says("programmatic is cheaper from 4 bins up and direct is cheaper up to 2");
}

#[test]
fn extra_and_failed_scripts_earn_advice() {
    let mut probe = script_ends("", "seven");
    probe["content"][0]["content"]["stderr"] = "TimeoutError: Calling tool ['bin_stock'] timed out".into();
    probe["content"].as_array_mut().unwrap().insert(1, script_calls("", json!({}))["content"][0].take());
    let project = stock_project("");
    project.write("scenarios/s.yaml", STOCK.replace("Returns a JSON list of {bin, units}.", ""));
    let result = scenario(measure(
        &project,
        &Api::turns(vec![script_calls("bin_stock", json!({})), probe]),
        "--rounds 1 --arm programmatic",
    ));
    assert_eq!(result["arms"][0]["totals"]["wasted_passes"], 1);
    let advice = result["advice"].to_string();
    assert!(advice.contains("do not spell out their output") && advice.contains("wasted a pass"), "{advice}");
}

#[test]
fn a_rise_in_one_task_of_many_is_not_taken_for_noise() {
    let api = |first_task: u64| {
        stock_api_costing(
            move |request| if request["messages"][0]["content"] == "Task 0" { first_task } else { 10_000 },
        )
    };
    for rounds in [1, 2] {
        let (project, flags) = (stock_project(&more_tasks(5)), format!("--arm direct --rounds {rounds}"));
        measure(&project, &api(10_000), &format!("{flags} --out base")).exits(0);
        measure(&project, &api(30_000), &format!("{flags} --fresh --baseline base")).exits(1).snapshot_stderr();
    }
}

#[test]
fn a_rise_that_one_round_cannot_settle_fails_the_gate_and_so_does_an_empty_reference() {
    let project = stock_project("");
    project.run("run scenarios --out empty").exits(1);
    measure(&project, &stock_api_costing(|_| 10_000), "--rounds 1 --out base").exits(0);
    project.run("run scenarios --baseline empty --json").exits(1).snapshot_stderr();
    measure(&project, &stock_api_costing(|_| 13_000), "--rounds 1 --fresh --baseline base").exits(1).snapshot_stderr();
    measure(&project, &stock_api_costing(|_| 30_000), "--rounds 1 --fresh --baseline base").exits(1).snapshot_stderr();
}

#[test]
fn equal_cost_is_not_the_same_when_one_arm_is_wrong() {
    let api = Api::new(|request| {
        let mut reply = if is_programmatic(request) && turn_of(request) == 1 {
            script_ends("", "six")
        } else {
            stock_reply(request)
        };
        reply["usage"]["input_tokens"] = 90_000.into();
        reply
    });
    let verdict = scenario(measure(&stock_project(""), &api, "--rounds 5"))["verdict"].take();
    assert_eq!(json!([verdict["outcome"], verdict["winner"]]), json!(["winner", "direct"]));
}

#[test]
fn a_cold_arm_that_finds_a_warm_cache_is_compared_as_cold() {
    let mut reply = says("seven");
    reply["usage"] = json!({"input_tokens": 0, "cache_read_input_tokens": 10_000, "output_tokens": 0});
    let project = stock_project("arms: { warm: { mode: direct, cache: warm }, cold: { mode: direct, cache: cold } }");
    let arms = scenario(measure(&project, &Api::turns(vec![reply]), "--rounds 1"))["arms"].take();
    let costs = json!([arms[0]["cost_per_task_usd"], arms[1]["cost_per_task_usd"], arms[1]["totals"]["cost_usd"]]);
    assert_eq!(costs, json!(["0.001", "0.025", "0.001"]));
}

#[test]
fn failing_tools_are_called_out() {
    let api = Api::turns(vec![calls(&[("bin_stock", json!({"shelf": "A1"}))]), says("seven")]);
    stock_project("")
        .run_live(&api.url, "run scenarios --live --rounds 2 --arm direct")
        .exits(0)
        .says("2 of the 2 tool calls of direct came back as errors");
}

const CHAIN: &str = r#"
model: claude-sonnet-5-5
params: { calls: 200 }
tools:
  - { name: get, description: "Returns a JSON object {v}.", input_schema: { type: object }, source: { text: '{"v":1}' } }
tasks:
  - { id: long, prompt: Go, solution: "for i in range(params['calls']):\n    await get({'id': i})\nprint(1)" }
  - { id: short, prompt: Go, weight: 3, solution: "print(await get({}))" }
volume: { tasks_per_month: 100000 }
"#;

#[test]
fn an_arm_that_is_cut_off_has_no_cost_and_fails_the_gate() {
    let outcome = Project::with_scenario(CHAIN).run("run scenarios --simulate --json").exits(1).snapshot_stderr();
    let result = outcome.json()["scenarios"][0].take();
    let (direct, months) = (&result["arms"][0], result["forecast"].as_array().unwrap());
    assert_eq!(
        json!([direct["eligibility"], direct["cost_per_task_usd"], months.len(), months[0]["arm"], result["saving"]]),
        json!(["unfinished", null, 1, "programmatic", null])
    );
}

#[test]
fn some_of_the_tasks_get_their_share_of_the_volume_and_say_so() {
    let result = scenario(Project::with_scenario(CHAIN).run("run scenarios --simulate --json --task short"));
    assert_eq!(result["forecast"][0]["tasks_per_month"], 75_000);
    assert!(result["verdict"]["summary"].as_str().unwrap().contains("over 1 of its 2 tasks"));
}

#[test]
fn a_sweep_does_not_promote_an_arm_that_is_never_right() {
    let project = stock_project("params: { bins: 1 }");
    project.write("scenarios/s.yaml", project.read("scenarios/s.yaml").replace("first bin", "first {{ bins }} bins"));
    let api = Api::new(|request| {
        let is_wrong = is_programmatic(request) && turn_of(request) == 1;
        let mut reply = if is_wrong { script_ends("", "six") } else { stock_reply(request) };
        reply["usage"]["input_tokens"] = if is_programmatic(request) { 1000 } else { 30_000 }.into();
        reply
    });
    assert_eq!(
        measure(&project, &api, "--rounds 5 --sweep bins=1,2").exits(0).json()["summary"],
        "stock (measured): direct is the best choice at every value tried, from 1 to 2 bins."
    );
}

#[test]
fn results_of_the_first_release_tell_a_cut_off_trial_from_a_wrong_answer() {
    let mut reply = says("sev");
    reply["stop_reason"] = "max_tokens".into();
    let project = stock_project("");
    let saved = measure(&project, &Api::turns(vec![reply]), "--rounds 1 --arm direct").exits(1).stdout;
    project.write("old.json", saved.replace(r#""finished":false,"#, ""));
    assert_eq!(project.run("report old.json --json").exits(1).json()["scenarios"][0]["arms"][0]["unfinished"], 1);
}
