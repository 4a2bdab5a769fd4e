//! `check` sees changes to the application, prices them, and lets ordinary work through.

mod agent;

use serde_json::{Value, json};

use crate::support::*;

const SHOP: &str = "\
name: shop
model: claude-sonnet-5-5
cache: none
volume: { tasks_per_month: 100000 }
system: { file: prompt.txt }
tools:
  - mcp: { command: [sh, server.sh], read: [list_*] }
commit_fixtures: true
tasks:
  - id: late
    prompt: Which orders are late?
    expect: { contains: [A7] }
    solution: |
      orders = await list_orders({'status': 'open'})
      await refund({'order': 'A7'})
      print('A7')
";

/// An MCP server whose tools and results are the files beside it.
const SERVER: &str = r#"while read -r line; do
  id=$(printf %s "$line" | sed -n 's/^{"jsonrpc":"2.0","id":\([0-9]*\).*/\1/p')
  reply() { printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$1"; }
  case $line in
    *'"initialize"'*) reply '{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}' ;;
    *tools/list*) reply "{\"tools\":$(cat tools.json)}" ;;
    *list_orders*) echo >> reads; reply "{\"content\":[{\"type\":\"text\",\"text\":\"$(cat orders.txt)\"}]}" ;;
    *refund*) touch refunded; reply '{"content":[]}' ;;
  esac
done"#;

fn tool(name: &str, argument: &str, description: &str) -> Value {
    let schema = json!({"type": "object", "properties": {argument: {"type": "string"}}, "required": [argument]});
    json!({"name": name, "description": description, "inputSchema": schema})
}

fn tools() -> Vec<Value> {
    vec![
        tool("list_orders", "status", "Returns a JSON list of {id, due}."),
        tool("refund", "order", "Refunds an order."),
    ]
}

fn orders(count: usize) -> String {
    (0..count).map(|order| format!("order A{order} is due on the {}th of March; ", order % 20 + 4)).collect()
}

fn shop() -> Project {
    let project = Project::with_scenario(SHOP);
    project.write("scenarios/server.sh", SERVER).write("scenarios/tools.json", json!(tools()).to_string());
    project.write("scenarios/orders.txt", orders(200)).write("scenarios/prompt.txt", "You look after a shop's orders.");
    project
}

/// A model that reads the orders, refunds one and answers, at a token for every three bytes that it sees.
fn model() -> Api {
    Api::new(|request| {
        let (list, refund) = (json!({"status": "open"}), json!({"order": "A7"}));
        let mut reply = match (is_programmatic(request), turn_of(request)) {
            (false, 0) => calls(&[("list_orders", list)]),
            (true, 0) => script_calls("list_orders", list),
            (false, 1) => calls(&[("refund", refund)]),
            (true, 1) => {
                let mut reply = script_ends("A7\n", "");
                reply["content"][1] = calls(&[("refund", refund)])["content"][0].take();
                reply["stop_reason"] = "tool_use".into();
                reply
            }
            _ => says("A7"),
        };
        let seen = if is_programmatic(request) { 9000 } else { request.to_string().len() };
        reply["usage"] = json!({"input_tokens": seen / 300 * 100 + 400, "output_tokens": 60});
        reply
    })
}

fn recorded() -> Project {
    let project = shop();
    project.run_live(&model().url, "run --live --rounds 5").exits(0);
    project
}

fn edit(project: &Project, file: &str, from: &str, to: &str) {
    let text = project.read(file);
    assert!(text.contains(from));
    project.write(file, text.replace(from, to));
}

fn change_ids(report: &Value) -> Value {
    report["scenarios"][0]["changes"].as_array().unwrap().iter().map(|change| change["id"].clone()).collect()
}

fn dollars(amount: &Value) -> f64 {
    amount.as_str().unwrap().parse().unwrap()
}

type Edit = fn(&Project);

const DEAR_CHANGES: [(&str, Edit); 4] = [
    ("system prompt", |project| _ = project.write("scenarios/prompt.txt", "Check every order twice. ".repeat(400))),
    ("model", |project| edit(project, "scenarios/s.yaml", "sonnet-5-5", "opus-5-5")),
    ("results of list_orders", |project| _ = project.write("scenarios/orders.txt", orders(400))),
    ("new tool list_stock", |project| {
        let more = [tools(), vec![tool("list_stock", "bin", &"Lists what is in stock. ".repeat(400))]].concat();
        project.write("scenarios/tools.json", json!(more).to_string());
    }),
];

