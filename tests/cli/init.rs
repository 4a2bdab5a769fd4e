//! `callcost init`: what it writes must lint and simulate as it stands.

use callcost::Scenario;
use serde_json::{Value, json};
use wiremock::ResponseTemplate;

use crate::support::{Api, Outcome, Project, shared};
use crate::tally::{conversation, lines, settings};

/// Lints and simulates a project, and gives its first scenario's arms.
#[track_caller]
fn simulate(project: &Project, folder: &str) -> Value {
    project.run(&format!("lint {folder}")).exits(0);
    project.run(&format!("run {folder} --simulate --json")).exits(0).json()["scenarios"][0]["arms"].take()
}

fn lookup(input: Value, result: &str) -> (&'static str, Value, String) {
    ("get-invoices", input, result.to_owned())
}

fn from_log(records: &[Value], flags: &str) -> (Project, Outcome) {
    let project = Project::new();
    let outcome = project.write("log.jsonl", lines(records)).run(&format!("init demo --from log.jsonl {flags}"));
    (project, outcome)
}

fn scenario(project: &Project) -> Scenario {
    Scenario::load(project.path("demo/scenarios/log.yaml")).unwrap()
}

#[test]
fn the_sample_runs_with_the_command_that_init_prints() {
    let project = Project::new();
    project.run("init 'my demo'").exits(0).snapshot();
    assert_eq!(simulate(&project, "'my demo'")[0]["per_task"]["tool_calls"], 7);
    assert!(project.path("reports/latest/index.html").exists());
    assert!(
        project
            .read("my demo/scenarios/stock-check.yaml")
            .starts_with("# yaml-language-server: $schema=scenario.schema.json")
    );
    assert_eq!(
        project.read("my demo/scenarios/scenario.schema.json").parse::<Value>().unwrap(),
        Scenario::json_schema()
    );
    assert_eq!(project.read("my demo/.gitignore"), "reports/\n");
}

#[test]
fn no_file_is_overwritten() {
    let project = Project::new();
    project.write("a/scenarios/stock-check/stock.csv", "mine").run("init a").exits(2).snapshot();
    assert_eq!(project.files("a").into_iter().map(|(_, text)| text).collect::<Vec<_>>(), ["mine"]);
    project.write("b/.gitignore", "mine").run("init b").exits(0);
    assert_eq!(project.read("b/.gitignore"), "mine");
}

#[test]
fn definitions_stay_in_the_users_file_and_many_get_a_search_arm() {
    let schema = json!({ "type": "object", "properties": { "id": { "type": "integer" } }, "required": ["id"] });
    let tool = |index| json!({ "name": format!("get_{index}"), "description": "A record.", "input_schema": schema });
    let project = Project::new();
    project.write("app/tools.json", json!((0..30).map(tool).collect::<Vec<_>>()).to_string());
    project.run("init demo --from app/tools.json").exits(0).snapshot();
    assert!(project.read("demo/scenarios/tools.yaml").contains(r#"definitions: "../../app/tools.json""#));
    let arms = simulate(&project, "demo");
    assert_eq!(json!([arms[2]["name"], arms[0]["per_task"]["tool_calls"]]), json!(["search", 1]));
}

#[test]
fn a_source_that_is_none_of_the_three_leaves_nothing_behind() {
    let project = Project::new();
    project.run("init demo --from missing.jsonl").exits(2).snapshot();
    project.write("other.json", "{\"a\": 1}").run("init demo --from other.json").exits(2).snapshot();
    project.write("bad.json", r#"[{"name": "a.b"}]"#).run("init demo --from bad.json").exits(2).snapshot();
    project.run("init demo --from 'my-server --api-key 0123456789abcdef'").exits(2).snapshot();
    assert!(!project.path("demo").exists());
}

#[cfg(unix)]
#[test]
fn an_mcp_server_gives_a_task_that_calls_a_read_tool() {
    let server = r#"
        while read -r line; do
          id=$(printf '%s' "$line" | sed -n 's/^{"jsonrpc":"2.0","id":\([0-9]*\).*/\1/p')
          case "$line" in
            *'"initialize"'*) result='{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}' ;;
            *'"tools/list"'*) result='{"tools":[{"name":"get_and_clear","inputSchema":{"type":"object"}},{"name":"count","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}]}' ;;
            *'"tools/call"'*) printf '%s\n' "$line" >> "$1/calls"; result='{"content":[{"type":"text","text":"3"}]}' ;;
            *) [ -z "$id" ] || echo "{\"jsonrpc\":\"2.0\",\"id\":$id,\"error\":{\"code\":-32601,\"message\":\"unknown\"}}"; continue ;;
          esac
          echo "{\"jsonrpc\":\"2.0\",\"id\":$id,\"result\":$result}"
        done"#;
    let project = Project::new();
    project.write("server.sh", server).write("data/calls", "");
    project.run("init demo --from 'sh server.sh data'").exits(0).snapshot();
    simulate(&project, "demo");
    assert!(project.read("data/calls").contains("\"count\"") && !project.read("data/calls").contains("clear"));
}

