//! What an arm sends. Every arm gets the same prompts and definitions; only the way of calling differs.

use serde_json::{Value, json};

use crate::api::{self, Raw};
use crate::privacy::redact::Redactor;
use crate::record::StoredFile;
use crate::scenario::{Arm, BuiltIn, Cache, Callers, Family, Mode, Scenario, Tool, ToolSearch};

const DEFAULT_CODE_TOOL: &str = "code_execution_20260120";
/// A web tool with no `max_uses` could search without end inside one request, past any budget.
const DEFAULT_MAX_USES: u32 = 20;

/// Everything in an arm's requests but `messages` and `container`.
pub fn settings(scenario: &Scenario, arm: &Arm, tools: &[Tool], redactor: &Redactor) -> Value {
    let mut request = json!({ "model": arm.model, "max_tokens": scenario.max_tokens, "stream": true });
    let mut tools = offered_tools(scenario, arm, tools, redactor);
    let marker = json!({ "type": "ephemeral" });
    let system = scenario.system.as_ref().map(|text| redactor.redact(text));
    match (system, arm.cache) {
        (Some(text), Cache::Warm) => {
            request["system"] = json!([{ "type": "text", "text": text, "cache_control": marker }])
        }
        (Some(text), _) => request["system"] = text.into(),
        (None, Cache::Warm) => {
            // The API rejects a marker on a deferred tool.
            if let Some(last) = tools.iter_mut().rfind(|tool| tool["defer_loading"] != true) {
                last["cache_control"] = marker.clone();
            }
        }
        (None, _) => {}
    }
    if !tools.is_empty() {
        request["tools"] = tools.into();
        if arm.tool_choice.is_some() || !arm.parallel {
            request["tool_choice"] =
                arm.tool_choice.clone().filter(Value::is_object).unwrap_or(json!({ "type": "auto" }));
        }
        if !arm.parallel {
            request["tool_choice"]["disable_parallel_tool_use"] = true.into();
        }
    }
    if let Some(thinking) = &arm.thinking {
        request["thinking"] = thinking.clone();
    }
    if let Some(effort) = &arm.effort {
        request["output_config"] = json!({ "effort": effort });
    }
    if arm.cache != Cache::None {
        request["cache_control"] = marker;
    }
    request
}

/// The settings of the request that writes a warm arm's shared prefix; `None` if there is none to write.
pub fn priming_settings(arm: &Arm, settings: &Value) -> Option<Value> {
    let mut priming = settings.clone();
    // The API wants more output than any thinking budget, and one token is otherwise enough.
    priming["max_tokens"] = (settings["thinking"]["budget_tokens"].as_u64().unwrap_or(0) + 1).into();
    (arm.cache == Cache::Warm && ["system", "tools"].iter().any(|key| settings.get(key).is_some())).then_some(priming)
}

/// The betas that these settings need.
pub fn betas(settings: &str) -> Vec<&'static str> {
    let calls_from_old_version =
        [r#""allowed_callers":["code_execution_20250825"#, r#""direct","code_execution_20250825"#];
    let needed = calls_from_old_version.iter().any(|text| settings.contains(text));
    needed.then_some("advanced-tool-use-2025-11-20").into_iter().collect()
}

/// A tag of fixed length, in digits so that every tag takes as many tokens.
pub fn tag(number: u64) -> String {
    format!("[ref {:09}]", number % 1_000_000_000)
}

/// The content of a user turn. The tag and the files belong to the first.
pub fn user_content(text: &str, tag: Option<&str>, files: &[StoredFile]) -> Raw {
    let text = tag.map_or_else(|| text.to_owned(), |tag| format!("{tag}\n{text}"));
    if files.is_empty() {
        return api::raw(&text);
    }
    let uploads = files.iter().map(|file| json!({ "type": "container_upload", "file_id": file.file_id }));
    api::raw(&std::iter::once(json!({ "type": "text", "text": text })).chain(uploads).collect::<Vec<_>>())
}

