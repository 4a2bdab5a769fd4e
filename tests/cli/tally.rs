//! `callcost tally`, on small recordings in each format.

mod batches;
mod claude_code;
mod grouping;
mod logged_twice;
mod real_logs;
mod traces;
mod what_if;

use std::io::Write;
use std::sync::atomic::{AtomicU64, Ordering};

use base64::Engine;
use rust_decimal::Decimal;
use serde_json::{Value, json};

use crate::support::{Outcome, Project, shared};

const URL: &str = "https://api.anthropic.com/v1/messages";

/// 1,000 tokens in and 100 out, which cost $0.003 on this model.
pub fn reply(content: Value) -> Value {
    static MADE: AtomicU64 = AtomicU64::new(0);
    json!({
        "id": format!("msg_{:024}", MADE.fetch_add(1, Ordering::Relaxed)), "type": "message", "role": "assistant", "model": "claude-sonnet-5-5", "content": content,
        "stop_reason": "end_turn", "usage": { "input_tokens": 1000, "output_tokens": 100 },
    })
}

fn message() -> Value {
    reply(json!([{ "type": "text", "text": "Héllo \"there\"" }]))
}

fn with(mut value: Value, pointer: &str, field: Value) -> Value {
    let (parent, key) = pointer.rsplit_once('/').unwrap();
    value.pointer_mut(parent).unwrap()[key] = field;
    value
}

fn request() -> Value {
    json!({ "model": "claude-sonnet-5-5", "messages": [{ "role": "user", "content": "Hi" }] })
}

fn events() -> Vec<Value> {
    vec![
        json!({ "type": "message_start", "message": with(reply(json!([])), "/usage/output_tokens", json!(1)) }),
        json!({ "type": "content_block_start", "index": 0, "content_block": { "type": "text", "text": "" } }),
        json!({ "type": "content_block_delta", "index": 0, "delta": { "type": "text_delta", "text": "Hi" } }),
        json!({ "type": "message_delta", "delta": { "stop_reason": "end_turn" }, "usage": { "output_tokens": 100 } }),
        json!({ "type": "message_stop" }),
    ]
}

fn stream(events: &[Value]) -> String {
    events.iter().map(|event| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap())).collect()
}

pub fn lines(records: &[Value]) -> String {
    records.iter().map(|record| format!("{record}\n")).collect()
}

fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

/// Brotli's form for bytes that are stored as they are.
fn brotli(bytes: &[u8]) -> Vec<u8> {
    let header = ((bytes.len() as u32 - 1) << 4) | 1 << 20;
    [&header.to_le_bytes()[..3], bytes, &[3]].concat()
}

fn base64(bytes: impl AsRef<[u8]>) -> String {
    base64::engine::general_purpose::STANDARD.encode(bytes)
}

fn vcrpy(url: &str, status: u16, body: &str) -> String {
    let request = json!(request().to_string());
    format!(
        "- request:\n    body: {request}\n    method: POST\n    uri: {url}\n  response:\n    body:\n      \
         string: {body}\n    status: {{ code: {status}, message: OK }}\n"
    )
}

fn har(content: Value, time: i64) -> String {
    let request = json!({ "method": "POST", "url": URL, "postData": { "text": request().to_string() } });
    let response = json!({ "status": 200, "content": content });
    let entry =
        json!({ "startedDateTime": "2026-05-01T10:00:00Z", "time": time, "request": request, "response": response });
    format!("{:#}", json!({ "log": { "entries": [entry] } }))
}

fn tally(content: impl AsRef<[u8]>) -> Outcome {
    Project::new().write("recording", content).run("tally recording --json")
}

/// What the terminal shows of a recording.
fn printed(content: impl AsRef<[u8]>) -> Outcome {
    Project::new().write("recording", content).run("tally recording")
}

fn totals(content: impl AsRef<[u8]>) -> Value {
    tally(content).exits(0).json()["totals"].take()
}

