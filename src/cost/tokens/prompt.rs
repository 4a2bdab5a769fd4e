//! Takes a request apart into the text that the model reads and the parts that the API adds. Any JSON will do.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use super::parts::Part;
use super::weights::{Weights, bytes_per_token};
use super::{media, o200k};
use crate::api::{is_code_execution, is_filtering_web_tool};
use crate::cost::catalog::{PriceBook, Tokenizer};

/// A definition that only code can call, against a direct one: 164 and 177 tokens in a published run of 200 tools.
const SHARE_FROM_CODE: f64 = 164.0 / 177.0;

/// What a thinking block's signature holds besides the encrypted thought.
const SIGNATURE_HEADER_BYTES: usize = 215;

/// The hidden prompt of each built-in tool, by the start of its type.
const BUILT_INS: [(&str, Part); 9] = [
    ("code_execution_20250522", Part::FirstCodeExecution),
    ("code_execution", Part::CodeExecution),
    ("web_search", Part::WebSearch),
    ("web_fetch", Part::WebFetch),
    ("bash", Part::Bash),
    ("text_editor", Part::TextEditor),
    ("memory", Part::Memory),
    ("advisor", Part::Advisor),
    ("tool_search", Part::ToolSearch),
];

/// A prompt being added up.
pub struct Prompt<'a> {
    weights: &'a Weights,
    /// The tokens of its text and images, and of the price book's tool prompt.
    pub known: f64,
    /// How often each of [`Part::ALL`] occurs.
    pub parts: [usize; Part::ALL.len()],
}

impl<'a> Prompt<'a> {
    pub fn new(weights: &'a Weights) -> Self {
        Self { weights, known: 0.0, parts: [0; _] }
    }

    pub fn tokens(&self) -> f64 {
        let size = |part: &Part| self.parts[*part as usize] as f64 * self.weights.part(*part);
        self.known + Part::ALL.iter().map(size).sum::<f64>()
    }

    pub fn add(&mut self, part: Part, count: usize) {
        self.parts[part as usize] += count;
    }

    pub fn text(&mut self, text: &str) {
        self.known += self.weights.text(text);
    }

    /// Adds the prompt of a request's first pass.
    pub fn request(&mut self, book: &PriceBook, request: &Value) {
        let model = book.model(string(&request["model"]));
        self.add(Part::Request, 1);
        self.add(Part::LongFraming, usize::from(model.is_some_and(|model| model.long_framing == Some(true))));
        self.hidden(book, request);
        self.content(&request["system"]);
        let format = [&request["output_config"]["format"], &request["output_format"]];
        if let Some(format) = format.into_iter().find(|format| format.is_object()) {
            self.add(Part::OutputFormat, 1);
            self.value(&format["schema"]);
        }

        let messages = list(&request["messages"]);
        let mut referenced = References::default();
        referenced.find(&request["messages"]);
        // A tool that cites has already brought the prompt for citations.
        self.parts[Part::Citations as usize] |= usize::from(referenced.citations);
        for tool in list(&request["tools"]) {
            if tool["defer_loading"] != true || referenced.tools.contains(string(&tool["name"])) {
                let callers = list(&tool["allowed_callers"]);
                self.definition(tool, callers.iter().any(is_code) && !callers.contains(&"direct".into()));
            }
        }

        let has = |kind: &'static str| move |message: &Value| blocks(message).any(|block| block["type"] == kind);
        let messages = &messages[messages.iter().rposition(has("compaction")).unwrap_or(0)..];
        let keeps_thinking =
            model.and_then(|model| model.keeps_thinking).unwrap_or(self.weights.tokenizer == Tokenizer::From47);
        let turn = messages.iter().rposition(|message| message["role"] == "user" && !has("tool_result")(message));
        let mut from_code = HashSet::new();
        for (index, message) in messages.iter().enumerate() {
            self.message(message, keeps_thinking || Some(index) > turn, &mut from_code);
        }
    }

    /// Adds a response's content, as it is billed for output.
    #[cfg(feature = "internals")]
    pub fn reply(&mut self, content: &Value) {
        self.add(Part::Reply, 1);
        self.blocks(&list(content).iter().collect::<Vec<_>>());
    }

