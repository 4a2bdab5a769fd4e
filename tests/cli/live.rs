//! The tool loop, and live runs that never overspend, lose a paid trial or leak a secret.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use serde_json::{Value, json};
use wiremock::ResponseTemplate;

use crate::support::*;

const ONE: &str = "run scenarios --live --rounds 1 --json";

fn trial(results: &Value) -> &Value {
    &results["scenarios"][0]["trials"][0]
}

#[test]
fn the_container_id_and_unknown_fields_go_back_on_every_request() {
    let mut first = script_calls("bin_stock", json!({"bin": "A1"}));
    first["content"][0]["novel"] = json!({"kept": [1, 2]});
    let mut second = script_calls("bin_stock", json!({"bin": "B2"}));
    second["content"] = json!([second["content"][1]]);
    second["content"][0]["id"] = "toolu_second".into();
    (second["container"], second["usage"]) = (Value::Null, json!({"input_tokens": 0, "output_tokens": 0}));
    let api = Api::turns(vec![first.clone(), second, script_ends("7", "seven")]);
    let project = stock_project("");
    let totals =
        project.run_live(&api.url, &format!("{ONE} --arm programmatic --set cache=cold")).exits(0).json()["totals"]
            .take();

    let last = api.requests().pop().unwrap();
    assert_eq!((&last["container"], &last["messages"][1]["content"]), (&json!("container_1"), &first["content"]));
    assert!(!last["messages"].to_string().contains("cache_control") && last["cache_control"].is_object());
    assert_eq!(api.results()[1]["content"], r#"[{"bin":"B2","units":0,"note":"empty"}]"#);
    let counts = ["requests", "passes", "tool_calls", "code_calls", "containers", "billed_container_minutes"]
        .map(|name| &totals[name]);
    assert_eq!(json!(counts), json!([3, 2, 2, 2, 1, 5]));
}

#[test]
fn a_pause_is_resent_and_a_direct_call_in_a_programmatic_arm_is_answered() {
    let paused = message(json!([{"type": "text", "text": "Working."}]), "pause_turn");
    let direct = calls(&[("bin_stock", json!({"bin": "A1"})), ("no_such_tool", json!({}))]);
    let api =
        Api::turns(vec![paused, direct, script_calls("bin_stock", json!({"bin": "A1"})), script_ends("7", "seven")]);
    let results = stock_project("").run_live(&api.url, &format!("{ONE} --arm programmatic")).exits(0).json();
    assert_eq!(api.requests()[1]["messages"].as_array().unwrap().last().unwrap()["role"], "assistant");
    assert_eq!(json!([api.results()[0]["is_error"], api.results()[1]["is_error"]]), json!([null, true]));
    assert_eq!(json!([results["totals"]["input_tokens"], trial(&results)["status"]]), json!([4000, "passed"]));
}

#[test]
fn every_other_stop_reason_fails_the_trial_with_its_cost_counted() {
    for reason in ["max_tokens", "refusal", "model_context_window_exceeded", "schema_enforcement_failed", "brand_new"] {
        let mut response = calls(&[("bin_stock", json!({"bin": "A1"}))]);
        response["stop_reason"] = reason.into();
        let api = Api::turns(vec![response]);
        let results = stock_project("").run_live(&api.url, &format!("{ONE} --arm direct")).exits(1).json();
        assert_eq!(
            json!([trial(&results)["status"], results["totals"]["cost_usd"], api.requests().len()]),
            json!(["failed", "0.003", 1]),
            "{reason}"
        );
    }
}

#[test]
fn a_runaway_trial_fails_at_its_cap() {
    for cap in ["max_passes", "max_requests"] {
        let api = Api::new(|_| calls(&[("bin_stock", json!({"bin": "A1"}))]));
        let project = stock_project(&format!("{cap}: 4"));
        let results = project.run_live(&api.url, &format!("{ONE} --arm direct")).exits(1).json();
        assert_eq!(json!([trial(&results)["status"], results["totals"]["cost_usd"]]), json!(["failed", "0.012"]));
        assert!(trial(&results)["reason"].as_str().unwrap().contains(cap));
        project.run("run scenarios --arm direct").exits(1);
    }
}

#[test]
fn a_prompt_that_is_too_long_is_infeasible_and_replays() {
    let api = Api::raw(|_, body| match (is_programmatic(body), turn_of(body)) {
        (false, 1) => api_error(400, "invalid_request_error", "prompt is too long: 1200000 tokens > 1000000 maximum"),
        _ => streamed(&stock_reply(body)),
    });
    let project = stock_project("");
    project.run_live(&api.url, ONE).exits(0);
    let verdict = project.run("run scenarios --json").exits(0).json()["scenarios"][0]["verdict"].take();
    assert_eq!(verdict["winner"], "programmatic");
    assert!(verdict["summary"].as_str().unwrap().contains("direct is infeasible"));
}

#[test]
fn warm_trials_share_only_the_marked_prefix() {
    let api = stock_api();
    let project = stock_project("system: You count stock.");
    let results = project
        .run_live(&api.url, "run scenarios --live --rounds 3 --arm direct --set cache=warm --json")
        .exits(0)
        .json();
    let openings: Vec<Value> = api.requests().into_iter().filter(|request| turn_of(request) == 0).collect();
    let prompts: std::collections::HashSet<&str> =
        openings[1..].iter().map(|r| r["messages"][0]["content"].as_str().unwrap()).collect();
    assert_eq!((openings.len(), prompts.len(), &openings[0]["max_tokens"]), (4, 3, &json!(1)));
    assert!(
        openings.iter().all(
            |request| request["system"][0]["cache_control"].is_object() && request["tools"] == openings[0]["tools"]
        )
    );
    let arm = &results["scenarios"][0]["arms"][0];
    assert_eq!(json!([arm["totals"]["requests"], arm["per_task"]["requests"], arm["trials"]]), json!([7, 2, 3]));
}

#[test]
fn each_arm_sends_its_own_settings() {
    let api = Api::turns(vec![says("seven")]);
    let arms = "\
arms:
  serial: { mode: direct, parallel: false, effort: low, thinking: adaptive, tool_search: regex }
  mixed: { code_execution: 20260521 }
  pinned: { mode: programmatic, callers: { bin_*: direct } }
";
    let project = stock_project(arms);
    project.write(
        "scenarios/s.yaml",
        project
            .read("scenarios/s.yaml")
            .replace("tools:\n", "tools:\n  - { type: web_search_20260209, max_uses: 3 }\n"),
    );
    let sent = |arm: &str| {
        project.run_live(&api.url, &format!("{ONE} --arm {arm}")).exits(0);
        api.requests().pop().unwrap()
    };
    let column = |request: &Value, key: &str| {
        request["tools"].as_array().unwrap().iter().map(|tool| tool[key].clone()).collect::<Value>()
    };
    let serial = sent("serial");
    assert_eq!(
        json!([
            serial["tool_choice"]["disable_parallel_tool_use"],
            serial["output_config"]["effort"],
            serial["thinking"]["type"]
        ]),
        json!([true, "low", "adaptive"])
    );
    assert_eq!(column(&serial, "name"), json!(["tool_search_tool_regex", "bin_stock", "web_search"]));
    assert_eq!(
        json!([column(&serial, "defer_loading"), column(&serial, "allowed_callers")]),
        json!([[null, true, null], [null, null, ["direct"]]])
    );
    let both = json!(["direct", "code_execution_20260521"]);
    assert_eq!(column(&sent("mixed"), "allowed_callers"), json!([both, both, null]));
    assert_eq!(
        column(&sent("pinned"), "name"),
        json!(["bin_stock", "web_search"]),
        "the web tool brings its own runtime"
    );
}

#[test]
fn files_are_uploaded_downloaded_deleted_and_replayed() {
    let log = std::sync::Arc::new(std::sync::Mutex::new(Vec::new()));
    let seen = log.clone();
    let api = Api::raw(move |request, _| {
        let call = format!("{} {}", request.method, request.url.path());
        seen.lock().unwrap().push(call.clone());
        let has_expiry = String::from_utf8_lossy(&request.body).contains("expires_in_seconds");
        if call == "POST /v1/files" && (request.headers.contains_key("anthropic-beta") || !has_expiry) {
            return api_error(400, "invalid_request_error", "an upload needs an expiry, and no beta header");
        }
        let mut done = script_ends("ok", "seven");
        done["content"][0]["content"]["content"] = json!([{"type": "code_execution_output", "file_id": "file_out"}]);
        match call.as_str() {
            "POST /v1/messages" => streamed(&done),
            "GET /v1/files/file_out/content" => ResponseTemplate::new(200).set_body_bytes(*b"\xff\x00chart"),
            _ => ResponseTemplate::new(200).set_body_json(json!({"id": "file_in", "filename": "../../../chart.png"})),
        }
    });
    let project = stock_project("    files: [bins.csv]\n");
    project.run_live(&api.url, &format!("{ONE} --arm direct")).exits(0);
    assert_eq!(
        api.requests()[1]["messages"][0]["content"][1],
        json!({"type": "container_upload", "file_id": "file_in"})
    );
    assert_eq!(log.lock().unwrap().last().unwrap(), "DELETE /v1/files/file_in");
    project.run("run scenarios --arm direct --out again").exits(0);
    assert_eq!(std::fs::read(project.path("again/files/stock/count/direct/1/chart.png")).unwrap(), b"\xff\x00chart");
    project.write("scenarios/bins.csv", "bin\nA1\n").run("run scenarios --arm direct").exits(1).snapshot();
}

#[test]
fn errors_and_broken_streams_are_retried_and_kept_out_of_latency() {
    let attempts = AtomicUsize::new(0);
    let opening = "event: message_start\ndata: {\"type\":\"message_start\",\"message\":{\"content\":[],\"usage\":{\"input_tokens\":5}}}\n\n";
    let api = Api::raw(move |_, _| match attempts.fetch_add(1, Ordering::SeqCst) {
        0 => ResponseTemplate::new(200).set_body_raw(opening, "text/event-stream"),
        1 => streamed(&says("late")).set_delay(Duration::from_secs(30)),
        2 => api_error(429, "rate_limit_error", "slow down"),
        3 => api_error(529, "overloaded_error", "busy"),
        4 => api_error(400, "invalid_request_error", "odd").insert_header("x-should-retry", "true"),
        _ => streamed(&says("seven")),
    });
    let results =
        stock_project("").run_live(&api.url, &format!("{ONE} --arm direct --stall-timeout 2s")).exits(0).json();
    let (totals, timing) = (&results["totals"], &trial(&results)["requests"][0]["timing"]);
    assert_eq!(
        json!([totals["requests"], totals["failed_attempts"], totals["possibly_billed_attempts"]]),
        json!([1, 5, 2])
    );
    assert_eq!(totals["latency_ms"].as_f64(), Some(timing["duration_us"].as_f64().unwrap() / 1000.0));
    assert!(results["scenarios"][0]["notes"].to_string().contains("may have been billed"));
}

#[test]
fn an_outage_voids_a_trial_which_is_run_again() {
    let attempts = AtomicUsize::new(0);
    let api = Api::raw(move |_, body| match attempts.fetch_add(1, Ordering::SeqCst) {
        1..=9 => api_error(500, "api_error", "down"),
        _ => streamed(&stock_reply(body)),
    });
    let results = stock_project("").run_live(&api.url, &format!("{ONE} --arm direct")).exits(0).json();
    let arm = &results["scenarios"][0]["arms"][0];
    assert_eq!(
        json!([arm["trials"], arm["passed"], arm["totals"]["requests"], arm["per_task"]["requests"]]),
        json!([1, 1, 3, 2])
    );

    let down = Api::raw(|_, _| api_error(529, "overloaded_error", "down"));
    stock_project("").run_live(&down.url, &format!("{ONE} --arm direct")).exits(3).snapshot_stderr();
}

#[test]
fn a_bad_key_or_a_spent_limit_stops_the_run_at_once() {
    let spent = json!({"error": {"type": "rate_limit_error", "message": "cap", "details": {"error_code": "enforced_spend_limit_reached"}}});
    for refusal in [api_error(401, "authentication_error", "bad key"), ResponseTemplate::new(429).set_body_json(spent)]
    {
        let api = Api::raw(move |_, _| refusal.clone());
        stock_project("").run_live(&api.url, "run scenarios --live --concurrency 1").exits(3);
        assert_eq!(api.requests().len(), 1);
    }
}

#[test]
fn the_budget_covers_the_whole_run_with_its_requests_in_flight() {
    let api = Api::raw(|_, body| {
        let mut reply = stock_reply(body);
        reply["usage"] = json!({"input_tokens": 500, "output_tokens": 1000});
        streamed(&reply).set_delay(Duration::from_millis(20))
    });
    let project = stock_project("");
    let results = project
        .run_live(&api.url, "run scenarios --live --rounds 50 --concurrency 32 --budget 0.3 --json")
        .exits(3)
        .says("budget")
        .json();
    let spent: f64 = results["totals"]["cost_usd"].as_str().unwrap().parse().unwrap();
    assert!((0.15..=0.3).contains(&spent), "{spent}");
    assert_eq!(
        results["totals"]["requests"],
        4 * results["scenarios"][0]["rounds"].as_u64().unwrap(),
        "it stops on a whole round"
    );
}

#[test]
fn nothing_is_spent_when_the_default_budget_cannot_buy_a_verdict_or_the_model_is_unpriced() {
    let api = stock_api();
    let project = stock_project("system: { file: long.txt }");
    project.write("scenarios/long.txt", "Count every bin twice. ".repeat(60_000));
    project.run_live(&api.url, "run scenarios --live").exits(2).snapshot();
    project.run_live(&api.url, "run scenarios --live --model claude-sonnet-9").exits(2).snapshot();
    project.run("run scenarios --live").exits(2).snapshot();
    assert!(api.requests().is_empty());
}

#[test]
fn a_plan_counts_the_rounds_that_one_heavy_task_will_need() {
    let light =
        |id| format!("  - {{ id: t{id}, prompt: How many are in bin {id}?, expect: {{ contains: [seven] }} }}\n");
    let tasks = format!("    weight: 50\n{}", (1..6).map(light).collect::<String>());
    let (api, project) = (stock_api(), stock_project(&format!("{tasks}system: {{ file: long.txt }}")));
    // The default budget would buy two rounds of this prompt, and not five.
    project.write("scenarios/long.txt", "Count every bin twice. ".repeat(9_000));
    project.run_live(&api.url, "run scenarios --live").exits(2).snapshot();
    assert!(api.requests().is_empty());
    project.run_live(&api.url, "run scenarios --live --budget 0.01").exits(3).snapshot_stderr();
    let results = project.run_live(&api.url, "run scenarios --live --budget 20 --json").exits(0).json();
    assert_eq!(results["scenarios"][0]["rounds"], 5);
}

#[test]
fn a_recorded_trial_is_never_paid_for_twice() {
    let (api, project) = (stock_api(), stock_project(""));
    let requests_after = |flags: &str| {
        let before = api.requests().len();
        let outcome = project.run_live(&api.url, &format!("run scenarios --live {flags}")).exits(0);
        (api.requests().len() - before, outcome)
    };
    assert_eq!(requests_after("--rounds 2").0, 8);
    let (again, outcome) = requests_after("--rounds 2");
    outcome.snapshot_stderr();
    assert_eq!([again, requests_after("--rounds 3").0, requests_after("--rounds 1 --fresh").0], [0, 4, 4]);
    assert_eq!(project.run("run scenarios --json").exits(0).json()["scenarios"][0]["rounds"], 1);
}

#[test]
fn an_old_recording_is_replaced_only_by_a_whole_one() {
    let project = stock_project("");
    let fresh = "run scenarios --live --rounds 3 --concurrency 1 --fresh";
    project.run_live(&stock_api().url, fresh).exits(0);
    let replayed_input = || project.run("run scenarios --json").exits(0).json()["totals"]["input_tokens"].take();
    let served = AtomicUsize::new(0);
    let dying = Api::raw(move |_, body| {
        let mut reply = stock_reply(body);
        reply["usage"]["input_tokens"] = 2000.into();
        if served.fetch_add(1, Ordering::SeqCst) < 5 {
            streamed(&reply)
        } else {
            api_error(402, "billing_error", "no credit")
        }
    });
    project.run_live(&dying.url, fresh).exits(3);
    assert_eq!(replayed_input(), 12_000);

    let healed = stock_api_costing(|_| 2000);
    project.run_live(&healed.url, fresh).exits(0);
    assert_eq!((healed.requests().len(), replayed_input()), (8, json!(24_000)));
}

#[test]
fn an_interrupt_keeps_finished_trials_and_a_second_run_cannot_join_in() {
    let served = AtomicUsize::new(0);
    let api = Api::raw(move |_, body| {
        let hangs = served.fetch_add(1, Ordering::SeqCst) == 4;
        streamed(&stock_reply(body)).set_delay(Duration::from_secs(if hangs { 60 } else { 0 }))
    });
    let project = stock_project("");
    let command = "run scenarios --live --rounds 2 --concurrency 1 --json";
    let child = project
        .live_command(&api.url, command)
        .stdout(std::process::Stdio::piped())
        .stderr(std::process::Stdio::null())
        .spawn()
        .unwrap();
    while api.requests().len() < 5 {
        std::thread::sleep(Duration::from_millis(10));
    }
    project.run_live(&api.url, command).exits(2).snapshot();
    std::process::Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
    let output = child.wait_with_output().unwrap();
    let results: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(
        json!([output.status.code(), results["totals"]["requests"], results["totals"]["possibly_billed_attempts"]]),
        json!([130, 4, 1])
    );
    project.run_live(&api.url, command).exits(0);
    assert_eq!(api.requests().len(), 9);
}

#[test]
fn a_trial_that_cannot_be_saved_stops_the_spending() {
    let (api, project) = (stock_api(), stock_project(""));
    project.write("fixtures/stock/live/count", "a file where a folder should go");
    let results =
        project.run_live(&api.url, "run scenarios --live --concurrency 1 --json").exits(3).snapshot_stderr().json();
    assert_eq!(
        json!([api.requests().len(), results["totals"]["requests"], results["scenarios"][0]["rounds"]]),
        json!([2, 2, 0])
    );
}

#[test]
fn no_secret_reaches_a_file_or_the_terminal() {
    const ORGANISATION: &str = "0b9e2c1a-77aa-4c55-9d10-5f3e8a6b7c01";
    let served = AtomicUsize::new(0);
    let api = Api::raw(move |request, _| {
        let key = request.headers["x-api-key"].to_str().unwrap();
        let (head, tail) = key.split_at(10);
        let piece = |text: &str| json!({"type": "content_block_delta", "index": 1, "delta": {"type": "text_delta", "text": text}});
        let events = [
            json!({"type": "message_start", "message": message(json!([]), "end_turn")}),
            json!({"type": "content_block_start", "index": 0, "content_block": {"type": "thinking", "thinking": "", "signature": ORGANISATION}}),
            json!({"type": "content_block_start", "index": 1, "content_block": {"type": "text", "text": ""}}),
            piece(head),
            piece(tail),
            json!({"type": "message_stop"}),
        ];
        let stream: String = events.iter().map(|event| format!("data: {event}\n\n")).collect();
        let response = match served.fetch_add(1, Ordering::SeqCst) {
            0 => api_error(429, "rate_limit_error", &format!("organization {ORGANISATION} is over its limit")),
            1 | 2 => ResponseTemplate::new(200).set_body_raw(stream, "text/event-stream"),
            _ => api_error(
                400,
                "invalid_request_error",
                &format!("your headers: {:?} {key} session=c00k1e-value-1234", request.headers),
            ),
        };
        response
            .insert_header("set-cookie", "session=c00k1e-value-1234; Path=/")
            .insert_header("anthropic-organization-id", ORGANISATION)
    });
    let project = stock_project("");
    project.write("scenarios/s.yaml", STOCK.replace("How many units are in the first bin?", "[First., Second.]"));
    let outcome = project.run_live(&api.url, "run scenarios --live --rounds 2 --arm direct --concurrency 1").exits(3);
    assert!(api.requests()[2].to_string().contains(ORGANISATION), "the API gets its own signature back");
    project.run("run scenarios --arm direct --out replayed").exits(0);
    for (place, text) in
        project.files("").into_iter().chain([("stdout".into(), outcome.stdout), ("stderr".into(), outcome.stderr)])
    {
        assert!([KEY, ORGANISATION, "c00k1e"].iter().all(|secret| !text.contains(secret)), "a secret is in {place:?}");
    }
}

#[test]
fn the_key_goes_nowhere_but_the_base_url() {
    let elsewhere = stock_api();
    let target = format!("{}/v1/messages", elsewhere.url);
    let api = Api::raw(move |_, _| ResponseTemplate::new(307).insert_header("location", target.as_str()));
    let project = stock_project("");
    project.run_live(&api.url, ONE).exits(3).snapshot_stderr();
    assert!(elsewhere.requests().is_empty());
    let unencrypted = callcost::Endpoint::new("http://gateway.invalid", KEY).err().unwrap();
    assert!(unencrypted.message.contains("unencrypted"));
    stock_project("base_url: https://example.com").run("run scenarios").exits(2).snapshot();
}

#[test]
fn names_cannot_steer_a_write_out_of_its_folder() {
    let project = stock_project("arms: { ../../arm: { mode: direct } }");
    let hostile =
        project.read("scenarios/s.yaml").replace("name: stock", "name: ../../up").replace("id: count", "id: /tmp/../x");
    project.write("scenarios/s.yaml", hostile).run_live(&stock_api().url, &format!("{ONE} --fixtures a/b/c")).exits(0);
    assert!(project.files("a").iter().all(|(path, _)| path.starts_with(project.path("a/b/c"))));
    project.run("run scenarios --fixtures a/b/c").exits(0);
}

#[test]
fn a_fresh_suite_that_stops_goes_on_without_paying_for_a_finished_scenario_again() {
    let project = stock_project("");
    project.write("scenarios/t.yaml", STOCK.replace("name: stock", "name: other"));
    let (served, fresh) = (AtomicUsize::new(0), "run scenarios --live --rounds 1 --concurrency 1 --fresh");
    let dying = Api::raw(move |_, body| match served.fetch_add(1, Ordering::SeqCst) {
        ..6 => streamed(&stock_reply(body)),
        _ => api_error(402, "billing_error", "no credit"),
    });
    project.run_live(&dying.url, fresh).exits(3);
    let healed = stock_api();
    project.run_live(&healed.url, fresh).exits(0).snapshot_stderr();
    assert_eq!(healed.requests().len(), 2);
}

#[test]
fn a_rehearsal_against_the_simulator_is_not_called_a_measurement() {
    let mut reply = says("seven");
    reply["id"] = "msg_sim1".into();
    let results = stock_project("").run_live(&Api::turns(vec![reply]).url, ONE).exits(0).json();
    let verdict = &results["scenarios"][0]["verdict"];
    assert!(verdict["estimated"] == true && !verdict["summary"].as_str().unwrap().contains("measured"), "{verdict}");
}

#[test]
fn redaction_covers_ids_parameters_and_descriptions() {
    let project = stock_project(
        "redact: [email]\nparams: { boss: none }\nsystem: Report to {{ boss }}.\ndescription: For d@customer.test",
    );
    let text = project
        .read("scenarios/s.yaml")
        .replace("id: count", "id: a@customer.test")
        .replace("One bin.", "Ask b@customer.test.")
        .replace("type: string", "type: string, description: Not e@customer.test");
    let outcome = project
        .write("scenarios/s.yaml", text)
        .run_live(&stock_api().url, &format!("{ONE} --set boss=c@customer.test"))
        .exits(0);
    let files = ["fixtures", "reports"].map(|folder| project.files(folder)).concat();
    assert!(!format!("{files:?}{outcome:?}").contains("customer"));
    project.run("run scenarios --set boss=c@customer.test").exits(0);
}
