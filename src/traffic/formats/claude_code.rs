//! Transcripts of Claude Code and the Agent SDK, and what `claude -p` prints as `stream-json` or `json`.
//!
//! A response is written as one line for each block, so lines are joined by message id. Each request is rebuilt as the
//! next of a thread, with only its new messages.

use std::collections::HashMap;
use std::sync::LazyLock;

use indexmap::IndexMap;
use memchr::memmem::Finder;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::api::{Block, Message, Usage};
use crate::cost::meter::Tokens;
use crate::traffic::decode::chat::InclusiveCounts;
use crate::traffic::decode::json::Node;
use crate::traffic::decode::lines::IsNeedless;
use crate::traffic::decode::time;
use crate::traffic::format::{Format, Output, Wanted};
use crate::traffic::found::{Exchange, Found, Reliability};

/// The lines of one response are never this many responses apart.
const MOST_OPEN: usize = 64;
/// The types of line that a transcript may open with, before its first message.
const OPENING_TYPES: [&str; 6] =
    ["queue-operation", "mode", "permission-mode", "api-request-route", "api-request-shape", "attachment"];

#[derive(Default)]
pub struct ClaudeCode {
    has_matched: bool,
    /// Whether the file is output, rather than a transcript.
    is_printed: bool,
    /// The responses that may get more lines, by id.
    open: IndexMap<String, Response>,
    /// One for the session, and one for each subagent.
    histories: HashMap<String, History>,
    /// The members of the JSON objects that hold each system prompt and set of tools, by their hash.
    shapes: HashMap<String, Vec<u8>>,
    /// The shape and the other members of each request that has no response yet, by its id.
    requests: HashMap<String, (String, Vec<u8>)>,
    /// The session of the last `result` line, and its running totals by model.
    reported: (String, IndexMap<String, ModelUsage>),
}

#[derive(Default)]
struct History {
    last_id: Option<String>,
    /// The JSON of the messages since that response began.
    new_messages: Vec<Vec<u8>>,
}

struct Response {
    message: Message,
    request: Option<Vec<u8>>,
    started_us: Option<i64>,
    reliability: Reliability,
    /// The usage on its last line, which the next will most likely repeat.
    usage_text: Vec<u8>,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ModelUsage {
    input_tokens: u64,
    output_tokens: u64,
    cache_read_input_tokens: u64,
    cache_creation_input_tokens: u64,
}

impl Format for ClaudeCode {
    fn take(&mut self, record: &Node, out: &mut Output) -> bool {
        let Some(kind) = record.text_of("type") else { return false };
        let is_printed = record.get("session_id").is_some();
        let is_surely_ours = match &*kind {
            "assistant" | "user" => record.get("message").is_some_and(Node::is_object),
            "summary" | "file-history-snapshot" => record.any(&["leafUuid", "snapshot"]).is_some(),
            "system" | "result" | "stream_event" if is_printed => {
                record.any(&["subtype", "modelUsage", "event"]).is_some()
            }
            _ => OPENING_TYPES.contains(&&*kind) && record.get("sessionId").is_some(),
        };
        // There are many more types, but other programs' logs have a `type` too.
        let holds_traffic = record.any(&["usage", "response", "response_body"]).is_some();
        if !is_surely_ours && (holds_traffic || !self.has_matched) {
            return !holds_traffic && record.get("sessionId").is_some();
        }
        (self.has_matched, self.is_printed) = (true, self.is_printed || is_printed);
        out.name(if is_printed { "Claude Code output" } else { "Claude Code" });
        match &*kind {
            "assistant" => self.response(record, record.get("message").unwrap_or(record), out),
            "stream_event" => self.event(record, out),
            "result" => self.result(record, out),
            _ if out.wanted == Wanted::Content => self.context(&kind, record),
            _ => {}
        }
        // Printed responses wait for the `result` line, which alone has their output counts.
        if !is_printed && self.open.len() >= 2 * MOST_OPEN {
            self.release(MOST_OPEN, out);
        }
        true
    }

    fn remembers(&self) -> bool {
        self.has_matched
    }

    fn lacks_usage(&self) -> Option<IsNeedless> {
        static USAGE: LazyLock<Finder> = LazyLock::new(|| Finder::new("\"usage\""));
        // A torn line is read, so that it is reported.
        let lacks_usage: IsNeedless = |line| line.ends_with(b"}") && USAGE.find(line).is_none();
        (self.has_matched && !self.is_printed).then_some(lacks_usage)
    }

