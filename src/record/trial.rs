//! The record of what happened when one task ran once in one arm.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::clock::now;
use super::draws::Draws;
use super::origin::Origin;
use super::program::{ProgramExit, ProgramRun, SentRequest, request_body};
use crate::api::{Message, Raw, SharedSettings, Text};

/// Which end of the simulator's assumptions a trial ran under. A live trial is typical.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Case {
    #[default]
    Typical,
    Low,
    High,
}

/// Names a trial within its scenario.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TrialKey {
    /// `None` for the request that primes an arm's cache.
    pub task: Option<String>,
    pub arm: String,
    /// From 1.
    pub round: u32,
    #[serde(default)]
    pub case: Case,
}

/// One task in one arm, once. It holds each message once, and every request can be rebuilt from it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trial {
    pub(crate) format: Format,
    pub key: TrialKey,
    pub origin: Origin,
    pub recorded_at: Timestamp,
    /// Whether a write was called directly unless the scenario said otherwise. In the first release it was not.
    #[serde(default)]
    pub direct_writes: bool,
    /// What opened the first message, so that repeats share no cached conversation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tag: Option<String>,
    /// A JSON object of what every request holds besides `messages` and `container`.
    pub settings: SharedSettings,
    /// The betas that its arm named.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub betas: Vec<String>,
    /// The tools that MCP servers listed, so that a replay need not start them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mcp_tools: Option<Text>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub uploads: Vec<StoredFile>,
    /// The content of each user turn that was sent.
    pub prompts: Vec<Raw>,
    pub exchanges: Vec<Exchange>,
    /// The user's own program, if that made the requests.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub program: Option<ProgramRun>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub downloads: Vec<StoredFile>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failed_attempts: Vec<FailedAttempt>,
    pub ending: Ending,
    /// What the task's solution printed, where the answer is graded against that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub solution_output: Option<String>,
    /// A digest of that solution.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub solution_digest: Option<String>,
    /// A digest of the solution and the assumptions that the simulator was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub simulated_from: Option<String>,
    /// What the simulator assumed, as JSON.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub simulation: Option<Text>,
    /// How its simulated cost and time vary with the assumptions. Only the typical trial of round 1 has them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub draws: Option<Draws>,
    /// The most rounds that `--until-decided` planned. A replay needs it to share the error rate alike.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sequential_limit: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub redaction: Option<Redaction>,
}

/// What a replay under another redaction key needs to know of the key that a trial was recorded with.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Redaction {
    pub key_id: String,
    /// The stand-ins of the task's expected values, by where the task states each.
    pub expected: std::collections::BTreeMap<String, String>,
}

/// The version of the fixture format. Reading any other fails, and says why.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(try_from = "u32", into = "u32")]
pub(crate) struct Format;

impl From<Format> for u32 {
    fn from(Format: Format) -> Self {
        1
    }
}

impl TryFrom<u32> for Format {
    type Error = String;

    fn try_from(version: u32) -> Result<Self, String> {
        let ours = u32::from(Self);
        (version == ours).then_some(Self).ok_or_else(|| {
            format!("it has format {version} and this callcost reads format {ours}, so a newer callcost wrote it")
        })
    }
}

/// A request that ended in a whole message, and the answers to that message's calls.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Exchange {
    /// The user turn that it belongs to, from 0.
    pub turn: usize,
    /// The container id that the request carried.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub container: Option<String>,
    pub timing: Timing,
    /// What was sent for a program. Any other request follows from the exchanges before it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<SentRequest>,
    pub response: Message,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<ToolCall>,
}

/// When something happened, in microseconds. `start_us` counts from the start of the trial.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Timing {
    pub start_us: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_token_us: Option<u64>,
    pub duration_us: u64,
}

impl Timing {
    pub(crate) fn new(start: Duration, duration: Duration) -> Self {
        Self { start_us: start.as_micros() as u64, first_token_us: None, duration_us: duration.as_micros() as u64 }
    }

    pub(crate) fn with_first_token(self, after: Duration) -> Self {
        Self { first_token_us: Some(after.as_micros() as u64), ..self }
    }

    pub fn end_us(&self) -> u64 {
        self.start_us.saturating_add(self.duration_us)
    }
}

/// A call of a client tool, and its answer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    pub input: Raw,
    /// The id of the script that made the call; `None` if the model made it directly.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub script: Option<String>,
    pub timing: Timing,
    pub answer: Answer,
}

/// What went back to the caller.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Answer {
    pub result: Text,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_error: bool,
    pub handling: Handling,
    /// The calls that a self-hosted script made. Their times count from the script's start.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub nested: Vec<ToolCall>,
}

