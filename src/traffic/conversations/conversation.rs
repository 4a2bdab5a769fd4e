//! A conversation, rebuilt from its requests: what was asked, called and answered.

use std::sync::Arc;

use serde_json::Value;

use crate::cost::meter::RequestUse;

/// What a request holds besides its messages.
#[derive(Debug, Default)]
pub struct Preamble {
    pub system: Option<String>,
    /// The entries of `tools`, as the API spells them.
    pub tools: Vec<Value>,
    pub thinking: Option<Value>,
    pub effort: Option<String>,
    pub tool_choice: Option<Value>,
}

/// The requests that grew one history.
#[derive(Debug, Default)]
pub struct Conversation {
    /// The file of its first request.
    pub path: String,
    /// Which of that file's conversations it is, from 1.
    pub number: usize,
    pub model: String,
    /// Each preamble that its requests had, in order. Most have one.
    pub preambles: Vec<Arc<Preamble>>,
    pub turns: Vec<Turn>,
    pub requests: Vec<LoggedRequest>,
    /// Whether any request had a cache marker.
    pub caches: bool,
    /// The first thing in it that text and recorded results cannot stand for.
    pub unsupported: Option<String>,
}

#[derive(Debug)]
pub struct LoggedRequest {
    /// Its `turn` is an index into [`Conversation::turns`].
    pub used: RequestUse,
    /// How many of that turn's batches had been answered when it was sent.
    pub batches_before: usize,
    /// In microseconds since 1970.
    pub started_us: Option<i64>,
}

/// What the user said, and all that followed until the next time.
#[derive(Debug, Default)]
pub struct Turn {
    pub prompt: String,
    /// The calls that each response made together.
    pub batches: Vec<Vec<Call>>,
    /// The last thing that the model said. A call that got no result is taken for a structured answer.
    pub answer: String,
}

#[derive(Debug, Default)]
pub struct Call {
    pub id: String,
    pub tool: String,
    pub input: Value,
    pub result: String,
    pub is_error: bool,
    /// A script made it, so the model never read its result.
    pub from_code: bool,
    /// It is the application's own tool search: its result loads definitions.
    pub finds_tools: bool,
}

impl Conversation {
    /// Every call that got a result.
    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        self.turns.iter().flat_map(|turn| turn.batches.iter().flatten())
    }

    /// The tools of all its requests, each once.
    pub fn tools(&self) -> Vec<&Value> {
        let mut names = std::collections::HashSet::new();
        let all = self.preambles.iter().flat_map(|preamble| &preamble.tools);
        all.filter(|tool| names.insert(tool.get("name").unwrap_or(&tool["type"]).as_str())).collect()
    }
}
