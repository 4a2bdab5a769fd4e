//! A scripted Messages API on loopback, for live runs.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use wiremock::{Mock, MockServer, Request, ResponseTemplate};

/// A server that stops when dropped.
pub struct Api {
    pub url: String,
    requests: Arc<Mutex<Vec<Value>>>,
    _server: MockServer,
}

impl Api {
    /// Answers each request's JSON with a message's.
    pub fn new(respond: impl Fn(&Value) -> Value + Send + Sync + 'static) -> Self {
        Self::raw(move |_, body| streamed(&respond(body)))
    }

    /// Gives these messages in turn, by the number of assistant messages in the request.
    pub fn turns(turns: Vec<Value>) -> Self {
        Self::new(move |request| turns[turn_of(request).min(turns.len() - 1)].clone())
    }

    pub fn raw(respond: impl Fn(&Request, &Value) -> ResponseTemplate + Send + Sync + 'static) -> Self {
        let requests = Arc::new(Mutex::new(Vec::new()));
        let seen = Arc::clone(&requests);
        let responder = move |request: &Request| {
            let body = request.body_json().unwrap_or(Value::Null);
            let response = respond(request, &body);
            seen.lock().unwrap().push(body);
            response
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let server = runtime.block_on(async {
            let server = MockServer::builder().disable_request_recording().start().await;
            Mock::given(wiremock::matchers::any()).respond_with(responder).mount(&server).await;
            server
        });
        Self { url: server.uri(), requests, _server: server }
    }

    /// The bodies received so far.
    pub fn requests(&self) -> Vec<Value> {
        self.requests.lock().unwrap().clone()
    }

    /// The `tool_result` blocks of the last request.
    pub fn results(&self) -> Vec<Value> {
        let last = self.requests().pop().expect("a request");
        let blocks = last["messages"].as_array().unwrap().iter().filter_map(|message| message["content"].as_array());
        blocks.flatten().filter(|block| block["type"] == "tool_result").cloned().collect()
    }
}

pub fn turn_of(request: &Value) -> usize {
    request["messages"].as_array().unwrap().iter().filter(|message| message["role"] == "assistant").count()
}

/// A message as an event stream.
pub fn streamed(message: &Value) -> ResponseTemplate {
    let message = serde_json::from_str(&message.to_string()).unwrap();
    ResponseTemplate::new(200).set_body_raw(callcost::internals::api::stream::unfold(&message), "text/event-stream")
}

pub fn api_error(status: u16, kind: &str, message: &str) -> ResponseTemplate {
    let body = json!({"type": "error", "error": {"type": kind, "message": message}});
    ResponseTemplate::new(status).insert_header("retry-after-ms", "1").set_body_json(body)
}

/// A response of 1,000 input and 100 output tokens.
pub fn message(content: Value, stop_reason: &str) -> Value {
    json!({
        "id": "msg_1", "model": "claude-sonnet-5-5", "content": content, "stop_reason": stop_reason,
        "usage": {"input_tokens": 1000, "output_tokens": 100},
    })
}

/// The model's last word.
pub fn says(text: &str) -> Value {
    message(json!([{"type": "text", "text": text}]), "end_turn")
}

/// Direct calls, made together.
pub fn calls(calls: &[(&str, Value)]) -> Value {
    static NEXT_ID: std::sync::atomic::AtomicUsize = std::sync::atomic::AtomicUsize::new(0);
    let id = || format!("toolu_{}", NEXT_ID.fetch_add(1, std::sync::atomic::Ordering::Relaxed));
    let block = |(name, input): &(&str, Value)| json!({"type": "tool_use", "id": id(), "name": name, "input": input});
    message(calls.iter().map(block).collect(), "tool_use")
}

/// A hosted script that waits for one call.
pub fn script_calls(name: &str, input: Value) -> Value {
    let script =
        json!({"type": "server_tool_use", "id": "srvtoolu_1", "name": "code_execution", "input": {"code": "pass"}});
    let caller = json!({"type": "code_execution_20260120", "tool_id": "srvtoolu_1"});
    let call = json!({"type": "tool_use", "id": "toolu_code", "name": name, "input": input, "caller": caller});
    let mut response = message(json!([script, call]), "tool_use");
    response["container"] = json!({"id": "container_1"});
    response
}

/// The end of that script, and the model's last word.
pub fn script_ends(stdout: &str, text: &str) -> Value {
    let output =
        json!({"type": "code_execution_result", "stdout": stdout, "stderr": "", "return_code": 0, "content": []});
    let result = json!({"type": "code_execution_tool_result", "tool_use_id": "srvtoolu_1", "content": output});
    message(json!([result, {"type": "text", "text": text}]), "end_turn")
}

/// One tool, one task and the two default arms, without caching. [`stock_api`] answers it.
pub const STOCK: &str = "\
name: stock
model: claude-sonnet-5-5
cache: none
max_tokens: 1000
tools:
  - name: bin_stock
    description: 'One bin. Returns a JSON list of {bin, units}.'
    input_schema: { type: object, properties: { bin: { type: string } } }
    source: { table: bins.csv }
tasks:
  - id: count
    prompt: How many units are in the first bin?
    expect: { contains: [seven] }
";

/// A project that holds [`STOCK`], with more lines after it.
pub fn stock_project(more: &str) -> super::Project {
    let project = super::Project::with_scenario(&format!("{STOCK}{more}"));
    project.write("scenarios/bins.csv", "bin,units,note\nA1,7,checked on the night shift\nB2,0,empty\n");
    project
}

pub fn is_programmatic(request: &Value) -> bool {
    request["tools"].to_string().contains("allowed_callers")
}

/// A model that calls `bin_stock` once, in the way that the request offers, and then answers.
pub fn stock_reply(request: &Value) -> Value {
    match (is_programmatic(request), turn_of(request)) {
        (false, 0) => calls(&[("bin_stock", json!({"bin": "A1"}))]),
        (false, _) => says("seven"),
        (true, 0) => script_calls("bin_stock", json!({"bin": "A1"})),
        (true, _) => script_ends("7\n", "seven"),
    }
}

pub fn stock_api() -> Api {
    Api::new(stock_reply)
}

/// The same, with each response's input tokens chosen from its request.
pub fn stock_api_costing(input_tokens: impl Fn(&Value) -> u64 + Send + Sync + 'static) -> Api {
    Api::new(move |request| {
        let mut reply = stock_reply(request);
        reply["usage"]["input_tokens"] = input_tokens(request).into();
        reply
    })
}
