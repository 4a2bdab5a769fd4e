//! `advise`: what it ranks first, and that its figures and its arm hold in `run`.

use serde_json::{Value, json};

use crate::support::*;

const ORDERS: &str = r#"
model: claude-sonnet-5-5
tools:
  - { name: get_customer, description: One customer., input_schema: { type: object }, source: { text: '{"orders":12}' } }
  - { name: get_order, description: One order., input_schema: { type: object }, source: { text: 'ROWS' } }
  - { name: never_called, description: Returns nothing., input_schema: { type: object }, source: { text: '' } }
tasks:
  - prompt: How many lines do my orders have?
    solution: |
      import asyncio, json
      count = json.loads(await get_customer({}))["orders"]
      orders = await asyncio.gather(*[get_order({"id": id}) for id in range(count)])
      print(sum(len(json.loads(order)) for order in orders))
volume: { tasks_per_month: 50000 }
"#;

fn orders() -> String {
    let rows: Vec<Value> = (0..150).map(|line| json!({"line": line, "item": "blue kettle", "price": 19.5})).collect();
    ORDERS.replace("ROWS", &json!(rows).to_string())
}

fn usd(value: &Value) -> f64 {
    value.as_str().unwrap().parse().unwrap()
}

fn scenario(project: &Project, command: &str) -> Value {
    project.run(&format!("{command} --json")).exits(0).json()["scenarios"][0].take()
}

fn kinds(proposal: &Value) -> Vec<&str> {
    proposal["steps"].as_array().into_iter().flatten().map(|step| step["kind"].as_str().unwrap()).collect()
}

#[test]
fn the_shipped_scenarios_get_the_changes_that_suit_them() {
    let advise = |name: &str| scenario(&Project::new(), &format!("advise {}/scenarios/{name}.yaml", root().display()));
    assert!(kinds(&advise("many-tools")["changes"][0]).contains(&"tool_search"));
    assert!(["programmatic", "mixed"].contains(&advise("expense-audit")["best"]["arm"]["mode"].as_str().unwrap()));
    let lookup = advise("single-lookup");
    assert!(lookup["changes"].as_array().unwrap().iter().all(|change| !kinds(change).contains(&"mode")), "{lookup}");
}

#[test]
fn the_terminal_leads_with_the_saving_and_ends_with_an_arm_and_a_command() {
    let project = Project::with_scenario(&orders());
    project.run("advise --out out").exits(0).snapshot();
    assert!(project.read("out/index.html").contains("advised:"));
    let advice: Value = serde_json::from_str(&project.read("out/advice.json")).unwrap();
    let (tools, changes) = (&advice["scenarios"][0]["tools"], advice["scenarios"][0]["changes"].as_array().unwrap());
    assert_eq!(
        json!([tools[0]["name"], tools[0]["calls_per_task"], tools[2]["results_usd"]]),
        json!(["get_order", 12.0, "0"])
    );
    assert!(changes.is_sorted_by(|a, b| usd(&a["saving_usd"]) >= usd(&b["saving_usd"])));
}

#[test]
fn the_pasted_arm_saves_in_a_simulated_run_what_was_advised() {
    // Here the advice is all in the arm: the outputs are documented, and the free hours cover the containers.
    let yaml = orders()
        .replace("One customer.", "'Returns {orders}.'")
        .replace("One order.", "'Returns a JSON list of {line, item, price}.'");
    // The second has two turns with a pause that outlasts the cache, and a prompt that is long enough to cache.
    let chat = yaml
        .replace("prompt: How many lines do my orders have?", "prompt: [How many lines?, And the first?]")
        .replace("solution: |\n", "solution:\n    - print(len(await get_order({})))\n    - |\n")
        .replace("50000 }", "50000, user_gap: 6m }")
        + &format!("system: {}\n", "Answer from the handbook. ".repeat(300));
    for yaml in [yaml, chat] {
        let project = Project::with_scenario(&yaml);
        let advice = scenario(&project, "advise --tasks-per-month 2000");
        project.write("scenarios/s.yaml", yaml + advice["best"]["yaml"].as_str().unwrap());
        let (best, run) =
            (&advice["best"], scenario(&project, "run --simulate --tasks-per-month 2000")["saving"].take());
        assert_eq!(
            [&advice["baseline_usd"], &best["cost_usd"], &best["saving_usd"]],
            [&run["baseline_usd"], &run["arm_usd"], &run["saving_usd"]]
        );
        for end in ["low_usd", "high_usd"] {
            assert!((usd(&best[end]) - usd(&run[end])).abs() < 1e-4, "{best} against {run}");
        }
    }
}

#[test]
fn a_change_that_would_pass_the_cap_on_requests_is_not_advised() {
    // Each of a hosted script's 13 calls takes a request.
    let advice = scenario(&Project::with_scenario(&format!("{}max_requests: 8", orders())), "advise");
    assert!(advice["changes"].as_array().unwrap().iter().all(|change| !kinds(change).contains(&"mode")), "{advice}");
}

#[test]
fn a_long_prompt_at_a_low_volume_gets_the_longer_cache() {
    let system = "Answer from the handbook, and quote the rule that applies. ".repeat(600);
    let project = Project::with_scenario(&format!("{}system: {system}", ORDERS.replace("ROWS", "[1]")));
    let gains = |tasks: u32| {
        let advice = scenario(&project, &format!("advise --tasks-per-month {tasks}"));
        advice["changes"].as_array().unwrap().iter().any(|change| kinds(change) == ["cache_ttl"])
    };
    assert_eq!([3000, 1_000_000].map(gains), [true, false]);
}

#[test]
fn zero_data_retention_rules_out_the_hosted_container() {
    let project = Project::with_scenario(&format!("{}zero_data_retention: true", orders()));
    assert_eq!(scenario(&project, "advise")["best"]["arm"]["mode"], "self-hosted");
}

#[test]
fn a_live_recording_is_the_bill_that_changes_start_from() {
    let project = stock_project("volume: { tasks_per_month: 1000 }");
    let live = project.run_live(&stock_api().url, "run scenarios --live --rounds 2 --json").exits(0).json();
    let advice = scenario(&project, "advise");
    assert_eq!(
        json!([advice["baseline_is_measured"], advice["baseline_usd"]]),
        json!([true, live["scenarios"][0]["forecast"][0]["cost_usd"]])
    );
    project.run("advise --out reports/latest").exits(2).snapshot();
}

#[test]
fn a_baseline_without_a_bill_is_refused() {
    Project::with_scenario(&orders().replace("claude-sonnet-5-5", "house-model")).run("advise").exits(2).snapshot();
    let overflows = orders().replace("claude-sonnet-5-5", "claude-opus-4-5").replace(":12}", ":120}");
    Project::with_scenario(&overflows).run("advise").exits(2).snapshot();
}