    fn message<'m>(&mut self, message: &'m Value, with_thinking: bool, from_code: &mut HashSet<&'m str>) {
        let calls_from_code = blocks(message).filter(|block| is_code(&block["caller"]["type"]));
        from_code.extend(calls_from_code.filter_map(|call| call["id"].as_str()));
        let is_seen = |block: &&Value| {
            let id = block["id"].as_str().or(block["tool_use_id"].as_str());
            !id.is_some_and(|id| from_code.contains(id))
                && (with_thinking || !string(&block["type"]).ends_with("thinking"))
        };
        let seen: Vec<&Value> = blocks(message).filter(is_seen).collect();
        self.add(Part::Message, usize::from(!seen.is_empty() || message["content"].is_string()));
        self.text(string(&message["content"]));
        self.blocks(&seen);
    }

    fn blocks(&mut self, blocks: &[&Value]) {
        let calls_and_results =
            blocks.iter().filter(|block| matches!(string(&block["type"]), "tool_use" | "tool_result"));
        let parallel = calls_and_results.count() > 1;
        for block in blocks {
            self.block(block, parallel);
        }
    }

    /// Adds what a request's tools and thinking put in front of every pass.
    pub fn hidden(&mut self, book: &PriceBook, request: &Value) {
        let tools = list(&request["tools"]);
        let mut parts = BTreeSet::new();
        for tool in tools {
            let built_in = BUILT_INS.iter().find(|(start, _)| string(&tool["type"]).starts_with(start));
            parts.extend(built_in.map(|(_, part)| *part));
            parts.extend((tool["defer_loading"] == true).then_some(Part::Deferred));
            if tool["defer_loading"] == true && self.weights.tokenizer == Tokenizer::O200k {
                // OpenAI defers only a tool's schema.
                self.text(string(&tool["name"]));
                self.text(string(&tool["description"]));
            }
            parts.extend((tool["citations"]["enabled"] == true).then_some(Part::Citations));
            // The newer web tools run through code unless they are told otherwise.
            let by_default = tool["allowed_callers"].is_null() && is_filtering_web_tool(string(&tool["type"]));
            if by_default || list(&tool["allowed_callers"]).iter().any(is_code) {
                parts.extend([Part::CodeExecution, Part::Programmatic]);
            }
        }
        let choice = string(&request["tool_choice"]["type"]);
        parts.extend((choice == "tool").then_some(Part::NamedTool));
        parts.extend((request["thinking"]["type"] == "enabled").then_some(Part::Thinking));
        parts.extend(request["output_config"]["task_budget"].is_object().then_some(Part::TaskBudget));
        parts.extend((!list(&request["mcp_servers"]).is_empty()).then_some(Part::RemoteTools));
        if !tools.is_empty() || parts.contains(&Part::RemoteTools) {
            self.known += self.tool_prompt(book, string(&request["model"]), matches!(choice, "any" | "tool"));
        }
        for part in parts {
            self.add(part, 1);
        }
    }

    /// A model whose own figure is unknown gets that of the book's newest model with the same tokenizer.
    fn tool_prompt(&self, book: &PriceBook, model: &str, forced: bool) -> f64 {
        let alike = book.models.values().filter(|other| other.tokenizer == Some(self.weights.tokenizer));
        let mut models = book.model(model).into_iter().chain(alike);
        models.find_map(|model| model.forced_tool_prompt.filter(|_| forced).or(model.tool_prompt)).unwrap_or(0) as f64
    }

    /// Adds one entry of `tools`, in the form that the model is shown.
    pub fn definition(&mut self, tool: &Value, from_code: bool) {
        if !matches!(tool["type"].as_str(), None | Some("custom")) {
            return;
        }
        let fields = [("description", "description"), ("name", "name"), ("parameters", "input_schema")];
        let fields = fields.into_iter().chain([("examples", "input_examples")]);
        let shown = fields.filter_map(|(shown, field)| Some((shown.to_owned(), tool.get(field)?.clone())));
        let shown = Value::Object(shown.collect());
        self.known += match self.weights.tokenizer {
            Tokenizer::O200k => self.weights.text(&shown.to_string()) * o200k::DEFINITION_SHARE,
            _ if from_code => self.weights.text(&spaced(&shown)) * SHARE_FROM_CODE,
            _ => self.weights.text(&spaced(&shown)),
        };
        self.add(Part::Definition, 1);
    }

    /// Adds a content block. `parallel` if its message has several calls or results.
    pub fn block(&mut self, block: &Value, parallel: bool) {
        let source = &block["source"];
        match string(&block["type"]) {
            "text" => self.text(string(&block["text"])),
            "tool_use" | "server_tool_use" | "mcp_tool_use" => {
                self.add(if parallel { Part::ParallelCall } else { Part::Call }, 1);
                self.text(string(&block["name"]));
                for (name, argument) in block["input"].as_object().into_iter().flatten() {
                    self.add(Part::Argument, 1);
                    self.text(name);
                    self.value(argument);
                }
            }
            "tool_result" | "mcp_tool_result" => {
                self.add(if parallel { Part::ParallelResult } else { Part::Result }, 1);
                self.content(&block["content"]);
            }
            "thinking" | "redacted_thinking" => {
                // The text may be a summary, or empty. The model rereads the whole thought, from the signature.
                let (text, sealed) = (string(&block["thinking"]), block.get("signature").unwrap_or(&block["data"]));
                self.text(text);
                let unread = decoded_len(sealed).saturating_sub(SIGNATURE_HEADER_BYTES + text.len());
                self.known += unread as f64 / bytes_per_token(self.weights.tokenizer);
            }
            "image" => match media::image_tokens(self.weights.tokenizer, source) {
                Some(tokens) => {
                    self.known += tokens;
                    self.add(Part::Image, 1);
                }
                None => self.add(Part::LinkedImage, 1),
            },
            "document" => self.document(block),
            "tool_reference" | "tool_addition" => {}
            kind => {
                self.add(Part::ServerResult, usize::from(kind.ends_with("_tool_result")));
                self.add(Part::Compaction, usize::from(kind == "compaction"));
                self.fields(block);
            }
        }
    }

    fn document(&mut self, block: &Value) {
        let source = &block["source"];
        self.text(string(&block["title"]));
        self.text(string(&block["context"]));
        if let "text" | "content" = string(&source["type"]) {
            self.add(Part::Document, 1);
            return self.content(source.get("data").unwrap_or(&source["content"]));
        }
        match media::pdf_pages(source) {
            Some(pages) => self.add(Part::PdfPage, pages),
            None => self.add(Part::LinkedDocument, 1),
        }
    }

    /// A string, a block, or a list of them.
    fn content(&mut self, content: &Value) {
        match content {
            Value::String(text) => self.text(text),
            Value::Array(items) => {
                for item in items {
                    self.content(item);
                }
            }
            Value::Object(_) => self.block(content, false),
            _ => {}
        }
    }

    /// The text in a server tool's result, or in a block of a type that is newer than this code.
    fn fields(&mut self, block: &Value) {
        for (name, field) in block.as_object().into_iter().flatten() {
            match name.as_str() {
                "type" | "id" | "tool_use_id" | "caller" | "cache_control" | "item" => {}
                _ if name.starts_with("encrypted_") => self.add(Part::EncryptedByte, decoded_len(field)),
                _ => self.content(field),
            }
        }
    }

    /// A string as it is, and anything else as JSON.
    fn value(&mut self, value: &Value) {
        match value {
            Value::String(text) => self.text(text),
            other => self.text(&spaced(other)),
        }
    }
}