#[cfg(target_os = "linux")]
#[test]
fn a_signal_ends_the_server_that_init_started() {
    let project = Project::new();
    project.write("server.sh", "echo $$ > ../../pid.new && mv ../../pid.new ../../pid; exec sleep 600");
    let mut init = project.command("init demo --from 'sh server.sh'").spawn().unwrap();
    let wait_until = |done: &dyn Fn() -> bool| {
        let is_done = (0..3000).any(|_| {
            std::thread::sleep(std::time::Duration::from_millis(20));
            done()
        });
        assert!(is_done);
    };
    wait_until(&|| project.path("pid").exists());
    std::process::Command::new("sh").args(["-c", &format!("kill {}", init.id())]).status().unwrap();
    assert_eq!(init.wait().unwrap().code(), Some(130));
    // A process that has ended has no command line, even before it is reaped.
    let command_line = format!("/proc/{}/cmdline", project.read("pid").trim());
    wait_until(&|| std::fs::read(&command_line).unwrap_or_default().is_empty());
    assert!(!project.path("demo").exists());
}

const TOKEN: &str = "shop-credential-0123456789";

/// A streamable HTTP server with one read tool and one write, which wants [`TOKEN`].
fn http_server() -> Api {
    Api::raw(|request, body| {
        if request.headers.get("authorization").is_none_or(|given| *given != format!("Bearer {TOKEN}")) {
            return ResponseTemplate::new(401);
        }
        let tool = |name, reads| json!({ "name": name, "inputSchema": { "type": "object" }, "annotations": { "readOnlyHint": reads } });
        let result = match body["method"].as_str() {
            None => return ResponseTemplate::new(405),
            Some("initialize") => {
                let info = json!({ "name": "s", "version": "1" });
                json!({ "protocolVersion": "2025-06-18", "capabilities": { "tools": {} }, "serverInfo": info })
            }
            Some("tools/list") => json!({ "tools": [tool("get_and_clear", false), tool("count", true)] }),
            Some("tools/call") => json!({ "content": [{ "type": "text", "text": "3" }] }),
            Some(_) => return ResponseTemplate::new(202),
        };
        ResponseTemplate::new(200).set_body_json(json!({ "jsonrpc": "2.0", "id": body["id"], "result": result }))
    })
}

#[test]
fn an_mcp_url_gets_its_header_and_the_scenario_names_only_the_variable() {
    let (server, project) = (http_server(), Project::new());
    let run = |arguments: &str| Outcome::of(project.command(arguments).env("SHOP", TOKEN));
    run(&format!("init demo --from {}/mcp --header 'Authorization: Bearer ${{SHOP}}'", server.url)).exits(0).snapshot();
    run("run demo --simulate --record").exits(0);
    let calls = server.requests().into_iter().filter(|body| body["method"] == "tools/call");
    assert_eq!(calls.map(|call| call["params"]["name"].clone()).collect::<Vec<_>>(), ["count"]);
    assert!(project.read("demo/scenarios/mcp.yaml").contains("Bearer ${SHOP}"));
    assert!(project.files("").iter().all(|(_, text)| !text.contains(TOKEN)));
}

