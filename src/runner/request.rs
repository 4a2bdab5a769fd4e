//! What a scenario sends.

use serde_json::{Value, json};

use super::arm::{self, allowed_callers};
use crate::api::{self, OfferedTool, Raw, Settings};
use crate::privacy::redact::Redactor;
use crate::record::StoredFile;
use crate::scenario::{Arm, BuiltIn, Cache, Callers, Family, Scenario, Tool};

/// A web tool with no `max_uses` could search without end inside one request, past any budget.
const DEFAULT_MAX_USES: u32 = 20;

/// The settings of an arm's requests.
pub fn settings(scenario: &Scenario, arm: &Arm, tools: &[Tool], redactor: &Redactor) -> Settings {
    if let Some((agent, opening)) = scenario.agent.as_ref().and_then(|agent| Some((agent, agent.opening.as_ref()?))) {
        let mut request = super::program::apply_to_program(arm, agent, &opening.settings);
        // A top-level marker caches what the program's markers on its messages do.
        if opening.marks_messages && !arm.sets_cache {
            request.cache_control.get_or_insert(json!({ "type": "ephemeral" }));
        }
        if let Some(system) = &mut request.system {
            redactor.redact_value(system);
        }
        for tool in &mut request.tools {
            redact_prose(&mut tool.other, redactor);
        }
        return request;
    }
    let declared_code = scenario.built_ins().find(|tool| tool.family == Family::CodeExecution);
    let code_tool = arm::code_tool(arm, declared_code.map(|tool| &*tool.kind));
    let mut request = Settings {
        max_tokens: Some(scenario.max_tokens.into()),
        stream: Some(true),
        system: scenario.system.as_ref().map(|text| redactor.redact(text).into()),
        tools: tools.iter().map(|tool| arm::offered(&tool.definition)).collect(),
        ..Settings::default()
    };
    let others = scenario.built_ins().filter(|tool| tool.family != Family::CodeExecution);
    request.tools.extend(others.map(|tool| built_in(tool, arm, code_tool)));
    if declared_code.is_some() || scenario.tasks.iter().any(|task| !task.files.is_empty()) {
        request.tools.push(OfferedTool::built_in(code_tool, Family::CodeExecution.tool_name()));
    }
    arm::apply(arm, &mut request, tools);
    for tool in request.tools.iter_mut().filter(|tool| tool.kind.is_none()) {
        redact_prose(&mut tool.other, redactor);
    }
    request
}

/// The settings of the request that writes a warm arm's shared prefix; `None` if there is none to write.
pub fn priming_settings(arm: &Arm, settings: &Settings) -> Option<Settings> {
    if arm.cache != Cache::Warm || !arm.sets_cache || (settings.system.is_none() && settings.tools.is_empty()) {
        return None;
    }
    // The API wants more output than any thinking budget, and one token is otherwise enough.
    Some(Settings { max_tokens: Some(settings.thinking_budget() + 1), ..settings.clone() })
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
    let uncached = Arm { cache: Cache::None, sets_cache: true, ..arm.clone() };
    settings(scenario, &uncached, tools, redactor).tools.iter().map(|tool| json!(tool)).collect()
}

fn built_in(tool: &BuiltIn, arm: &Arm, code_tool: &str) -> OfferedTool {
    let mut entry = OfferedTool::built_in(&tool.kind, tool.family.tool_name());
    let (is_web, filters) = (api::is_web_tool(&tool.kind), api::is_filtering_web_tool(&tool.kind));
    if is_web {
        entry.other.insert("max_uses".to_owned(), DEFAULT_MAX_USES.into());
    }
    entry.other.extend(tool.fields.clone());
    // Scripts cannot call the older web tools, nor can callcost's sandbox call any built-in one.
    let scriptable = arm.mode.is_hosted() && (filters || !is_web);
    let callers = if scriptable { arm.callers_of(&entry.name, &tool.options) } else { Callers::Direct };
    // The newer web tools run through code unless they are told not to.
    if callers.code() || filters {
        entry.allowed_callers = allowed_callers(callers, code_tool);
    }
    if arm.tool_search.is_some() && tool.options.defer_loading == Some(true) {
        entry.defer_loading = Some(true);
    }
    entry
}

/// Redacts a definition's descriptions and examples, at any depth. Its names and types must stay as they are.
pub fn redact_prose(fields: &mut serde_json::Map<String, Value>, redactor: &Redactor) {
    for (key, value) in fields {
        match (key.as_str(), value) {
            (_, Value::Object(inner)) => redact_prose(inner, redactor),
            ("description" | "default" | "enum" | "examples" | "input_examples", prose) => redactor.redact_value(prose),
            (_, Value::Array(items)) => {
                for inner in items.iter_mut().filter_map(Value::as_object_mut) {
                    redact_prose(inner, redactor);
                }
            }
            _ => {}
        }
    }
}
