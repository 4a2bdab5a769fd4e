//! What a request holds besides its messages: the model, the tools and who may call them.

use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_128;

use super::context::{Context, Memo, chain};
use super::request::{Offered, PromptBlock, RequestBody, read};
use super::rules;
use crate::api::ApiError;
use crate::cost::catalog::{Model, PriceBook, Tokenizer};
use crate::cost::tokens;
use crate::scenario::{Callers, SCRIPT_TOOL};
use crate::tools::sandbox::function_names;

/// The tokens that open the model's turn. They follow the last breakpoint, so they are never cached.
pub(super) const OPENING_TOKENS: u64 = 2;

/// Reads each distinct preamble once.
pub(super) struct Preambles {
    book: Arc<PriceBook>,
    known: Memo<Result<Arc<Preamble>, ApiError>>,
    counts: Arc<Memo<u64>>,
}

impl Preambles {
    pub fn new(book: Arc<PriceBook>) -> Self {
        Self { book, known: Memo::default(), counts: Arc::default() }
    }

    pub fn of(&self, request: &RequestBody) -> Result<Arc<Preamble>, ApiError> {
        const MOST_PREAMBLES: usize = 256;
        let fields = [request.tools, request.system, request.tool_choice, request.thinking, request.output_config];
        let digest =
            digest_of(fields, chain(xxh3_128(request.model.as_bytes()), request.max_tokens.unwrap_or(0).into()));
        self.known
            .get(digest, MOST_PREAMBLES, || Preamble::read(request, &self.book, self.counts.clone()).map(Arc::new))
    }
}

fn digest_of<const N: usize>(fields: [Option<&RawValue>; N], start: u128) -> u128 {
    fields.iter().fold(start, |digest, field| chain(digest, xxh3_128(field.map_or("", RawValue::get).as_bytes())))
}

#[derive(Debug)]
pub(super) struct Preamble {
    pub model: Model,
    pub tokenizer: Tokenizer,
    pub tools: IndexMap<String, Offered>,
    /// The name of the tool search tool.
    pub search: Option<String>,
    /// The `caller.type` of calls from the container.
    pub caller: &'static str,
    pub parallel: bool,
    pub may_call: bool,
    pub thinks: bool,
    pub thinking_budget: u64,
    /// The tools and the system prompt.
    pub prefix: Context,
    /// The tokens of each block that has been counted.
    pub counts: Arc<Memo<u64>>,
}

impl Preamble {
    fn read(request: &RequestBody, book: &PriceBook, counts: Arc<Memo<u64>>) -> Result<Self, ApiError> {
        let value =
            |place, field: Option<&RawValue>| read::<Value>(place, field.map_or("null", RawValue::get).as_bytes());
        let listed: Vec<Value> = read("tools", request.tools.map_or("[]", RawValue::get).as_bytes())?;
        let settings = json!({
            "model": request.model,
            "tools": listed,
            "tool_choice": value("tool_choice", request.tool_choice)?,
            "thinking": value("thinking", request.thinking)?,
            "output_config": value("output_config", request.output_config)?,
        });
        let model = book.model(&request.model).cloned().unwrap_or_default();
        let offered: Vec<Offered> = listed.into_iter().map(Offered::new).collect();
        let typed = crate::api::Settings {
            max_tokens: request.max_tokens,
            ..read("the request", settings.to_string().as_bytes())?
        };
        if let Some(rejection) = crate::api::rejections(&typed, &model.abilities()).pop() {
            return rules::reject(rejection.message);
        }

        let tokenizer = book.tokenizer(&request.model);
        let mut prefix = Context::default();
        let framing = tokens::request(book, &json!({ "model": request.model })).saturating_sub(OPENING_TOKENS);
        let hidden = framing + tokens::hidden(book, &settings);
        prefix.extend("tools", xxh3_128(book.name(&request.model).as_bytes()), hidden, None);
        for tool in offered.iter().filter(|tool| !tool.deferred) {
            let mut definition = tool.definition.clone();
            let marker = definition.as_object_mut().and_then(|fields| fields.shift_remove("cache_control"));
            let marker = read("tools.cache_control", marker.unwrap_or_default().to_string().as_bytes())?;
            prefix.extend("tools", xxh3_128(definition.to_string().as_bytes()), tool.tokens(tokenizer), marker);
        }
        for part in request.system.map(|system| PromptBlock::list("system", system)).transpose()?.unwrap_or_default() {
            let size = tokens::text(tokenizer, part.text.as_deref().unwrap_or_default());
            prefix.extend("system", part.digest(), size, part.cache_control);
        }
        // A change to one of these keeps the tools and the system prompt cached, and nothing after them.
        prefix.extend(
            "settings",
            digest_of([request.tool_choice, request.thinking, request.output_config], 0),
            0,
            None,
        );

        let name = |tool: &Offered| tool.definition["name"].as_str().unwrap_or_default().to_owned();
        let oldest_container = offered.iter().any(|tool| tool.kind() == "code_execution_20250825");
        Ok(Self {
            search: offered.iter().find(|tool| tool.kind().starts_with("tool_search_tool_")).map(name),
            caller: if oldest_container { "code_execution_20250825" } else { "code_execution_20260120" },
            parallel: settings["tool_choice"]["disable_parallel_tool_use"] != true,
            may_call: settings["tool_choice"]["type"] != "none",
            thinking_budget: settings["thinking"]["budget_tokens"].as_u64().unwrap_or(0),
            thinks: thinks(&model, &settings["thinking"]),
            tools: offered.into_iter().map(|tool| (name(&tool), tool)).collect(),
            model,
            tokenizer,
            prefix,
            counts,
        })
    }

    /// Whether scripts run on the client's side.
    pub fn is_self_hosted(&self) -> bool {
        self.tools.contains_key(SCRIPT_TOOL) && self.tools.values().all(|tool| tool.callers == Callers::Direct)
    }

    /// Who can call a tool, if anyone can. A model without programmatic calling ignores `allowed_callers`.
    pub fn callers(&self, name: &str) -> Option<Callers> {
        match self.tools.get(name) {
            Some(_) if self.is_self_hosted() && self.script_tool_offers(name) => Some(Callers::Both),
            Some(_) if self.model.programmatic == Some(false) => Some(Callers::Direct),
            Some(tool) => Some(tool.callers),
            None => self.is_self_hosted().then_some(Callers::Code),
        }
    }

    fn script_tool_offers(&self, name: &str) -> bool {
        let description = self.tools[SCRIPT_TOOL].definition["description"].as_str().unwrap_or_default();
        description.contains(&format!("async def {}(", function_names(&[name])[0]))
    }
}

/// Whether a model thinks under this `thinking` object, or under none.
pub(crate) fn thinks(model: &Model, thinking: &Value) -> bool {
    thinking["type"].as_str().map_or(model.thinks_by_default == Some(true), |kind| kind != "disabled")
}
