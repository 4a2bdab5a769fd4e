//! Writes a Messages request as a request of the Responses API.

use std::collections::HashMap;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};
use xxhash_rust::xxh3::xxh3_64;

use crate::api::messages::{OfferedTool, Raw, Settings, raw};
use crate::api::providers::rejection::Abilities;

/// The API refuses a lower `max_output_tokens`.
const LEAST_OUTPUT: u64 = 16;

#[derive(Serialize)]
struct Request {
    #[serde(flatten)]
    settings: Map<String, Value>,
    input: Vec<Raw>,
}

#[derive(Deserialize)]
struct Turn<'a> {
    role: &'a str,
    #[serde(borrow)]
    content: &'a RawValue,
}

/// One block of the history. Whatever the model wrote has the item that it came from.
#[derive(Deserialize)]
struct Part<'a> {
    #[serde(borrow)]
    item: Option<&'a RawValue>,
    #[serde(borrow, alias = "text")]
    content: Option<&'a RawValue>,
    tool_use_id: Option<String>,
    #[serde(default)]
    is_error: bool,
}

#[derive(Deserialize)]
struct Call<'a> {
    call_id: Option<String>,
    #[serde(borrow)]
    caller: Option<&'a RawValue>,
}

#[derive(Serialize)]
struct CallOutput<'a> {
    r#type: &'a str,
    call_id: &'a str,
    output: &'a RawValue,
    #[serde(skip_serializing_if = "Option::is_none")]
    caller: Option<&'a RawValue>,
}

pub(super) fn body(request: &[u8], model: &Abilities) -> serde_json::Result<Vec<u8>> {
    let mut fields: IndexMap<String, &RawValue> = serde_json::from_slice(request)?;
    let turns: Vec<Turn> = serde_json::from_str(fields.shift_remove("messages").map_or("[]", RawValue::get))?;
    let given: Settings = serde_json::from_str(raw(&fields).get())?;
    let (mut settings, mut input) = (translate_settings(&given), Vec::new());

    // A warm arm marks the end of what its trials share. A cold one marks only the conversation.
    let system_blocks = given.system.as_ref().and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
    let is_warm = given.marks_prefix();
    let has_options = model.cache_options != Some(false);
    let system = match &given.system {
        Some(Value::String(text)) => text.clone(),
        _ => system_blocks.iter().filter_map(|block| block["text"].as_str()).collect::<Vec<_>>().join("\n"),
    };
    let marks_prefix = is_warm && has_options;
    if marks_prefix || !system.is_empty() {
        // A tool cannot carry the mark, so with no system prompt a blank line does.
        let mut part = json!({ "type": "input_text", "text": if system.is_empty() { "\n" } else { &system } });
        if marks_prefix {
            part["prompt_cache_breakpoint"] = json!({ "mode": "explicit" });
        }
        input.push(raw(&json!({ "role": "developer", "content": [part] })));
    }
    if given.cache_control.is_some() || is_warm {
        // Caches with different keys are kept apart. A trial's first message opens with a tag of its own.
        let own = if is_warm { "" } else { turns.first().map_or("", |turn| turn.content.get()) };
        let key = xxh3_64(raw(&(&given.model, &system, &given.tools, own)).get().as_bytes());
        settings.insert("prompt_cache_key".to_owned(), format!("callcost-{key:016x}").into());
        if has_options && given.cache_control.as_ref().is_some_and(|marker| marker["ttl"] == "1h") {
            settings.insert("prompt_cache_options".to_owned(), json!({ "ttl": "12h" }));
        }
    } else if has_options {
        // With no breakpoint anywhere, this turns caching off.
        settings.insert("prompt_cache_options".to_owned(), json!({ "mode": "explicit" }));
    }
    for (key, value) in given.other {
        match (settings.get_mut(&key), value) {
            (Some(Value::Object(ours)), Value::Object(more)) => ours.extend(more),
            (_, value) => _ = settings.insert(key, value),
        }
    }
    add_history(&turns, &mut input)?;
    serde_json::to_vec(&Request { settings, input })
}

