//! Reads a response as a message. Each block keeps its item under `item`, so that it can go back unchanged.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::api::messages::stream::StreamError;
use crate::api::messages::{ApiError, Block, CacheCreation, Message, Raw, Usage, raw};
use crate::util::json;

#[derive(Deserialize)]
pub(super) struct Response {
    #[serde(default)]
    id: String,
    #[serde(default)]
    model: String,
    status: Option<String>,
    output: Option<Vec<Raw>>,
    incomplete_details: Option<Value>,
    error: Option<Value>,
    service_tier: Option<String>,
    usage: Option<Value>,
}

/// Reads a whole response. One that failed gives its error.
pub fn message(body: &[u8]) -> Result<Message, StreamError> {
    json::parse::<Response>(body)?.into_message()
}

/// Reads the `usage` of the Responses API or of Chat Completions. Both count cached tokens within the prompt.
pub fn usage(usage: &Value) -> Usage {
    let either = |one: &str, other: &str| usage.get(one).or_else(|| usage.get(other)).unwrap_or(&Value::Null);
    let details = either("input_tokens_details", "prompt_tokens_details");
    let (reads, writes) = (details["cached_tokens"].as_u64(), details["cache_write_tokens"].as_u64());
    let cached = reads.unwrap_or(0).saturating_add(writes.unwrap_or(0));
    let lives = &details["cache_write_tokens_details"];
    let reasoning = either("output_tokens_details", "completion_tokens_details")["reasoning_tokens"].as_u64();
    Usage {
        input_tokens: either("input_tokens", "prompt_tokens").as_u64().map(|prompt| prompt.saturating_sub(cached)),
        cache_creation_input_tokens: writes,
        cache_read_input_tokens: reads,
        // The short and the long life, whose prices the book keeps under Anthropic's names for them.
        cache_creation: lives.is_object().then(|| CacheCreation {
            ephemeral_5m_input_tokens: lives["ttl_30m_tokens"].as_u64(),
            ephemeral_1h_input_tokens: lives["ttl_12h_tokens"].as_u64(),
        }),
        output_tokens: either("output_tokens", "completion_tokens").as_u64(),
        output_tokens_details: reasoning.map(|tokens| json!({ "thinking_tokens": tokens })),
        ..Usage::default()
    }
}

/// Reads an error body or an `error` event, whose fields may be at the top.
pub(super) fn error(body: &[u8]) -> ApiError {
    match json::parse::<Value>(body) {
        Ok(body) if body["error"].is_object() => translate_error(&body["error"]),
        Ok(body) if body["message"].is_string() => translate_error(&body),
        _ => ApiError::from_body(body),
    }
}

