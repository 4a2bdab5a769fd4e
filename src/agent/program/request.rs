//! Reads a program's requests. Settings and messages that it has sent before are not read again.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_128;

use crate::api::{Block, Fields, Settings, SharedSettings, Text};
use crate::record::Answer;
use crate::scenario::Agent;

/// A request as the program wrote it.
pub struct Request {
    pub settings: SharedSettings,
    pub messages: Vec<Arc<Said>>,
}

/// One message of a request.
pub struct Said {
    pub json: Text,
    pub role: String,
    /// A plain string counts as one text block.
    pub blocks: Vec<Block>,
}

#[derive(Default)]
pub struct Reader {
    /// Whether the arm places the cache markers, so that the program's own must go.
    pub drops_markers: bool,
    /// Whether to take out what offers the model scripts.
    drops_scripts: bool,
    /// The tools that scripts could call before that.
    pub script_tools: Vec<String>,
    settings: HashMap<u128, SharedSettings>,
    messages: HashMap<u128, Arc<Said>>,
}

impl Reader {
    pub fn new(drops_scripts: bool) -> Self {
        Self { drops_scripts, ..Self::default() }
    }

    pub fn read(&mut self, body: &[u8]) -> serde_json::Result<Request> {
        let Body { settings, messages } = serde_json::from_slice(body)?;
        let digest = xxh3_128(settings.as_bytes());
        let settings = match self.settings.get(&digest) {
            Some(known) => known.clone(),
            None => {
                let mut read = serde_json::from_str::<Settings>(&settings)?;
                if self.drops_scripts {
                    let in_scripts = read.tools.iter().filter(|tool| tool.is_callable_from_code());
                    self.script_tools = in_scripts.map(|tool| tool.name.clone()).collect();
                    make_direct(&mut read);
                }
                let read = SharedSettings::from(read);
                self.settings.entry(digest).or_insert(read).clone()
            }
        };
        let messages = messages.into_iter().map(|json| self.message(json.get())).collect::<serde_json::Result<_>>()?;
        Ok(Request { settings, messages })
    }

    fn message(&mut self, json: &str) -> serde_json::Result<Arc<Said>> {
        let digest = xxh3_128(json.as_bytes());
        if let Some(known) = self.messages.get(&digest) {
            return Ok(known.clone());
        }
        let mut said = Said::read(json)?;
        if self.drops_markers && said.marker().is_some() {
            said.blocks = said.blocks.iter().map(|block| without(block, "cache_control")).collect();
            said.json = message_of(&said.role, &said.blocks);
        }
        Ok(self.messages.entry(digest).or_insert(Arc::new(said)).clone())
    }
}

/// Takes out the code execution tool, and lets the model call every tool itself.
fn make_direct(settings: &mut Settings) {
    let Some(kind) = settings.code_tool().map(str::to_owned) else { return };
    let marker = settings.tools.extract_if(.., |tool| tool.kind() == kind).last().and_then(|tool| tool.cache_control);
    for tool in &mut settings.tools {
        tool.allowed_callers = None;
    }
    if let Some(last) = settings.tools.last_mut().filter(|_| marker.is_some()) {
        last.cache_control = marker;
    }
}

/// A body in one pass: each message unread, and the JSON of everything else.
struct Body<'a> {
    settings: String,
    messages: Vec<&'a RawValue>,
}

impl<'de> Deserialize<'de> for Body<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Body { settings: String::new(), messages: Vec::new() })
    }
}

impl<'de> Visitor<'de> for Body<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a request of the Messages API")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut fields: A) -> Result<Self, A::Error> {
        let mut others = indexmap::IndexMap::<String, &RawValue>::new();
        while let Some(key) = fields.next_key::<String>()? {
            if key == "messages" {
                self.messages = fields.next_value()?;
            } else {
                others.insert(key, fields.next_value()?);
            }
        }
        self.settings = serde_json::to_string(&others).map_err(serde::de::Error::custom)?;
        Ok(self)
    }
}

impl Request {
    pub fn has_tools(&self) -> bool {
        !self.settings.tools.is_empty()
    }

    /// For each of these calls, its `tool_result` with no cache marker, and what that says.
    pub fn results_for(&self, calls: &[Block]) -> Vec<(Block, Answer)> {
        let given: HashMap<_, _> = self.results().map(|block| (block.tool_use_id(), block)).collect();
        let missing = Answer::error("the program gave no result for this call");
        let result = |call: &Block| match given.get(&Some(call.id())) {
            Some(block) => (without(block, "cache_control"), answer_in(block)),
            None => (result_block(call.id(), &missing), missing.clone()),
        };
        calls.iter().map(result).collect()
    }

