//! What a request holds besides its messages, counted: the model, the tools and who may call them.

use std::sync::Arc;

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_128;

use super::context::{Clearing, Context, Kind};
use super::counter::{Counter, Memo};
use super::rates::Rates;
use crate::api::{ApiError, OfferedTool, Settings, raw};
use crate::cost::cache::{Life, Marker};
use crate::cost::catalog::{Model, PriceBook};
use crate::cost::tokens;
use crate::scenario::{Callers, SCRIPT_TOOL};
use crate::tools::sandbox::function_names;

/// The tokens that open the model's turn. They follow the last breakpoint, so they are never cached.
pub const OPENING_TOKENS: u64 = 2;

/// A request's settings, ready for any number of plans.
#[derive(Debug)]
pub struct Preamble {
    pub(crate) settings: Settings,
    pub(crate) model: Model,
    pub(crate) counter: Counter,
    /// The index in `settings.tools` of each name.
    tools: IndexMap<String, usize>,
    /// The tools and the system prompt.
    pub(crate) prefix: Context,
    /// The life of the top-level marker, which caches the conversation as it grows.
    pub(crate) history_life: Option<Life>,
    pub(crate) clearing: Option<Clearing>,
    pub(crate) thinks: bool,
    /// Whether scripts run on the client's side.
    pub(crate) is_self_hosted: bool,
    /// What the call of an empty script and its empty output take.
    pub(crate) script_framing: [u64; 2],
    pub(crate) rates: Rates,
    pub(crate) book: Arc<PriceBook>,
}

pub fn digest(value: &impl serde::Serialize) -> u128 {
    xxh3_128(raw(value).get().as_bytes())
}

/// The life of a `cache_control` object, if there is one.
fn life(marker: Option<&Value>) -> Result<Option<Life>, ApiError> {
    let marker = Option::<Marker>::deserialize(marker.unwrap_or(&Value::Null));
    Ok(marker.map_err(|error| ApiError::invalid(format!("cache_control: {error}")))?.map(|marker| marker.ttl))
}

fn clearing(settings: &Settings) -> Result<Option<Clearing>, ApiError> {
    let edits = settings.other.get("context_management").and_then(|management| management["edits"].as_array());
    let clears = |edit: &&Value| edit["type"].as_str().is_some_and(|kind| kind.starts_with("clear_tool_uses"));
    let edit = edits.into_iter().flatten().find(clears);
    edit.map(Clearing::deserialize)
        .transpose()
        .map_err(|error| ApiError::invalid(format!("context_management: {error}")))
}

/// The digest and the tokens of a definition.
fn count_definition(counter: &Counter, tool: &OfferedTool) -> (u128, u64) {
    let digest = digest(&(&tool.kind, &tool.name, &tool.other, &tool.allowed_callers));
    (digest, counter.definition(digest, !tool.is_callable_directly(), || json!(tool)))
}

impl Preamble {
    pub(crate) fn new(settings: Settings, book: &Arc<PriceBook>, counts: Arc<Memo<u64>>) -> Result<Self, ApiError> {
        let model = book.model(&settings.model).cloned().unwrap_or_default();
        let counter = Counter { tokenizer: book.tokenizer(&settings.model), counts };
        let tools: IndexMap<_, _> = settings.tools.iter().map(|tool| tool.name.clone()).zip(0..).collect();
        let is_self_hosted =
            tools.contains_key(SCRIPT_TOOL) && !settings.tools.iter().any(OfferedTool::is_callable_from_code);
        let (script_tool, output) = match is_self_hosted {
            true => (SCRIPT_TOOL, "tool_result"),
            false => ("code_execution", "code_execution_tool_result"),
        };
        let script = json!({ "type": "tool_use", "name": script_tool, "input": { "code": "" } });
        Ok(Self {
            prefix: prefix(&settings, book, &counter)?,
            history_life: life(settings.cache_control.as_ref())?,
            clearing: clearing(&settings)?,
            thinks: thinks(&model, settings.thinking.as_ref().map(|thinking| thinking.kind.as_str()))
                && settings.effort() != Some("none"),
            script_framing: [script, json!({ "type": output })].map(|b| tokens::block(counter.tokenizer, &b, false)),
            rates: Rates::of(book, &settings),
            book: book.clone(),
            is_self_hosted,
            tools,
            counter,
            model,
            settings,
        })
    }

    pub(crate) fn tool(&self, name: &str) -> Option<&OfferedTool> {
        self.tools.get(name).map(|index| &self.settings.tools[*index])
    }

    /// What a tool's definition adds to each pass once it is loaded; `None` if the request does not list it.
    pub fn definition_tokens(&self, name: &str) -> Option<u64> {
        self.tool(name).map(|tool| count_definition(&self.counter, tool).1)
    }

    /// The name of the tool search tool.
    pub(crate) fn search_tool(&self) -> Option<&str> {
        let search = self.settings.tools.iter().find(|tool| tool.kind().starts_with("tool_search_tool_"));
        search.map(|tool| tool.name.as_str())
    }

    /// Who can call a tool, if anyone can. A model without programmatic calling ignores `allowed_callers`.
    pub(crate) fn callers(&self, name: &str) -> Option<Callers> {
        let Some(tool) = self.tool(name) else { return self.is_self_hosted.then_some(Callers::Code) };
        Some(if self.is_self_hosted && self.script_tool_offers(name) {
            Callers::Both
        } else if self.model.programmatic == Some(false) || !tool.is_callable_from_code() {
            Callers::Direct
        } else if tool.is_callable_directly() {
            Callers::Both
        } else {
            Callers::Code
        })
    }

    fn script_tool_offers(&self, name: &str) -> bool {
        let description = self.tool(SCRIPT_TOOL).and_then(|tool| tool.field("description").as_str());
        description.unwrap_or_default().contains(&format!("async def {}(", function_names(&[name])[0]))
    }
}

fn prefix(settings: &Settings, book: &PriceBook, counter: &Counter) -> Result<Context, ApiError> {
    let mut prefix = Context::new(tokens::message_framing(counter.tokenizer));
    let request = settings.to_value();
    let bare = json!({ "model": settings.model, "output_config": { "format": request["output_config"]["format"] } });
    let hidden = tokens::request(book, &bare).saturating_sub(OPENING_TOKENS) + tokens::hidden(book, &request);
    prefix.extend(Kind::Definition, digest(&book.name(&settings.model)), hidden);
    for tool in settings.tools.iter().filter(|tool| !tool.is_deferred()) {
        let (digest, tokens) = count_definition(counter, tool);
        prefix.extend(Kind::Definition, digest, tokens);
        prefix.mark_end(life(tool.cache_control.as_ref())?);
    }
    let system = settings.system.iter().filter(|system| !system.is_null());
    for block in system.flat_map(|system| system.as_array().map_or(std::slice::from_ref(system), Vec::as_slice)) {
        let text = block.as_str().or(block["text"].as_str()).unwrap_or_default().into();
        prefix.extend(Kind::Other, digest(&text), counter.text(&text));
        prefix.mark_end(life(block.get("cache_control"))?);
    }
    // A change to one of these keeps the tools and the system prompt cached, and nothing after them.
    prefix.extend(Kind::Other, digest(&(&settings.tool_choice, &settings.thinking, &settings.output_config)), 0);
    Ok(prefix)
}

/// Whether a model thinks under this `thinking.type`, or under none.
pub fn thinks(model: &Model, thinking: Option<&str>) -> bool {
    thinking.map_or(model.thinks_by_default == Some(true), |kind| kind != "disabled")
}
