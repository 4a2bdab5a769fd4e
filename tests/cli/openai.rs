//! Arms on OpenAI's Responses API: what is sent, what is counted, and whose key goes where.

use std::process::Command;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use wiremock::ResponseTemplate;

use crate::support::*;

const OPENAI_KEY: &str = "planted-openai-key-9876543210";
const ONCE: &str = "run scenarios --live --rounds 1 --json";

fn project(more: &str) -> Project {
    let project = stock_project(more);
    project.write("scenarios/s.yaml", project.read("scenarios/s.yaml").replace("claude-sonnet-5-5", "gpt-6-sol"));
    project
}

fn run(project: &Project, url: &str, arguments: &str) -> Outcome {
    Outcome::of(
        project.command(arguments).env("OPENAI_BASE_URL", format!("{url}/v1")).env("OPENAI_API_KEY", OPENAI_KEY),
    )
}

fn stream(response: &Value) -> ResponseTemplate {
    let last = json!({"type": format!("response.{}", response["status"].as_str().unwrap()), "response": response});
    let body = format!("data: {}\n\ndata: {last}\n\n", json!({"type": "response.created"}));
    ResponseTemplate::new(200).set_body_raw(body, "text/event-stream")
}

/// A response of 1,000 prompt tokens, 300 of them read from the cache and 200 written to it, and 100 output tokens.
fn response(output: Value) -> Value {
    let cache = json!({"cached_tokens": 300, "cache_write_tokens": 200});
    let usage = json!({"input_tokens": 1000, "input_tokens_details": cache, "output_tokens": 100});
    json!({"id": "resp_1", "model": "gpt-6-sol", "status": "completed", "output": output, "usage": usage})
}

fn first_output(request: &Value) -> Value {
    let offers = |key: &str, value: &str| request["tools"].as_array().unwrap().iter().any(|tool| tool[key] == value);
    let reasoning = json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"});
    let mut call =
        json!({"type": "function_call", "call_id": "c1", "name": "bin_stock", "arguments": "{\"bin\": \"A1\"}"});
    if offers("type", "programmatic_tool_calling") {
        call["caller"] = json!({"type": "program", "caller_id": "p1"});
        let program = json!({"type": "program", "id": "cm_1", "call_id": "p1", "code": "text(1)", "fingerprint": "f"});
        return json!([reasoning, program, call]);
    }
    if offers("name", "run_python") {
        call["name"] = "run_python".into();
        call["arguments"] = json!({"code": "print(await bin_stock({'bin': 'A1'}))"}).to_string().into();
    }
    json!([reasoning, call])
}

/// A model that calls `bin_stock` once, in the way that the request offers, and then answers.
fn reply(request: &Value) -> Value {
    let last = request["input"].as_array().unwrap().last().unwrap();
    if last["type"] != "function_call_output" {
        return response(first_output(request));
    }
    let content = json!([{"type": "output_text", "text": "seven", "annotations": []}]);
    let answer =
        json!({"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": content});
    let printed =
        json!({"type": "program_output", "id": "cmo_1", "call_id": "p1", "status": "completed", "result": "7"});
    response(if last["caller"].is_object() { json!([printed, answer]) } else { json!([answer]) })
}

fn openai() -> Api {
    Api::raw(|_, request| stream(&reply(request)))
}

const FOUR_MODES: &str = "arms: { direct: {}, programmatic: {}, mixed: {}, self-hosted: {} }\n";

#[test]
fn every_mode_is_counted_with_no_container_and_replays_alike() {
    let (api, project) = (openai(), project(FOUR_MODES));
    let live = run(&project, &api.url, ONCE).exits(0).json();
    let arms = live["scenarios"][0]["arms"].as_array().unwrap();
    assert_eq!(arms.len(), 4);
    for arm in arms {
        let keys = ["passes", "input_tokens", "cache_read_tokens", "cache_write_5m_tokens", "containers", "cost_usd"];
        // Twice 500 x $2 + 300 x $0.20 + 200 x $2.50 + 100 x $10 a million.
        assert_eq!(json!(keys.map(|key| &arm["totals"][key])), json!([2, 1000, 600, 400, 0, "0.00512"]));
        assert_eq!(arm["passed"], 1);
    }
    assert_eq!(project.run("run scenarios --json").exits(0).json()["totals"], live["totals"]);
}

