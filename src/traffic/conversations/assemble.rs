//! Sorts requests, which a log interleaves, into conversations.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Weak};

use serde_json::Value;
use xxhash_rust::xxh3::{Xxh3, xxh3_64_with_seed};

use super::builder::{Builder, UNSEEN_START, text_of};
use super::conversation::{Conversation, LoggedRequest};
use crate::api::{Message, Settings};
use crate::cost::meter::RequestUse;
use crate::traffic::decode::json::Node;

/// Any conversation may yet go on. Past this much memory, the one that has been quiet longest is closed.
const MOST_HELD: usize = 128 << 20;

/// A request and its response.
pub struct Sent {
    pub path: String,
    pub body: Vec<u8>,
    pub response: Message,
    pub used: RequestUse,
    pub started_us: Option<i64>,
}

/// The two names of a conversation's last response: by its content, for a request that repeats the history, and by its
/// id, for one that continues a thread which the server holds.
type Keys = [u64; 2];

/// Takes each conversation once it is closed.
pub type OnClosed<'a> = &'a mut (dyn FnMut(Conversation) + Send);

/// Follows the conversations that are open.
pub struct Assembler<'a> {
    on_closed: OnClosed<'a>,
    /// By when their last response came.
    open: BTreeMap<usize, (Keys, Builder)>,
    by_key: HashMap<u64, usize>,
    settings: HashMap<u64, Weak<Settings>>,
    held: usize,
    exchanges: usize,
    /// How many conversations have begun in each file.
    begun: HashMap<String, usize>,
}

impl<'a> Assembler<'a> {
    pub fn new(on_closed: OnClosed<'a>) -> Self {
        let (open, by_key, settings, begun) = Default::default();
        Self { on_closed, open, by_key, settings, held: 0, exchanges: 0, begun }
    }

    /// Only the messages that are new in a request are parsed.
    pub fn add(&mut self, Sent { path, body, response, mut used, started_us }: Sent) {
        let Some(request) = Node::whole(&body).ok().filter(|request| request.get("messages").is_some()) else { return };
        let messages: Vec<Node> = request.list("messages").collect();
        let role = |message: &Node| message.text_of("role").unwrap_or_default().into_owned();
        let content = |message: &Node| message.field::<Value>("content").unwrap_or_default();
        let opening = || text_of(&messages.first().map(content).unwrap_or_default());

        let thread: Value = request.field("thread").unwrap_or_default();
        let previous = thread["previous_message_id"].as_str();
        let continued = match previous {
            Some(id) => Some((0, digest([id.as_bytes()]))),
            None => (messages.iter().rposition(|message| role(message) == "assistant"))
                .map(|at| (at + 1, key(&content(&messages[at]), opening))),
        };
        let resumed = continued.and_then(|(known, key)| Some((known, self.close(*self.by_key.get(&key)?)?)));
        let (known, mut builder) = resumed.unwrap_or_else(|| (0, self.begin(path, opening())));
        if previous.is_some() && builder.conversation.requests.is_empty() {
            builder.refuse(UNSEEN_START.to_owned());
        }
        for message in &messages[known..] {
            builder.take(&role(message), content(message));
        }

        let conversation = &mut builder.conversation;
        let batches_before = conversation.turns.last().map_or(0, |turn| turn.batches.len());
        used.turn = conversation.turns.len().saturating_sub(1);
        // Tracing libraries leave the markers out.
        let uses_cache = used.charges.iter().any(|charge| charge.tokens.prompt() > charge.tokens.input);
        conversation.caches |= uses_cache || memchr::memmem::find(&body, b"\"cache_control\"").is_some();
        conversation.requests.push(LoggedRequest { used, batches_before, started_us });
        conversation.model = request.field("model").filter(|_| response.model.is_empty()).unwrap_or(response.model);
        // A thread keeps the system prompt and the tools that it was created with.
        if previous.is_none() || conversation.settings.is_empty() || request.any(&["system", "tools"]).is_some() {
            let (settings, its_digest, bytes) = self.settings(&request);
            if conversation.settings.last().is_none_or(|last| !Arc::ptr_eq(last, &settings)) {
                conversation.settings_digest =
                    xxh3_64_with_seed(&its_digest.to_le_bytes(), conversation.settings_digest);
                let is_chat_completion = settings.tools.iter().any(|tool| tool.kind() == "function");
                conversation.settings.push(settings);
                if is_chat_completion {
                    builder.refuse("requests in the format of OpenAI's Chat Completions".to_owned());
                }
            }
            builder.bytes += bytes;
        }

        let reply = serde_json::to_value(&response.content).unwrap_or_default();
        let keys = [key(&reply, || builder.opening.clone()), digest([response.id.as_bytes()])];
        builder.take("assistant", reply);
        self.hold(keys, builder);
    }

