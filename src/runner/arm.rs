//! Applies an arm to a request. Every arm gets the same prompts and definitions; only the way of calling differs.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::api::{self, OfferedTool, Settings, ToolChoice};
use crate::scenario::{Arm, Cache, Callers, Definition, Family, Mode, Tool, ToolSearch};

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