/// An arm's `tools`, without cache markers.
pub fn offered_tools(scenario: &Scenario, arm: &Arm, tools: &[Tool], redactor: &Redactor) -> Vec<Value> {
    let declared_code = scenario.built_ins().find(|tool| tool.family == Family::CodeExecution);
    let code_tool =
        arm.code_execution.as_deref().or(declared_code.map(|tool| &*tool.kind)).unwrap_or(DEFAULT_CODE_TOOL);
    let callers_of = |tool: &Tool| arm.callers_of(&tool.definition.name, &tool.options);
    let mut offered = Vec::new();

    offered.extend(arm.tool_search.map(|search| match search {
        ToolSearch::Bm25 => json!({ "type": "tool_search_tool_bm25_20251119", "name": "tool_search_tool_bm25" }),
        ToolSearch::Regex => json!({ "type": "tool_search_tool_regex_20251119", "name": "tool_search_tool_regex" }),
    }));
    if arm.mode == Mode::SelfHosted {
        let in_scripts: Vec<&Tool> = tools.iter().filter(|tool| callers_of(tool).code()).collect();
        offered.push(json!(crate::tools::script_tool(&in_scripts)));
    }
    for tool in tools.iter().filter(|tool| arm.mode != Mode::SelfHosted || callers_of(tool).direct()) {
        let mut definition = json!(tool.definition);
        if arm.mode.is_hosted() && callers_of(tool).code() {
            definition["allowed_callers"] = allowed_callers(callers_of(tool), code_tool);
        }
        if arm.tool_search.is_some() && tool.options.defer_loading != Some(false) {
            definition["defer_loading"] = true.into();
        }
        offered.push(definition);
    }
    offered.iter_mut().for_each(|tool| redact_prose(tool, redactor));
    let others = scenario.built_ins().filter(|tool| tool.family != Family::CodeExecution);
    offered.extend(others.map(|tool| built_in(tool, arm, code_tool)));

    // The newer web tools bring their own runtime, and a second one confuses the model.
    let has_runtime = |tool: &Value| tool["type"].as_str().is_some_and(api::is_filtering_web_tool);
    let needs_runtime = |tool: &Value| tool.get("allowed_callers").is_some() && !has_runtime(tool);
    let runs_scripts = arm.mode.is_hosted() && (offered.iter().any(needs_runtime) || !offered.iter().any(has_runtime));
    if runs_scripts || declared_code.is_some() || scenario.tasks.iter().any(|task| !task.files.is_empty()) {
        offered.push(json!({ "type": code_tool, "name": Family::CodeExecution.tool_name() }));
    }
    offered
}

fn built_in(tool: &BuiltIn, arm: &Arm, code_tool: &str) -> Value {
    let name = tool.family.tool_name();
    let mut definition = json!({ "type": tool.kind, "name": name });
    let (is_web, filters) = (api::is_web_tool(&tool.kind), api::is_filtering_web_tool(&tool.kind));
    if is_web {
        definition["max_uses"] = DEFAULT_MAX_USES.into();
    }
    tool.fields.iter().for_each(|(key, value)| definition[key] = value.clone());
    // Scripts cannot call the older web tools, nor can callcost's sandbox call any built-in one.
    let scriptable = arm.mode.is_hosted() && (filters || !is_web);
    let callers = if scriptable { arm.callers_of(name, &tool.options) } else { Callers::Direct };
    // The newer web tools run through code unless they are told not to.
    if callers.code() || filters {
        definition["allowed_callers"] = allowed_callers(callers, code_tool);
    }
    if arm.tool_search.is_some() && tool.options.defer_loading == Some(true) {
        definition["defer_loading"] = true.into();
    }
    definition
}

fn allowed_callers(callers: Callers, code_tool: &str) -> Value {
    callers.direct().then_some("direct").into_iter().chain(callers.code().then_some(code_tool)).collect()
}

/// Redacts a definition's descriptions and examples, at any depth. Its names and types must stay as they are.
fn redact_prose(definition: &mut Value, redactor: &Redactor) {
    match definition {
        Value::Array(items) => items.iter_mut().for_each(|item| redact_prose(item, redactor)),
        Value::Object(fields) => fields.iter_mut().for_each(|(key, value)| match key.as_str() {
            "description" | "default" | "enum" | "examples" | "input_examples" if !value.is_object() => {
                redactor.redact_value(value)
            }
            _ => redact_prose(value, redactor),
        }),
        _ => {}
    }
}
