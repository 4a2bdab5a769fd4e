//! What a live run may spend, and that nothing which was paid for is lost or mistaken for something else.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use callcost::{Backend, Endpoint, Experiment, Live, Scenario};
use serde_json::{Value, json};
use wiremock::ResponseTemplate;

use crate::support::*;

const TWO_DIRECT_ARMS: &str = "arms: { low: { mode: direct, effort: low }, high: { mode: direct, effort: high } }";

/// A response that costs this many cents.
fn costing(cents: u64, mut reply: Value) -> Value {
    reply["usage"] = json!({"input_tokens": cents * 5000, "output_tokens": 0});
    reply
}

fn trial_files(project: &Project, folder: &str) -> usize {
    project.files(folder).iter().filter(|(path, _)| path.to_string_lossy().contains("/count/")).count()
}

fn rehearsal_api() -> Api {
    Api::new(|request| {
        let mut reply = stock_reply(request);
        reply["id"] = "msg_sim1".into();
        reply
    })
}

/// The stock scenario, with a shell command behind its tool.
fn project_with_command(script: &str, more: &str) -> Project {
    let source = format!("effect: read\n    source: {{ command: [sh, -c, '{script}'] }}");
    Project::with_scenario(&format!("{}{more}", STOCK.replace("source: { table: bins.csv }", &source)))
}

#[test]
fn only_a_request_dearer_than_any_before_it_passes_the_budget() {
    for (cents, requests) in [(226, 2), (280, 1), (556, 1)] {
        let api = Api::raw(move |_, _| streamed(&costing(cents, says("seven"))).set_delay(Duration::from_millis(30)));
        let project = stock_project(TWO_DIRECT_ARMS);
        project.run_live(&api.url, "run --live").exits(3);
        assert_eq!([api.requests().len(), trial_files(&project, "fixtures")], [requests; 2], "{cents} cents");
    }
}

#[test]
fn a_task_that_has_not_been_tried_is_not_taken_to_cost_what_the_others_do() {
    let served = AtomicUsize::new(0);
    let api = Api::raw(move |_, _| {
        let cents = if served.fetch_add(1, Ordering::SeqCst) < 2 { 1 } else { 400 };
        streamed(&costing(cents, says("seven"))).set_delay(Duration::from_millis(30))
    });
    let project = stock_project(&format!("  - prompt: Two\n  - prompt: Three\n{TWO_DIRECT_ARMS}"));
    project.run_live(&api.url, "run --live").exits(3);
    assert_eq!(api.requests().len(), 3);
}

#[test]
fn requests_in_which_the_server_loops_do_not_pass_the_budget_together() {
    let served = AtomicUsize::new(0);
    let api = Api::raw(move |_, request| {
        let cents = if served.fetch_add(1, Ordering::SeqCst) < 2 { 1 } else { 240 };
        streamed(&costing(cents, stock_reply(request))).set_delay(Duration::from_millis(100))
    });
    let project = stock_project("");
    let results = project.run_live(&api.url, "run --live --arm programmatic --rounds 9 --json").exits(3).json();
    assert_eq!(json!([results["totals"]["token_cost_usd"], api.requests().len()]), json!(["4.82", 4]));
}

#[test]
fn a_renamed_scenario_task_or_arm_is_not_paid_for_again() {
    let arms = "arms: { plain: { mode: direct }, coded: { mode: programmatic } }";
    let (api, project) = (stock_api(), stock_project(arms));
    let live = |more: &str| project.run_live(&api.url, &format!("run --live --rounds 2 {more}")).exits(0);
    let totals = live("--json").json()["totals"].take();
    for (old, new) in [("id: count", "id: units"), ("coded:", "scripted:"), ("name: stock", "name: depot")] {
        project.write("scenarios/s.yaml", project.read("scenarios/s.yaml").replace(old, new));
        live("").snapshot_stderr();
        assert_eq!(project.run("run --json").exits(0).json()["totals"], totals);
    }
    assert_eq!(api.requests().len(), 8);
    assert!(!project.path("fixtures/depot/live/count").exists());
}

