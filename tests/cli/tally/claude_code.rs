//! Transcripts of Claude Code and the Agent SDK.

use serde_json::{Value, json};

use super::{lines, tally, with};
use crate::support::Project;

/// One block of a response. Its 1,000 tokens in cost $0.002, and each token out $0.00001.
pub fn line(id: &str, block: Value, output: u64, stop_reason: Option<&str>) -> Value {
    let usage = json!({ "input_tokens": 1000, "output_tokens": output, "iterations": [] });
    let message = json!({
        "id": id, "role": "assistant", "model": "claude-sonnet-5-5", "content": [block], "stop_reason": stop_reason,
        "usage": usage,
    });
    json!({ "type": "assistant", "sessionId": "s", "timestamp": "2026-05-01T10:00:00.000Z", "message": message })
}

pub fn call(id: &str) -> Value {
    json!({ "type": "tool_use", "id": id, "name": "Read", "input": { "file": id } })
}

pub fn text() -> Value {
    json!({ "type": "text", "text": "Both are fine." })
}

pub fn user(content: Value) -> Value {
    json!({ "type": "user", "sessionId": "s", "message": { "role": "user", "content": content } })
}

fn result(id: &str) -> Value {
    user(json!([{ "type": "tool_result", "tool_use_id": id, "content": "fine" }]))
}

fn figures(totals: &Value) -> Value {
    json!(["requests", "tool_calls", "output_tokens", "cost_usd"].map(|key| &totals[key]))
}

#[test]
fn the_lines_of_a_response_make_one_request_with_the_largest_counts() {
    let error = with(line("local", text(), 0, Some("stop_sequence")), "/message/model", json!("<synthetic>"));
    let session = [
        json!({ "type": "queue-operation", "sessionId": "s" }),
        user(json!("Check both files.")),
        line("msg_a", call("one"), 2, None),
        with(result("one"), "/toolUseResult", json!({ "usage": { "input_tokens": 9, "output_tokens": 9 } })),
        line("msg_a", call("two"), 100, Some("tool_use")),
        result("two"),
        json!({ "type": "progress", "sessionId": "s", "data": { "message": line("msg_sub", text(), 9, None) } }),
        line("msg_b", text(), 50, Some("end_turn")),
        with(error, "/apiErrorStatus", json!(529)),
    ];
    let tally = tally(lines(&session)).exits(0).json();
    assert_eq!(figures(&tally["totals"]), json!([2, 2, 150, "0.0055"]));
    assert_eq!(json!([tally["floor"], tally["totals"]["failed_attempts"], tally["notes"]]), json!([false, 1, []]));
}

#[test]
fn a_response_that_forks_copy_counts_once_at_its_best() {
    let zeroed = with(line("msg_a", text(), 0, Some("end_turn")), "/message/usage/input_tokens", json!(0));
    let project = Project::new();
    project.write("p/a.jsonl", lines(&[line("msg_a", text(), 2, None)])).write("p/c.jsonl", lines(&[zeroed]));
    project.write("p/b.jsonl", lines(&[line("msg_a", text(), 100, Some("end_turn"))])).write("p/new.jsonl", "");
    project.write("p/b/tool-results/saved.json", super::message().to_string());
    let tally = project.run("tally p --json").exits(0).json();
    assert_eq!(json!([figures(&tally["totals"]), tally["floor"]]), json!([[1, 0, 100, "0.003"], false]));
}

#[test]
fn counts_from_the_start_of_a_response_are_a_floor() {
    let project = Project::new();
    project.write("old.jsonl", lines(&[user(json!("Hi")), line("msg_a", text(), 2, None)]));
    project.run("tally old.jsonl").exits(0).snapshot();
}

#[test]
fn a_torn_line_is_reported_even_before_its_usage() {
    let log = lines(&[user(json!("Hi")), line("msg_a", text(), 2, Some("end_turn"))]) + r#"{"type":"assistant","mess"#;
    super::printed(log).exits(3).snapshot();
}

pub fn printed(mut line: Value) -> Value {
    line.as_object_mut().unwrap().remove("sessionId");
    with(line, "/session_id", json!("s"))
}

fn run_ends(input: u64, output: u64) -> Value {
    let usage = json!({ "claude-sonnet-5-5[1m]": { "inputTokens": input, "outputTokens": output } });
    json!({ "type": "result", "session_id": "s", "uuid": format!("line-{output}"), "modelUsage": usage })
}

#[test]
fn printed_output_takes_its_counts_from_the_result_or_the_events() {
    let [first, second, third] = ["msg_a", "msg_b", "msg_c"].map(|id| printed(line(id, text(), 1, None)));
    let cost = |log: &[Value]| {
        let tally = tally(lines(log)).exits(0).json();
        json!([tally["totals"]["requests"], tally["totals"]["cost_usd"], tally["floor"]])
    };
    let two_turns = [first.clone(), second, run_ends(2000, 301), third, run_ends(3000, 400)];
    assert_eq!(cost(&two_turns), json!([3, "0.01", false]));
    assert_eq!(cost(&[run_ends(3000, 400)]), json!([1, "0.01", false]));
    assert_eq!(cost(&two_turns[..2]), json!([2, "0.00402", true]));

    let event = json!({ "type": "message_delta", "usage": { "output_tokens": 100 } });
    let ends = json!({ "type": "stream_event", "session_id": "s", "event": event });
    assert_eq!(cost(&[first, ends]), json!([1, "0.003", false]));
}

#[test]
fn another_programs_log_with_sessions_is_read_whole() {
    let exchange = json!({ "type": "call", "sessionId": "s", "response": super::message().to_string() });
    let tally = tally(lines(&[json!({ "type": "start", "sessionId": "s" }), exchange])).exits(0).json();
    assert_eq!(json!([tally["files"][0]["format"], tally["totals"]["cost_usd"]]), json!(["exchanges", "0.003"]));
}
