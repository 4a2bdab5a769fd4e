//! A scenario around the user's own tools, with one task to start from.

use std::path::Path;

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::new_files::{DEFAULT_MODEL, NewFiles};
use super::paths::{name_from_file, seen_from};
use super::script::Functions;
use super::text::{Yaml, list, quoted};
use crate::cost::catalog::Tokenizer;
use crate::cost::tokens;
use crate::privacy::secrets::Secrets;
use crate::scenario::{Definition, McpTransport, read_definitions};
use crate::tools;
use crate::util::problem::{Problem, Result};

/// Whether a tool search arm is worth comparing.
pub(super) fn has_many(definitions: &[Value]) -> bool {
    let size = || definitions.iter().map(|tool| tokens::definition(Tokenizer::From47, tool, false)).sum::<u64>();
    definitions.len() >= 20 || size() > 10_000
}

/// A scenario in `folder` that refers to a JSON file of tool definitions.
pub fn from_definitions(path: &Path, folder: &Path, redact: &[String]) -> Result<NewFiles> {
    let definitions = read_definitions(path).map_err(|problem| {
        problem.help("--from takes tool definitions, an MCP server, or traffic that `tally` reads")
    })?;
    let mut entry = Yaml::default();
    entry.line(format!("  - definitions: {}", quoted(&seen_from(folder, path)?)));
    entry.comment(4, "A placeholder. The size of the results decides which mode wins, so put real ones here, such as:");
    entry.line("    #   source: { command: [./run-tool, \"{tool}\"] }");
    entry.line("    #   read: [get_*, list_*]   # the tools that change nothing; the rest get a stub and are not run");
    entry.line(r#"    source: { text: '{"placeholder": true}' }"#);
    let all: Vec<&Definition> = definitions.iter().collect();
    let mut new =
        starter(&name_from_file(path), &entry, &all, &all, redact).map_err(|problem| problem.in_file(path))?;
    new.notes.push("The tools return a placeholder. Give them a real `source` before you trust the estimate.".into());
    Ok(new)
}

/// A scenario in `folder` for an MCP server.
pub async fn from_mcp(transport: &McpTransport, folder: &Path, redact: &[String]) -> Result<NewFiles> {
    let listed = tools::list_mcp_tools(transport, folder).await?;
    let all: Vec<&Definition> = listed.iter().map(|tool| &tool.definition).collect();
    let reads: Vec<&Definition> =
        listed.iter().filter(|tool| tool.read_only_hint).map(|tool| &tool.definition).collect();

    let mut entry = Yaml::default();
    entry.line("  - mcp:");
    let (name, key, map) = match transport {
        McpTransport::Http { url, headers } => {
            entry.line(format!("      url: {}", quoted(url)));
            ("mcp".to_owned(), "headers", headers)
        }
        McpTransport::Stdio { command, env } => {
            entry.comment(6, "It starts in this file's folder.");
            entry.line(format!("      command: {}", list(command)));
            let telling = command.iter().find(|word| word.contains("mcp") || word.contains("server"));
            (telling.map_or_else(|| "mcp".to_owned(), |word| name_from_file(word.as_ref())), "env", env)
        }
    };
    if !map.is_empty() {
        let pairs: Vec<String> =
            map.iter().map(|(name, value)| format!("{}: {}", quoted(name), quoted(value))).collect();
        entry.line(format!("      {key}: {{ {} }}", pairs.join(", ")));
    }
    entry.comment(6, "The server says that these only read. Check that: they are really run, and the rest get a stub.");
    entry.line(if reads.is_empty() { "      read: []" } else { "      read:" });
    reads.iter().for_each(|tool| entry.line(format!("        - {}", quoted(&tool.name))));

    let mut new = starter(&name, &entry, &all, if reads.is_empty() { &all } else { &reads }, redact)?;
    new.notes.push(match reads.len() {
        0 => "The server marks no tool as read-only, so none is run until you list it under `read`.".to_owned(),
        reads => format!("The server marks {reads} of its {} tools as read-only. Only those will be run.", all.len()),
    });
    Ok(new)
}

fn holds_secret() -> Problem {
    Problem::new("the server's address, command or headers hold a credential, which would be written into the scenario")
        .help("keep it in an environment variable, as in --header 'Authorization: Bearer ${TOKEN}' or 'KEY=${KEY} my-server'")
}

/// Refuses a credential's value under this name, unless the value only names a variable.
fn check_value(name: &str, value: &str) -> Result<()> {
    let mut secrets = Secrets::from_env();
    if !value.contains("${") {
        secrets.add_header(name, value);
    }
    if secrets.scrub(value) == value { Ok(()) } else { Err(holds_secret()) }
}

/// The server at a URL, with headers written `Name: value`.
pub fn http(url: &str, headers: &[String]) -> Result<McpTransport> {
    let parsed =
        reqwest::Url::parse(url).map_err(|error| Problem::new(format!("the server's URL is not valid: {error}")))?;
    check_value("", url)?;
    check_value("auth", parsed.password().unwrap_or_default())?;
    parsed.query_pairs().try_for_each(|(name, value)| check_value(&name, &value))?;
    let header = |header: &String| {
        let (name, value) = header.split_once(':').ok_or_else(|| Problem::new("a header is written `Name: value`"))?;
        check_value(name, value).map(|()| (name.trim().to_owned(), value.trim().to_owned()))
    };
    Ok(McpTransport::Http { url: url.to_owned(), headers: headers.iter().map(header).collect::<Result<_>>()? })
}

/// The server that a command line starts. It was typed here but will run in `folder`, so its paths move with it.
pub fn stdio(line: &str, folder: &Path) -> Result<McpTransport> {
    let typed = if Path::new(line).is_file() { Some(vec![line.to_owned()]) } else { shlex::split(line) };
    let words = typed.ok_or_else(|| Problem::new("the server's command line has a quote that is never closed"))?;
    let is_variable = |name: &str| !name.is_empty() && name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_');
    let (mut env, mut command) = (IndexMap::new(), Vec::<String>::new());
    for word in &words {
        let previous = command.last().map_or("", String::as_str);
        let (name, value) =
            word.split_once('=').unwrap_or((if previous.starts_with("--") { previous } else { "" }, word));
        if !Path::new(value).exists() {
            check_value(name, value)?;
        }
        let is_local = |word: &str| Path::new(word).is_relative() && Path::new(word).exists();
        if command.is_empty() && is_variable(name) {
            env.insert(name.to_owned(), value.to_owned());
        } else if previous == "-m" {
            env.entry("PYTHONPATH".to_owned()).or_insert(seen_from(folder, Path::new("."))?);
            command.push(word.clone());
        } else if is_local(value) && (!command.is_empty() || word.contains('/') || words.len() == 1) {
            command.push(format!("{}{}", &word[..word.len() - value.len()], seen_from(folder, value.as_ref())?));
        } else {
            command.push(word.clone());
        }
    }
    if command.is_empty() {
        return Err(Problem::new("--from names no file, URL or command"));
    }
    Ok(McpTransport::Stdio { command, env })
}

/// The task calls whichever of the `callable` tools needs the fewest arguments.
fn starter(
    name: &str,
    entry: &Yaml,
    all: &[&Definition],
    callable: &[&Definition],
    redact: &[String],
) -> Result<NewFiles> {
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
    yaml.line(format!("\ntools:\n{}\ntasks:", entry.0));
    yaml.comment(2, "A starter. Put your users' real requests in its place, each with an `expect` that grades it.");
    yaml.line("  - id: starter");
    yaml.texts("prompt", &[format!("Call {} and tell me briefly what it returns.", tool.name)]);
    yaml.comment(4, "For --simulate: Python that awaits the tools and prints what the answer needs.");
    yaml.texts("solution", &[format!("print((await {call})[:500])\n")]);
    yaml.arms(has_many(&all.iter().map(|tool| json!(tool)).collect::<Vec<_>>()));
    let mut new = NewFiles::default();
    new.add_scenario(name, &yaml.0);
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
