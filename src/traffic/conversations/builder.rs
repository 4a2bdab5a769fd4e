//! Adds messages to a conversation.

use serde_json::Value;

use super::conversation::{Call, Conversation, Turn};

pub const UNSEEN_START: &str = "a start that is not in the log";

/// A conversation in the making.
#[derive(Default)]
pub(super) struct Builder {
    pub conversation: Conversation,
    /// The calls of the last response, until their results come.
    pending: Vec<Call>,
    has_replied: bool,
    /// The text of its first message.
    pub opening: String,
    /// Roughly the memory that it holds.
    pub bytes: usize,
}

impl Builder {
    /// Takes the content of one message.
    pub fn take(&mut self, role: &str, content: Value) {
        let blocks = match content {
            Value::Array(blocks) => blocks,
            text => vec![serde_json::json!({ "type": "text", "text": text })],
        };
        if role == "assistant" { self.reply(blocks) } else { self.ask(role, blocks) }
    }

    pub fn refuse(&mut self, what: String) {
        self.conversation.unsupported.get_or_insert(what);
    }

    fn turn(&mut self) -> &mut Turn {
        if self.conversation.turns.is_empty() {
            self.conversation.turns.push(Turn::default());
        }
        self.conversation.turns.last_mut().expect("there is one by now")
    }

    fn ask(&mut self, role: &str, blocks: Vec<Value>) {
        let (results, said): (Vec<_>, Vec<_>) = blocks.into_iter().partition(|block| block["type"] == "tool_result");
        let text = self.text(&said.into(), "a prompt");
        if !results.is_empty() && self.conversation.turns.is_empty() {
            self.refuse(UNSEEN_START.to_owned());
        }
        let mut batch = Vec::new();
        for mut call in std::mem::take(&mut self.pending) {
            // Results nearly always come in the order of their calls.
            let (before, after) = results.split_at(batch.len().min(results.len()));
            let Some(result) = after.iter().chain(before).find(|result| result["tool_use_id"] == *call.id) else {
                self.pending.push(call);
                continue;
            };
            call.finds_tools =
                result["content"].as_array().into_iter().flatten().any(|b| b["type"] == "tool_reference");
            if !call.finds_tools {
                call.result = self.text(&result["content"], "a tool result");
            }
            call.is_error = result["is_error"] == true;
            batch.push(call);
        }
        if !batch.is_empty() {
            let (has_replied, turn) = (std::mem::take(&mut self.has_replied), self.turn());
            match turn.batches.last_mut().filter(|_| !has_replied) {
                Some(earlier) => earlier.append(&mut batch),
                None => turn.batches.push(batch),
            }
        } else if role == "user" && (self.has_replied || self.conversation.turns.is_empty()) && results.is_empty() {
            self.has_replied = false;
            self.conversation.turns.push(Turn::default());
        }
        // What is said beside results, or in several messages, joins the turn's prompt.
        if !text.is_empty() && (role == "user" || !self.conversation.turns.is_empty()) {
            let prompt = &mut self.turn().prompt;
            prompt.extend([if prompt.is_empty() { "" } else { "\n\n" }, &text]);
        }
    }

    fn reply(&mut self, blocks: Vec<Value>) {
        self.has_replied = true;
        self.pending.clear();
        let mut answer = String::new();
        for mut block in blocks {
            let field = |key: &str| block[key].as_str().unwrap_or_default().to_owned();
            let (id, tool) = (field("id"), field("name"));
            match field("type").as_str() {
                "text" => answer += &field("text"),
                "tool_use" => {
                    let from_code = block["caller"]["type"].as_str().is_some_and(|by| by.starts_with("code_execution"));
                    let input = block["input"].take();
                    answer += &input.to_string();
                    self.pending.push(Call { id, tool, input, from_code, ..Call::default() });
                }
                // A script's calls and a search's finds show up as calls of their own.
                "server_tool_use" if tool == "code_execution" || tool.starts_with("tool_search") => {}
                "server_tool_use" | "mcp_tool_use" => self.refuse(format!("the server-side tool `{tool}`")),
                "compaction" => self.refuse("compaction".to_owned()),
                _ => {}
            }
        }
        self.bytes += 2 * answer.len() + 500;
        self.turn().answer = answer;
    }

    fn text(&mut self, content: &Value, place: &str) -> String {
        let mut blocks = content.as_array().into_iter().flatten().filter_map(|block| block["type"].as_str());
        if let Some(kind) = blocks.find(|kind| *kind != "text") {
            self.refuse(format!("a block of type `{kind}` in {place}"));
        }
        let text = text_of(content);
        self.bytes += text.len();
        text
    }
}

/// A string, or the text of a list of blocks.
pub fn text_of(content: &Value) -> String {
    let blocks = content.as_array().into_iter().flatten().filter_map(|block| block["text"].as_str());
    content.as_str().into_iter().chain(blocks).collect::<Vec<_>>().join("\n")
}
