//! A conversation, rebuilt from its requests: what was asked, called and answered.

use std::sync::Arc;

use rust_decimal::Decimal;
use serde_json::Value;

use crate::api::{OfferedTool, Settings};
use crate::cost::billing;
use crate::cost::catalog::PriceBook;
use crate::cost::meter::RequestUse;

/// The requests that grew one history.
#[derive(Debug, Default)]
pub struct Conversation {
    /// The file of its first request.
    pub path: String,
    /// Which of that file's conversations it is, from 1.
    pub number: usize,
    pub model: String,
    /// The settings that its requests had, in order and without the model. Most have one, and none has fewer.
    pub settings: Vec<Arc<Settings>>,
    /// Equal for conversations that have equal `settings`.
    pub settings_digest: u64,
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
    pub fn tools(&self) -> Vec<&OfferedTool> {
        let mut names = std::collections::HashSet::new();
        let all = self.settings.iter().flat_map(|settings| &settings.tools);
        all.filter(|tool| names.insert((&tool.name, tool.kind()))).collect()
    }

    /// Tells its workload: the conversations that have one model and one set of tools, and so can switch mode together.
    pub fn workload(&self) -> u64 {
        let signature = |tool: &&OfferedTool| format!("{}{}", tool.name, tool.field("input_schema"));
        let mut tools: Vec<String> = self.tools().iter().map(signature).collect();
        tools.sort_unstable();
        xxhash_rust::xxh3::xxh3_64((tools.concat() + &self.model).as_bytes())
    }

    pub fn usage(&self) -> Vec<RequestUse> {
        self.requests.iter().map(|request| request.used.clone()).collect()
    }

    /// What it cost at list price; `None` if a model is unpriced.
    pub fn cost_usd(&self, book: &PriceBook) -> Option<Decimal> {
        billing::price(book, &self.usage()).cost_usd
    }

    /// Whether its first request found the shared prefix in the cache; `None` if it neither read nor wrote one.
    pub fn found_prefix_cached(&self) -> Option<bool> {
        let first = self.requests.first()?.used.charges.first()?.tokens;
        (first.prompt() > first.input).then_some(first.cache_read > 0)
    }
}