#[test]
fn a_month_has_no_container_and_a_cache_that_lasts_half_an_hour() {
    let month = |tasks: u64| {
        let project = project(&format!("volume: {{ tasks_per_month: {tasks} }}\n"));
        let results =
            run(&project, &openai().url, &format!("{ONCE} --arm programmatic --set cache=warm")).exits(0).json();
        results["scenarios"][0]["forecast"][0]["cost_usd"].as_str().unwrap().parse::<f64>().unwrap()
    };
    assert_eq!(month(1_000_000), 5120.0);
    // 50.4% of 1,000 tasks follow no other within 30 minutes, and write 300 tokens at $2.50 that others read at $0.20.
    assert_eq!(month(1000), 5.46776);
}

#[test]
fn a_fixture_keeps_nothing_encrypted() {
    let (api, project) = (openai(), project(""));
    run(&project, &api.url, ONCE).exits(0);
    let stored = format!("{:?}", project.files("fixtures"));
    assert!(stored.contains("text(1)") && !stored.contains("sealed") && !stored.contains("fingerprint"));
}

#[test]
fn an_estimate_has_a_small_hidden_prompt_no_container_and_a_wider_range() {
    let solution = "    solution: |\n      await bin_stock({'bin': 'A1'})\n      print('seven')\n";
    let estimate =
        |project: Project| project.run("run scenarios --simulate --json").exits(0).json()["scenarios"][0].take();
    let (gpt, claude) = (estimate(project(solution)), estimate(stock_project(solution)));
    let first_prompt = |arm: &str| {
        let mut trials = gpt["trials"].as_array().unwrap().iter();
        let trial = trials.find(|trial| trial["arm"] == arm && trial["case"] == "typical").unwrap();
        trial["requests"][0]["charges"][0]["tokens"]["input"].as_f64().unwrap()
    };
    let hidden = first_prompt("programmatic") - first_prompt("direct");
    assert!((400.0..500.0).contains(&hidden), "{hidden}");
    assert_eq!(
        json!([gpt["arms"][1]["per_task"]["containers"], claude["arms"][1]["per_task"]["containers"]]),
        json!([0, 1])
    );
    let as_sure_as_claude = project(solution);
    as_sure_as_claude.write("prices.yaml", "models: { gpt-6-sol: { error_allowance: 1 } }");
    let narrow = as_sure_as_claude.run("run scenarios --simulate --json --prices prices.yaml").exits(0).json();
    let width = |scenario: &Value| {
        let cost = |end: &str| scenario["arms"][1][end]["cost_usd"].as_str().unwrap().parse::<f64>().unwrap();
        cost("per_task_high") / cost("per_task_low")
    };
    let widths = [width(&gpt), width(&narrow["scenarios"][0])];
    assert!(widths[0] > 1.1 * widths[1], "{widths:?}");
    let explains = |scenario: &Value| scenario["notes"].to_string().contains("three tiny real runs");
    assert!(explains(&gpt) && !explains(&claude));
}

#[test]
fn an_estimate_is_priced_at_the_tier_and_in_the_region_that_an_arm_asks_for() {
    let more = "    solution: print('seven')
arms:
  direct: {}
  us: { mode: direct, request: { inference_geo: us } }
  bedrock: { mode: direct, model: eu.anthropic.claude-sonnet-5-5 }
  gpt: { mode: direct, model: gpt-6-sol }
  flex: { mode: direct, model: gpt-6-sol, request: { service_tier: flex } }
";
    let results = stock_project(more).run("run scenarios --simulate --json").exits(0).json();
    let cost = |arm: usize| {
        let cost = &results["scenarios"][0]["arms"][arm]["per_task"]["cost_usd"];
        cost.as_str().unwrap().parse::<rust_decimal::Decimal>().unwrap()
    };
    let ratios = [cost(1) / cost(0), cost(2) / cost(0), cost(4) / cost(3)];
    assert_eq!(ratios.map(|ratio| ratio.normalize().to_string()), ["1.1", "1.1", "0.5"]);
}