#[test]
fn nothing_changed_is_one_line_and_reaches_no_provider_and_no_write() {
    let (project, api) = (recorded(), model());
    project.write("scenarios/reads", "");
    project.run_live(&api.url, "check").snapshot();
    assert_eq!(project.read("reports/latest/summary.md"), "callcost check passed: nothing has changed in shop.\n");
    assert_eq!((api.requests().len(), project.read("scenarios/reads").lines().count()), (0, 1));
    assert!(!project.path("scenarios/refunded").exists());
    assert_eq!(project.run("check --json").json()["scenarios"][0]["arms"][0]["passed"], 5);
}

#[test]
fn each_dear_change_is_one_failure_that_names_it() {
    for (id, change) in DEAR_CHANGES {
        let project = recorded();
        change(&project);
        let report = project.run("check --json").exits(1).json();
        assert_eq!(json!([change_ids(&report), report["checks"].as_array().unwrap().len()]), json!([[id], 1]));
        assert!(!project.path("scenarios/refunded").exists());
    }
}

#[test]
fn several_changes_add_up_and_are_the_whole_of_the_summary() {
    let project = recorded();
    for (_, change) in DEAR_CHANGES {
        change(&project);
    }
    project.run("check").snapshot();
    let summary = project.read("reports/latest/summary.md");
    assert!(summary.contains("- `list_orders` returns 2 times as much: +$") && !summary.contains("twice"), "{summary}");
    let report: Value = serde_json::from_str(&project.read("reports/latest/check.json")).unwrap();
    let (scenario, direct) = (&report["scenarios"][0], &report["scenarios"][0]["arms"][0]);
    let added: f64 =
        scenario["changes"].as_array().unwrap().iter().map(|change| dollars(&change["cost_usd"]["direct"])).sum();
    assert!((dollars(&direct["before_usd"]) + added - dollars(&direct["after_usd"])).abs() < 0.01);
}