#[test]
fn a_task_that_is_put_before_numbered_ones_is_the_only_one_paid_for() {
    let with_tasks = |prompts: &str| format!("{}tasks: [{prompts}]", STOCK.split_once("tasks:").unwrap().0);
    let (api, project) = (stock_api(), stock_project(""));
    for (prompts, requests) in [("{prompt: B}, {prompt: C}", 8), ("{prompt: A}, {prompt: B}, {prompt: C}", 12)] {
        project.write("scenarios/s.yaml", with_tasks(prompts));
        project.run_live(&api.url, "run --live --rounds 1").exits(0);
        assert_eq!(api.requests().len(), requests);
        project.run("run").exits(0);
    }
}

#[test]
fn another_arm_does_not_take_the_trials_of_one_that_is_gone_or_left_out() {
    let (api, project) = (stock_api(), stock_project("arms: { old: { mode: direct } }"));
    project.run_live(&api.url, "run --live --rounds 1").exits(0);
    let paid = project.files("fixtures/stock/live/count/old");
    for arms in ["{ new: { mode: direct, betas: [some-beta] } }", "{ old: { mode: direct }, new: { mode: direct } }"] {
        project.write("scenarios/s.yaml", format!("{STOCK}arms: {arms}"));
        project.run_live(&api.url, "run --live --rounds 1 --arm new").exits(0);
        assert_eq!(project.files("fixtures/stock/live/count/old"), paid);
    }
    assert_eq!(api.requests().len(), 6);
}

#[test]
fn a_long_recording_is_read_in_parts_and_gives_the_same_trials() {
    // Each result is new, and together they are more than a recording holds in memory.
    let (api, project) = (stock_api(), project_with_command("printf %040000d $$", ""));
    let trials = |outcome: Outcome| outcome.exits(0).json()["scenarios"][0]["trials"].take();
    let live = "run --live --arm direct --rounds 140 --json";
    let played = trials(project.run_live(&api.url, live));
    assert!(played == trials(project.run("run --arm direct --json")));
    assert!(played == trials(project.run_live(&api.url, live)));
    let shown = played.as_array().unwrap().iter().filter(|trial| !trial["transcript"].is_null());
    assert_eq!((shown.count(), api.requests().len()), (1, 280));
}

/// Ten requests of this price, and the trial is done.
fn long_trials(cents: u64) -> Api {
    Api::new(move |request| {
        costing(cents, if turn_of(request) < 9 { calls(&[("bin_stock", json!({"bin": "A1"}))]) } else { says("seven") })
    })
}

#[test]
fn the_budget_goes_on_whole_trials() {
    let (api, project) = (long_trials(15), stock_project(&format!("  - prompt: Two\n{TWO_DIRECT_ARMS}")));
    let results = project.run_live(&api.url, "run --live --json").exits(3).snapshot_stderr().json();
    assert_eq!(json!([results["totals"]["cost_usd"], api.requests().len()]), json!(["4.5", 30]));
}

#[test]
fn a_trial_that_the_budget_cut_off_is_not_begun_again_with_the_same_budget() {
    let (api, project) = (long_trials(70), stock_project(""));
    project.run_live(&api.url, "run --live --arm direct").exits(3);
    assert_eq!(api.requests().len(), 7);
    project.run_live(&api.url, "run --live --arm direct").exits(2).snapshot();
    project.run_live(&api.url, "run --live --arm direct --rounds 1 --budget 16").exits(0);
    assert_eq!(api.requests().len(), 17);
}

#[test]
fn a_broken_stream_is_charged_what_it_reported() {
    let event = |event: Value| format!("data: {event}\n\n");
    let start = event(json!({"type": "message_start", "message": costing(4, message(json!([]), "end_turn"))}));
    let error = event(json!({"type": "error", "error": {"type": "overloaded_error", "message": "busy"}}));
    let served = AtomicUsize::new(0);
    let api = Api::raw(move |_, _| match served.fetch_add(1, Ordering::SeqCst) {
        0 => ResponseTemplate::new(200).set_body_raw(error.clone(), "text/event-stream"),
        1 => ResponseTemplate::new(200).set_body_raw(format!("{start}{error}"), "text/event-stream"),
        _ => streamed(&costing(6, says("seven"))),
    });
    let project = stock_project("");
    project.run_live(&api.url, "run --live --rounds 1 --arm direct").snapshot_stderr();
    let results = project.run("run --arm direct --json").exits(0).json();
    let figures = |totals: &Value| json!([totals["requests"], totals["input_tokens"], totals["cost_usd"]]);
    assert_eq!(figures(&results["totals"]), json!([1, 50_000, "0.1"]));
    assert_eq!(figures(&results["scenarios"][0]["arms"][0]["totals"]), json!([1, 30_000, "0.06"]));
}

