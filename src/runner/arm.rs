//! Applies an arm to a request. Every arm gets the same prompts and definitions; only the way of calling differs.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::api::{self, OfferedTool, Settings, ToolChoice};
use crate::scenario::{Arm, Cache, CacheTtl, Callers, ClearResults, Definition, Family, Mode, Tool, ToolSearch};

const DEFAULT_CODE_TOOL: &str = "code_execution_20260120";

/// Changes what the arm sets, and nothing else. `tools` are the client's own tools among the request's.
pub fn apply(arm: &Arm, request: &mut Settings, tools: &[Tool]) {
    request.model.clone_from(&arm.model);
    offer_tools(arm, request, tools);
    if !request.tools.is_empty() {
        if let Some(choice) = &arm.tool_choice {
            request.tool_choice = ToolChoice::deserialize(choice).ok();
        }
        if !arm.parallel {
            let auto = ToolChoice { kind: "auto".to_owned(), ..ToolChoice::default() };
            request.tool_choice.get_or_insert(auto).disable_parallel_tool_use = Some(true);
        }
    }
    if let Some(thinking) = &arm.thinking {
        request.thinking = Some(Deserialize::deserialize(thinking).unwrap_or_default());
    }
    if arm.effort.is_some() {
        request.output_config.get_or_insert_default().effort.clone_from(&arm.effort);
    }
    mark_for_caching(arm.cache, request);
    if let Some(ttl) = arm.cache_ttl {
        set_cache_life(ttl, request);
    }
    if let Some(clear) = arm.clear_results {
        clear_results(clear, request);
    }
    if !arm.request.is_empty() {
        *request = request.patched(&arm.request).expect("the fields were checked when the scenario was read");
    }
}

/// What a plain programmatic arm makes of a request whose own tools all only read.
pub fn call_from_code(request: &mut Settings) {
    let code_tool = request.code_tool().unwrap_or(DEFAULT_CODE_TOOL).to_owned();
    for tool in request.tools.iter_mut().filter(|tool| tool.kind() == "custom") {
        tool.allowed_callers = allowed_callers(Callers::Code, &code_tool);
    }
    if request.code_tool().is_none() {
        request.tools.push(OfferedTool::built_in(&code_tool, Family::CodeExecution.tool_name()));
    }
}

/// The type of the code execution tool that an arm's scripts run in.
pub(super) fn code_tool<'a>(arm: &'a Arm, declared: Option<&'a str>) -> &'a str {
    arm.code_execution.as_deref().or(declared).unwrap_or(DEFAULT_CODE_TOOL)
}

pub(super) fn allowed_callers(callers: Callers, code_tool: &str) -> Option<Vec<String>> {
    let allowed: &[&str] = match callers {
        Callers::Direct => &["direct"],
        Callers::Code => &[code_tool],
        Callers::Both => &["direct", code_tool],
    };
    Some(allowed.iter().map(|caller| (*caller).to_owned()).collect())
}

pub(super) fn offered(definition: &Definition) -> OfferedTool {
    OfferedTool::deserialize(json!(definition)).expect("a definition is an object with a name")
}

fn offer_tools(arm: &Arm, request: &mut Settings, tools: &[Tool]) {
    let code_tool = code_tool(arm, request.code_tool()).to_owned();
    let callers_of = |tool: &Tool| arm.callers_of(&tool.definition.name, &tool.options);
    let given = std::mem::take(&mut request.tools);
    request.tools.extend(arm.tool_search.map(|search| match search {
        ToolSearch::Bm25 => OfferedTool::built_in("tool_search_tool_bm25_20251119", "tool_search_tool_bm25"),
        ToolSearch::Regex => OfferedTool::built_in("tool_search_tool_regex_20251119", "tool_search_tool_regex"),
    }));
    if arm.mode == Mode::SelfHosted {
        let in_scripts: Vec<&Tool> = tools.iter().filter(|tool| callers_of(tool).code()).collect();
        request.tools.push(offered(&crate::tools::script_tool(&in_scripts)));
    }
    let mut own = tools.iter().peekable();
    for mut entry in given {
        if let Some(tool) = own.next_if(|tool| tool.definition.name == entry.name) {
            if arm.mode == Mode::SelfHosted && !callers_of(tool).direct() {
                continue;
            }
            if arm.mode.is_hosted() && callers_of(tool).code() {
                entry.allowed_callers = allowed_callers(callers_of(tool), &code_tool);
            }
            if arm.tool_search.is_some() && tool.options.defer_loading != Some(false) {
                entry.defer_loading = Some(true);
            }
        }
        request.tools.push(entry);
    }

    // The newer web tools bring their own runtime, and a second one confuses the model.
    let has_runtime = |tool: &OfferedTool| api::is_filtering_web_tool(tool.kind());
    let needs_runtime = request.tools.iter().any(|tool| tool.allowed_callers.is_some() && !has_runtime(tool));
    if arm.mode.is_hosted()
        && request.code_tool().is_none()
        && (needs_runtime || !request.tools.iter().any(has_runtime))
    {
        request.tools.push(OfferedTool::built_in(&code_tool, Family::CodeExecution.tool_name()));
    }
}

fn mark_for_caching(cache: Cache, request: &mut Settings) {
    let marker = json!({ "type": "ephemeral" });
    if cache == Cache::Warm {
        if let Some(Value::String(text)) = &request.system {
            request.system = Some(json!([{ "type": "text", "text": text, "cache_control": marker }]));
        // The API rejects a marker on a deferred tool.
        } else if let Some(last) = request.tools.iter_mut().rfind(|tool| !tool.is_deferred()) {
            last.cache_control = Some(marker.clone());
        }
    }
    if cache != Cache::None {
        request.cache_control = Some(marker);
    }
}

/// Every marker gets the same life, since the API rejects a long one after a short one.
fn set_cache_life(ttl: CacheTtl, request: &mut Settings) {
    let system = request.system.iter_mut().filter_map(Value::as_array_mut).flatten();
    let in_system = system.filter_map(|block| block.get_mut("cache_control"));
    let in_tools = request.tools.iter_mut().filter_map(|tool| tool.cache_control.as_mut());
    for marker in in_system.chain(in_tools).chain(&mut request.cache_control).filter_map(Value::as_object_mut) {
        match ttl {
            CacheTtl::FiveMinutes => marker.shift_remove("ttl"),
            CacheTtl::OneHour => marker.insert("ttl".to_owned(), json!(ttl)),
        };
    }
}

/// The request's other edits of its context stay, and come first.
fn clear_results(clear: ClearResults, request: &mut Settings) {
    const KIND: &str = "clear_tool_uses_20250919";
    let given = request.other.get("context_management").and_then(|management| management["edits"].as_array());
    let mut edits: Vec<Value> = given.into_iter().flatten().filter(|edit| edit["type"] != KIND).cloned().collect();
    edits.push(json!({
        "type": KIND,
        "trigger": { "type": "input_tokens", "value": clear.trigger },
        "keep": { "type": "tool_uses", "value": clear.keep },
        "clear_at_least": { "type": "input_tokens", "value": clear.clear_at_least },
    }));
    request.other.insert("context_management".to_owned(), json!({ "edits": edits }));
}