#[test]
fn every_format_gives_the_same_bill() {
    let (json, sse) = (message().to_string(), stream(&events()));
    let cassette =
        |body: String| format!("interactions:\n{}version: 1\n", vcrpy(&format!("{URL}?beta=true"), 200, &body));
    let binary = |bytes: Vec<u8>| cassette(format!("!!binary |\n        {}", base64(bytes)));
    let ruby = |body: String| {
        format!(
            "---\nhttp_interactions:\n- request:\n    method: post\n    uri: {URL}\n  response:\n    status:\n      \
             code: 200\n    body:\n      encoding: ASCII-8BIT\n      {body}\n"
        )
    };
    let (first, second) = sse.split_at(70);
    let chunked = format!("{:x}\r\n{first}\r\n{:x}\r\n{second}\r\n0\r\n\r\n", first.len(), second.len());
    let hex = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>();
    let pieces: Vec<String> = gzip(&json).chunks(50).map(hex).collect();
    let utf16: Vec<u8> = format!("\u{feff}{json}\r\n").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let parallel = format!(
        "requests:\n- {{ method: POST, uri: '{URL}', body: !!binary {} }}\nresponses:\n- body:\n    string: !!binary {}\n",
        base64(request().to_string()),
        base64(&sse)
    );
    let parsed = "interactions:\n- request: { method: POST, uri: 'https://gateway.example.com/claude' }\n  response:\n    \
        parsed_body:\n      content: []\n      model: claude-sonnet-5-5\n      type: message\n      container: null\n      \
        usage:\n        input_tokens: 1000\n        output_tokens: 100\n";
    let mock = format!(
        "when: {{ path: /v1/models, method: GET }}\nthen: {{ status: 200 }}\n---\nwhen: {{ path: /v1/messages }}\nthen:\n  body: {}\n",
        json!(json)
    );
    let forms: Vec<(&str, Vec<u8>)> = vec![
        ("vcrpy", cassette(json!(json).to_string()).into()),
        ("vcrpy", cassette(json!(sse.replace('\n', "\r\n")).to_string()).replace('\n', "\r\n").into()),
        ("vcrpy", cassette(json!(chunked).to_string()).into()),
        ("vcrpy", binary(gzip(&json)).into()),
        ("vcrpy", binary(brotli(json.as_bytes())).into()),
        ("vcrpy", binary(zstd::encode_all(sse.as_bytes(), 1).unwrap()).into()),
        ("vcrpy", gzip(parallel)),
        ("vcrpy", parsed.into()),
        ("VCR", ruby(format!("string: !binary |-\n        {}", base64(&json))).into()),
        ("VCR", ruby(format!("base64_string: {}", base64(gzip(&json)))).into()),
        ("HAR", har(json!({ "text": sse }), -1).into()),
        ("HAR", har(json!({ "encoding": "base64", "text": json!([base64(gzip(&json))]).to_string() }), 0).into()),
        ("httpmock", mock.into()),
        (
            "nock",
            json!([{ "scope": "https://api.anthropic.com", "path": "/v1/messages", "response": pieces }])
                .to_string()
                .into(),
        ),
        ("exchanges", gzip(lines(&[json!({ "request": request(), "response": message() })]))),
        ("exchanges", lines(&[json!({ "request": { "body": request() }, "response": { "body": events() } })]).into()),
        ("responses", format!("\u{feff}\n{:#}", message()).into()),
        ("responses", format!("HTTP/2 200\r\ncontent-type: application/json\r\n\r\n{json}").into()),
        ("responses", utf16),
        ("event stream", sse.trim_end().into()),
        ("event stream", sse.replace("\n\n", "\n").into()),
        ("event stream", sse.replace('\n', "\r").into()),
        ("events", lines(&events()).into()),
        ("events", format!("{:#}", json!(events())).into()),
    ];
    let project = Project::new();
    for (index, (_, bytes)) in forms.iter().enumerate() {
        project.write(&format!("in/{index:02}.json"), bytes);
    }
    let tally = project.run("tally in --json").exits(0).json();
    for (index, (format, _)) in forms.iter().enumerate() {
        let (file, totals) = (&tally["files"][index], &tally["files"][index]["totals"]);
        let got = json!([
            file["format"],
            totals["requests"],
            totals["output_tokens"],
            totals["cost_usd"],
            totals["latency_ms"]
        ]);
        assert_eq!(got, json!([format, 1, 100, "0.003", null]), "{}", file["path"]);
    }
}

#[test]
fn only_answered_messages_requests_are_billed() {
    let body = |value: Value| json!(value.to_string()).to_string();
    let other = json!({ "object": "response", "model": "llama", "usage": { "input_tokens": 5, "output_tokens": 5 }, "output": [] });
    let cassette = [
        vcrpy(&format!("{URL}/count_tokens"), 200, &body(json!({ "input_tokens": 9 }))),
        vcrpy("https://other.example.com/v1/responses", 200, &body(other)),
        vcrpy(URL, 529, "overloaded"),
        vcrpy(URL, 200, &json!(stream(&events()[..3])).to_string()),
        vcrpy("http://localhost:4000/anthropic/v1/messages", 200, &body(message())),
    ];
    let cassette = format!("interactions:\n{}", cassette.concat());
    printed(&cassette).exits(0).snapshot();
    let totals = totals(cassette);
    let got = ["requests", "failed_attempts", "possibly_billed_attempts", "cost_usd"].map(|key| &totals[key]);
    assert_eq!(json!(got), json!([1, 2, 1, "0.003"]));
}