    /// Whether it goes on from any of these calls.
    pub fn answers(&self, calls: &[Block]) -> bool {
        self.has_tools()
            && self.results().any(|result| calls.iter().any(|call| result.tool_use_id() == Some(call.id())))
    }

    /// Its `tool_result` blocks, the latest first.
    pub fn results(&self) -> impl Iterator<Item = &Block> {
        let from_user = self.messages.iter().rev().filter(|said| !said.is_assistant());
        from_user.flat_map(|said| &said.blocks).filter(|block| block.kind() == "tool_result")
    }
}

impl Said {
    fn read(json: &str) -> serde_json::Result<Self> {
        #[derive(Deserialize)]
        struct Written<'a> {
            role: String,
            #[serde(borrow)]
            content: &'a RawValue,
        }
        #[derive(serde::Serialize)]
        struct TextBlock<'a> {
            r#type: &'a str,
            text: &'a RawValue,
        }
        let Written { role, content } = serde_json::from_str(json)?;
        let blocks = if content.get().starts_with('"') {
            vec![Block::of(&TextBlock { r#type: "text", text: content })]
        } else {
            serde_json::from_str(content.get())?
        };
        Ok(Self { json: json.into(), role, blocks })
    }

    pub fn is_assistant(&self) -> bool {
        self.role == "assistant"
    }

    /// Its last cache marker.
    pub fn marker(&self) -> Option<Value> {
        self.blocks.iter().rev().find_map(|block| block.field("cache_control").filter(Value::is_object))
    }
}

/// The JSON of a message with these blocks.
pub fn message_of<'a>(role: &str, blocks: impl IntoIterator<Item = &'a Block>) -> Text {
    let blocks: Vec<&str> = blocks.into_iter().map(Block::json).collect();
    format!(r#"{{"role":{},"content":[{}]}}"#, Value::from(role), blocks.join(",")).into()
}

/// What these blocks say in words.
pub fn text_of(blocks: &[Block]) -> String {
    blocks.iter().filter_map(Block::text).collect()
}

pub fn edited(block: &Block, edit: impl FnOnce(&mut Fields)) -> Block {
    let mut fields: Fields = serde_json::from_str(block.json()).expect("a block is an object");
    edit(&mut fields);
    Block::of(&fields)
}

pub fn without(block: &Block, field: &str) -> Block {
    edited(block, |fields| drop(fields.shift_remove(field)))
}

/// The `tool_result` that gives this answer to a call.
pub fn result_block(id: &str, answer: &Answer) -> Block {
    let mut block = json!({ "type": "tool_result", "tool_use_id": id, "content": answer.result });
    if answer.is_error {
        block["is_error"] = true.into();
    }
    Block::of(&block)
}

/// What a `tool_result` says. Content that is not all text is kept as JSON.
pub fn answer_in(result: &Block) -> Answer {
    #[derive(Default, Deserialize)]
    struct Written {
        content: Option<Value>,
        is_error: Option<bool>,
    }
    let Written { content, is_error } = crate::util::json::parse(result.json()).unwrap_or_default();
    let text = match content {
        None => String::new(),
        Some(Value::String(text)) => text,
        Some(Value::Array(parts)) if parts.iter().all(|part| part["type"] == "text") => {
            parts.iter().filter_map(|part| part["text"].as_str()).collect()
        }
        Some(other) => other.to_string(),
    };
    Answer { is_error: is_error == Some(true), ..Answer::ok(text) }
}

/// Why the relay cannot take a request, and what to do about it.
pub fn refusal(agent: &Agent, own: &Settings, allow_writes: &[String]) -> Option<(String, String)> {
    if own.code_tool().is_some() || own.tools.iter().any(|tool| tool.is_callable_from_code()) {
        let help = "callcost compares modes for a program that calls its tools directly. Turn code execution off for \
                    the run, or measure the program as it is with `callcost tally` on its logs";
        return Some((
            "the program already uses scripts: it offers code execution, or a tool that code may call".into(),
            help.into(),
        ));
    }
    let servers = own.other.get("mcp_servers").and_then(Value::as_array).into_iter().flatten();
    let name = servers.filter_map(|server| server["name"].as_str()).find(|name| !agent.lets_run(name, allow_writes))?;
    Some((
        format!("the program has the API call the MCP server `{name}`, where callcost cannot hold back a write"),
        format!("if that server only reads, add `{name}` to `agent.read`"),
    ))
}