#[test]
fn a_dead_tool_stops_the_run_after_one_round_which_is_recorded_again_once_it_is_mended() {
    let api = Api::new(|request| {
        let mut reply = stock_reply(request);
        if request.to_string().contains("is_error") {
            reply["content"].as_array_mut().unwrap().last_mut().unwrap()["text"] = "I cannot tell.".into();
        }
        reply
    });
    let project = project_with_command("cat stock.txt", "");
    project.run_live(&api.url, "run --live").exits(1).snapshot_stderr();
    assert_eq!(api.requests().len(), 4);
    project.write("scenarios/stock.txt", "7");
    let results = project.run_live(&api.url, "run --live --json").exits(0).json();
    assert_eq!(json!([results["totals"]["tool_errors"], results["scenarios"][0]["rounds"]]), json!([0, 10]));
}

#[test]
fn an_invalid_comparison_neither_goes_on_nor_replaces_a_recording() {
    let project = stock_project("");
    project.run_live(&stock_api().url, "run --live --rounds 3").exits(0);
    let ignores_callers =
        Api::new(
            |request| if turn_of(request) == 0 { calls(&[("bin_stock", json!({"bin": "A1"}))]) } else { says("seven") },
        );
    project.run_live(&ignores_callers.url, "run --live --fresh").exits(1);
    assert_eq!(ignores_callers.requests().len(), 4);
    assert_eq!(project.run("run --json").exits(0).json()["scenarios"][0]["rounds"], 3);
}

#[test]
fn a_changed_solution_is_graded_again_without_paying() {
    let api = Api::turns(vec![calls(&[("bin_stock", json!({}))]), says("It is 42.")]);
    let project = project_with_command("echo 42", "    solution: print(int(await bin_stock({})))\n");
    let scenario = project.read("scenarios/s.yaml").replace("{ contains: [seven] }", "solution");
    project.write("scenarios/s.yaml", &scenario);
    let passed = |outcome: Outcome| outcome.json()["scenarios"][0]["arms"][0]["passed"].take();
    let live = "run --live --rounds 2 --arm direct --json";
    assert_eq!(passed(project.run_live(&api.url, live)), 2);

    project.write("scenarios/s.yaml", scenario.replace("print(", "print(1 + "));
    project.run("run --arm direct").exits(1).snapshot();
    assert_eq!(passed(project.run_live(&api.url, live)), 0);
    assert_eq!(passed(project.run("run --arm direct --json")), 0);
    assert_eq!(api.requests().len(), 4);
}

#[test]
fn a_rehearsal_neither_replaces_paid_trials_nor_stands_in_for_them() {
    let (api, project) = (stock_api(), stock_project(""));
    project.run_live(&api.url, "run --live --rounds 2 --out paid").exits(0);
    let paid = project.files("fixtures/stock/live");
    project.write("scenarios/s.yaml", STOCK.replace("How many", "Just how many"));
    let results = project.run_live(&rehearsal_api().url, "run --live --rounds 2 --json").exits(0).json();
    assert_eq!(results["scenarios"][0]["origin"], "rehearsal");
    assert_eq!(project.files("fixtures/stock/live"), paid);
    project.run_live(&rehearsal_api().url, "run --live --rounds 2 --baseline paid").exits(2).snapshot();
    project.run_live(&api.url, "run --live --rounds 2").exits(0);
    assert_eq!(api.requests().len(), 16);
}

