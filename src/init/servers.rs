//! An MCP server as the user typed it, made fit to be written into a scenario.

use std::path::Path;

use indexmap::IndexMap;

use super::paths::seen_from;
use crate::privacy::secrets::Secrets;
use crate::scenario::McpTransport;
use crate::util::problem::{Problem, Result};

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
    for (name, value) in parsed.query_pairs() {
        check_value(&name, &value)?;
    }
    let header = |header: &String| {
        let (name, value) = header.split_once(':').ok_or_else(|| Problem::new("a header is written `Name: value`"))?;
        check_value(name, value).map(|()| (name.trim().to_owned(), value.trim().to_owned()))
    };
    Ok(McpTransport::Http { url: url.to_owned(), headers: headers.iter().map(header).collect::<Result<_>>()? })
}

/// Whether a shell takes `NAME=value` before a command for a variable.
pub fn is_variable(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// The server that a command line starts. It was typed here but will run in `folder`, so its paths move with it.
pub fn stdio(line: &str, folder: &Path) -> Result<McpTransport> {
    let typed = if Path::new(line).is_file() { Some(vec![line.to_owned()]) } else { shlex::split(line) };
    let words = typed.ok_or_else(|| Problem::new("the server's command line has a quote that is never closed"))?;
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
