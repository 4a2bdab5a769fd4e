//! Amazon Bedrock's binary streams, and its Converse API as messages.

use aws_smithy_eventstream::frame::read_message_from;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::json::Node;
use super::message::Attempt;
use crate::api::{Block, CacheCreation, Message, Usage};

const CONVERSE_EVENTS: [&str; 5] =
    ["messageStart", "contentBlockStart", "contentBlockDelta", "contentBlockStop", "messageStop"];

/// Whether these bytes open with a frame of AWS's event stream, whose checksums rule out anything else.
pub fn is_frames(bytes: &[u8]) -> bool {
    bytes.first() == Some(&0) && read_message_from(bytes).is_ok()
}

/// Each frame as AWS's SDKs show it, `{"EVENT": payload}`, up to the first that is cut short or damaged.
pub fn events(mut frames: &[u8]) -> Vec<Vec<u8>> {
    let mut events = Vec::new();
    while let Ok(frame) = read_message_from(&mut frames) {
        let kind = frame.headers().iter().find(|header| header.name().as_str() == ":event-type");
        events.push(match kind.and_then(|header| header.value().as_string().ok()) {
            Some(kind) => [format!("{{{}:", json!(kind.as_str())).as_bytes(), frame.payload(), b"}"].concat(),
            None => br#"{"type":"error","error":{"type":"api_error"}}"#.to_vec(),
        });
    }
    events
}

/// The Messages event within an event of `invoke-with-response-stream`.
pub fn chunk(event: &Node) -> Option<Vec<u8>> {
    let encoded = Node::whole(event.get("chunk")?.text).ok()?.text_of("bytes")?;
    STANDARD.decode(&*encoded).ok()
}

pub fn is_converse(node: &Node) -> bool {
    node.get("stopReason").is_some() && node.get("output").is_some() && node.get("usage").is_some()
}

pub fn is_event(node: &Node) -> bool {
    node.any(&CONVERSE_EVENTS).is_some() || closing_usage(node).is_some()
}

fn closing_usage(event: &Node) -> Option<Value> {
    let usage = event.field::<Value>("metadata")?.get_mut("usage")?.take();
    usage.get("inputTokens").is_some().then_some(usage)
}

/// Reads a whole Converse response. It names no model: only its request does.
pub fn converse(node: &Node) -> Attempt {
    let response: Value = node.parse().unwrap_or_default();
    let content = response["output"]["message"]["content"].as_array().into_iter().flatten();
    answered(content.filter_map(call).collect(), &response["usage"])
}

fn call(part: &Value) -> Option<Block> {
    let call = part.get("toolUse")?;
    Some(Block::of(
        &json!({ "type": "tool_use", "id": call["toolUseId"].as_str(), "name": call["name"].as_str(), "input": {} }),
    ))
}

/// Converse leaves cached tokens out of its input, as the Messages API does.
fn answered(content: Vec<Block>, usage: &Value) -> Attempt {
    let details = usage["cacheDetails"].as_array().into_iter().flatten();
    let for_an_hour =
        details.filter(|writes| writes["ttl"] == "1h").filter_map(|writes| writes["inputTokens"].as_u64());
    let usage = Usage {
        input_tokens: usage["inputTokens"].as_u64(),
        cache_creation_input_tokens: usage["cacheWriteInputTokens"].as_u64(),
        cache_read_input_tokens: usage["cacheReadInputTokens"].as_u64(),
        cache_creation: for_an_hour
            .reduce(u64::saturating_add)
            .map(|tokens| CacheCreation { ephemeral_5m_input_tokens: None, ephemeral_1h_input_tokens: Some(tokens) }),
        output_tokens: usage["outputTokens"].as_u64(),
        ..Usage::default()
    };
    Attempt::of(Message { content, usage, ..Message::default() })
}

/// The calls of the Converse stream that is being read, if any.
#[derive(Default)]
pub struct Stream(Option<Vec<Block>>);

impl Stream {
    pub fn is_open(&self) -> bool {
        self.0.is_some()
    }

    /// Takes an event, and gives the attempt that it ends, if any.
    pub fn take(&mut self, event: &Node) -> Option<Attempt> {
        if let Some(usage) = closing_usage(event) {
            return Some(answered(self.0.take().unwrap_or_default(), &usage));
        }
        if event.get("messageStart").is_some() {
            return self.0.replace(Vec::new()).map(|_| Attempt::Failed { may_be_billed: true });
        }
        let start: Value = event.field("contentBlockStart")?;
        self.0.get_or_insert_default().extend(call(&start["start"]));
        None
    }

    pub fn finish(&mut self) -> Option<Attempt> {
        self.0.take().map(|_| Attempt::Failed { may_be_billed: true })
    }
}