#[test]
fn a_resume_holds_every_item_unchanged_and_the_caller_of_each_result() {
    let api = openai();
    run(&project(""), &api.url, &format!("{ONCE} --arm programmatic")).exits(0);
    let [first, second] = &api.requests()[..] else { panic!("two requests") };
    let mut input = vec![json!({"role": "user", "content": "How many units are in the first bin?"})];
    input.extend(first_output(first).as_array().unwrap().clone());
    input.push(json!({
        "type": "function_call_output", "call_id": "c1", "caller": {"type": "program", "caller_id": "p1"},
        "output": r#"[{"bin":"A1","units":7,"note":"checked on the night shift"}]"#,
    }));
    let function = json!({
        "type": "function", "name": "bin_stock", "description": "One bin. Returns a JSON list of {bin, units}.",
        "parameters": {"type": "object", "properties": {"bin": {"type": "string"}}},
        "strict": false, "allowed_callers": ["programmatic"],
    });
    let expected = json!({
        "model": "gpt-6-sol", "store": false, "stream": true, "max_output_tokens": 1000, "input": input,
        "tools": [function, {"type": "programmatic_tool_calling"}], "prompt_cache_options": {"mode": "explicit"},
    });
    assert_eq!(*second, expected);
}

#[test]
fn warm_trials_share_a_cache_and_cold_ones_do_not() {
    for (cache, keys, marks) in [("warm", 1, true), ("cold", 2, false)] {
        let api = openai();
        run(
            &project("system: Be brief.\n"),
            &api.url,
            &format!("run scenarios --live --rounds 2 --arm direct --set cache={cache}"),
        )
        .exits(0);
        let requests = api.requests();
        let distinct: std::collections::HashSet<_> =
            requests.iter().map(|request| request["prompt_cache_key"].as_str().unwrap()).collect();
        assert_eq!(distinct.len(), keys, "{cache}");
        for request in &requests {
            assert_eq!(request["input"][0]["content"][0].get("prompt_cache_breakpoint").is_some(), marks);
            assert!(request["max_output_tokens"].as_u64() >= Some(16) && request["prompt_cache_options"].is_null());
        }
    }
}

#[test]
fn one_scenario_compares_two_providers_and_each_gets_only_its_own_key() {
    let watched = |answer: fn(&Value) -> ResponseTemplate| {
        let headers = Arc::new(Mutex::new(String::new()));
        let seen = headers.clone();
        let api = Api::raw(move |request, body| {
            *seen.lock().unwrap() += &format!("{:?}", request.headers);
            answer(body)
        });
        (api, headers)
    };
    let (claude, to_claude) = watched(|request| streamed(&stock_reply(request)));
    let (gpt, to_gpt) = watched(|request| stream(&reply(request)));
    let project = stock_project(
        "volume: { tasks_per_month: 1000 }\narms: { direct: {}, gpt: { mode: programmatic, model: gpt-6-sol } }\n",
    );
    let mut command = project.live_command(&claude.url, "run scenarios --live --json");
    command.env("OPENAI_BASE_URL", &gpt.url).env("OPENAI_API_KEY", OPENAI_KEY);
    let results = Outcome::of(command.env("ANTHROPIC_CUSTOM_HEADERS", "x-gateway: ours")).exits(0).json();
    assert_eq!(results["scenarios"][0]["verdict"]["winner"], "gpt", "{}", results["scenarios"][0]["verdict"]);
    let (to_claude, to_gpt) = (to_claude.lock().unwrap(), to_gpt.lock().unwrap());
    assert!(to_claude.contains(KEY) && !to_claude.contains(OPENAI_KEY), "{to_claude}");
    assert!(to_gpt.contains(OPENAI_KEY) && ![KEY, "x-gateway", "anthropic"].iter().any(|text| to_gpt.contains(text)));
}