fn translate_settings(given: &Settings) -> Map<String, Value> {
    let mut settings = Map::new();
    let mut set = |key: &str, value: Value| settings.insert(key.to_owned(), value);
    set("model", given.model.as_str().into());
    set("store", false.into());
    set("stream", true.into());
    if let Some(most) = given.max_tokens {
        set("max_output_tokens", most.max(LEAST_OUTPUT).into());
    }
    if !given.tools.is_empty() {
        set("tools", given.tools.iter().map(translate_tool).collect());
    }
    match (given.choice(), given.tool_choice.as_ref().and_then(|choice| choice.name.as_deref())) {
        ("auto", _) => None,
        ("any", _) => set("tool_choice", "required".into()),
        ("tool", Some("code_execution")) => set("tool_choice", json!({ "type": "programmatic_tool_calling" })),
        ("tool", name) => set("tool_choice", json!({ "type": "function", "name": name })),
        (other, _) => set("tool_choice", other.into()),
    };
    if !given.allows_parallel_calls() {
        set("parallel_tool_calls", false.into());
    }
    if let Some(effort) = effort(given) {
        set("reasoning", json!({ "effort": effort }));
    }
    settings
}

/// Thinking is turned off by the lowest effort.
pub(super) fn effort(settings: &Settings) -> Option<&str> {
    match &settings.thinking {
        Some(thinking) if thinking.kind == "disabled" => Some("none"),
        _ => settings.effort(),
    }
}

fn translate_tool(tool: &OfferedTool) -> Value {
    if tool.kind().starts_with("code_execution") {
        return json!({ "type": "programmatic_tool_calling" });
    }
    if tool.kind().starts_with("tool_search") {
        return json!({ "type": "tool_search" });
    }
    let mut description = tool.field("description").as_str().unwrap_or_default().to_owned();
    if let examples @ Value::Array(_) = tool.field("input_examples") {
        description += &format!("\nExample arguments: {examples}");
    }
    let mut parameters = tool.field("input_schema").clone();
    if let Some(schema) = parameters.as_object_mut() {
        // The API refuses an object schema without it.
        schema.entry("properties").or_insert_with(|| json!({}));
    }
    let mut function = json!({
        "type": "function", "name": tool.name, "description": description, "parameters": parameters,
        "strict": tool.field("strict") == true,
    });
    if tool.is_callable_from_code() {
        let callers = if tool.is_callable_directly() { &["direct", "programmatic"][..] } else { &["programmatic"] };
        function["allowed_callers"] = callers.into();
    }
    if tool.is_deferred() {
        function["defer_loading"] = true.into();
    }
    function
}

fn add_history(turns: &[Turn], input: &mut Vec<Raw>) -> serde_json::Result<()> {
    let mut callers = HashMap::new();
    for turn in turns {
        let said = |text: &RawValue| raw(&IndexMap::from([("role", &*raw(&turn.role)), ("content", text)]));
        if turn.content.get().starts_with('"') {
            input.push(said(turn.content));
            continue;
        }
        for part in serde_json::from_str::<Vec<Part>>(turn.content.get())? {
            let empty = raw(&"");
            let content = part.content.unwrap_or(&empty);
            if let Some(item) = part.item {
                if let Call { call_id: Some(id), caller: Some(caller) } = serde_json::from_str(item.get())? {
                    callers.insert(id, caller);
                }
                input.push(item.to_owned());
            } else if let Some(call_id) = &part.tool_use_id {
                // A result has no flag for a failure, so it says so itself.
                let failure = part.is_error.then(|| raw(&format!(r#"{{"error":{content}}}"#)));
                let (output, caller) = (failure.as_deref().unwrap_or(content), callers.get(call_id).copied());
                input.push(raw(&CallOutput { r#type: "function_call_output", call_id, output, caller }));
            } else {
                input.push(said(content));
            }
        }
    }
    Ok(())
}
