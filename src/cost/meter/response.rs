//! Counts what a response, or each response of a trial, used.

use serde_json::Value;

use super::usage::{Calls, Charge, RequestUse, Tokens};
use crate::api::{self, Block, Message, Usage};
use crate::record::{Handling, Timing, Trial};
use crate::scenario::SCRIPT_TOOL;

/// What the meter needs to know of a request. The default suits a response saved without one.
#[derive(Clone, Debug, Default)]
pub struct RequestFacts {
    /// The model that it asked for.
    pub model: Option<String>,
    /// The container id that it carried.
    pub container: Option<String>,
    /// Whether it holds a `container_upload` block.
    pub has_files: bool,
    /// Whether any of its tools passes [`api::is_filtering_web_tool`].
    pub has_filtering_web_tool: bool,
}

/// The tier, speed and region that these settings ask for, as a response would report them.
pub fn asked_terms(settings: &api::Settings) -> Usage {
    let asked = |field: &str| Some(settings.other.get(field)?.as_str()?.to_owned());
    Usage {
        service_tier: asked("service_tier").filter(|tier| tier != "standard_only"),
        speed: asked("speed"),
        inference_geo: asked("inference_geo"),
        ..Usage::default()
    }
}

/// A request of these settings that has not been made, and would use these tokens.
pub fn planned(settings: &api::Settings, tokens: Tokens) -> RequestUse {
    let response = Message { usage: asked_terms(settings), ..Message::default() };
    let charges = vec![Charge { model: settings.model.clone(), tokens }];
    RequestUse { charges, lacks_usage: false, ..request(&RequestFacts::default(), &response, None) }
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
    let charges: Vec<Charge> = iterations.unwrap_or(std::slice::from_ref(usage)).iter().map(charge).collect();
    let calls = count_calls(&response.content);
    let ran_code = calls.scripts + calls.from_code > 0 || response.content.iter().any(Block::ends_code);
    // The response that ends a script does not name its container.
    let unnamed = || (ran_code || facts.has_files).then(|| facts.container.clone().unwrap_or_default());
    let refused = response.stop_reason.as_deref() == Some("refusal") && response.content.is_empty();
    RequestUse {
        turn: 0,
        passes: count_passes(response),
        declined: declined(&charges, &response.content),
        charges,
        requested_model: facts.model.clone().filter(|asked| Some(asked) != model),
        first_pass_prompt: response.first_pass_prompt.filter(|_| iterations.is_none()),
        batch: usage.service_tier.as_deref() == Some("batch"),
        us_region: usage.inference_geo.as_deref() == Some("us"),
        tier: usage.service_tier.clone().filter(|tier| !["standard", "default", "auto", "batch"].contains(&&**tier)),
        region: usage.region.clone(),
        lacks_usage: lacks_usage(response),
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

/// Each `fallback` block tells of one attempt that was declined, and why. Its iteration has no output if it was
/// declined at once.
fn declined(charges: &[Charge], content: &[Block]) -> Vec<(usize, String)> {
    let mut hops: Vec<&Block> = content.iter().filter(|block| block.kind() == "fallback").collect();
    let mut declined = Vec::new();
    for (index, attempt) in charges[..charges.len() - 1].iter().enumerate() {
        if hops.is_empty() || attempt.tokens.output > 0 {
            continue;
        }
        let is_from = |hop: &&Block| hop.field::<Value>("from").is_some_and(|from| from["model"] == *attempt.model);
        let trigger: Value =
            hops.remove(hops.iter().position(is_from).unwrap_or(0)).field("trigger").unwrap_or_default();
        declined.push((index, trigger["category"].as_str().unwrap_or_default().to_owned()));
    }
    declined
}

fn lacks_usage(response: &Message) -> bool {
    let usage = &response.usage;
    usage.input_tokens.or(usage.output_tokens).is_none() && usage.iterations.is_none() && usage.prompt() == 0
}

/// Meters every request of a trial.
pub fn trial(trial: &Trial) -> Vec<RequestUse> {
    let mut facts = facts_of(&trial.settings);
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

fn facts_of(settings: &api::Settings) -> RequestFacts {
    let model = Some(settings.model.clone());
    let has_filtering_web_tool = settings.tools.iter().any(|tool| api::is_filtering_web_tool(tool.kind()));
    RequestFacts { model, has_filtering_web_tool, ..RequestFacts::default() }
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

/// How many times the model ran: the number of iterations if the usage lists them, none if no token was used,
/// and otherwise the number of runs of blocks between tool results. What a script called is not the model's doing.
pub fn count_passes(response: &Message) -> u32 {
    if let Some(iterations) = response.usage.iterations.as_ref().filter(|iterations| !iterations.is_empty()) {
        return iterations.len() as u32;
    }
    if Tokens::of(&response.usage) == Tokens::default() && !lacks_usage(response) {
        return 0;
    }
    let mut nested_calls = std::collections::HashSet::new();
    let (mut runs, mut in_run) = (0, false);
    for block in &response.content {
        if block.script().is_some() {
            nested_calls.insert(block.id());
        } else if !block.tool_use_id().is_some_and(|call| nested_calls.contains(call)) {
            runs += u32::from(!in_run && !block.is_result());
            in_run = !block.is_result();
        }
    }
    runs.max(1)
}
