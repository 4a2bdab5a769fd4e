//! Applies an arm to a request that the user's own program wrote.

use serde_json::{Value, json};

use super::arm::apply;
use crate::api::{OfferedTool, Settings};
use crate::scenario::{Agent, Arm, Cache, Mode};

/// The settings that go to the API in place of a program's own.
pub fn apply_to_program(arm: &Arm, agent: &Agent, own: &Settings) -> Settings {
    let mut request = Settings { stream: Some(true), ..own.clone() };
    if arm.sets_cache {
        remove_markers(&mut request);
    }
    if own.tools.is_empty() {
        if arm.sets_cache && arm.cache != Cache::None {
            request.cache_control = Some(json!({ "type": "ephemeral" }));
        }
        return request;
    }
    let (mut arm, tools) = (arm.clone(), agent.tools(own));
    if !arm.sets_cache {
        // This places no marker, and so leaves the program's own.
        arm.cache = Cache::None;
    }
    // A sub-agent on another model keeps it.
    if agent.opening.as_ref().is_some_and(|opening| opening.settings.model != own.model) {
        arm.model.clone_from(&own.model);
    }
    let has_use_for_scripts = tools.iter().any(|tool| arm.callers_of(&tool.definition.name, &tool.options).code());
    if own.forced_tool().is_some() || !has_use_for_scripts {
        arm.mode = Mode::Direct;
    }
    if own.forced_tool().is_some() || own.tools.iter().any(|tool| tool.kind().starts_with("tool_search")) {
        arm.tool_search = None;
    }
    // The last tool may move, or become one that can take no marker.
    let mut marker = None;
    for tool in request.tools.iter_mut().filter(|_| arm.mode != Mode::Direct || arm.tool_search.is_some()) {
        marker = tool.cache_control.take().or(marker);
    }
    let last_of_system = request.system.as_mut().and_then(|system| system.as_array_mut()?.last_mut()?.as_object_mut());
    if let Some(block) = last_of_system.filter(|_| arm.cache == Cache::Warm) {
        block.insert("cache_control".to_owned(), json!({ "type": "ephemeral" }));
    }
    apply(&arm, &mut request, &tools);
    if let Some(last) = request.tools.iter_mut().rfind(|tool| !tool.is_deferred()).filter(|_| marker.is_some()) {
        last.cache_control = marker;
    }
    // The API takes neither of these with calls from code, so a program that adopts the mode must drop them too.
    if arm.mode.is_hosted() {
        for tool in request.tools.iter_mut().filter(|tool| tool.is_callable_from_code()) {
            tool.other.shift_remove("strict");
        }
        if let Some(choice) = request.tool_choice.as_mut().filter(|_| arm.parallel) {
            choice.disable_parallel_tool_use = None;
        }
    }
    request
}

/// What an arm sets in any request.
pub fn changes(arm: &Arm) -> Settings {
    let mut request = Settings { tools: vec![OfferedTool::default()], ..Settings::default() };
    apply(&Arm { cache: if arm.sets_cache { arm.cache } else { Cache::None }, ..arm.clone() }, &mut request, &[]);
    request
}

fn remove_markers(request: &mut Settings) {
    request.cache_control = None;
    for tool in &mut request.tools {
        tool.cache_control = None;
    }
    for block in request.system.iter_mut().filter_map(Value::as_array_mut).flatten().filter_map(Value::as_object_mut) {
        block.shift_remove("cache_control");
    }
}