#[test]
fn a_request_that_the_browser_gave_up_on_is_not_free() {
    let aborted = har(json!({ "size": 0 }), 900).replace("\"status\": 200", "\"status\": 0");
    printed(&aborted).exits(3).snapshot();
    let tally = tally(aborted).exits(3).json();
    for totals in [&tally["totals"], &tally["files"][0]["totals"]] {
        assert_eq!(json!([totals["possibly_billed_attempts"], totals["cost_usd"]]), json!([1, null]));
    }
}

#[test]
fn requests_that_are_priced_together_cost_what_each_does_alone() {
    // Over 100,000 tokens, this model costs five times as much. No two of the short ones may pass for a long one.
    let sized =
        |tokens: u64| with(with(message(), "/model", json!("claude-haiku-5-5")), "/usage/input_tokens", json!(tokens));
    let log = [60_000, 150_000, 70_000, 100_000, 100_001, 80_000].map(sized);
    let cost = |log: &[Value]| totals(lines(log))["cost_usd"].as_str().unwrap().parse::<Decimal>().unwrap();
    assert_eq!(cost(&log), log.chunks(1).map(cost).sum());
    assert!(cost(&log[4..5]) > cost(&log[3..4]) * Decimal::from(4));
}

#[test]
fn a_stream_that_stops_before_its_final_counts_has_no_known_cost() {
    let mut events = events();
    assert_eq!(totals(stream(&events[..4]))["cost_usd"], "0.003");
    events[3].as_object_mut().unwrap().remove("usage");
    let totals = tally(stream(&events[..4])).exits(3).json()["totals"].take();
    assert_eq!(json!([totals["possibly_billed_attempts"], totals["cost_usd"]]), json!([1, null]));
}

#[test]
fn batch_results_cost_half() {
    let results = [
        json!({ "custom_id": "a", "result": { "type": "succeeded", "message": message() } }),
        json!({ "custom_id": "b", "result": { "type": "expired" } }),
    ];
    assert_eq!(totals(lines(&results))["cost_usd"], "0.0015");
}

#[test]
fn an_advisor_is_priced_and_listed_as_its_own_model() {
    let pass = json!({ "type": "message", "input_tokens": 1000, "output_tokens": 100 });
    let advice = with(pass.clone(), "/model", json!("claude-opus-5-5"));
    let tally = tally(with(message(), "/usage/iterations", json!([pass, advice, pass])).to_string()).exits(0).json();
    let row = |totals: &Value| json!([totals["requests"], totals["passes"], totals["cost_usd"]]);
    assert_eq!(row(&tally["models"][0]["totals"]), json!([0, 1, "0.006"]));
    assert_eq!(row(&tally["models"][1]["totals"]), json!([1, 2, "0.006"]));
    assert_eq!(row(&tally["totals"]), json!([1, 3, "0.012"]));
}

fn script_starts(script: &str, container: &str) -> Value {
    let start = json!([{ "type": "server_tool_use", "id": script, "name": "code_execution", "input": {} }]);
    with(reply(start), "/container", json!({ "id": container }))
}

fn script_ends(script: &str) -> Value {
    reply(json!([{ "type": "code_execution_tool_result", "tool_use_id": script, "content": {} }]))
}

#[test]
fn a_container_is_billed_once_and_unnamed_ones_stay_apart() {
    let log = [script_starts("s1", "c1"), script_ends("s2"), script_ends("s1"), script_ends("s3")];
    let totals = totals(lines(&log));
    assert_eq!(json!([totals["containers"], totals["billed_container_minutes"]]), json!([3, 15]));
}

#[test]
fn timing_gives_latency_and_a_container_its_span() {
    let at = |time: &str, response| json!({ "timestamp": time, "duration_ms": 30_000, "response": response });
    let log = [at("2026-05-01T10:00:00Z", script_starts("s", "c")), at("2026-05-01T10:11:30Z", script_ends("s"))];
    let timed = totals(lines(&log));
    assert_eq!(json!([timed["latency_ms"], timed["billed_container_minutes"]]), json!([60_000, 12]));

    assert_eq!(totals(har(json!({ "text": message().to_string() }), 1250))["latency_ms"], 1250);
    let body = json!(message().to_string());
    let go = format!(
        "interactions:\n- request: {{ url: '{URL}' }}\n  response: {{ body: {body}, code: 200, duration: 1m2.5s }}"
    );
    assert_eq!(totals(go)["latency_ms"], 62_500);
}

