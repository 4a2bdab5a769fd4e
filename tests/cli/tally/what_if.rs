//! `tally --what-if`, and the scenario that `init --from` makes of the same log.

use serde_json::{Value, json};

use super::{conversation, lines, message, settings, with};
use crate::support::Project;

pub fn usd(value: &Value) -> f64 {
    value.as_str().unwrap_or_else(|| panic!("{value} is no amount")).parse().unwrap()
}

/// A conversation that fetches this many invoices for each of three accounts, or makes no call.
fn chase(settings: Value, id: usize, invoices: usize) -> Vec<Value> {
    let result =
        json!((0..invoices).map(|id| json!({ "id": id, "due": "2026-03-01" })).collect::<Vec<_>>()).to_string();
    let batch = |account: usize| vec![("get-invoices", json!({ "account": account }), result.clone())];
    conversation(settings, &format!("Chase group {id}"), &(0..3.min(invoices)).map(batch).collect::<Vec<_>>())
}

/// Two days of two workloads: one with large results, and one with tiny results or no call.
fn two_days() -> Vec<Value> {
    let other = with(settings(), "/tools/0/input_schema/required", json!(["account"]));
    let mut log = Vec::new();
    for id in 0..7 {
        let time = json!(format!("2026-05-0{}T{:02}:00:00Z", 1 + id / 3, id % 3 * 8));
        let exchanges = if id % 2 == 0 { chase(other.clone(), id, id % 4) } else { chase(settings(), id, 300 * id) };
        log.extend(exchanges.into_iter().map(|exchange| with(exchange, "/timestamp", time.clone())));
    }
    log
}

/// The same exchanges, as they are sent when the server holds the thread.
fn as_threads(log: &[Value]) -> Vec<Value> {
    let mut threaded = log.to_vec();
    for (index, exchange) in threaded.iter_mut().enumerate() {
        let messages = exchange["request"]["messages"].as_array().unwrap();
        if let [_, .., newest] = &messages[..] {
            let thread = json!({ "type": "continue", "previous_message_id": log[index - 1]["response"]["id"] });
            exchange["request"] = json!({ "model": "claude-sonnet-5-5", "messages": [newest], "thread": thread });
        } else {
            exchange["request"]["thread"] = json!({ "type": "create" });
        }
    }
    threaded
}

fn what_if(log: &[Value]) -> Value {
    Project::new().write("log.jsonl", lines(log)).run("tally log.jsonl --what-if --json").exits(0).json()["what_if"]
        .take()
}

#[test]
fn it_gives_three_bills_for_the_log_and_for_a_month() {
    let estimate = what_if(&two_days());
    let (total, [gains, loses]) = (&estimate["total"], [0, 1].map(|index| &estimate["workloads"][index]));
    assert_eq!(
        json!([gains["conversations"], loses["conversations"], estimate["estimated_share"]]),
        json!([3, 4, 1.0])
    );
    assert!(usd(&gains["saving_usd"]) > 0.0 && usd(&loses["saving_usd"]) < 0.0);
    let recorded = usd(&total["recorded_usd"]);
    let after = |savings: &[&Value]| recorded - savings.iter().map(|it| usd(&it["saving_usd"])).sum::<f64>();
    assert!((usd(&total["programmatic_usd"]) - after(&[gains, loses])).abs() < 1e-6);
    assert!((usd(&total["selective_usd"]) - after(&[gains])).abs() < 1e-6);
    assert!((usd(&estimate["month"]["recorded_usd"]) - 15.22 * recorded).abs() < 1e-9);
}

#[test]
fn a_workload_that_would_more_likely_lose_is_not_switched() {
    let own_tool = |id: usize| with(settings(), "/tools/0/input_schema/required", json!([format!("team{id}")]));
    let workload = |id: usize| chase(own_tool(id), id, 60 + 2 * id);
    let estimate = what_if(&(0..40).flat_map(workload).collect::<Vec<_>>());
    let saving = estimate["workloads"].as_array().unwrap().iter().filter(|it| usd(&it["saving_usd"]) > 0.0);
    let (likely, unlikely): (Vec<_>, Vec<_>) = saving.partition(|it| it["chance"].as_f64().unwrap() > 0.5);
    assert!(!likely.is_empty() && !unlikely.is_empty(), "{}", estimate["workloads"]);
    let saved = usd(&estimate["total"]["recorded_usd"]) - usd(&estimate["total"]["selective_usd"]);
    assert!((saved - likely.iter().map(|it| usd(&it["saving_usd"])).sum::<f64>()).abs() < 1e-6);
}

#[test]
fn a_conversation_with_no_call_pays_for_the_hidden_prompt() {
    let total = what_if(&chase(settings(), 1, 0))["total"].take();
    assert!(usd(&total["programmatic_usd"]) > usd(&total["recorded_usd"]) + 0.002, "{total}");
}

#[test]
fn threads_and_the_order_of_the_log_change_nothing() {
    let log = two_days();
    let estimate = what_if(&log);
    assert_eq!(what_if(&as_threads(&log)), estimate);
    let newest_first: Vec<Value> = as_threads(&log).into_iter().rev().collect();
    assert_eq!(what_if(&newest_first), estimate);
}

