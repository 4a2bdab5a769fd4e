//! OpenTelemetry spans as OTLP JSON, under the GenAI conventions or OpenInference's.
//!
//! Anthropic's SDK adds a span of its own to every request, with exact counts and no content. It ends before the span
//! of the library around it, so it is held until that one comes, and the two make one request.

use std::borrow::Cow;
use std::collections::VecDeque;

use serde_json::{Map, Value};

use crate::api::{Message, Usage};
use crate::traffic::decode::chat::{self, InclusiveCounts};
use crate::traffic::decode::json::Node;
use crate::traffic::decode::time;
use crate::traffic::format::{Format, Output, Wanted};
use crate::traffic::found::{Exchange, Found, Reliability, Skipped};

const SDK_SCOPE: &str = "com.anthropic.sdk";
/// Exporters send up to 512 spans at once, so an SDK's span that is this far back has no partner.
const MOST_HELD: usize = 1024;

// The names that the libraries, and their older versions, give to one thing.
const MODEL: [&str; 4] = ["gen_ai.response.model", "llm.model_name", "gen_ai.request.model", "llm.request.model_name"];
const PROVIDER: [&str; 4] = ["gen_ai.provider.name", "gen_ai.system", "llm.provider", "llm.system"];
const TIER: [&str; 3] =
    ["anthropic.response.service_tier", "openai.response.service_tier", "gen_ai.openai.response.service_tier"];
const PROMPT: [&str; 3] = ["gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt"];
const OUTPUT: [&str; 3] =
    ["gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion"];
const CACHE_READ: [&str; 5] = [
    "gen_ai.usage.cache_read.input_tokens",
    "gen_ai.usage.cache_read_input_tokens",
    "gen_ai.usage.details.cache_read_input_tokens",
    "gen_ai.usage.details.cache_read_tokens",
    "llm.token_count.prompt_details.cache_read",
];
const CACHE_WRITE: [&str; 5] = [
    "gen_ai.usage.cache_write.input_tokens",
    "gen_ai.usage.cache_creation.input_tokens",
    "gen_ai.usage.cache_creation_input_tokens",
    "gen_ai.usage.details.cache_creation_input_tokens",
    "llm.token_count.prompt_details.cache_write",
];

#[derive(Default)]
pub struct Otlp {
    /// The SDK's spans that no other has joined yet, each with its trace.
    held: VecDeque<(String, Exchange<'static>)>,
    /// When each failed request began, by the SDK's spans and by the others. They have no id to be joined by.
    failed: [Vec<Option<i64>>; 2],
}

impl Format for Otlp {
    fn take(&mut self, record: &Node, out: &mut Output) -> bool {
        let Some(resources) = record.any(&["resourceSpans", "resource_spans", "batches"]) else { return false };
        out.name("OTLP");
        let mut spans = Vec::new();
        for scope in resources.items().flatten().flat_map(|it| it.list("scopeSpans").chain(it.list("scope_spans"))) {
            let name = scope.field::<Value>("scope").unwrap_or_default();
            let is_sdk = name["name"].as_str().is_some_and(|name| name.starts_with(SDK_SCOPE));
            spans.extend(scope.list("spans").map(|span| Span::new(span, is_sdk)).filter(Span::is_request));
        }
        spans.sort_by_key(|span| (!span.is_sdk, span.time.0));
        for span in spans {
            self.span(&span, out);
        }
        self.release(MOST_HELD, out);
        true
    }

    fn remembers(&self) -> bool {
        !self.held.is_empty() || self.failed.iter().any(|times| !times.is_empty())
    }

    fn finish(&mut self, out: &mut Output) {
        self.release(0, out);
        for started_us in self.failed.iter().max_by_key(|times| times.len()).into_iter().flatten() {
            out.found(Found::Failed { may_be_billed: false, started_us: *started_us });
        }
    }
}

impl Otlp {
    fn release(&mut self, kept: usize, out: &mut Output) {
        for (_, exchange) in self.held.drain(..self.held.len().saturating_sub(kept)) {
            out.exchange(exchange);
        }
    }

    fn span(&mut self, span: &Span, out: &mut Output) {
        let model = span.text(&MODEL).unwrap_or_default();
        let (started_us, duration_us) = span.time;
        if let Some(why) = Skipped::of_provider(&span.text(&PROVIDER).unwrap_or_default(), &model) {
            return out.found(Found::Skipped(why));
        }
        let mut message = span.response(model.into_owned());
        let trace = span.node.text_of("traceId").unwrap_or_default().into_owned();
        let is_partner = |(its_trace, sdk): &(String, Exchange)| {
            if message.id.is_empty() {
                *its_trace == trace && sdk.response.usage.prompt() == message.usage.prompt()
            } else {
                sdk.response.id == message.id
            }
        };
        let mut reliability = if span.is_sdk { Reliability::Exact } else { Reliability::Logged };
        let partner = if span.is_sdk { None } else { self.held.iter().position(is_partner) };
        if let Some((_, sdk)) = partner.and_then(|at| self.held.remove(at)) {
            (message.id, message.usage, reliability) = (sdk.response.id, sdk.response.usage, Reliability::Exact);
        }
        if message.usage.output_tokens.is_none() {
            if span.has_failed() {
                self.failed[usize::from(span.is_sdk)].push(started_us);
            } else {
                out.found(Found::Failed { may_be_billed: true, started_us });
            }
            return;
        }
        if message.id.is_empty() {
            message.id = span.node.text_of("spanId").map(|id| format!("{trace}{id}")).unwrap_or_default();
        }
        let request = if out.wanted == Wanted::Content { span.request() } else { None };
        let exchange = Exchange::rebuilt(request, message, reliability).timed(started_us, duration_us);
        if span.is_sdk { self.held.push_back((trace, exchange)) } else { out.exchange(exchange) }
    }
}

struct Span<'a> {
    node: Node<'a>,
    attributes: Vec<(Cow<'a, str>, Node<'a>)>,
    is_sdk: bool,
    time: (Option<i64>, Option<f64>),
}

