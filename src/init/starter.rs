//! A scenario around the user's own tools, with one task to start from.

use serde_json::{Value, json};

use super::entries::Entry;
use super::new_files::NewFiles;
use super::script::Functions;
use super::text::{Yaml, quoted};
use crate::cost::catalog::Tokenizer;
use crate::cost::tokens;
use crate::scenario::Definition;
use crate::traffic::DEFAULT_MODEL;
use crate::util::problem::{Problem, Result};

/// Whether a tool search arm is worth comparing.
pub(super) fn has_many(definitions: &[Value]) -> bool {
    let size = || definitions.iter().map(|tool| tokens::definition(Tokenizer::From47, tool, false)).sum::<u64>();
    definitions.len() >= 20 || size() > 10_000
}

/// A scenario with these entries of `tools`. Its task calls whichever tool that may be run needs the fewest arguments.
pub fn starter(entries: &[Entry], redact: &[String]) -> Result<NewFiles> {
    let all: Vec<&Definition> = entries.iter().flat_map(|entry| &entry.definitions).collect();
    let is_read = |tool: &&Definition| entries.iter().any(|entry| entry.reads.contains(&tool.name));
    let reads: Vec<&Definition> = all.iter().copied().filter(is_read).collect();
    let callable = if reads.is_empty() { &all } else { &reads };
    let name = if let [only] = entries { &only.name } else { "tools" };
    let listed: String = entries.iter().map(|entry| entry.yaml.0.as_str()).collect();
    let arguments = |tool: &Definition| example(&tool.input_schema, 0);
    let effort = |tool: &&&Definition| {
        let sounds_like_a_read = ["list", "get", "search", "read", "find"].iter().any(|word| tool.name.contains(word));
        (!sounds_like_a_read, arguments(tool).as_object().map_or(0, |given| given.len()), !tool.name.contains("list"))
    };
    let tool = callable.iter().min_by_key(effort).ok_or_else(|| Problem::new("there is no tool in it"))?;
    let names: Vec<&str> = all.iter().map(|tool| tool.name.as_str()).collect();
    let call = Functions::of(&names).call(&tool.name, &arguments(tool));

    let mut yaml = Yaml::default();
    yaml.line(format!("name: {}\nmodel: {DEFAULT_MODEL}", quoted(name)));
    yaml.line("# system: { file: prompt.md }");
    yaml.redact(redact);
    yaml.line(format!("\ntools:\n{listed}\ntasks:"));
    yaml.comment(2, "A starter. Put your users' real requests in its place, each with an `expect` that grades it.");
    yaml.line("  - id: starter");
    yaml.texts("prompt", &[format!("Call {} and tell me briefly what it returns.", tool.name)]);
    yaml.comment(4, "For --simulate: Python that awaits the tools and prints what the answer needs.");
    yaml.texts("solution", &[format!("print((await {call})[:500])\n")]);
    yaml.arms(has_many(&all.iter().map(|tool| json!(tool)).collect::<Vec<_>>()));
    let mut new = NewFiles::default();
    new.add_scenario(name, &yaml.0);
    new.notes = entries.iter().flat_map(|entry| entry.notes.clone()).collect();
    Ok(new)
}

/// The plainest value that a schema is likely to accept.
fn example(schema: &Value, depth: usize) -> Value {
    let stated = [&schema["const"], &schema["default"], &schema["examples"][0], &schema["enum"][0]];
    if let Some(value) = stated.into_iter().find(|value| !value.is_null() && depth > 0) {
        return value.clone();
    }
    if let Some(first) = schema["anyOf"].get(0).or(schema["oneOf"].get(0)).filter(|_| depth > 0) {
        return example(first, depth + 1);
    }
    match schema["type"].as_str().or(schema["type"][0].as_str()) {
        Some("integer" | "number") => schema.get("minimum").cloned().unwrap_or(json!(1)),
        Some("boolean") => json!(false),
        Some("array") => json!([example(&schema["items"], depth + 1)]),
        kind if kind == Some("object") || depth == 0 => {
            let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
            let field = |name: &str| match example(&schema["properties"][name], depth + 1) {
                made_up if made_up == "example" && (name.contains("path") || name.contains("dir")) => json!("."),
                value => value,
            };
            required.map(|name| (name, field(name))).collect()
        }
        _ => json!("example"),
    }
}
