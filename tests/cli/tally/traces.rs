//! OpenTelemetry spans, LiteLLM's payloads and LangSmith's runs. Each holds the same conversation.

use serde_json::{Value, json};

use super::{lines, tally, with};
use crate::support::Project;

/// Each request has 100 uncached tokens, 400 written for an hour, 1,000 read and 50 out, which cost $0.0024.
const TWO_REQUESTS_USD: &str = "0.0048";
const MODEL: &str = "claude-sonnet-5-5";
const RESULT: &str = "The parcel left the depot on Monday.";

fn schema() -> Value {
    json!({ "type": "object", "properties": { "parcel": { "type": "integer" } } })
}

fn span(step: u64, attributes: Value) -> Value {
    let typed = |(key, value): (&String, &Value)| match value {
        Value::Number(count) => json!({ "key": key, "value": { "intValue": count.to_string() } }),
        Value::String(text) => json!({ "key": key, "value": { "stringValue": text } }),
        other => json!({ "key": key, "value": { "stringValue": other.to_string() } }),
    };
    let start = 1_777_629_600_000_000_000 + step * 1_000_000_000;
    json!({
        "traceId": "t", "spanId": format!("s{step}"), "startTimeUnixNano": start.to_string(),
        "endTimeUnixNano": (start + 500_000_000).to_string(),
        "attributes": attributes.as_object().unwrap().iter().map(typed).collect::<Vec<_>>(),
    })
}

fn export(scope: &str, spans: &[Value]) -> Value {
    json!({ "resourceSpans": [{ "scopeSpans": [{ "scope": { "name": scope }, "spans": spans }] }] })
}

fn counts(step: u64) -> Value {
    json!({
        "gen_ai.operation.name": "chat", "gen_ai.provider.name": "anthropic", "gen_ai.request.model": MODEL,
        "gen_ai.response.id": format!("msg_{step}"), "gen_ai.usage.input_tokens": 1500, "gen_ai.usage.output_tokens": 50,
        "gen_ai.usage.cache_read.input_tokens": 1000, "gen_ai.usage.cache_write.input_tokens": 400,
    })
}

pub fn by_the_sdk() -> Value {
    let split = |step| with(counts(step), "/anthropic.usage.cache_creation.ephemeral_1h_input_tokens", json!(400));
    export("com.anthropic.sdk.python", &[0, 1].map(|step| span(step, split(step))))
}

/// Its output counts are too high, and it cannot tell how long the cache lives.
pub fn by_a_library() -> Value {
    let messages = [
        json!({ "role": "user", "parts": [{ "type": "text", "content": "Where is parcel 7?" }] }),
        json!({ "role": "assistant", "parts": [{ "type": "tool_call", "id": "c", "name": "track", "arguments": { "parcel": 7 } }] }),
        json!({ "role": "tool", "parts": [{ "type": "tool_call_response", "id": "c", "response": RESULT }] }),
        json!({ "role": "assistant", "parts": [{ "type": "text", "content": "On its way." }] }),
    ];
    let chat = |step: usize| {
        let mut attributes = with(counts(step as u64), "/gen_ai.usage.output_tokens", json!(55));
        attributes["gen_ai.tool.definitions"] =
            json!([{ "type": "function", "name": "track", "parameters": schema() }]);
        attributes["gen_ai.input.messages"] = json!(messages[..=2 * step]);
        attributes["gen_ai.output.messages"] = json!([messages[2 * step + 1]]);
        span(step as u64, attributes)
    };
    let agent = with(counts(9), "/gen_ai.operation.name", json!("invoke_agent"));
    export("a.library", &[chat(1), chat(0), span(0, agent)])
}

fn chat_messages() -> [Value; 5] {
    let call =
        json!({ "id": "c", "type": "function", "function": { "name": "track", "arguments": "{\"parcel\": 7}" } });
    [
        json!({ "role": "system", "content": "Be brief." }),
        json!({ "role": "user", "content": "Where is parcel 7?" }),
        json!({ "role": "assistant", "content": null, "tool_calls": [call] }),
        json!({ "role": "tool", "tool_call_id": "c", "content": RESULT }),
        json!({ "role": "assistant", "content": "On its way." }),
    ]
}