#[test]
fn a_newer_web_tool_in_the_request_waives_the_container() {
    let request = with(request(), "/tools", json!([{ "type": "web_search_20260209", "name": "web_search" }]));
    let totals = totals(lines(&[json!({ "request": request.to_string(), "response": script_starts("s", "c") })]));
    assert_eq!(json!([totals["containers"], totals["container_cost_usd"]]), json!([1, "0"]));
}

#[test]
fn what_cannot_be_read_is_named_and_the_rest_is_counted() {
    let project = Project::new();
    let torn = format!(
        "{}{{\"type\":\"mess\n{}",
        lines(&(0..2000).map(|_| message()).collect::<Vec<_>>()),
        lines(&[message()])
    );
    project.write("in/log.jsonl", torn).write("in/bad.yaml", "interactions: [\n").write("in/README.md", "# Notes: [\n");
    project.write("in/free.json", with(message(), "/usage", json!({})).to_string());
    let outcome = project.run("tally in in/log.jsonl --json").exits(3);
    project.run("tally in in/log.jsonl").exits(3).snapshot();
    assert_eq!(outcome.json()["totals"]["requests"], 2001);
    assert_eq!(outcome.json()["unreadable"].as_array().unwrap().len(), 3);
}

#[test]
fn stray_text_after_a_document_is_reported_at_its_own_line() {
    let tally = tally("{\n\"a\": 1\n}\n\nstray\n").exits(3).json();
    assert_eq!(tally["unreadable"][0]["reason"], "line 5: this is not valid JSON");
}