#[test]
fn a_missing_key_is_named_before_either_provider_is_paid() {
    let api = stock_api();
    let both = stock_project("arms: { direct: {}, gpt: { mode: direct, model: gpt-6-sol } }\n");
    both.run_live(&api.url, "run scenarios --live").exits(2).snapshot();
    assert!(api.requests().is_empty());
}

#[test]
fn an_echoed_key_is_stored_and_shown_nowhere() {
    let message = format!("Incorrect API key provided: {OPENAI_KEY}, or sk-proj-************************wxyz");
    let body = json!({"error": {"message": message, "type": "invalid_request_error", "code": "invalid_api_key"}});
    let api =
        Api::raw(move |_, _| ResponseTemplate::new(401).insert_header("x-request-id", "req_7").set_body_json(&body));
    let project = project("");
    let outcome = run(&project, &api.url, ONCE).exits(3).says("Incorrect API key provided").says("request id req_7");
    let everything = format!("{outcome:?}{:?}", project.files(""));
    assert!(!everything.contains(OPENAI_KEY) && !everything.contains("wxyz"));
}

#[test]
fn a_tool_does_not_inherit_the_key() {
    let project = project("");
    let tool = r#"effect: read
    source: { command: [sh, -c, 'echo "key: $OPENAI_API_KEY."'] }"#;
    project.write("scenarios/s.yaml", project.read("scenarios/s.yaml").replace("source: { table: bins.csv }", tool));
    let api = openai();
    run(&project, &api.url, &format!("{ONCE} --arm direct")).exits(0);
    assert_eq!(api.requests()[1]["input"][3]["output"].as_str().unwrap().trim(), "key: .");
}

#[test]
fn an_agent_cannot_have_an_openai_arm() {
    let scenario = "agent: { command: [cat], read: ['*'] }
tasks: [{ prompt: Look. }]
arms: { direct: {}, gpt: { mode: direct, model: gpt-6-sol } }
";
    Project::with_scenario(scenario).run("lint scenarios").exits(2).snapshot();
}

#[test]
fn errors_and_cut_off_responses_end_as_they_do_on_claude() {
    let error = |status, code: &str| {
        ResponseTemplate::new(status).set_body_json(json!({"error": {"message": "no", "type": null, "code": code}}))
    };
    let mut cut_off = response(json!([]));
    cut_off["status"] = "incomplete".into();
    cut_off["incomplete_details"] = json!({"reason": "max_output_tokens"});
    let failed = json!({"status": "failed", "output": [], "error": {"code": "insufficient_quota", "message": "no"}});
    for (answer, code, words) in [
        (error(429, "project_spend_limit_exceeded"), 3, "project_spend_limit_exceeded"),
        (stream(&failed), 3, "insufficient_quota"),
        (error(400, "context_length_exceeded"), 1, "\"infeasible\""),
        (stream(&cut_off), 1, "cut off at max_tokens"),
    ] {
        let api = Api::raw(move |_, _| answer.clone());
        run(&project(""), &api.url, &format!("{ONCE} --arm direct")).exits(code).says(words);
        assert_eq!(api.requests().len(), 1, "{words}");
    }
}

#[test]
fn lint_knows_what_openai_lacks() {
    let scenario = "
model: gpt-6-astra
thinking: false
zero_data_retention: true
tools:
  - type: web_search_20250305
  - name: find
    description: Returns a JSON object {id}.
    strict: true
    input_schema: { type: object, additionalProperties: false, properties: { $top: { type: integer } } }
    source: { text: '1' }
tasks:
  - { prompt: Look., files: [s.yaml] }
arms: { programmatic: { parallel: false } }
";
    Project::with_scenario(scenario).run("lint scenarios").exits(2).snapshot();
}