    fn finish(&mut self, out: &mut Output) {
        self.release(0, out);
    }
}

impl ClaudeCode {
    fn release(&mut self, kept: usize, out: &mut Output) {
        for (_, response) in self.open.drain(..self.open.len() - kept) {
            // Some versions zero the counts of the responses that they copy into another session.
            if size(&response.message.usage) > 0 {
                let exchange = Exchange::rebuilt(response.request, response.message, response.reliability);
                out.exchange(exchange.timed(response.started_us, None));
            }
        }
    }

    fn history(&mut self, record: &Node) -> &mut History {
        let parts = [&["sessionId", "session_id"], &["agentId", "parent_tool_use_id"]];
        let key = parts.map(|keys| record.any(keys).and_then(Node::string).unwrap_or_default()).concat();
        self.histories.entry(key).or_default()
    }

    fn response(&mut self, record: &Node, message: &Node, out: &mut Output) {
        let started_us = || time::instant(record.get("timestamp")?);
        let model = message.text_of("model").unwrap_or_default();
        // Claude Code writes its own error messages as responses of this model.
        if model == "<synthetic>" {
            if record.any(&["apiErrorStatus", "error"]).is_some() {
                out.found(Found::Failed { may_be_billed: false, started_us: started_us() });
            }
            return;
        }
        let id = message.text_of("id").or_else(|| record.any(&["requestId", "uuid"])?.string());
        let (Some(id), Some(usage)) = (id, message.get("usage")) else {
            return out.damage("a response has no id or no usage");
        };
        if !self.open.contains_key(&*id) {
            let response = Response {
                message: Message { id: id.to_string(), model: model.into_owned(), ..Message::default() },
                request: (out.wanted == Wanted::Content).then(|| self.request(record)),
                started_us: started_us(),
                reliability: Reliability::Floor,
                usage_text: Vec::new(),
            };
            self.history(record).last_id = Some(id.to_string());
            self.open.insert(id.to_string(), response);
        }
        let response = &mut self.open[&*id];
        let is_final = message.get("stop_reason").is_some();
        if usage.text != response.usage_text || (is_final && response.reliability == Reliability::Floor) {
            let Some(counts) = usage.parse() else { return out.damage("a response's usage is not token counts") };
            response.count(counts, is_final);
            usage.text.clone_into(&mut response.usage_text);
        }
        for block in message.field::<Vec<Block>>("content").unwrap_or_default() {
            if !response.message.content.iter().any(|known| known.json() == block.json()) {
                response.message.content.push(block);
            }
        }
    }

    /// With partial messages on, the events carry the final counts.
    fn event(&mut self, record: &Node, out: &mut Output) {
        let Some(event) = record.get("event").and_then(|event| Node::whole(event.text).ok()) else { return };
        if let Some(message) = event.get("message") {
            return self.response(record, message, out);
        }
        let Some(later) = event.field("usage") else { return };
        let id = self.history(record).last_id.clone();
        if let Some(response) = id.and_then(|id| self.open.get_mut(&id)) {
            let mut usage = response.message.usage.clone();
            usage.update(later);
            response.count(usage, true);
        }
    }

    /// Takes a line that tells what the next request holds.
    fn context(&mut self, kind: &str, record: &Node) {
        let text = |key| record.text_of(key).unwrap_or_default().into_owned();
        let members = |key| record.get(key).map_or(&[][..], Node::members).to_vec();
        match kind {
            "user" => self.history(record).new_messages.extend(record.get("message").map(|it| it.text.to_vec())),
            "attachment" => {
                for reminder in record.list("rendered").filter_map(|part| part.field::<Value>("content")) {
                    let message = json!({ "role": "system", "content": reminder });
                    self.history(record).new_messages.push(message.to_string().into_bytes());
                }
            }
            "system" if text("subtype") == "compact_boundary" => *self.history(record) = History::default(),
            "api-request-shape" => _ = self.shapes.insert(text("shapeHash"), members("shape")),
            "api-request" => _ = self.requests.insert(text("id"), (text("shapeHash"), members("params"))),
            _ => {}
        }
    }

    fn request(&mut self, record: &Node) -> Vec<u8> {
        let history = self.history(record);
        let messages = [&b"\"messages\":["[..], &std::mem::take(&mut history.new_messages).join(&b','), b"]"].concat();
        let thread = json!({ "type": "continue", "previous_message_id": history.last_id });
        let thread = history.last_id.as_ref().map(|_| format!("\"thread\":{thread}")).unwrap_or_default();
        let (shape, params) =
            record.text_of("requestRef").and_then(|id| self.requests.remove(&*id)).unwrap_or_default();
        let mut members =
            vec![self.shapes.get(&shape).map_or(&[][..], Vec::as_slice), &params, thread.as_bytes(), &messages];
        members.retain(|members| !members.is_empty());
        [b"{", &members.join(&b',')[..], b"}"].concat()
    }

