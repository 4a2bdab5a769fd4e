//! `--by`, `--since`, `--until` and `--parquet`.

use rust_decimal::dec;
use serde_json::{Value, json};

use super::{conversation, lines, message, settings, with};
use crate::support::{Project, column_sum, parquet_rows};

/// Four requests over three days and two files. One with no time makes a fifth.
fn week() -> Project {
    let at =
        |time: &str, model: &str| json!({ "timestamp": time, "response": with(message(), "/model", json!(model)) });
    let (sonnet, opus) = ("claude-sonnet-5-5", "claude-opus-5-5");
    let project = Project::new();
    project.write("in/a.jsonl", lines(&[at("2026-05-03T09:00:00Z", sonnet), at("2026-05-02T00:30:00+01:00", sonnet)]));
    project
        .write("in/b.jsonl", lines(&[at("2026-05-02T23:59:59Z", opus), at("2026-05-02T08:00:00Z", opus), message()]));
    project
}

fn groups(project: &Project, flags: &str, keys: &[&str]) -> Value {
    let tally = project.run(&format!("tally in --json {flags}")).exits(0).json();
    let row = |group: &Value| keys.iter().map(|key| group[key].clone()).collect::<Value>();
    tally["groups"].as_array().unwrap().iter().map(row).collect()
}

#[test]
fn days_are_in_their_order_and_other_groups_dearest_first() {
    let project = week();
    assert_eq!(
        groups(&project, "--by day", &["day", "requests", "cost_usd"]),
        json!([["2026-05-01", 1, "0.003"], ["2026-05-02", 2, "0.012"], ["2026-05-03", 1, "0.003"], [null, 1, "0.003"]])
    );
    assert_eq!(
        groups(&project, "--by file,model", &["file", "model", "cost_usd"]),
        json!([
            ["in/b.jsonl", "claude-opus-5-5", "0.012"],
            ["in/a.jsonl", "claude-sonnet-5-5", "0.006"],
            ["in/b.jsonl", "claude-sonnet-5-5", "0.003"]
        ])
    );
    project.run("tally in --by day").exits(0).snapshot();
}

#[test]
fn a_group_with_an_unpriced_model_has_no_cost() {
    let project = week();
    project.write("in/c.jsonl", lines(&[with(message(), "/model", json!("team-model"))]));
    let tally = project.run("tally in --by day --json").exits(1).json();
    assert_eq!(json!([tally["groups"][2]["cost_usd"], tally["groups"][3]["cost_usd"]]), json!(["0.003", null]));
}

#[test]
fn a_period_holds_its_last_day_whole_and_no_request_without_a_time() {
    let project = week();
    let requests =
        |flags: &str| project.run(&format!("tally in --json {flags}")).exits(0).json()["totals"]["requests"].take();
    assert_eq!(requests("--since 2026-05-02 --until 2026-05-02"), 2);
    assert_eq!(requests("--since 2026-05-02T10:00:00+01:00"), 2);
    assert_eq!(requests("--until 20260501"), 1);
    project.run("tally in --since 2026-06-01").exits(2).snapshot();
    project.run("tally in --since yesterday").exits(2).snapshot();
}

#[test]
fn parquet_has_a_row_for_each_request_and_goes_when_it_is_stale() {
    let project = week();
    project.write("in/copy.jsonl", project.read("in/a.jsonl")).run("tally in --parquet --out out").exits(0);
    let rows = parquet_rows(&project.path("out/requests.parquet"));
    assert_eq!((rows.len(), column_sum(&rows, "token_cost_usd")), (5, dec!(0.021)));
    assert_eq!(rows[1]["day"], "2026-05-01");
    project.run("tally in --out out").exits(0);
    assert!(!project.path("out/requests.parquet").exists());
}

#[test]
fn a_tool_pays_for_its_definition_on_every_pass_and_for_a_result_on_every_later_one() {
    let mut settings = settings();
    settings["tools"].as_array_mut().unwrap().push(json!({ "name": "idle", "input_schema": { "type": "object" } }));
    let call = |result: &str| vec![("get-invoices", json!({}), result.to_owned())];
    let log = conversation(settings, "Who is late?", &[call(&"overdue since spring ".repeat(200)), call("")]);
    let project = Project::new();
    let tally = project.write("log.jsonl", lines(&log)).run("tally log.jsonl --by tool --json").exits(0).json();
    let [used, idle] = [0, 1].map(|index| &tally["tools"][index]);
    assert_eq!(
        json!([used["name"], used["calls"], idle["name"], idle["calls"]]),
        json!(["get-invoices", 2, "idle", 0])
    );
    let passes = |tool: &Value, part: &str, tokens: &str| {
        tool[part].as_str().unwrap().parse::<f64>().unwrap() / (tool[tokens].as_f64().unwrap() * 2e-6)
    };
    assert!((passes(idle, "definition_cost_usd", "definition_tokens") - 3.0).abs() < 1e-6);
    assert!((passes(used, "results_cost_usd", "result_tokens") - 2.0).abs() < 0.05);
}