#[test]
#[ignore = "needs shared/ and Node"]
fn the_strict_mock_accepts_both_modes_and_its_ledger_is_the_total() {
    for cache in ["none", "cold", "warm"] {
        let (project, mock) =
            (Project::new(), Mock::of(Command::new("node").arg(shared().join("mock-api/openai.mjs"))));
        let scenario = shared().join("mock-api/scenarios/expense.yaml");
        let replay = format!("run {scenario:?} --model gpt-6-sol --set cache={cache} --fixtures fixtures --json");
        let live = run(&project, &mock.url, &format!("{replay} --live --rounds 2")).exits(0).json();
        let ledger = mock.ledger();
        for count in ["requests", "passes", "input_tokens", "cache_read_tokens", "output_tokens", "containers"] {
            assert_eq!(live["totals"][count], ledger[count], "{count} with cache {cache}");
        }
        assert_eq!(ledger["rejected"], json!([]));
        assert_eq!(live["scenarios"][0]["arms"][1]["per_task"]["requests"], 22);
        assert_eq!(project.run(&replay).exits(0).json()["totals"], live["totals"]);
        assert_eq!(project.run(&format!("{replay} --simulate")).exits(0).json()["totals"]["containers"], 0);
    }
}

#[test]
#[ignore = "needs shared/"]
fn real_programmatic_runs_give_their_recorded_usage() {
    let read = |path: String| std::fs::read_to_string(shared().join("providers/traffic").join(path)).unwrap();
    let vercel = |end| {
        let name =
            |n| format!("vercel__ai/packages/openai/src/responses/__fixtures__/programmatic-tool-calling.{n}.{end}");
        [1, 2, 3].map(name).map(read).to_vec()
    };
    let lingua = ["response", "followup-response"].map(|name| {
        read(format!(
            "braintrustdata__lingua/payloads/snapshots/responsesProgrammaticToolCallingToolsParam/responses/{name}.json"
        ))
    });
    let whole = |body: &String| ResponseTemplate::new(200).set_body_raw(body.clone(), "application/json");
    let events = |body: &String| {
        let body: String = body.lines().map(|line| format!("data: {line}\n\n")).collect();
        ResponseTemplate::new(200).set_body_raw(body, "text/event-stream")
    };
    let runs: [(Vec<ResponseTemplate>, _); 3] = [
        (vercel("json").iter().map(whole).collect(), json!([3, 2, 2, 1433, 197, "0.013075"])),
        (vercel("chunks.txt").iter().map(events).collect(), json!([3, 2, 2, 1388, 122, "0.0106"])),
        (lingua.iter().map(whole).collect(), json!([2, 2, 1, 1274, 103, "0.003784"])),
    ];
    let tool = |name| json!({"name": name, "output_documented": true, "source": {"text": "{\"units\":42}"}});
    let tools = ["getInventory", "getDemand", "get_inventory"].map(tool);
    let scenario = json!({
        "model": "gpt-5.6-sol", "cache": "none", "tools": tools, "arms": {"programmatic": {}},
        "tasks": [{"prompt": "Is there enough of sku_123?", "expect": {"contains": ["42"]}}],
    });
    for (responses, figures) in runs {
        let api = Api::raw(move |_, request| {
            let items = request["input"].as_array().unwrap().iter();
            responses[items.filter(|item| item["type"] == "function_call_output").count()].clone()
        });
        let results = run(&Project::with_scenario(&scenario.to_string()), &api.url, ONCE).exits(0).json();
        let keys = ["requests", "passes", "tool_calls", "input_tokens", "output_tokens", "cost_usd"];
        assert_eq!(json!(keys.map(|key| &results["totals"][key])), figures);
        assert_eq!(results["scenarios"][0]["arms"][0]["passed"], 1);
    }
}

#[test]
#[ignore = "needs Python with openai"]
fn every_request_fits_the_types_of_the_official_sdk() {
    let arms = "system: Be brief.
arms:
  direct: { effort: low, parallel: false, cache: warm }
  programmatic: { cache: cold }
  mixed: { thinking: false }
  self-hosted: {}
  search: { mode: direct, tool_search: bm25 }
  forced: { mode: direct, tool_choice: { type: tool, name: bin_stock } }
";
    let (api, project) = (openai(), project(arms));
    run(&project, &api.url, ONCE).exits(0);
    project.write("requests.json", json!(api.requests()).to_string());
    let mut check = Command::new("python3");
    let checked = Outcome::of(check.arg(root().join("tests/sdk/openai_types.py")).arg(project.path("requests.json")));
    assert_eq!(checked.exits(0).stdout.trim(), "13 requests fit");
}
