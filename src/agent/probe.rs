//! Starts a program with no model behind the relay, to learn what it sends. That costs nothing, and runs no tool.

use super::outgoing::refusal;
use super::request::Request;
use super::running::{Asked, End, Running, Stopped};
use crate::api::Settings;
use crate::cost::catalog::PriceBook;
use crate::scenario::{Agent, Invocation, Opening};
use crate::util::problem::{Problem, Result};

/// How many requests with no tools are answered while waiting for one that has some.
const MOST_PLAIN_REQUESTS: usize = 20;
/// Where OpenAI's SDKs ask for a reply.
const OPENAI_PATHS: [&str; 2] = ["/v1/chat/completions", "/v1/responses"];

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
    let Request { settings, messages } = found.map_err(|(end, stopped)| sent_nothing(end, &stopped))?;
    if let Some((why, help)) = refusal(agent, &settings, allow_writes) {
        return Err(Problem::new(why).help(help));
    }
    let marks_messages = messages.iter().any(|said| said.marker().is_some());
    Ok(Opening { digest: digest(&settings), settings, marks_messages, task: task.to_owned() })
}

async fn first_request(
    agent: &Agent,
    invocation: &Invocation,
    book: &PriceBook,
    catches_openai: bool,
) -> Result<std::result::Result<Request, (End, Stopped)>> {
    let mut running = Running::start(agent, invocation, book, catches_openai).await?;
    let mut first = None;
    let found = until_tools(&mut running, &mut first).await;
    let stopped = running.stop().await;
    Ok(match found {
        Ok(asked) => Ok(asked.request),
        Err(end) => first.ok_or((end, stopped)),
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

/// The program's next request with tools, unanswered. `first` gets the first request without any.
pub(super) async fn until_tools(
    running: &mut Running<'_>,
    first: &mut Option<Request>,
) -> std::result::Result<Asked, End> {
    for _ in 0..MOST_PLAIN_REQUESTS {
        let asked = running.next().await?;
        if asked.request.has_tools() {
            return Ok(asked);
        }
        asked.reply_ok();
        first.get_or_insert(asked.request);
    }
    Err(End::Exited(None))
}

pub(super) fn sent_nothing(end: End, stopped: &Stopped) -> Problem {
    let (mut message, help) = match stopped.unserved.as_deref() {
        Some(path) if OPENAI_PATHS.contains(&path) => (
            format!("the program asked for {path} of OpenAI's API, and the relay serves only the Messages API"),
            "describe its tools and tasks in a scenario instead, or count its logs with `callcost tally`",
        ),
        Some(path) => (
            format!("the program asked for {path} and {}; the relay serves only the Messages API", end.describe()),
            "have the program skip that request while it is measured",
        ),
        None => (
            format!("the program {} and sent no request to the relay", end.describe()),
            "check that the command works by itself, and has {{ prompt }} where the program takes its task. It must \
             take the API's address from ANTHROPIC_BASE_URL. If it has an address and a key of its own, it may \
             have called the real API and run its real writes",
        ),
    };
    let last_words = stopped.last_words();
    if !last_words.is_empty() {
        message += &format!(". It printed:\n{last_words}");
    }
    Problem::new(message).help(help)
}