impl<'a> Span<'a> {
    fn new(node: Node<'a>, is_sdk: bool) -> Self {
        let attributes = node.list("attributes").filter_map(|pair| Some((pair.text_of("key")?, pair))).collect();
        Self { attributes, is_sdk, time: time::span(&node, "startTimeUnixNano", "endTimeUnixNano"), node }
    }

    fn value(&self, keys: &[&str]) -> Option<&Node<'a>> {
        keys.iter().find_map(|key| self.attributes.iter().find(|(name, _)| name == key)?.1.get("value"))
    }

    fn text(&self, keys: &[&str]) -> Option<Cow<'a, str>> {
        self.value(keys)?.text_of("stringValue")
    }

    /// Python writes an integer as a string, and JavaScript as a number.
    fn count(&self, keys: &[&str]) -> Option<u64> {
        let number = self.value(keys)?.any(&["intValue", "doubleValue", "stringValue"])?;
        number.string().map_or_else(|| number.parse::<f64>().map(|count| count as u64), |text| text.parse().ok())
    }

    /// Content is JSON inside a string, or a structure in OTLP's own notation.
    fn json(&self, key: &str) -> Option<Value> {
        match self.text(&[key]) {
            Some(text) => crate::util::json::parse(&*text).ok(),
            None => Some(plain(&self.value(&[key])?.parse()?)),
        }
    }

    /// A span around an agent or a step may repeat its children's usage under the same keys.
    fn is_request(&self) -> bool {
        if self.text(&["http.route"]).is_some_and(|route| route.ends_with("count_tokens")) {
            return false;
        }
        match self.text(&["gen_ai.operation.name", "openinference.span.kind"]) {
            Some(kind) => matches!(&*kind, "chat" | "text_completion" | "generate_content" | "LLM"),
            None => self.value(&MODEL).is_some() && self.value(&PROMPT).is_some(),
        }
    }

    fn has_failed(&self) -> bool {
        let code = self.node.get("status").and_then(|status| status.get("code"));
        code.is_some_and(|code| matches!(code.text, b"2" | b"\"STATUS_CODE_ERROR\""))
    }

    fn usage(&self) -> Option<Usage> {
        let counts = InclusiveCounts {
            prompt: self.count(&PROMPT)?,
            cache_read: self.count(&CACHE_READ).unwrap_or(0),
            cache_write: self.count(&CACHE_WRITE).unwrap_or(0),
            cache_write_1h: self.count(&["anthropic.usage.cache_creation.ephemeral_1h_input_tokens"]).unwrap_or(0),
            output: self.count(&OUTPUT)?,
        };
        let service_tier = self.text(&TIER).map(Cow::into_owned);
        Some(Usage { service_tier, ..counts.usage() })
    }

    fn response(&self, model: String) -> Message {
        let whole = self.text(&["output.value"]).and_then(|text| crate::util::json::parse::<Message>(&*text).ok());
        whole.filter(|message| message.usage.output_tokens.is_some()).unwrap_or_else(|| Message {
            id: self.text(&["gen_ai.response.id"]).unwrap_or_default().into_owned(),
            model,
            content: chat::content(&self.json("gen_ai.output.messages").unwrap_or_default()[0]),
            usage: self.usage().unwrap_or_default(),
            ..Message::default()
        })
    }

    fn request(&self) -> Option<Vec<u8>> {
        if let Some(Value::Object(body)) = self.json("input.value") {
            return chat::request(body);
        }
        let parts = [
            ("messages", self.json("gen_ai.input.messages")),
            ("system", self.json("gen_ai.system_instructions")),
            ("tools", self.json("gen_ai.tool.definitions")),
            ("max_tokens", self.count(&["gen_ai.request.max_tokens"]).map(Value::from)),
        ];
        chat::request(parts.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect())
    }
}

/// An OTLP `AnyValue` as ordinary JSON.
fn plain(typed: &Value) -> Value {
    let Some((kind, value)) = typed.as_object().and_then(|fields| fields.iter().next()) else { return Value::Null };
    let items = value["values"].as_array().into_iter().flatten();
    match kind.as_str() {
        "arrayValue" => items.map(plain).collect(),
        "kvlistValue" => {
            let field = |pair: &Value| Some((pair["key"].as_str()?.to_owned(), plain(&pair["value"])));
            items.filter_map(field).collect::<Map<_, _>>().into()
        }
        "intValue" => value.as_str().and_then(|digits| digits.parse().ok()).unwrap_or_else(|| value.clone()),
        _ => value.clone(),
    }
}
