//! Responses to counts. Nothing here knows a price.

mod passes;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use passes::count_passes;

use crate::api::{self, Block, Message, Usage};
use crate::record::{Handling, Timing, Trial};
use crate::scenario::SCRIPT_TOOL;

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Tokens by class. The classes are disjoint.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tokens {
    pub input: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub cache_write_5m: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub cache_write_1h: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub cache_read: u64,
    pub output: u64,
}

impl Tokens {
    pub fn of(usage: &Usage) -> Self {
        let split = usage.cache_creation.unwrap_or_default();
        let (short, long) =
            (split.ephemeral_5m_input_tokens.unwrap_or(0), split.ephemeral_1h_input_tokens.unwrap_or(0));
        // A stream's split describes only its first pass, and what the server writes later is always 5m.
        let writes = usage.cache_creation_input_tokens.unwrap_or(short.saturating_add(long));
        Self {
            input: usage.input_tokens.unwrap_or(0),
            cache_write_5m: writes.saturating_sub(long),
            cache_write_1h: long.min(writes),
            cache_read: usage.cache_read_input_tokens.unwrap_or(0),
            output: usage.output_tokens.unwrap_or(0),
        }
    }

    /// Every class but output.
    pub fn prompt(&self) -> u64 {
        [self.input, self.cache_write_5m, self.cache_write_1h, self.cache_read].into_iter().fold(0, u64::saturating_add)
    }
}

/// Tokens that are priced together, at one model's rates.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Charge {
    pub model: String,
    pub tokens: Tokens,
}

/// What a response called, and what came of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Calls {
    /// Calls of client tools that the model made itself.
    #[serde(skip_serializing_if = "is_default")]
    pub direct: u32,
    /// Calls of client tools that a script made.
    #[serde(skip_serializing_if = "is_default")]
    pub from_code: u32,
    /// Searches, fetches and other calls that the server answered, scripts apart.
    #[serde(skip_serializing_if = "is_default")]
    pub server: u32,
    /// Those of them that a script made.
    #[serde(skip_serializing_if = "is_default")]
    pub server_from_code: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub scripts: u32,
    /// Scripts that failed or timed out. Each wastes the pass that wrote it.
    #[serde(skip_serializing_if = "is_default")]
    pub failed_scripts: u32,
    /// Calls of client tools that were answered with an error result.
    #[serde(skip_serializing_if = "is_default")]
    pub errors: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub refused_writes: u32,
    /// Calls that a `recorded` tool had no result for.
    #[serde(skip_serializing_if = "is_default")]
    pub unanswered: u32,
}

/// Everything about one request that a bill or a report needs, and none of its text.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RequestUse {
    /// The user turn, from 0.
    #[serde(skip_serializing_if = "is_default")]
    pub turn: usize,
    pub passes: u32,
    /// One for the response, or one for each of its iterations.
    pub charges: Vec<Charge>,
    #[serde(skip_serializing_if = "is_default")]
    pub first_pass_prompt: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub batch: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub us_region: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub fast: bool,
    /// The category of a refusal that came before any output; empty if none was given.
    #[serde(skip_serializing_if = "is_default")]
    pub early_refusal: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub web_searches: u64,
    /// The container that it used. The id is empty if it used one that was never named.
    #[serde(skip_serializing_if = "is_default")]
    pub container: Option<String>,
    /// A newer web tool in the request waives its container time.
    #[serde(skip_serializing_if = "is_default")]
    pub waived: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub calls: Calls,
    /// `None` where a recording has no timing.
    pub timing: Option<Timing>,
    /// How long the client took to answer the response's calls.
    #[serde(skip_serializing_if = "is_default")]
    pub tool_us: u64,
}

/// What the meter needs to know of a request. The default suits a response saved without one.
#[derive(Clone, Debug, Default)]
pub struct RequestFacts {
    /// Used if the response names no model.
    pub model: Option<String>,
    /// The container id that it carried.
    pub container: Option<String>,
    /// Whether it holds a `container_upload` block.
    pub has_files: bool,
    /// Whether any of its tools passes [`api::is_filtering_web_tool`].
    pub has_filtering_web_tool: bool,
}

/// Meters one response.
pub fn request(facts: &RequestFacts, response: &Message, timing: Option<Timing>) -> RequestUse {
    let usage = &response.usage;
    let model = Some(&response.model).filter(|model| !model.is_empty()).or(facts.model.as_ref());
    let charge = |usage: &Usage| Charge {
        model: usage.model.as_ref().or(model).cloned().unwrap_or_default(),
        tokens: Tokens::of(usage),
    };
    // The top level leaves out compaction, advisor and fallback iterations.
    let iterations = usage.iterations.as_deref().filter(|iterations| !iterations.is_empty());
    let calls = count_calls(&response.content);
    let ran_code = calls.scripts + calls.from_code > 0 || response.content.iter().any(Block::ends_code);
    // The response that ends a script does not name its container.
    let unnamed = || (ran_code || facts.has_files).then(|| facts.container.clone().unwrap_or_default());
    let refused = response.stop_reason.as_deref() == Some("refusal") && response.content.is_empty();
    RequestUse {
        turn: 0,
        passes: count_passes(response),
        charges: iterations.unwrap_or(std::slice::from_ref(usage)).iter().map(charge).collect(),
        first_pass_prompt: response.first_pass_prompt.filter(|_| iterations.is_none()),
        batch: usage.service_tier.as_deref() == Some("batch"),
        us_region: usage.inference_geo.as_deref() == Some("us"),
        fast: usage.speed.as_deref() == Some("fast"),
        early_refusal: refused
            .then(|| response.stop_details.as_ref().and_then(|d| d.category.clone()).unwrap_or_default()),
        web_searches: usage.server_tool_use.and_then(|used| used.web_search_requests).unwrap_or(0),
        container: response.container.as_ref().map(|container| container.id.clone()).or_else(unnamed),
        // Only the newer web tools can be called from code, which tells as much where the request is lost.
        waived: facts.has_filtering_web_tool
            || response
                .content
                .iter()
                .any(|b| b.name().starts_with("web_") && b.kind() == "server_tool_use" && b.script().is_some()),
        calls,
        timing,
        tool_us: 0,
    }
}