fn translate_error(error: &Value) -> ApiError {
    let (kind, code) = (text(&error["type"]), text(&error["code"]));
    let is_spent = [kind, code].contains(&"insufficient_quota")
        || ["credit_balance_exhausted", "organization_usage_limit_exceeded"].contains(&code)
        || code.ends_with("_spend_limit_exceeded");
    let same_code = match code {
        _ if is_spent => "enforced_spend_limit_reached",
        "context_length_exceeded" | "string_above_max_length" => "request_too_large",
        _ => code,
    };
    ApiError {
        details: Some(json!({ "error_code": same_code })),
        ..ApiError::new(if matches!(kind, "" | "error") { code } else { kind }, text(&error["message"]))
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

impl Response {
    /// Its model and usage, without its content.
    pub(super) fn reported(&self) -> Message {
        let mut usage = self.usage.as_ref().map(usage).unwrap_or_default();
        usage.service_tier.clone_from(&self.service_tier);
        Message { id: self.id.clone(), model: self.model.clone(), usage, ..Message::default() }
    }

    pub(super) fn into_message(self) -> Result<Message, StreamError> {
        let mut message = self.reported();
        let items = match (self.error, self.output) {
            (Some(error), _) => return Err(StreamError::Api(translate_error(&error))),
            (None, None) => return Err(StreamError::Malformed("it has no `output`".to_owned())),
            (None, Some(items)) => items,
        };
        // There is no stop reason. The turn is over at a message with no call pending, and otherwise goes on.
        let mut stop_reason = "pause_turn";
        for item in &items {
            let fields: Value = serde_json::from_str(item.get())?;
            match text(&fields["type"]) {
                "reasoning" => {}
                "message" if parts(&fields["content"]).any(|part| part["type"] == "refusal") => stop_reason = "refusal",
                "message" => stop_reason = "end_turn",
                _ => stop_reason = "pause_turn",
            }
            message.content.push(block(item, &fields)?);
        }
        let cut_short = self.incomplete_details.unwrap_or_default();
        let stop_reason = match (self.status.as_deref(), text(&cut_short["reason"])) {
            (Some("incomplete"), "max_output_tokens" | "") => "max_tokens",
            (Some("incomplete"), reason) => reason,
            (Some("queued" | "in_progress"), _) => return Err(StreamError::Unfinished),
            _ if message.client_calls().next().is_some() => "tool_use",
            _ => stop_reason,
        };
        message.stop_reason = Some(stop_reason.to_owned());
        Ok(message)
    }
}

fn parts(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

#[derive(Serialize)]
struct Translated<'a> {
    #[serde(flatten)]
    head: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    input: Option<Raw>,
    item: &'a RawValue,
}

fn block(item: &RawValue, fields: &Value) -> serde_json::Result<Block> {
    let id = fields["call_id"].as_str().unwrap_or(text(&fields["id"]));
    let joined = |list: &str| parts(&fields[list]).map(|part| text(&part["text"])).collect::<String>();
    let server_call = |name: &str| json!({ "type": "server_tool_use", "id": id, "name": name });
    let (mut head, input) = match text(&fields["type"]) {
        // A message with no text stays an item of its own kind, since an empty text block is not sent back.
        "message" if !joined("content").trim().is_empty() => {
            (json!({ "type": "text", "text": joined("content") }), None)
        }
        "reasoning" => (json!({ "type": "thinking", "thinking": joined("summary") }), None),
        "function_call" | "custom_tool_call" => {
            // Arguments that are not JSON reach the tool as a string, and get an error result.
            let arguments = text(fields.get("arguments").unwrap_or(&fields["input"]));
            let input = json::parse::<Raw>(arguments).unwrap_or_else(|_| raw(&arguments));
            (json!({ "type": "tool_use", "id": id, "name": fields["name"] }), Some(input))
        }
        "program" => (server_call("code_execution"), Some(raw(&json!({ "code": fields["code"] })))),
        "program_output" => {
            let failed = u8::from(fields["status"] == "incomplete");
            let output = json!({
                "type": "code_execution_result", "stdout": fields["result"], "stderr": "", "return_code": failed,
            });
            (json!({ "type": "code_execution_tool_result", "tool_use_id": id, "content": output }), None)
        }
        "tool_search_call" => (server_call("tool_search"), Some(raw(&fields["arguments"]))),
        "tool_search_output" => {
            let reference = |tool: &Value| json!({ "type": "tool_reference", "tool_name": tool["name"] });
            let found: Vec<Value> = parts(&fields["tools"]).map(reference).collect();
            let content = json!({ "type": "tool_search_tool_search_result", "tool_references": found });
            (json!({ "type": "tool_search_tool_result", "tool_use_id": id, "content": content }), None)
        }
        "web_search_call" => (server_call("web_search"), Some(raw(&fields["action"]))),
        other => (json!({ "type": other }), None),
    };
    if let Some(program) = fields["caller"]["caller_id"].as_str() {
        head["caller"] = json!({ "type": "code_execution", "tool_id": program });
    }
    Block::parse(raw(&Translated { head, input, item }))
}