pub fn litellm(step: usize) -> Value {
    let messages = chat_messages();
    let usage = json!({
        "prompt_tokens": 1500, "completion_tokens": 50, "cache_creation_input_tokens": 400, "cache_read_input_tokens": 1000,
        "prompt_tokens_details": { "cache_creation_token_details": { "ephemeral_1h_input_tokens": 400 } },
    });
    json!({
        "call_type": "acompletion", "status": "success", "custom_llm_provider": "anthropic", "model": MODEL,
        "startTime": 1_777_629_600.5 + step as f64, "endTime": 1_777_629_601.0 + step as f64,
        "messages": messages[..2 * step + 2],
        "model_parameters": { "tools": [{ "type": "function", "function": { "name": "track", "parameters": schema() } }] },
        "response": { "id": format!("chatcmpl-{step}"), "choices": [{ "message": messages[2 * step + 2] }], "usage": usage },
    })
}

pub fn langsmith(step: usize) -> Value {
    let messages = chat_messages();
    let details = json!({ "cache_read": 1000, "ephemeral_1h_input_tokens": 400 });
    let usage = json!({ "input_tokens": 1500, "output_tokens": 50, "input_token_details": details });
    json!({
        "id": format!("run-{step}"), "run_type": "llm", "start_time": format!("2026-05-01T10:00:0{step}"),
        "extra": { "metadata": { "ls_provider": "anthropic", "ls_model_name": MODEL } },
        "inputs": { "messages": messages[..2 * step + 2], "tools": [{ "name": "track", "input_schema": schema() }] },
        "outputs": with(messages[2 * step + 2].clone(), "/usage_metadata", usage),
    })
}

/// The same run, as LangChain's own callbacks write it.
fn langchain(step: usize) -> Value {
    let mut run = langsmith(step);
    let wrap = |message: &Value| json!({ "lc": 1, "type": "constructor", "kwargs": message });
    let history: Vec<Value> = run["inputs"]["messages"].as_array().unwrap().iter().map(wrap).collect();
    run["extra"]["invocation_params"] = json!({ "tools": run["inputs"]["tools"] });
    run["inputs"] = json!({ "messages": [history] });
    run["outputs"] = json!({ "generations": [[{ "message": wrap(&run["outputs"]) }]] });
    run
}

#[test]
fn every_kind_of_trace_gives_the_same_bill_and_the_same_conversation() {
    let chain = with(langsmith(0), "/run_type", json!("chain"));
    let cached = with(litellm(1), "/cache_hit", json!(true));
    let logs = [
        ("OTLP", lines(&[by_the_sdk(), by_a_library()])),
        ("LiteLLM", lines(&[litellm(0), litellm(1), with(cached, "/response/id", json!("other"))])),
        ("LangSmith", lines(&[langsmith(1), langsmith(0), chain])),
        ("LangSmith", format!("{:#}", json!([langchain(0), langchain(1)]))),
    ];
    for (format, log) in logs {
        let project = Project::new();
        let tally = project.write("log.json", log).run("tally log.json --json").exits(0).json();
        let got = ["requests", "tool_calls", "input_tokens", "cost_usd"].map(|key| &tally["totals"][key]);
        assert_eq!(json!([tally["files"][0]["format"], got]), json!([format, [2, 1, 200, TWO_REQUESTS_USD]]));
        project.run("init demo --from log.json").exits(0);
        let call: Value = project.read("demo/scenarios/log/results.jsonl").parse().unwrap();
        assert_eq!(
            json!([call["tool"], call["input"], call["result"]]),
            json!(["track", { "parcel": 7 }, RESULT]),
            "{format}"
        );
        let tools: Value = project.read("demo/scenarios/log/tools.json").parse().unwrap();
        assert_eq!(tools, json!([{ "name": "track", "input_schema": schema() }]), "{format}");
    }
}