#[test]
fn a_compressed_log_that_is_cut_short_counts_its_whole_lines() {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(lines(&[message(), message(), message()]).as_bytes()).unwrap();
    encoder.write_all(br#"{"type":"mess"#).unwrap();
    encoder.flush().unwrap();
    printed(encoder.get_ref()).exits(3).snapshot();
    let tally = tally(encoder.get_ref()).exits(3).json();
    assert_eq!(json!([tally["totals"]["requests"], tally["totals"]["cost_usd"]]), json!([3, "0.009"]));
}

#[test]
fn half_an_emoji_is_read_as_the_replacement_character() {
    let call = ("get-invoices", json!({ "name": "HALF" }), "paid HALF".to_owned());
    let log = lines(&conversation(settings(), "Find HALF", &[vec![call]])).replace("HALF", r"\ud83d");
    let project = Project::new();
    assert_eq!(project.write("log.jsonl", log).run("tally log.jsonl --json").exits(0).json()["totals"]["requests"], 2);
    project.run("init demo --from log.jsonl").exits(0);
    let call: Value = project.read("demo/scenarios/log/results.jsonl").parse().unwrap();
    assert_eq!(json!([call["input"]["name"], call["result"]]), json!(["\u{fffd}", "paid \u{fffd}"]));
}

#[test]
fn no_traffic_is_never_a_bill_of_nothing() {
    let project = Project::new();
    project.write("in/package.json", "{}").write("cut.json", "{\"log\": ");
    project.run("tally in").exits(2).snapshot();
    assert_eq!(project.run("tally cut.json --json").exits(3).json()["totals"]["cost_usd"], Value::Null);
    project.run("tally missing.har").exits(2).snapshot();
}

#[test]
fn an_unknown_model_is_unpriced_until_a_price_is_given() {
    let project = Project::new();
    project.write("r.json", with(message(), "/model", json!("team-model")).to_string());
    project.run("tally r.json").exits(1).snapshot();
    let totals = project.run("tally r.json --json").exits(1).json()["totals"].take();
    assert_eq!(json!([totals["input_tokens"], totals["cost_usd"]]), json!([1000, null]));
    project.write("prices.yaml", "models: { team-model: { like: claude-sonnet-5-5 } }");
    project.run("tally r.json --prices prices.yaml --out out").exits(0).snapshot();
    assert!(project.read("out/tally.csv").contains("0.003") && project.read("out/index.html").contains("team-model"));
}

#[test]
fn input_past_a_limit_is_refused() {
    let aliases: String =
        (1..12).map(|level| format!("a{level}: &a{level} [{}]\n", format!("*a{},", level - 1).repeat(9))).collect();
    printed(format!("a0: &a0 laugh\n{aliases}")).exits(3).snapshot();
    printed(format!("{{\"a\":{}", "[".repeat(10_000))).exits(3).snapshot();
    let bomb = zstd::encode_all(&vec![b' '; 20 << 20][..], 1).unwrap();
    printed(&bomb).exits(3).snapshot();
    printed(har(json!({ "text": base64(&bomb) }), 1)).exits(3).snapshot();
}

#[test]
fn a_fixture_adds_up_to_its_run_and_says_that_it_is_simulated() {
    let project = Project::new();
    project.run("init").exits(0);
    let run = project.run("run . --simulate --record --json").exits(0).json();
    let tally = project.run("tally fixtures --json").exits(0).json();
    assert_eq!(tally["totals"], run["totals"]);
    let overlapping = project.run("tally fixtures/stock-check/simulated/reorder fixtures --json").exits(0).json();
    assert_eq!(overlapping["totals"], run["totals"]);
    assert_eq!(tally["simulated"], true);
    let outcome = project.run("tally fixtures/stock-check/simulated/reorder/direct").exits(0);
    assert!(outcome.stdout.to_lowercase().contains("simulated"));
}

#[test]
#[ignore = "needs the public recordings"]
fn real_recordings_add_up_to_their_reference_figures() {
    let raw = shared().join("traffic/raw");
    let project = Project::new();
    let tally = Outcome::of(project.command("tally --json").arg(&raw)).exits(0).json();
    let files = tally["files"].as_array().unwrap();
    let mut expected = csv::Reader::from_path(shared().join("traffic/expected.csv")).unwrap();
    let (columns, mut rows, mut misses) = (expected.headers().unwrap().clone(), 0, Vec::new());
    for row in expected.records().map(Result::unwrap) {
        let file = files.iter().find(|file| file["path"] == raw.join(&row[0]).to_str().unwrap()).expect(&row[0]);
        // The reference counts Claude alone, and a few files hold requests to OpenAI too.
        let mut parts = vec![file.clone()];
        if file["totals"]["requests"]
            != row[columns.iter().position(|name| name == "requests").unwrap()].parse::<u64>().unwrap()
        {
            let alone = Outcome::of(project.command("tally --json").arg(raw.join(&row[0]))).json();
            parts = alone["models"].as_array().unwrap().clone();
            parts.retain(|part| part["model"].as_str().unwrap().starts_with("claude"));
        }
        for (column, wanted) in columns.iter().zip(&row).skip(2).filter(|(_, wanted)| !wanted.is_empty()) {
            let figure = |part: &Value| part["totals"][column].to_string().trim_matches('"').parse::<Decimal>().ok();
            let got: Option<Decimal> = parts.iter().map(figure).sum();
            if got != Some(wanted.parse().unwrap()) {
                misses.push(format!("{}: {column} is {got:?}, not {wanted}", &row[0]));
            }
        }
        rows += 1;
    }
    assert_eq!(misses, [""; 0]);
    assert_eq!(rows, files.len());
}

/// The exchanges of a direct conversation that makes these batches of (tool, input, result) and answers.
/// Its usage follows its size, at four bytes a token.
pub fn conversation(mut request: Value, prompt: &str, batches: &[Vec<(&str, Value, String)>]) -> Vec<Value> {
    let mut messages = vec![json!({ "role": "user", "content": prompt })];
    let mut exchanges = Vec::new();
    for (step, batch) in batches.iter().chain([&Vec::new()]).enumerate() {
        let id = |index: usize| format!("toolu_{}_{step}_{index}", xxhash_rust::xxh3::xxh3_64(prompt.as_bytes()));
        let call = |(index, (name, input, _)): (usize, &(&str, Value, String))| json!({ "type": "tool_use", "id": id(index), "name": name, "input": input });
        let answer = || json!([{ "type": "text", "text": "Nothing is overdue." }]);
        let content = if batch.is_empty() { answer() } else { batch.iter().enumerate().map(call).collect() };
        request["messages"] = json!(messages);
        let response = with(reply(content.clone()), "/usage/input_tokens", json!(300 + request.to_string().len() / 4));
        exchanges.push(json!({ "request": request, "response": with(response, "/model", request["model"].clone()) }));
        let result = |(index, (_, _, text)): (usize, &(&str, Value, String))| json!({ "type": "tool_result", "tool_use_id": id(index), "content": text });
        let results: Vec<Value> = batch.iter().enumerate().map(result).collect();
        messages.extend([
            json!({ "role": "assistant", "content": content }),
            json!({ "role": "user", "content": results }),
        ]);
    }
    exchanges
}

/// A request's settings, with one tool.
pub fn settings() -> Value {
    let tool = json!({ "name": "get-invoices", "description": "Returns JSON {id, due}.", "input_schema": { "type": "object" } });
    json!({ "model": "claude-sonnet-5-5", "system": "You chase invoices.", "tools": [tool] })
}
