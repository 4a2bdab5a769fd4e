//! OpenAI's responses as messages: the Responses API, which live runs read too, and Chat Completions.

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::json::Node;
use super::message::Attempt;
use crate::api::{self, Block, Message, ServerToolUse, Usage};

/// Whether this is a whole response of either API.
pub fn is_response(node: &Node) -> bool {
    match node.text_of("object").as_deref() {
        Some("response" | "response.compaction") => node.get("output").is_some(),
        Some(object) => object == "chat.completion",
        None => false,
    }
}

/// Whether this is the body of a failed request.
pub fn is_error(node: &Node) -> bool {
    let error: Value = node.field("error").unwrap_or_default();
    ["message", "param", "code"].iter().all(|key| error.get(key).is_some())
}

pub fn is_event(node: &Node) -> bool {
    node.text_of("type").is_some_and(|kind| kind.starts_with("response.")) || is_chunk(node)
}

fn is_chunk(node: &Node) -> bool {
    node.get("object").is_some_and(|object| object.text == b"\"chat.completion.chunk\"")
}

/// Reads what [`is_response`] accepts.
pub fn response(node: &Node) -> Attempt {
    if node.get("choices").is_some() {
        let mut chat = Chat::default();
        chat.add(&node.parse().unwrap_or_default());
        return chat.finish();
    }
    let mut message = api::openai::message(node.text).unwrap_or_else(|_| {
        // One that failed was still a request, and is free unless it reports usage. One in the background has none yet.
        let mut message = reported(&node.parse().unwrap_or_default());
        if node.text_of("status").as_deref() == Some("failed") && message.usage.input_tokens.is_none() {
            (message.usage.input_tokens, message.usage.output_tokens) = (Some(0), Some(0));
        }
        message
    });
    // Opening a page, or looking within one, has no fee.
    let is_search = |block: &&Block| {
        let action = || block.field::<Value>("input").unwrap_or_default()["type"].take();
        block.name() == "web_search" && !block.is_client_call() && action().as_str().is_none_or(|kind| kind == "search")
    };
    let searches = message.content.iter().filter(is_search).count() as u64;
    if searches > 0 {
        message.usage.server_tool_use =
            Some(ServerToolUse { web_search_requests: Some(searches), web_fetch_requests: None });
    }
    answered(message)
}

/// Reads the counts of either API, with the tier that their response names.
pub fn usage(counts: &Value, response: &Value) -> Usage {
    Usage { service_tier: response["service_tier"].as_str().map(str::to_owned), ..api::openai::usage(counts) }
}

/// A response's id, model and usage, without its content.
fn reported(response: &Value) -> Message {
    let text = |key: &str| response[key].as_str().map(str::to_owned);
    let usage = usage(&response["usage"], response);
    Message {
        id: text("id").unwrap_or_default(),
        model: text("model").unwrap_or_default(),
        usage,
        ..Message::default()
    }
}

/// Whether OpenAI serves this model. Many other providers speak its APIs, at prices of their own.
pub fn is_model(id: &str) -> bool {
    let name = id.rsplit('/').next().unwrap_or_default().trim_start_matches("ft:").trim_start_matches("openai.");
    let is_family = ["gpt-", "chatgpt-", "codex-", "computer-use"].iter().any(|family| name.starts_with(family));
    let is_o_series = matches!(name.as_bytes(), [b'o', b'1'..=b'9', ..]);
    is_o_series || (is_family && !name.starts_with("gpt-oss"))
}

fn answered(message: Message) -> Attempt {
    if message.model.is_empty() || is_model(&message.model) {
        Attempt::Answered(message.into())
    } else {
        Attempt::OtherProvider
    }
}

/// The stream that is being read, if any.
#[derive(Default)]
pub struct Stream {
    /// A response has begun. Only its last event matters, since that holds all of it.
    is_open: bool,
    chat: Option<Chat>,
}

impl Stream {
    pub fn is_open(&self) -> bool {
        self.is_open || self.chat.is_some()
    }

    /// Takes an event, and gives the attempt that it ends, if any.
    pub fn take(&mut self, event: &Node) -> Option<Attempt> {
        if is_chunk(event) {
            let chunk: Value = event.parse()?;
            let is_next = self.chat.as_ref().is_some_and(|chat| chat.is_over_at(&chunk));
            let ended = if is_next { self.finish() } else { None };
            self.chat.get_or_insert_default().add(&chunk);
            return ended;
        }
        match &*event.text_of("type")? {
            "response.created" => {
                let ended = self.finish();
                self.is_open = true;
                ended
            }
            "response.completed" | "response.incomplete" | "response.failed" => {
                self.is_open = false;
                Some(response(&Node::whole(event.get("response")?.text).ok()?))
            }
            _ => None,
        }
    }

    pub fn finish(&mut self) -> Option<Attempt> {
        match std::mem::take(self) {
            Self { chat: Some(chat), .. } => Some(chat.finish()),
            Self { is_open, .. } => is_open.then_some(Attempt::Failed { may_be_billed: true }),
        }
    }
}

/// A chat completion, whole or in chunks. Only what is counted is kept: its usage, and the names of its calls.
#[derive(Default)]
struct Chat {
    message: Message,
    /// By the index of the choice and of the call.
    calls: IndexMap<(u64, u64), Block>,
    is_finished: bool,
}

impl Chat {
    /// Recorders may give every stream one id, so a role after the end opens the next as well.
    fn is_over_at(&self, chunk: &Value) -> bool {
        let id = chunk["id"].as_str().unwrap_or_default();
        let first = &chunk["choices"][0];
        let opens = first["delta"]["role"].is_string() && first["index"] == 0 && chunk["usage"].is_null();
        self.is_finished && (opens || (!id.is_empty() && id != self.message.id))
    }

    fn add(&mut self, chunk: &Value) {
        let Message { id, model, usage, .. } = reported(chunk);
        if !model.is_empty() {
            (self.message.id, self.message.model) = (id, model);
        }
        self.message.usage.update(usage);
        for choice in chunk["choices"].as_array().into_iter().flatten() {
            self.is_finished |= choice["finish_reason"].is_string();
            let said = choice.get("message").unwrap_or(&choice["delta"]);
            let calls = said["tool_calls"].as_array().into_iter().flatten().chain(said.get("function_call"));
            for (place, call) in calls.enumerate() {
                let name = &call.get("function").or(call.get("custom")).unwrap_or(call)["name"];
                if name.is_string() {
                    let key = (choice["index"].as_u64().unwrap_or(0), call["index"].as_u64().unwrap_or(place as u64));
                    let block = json!({ "type": "tool_use", "id": call["id"].as_str(), "name": name, "input": {} });
                    self.calls.entry(key).or_insert_with(|| Block::of(&block));
                }
            }
        }
    }

    /// A stream reports its usage only on request, so a finished one may have none.
    fn finish(self) -> Attempt {
        if !self.is_finished && self.message.usage.input_tokens.is_none() {
            return Attempt::Failed { may_be_billed: true };
        }
        answered(Message { content: self.calls.into_values().collect(), ..self.message })
    }
}