/// What callcost did with a call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Handling {
    #[default]
    Ran,
    /// A write, which got its stub.
    Stubbed,
    /// A write from a caller that the arm does not allow.
    Refused,
    /// An undeclared tool, or arguments that break the schema.
    Rejected,
    /// A `recorded` tool with no result for these arguments.
    Unanswered,
}

impl Answer {
    pub fn ok(result: impl Into<Text>) -> Self {
        Self { result: result.into(), ..Self::default() }
    }

    pub fn error(message: impl Into<Text>) -> Self {
        Self { is_error: true, ..Self::ok(message) }
    }

    pub fn handled(self, handling: Handling) -> Self {
        Self { handling, ..self }
    }
}

/// A file that went to or came from the container.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StoredFile {
    pub file_id: String,
    pub name: String,
    /// An upload's digest, or a download's bytes in base64.
    pub content: Text,
}

/// An attempt that gave no whole message. It stays out of latency and replays.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FailedAttempt {
    pub reason: String,
    /// The request was abandoned after the API may have begun to bill it.
    pub may_be_billed: bool,
    /// The model and the usage that its stream reported before it broke.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reported: Option<Box<Message>>,
}

/// How a trial ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// The model finished every turn.
    Answered,
    /// The model did not: it was cut off, refused, or hit a cap.
    Failed(String),
    /// The next request did not fit the context window or the size limit.
    Infeasible(String),
    /// Something other than the model ended it, so it says nothing about the arm.
    Void(String),
}

impl Trial {
    /// A trial that has sent nothing yet.
    pub fn new(key: TrialKey, origin: Origin, settings: SharedSettings) -> Self {
        Self {
            format: Format,
            key,
            origin,
            recorded_at: now(),
            direct_writes: true,
            tag: None,
            settings,
            betas: Vec::new(),
            mcp_tools: None,
            uploads: Vec::new(),
            prompts: Vec::new(),
            exchanges: Vec::new(),
            program: None,
            downloads: Vec::new(),
            failed_attempts: Vec::new(),
            ending: Ending::Answered,
            solution_output: None,
            solution_digest: None,
            simulated_from: None,
            simulation: None,
            draws: None,
            sequential_limit: None,
            redaction: None,
        }
    }

    /// Marks a live trial as a rehearsal if the simulator turns out to have answered it.
    pub fn settle_origin(&mut self) {
        let mut origins = self.exchanges.iter().map(|exchange| Origin::of_response(&exchange.response.id));
        if self.origin == Origin::Live && origins.any(|origin| origin == Origin::Rehearsal) {
            self.origin = Origin::Rehearsal;
        }
    }

    /// How its program ended, if it has one that did.
    pub fn exit(&self) -> Option<&ProgramExit> {
        self.program.as_ref()?.exit.as_ref()
    }

    /// The body that was sent for a program in an exchange.
    pub fn sent_body(&self, index: usize) -> Option<Vec<u8>> {
        let sent = |index: usize| Some((index, self.exchanges.get(index)?.request.as_ref()?));
        let earlier = |(index, later): &(usize, &SentRequest)| sent(later.after.filter(|after| after < index)?);
        let chain: Vec<_> = std::iter::successors(sent(index), earlier).collect();
        let messages = chain.iter().rev().fold(Vec::new(), |before, (_, request)| request.messages_after(&before));
        Some(request_body(&chain.first()?.1.settings, &messages, self.exchanges[index].container.as_deref()))
    }

    /// Every call of a client tool, with those of a self-hosted script after the script's own.
    pub fn calls(&self) -> impl Iterator<Item = &ToolCall> {
        let answered = self.exchanges.iter().flat_map(|exchange| &exchange.calls);
        answered.flat_map(|call| std::iter::once(call).chain(&call.answer.nested))
    }

    /// What the user said in each turn, without the trial's tag or files.
    pub fn prompt_texts(&self) -> impl Iterator<Item = String> {
        self.prompts.iter().map(|prompt| {
            let content: serde_json::Value = serde_json::from_str(prompt.get()).unwrap_or_default();
            let text = content.as_str().or(content[0]["text"].as_str()).unwrap_or_default();
            self.tag.as_deref().and_then(|tag| text.strip_prefix(tag)).unwrap_or(text).trim().to_owned()
        })
    }

    /// What the program printed, or else what the model said at the end of the last turn.
    pub fn answer(&self) -> String {
        if let Some(printed) = self.exit().and_then(|exit| exit.answer.as_ref()) {
            return printed.to_string();
        }
        // A program may go on to ask for a title or a summary, with no tools.
        let has_tools =
            |exchange: &&Exchange| exchange.request.as_ref().is_none_or(|sent| !sent.settings.tools.is_empty());
        self.exchanges
            .iter()
            .rfind(has_tools)
            .or(self.exchanges.last())
            .map(|exchange| exchange.response.closing_text())
            .unwrap_or_default()
    }
}