/// What the messages switch on, at any depth.
#[derive(Default)]
struct References<'a> {
    /// The deferred tools that have been found.
    tools: HashSet<&'a str>,
    citations: bool,
}

impl<'a> References<'a> {
    fn find(&mut self, value: &'a Value) {
        if value["type"] == "tool_reference" {
            self.tools.insert(string(value.get("tool_name").unwrap_or(&value["name"])));
        }
        self.citations |= value["citations"]["enabled"] == true;
        let fields = value.as_object().into_iter().flatten().filter(|(name, _)| *name != "input");
        for inner in list(value).iter().chain(fields.map(|(_, field)| field)) {
            self.find(inner);
        }
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn blocks(message: &Value) -> impl Iterator<Item = &Value> {
    list(&message["content"]).iter()
}

fn decoded_len(base64: &Value) -> usize {
    string(base64).len() / 4 * 3
}

fn is_code(caller: &Value) -> bool {
    is_code_execution(string(caller))
}

/// JSON with a space after each `:` and `,`, as the API writes it into a prompt.
fn spaced(value: &Value) -> String {
    // A string holds no raw line break, so those of the pretty form are all layout.
    let pretty = format!("{value:#}");
    pretty.lines().flat_map(|line| [line.trim_ascii_start(), if line.ends_with(',') { " " } else { "" }]).collect()
}
