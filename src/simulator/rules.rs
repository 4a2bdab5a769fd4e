//! The settings that the API rejects. `history` rejects what is wrong with the messages.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::cache::Marker;
use super::context::Context;
use super::request::{Offered, RequestBody};
use crate::api::{self, ApiError};
use crate::cost::catalog::Model;
use crate::scenario::Callers;

/// How long a script in the container waits for a result.
pub(super) const CALL_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(270);

pub(super) fn reject<T>(message: impl Into<String>) -> Result<T, ApiError> {
    Err(ApiError::invalid(message))
}

pub(super) fn check_settings(settings: &Value, tools: &[Offered], model: &Model) -> Result<(), ApiError> {
    let mut names = HashSet::new();
    for (index, tool) in tools.iter().enumerate() {
        if let Some(fault) = tool_fault(tool, tools, model) {
            return reject(format!("tools.{index}: {fault}"));
        }
        if tool.definition["name"].as_str().is_some_and(|name| !names.insert(name)) {
            return reject("tools: Tool names must be unique.");
        }
    }
    if !tools.is_empty() && tools.iter().all(|tool| tool.deferred) {
        return reject("tools: at least one tool must have defer_loading=false");
    }
    let choice = &settings["tool_choice"];
    if (choice["type"] == "tool" || choice["type"] == "any") && model.forced_tool_choice == Some(false) {
        return reject("tool_choice: this model does not support a forced tool choice");
    }
    if choice["type"] == "tool" {
        match tools.iter().find(|tool| tool.definition["name"] == choice["name"]).map(|tool| tool.callers) {
            None => return reject(format!("tool_choice: the tool {} is not in tools", choice["name"])),
            Some(Callers::Code) => {
                return reject(format!("tool_choice: the allowed_callers of {} do not include direct", choice["name"]));
            }
            Some(_) => {}
        }
    }
    if choice["disable_parallel_tool_use"] == true && tools.iter().any(|tool| tool.callers.code()) {
        return reject("tool_choice: disable_parallel_tool_use is not supported with programmatic tool calling");
    }
    let options = [
        ("thinking.type", &settings["thinking"]["type"], &model.thinking),
        ("output_config.effort", &settings["output_config"]["effort"], &model.efforts),
    ];
    for (key, chosen, supported) in options {
        if let (Some(chosen), Some(supported)) = (chosen.as_str(), supported)
            && !supported.iter().any(|known| known == chosen)
        {
            return reject(format!("{key}: this model does not support '{chosen}'. Supported: {supported:?}"));
        }
    }
    Ok(())
}

fn tool_fault(tool: &Offered, tools: &[Offered], model: &Model) -> Option<&'static str> {
    let definition = &tool.definition;
    let (custom, from_code) = (tool.kind() == "custom", tool.callers.code());
    let filters = api::is_filtering_web_tool(tool.kind()) && (from_code || definition["allowed_callers"].is_null());
    let is_old_container = |other: &Offered| {
        other.kind().starts_with("code_execution_") && api::tool_version(other.kind()) < Some(20260120)
    };
    Some(if custom && !definition["name"].as_str().is_some_and(api::limits::is_tool_name) {
        "name: String should match pattern '^[a-zA-Z0-9_-]{1,64}$'"
    } else if custom && definition["input_schema"]["type"] != "object" {
        "input_schema.type: Input should be 'object'"
    } else if from_code && has_cycle(&definition["input_schema"]) {
        "Circular $ref detected in the input_schema of a tool that code can call"
    } else if from_code && definition["strict"] == true {
        "strict is not supported on a tool that code can call"
    } else if from_code && tool.kind().contains("toolset") {
        "a toolset can only be called directly"
    } else if tool.deferred && !definition["cache_control"].is_null() {
        "a tool with defer_loading cannot have cache_control"
    } else if api::is_filtering_web_tool(tool.kind()) && tools.iter().any(is_old_container) {
        "this web tool needs code_execution_20260120 or later"
    } else if filters && model.programmatic == Some(false) {
        "this model does not support programmatic tool calling; set allowed_callers to [\"direct\"]"
    } else {
        return None;
    })
}

/// Whether some chain of `$ref`s leads back to where it began.
pub fn has_cycle(schema: &Value) -> bool {
    fn targets<'a>(value: &'a Value, found: &mut Vec<&'a str>) {
        match value {
            Value::Array(items) => items.iter().for_each(|item| targets(item, found)),
            Value::Object(fields) => {
                found.extend(fields.get("$ref").and_then(Value::as_str).and_then(|to| to.strip_prefix('#')));
                fields.values().for_each(|field| targets(field, found));
            }
            _ => {}
        }
    }
    // Depth first, on a stack of our own: the second visit to a pointer closes it.
    let (mut is_open, mut stack) = (HashMap::new(), vec![("", false)]);
    while let Some((pointer, leaving)) = stack.pop() {
        match is_open.insert(pointer, !leaving) {
            _ if leaving => {}
            Some(true) => return true,
            Some(false) => drop(is_open.insert(pointer, false)),
            None => {
                let mut next = Vec::new();
                targets(schema.pointer(pointer).unwrap_or(&Value::Null), &mut next);
                stack.push((pointer, true));
                stack.extend(next.into_iter().map(|pointer| (pointer, false)));
            }
        }
    }
    false
}

/// The request's `max_tokens`.
pub(super) fn output_limit(request: &RequestBody, model: &Model) -> Result<u64, ApiError> {
    match (request.max_tokens, model.max_output) {
        (None, _) => reject("max_tokens: Field required"),
        (Some(asked), Some(most)) if asked > most => {
            reject(format!("max_tokens: {asked} > {most}, the most output tokens that {} allows", request.model))
        }
        (Some(asked), _) => Ok(asked),
    }
}

/// Checks a prompt's breakpoints, once the top-level one has been placed.
pub(super) fn check_markers(prompt: &Context, top_level: Option<Marker>) -> Result<(), ApiError> {
    let markers: Vec<Marker> = prompt.markers().collect();
    if markers.len() > 4 {
        reject(format!("A maximum of 4 blocks with cache_control may be provided. Found {}.", markers.len()))
    } else if top_level.is_some() && top_level != markers.last().copied() {
        reject("cache_control: the last block is marked with another ttl")
    } else if !markers.is_sorted_by(|earlier, later| earlier.ttl >= later.ttl) {
        reject("cache_control: a ttl='1h' block must not come after a ttl='5m' block")
    } else {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::has_cycle;

    #[test]
    fn a_definition_used_twice_is_no_cycle() {
        let with = |leaf| {
            let pair = json!({ "items": [{ "$ref": "#/$defs/leaf" }, { "$ref": "#/$defs/leaf" }] });
            json!({ "properties": { "a": { "$ref": "#/$defs/pair" } }, "$defs": { "pair": pair, "leaf": leaf } })
        };
        assert!(!has_cycle(&with(json!({ "type": "string" }))));
        assert!(has_cycle(&with(json!({ "$ref": "#/$defs/pair" }))));
        assert!(has_cycle(&with(json!({ "$ref": "#" }))));
    }
}