    /// Makes the open responses add up to the totals of the run that this line ends.
    fn result(&mut self, record: &Node, out: &mut Output) {
        let session = record.text_of("session_id").unwrap_or_default().into_owned();
        let running: IndexMap<String, ModelUsage> = record.field("modelUsage").unwrap_or_default();
        let (last_session, mut before) = std::mem::replace(&mut self.reported, (session.clone(), running.clone()));
        let since: Option<IndexMap<String, ModelUsage>> = record.field("model_usage_since_last_result");
        if since.is_some() || last_session != session {
            before.clear();
        }
        let mut unlisted = Vec::new();
        for (name, totals) in since.unwrap_or(running) {
            // A name may be an alias, or end in the size of the context window, as `[1m]`.
            let model = name.split('[').next().unwrap_or_default();
            let is_undated = |rest: &str| rest.is_empty() || rest.len() == "-20250101".len();
            let is_its = |it: &&mut Response| it.message.model.strip_prefix(model).is_some_and(is_undated);
            let responses = self.open.values_mut().filter(is_its).collect();
            let rest = apportion(totals.since(before.get(&name).copied().unwrap_or_default()), responses);
            if size(&rest) > 0 {
                let id = record.text_of("uuid").map(|line| format!("{line}{model}")).unwrap_or_default();
                unlisted.push(Message { id, model: model.to_owned(), usage: rest, ..Message::default() });
            }
        }
        let ended_us = record.get("written_at").and_then(time::instant);
        let ended_us = self.open.values().filter_map(|response| response.started_us).max().or(ended_us);
        self.release(0, out);
        for message in unlisted {
            out.exchange(Exchange::rebuilt(None, message, Reliability::Apportioned).timed(ended_us, None));
        }
    }
}

impl Response {
    /// Keeps the largest counts, since a line may have those of the response's start, or zeros.
    fn count(&mut self, usage: Usage, is_final: bool) {
        if size(&usage) >= size(&self.message.usage) {
            self.message.usage = usage;
            if is_final {
                self.reliability = Reliability::Logged;
            }
        }
    }
}

impl ModelUsage {
    /// Totals that fell were started again, by another run of the same session.
    fn since(self, before: Self) -> Tokens {
        let before = if self.output_tokens < before.output_tokens { Self::default() } else { before };
        Tokens {
            input: self.input_tokens.saturating_sub(before.input_tokens),
            cache_write_5m: self.cache_creation_input_tokens.saturating_sub(before.cache_creation_input_tokens),
            cache_read: self.cache_read_input_tokens.saturating_sub(before.cache_read_input_tokens),
            output: self.output_tokens.saturating_sub(before.output_tokens),
            ..Tokens::default()
        }
    }
}

fn size(usage: &Usage) -> u64 {
    usage.prompt().saturating_add(usage.output_tokens.unwrap_or(0))
}

/// Shares the output that the lines lack among the responses, by their length, and gives what none accounts for.
fn apportion(mut left: Tokens, mut responses: Vec<&mut Response>) -> Usage {
    for listed in responses.iter().map(|response| Tokens::of(&response.message.usage)) {
        left.input = left.input.saturating_sub(listed.input);
        left.cache_write_5m =
            left.cache_write_5m.saturating_sub(listed.cache_write_5m).saturating_sub(listed.cache_write_1h);
        left.cache_read = left.cache_read.saturating_sub(listed.cache_read);
        left.output = left.output.saturating_sub(listed.output);
    }
    responses.retain(|response| response.reliability == Reliability::Floor);
    let length = |it: &Response| 1 + it.message.content.iter().map(|block| block.json().len() as u128).sum::<u128>();
    let mut lengths: u128 = responses.iter().map(|response| length(response)).sum();
    for response in responses {
        let share = (u128::from(left.output) * length(response) / lengths) as u64;
        (left.output, lengths) = (left.output - share, lengths - length(response));
        let output = response.message.usage.output_tokens.get_or_insert(0);
        *output = output.saturating_add(share);
        response.reliability = Reliability::Apportioned;
    }
    let Tokens { cache_read, cache_write_5m: cache_write, output, .. } = left;
    InclusiveCounts { prompt: left.prompt(), cache_read, cache_write, cache_write_1h: 0, output }.usage()
}
