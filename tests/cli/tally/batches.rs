//! Logs that are long enough to be read in batches, on several cores.

use serde_json::{Value, json};

use super::claude_code::{call, line, printed, text, user};
use super::traces::{by_a_library, by_the_sdk, langsmith, litellm};
use super::{events, lines, message, reply, request, script_ends, script_starts, tally};

fn exchange() -> Value {
    json!({ "request": request(), "response": message() })
}

/// Gives each record a batch of its own, by blanks at the end of its line.
fn spread_out(records: &[Value]) -> String {
    records.iter().map(|record| format!("{record}{}\n", " ".repeat(530_000))).collect()
}

#[test]
fn where_a_batch_ends_changes_no_figure() {
    let twice = message();
    let refused = json!({ "request": request(), "response": { "status": 529, "body": { "type": "error" } } });
    let blocks = [line("msg_a", call("a"), 1, None), line("msg_a", text(), 9, Some("end_turn"))];
    let logs = [
        ("records that stand alone", vec![twice.clone(), litellm(0), langsmith(1), refused, twice, json!({ "a": 1 })]),
        ("a container", vec![script_starts("s1", "c1"), exchange(), script_ends("s1"), script_ends("s2")]),
        ("a stream's events", [events(), vec![exchange()]].concat()),
        ("spans of one request", vec![by_the_sdk(), exchange(), by_a_library()]),
        ("a transcript", [&blocks[..], &[json!({ "type": "progress" }), exchange()]].concat()),
        ("damage", vec![exchange(), json!(7), exchange(), json!("torn")]),
    ];
    for (what, records) in logs {
        let log = [vec![exchange(), exchange(), exchange()], records].concat();
        assert_eq!(tally(spread_out(&log)).json(), tally(lines(&log)).json(), "{what}");
    }
}

#[test]
fn output_that_follows_a_transcript_has_all_its_lines_read() {
    let mut log = vec![user(json!("Hi")), line("msg_a", text(), 2, Some("end_turn")), user(json!("More"))];
    let totals = json!({ "claude-sonnet-5-5": { "inputTokens": 3000, "outputTokens": 400 } });
    log.extend([
        printed(line("msg_b", text(), 1, None)),
        json!({ "type": "result", "session_id": "s", "modelUsage": totals }),
    ]);
    assert_eq!(tally(spread_out(&log)).exits(0).json()["totals"]["output_tokens"], 400);
}

#[test]
fn no_line_is_lost_and_all_are_numbered() {
    let long = |size: usize| reply(json!([{ "type": "text", "text": "x".repeat(size) }]));
    let log: Vec<Value> = (0..60).map(|index| long(if index == 30 { 1_200_000 } else { 40_000 })).collect();
    let tally = tally(lines(&log) + "{\"type\":").exits(3).json();
    assert_eq!(tally["totals"]["requests"], 60);
    assert_eq!(
        tally["unreadable"][0]["reason"],
        "line 61: the JSON stops before its end (only this record is left out)"
    );
}
