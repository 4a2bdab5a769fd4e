//! LiteLLM's standard logging payload, which is what its callbacks receive.

use serde_json::{Map, Value};

use crate::api::{Message, Usage};
use crate::traffic::decode::chat::{self, InclusiveCounts};
use crate::traffic::decode::json::Node;
use crate::traffic::decode::{openai, time};
use crate::traffic::format::{Format, Output, Wanted};
use crate::traffic::found::{Exchange, Found, Reliability, Skipped};

/// What stands for each message when LiteLLM is set not to log them.
const WITHHELD: &str = "redacted-by-litellm";

pub struct LiteLlm;

impl Format for LiteLlm {
    fn take(&mut self, record: &Node, out: &mut Output) -> bool {
        if record.get("call_type").is_none() || record.get("startTime").is_none() {
            return false;
        }
        out.name("LiteLLM");
        let model = record.text_of("model").unwrap_or_default();
        let (started_us, duration_us) = time::span(record, "startTime", "endTime");
        if let Some(why) = Skipped::of_provider(&record.text_of("custom_llm_provider").unwrap_or_default(), &model) {
            out.found(Found::Skipped(why));
        } else if openai::is_model(&model) && !is_chat(record) {
            out.found(Found::Skipped(Skipped::Other));
        } else if record.get("cache_hit").is_some_and(|hit| matches!(hit.text, b"true" | b"\"True\"")) {
            out.found(Found::Skipped(Skipped::GatewayCache));
        } else if record.text_of("status").as_deref() == Some("failure") {
            out.found(Found::Failed { may_be_billed: false, started_us });
        } else if let Some(message) = response(record, model.trim_start_matches("anthropic/")) {
            let request =
                if out.wanted == Wanted::Content && !message.content.is_empty() { request(record) } else { None };
            out.exchange(Exchange::rebuilt(request, message, Reliability::Exact).timed(started_us, duration_us));
        } else {
            out.damage("a request succeeded, but its record has no token counts");
        }
        true
    }
}

/// OpenAI's models of images and speech have names like its others.
fn is_chat(record: &Node) -> bool {
    let kind = record.text_of("call_type").unwrap_or_default();
    ["completion", "responses", "messages"].iter().any(|api| kind.ends_with(api))
}

fn response(record: &Node, model: &str) -> Option<Message> {
    let response: Value = record.field("response").unwrap_or_default();
    let logged = match response.get("usage") {
        Some(usage) => usage.clone(),
        None => record.field::<Value>("metadata").unwrap_or_default()["usage_object"].clone(),
    };
    // The tier, the region and the searches are as the API gave them. So are the counts, if the response is in its shape.
    let is_from_openai = openai::is_model(model) && logged.get("cache_read_input_tokens").is_none();
    let mut usage = if is_from_openai {
        openai::usage(&logged, &response)
    } else {
        serde_json::from_value::<Usage>(logged.clone()).unwrap_or_default()
    };
    if usage.input_tokens.and(usage.output_tokens).is_none() {
        let details = &logged["prompt_tokens_details"];
        let count = |key| logged[key].as_u64().or_else(|| record.field(key));
        let counts = InclusiveCounts {
            prompt: count("prompt_tokens")?,
            cache_read: usage.cache_read_input_tokens.or(details["cached_tokens"].as_u64()).unwrap_or(0),
            cache_write: usage.cache_creation_input_tokens.or(details["cache_creation_tokens"].as_u64()).unwrap_or(0),
            cache_write_1h: details["cache_creation_token_details"]["ephemeral_1h_input_tokens"].as_u64().unwrap_or(0),
            output: count("completion_tokens")?,
        };
        usage.update(counts.usage());
    }
    let reply = response["choices"][0].get("message").unwrap_or(&response);
    let content = if reply["content"] == WITHHELD { Vec::new() } else { chat::content(reply) };
    let id = response["id"].as_str().map(str::to_owned).or_else(|| record.field("id")).unwrap_or_default();
    Some(Message { id, model: model.to_owned(), content, usage, ..Message::default() })
}

fn request(record: &Node) -> Option<Vec<u8>> {
    let mut body: Map<String, Value> = record.field("model_parameters").unwrap_or_default();
    let messages: Vec<Value> = record.field("messages")?;
    // It is the first message too.
    if messages.first().is_some_and(|first| first["role"] == "system") {
        body.remove("system");
    }
    body.insert("messages".to_owned(), messages.into());
    chat::request(body)
}