    /// Takes a trial's tag off the first prompt of the conversation that was last added to.
    pub fn untag_latest(&mut self, tag: &str) {
        let latest = self.open.values_mut().next_back();
        if let Some(turn) = latest.and_then(|(_, builder)| builder.conversation.turns.first_mut()) {
            turn.prompt = turn.prompt.replacen(tag, "", 1).trim_start().to_owned();
        }
    }

    pub fn finish(self) {
        for (_, builder) in self.open.into_values() {
            (self.on_closed)(builder.conversation);
        }
    }

    fn begin(&mut self, path: String, opening: String) -> Builder {
        let mut builder = Builder::default();
        builder.opening = opening;
        builder.conversation.path = path.clone();
        builder.conversation.number = *self.begun.entry(path).and_modify(|begun| *begun += 1).or_insert(1);
        builder
    }

    fn close(&mut self, when: usize) -> Option<Builder> {
        let (keys, builder) = self.open.remove(&when)?;
        for key in keys {
            if self.by_key.get(&key) == Some(&when) {
                self.by_key.remove(&key);
            }
        }
        self.held -= builder.bytes;
        Some(builder)
    }

    fn hold(&mut self, keys: Keys, builder: Builder) {
        self.exchanges += 1;
        self.held += builder.bytes;
        self.by_key.extend(keys.map(|key| (key, self.exchanges)));
        self.open.insert(self.exchanges, (keys, builder));
        while self.held > MOST_HELD && self.open.len() > 1 {
            let Some(oldest) = self.open.keys().next().copied().and_then(|when| self.close(when)) else { break };
            (self.on_closed)(oldest.conversation);
        }
    }

    /// The request's settings, which equal ones share, their digest, and the memory that they add.
    fn settings(&mut self, request: &Node) -> (Arc<Settings>, u64, usize) {
        const FIELDS: [&str; 9] = [
            "system",
            "tools",
            "max_tokens",
            "thinking",
            "tool_choice",
            "cache_control",
            "output_config",
            "output_format",
            "context_management",
        ];
        const TREE_BYTES_PER_TEXT_BYTE: usize = 6;
        let texts = FIELDS.map(|field| request.get(field).map_or(&b"null"[..], |value| value.text));
        let digest = digest(texts);
        if let Some(known) = self.settings.get(&digest).and_then(Weak::upgrade) {
            return (known, digest, 0);
        }
        // One odd field must not lose the others.
        let mut settings = Settings {
            system: request.field("system"),
            tools: request.list("tools").filter_map(|tool| tool.parse()).collect(),
            max_tokens: request.field("max_tokens"),
            thinking: request.field("thinking"),
            tool_choice: request.field("tool_choice"),
            cache_control: request.field("cache_control"),
            output_config: request.field("output_config"),
            ..Settings::default()
        };
        if let Some(edits) = request.field("context_management") {
            settings.other.insert("context_management".to_owned(), edits);
        }
        // It had this name while it was a beta.
        if let Some(format) = request.field("output_format") {
            settings.output_config.get_or_insert_default().other.insert("format".to_owned(), format);
        }
        let settings = Arc::new(settings);
        if self.settings.len() == self.settings.capacity() {
            self.settings.retain(|_, settings| settings.strong_count() > 0);
        }
        self.settings.insert(digest, Arc::downgrade(&settings));
        (settings, digest, texts.iter().map(|text| text.len() * TREE_BYTES_PER_TEXT_BYTE).sum())
    }
}

/// Names a reply in a way that survives a client's rewriting of it: by its last call's id, or else by
/// its words and those that opened the conversation.
fn key(reply: &Value, opening: impl Fn() -> String) -> u64 {
    let mut blocks = reply.as_array().into_iter().flatten();
    match blocks.rfind(|block| block["type"] == "tool_use").and_then(|call| call["id"].as_str()) {
        Some(id) => digest([id.as_bytes()]),
        None => {
            let words = [opening(), text_of(reply)].concat();
            digest(words.split_whitespace().map(str::as_bytes))
        }
    }
}

fn digest<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> u64 {
    let mut hasher = Xxh3::new();
    for part in parts {
        hasher.update(part);
    }
    hasher.digest()
}