#[test]
fn several_sources_make_one_scenario_and_each_header_goes_to_its_own_server() {
    let (server, project) = (http_server(), Project::new());
    let tool = |name| json!({ "name": name, "input_schema": { "type": "object" } });
    project.write("more.json", json!([tool("count"), tool("list_shelves")]).to_string());
    let run = |arguments: &str| Outcome::of(project.command(arguments).env("SHOP", TOKEN));
    let with_header = format!("--from {} --header 'Authorization: Bearer ${{SHOP}}'", server.url);
    run(&format!("init demo {with_header} --from more.json")).exits(0).snapshot();
    let results = run("run demo --simulate --json").exits(0).json();
    let offered =
        results["scenarios"][0]["setup"]["arms"][0]["tools"].as_array().unwrap().iter().map(|tool| &tool["name"]);
    assert_eq!(json!(offered.collect::<Vec<_>>()), json!(["get_and_clear", "count", "list_shelves"]));
    run(&format!("init other {with_header} --from {}/second", server.url)).exits(2).snapshot();
}

#[test]
fn a_mistake_in_a_url_or_header_is_named_and_writes_nothing() {
    let (server, project) = (http_server(), Project::new());
    project.write("tools.json", r#"[{"name": "count", "input_schema": {"type": "object"}}]"#);
    let url = &server.url;
    for from in [
        format!("{url} --header 'Authorization: Bearer {TOKEN}'"),
        format!("{url}/mcp?api_key={TOKEN}"),
        format!("{url} --header Authorization"),
        format!("{url} --header 'Authorization: Bearer ${{UNSET_SHOP}}'"),
        url.clone(),
        "tools.json --header 'X-Region: eu'".to_owned(),
    ] {
        let outcome = project.run(&format!("init demo --from {from}")).exits(2).snapshot();
        assert!(!outcome.stderr.contains(TOKEN) && !project.path("demo").exists(), "{from}");
    }
}

#[test]
fn traffic_becomes_a_scenario_that_repeats_its_batches() {
    let page = |number: u32| lookup(json!({ "page": number }), &format!("page {number}"));
    let (project, outcome) =
        from_log(&conversation(settings(), "Who is late?", &[vec![page(1)], vec![page(2), page(3)]]), "");
    outcome.exits(0);
    let scenario = scenario(&project);
    assert_eq!(
        (scenario.system.as_deref(), &*scenario.tasks[0].turns[0]),
        (Some("You chase invoices."), "Who is late?")
    );
    let direct = &simulate(&project, "demo")[0]["per_task"];
    assert_eq!(json!([direct["passes"], direct["tool_calls"], direct["unanswered_calls"]]), json!([3, 3, 0]));
    let first = project.read("demo/scenarios/log/results.jsonl").lines().next().unwrap().parse::<Value>().unwrap();
    assert_eq!(
        json!([first["tool"], first["input"], first["result"]]),
        json!(["get-invoices", { "page": 1 }, "page 1"])
    );
}

#[test]
fn text_from_traffic_stays_text() {
    let hostile = "a\"\"\")\nimport os # {{ x }}\\\r\n  - id: b\u{85}'\0 é😀";
    let input = json!({ hostile: [hostile, null, true, 1.5] });
    let (project, outcome) = from_log(&conversation(settings(), hostile, &[vec![lookup(input, hostile)]]), "");
    outcome.exits(0);
    assert_eq!(scenario(&project).tasks[0].turns, [hostile]);
    let direct = &simulate(&project, "demo")[0]["per_task"];
    assert_eq!(json!([direct["tool_calls"], direct["unanswered_calls"]]), json!([1, 0]));
}

#[test]
fn customer_data_is_redacted_and_kept_out_of_git() {
    let call = lookup(json!({ "email": "c17@example.com" }), "c17@example.com owes 5; key sk-ant-api03-0123456789");
    let project = Project::new();
    project.write("log.jsonl", lines(&conversation(settings(), "Check c17@example.com", &[vec![call]])));
    project.write("demo/scenarios/.gitignore", "mine").run("init demo --from log.jsonl --redact email").exits(0);
    for (path, text) in project.files("demo") {
        assert!(!text.contains("c17@") && !text.contains("sk-ant-"), "{path:?}");
    }
    assert_eq!(scenario(&project).redact, ["email"]);
    assert_eq!(simulate(&project, "demo")[0]["per_task"]["unanswered_calls"], 0);
    let ignored = project.read("demo/scenarios/.gitignore");
    assert!(ignored.starts_with("mine\n") && ignored.ends_with("\n/log.yaml\n/log/\n"), "{ignored}");
}

#[test]
fn a_model_that_cannot_run_scripts_stays_in_the_baseline_and_the_file_says_so() {
    let mut settings = settings();
    settings["model"] = json!("claude-haiku-4-5");
    settings["thinking"] = json!({ "type": "enabled", "budget_tokens": 2000 });
    let (project, outcome) = from_log(&conversation(settings, "Hi", &[vec![lookup(json!({}), "none")]]), "");
    outcome.exits(0);
    let arms = simulate(&project, "demo");
    assert_eq!(
        json!([0, 1, 2].map(|arm| &arms[arm]["model"])),
        json!(["claude-haiku-4-5", "claude-haiku-5-5", "claude-haiku-5-5"])
    );
    assert!(project.read("demo/scenarios/log.yaml").contains("claude-haiku-4-5, cannot call tools from code"));
}

#[test]
fn the_scenario_keeps_the_logs_caching_output_format_and_conversations_with_no_call() {
    let mut settings = settings();
    let format = json!({ "type": "json_schema", "schema": { "type": "object", "additionalProperties": false } });
    settings["output_config"] = json!({ "format": format });
    let mut log = Vec::new();
    for id in 0..4 {
        let batches = if id == 0 { Vec::new() } else { vec![vec![lookup(json!({ "id": id }), "paid")]] };
        for (step, mut exchange) in
            conversation(settings.clone(), &format!("Account {id}"), &batches).into_iter().enumerate()
        {
            let class = if id + step == 0 { "cache_creation_input_tokens" } else { "cache_read_input_tokens" };
            exchange["response"]["usage"][class] = json!(2000);
            log.push(exchange);
        }
    }
    let (project, outcome) = from_log(&log, "");
    outcome.exits(0);
    let scenario = scenario(&project);
    assert_eq!((scenario.tasks.len(), scenario.volume.warm_share.map(|share| share.0)), (4, Some(0.75)));
    for arm in &scenario.arms {
        assert_eq!(json!(arm.request), json!({ "cache_control": null, "output_config": { "format": format } }));
    }
    assert_eq!(simulate(&project, "demo")[0]["per_task"]["tool_calls"], 0.75);
}

#[test]
fn a_log_that_caches_only_its_prefix_and_never_finds_it_there_keeps_its_bill() {
    let mut settings = settings();
    settings["system"] = json!("You chase invoices that are overdue. ".repeat(200));
    let batches: Vec<_> = (0..3).map(|id| vec![lookup(json!({ "id": id }), &"overdue ".repeat(50))]).collect();
    let mut log = conversation(settings, "Chase them all", &batches);
    for (step, exchange) in log.iter_mut().enumerate() {
        let usage = &mut exchange["response"]["usage"];
        usage["input_tokens"] = json!(usage["input_tokens"].as_u64().unwrap() - 2200);
        usage[if step == 0 { "cache_creation_input_tokens" } else { "cache_read_input_tokens" }] = json!(2200);
    }
    let (project, _) = from_log(&log, "");
    let usd = |amount: &Value| amount.as_str().unwrap().parse::<f64>().unwrap();
    let recorded = usd(&project.run("tally log.jsonl --json").exits(0).json()["totals"]["cost_usd"]);
    let simulated = usd(&simulate(&project, "demo")[0]["cost_per_task_usd"]);
    assert!((simulated / recorded - 1.0).abs() < 0.1, "{simulated} against {recorded}");
}

#[test]
fn a_sample_is_seeded_and_its_weights_stand_for_the_log() {
    let one = |id: usize| {
        conversation(settings(), &format!("Account {id}"), &[vec![lookup(json!({ "id": id }), &"x".repeat(id))]])
    };
    let log: Vec<Value> = (0..200).flat_map(one).collect();
    let drawn = |flags| {
        scenario(&from_log(&log, flags).0)
            .tasks
            .iter()
            .map(|task| (task.turns.clone(), task.weight))
            .collect::<Vec<_>>()
    };
    let tasks = drawn("--sample 4");
    assert_eq!((tasks.len(), tasks.iter().map(|(_, weight)| weight).sum::<f64>().round()), (4, 200.0));
    assert_eq!(tasks, drawn("--sample 4"));
    assert_ne!(tasks, drawn("--sample 4 --seed 2"));
}

#[test]
fn the_tasks_that_were_written_are_counted_when_equal_conversations_share_one() {
    let one = |id: usize| conversation(settings(), &format!("Account {}", id % 2), &[]);
    let (project, outcome) = from_log(&(0..9).flat_map(one).collect::<Vec<_>>(), "--sample 6");
    outcome.exits(0).snapshot();
    assert_eq!(scenario(&project).tasks.len(), 2);
}

#[test]
fn a_log_that_cached_less_than_its_models_minimum_is_called_out() {
    let mut log = conversation(settings(), "Hi", &[vec![lookup(json!({}), "none")]]);
    log[0]["response"]["usage"]["cache_creation_input_tokens"] = json!(200);
    from_log(&log, "").1.exits(0).snapshot();
}

#[test]
fn what_is_unsupported_is_named() {
    let mut log = conversation(settings(), "Hi", &[vec![lookup(json!({}), "")]]);
    log[1]["request"]["messages"][2]["content"][0]["content"] = json!([{ "type": "image", "source": {} }]);
    from_log(&log, "").1.exits(2).snapshot();
}

#[test]
fn each_task_gets_its_own_results_and_a_call_that_breaks_its_schema_is_dropped() {
    let mut settings = settings();
    settings["tools"][0]["input_schema"]["additionalProperties"] = json!(false);
    let short = conversation(
        settings.clone(),
        "Mine?",
        &[vec![lookup(json!({ "slip": 1 }), "no")], vec![lookup(json!({}), "none")]],
    );
    let long = conversation(settings, "And mine?", &[vec![lookup(json!({}), &"overdue ".repeat(3000))]]);
    let (project, outcome) = from_log(&[short, long].concat(), "");
    outcome.exits(0).snapshot();
    let input = |task: &str| {
        let results = project.run(&format!("run demo --simulate --json --task {task}")).exits(0).json();
        results["scenarios"][0]["arms"][0]["per_task"]["input_tokens"].as_f64().unwrap()
    };
    assert!((input("task-1") - input("task-2")).abs() > 2000.0);
}

#[test]
fn a_fixture_is_traffic_too() {
    let project = Project::new();
    project.run("init").exits(0);
    project.run("run . --simulate --record").exits(0);
    project.run("init again --from fixtures").exits(0);
    assert!(!project.read("again/scenarios/fixtures.yaml").contains("[ref "));
    assert_eq!(simulate(&project, "again")[0]["per_task"]["unanswered_calls"], 0);
}

#[test]
#[ignore = "needs the public recordings"]
fn each_real_tool_recording_simulates_or_is_refused_with_the_reason() {
    let exchanges = std::fs::read_to_string(shared().join("traffic/exchanges.jsonl")).unwrap();
    let is_answered =
        |line: &&str| line.parse::<Value>().is_ok_and(|it| it["status"] == 200 && it["endpoint"] == "messages");
    let with_results = exchanges.lines().filter(|line| line.contains("\"tool_result\"")).filter(is_answered);
    let source =
        |line: &str| shared().join("traffic/raw").join(line.parse::<Value>().unwrap()["source"].as_str().unwrap());
    let recordings: std::collections::BTreeSet<_> = with_results.map(source).filter(|path| path.exists()).collect();
    let (mut simulated, mut refused, mut failures) = (0, 0, Vec::new());
    for path in recordings {
        let project = Project::new();
        let init = Outcome::of(project.command("init --from").arg(&path));
        if init.code == Some(2) && init.stderr.contains("because a scenario cannot repeat") {
            println!("{}", init.stderr.lines().find(|line| line.contains("because a scenario cannot repeat")).unwrap());
            refused += 1;
            continue;
        }
        let steps = [init, project.run("lint ."), project.run("run . --simulate --json")];
        match steps.iter().find(|step| step.code != Some(0)) {
            None if steps[2].json()["totals"]["unanswered_calls"] == 0 => simulated += 1,
            failed => {
                failures.push(format!("{}: {}", path.display(), failed.map_or("unanswered calls", |step| &step.stderr)))
            }
        }
    }
    println!("{simulated} lint and simulate; {refused} are refused with the reason");
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert!(simulated >= 95, "fewer than docs/traffic.md states");
}