#[test]
fn what_cannot_be_estimated_stays_as_recorded_and_its_share_is_given() {
    let threads = as_threads(&chase(settings(), 1, 5));
    let log = [&chase(settings(), 2, 5)[..], &threads[1..], &[message()]].concat();
    let estimate = what_if(&log);
    let (recorded, covered) = (usd(&estimate["total"]["recorded_usd"]), usd(&estimate["workloads"][0]["recorded_usd"]));
    assert_eq!(estimate["left_out"][0]["reason"], "have a start that is not in the log");
    assert!((recorded - covered - usd(&estimate["left_out"][0]["cost_usd"]) - 0.003).abs() < 1e-9);
    assert!((estimate["estimated_share"].as_f64().unwrap() - covered / recorded).abs() < 1e-5);
    assert_eq!(what_if(&[message()])["total"]["programmatic_usd"], Value::Null);
}

#[test]
fn a_chat_completions_request_is_left_out_and_not_taken_for_unchanged() {
    let tool = json!({ "type": "function", "function": { "name": "track", "parameters": { "type": "object" } } });
    let request = json!({ "model": "gpt-4o", "messages": [{ "role": "user", "content": "Hi" }], "tools": [tool] });
    let usage = json!({ "prompt_tokens": 1000, "completion_tokens": 100 });
    let response = json!({ "object": "chat.completion", "model": "gpt-4o", "choices": [], "usage": usage });
    let estimate = what_if(&[json!({ "request": request, "response": response })]);
    assert_eq!(estimate["left_out"][0]["reason"], "have requests in the format of OpenAI's Chat Completions");
    assert_eq!(estimate["total"]["programmatic_usd"], Value::Null);
}

#[test]
fn each_workloads_scenario_gives_its_recorded_bill_and_the_same_change() {
    let (log, project) = (two_days(), Project::new());
    project.write("log.jsonl", lines(&log)).run("init demo --from log.jsonl").exits(0);
    let results = project.run("run demo --simulate --json").exits(0).json();
    for (workload, name) in what_if(&log)["workloads"].as_array().unwrap().iter().zip(["log", "log-2"]) {
        let scenario = results["scenarios"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap();
        let tasks = scenario["setup"]["volume"]["tasks_per_month"].as_f64().unwrap();
        assert_eq!(tasks, (15.22 * workload["conversations"].as_f64().unwrap()).round());
        assert_agree(
            scenario,
            workload["conversations"].as_f64().unwrap(),
            workload,
            0.05 * usd(&workload["programmatic_usd"]).max(usd(&workload["recorded_usd"])),
        );
        let (summary, mean) = (
            scenario["verdict"]["summary"].as_str().unwrap(),
            usd(&workload["recorded_usd"]) / workload["conversations"].as_f64().unwrap(),
        );
        assert!(summary.contains(&format!("The log recorded ${:.2} per 1,000 tasks", mean * 1000.0)), "{summary}");
        assert_eq!(summary.contains("of the log's dollars"), name == "log-2", "{summary}");
    }
}

/// The scenario's baseline is within 5% of the recorded bill, and its change that of the what-if, give or take `most_usd`.
#[track_caller]
pub fn assert_agree(scenario: &Value, conversations: f64, bills: &Value, most_usd: f64) {
    let recorded = usd(&bills["recorded_usd"]);
    let [direct, scripted] = [0, 1].map(|arm| usd(&scenario["arms"][arm]["cost_per_task_usd"]) * conversations);
    let changes = [scripted / direct, usd(&bills["programmatic_usd"]) / recorded];
    assert!((direct / recorded - 1.0).abs() < 0.05, "{direct} against {recorded}");
    assert!((changes[0] - changes[1]).abs() < most_usd / recorded, "{changes:?}");
}

#[test]
fn what_if_ranks_interleaved_conversations_by_their_saving() {
    let invoices =
        |count| json!((0..count).map(|id| json!({ "id": id, "due": "2026-03-01" })).collect::<Vec<_>>()).to_string();
    let fetch = |account: usize, count: usize| ("get-invoices", json!({ "account": account }), invoices(count));
    let small = conversation(settings(), "One account", &[vec![fetch(1, 1)]]);
    let large = conversation(settings(), "All accounts", &[vec![fetch(1, 900), fetch(2, 900)], vec![fetch(3, 900)]]);
    let log = [&small[0], &large[0], &small[1], &large[1], &message(), &large[2]].map(Value::clone);
    let project = Project::new();
    let tally = project.write("log.jsonl", lines(&log)).run("tally log.jsonl --what-if --json").exits(0).json();

    let rows = tally["what_if"]["conversations"].as_array().unwrap();
    assert_eq!(
        json!(rows.iter().map(|row| [&row["conversation"], &row["tool_calls"]]).collect::<Vec<_>>()),
        json!([[2, 3], [1, 1]])
    );
    let usd = |row: usize, key: &str| rows[row][format!("{key}_usd")].as_str().unwrap().parse::<f64>().unwrap();
    assert!(
        usd(0, "estimated_low") < usd(0, "estimated_typical") && usd(0, "estimated_typical") < usd(0, "estimated_high")
    );
    assert!(usd(0, "estimated_saving") > 0.0 && usd(1, "estimated_low") > usd(1, "recorded_cost"));
    let recorded = tally["totals"]["cost_usd"].as_str().unwrap().parse::<f64>().unwrap();
    assert!((usd(0, "recorded_cost") + usd(1, "recorded_cost") + 0.003 - recorded).abs() < 1e-9);
    project.run("tally log.jsonl --what-if").exits(0).snapshot();
}
