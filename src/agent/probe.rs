//! Starts a program with no model behind the relay, to learn what it sends. That costs nothing, and runs no tool.

use super::program::request::{Request, refusal};
use super::program::{End, Running, Stopped};
use crate::api::Settings;
use crate::cost::catalog::PriceBook;
use crate::scenario::{Agent, Invocation, Opening};
use crate::util::problem::{Problem, Result};

/// What the program's first request with tools shows, or else its first request. `task` names the invocation.
pub async fn probe(
    agent: &Agent,
    (task, invocation): (&str, &Invocation),
    book: &PriceBook,
    allow_writes: &[String],
) -> Result<Opening> {
    let mut found = first_request(agent, invocation, book, true).await?;
    // It may use OpenAI for something else, such as embeddings, on the way to its first request.
    if found.as_ref().is_err_and(|(_, stopped)| stopped.unserved.as_deref() == Some("/v1/embeddings")) {
        found = first_request(agent, invocation, book, false).await?;
    }
    let (Request { settings, messages }, script_tools) = found.map_err(|(end, stopped)| stopped.sent_nothing(end))?;
    if let Some((why, help)) = refusal(agent, &settings, allow_writes) {
        return Err(Problem::new(why).help(help));
    }
    let marks_messages = messages.iter().any(|said| said.marker().is_some());
    Ok(Opening { digest: digest(&settings), settings, marks_messages, script_tools, task: task.to_owned() })
}

async fn first_request(
    agent: &Agent,
    invocation: &Invocation,
    book: &PriceBook,
    catches_openai: bool,
) -> Result<std::result::Result<(Request, Vec<String>), (End, Stopped)>> {
    let mut running = Running::start(agent, invocation, book, catches_openai).await?;
    let mut first = None;
    let found = running.until_tools(&mut first).await;
    let script_tools = std::mem::take(&mut running.reader.script_tools);
    let stopped = running.stop().await;
    Ok(match found {
        Ok(asked) => Ok((asked.request, script_tools)),
        Err(end) => first.map(|first| (first, script_tools)).ok_or((end, stopped)),
    })
}

/// A word with a digit in it may be a time or an id, which differ on every start, as `metadata` and the order of a
/// set of tools do.
fn digest(settings: &Settings) -> String {
    let mut lasting = Settings { system: None, ..settings.clone() };
    lasting.other.shift_remove("metadata");
    lasting.tools.sort_by(|a, b| a.name.cmp(&b.name));
    let system = settings.system.as_ref().map(ToString::to_string).unwrap_or_default();
    let words: Vec<&str> = system.split_whitespace().filter(|word| !word.contains(char::is_numeric)).collect();
    let mut value = serde_json::json!((lasting, words));
    value.sort_all_objects();
    format!("{:016x}", xxhash_rust::xxh3::xxh3_64(value.to_string().as_bytes()))
}
