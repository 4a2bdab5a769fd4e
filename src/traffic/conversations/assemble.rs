//! Sorts exchanges, which a log interleaves, into conversations.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::num::NonZeroU64;
use std::sync::{Arc, Weak};

use serde_json::Value;
use xxhash_rust::xxh3::Xxh3;

use super::builder::{Builder, text_of};
use super::conversation::{Conversation, LoggedRequest, Preamble};
use crate::api::Message;
use crate::cost::meter::{self, RequestUse};
use crate::traffic::decode::json::Node;
use crate::traffic::found::Found;

/// Any conversation may yet go on. Past this much memory, the one that has been quiet longest is closed.
const MOST_HELD: usize = 128 << 20;

/// Follows the conversations that are open, and hands each over when it is closed.
pub struct Assembler<F> {
    on_closed: F,
    /// Each builder with the key of its last response, by when that came.
    open: BTreeMap<usize, (u64, Builder)>,
    by_key: HashMap<u64, usize>,
    preambles: HashMap<u64, Weak<Preamble>>,
    /// The id and the prompt tokens of each request, so that one that is logged twice is taken once.
    seen: HashSet<(NonZeroU64, u64)>,
    held: usize,
    exchanges: usize,
    /// The file being read, and how many conversations have begun in it.
    begun: (String, usize),
    /// Responses whose request was not recorded.
    without_request: usize,
}

impl<F: FnMut(Conversation)> Assembler<F> {
    pub fn new(on_closed: F) -> Self {
        let (open, by_key, preambles, seen, begun) = Default::default();
        Self { on_closed, open, by_key, preambles, seen, held: 0, exchanges: 0, begun, without_request: 0 }
    }

    /// Takes what was found in the file at `path`.
    pub fn take(&mut self, path: &str, found: &Found) {
        match found {
            Found::Exchange(exchange)
                if exchange.id.is_some_and(|id| !self.seen.insert((id, exchange.used.prompt()))) => {}
            Found::Exchange(exchange) => {
                self.add(path, &exchange.request().unwrap_or_default(), &exchange.response, exchange.used.clone());
            }
            Found::Trial(trial) => {
                let mut history = crate::record::conversation::Conversation::new(trial);
                for (index, (exchange, used)) in trial.exchanges.iter().zip(meter::trial(trial)).enumerate() {
                    self.add(path, &history.request(trial, index), &exchange.response, used);
                }
                let opening =
                    self.open.values_mut().next_back().and_then(|(_, last)| last.conversation.turns.first_mut());
                if let Some((turn, tag)) = opening.zip(trial.tag.as_deref()) {
                    turn.prompt = turn.prompt.replacen(tag, "", 1).trim_start().to_owned();
                }
            }
            Found::Failed { .. } | Found::Skipped(_) => {}
        }
    }

    /// Only the messages that are new in a request are parsed.
    fn add(&mut self, path: &str, body: &[u8], response: &Message, mut used: RequestUse) {
        let Some(request) = Node::whole(body).ok().filter(|request| request.get("messages").is_some()) else {
            self.without_request += 1;
            return;
        };
        let messages: Vec<Node> = request.get("messages").into_iter().flat_map(Node::items).flatten().collect();
        let role = |message: &Node| message.get("role").and_then(Node::parse::<String>).unwrap_or_default();
        let content = |message: &Node| message.get("content").and_then(Node::parse::<Value>).unwrap_or_default();
        let opening = || messages.first().map(content).unwrap_or_default();

        let last_reply = messages.iter().rposition(|message| role(message) == "assistant");
        let resumed = last_reply.and_then(|at| Some((at + 1, self.resume(key(&content(&messages[at]), opening))?)));
        let (known, mut builder) = resumed.unwrap_or_else(|| (0, self.begin(path)));
        messages[known..].iter().for_each(|message| builder.take(&role(message), content(message)));

        let conversation = &mut builder.conversation;
        let batches_before = conversation.turns.last().map_or(0, |turn| turn.batches.len());
        used.turn = conversation.turns.len().saturating_sub(1);
        conversation.requests.push(LoggedRequest { used, batches_before });
        let model = request.get("model").and_then(Node::parse).filter(|_| response.model.is_empty());
        conversation.model = model.unwrap_or_else(|| response.model.clone());
        conversation.caches = conversation.caches || memchr::memmem::find(body, b"\"cache_control\"").is_some();
        let (preamble, bytes) = self.preamble(&request);
        if conversation.preambles.last().is_none_or(|last| !Arc::ptr_eq(last, &preamble)) {
            conversation.preambles.push(preamble);
        }
        builder.bytes += bytes;

        let reply = serde_json::to_value(&response.content).unwrap_or_default();
        let key = key(&reply, opening);
        builder.take("assistant", reply);
        self.hold(key, builder);
    }

