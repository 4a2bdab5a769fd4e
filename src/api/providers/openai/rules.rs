//! The settings that OpenAI rejects, or has nothing like.

use serde_json::Value;

use super::request::effort;
use crate::api::messages::{OfferedTool, Settings};
use crate::api::providers::rejection::{Abilities, Rejection, Subject, chosen_tool};
use crate::api::providers::schema;

const LONGEST_TOOL_NAME: usize = 64;
/// Fields of a Messages request that the Responses API lacks or reads otherwise, and the arm's key that sets each.
const ANTHROPIC_FIELDS: [(&str, &str); 5] = [
    ("context_management", "clear_results"),
    ("inference_geo", "request"),
    ("speed", "request"),
    ("stop_sequences", "request"),
    ("top_k", "request"),
];

pub fn rejections(settings: &Settings, model: &Abilities) -> Vec<Rejection> {
    let id = &settings.model;
    let mut found: Vec<Rejection> = settings.tools.iter().filter_map(|tool| of_tool(tool, settings)).collect();
    found.extend(chosen_tool(settings));
    found.extend(thinking(settings, model));
    let caches = settings.cache_control.is_some();
    if model.cache_options == Some(false) && !caches {
        let message = format!("{id} always caches, and its cache writes are free");
        found.push(Rejection::new("cache", Subject::Setting("cache"), message, "use `cache: cold` or `cache: warm`"));
    }
    for (field, key) in ANTHROPIC_FIELDS {
        let value = settings.other.get(field).unwrap_or(&Value::Null);
        // OpenAI has a `context_management` of its own, which is a list.
        if !(value.is_null() || (field == "context_management" && value.is_array())) {
            let message = format!("`{field}` is a field of Anthropic's API, and {id} is served by OpenAI");
            found.push(Rejection::new("provider", Subject::Setting(key), message, "remove it from this arm"));
        }
    }
    found
}

fn of_tool(tool: &OfferedTool, settings: &Settings) -> Option<Rejection> {
    let (name, kind, schema) = (&tool.name, tool.kind(), tool.field("input_schema"));
    let reject = |rule, field, message, fix: &str| Some(Rejection::new(rule, Subject::tool(tool, field), message, fix));
    let runs_scripts = || settings.tools.iter().any(OfferedTool::is_callable_from_code);
    if kind.starts_with("tool_search") || (kind.starts_with("code_execution") && runs_scripts()) {
        return None;
    }
    if kind != "custom" {
        let message =
            format!("{kind} is one of Anthropic's built-in tools, and {} is served by OpenAI", settings.model);
        return reject("provider", "type", message, "compare the providers in a scenario with only your own tools");
    }
    if name.len() > LONGEST_TOOL_NAME {
        let message = format!("`{name}` is longer than the {LONGEST_TOOL_NAME} characters that OpenAI allows");
        return reject("tool-name", "name", message, "shorten it");
    }
    let is_strict = tool.field("strict") == true;
    let mut fault = schema::fault(schema);
    if is_strict && fault.is_none() {
        fault = schema::strict_fault(schema, true);
    }
    if let Some(fault) = fault {
        return reject("schema", fault.field, format!("OpenAI rejects `{name}`: its schema {}", fault.what), fault.fix);
    }
    let optional = schema::parts(schema).into_iter().find_map(optional_property).filter(|_| is_strict)?;
    let message = format!("OpenAI rejects `{name}`: it is strict, and `{optional}` is not in `required`");
    let fix = "require every property, allowing null where it is optional, or remove `strict`";
    reject("schema", "strict", message, fix)
}

fn optional_property(schema: &Value) -> Option<&String> {
    let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
    schema["properties"].as_object()?.keys().find(|name| required.iter().all(|required| required != *name))
}

fn thinking(settings: &Settings, model: &Abilities) -> Option<Rejection> {
    let id = &settings.model;
    let can_stop = model.efforts.as_ref().is_none_or(|efforts| efforts.iter().any(|effort| effort == "none"));
    let message = match settings.thinking.as_ref()?.kind.as_str() {
        "adaptive" => return None,
        "disabled" if !can_stop => format!("{id} cannot have its thinking turned off"),
        "disabled" if settings.effort().is_none() || settings.effort() == effort(settings) => return None,
        "disabled" => format!("{id} turns thinking off by `effort: none`, and this arm has another effort"),
        kind => format!("{id} has no thinking of type `{kind}`"),
    };
    Some(Rejection::new("thinking", Subject::Setting("thinking"), message, "remove `thinking`, and set `effort`"))
}