#[test]
fn a_rehearsal_is_no_measurement_to_any_command_wherever_it_is_stored() {
    for folder in ["rehearsal", "live"] {
        let project = stock_project("    solution: print(await bin_stock({}))\n");
        project.run_live(&rehearsal_api().url, "run --live --rounds 1").exits(0);
        std::fs::rename(project.path("fixtures/stock/rehearsal"), project.path("fixtures/stock").join(folder)).unwrap();
        for (path, text) in project.files("fixtures") {
            std::fs::write(path, text.replace(r#""origin": "rehearsal""#, r#""origin": "live""#)).unwrap();
        }
        assert_eq!(project.run("run --json").exits(0).json()["scenarios"][0]["origin"], "rehearsal");
        assert_eq!(project.run("tally fixtures --json").exits(0).json()["simulated"], true);
        project.run("run --simulate --calibrate").exits(2).snapshot();
        let simulated = project.run("run --simulate --record --json").exits(0).json();
        assert_eq!(simulated["scenarios"][0]["setup"]["measured"], json!([]));
    }
}

#[test]
fn what_a_fresh_run_replaces_is_kept() {
    let (api, project) = (stock_api(), stock_project(""));
    project.run_live(&api.url, "run --live --rounds 3").exits(0);
    let mut fresh = project.live_command(&api.url, "run --live --fresh --rounds 1");
    Outcome::of(fresh.env("CALLCOST_TODAY", "2027-01-02")).exits(0).snapshot_stderr();
    let kept = project.run("run --json --fixtures fixtures/.replaced/2027-01-02-1").exits(0).json();
    assert_eq!(
        json!([kept["scenarios"][0]["rounds"], project.read("fixtures/.replaced/.gitignore")]),
        json!([3, "*\n"])
    );
}

#[test]
fn a_task_folder_that_is_a_link_is_not_paid_for_again() {
    let (api, project) = (stock_api(), stock_project(""));
    project.run_live(&api.url, "run --live --rounds 1").exits(0);
    std::fs::rename(project.path("fixtures/stock/live/count"), project.path("elsewhere")).unwrap();
    std::os::unix::fs::symlink(project.path("elsewhere"), project.path("fixtures/stock/live/count")).unwrap();
    project.run_live(&api.url, "run --live --rounds 1").exits(0).snapshot_stderr();
}

#[test]
fn fixtures_stay_in_the_project() {
    let (api, top) = (stock_api(), Project::new());
    top.write("app/s.yaml", STOCK).write("app/bins.csv", "bin,units\nA1,7\n");
    let in_app = |arguments: &str| Outcome::of(top.live_command(&api.url, arguments).current_dir(top.path("app")));
    in_app("run s.yaml --live --rounds 1").exits(0).snapshot_stderr();
    assert_eq!([trial_files(&top, "app/fixtures"), trial_files(&top, "fixtures")], [2, 0]);
    top.run("run app/s.yaml").exits(0);

    // Where the first release left them, they still replay.
    std::fs::rename(top.path("app/fixtures"), top.path("fixtures")).unwrap();
    in_app("run s.yaml").exits(0);
    in_app("run s.yaml --live --rounds 2").exits(2).snapshot();
}

#[test]
fn a_run_too_large_for_memory_is_refused() {
    stock_project("").run("run --simulate --rounds 25001").snapshot();
}

#[test]
fn a_run_can_be_spawned_and_needs_some_concurrency() {
    let (api, project) = (stock_api(), stock_project(""));
    let scenario = Scenario::load(project.path("scenarios/s.yaml")).unwrap();
    let mut experiment = Experiment::new([scenario], Backend::Live(Live::new(Endpoint::new(&api.url, KEY).unwrap())));
    experiment.concurrency = 0;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let outcome = runtime.block_on(runtime.spawn(async move { experiment.run().await })).unwrap();
    assert_eq!(outcome.err().unwrap().message, "a run needs a `concurrency` and `rounds` of at least 1");
}

#[test]
fn a_command_that_fails_without_a_withheld_key_is_explained() {
    let (api, project) = (stock_api(), project_with_command(r#"test -n "$OPENAI_API_KEY""#, ""));
    let mut run = project.live_command(&api.url, "run --live --rounds 1 --arm direct");
    Outcome::of(run.env("OPENAI_API_KEY", "key-for-embeddings-0123456789")).snapshot_stderr();
}
