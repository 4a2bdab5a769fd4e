//! Turns what tracing libraries write of a request into the shapes of the Messages API. They write messages and
//! tools as the API does, as OpenAI's chat API does, as OpenTelemetry's conventions do, or as LangChain does.

use serde_json::{Map, Value, json};

use crate::api::{self, Block, CacheCreation, Usage};

/// Token counts whose `prompt` includes the cache, as those of every tracing library should.
#[derive(Clone, Copy, Default)]
pub struct InclusiveCounts {
    pub prompt: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    /// The part of the writes that lives for an hour.
    pub cache_write_1h: u64,
    pub output: u64,
}

impl InclusiveCounts {
    pub fn usage(self) -> Usage {
        let cached = self.cache_read.saturating_add(self.cache_write);
        let split = CacheCreation { ephemeral_1h_input_tokens: Some(self.cache_write_1h), ..Default::default() };
        Usage {
            // A prompt that is smaller than its cached part was counted without it.
            input_tokens: Some(self.prompt.checked_sub(cached).unwrap_or(self.prompt)),
            cache_read_input_tokens: Some(self.cache_read),
            cache_creation_input_tokens: Some(self.cache_write),
            cache_creation: Some(split),
            output_tokens: Some(self.output),
            ..Usage::default()
        }
    }
}

/// The body of a request with these settings, whose `messages`, `system` and `tools` may be in any of the shapes.
pub fn request(mut body: Map<String, Value>) -> Option<Vec<u8>> {
    let mut system = body.remove("system").map_or_else(Vec::new, |system| blocks(&json!({ "content": system })));
    let logged = body.get("messages")?.as_array()?;
    let mut messages = Vec::new();
    // LangChain logs a list of conversations, of which a request has one.
    for message in logged.first().and_then(Value::as_array).unwrap_or(logged) {
        let message = message.get("kwargs").unwrap_or(message);
        let role = match message.get("role").unwrap_or(&message["type"]).as_str() {
            Some("system" | "developer") => "system",
            Some("assistant" | "ai") => "assistant",
            _ => "user",
        };
        if role == "system" && messages.is_empty() {
            system.extend(blocks(message));
        } else {
            messages.push(json!({ "role": role, "content": blocks(message) }));
        }
    }
    body.insert("messages".to_owned(), messages.into());
    if !system.is_empty() {
        body.insert("system".to_owned(), system.into());
    }
    for tool in body.get_mut("tools").and_then(Value::as_array_mut).into_iter().flatten() {
        *tool = definition(tool);
    }
    // OpenAI's shapes of it have no counterpart, or none that the bill depends on.
    if body.get("tool_choice").is_some_and(|choice| choice["type"].is_null() || choice["type"] == "function") {
        body.remove("tool_choice");
    }
    serde_json::to_vec(&body).ok()
}

/// The content of a response.
pub fn content(message: &Value) -> Vec<Block> {
    blocks(message).iter().filter_map(|block| Block::parse(api::raw(block)).ok()).collect()
}

fn blocks(message: &Value) -> Vec<Value> {
    let content = message.get("parts").unwrap_or(&message["content"]);
    if let Some(id) = message["tool_call_id"].as_str() {
        return vec![result(&id.into(), content)];
    }
    let mut blocks: Vec<Value> = match content {
        Value::Array(parts) => parts.iter().map(block).collect(),
        Value::String(text) if !text.is_empty() => vec![block(content)],
        _ => Vec::new(),
    };
    for listed in message["tool_calls"].as_array().into_iter().flatten() {
        if !blocks.iter().any(|block| block["id"] == listed["id"]) {
            blocks.push(call(&listed["id"], listed.get("function").unwrap_or(listed), &listed["caller"]));
        }
    }
    blocks
}

fn block(part: &Value) -> Value {
    match part["type"].as_str() {
        None if part.is_string() => json!({ "type": "text", "text": part }),
        Some("text") if part["text"].is_null() => json!({ "type": "text", "text": part["content"] }),
        Some("reasoning") => json!({ "type": "thinking", "thinking": part["content"] }),
        Some("tool_call") => call(&part["id"], part, &Value::Null),
        Some("tool_call_response") => result(&part["id"], part.get("response").unwrap_or(&part["result"])),
        Some("server_tool_call") => json!({ "type": "server_tool_use", "id": part["id"], "name": part["name"] }),
        Some("server_tool_call_response") => json!({ "type": "server_tool_result", "tool_use_id": part["id"] }),
        _ => part.clone(),
    }
}

fn call(id: &Value, function: &Value, caller: &Value) -> Value {
    let arguments = function.get("arguments").unwrap_or(&function["args"]);
    let input = arguments.as_str().map_or_else(|| Some(arguments.clone()), |text| crate::util::json::parse(text).ok());
    let input = input.filter(|input| !input.is_null()).unwrap_or_else(|| json!({}));
    // LiteLLM lists the server's own calls with the client's, and only the id tells them apart.
    let kind = if id.as_str().is_some_and(|id| id.starts_with("srvtoolu_")) { "server_tool_use" } else { "tool_use" };
    json!({ "type": kind, "id": id, "name": function["name"], "input": input, "caller": caller })
}

/// Some libraries log the value that a tool returned, of which the model was sent the JSON.
fn result(id: &Value, returned: &Value) -> Value {
    let is_block = |item: &Value| matches!(item["type"].as_str(), Some("text" | "image" | "image_url" | "document"));
    let content = match returned {
        Value::String(_) => returned.clone(),
        Value::Array(items) if !items.is_empty() && items.iter().all(is_block) => items.iter().map(block).collect(),
        other => other.to_string().into(),
    };
    json!({ "type": "tool_result", "tool_use_id": id, "content": content })
}

fn definition(tool: &Value) -> Value {
    let function = tool.get("function").unwrap_or(tool);
    let Some(schema) = function.get("parameters").or(function.get("inputSchema")) else { return tool.clone() };
    let fields = [("name", &function["name"]), ("description", &function["description"]), ("input_schema", schema)];
    fields.into_iter().filter(|(_, value)| !value.is_null()).map(|(key, value)| (key, value.clone())).collect()
}