/// Meters every request of a trial.
pub fn trial(trial: &Trial) -> Vec<RequestUse> {
    let mut facts =
        RequestFacts { has_filtering_web_tool: offers_filtering_web_tool(&trial.settings), ..Default::default() };
    let metered = trial.exchanges.iter().enumerate().map(|(index, exchange)| {
        facts.container.clone_from(&exchange.container);
        facts.has_files = index == 0 && !trial.uploads.is_empty();
        let mut used = request(&facts, &exchange.response, Some(exchange.timing));
        used.turn = exchange.turn;
        let first_start = exchange.calls.iter().map(|call| call.timing.start_us).min().unwrap_or(0);
        used.tool_us = exchange.calls.iter().map(|call| call.timing.end_us() - first_start).max().unwrap_or(0);
        for call in &exchange.calls {
            if call.name == SCRIPT_TOOL {
                used.calls.direct = used.calls.direct.saturating_sub(1);
                used.calls.scripts += 1;
                used.calls.failed_scripts += u32::from(call.answer.is_error);
                used.calls.from_code += call.answer.nested.len() as u32;
            }
            let own = (call.name != SCRIPT_TOOL).then_some(call);
            for answer in own.into_iter().chain(&call.answer.nested).map(|call| &call.answer) {
                used.calls.errors += u32::from(answer.is_error);
                used.calls.refused_writes += u32::from(answer.handling == Handling::Refused);
                used.calls.unanswered += u32::from(answer.handling == Handling::Unanswered);
            }
        }
        used
    });
    metered.collect()
}

fn offers_filtering_web_tool(settings: &str) -> bool {
    #[derive(Deserialize)]
    struct Typed {
        r#type: Option<String>,
    }
    #[derive(Deserialize)]
    struct Settings {
        tools: Vec<Typed>,
    }
    settings.contains("web_")
        && serde_json::from_str::<Settings>(settings)
            .is_ok_and(|s| s.tools.iter().filter_map(|tool| tool.r#type.as_deref()).any(api::is_filtering_web_tool))
}

fn count_calls(content: &[Block]) -> Calls {
    let mut calls = Calls::default();
    for block in content {
        let from_code = block.script().is_some();
        match block.kind() {
            "tool_use" if from_code => calls.from_code += 1,
            "tool_use" => calls.direct += 1,
            _ if block.starts_code() => calls.scripts += 1,
            "server_tool_use" | "mcp_tool_use" => {
                calls.server += 1;
                calls.server_from_code += u32::from(from_code);
            }
            _ if block.ends_code() => calls.failed_scripts += u32::from(script_failed(block)),
            _ => {}
        }
    }
    calls
}

/// Whether a code execution result is a failure. A tool that timed out leaves the return code at 0.
pub fn script_failed(result: &Block) -> bool {
    let content: Value = result.field("content").unwrap_or_default();
    let text = |key: &str| content[key].as_str().unwrap_or_default();
    text("type").ends_with("_error")
        || content["return_code"].as_i64().is_some_and(|code| code != 0)
        || text("stderr").contains("TimeoutError")
}

impl RequestUse {
    /// Its time and that of the calls that it asked for, as far as they are known.
    pub fn busy_us(&self) -> u64 {
        self.timing.map_or(0, |timing| timing.duration_us).saturating_add(self.tool_us)
    }

    /// The prompt tokens of all its passes together.
    pub fn prompt(&self) -> u64 {
        self.charges.iter().map(|charge| charge.tokens.prompt()).fold(0, u64::saturating_add)
    }

    /// The context size on each pass. The API gives only the sum, and in a stream the first, so
    /// several passes are taken to grow evenly.
    pub fn prompt_by_pass(&self) -> Vec<u64> {
        let (passes, total) = (u64::from(self.passes), self.prompt());
        if passes == self.charges.len() as u64 {
            return self.charges.iter().map(|charge| charge.tokens.prompt()).collect();
        }
        let mean = total.checked_div(passes).unwrap_or(0);
        let first = self.first_pass_prompt.unwrap_or(mean).min(mean);
        let growth = |pass: u64| (mean - first).saturating_mul(2 * pass) / (passes - 1).max(1);
        (0..passes).map(|pass| first.saturating_add(growth(pass))).collect()
    }
}
