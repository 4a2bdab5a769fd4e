//! `tally` on the traffic of OpenAI, Bedrock and Vertex.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::support::{Project, shared};

const M: u64 = 1_000_000;

fn totals(log: impl AsRef<[u8]>, flags: &str) -> Value {
    Project::new().write("log.json", log).run(&format!("tally log.json --json {flags}")).exits(0).json()["totals"]
        .take()
}

fn exchange(url: &str, body: Value) -> String {
    json!({ "request": { "method": "POST", "url": url }, "response": { "status": 200, "body": body } }).to_string()
}

fn response(model: &str, tier: &str, usage: Value, output: Value) -> Value {
    json!({
        "id": "resp_1", "object": "response", "status": "completed", "model": model, "service_tier": tier,
        "output": output, "usage": usage,
    })
}

fn claude(id: &str) -> Value {
    json!({
        "id": id, "type": "message", "role": "assistant", "model": "claude-sonnet-5-5", "content": [],
        "stop_reason": "end_turn", "usage": { "input_tokens": M, "output_tokens": 0 },
    })
}

fn frames(events: &[(&str, Value)]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (kind, payload) in events {
        let header = [&b"\x0b:event-type\x07\0"[..], &[kind.len() as u8], kind.as_bytes()].concat();
        let payload = payload.to_string();
        let mut frame =
            [16 + header.len() + payload.len(), header.len()].map(|size| (size as u32).to_be_bytes()).concat();
        for part in [[&header[..], payload.as_bytes()].concat(), Vec::new()] {
            let mut crc = flate2::Crc::new();
            crc.update(&frame);
            frame.extend(crc.sum().to_be_bytes().into_iter().chain(part));
        }
        bytes.extend(frame);
    }
    bytes
}

#[test]
fn openai_is_priced_by_tier_length_and_region() {
    let details = json!({
        "cached_tokens": 100_000, "cache_write_tokens": 40_000, "cache_write_tokens_details": { "ttl_12h_tokens": 20_000 },
    });
    let cached = json!({ "input_tokens": 200_000, "input_tokens_details": details, "output_tokens": 10_000 });
    let long = json!({ "input_tokens": 300_000, "output_tokens": 10_000 });
    let cases = [
        ("api", "default", &cached, "0.39"),
        ("api", "flex", &cached, "0.195"),
        ("api", "priority", &cached, "0.78"),
        ("eu.api", "default", &cached, "0.429"),
        ("api", "default", &long, "1.35"),
    ];
    for (host, tier, usage, cost) in cases {
        let body = response("gpt-6-sol-2026-09-01", tier, usage.clone(), json!([]));
        assert_eq!(
            totals(exchange(&format!("https://{host}.openai.com/v1/responses"), body), "")["cost_usd"],
            cost,
            "{host} {tier}"
        );
    }
}

#[test]
fn a_line_of_a_batch_is_half_price() {
    let body = response("gpt-6-sol", "default", json!({ "input_tokens": 1000, "output_tokens": 0 }), json!([]));
    let line = json!({ "id": "batch_req_1", "custom_id": "a", "response": { "status_code": 200, "body": body } });
    assert_eq!(totals(line.to_string(), "")["cost_usd"], "0.001");
}

#[test]
fn a_streamed_program_is_a_script_with_no_container() {
    let output = json!([
        { "type": "program", "id": "cm_1", "call_id": "p", "code": "1" },
        { "type": "function_call", "call_id": "c", "name": "f", "arguments": "{}", "caller": { "type": "program", "caller_id": "p" } },
    ]);
    let done = response("gpt-6-luna", "default", json!({ "input_tokens": 1000, "output_tokens": 100 }), output);
    let events = [json!({ "type": "response.created" }), json!({ "type": "response.completed", "response": done })];
    let totals = totals(events.map(|event| format!("data: {event}\n\n")).concat(), "");
    let counted = json!([totals["scripts"], totals["code_calls"], totals["containers"], totals["cost_usd"]]);
    assert_eq!(counted, json!([1, 1, 0, "0.00015"]));
}

#[test]
fn a_chat_stream_without_usage_has_an_unknown_cost() {
    let chunk = |choices: Value, usage: Value| json!({ "id": "c1", "object": "chat.completion.chunk", "model": "gpt-4.1", "choices": choices, "usage": usage });
    let call = json!({ "tool_calls": [{ "index": 0, "id": "t", "function": { "name": "f" } }] });
    let last = chunk(json!([{ "index": 0, "delta": call, "finish_reason": "tool_calls" }]), Value::Null);
    let usage = chunk(json!([]), json!({ "prompt_tokens": 1000, "completion_tokens": 100 }));
    for (stream, cost) in [(format!("{last}\n{usage}\n"), json!("0.0028")), (format!("{last}\n"), Value::Null)] {
        let totals = totals(stream, "");
        assert_eq!(json!([totals["passes"], totals["direct_calls"], totals["cost_usd"]]), json!([1, 1, cost]));
    }
}