/// 500 uncached tokens at $2.50 a million, 1,000 read at $1.25 and 50 out at $10.
#[test]
fn a_trace_of_an_openai_model_costs_what_its_response_does() {
    let chat =
        json!({ "prompt_tokens": 1500, "completion_tokens": 50, "prompt_tokens_details": { "cached_tokens": 1000 } });
    let responses =
        json!({ "input_tokens": 1500, "output_tokens": 50, "input_tokens_details": { "cached_tokens": 1000 } });
    let by_library =
        json!({ "input_tokens": 1500, "output_tokens": 50, "input_token_details": { "cache_read": 1000 } });
    let gateway = with(with(litellm(0), "/model", json!("gpt-4o")), "/custom_llm_provider", json!("openai"));
    let run = with(langsmith(0), "/extra/metadata", json!({ "ls_provider": "openai", "ls_model_name": "gpt-4o" }));
    let attributes = json!({
        "gen_ai.operation.name": "chat", "gen_ai.provider.name": "openai", "gen_ai.request.model": "gpt-4o",
        "gen_ai.usage.input_tokens": 1500, "gen_ai.usage.output_tokens": 50, "gen_ai.usage.cache_read.input_tokens": 1000,
    });
    let records = [
        json!({ "object": "chat.completion", "model": "gpt-4o", "choices": [], "usage": chat }),
        with(gateway.clone(), "/response/usage", chat),
        with(gateway.clone(), "/response/usage", responses.clone()),
        with(run.clone(), "/outputs/usage_metadata", by_library),
        with(run, "/outputs", json!({ "usage": responses })),
        export("a.library", &[span(0, attributes)]),
    ];
    let others =
        [with(gateway.clone(), "/model", json!("llama-4")), with(gateway, "/call_type", json!("transcription"))];
    for record in records {
        let totals = super::totals(format!("{record}\n{}", lines(&others)));
        assert_eq!(
            json!([totals["requests"], totals["input_tokens"], totals["cost_usd"]]),
            json!([1, 500, "0.003"]),
            "{record}"
        );
    }
}

#[test]
fn an_openai_workload_moves_to_an_openai_model_that_runs_scripts() {
    let traced = |step| {
        with(
            with(litellm(step), "/model", json!("gpt-5.4")),
            "/response/usage",
            json!({ "prompt_tokens": 200, "completion_tokens": 50 }),
        )
    };
    let project = Project::new();
    let tally =
        project.write("log.json", lines(&[0, 1].map(traced))).run("tally log.json --what-if --json").exits(0).json();
    let workload = &tally["what_if"]["workloads"][0];
    assert_eq!(json!([workload["tool_calls"], workload["model_for_scripts"]]), json!([1, "gpt-6.2-sol"]));
}

#[test]
fn the_sdks_counts_win_wherever_its_spans_are() {
    let project = Project::new();
    project.write("in/a.json", by_a_library().to_string()).write("in/b.json", by_the_sdk().to_string());
    assert_eq!(project.run("tally in --json").exits(0).json()["totals"]["cost_usd"], TWO_REQUESTS_USD);
}

#[test]
fn spans_with_only_usage_have_unknown_passes_and_calls() {
    let project = Project::new();
    let tally =
        project.write("log.json", by_the_sdk().to_string()).run("tally log.json --json --out out").exits(0).json();
    let got = ["passes", "tool_calls", "cost_usd", "latency_ms"].map(|key| &tally["totals"][key]);
    assert_eq!(json!(got), json!([null, null, TWO_REQUESTS_USD, 1000]));
    assert!(project.read("out/tally.csv").contains("log.json,OTLP,recorded,2,,,"));
}

#[test]
fn a_failure_is_one_free_attempt_however_many_spans_tell_of_it() {
    let attributes = json!({ "gen_ai.operation.name": "chat", "gen_ai.request.model": MODEL });
    let failed = [with(span(0, attributes), "/status", json!({ "code": 2 }))];
    let logs = [
        lines(&[export("com.anthropic.sdk.python", &failed), export("a.library", &failed)]),
        lines(&[with(litellm(0), "/status", json!("failure"))]),
        lines(&[with(with(langsmith(0), "/outputs", Value::Null), "/error", json!("400"))]),
    ];
    for log in logs {
        let totals = tally(log).exits(0).json()["totals"].take();
        assert_eq!(json!([totals["requests"], totals["failed_attempts"], totals["cost_usd"]]), json!([0, 1, "0"]));
    }
}

#[test]
fn a_refusal_names_what_the_file_seems_to_be() {
    let project = Project::new();
    project.write("usage.csv", "day,model,cost\n2026-05-01,claude,3\n").write("runs.parquet", b"PAR1\x15\x04\xff");
    project.write("metrics.json", r#"{"resourceMetrics": []}"#).write("sent.jsonl", lines(&[super::request()]));
    project.run("tally usage.csv runs.parquet metrics.json sent.jsonl").exits(3).snapshot();
}