    /// Closes them all, and gives the number of responses that came without a request.
    pub fn finish(mut self) -> usize {
        self.open.into_values().for_each(|(_, builder)| (self.on_closed)(builder.conversation));
        self.without_request
    }

    fn begin(&mut self, path: &str) -> Builder {
        if self.begun.0 != path {
            self.begun = (path.to_owned(), 0);
        }
        self.begun.1 += 1;
        let mut builder = Builder::default();
        (builder.conversation.path, builder.conversation.number) = self.begun.clone();
        builder
    }

    fn resume(&mut self, key: u64) -> Option<Builder> {
        let (_, builder) = self.open.remove(&self.by_key.remove(&key)?)?;
        self.held -= builder.bytes;
        Some(builder)
    }

    fn hold(&mut self, key: u64, builder: Builder) {
        self.exchanges += 1;
        self.held += builder.bytes;
        self.by_key.insert(key, self.exchanges);
        self.open.insert(self.exchanges, (key, builder));
        while self.held > MOST_HELD && self.open.len() > 1 {
            let Some((when, (key, oldest))) = self.open.pop_first() else { break };
            if self.by_key.get(&key) == Some(&when) {
                self.by_key.remove(&key);
            }
            self.held -= oldest.bytes;
            (self.on_closed)(oldest.conversation);
        }
    }

    /// The request's preamble, which equal ones share, and the memory that it adds.
    fn preamble(&mut self, request: &Node) -> (Arc<Preamble>, usize) {
        const FIELDS: [&str; 5] = ["system", "tools", "thinking", "output_config", "tool_choice"];
        const TREE_BYTES_PER_TEXT_BYTE: usize = 6;
        let texts = FIELDS.map(|field| request.get(field).map_or(&b"null"[..], |value| value.text));
        let digest = digest(texts);
        if let Some(known) = self.preambles.get(&digest).and_then(Weak::upgrade) {
            return (known, 0);
        }
        let [system, tools, thinking, output, choice] =
            texts.map(|text| crate::util::json::parse(text).unwrap_or(Value::Null));
        let given = |value: Value| Some(value).filter(Value::is_object);
        let preamble = Arc::new(Preamble {
            system: Some(text_of(&system)).filter(|text| !text.trim().is_empty()),
            tools: serde_json::from_value(tools).unwrap_or_default(),
            thinking: given(thinking),
            effort: output["effort"].as_str().map(str::to_owned),
            tool_choice: given(choice),
        });
        if self.preambles.len() == self.preambles.capacity() {
            self.preambles.retain(|_, preamble| preamble.strong_count() > 0);
        }
        self.preambles.insert(digest, Arc::downgrade(&preamble));
        (preamble, texts.iter().map(|text| text.len() * TREE_BYTES_PER_TEXT_BYTE).sum())
    }
}

/// Names a reply in a way that survives a client's rewriting of it: by its last call's id, or else by
/// its words and those that opened the conversation.
fn key(reply: &Value, opening: impl Fn() -> Value) -> u64 {
    let mut blocks = reply.as_array().into_iter().flatten();
    match blocks.rfind(|block| block["type"] == "tool_use").and_then(|call| call["id"].as_str()) {
        Some(id) => digest([id.as_bytes()]),
        None => {
            let words = [text_of(&opening()), text_of(reply)].concat();
            digest(words.split_whitespace().map(str::as_bytes))
        }
    }
}

fn digest<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> u64 {
    let mut hasher = Xxh3::new();
    parts.into_iter().for_each(|part| hasher.update(part));
    hasher.digest()
}