#[test]
fn an_estimate_is_within_a_tenth_of_simulating_before_and_after() {
    for (id, change) in DEAR_CHANGES {
        let project = shop();
        let month = |flags: &str| {
            let results = project.run(&format!("run --simulate --json {flags}")).exits(0).json();
            [0, 1].map(|arm| dollars(&results["scenarios"][0]["forecast"][arm]["cost_usd"]))
        };
        let before = month("--record");
        // As a live recording, it is repriced and not simulated again.
        std::fs::rename(project.path("fixtures/shop/simulated"), project.path("fixtures/shop/live")).unwrap();
        for (path, text) in project.files("fixtures") {
            let text = text.replace(r#""origin": "simulated""#, r#""origin": "live""#).replace("msg_sim", "msg_");
            std::fs::write(path, text).unwrap();
        }
        change(&project);
        let (report, after) = (project.run("check --json").exits(1).json(), month(""));
        for (index, arm) in ["direct", "programmatic"].into_iter().enumerate() {
            let (estimated, simulated) =
                (dollars(&report["scenarios"][0]["changes"][0]["cost_usd"][arm]), after[index] - before[index]);
            assert!(
                (estimated - simulated).abs() <= 0.1 * simulated + 0.005 * before[index],
                "{id} in {arm}: {estimated} for {simulated}"
            );
        }
    }
}

#[test]
fn a_reworded_prompt_passes_without_the_old_pass_rate_unless_the_gate_wants_it_measured() {
    let project = recorded();
    project.write("scenarios/prompt.txt", "Never call any tool at all, ever.");
    project.run("check").exits(0).snapshot();
    assert_eq!(project.run("check --json").json()["scenarios"][0]["arms"][0]["passed"], Value::Null);
    project.write("scenarios/s.yaml", format!("{SHOP}gate: {{ require_measured: true }}"));
    project.run("check --accept").exits(1).snapshot();
    project.run_live(&model().url, "run --live --rounds 5").exits(0);
    project.run("check").exits(0).snapshot();
}

#[test]
fn an_accepted_change_passes_and_the_next_one_is_judged_from_there() {
    let project = recorded();
    let others = |project: &Project| {
        project.files("fixtures").into_iter().filter(|(path, _)| !path.ends_with("_reference.json")).collect::<Vec<_>>()
    };
    let before = others(&project);
    DEAR_CHANGES[0].1(&project);
    project.run("check --accept").exits(0).snapshot();
    assert_eq!(others(&project), before);
    let reference: Value = serde_json::from_str(&project.read("fixtures/shop/live/_reference.json")).unwrap();
    assert!(dollars(&reference["accepted_usd_per_1000_tasks"]["system prompt"]["direct"]) > 1.0);

    edit(&project, "scenarios/prompt.txt", "Check", "Count");
    assert_eq!(change_ids(&project.run("check --json").exits(0).json()), json!([]));
    DEAR_CHANGES[2].1(&project);
    assert_eq!(change_ids(&project.run("check --json").exits(1).json()), json!(["results of list_orders"]));
}

#[test]
fn a_call_that_no_longer_fits_is_one_failure_for_its_tool() {
    let project = recorded();
    edit(&project, "scenarios/tools.json", "\"order\"", "\"order_id\"");
    project.run("check").exits(1).snapshot();
    project.write("scenarios/tools.json", json!(tools()[1..]).to_string());
    edit(&project, "scenarios/s.yaml", "read: [list_*]", "read: []");
    project.run("check").exits(1).snapshot();
}

#[test]
fn a_tool_that_failed_in_the_recording_is_said_to_work_again() {
    let project = shop();
    edit(&project, "scenarios/server.sh", "*list_orders*)", "*list_orders*) exit 1 ;;\n    *unused*)");
    project.run_live(&model().url, "run --live --rounds 1");
    let report = project.write("scenarios/server.sh", SERVER).run("check --json").json();
    let summary = report["scenarios"][0]["changes"][0]["summary"].as_str().unwrap();
    assert!(summary.starts_with("`list_orders` now answers calls that failed in the recording"), "{summary}");
}

#[test]
fn advice_points_to_an_arm_that_has_been_measured() {
    let notes = recorded().run("advise --json").exits(0).json()["scenarios"][0]["notes"].take();
    let expected = "The recording has also measured programmatic, which these estimates do not use. Where they differ, \
                    trust the measured figures of `callcost run scenarios/s.yaml`.";
    assert_eq!(notes[0], expected);
}

#[test]
fn a_new_best_arm_fails_even_when_the_cost_falls() {
    let project = shop();
    project.write("scenarios/orders.txt", orders(2000)).run_live(&model().url, "run --live --rounds 1").exits(0);
    project.write("scenarios/orders.txt", orders(8));
    project.run("check").exits(1).snapshot();
    project.run("check --accept").exits(0);
}

#[test]
fn new_tasks_and_new_names_pass() {
    let project = recorded();
    let new_tasks =
        "  - { id: count, prompt: How many?, solution: 'print(3)' }\n  - { id: mood, prompt: Is all well? }\n";
    project.write(
        "scenarios/s.yaml",
        SHOP.replace("name: shop", "name: store").replace("id: late", "id: overdue") + new_tasks,
    );
    project.write("scenarios/t.yaml", STOCK).write("scenarios/bins.csv", "bin,units\nA1,7\n");
    project.run("check").exits(0).snapshot();
}

#[test]
fn a_task_inserted_among_numbered_ones_is_the_only_new_one() {
    let project = stock_project("  - prompt: Second\n  - prompt: Third\n");
    project.run_live(&stock_api().url, "run --live --rounds 1").exits(0);
    edit(&project, "scenarios/s.yaml", "  - prompt: Second", "  - prompt: Inserted\n  - prompt: Second");
    let ids = change_ids(&project.run("check --json").exits(0).json());
    assert!(ids.as_array().unwrap().contains(&json!("new tasks")) && !ids.to_string().contains("prompts"), "{ids}");
}

#[test]
fn a_new_weight_or_volume_shows_in_the_month_and_passes() {
    let api = stock_api_costing(|request| if request.to_string().contains("Large") { 5000 } else { 1000 });
    let project = stock_project(
        "  - { id: large, prompt: Large, weight: 1 }\nvolume: { tasks_per_month: 1000 }\narms: { direct: {} }",
    );
    project.run_live(&api.url, "run --live --rounds 1").exits(0);
    edit(&project, "scenarios/s.yaml", "weight: 1", "weight: 3");
    edit(&project, "scenarios/s.yaml", "month: 1000", "month: 2000");
    let scenario = project.run("check --json").exits(0).json()["scenarios"][0].take();
    let summaries: Vec<&Value> =
        scenario["changes"].as_array().unwrap().iter().map(|change| &change["summary"]).collect();
    assert_eq!(
        json!([summaries, scenario["arms"][0]["before_usd"], scenario["arms"][0]["after_usd"]]),
        json!([
            [
                "The volume has gone from 1,000 to 2,000 tasks a month: +$14.00 a month.",
                "The weight of `large` has changed: +$8.00 a month."
            ],
            "14",
            "36"
        ])
    );
}

#[test]
fn a_simulated_recording_is_compared_with_todays_simulation() {
    let project = shop();
    project.run("run --simulate --record").exits(0);
    project.run("check").exits(0).snapshot();
    edit(&project, "scenarios/s.yaml", "print('A7')", "print(orders * 3)");
    let report = project.run("check --json").exits(1).json();
    let simulated = project.run("run --simulate --json").json()["scenarios"][0]["forecast"][1]["cost_usd"].take();
    assert_eq!(change_ids(&report), json!(["solutions"]));
    assert!((dollars(&report["scenarios"][0]["arms"][1]["after_usd"]) - dollars(&simulated)).abs() < 0.01);
}

#[test]
fn measuring_tasks_of_unequal_weights_is_priced_at_the_rounds_that_a_verdict_needs() {
    let task = |id| format!("  - {{ id: t{id}, prompt: Bin {id}?, solution: 'print({id})' }}\n");
    let project =
        stock_project(&format!("    weight: 50\n    solution: print(7)\n{}", (1..6).map(task).collect::<String>()));
    let one_round = dollars(&project.run("run --simulate --record --json").exits(0).json()["totals"]["cost_usd"]);
    let quoted = dollars(&project.run("check --json").exits(0).json()["scenarios"][0]["unmeasured"]["cost_usd"]);
    assert!((quoted - 5.0 * one_round).abs() < 1e-3, "{quoted} for rounds of {one_round}");
}

#[test]
fn commands_and_http_tools_are_asked_again_and_their_writes_are_not() {
    let size = std::sync::Arc::new(std::sync::atomic::AtomicUsize::new(100));
    let served = size.clone();
    let service = Api::raw(move |_, _| {
        wiremock::ResponseTemplate::new(200).set_body_string(orders(served.load(std::sync::atomic::Ordering::SeqCst)))
    });
    let tool = |name: &str, effect: &str, source: Value| json!({"name": name, "description": "Returns text.", "input_schema": {"type": "object"}, "effect": effect, "source": source});
    let tools = [
        tool("by_command", "read", json!({"command": ["sh", "-c", "cat orders.txt 2>/dev/null"]})),
        tool("by_http", "read", json!({"http": service.url})),
        tool("save", "write", json!({"command": ["touch", "saved"]})),
    ];
    let scenario = json!({"name": "s", "model": "claude-sonnet-5-5", "arms": {"direct": {}}, "tools": tools, "tasks": [{"prompt": "Go"}]});
    let project = Project::with_scenario(&scenario.to_string());
    let api = Api::turns(vec![
        calls(&[("by_command", json!({})), ("by_http", json!({})), ("save", json!({}))]),
        says("Done"),
    ]);
    project
        .write("scenarios/orders.txt", orders(100))
        .run_live(&api.url, "run --live --rounds 1 --allow-writes save")
        .exits(0);
    std::fs::remove_file(project.path("scenarios/saved")).unwrap();

    size.store(1000, std::sync::atomic::Ordering::SeqCst);
    project.write("scenarios/orders.txt", orders(300));
    let report = project.run("check --json").exits(1).json();
    assert_eq!(change_ids(&report), json!(["results of by_http", "results of by_command"]));
    assert!(!project.path("scenarios/saved").exists());
    std::fs::remove_file(project.path("scenarios/orders.txt")).unwrap();
    project.run("check").exits(1).snapshot();
}

#[test]
fn a_gate_with_no_recording_or_no_price_does_not_pass() {
    stock_project("").run("check").exits(1).snapshot();
    let project = recorded();
    edit(&project, "scenarios/s.yaml", "claude-sonnet-5-5", "claude-sonnet-9");
    project.run("check").exits(1).snapshot();
}

#[test]
fn a_recording_that_is_dearer_than_the_reference_run_fails() {
    let project = stock_project("");
    project.run_live(&stock_api().url, "run --live --rounds 5 --out earlier").exits(0);
    project.run("check --baseline earlier").exits(0);
    project.run_live(&stock_api_costing(|_| 3000).url, "run --live --rounds 5 --fresh").exits(0);
    project.run("check --baseline earlier").exits(1).snapshot();
}

#[test]
fn a_check_that_cannot_finish_leaves_no_earlier_pass_behind() {
    let project = shop();
    project.run("run scenarios --simulate --record").exits(0);
    project.run("check").exits(0);
    assert!(project.read("reports/latest/summary.md").contains("passed"));
    project.write("scenarios/server.sh", "exit 1").run("check").exits(2);
    let left = ["summary.md", "junit.xml", "check.json"].map(|name| project.path(&format!("reports/latest/{name}")));
    assert_eq!(left.map(|file| file.exists()), [false; 3]);
}