#[test]
fn a_cloud_route_that_is_not_global_costs_more() {
    let bedrock = |region: &str, id: &str| format!("https://bedrock-runtime.{region}.amazonaws.com/model/{id}/invoke");
    let vertex = |location: &str| {
        format!(
            "https://aiplatform.googleapis.com/v1/projects/p/locations/{location}/publishers/anthropic/models/m:rawPredict"
        )
    };
    let cases = [
        (bedrock("us-east-1", "global.anthropic.claude-sonnet-5-5"), "2"),
        (bedrock("eu-west-1", "eu.anthropic.claude-sonnet-5-5"), "2.2"),
        (bedrock("us-gov-west-1", "anthropic.claude-sonnet-5-5"), "2.4"),
        (bedrock("us-east-1", "us.anthropic.claude-sonnet-4-20250514-v1%3A0"), "3"),
        (vertex("global"), "2"),
        (vertex("europe-west1"), "2.2"),
    ];
    for (url, cost) in cases {
        assert_eq!(totals(exchange(&url, claude("msg_bdrk_1")), "")["cost_usd"], cost, "{url}");
    }
    let costs = ["", "--region global", "--region us"]
        .map(|flags| totals(claude("msg_vrtx_1").to_string(), flags)["cost_usd"].take());
    assert_eq!(json!(costs), json!([null, "2", "2.2"]));
}

#[test]
fn both_of_bedrocks_binary_streams_are_read() {
    let chunk = |event: Value| ("chunk", json!({ "bytes": BASE64_STANDARD.encode(event.to_string()) }));
    let invoke = frames(&[
        chunk(json!({ "type": "message_start", "message": claude("msg_bdrk_1") })),
        chunk(
            json!({ "type": "message_delta", "delta": { "stop_reason": "end_turn" }, "usage": { "output_tokens": M } }),
        ),
        chunk(json!({ "type": "message_stop" })),
    ]);
    let usage = json!({
        "inputTokens": M, "outputTokens": 0, "cacheWriteInputTokens": M, "cacheDetails": [{ "ttl": "1h", "inputTokens": M }],
    });
    let converse = frames(&[("messageStart", json!({})), ("metadata", json!({ "usage": usage }))]);
    assert_eq!(totals(&invoke, "--region global")["cost_usd"], "12");
    for (action, body, cost) in [("invoke-with-response-stream", invoke, "12"), ("converse-stream", converse, "6")] {
        let url = format!(
            "https://bedrock-runtime.us-east-1.amazonaws.com/model/global.anthropic.claude-sonnet-5-5/{action}"
        );
        assert_eq!(totals(exchange(&url, BASE64_STANDARD.encode(body).into()), "")["cost_usd"], cost);
    }
}

#[test]
#[ignore = "needs shared/providers"]
fn every_recording_of_another_provider_gives_its_expected_figures() {
    let folder = shared().join("providers/traffic");
    let tally = Project::new().run(&format!("tally {} --json", folder.display())).json();
    assert_eq!(json!([tally["unreadable"], tally["unpriced"]]), json!([[], []]));
    let mut expected = csv::Reader::from_path(folder.join("expected.csv")).unwrap();
    let (columns, mut rows, mut misses) = (expected.headers().unwrap().clone(), 0, Vec::new());
    for row in expected.records().map(Result::unwrap) {
        let path = folder.join(row[0].replace('/', "__")).join(&row[2]);
        let file = tally["files"].as_array().unwrap().iter().find(|file| file["path"] == path.to_str().unwrap());
        // The list leaves passes open where a hosted tool ran. An empty cost must be unknown here too.
        for (column, wanted) in columns.iter().zip(&row).skip(3).filter(|pair| *pair != ("passes", "")) {
            let got = file.map_or("absent".to_owned(), |file| file["totals"][column].to_string());
            let number = |text: &str| text.trim_matches('"').parse::<rust_decimal::Decimal>().ok();
            if file.is_none() || number(&got) != number(wanted) {
                misses.push(format!("{}: {column} is {got}, not {wanted}", &row[2]));
            }
        }
        rows += 1;
    }
    assert_eq!((rows, misses), (93, Vec::new()));
}
