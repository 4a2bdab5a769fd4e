//! Builds a message from its events.

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::api::messages::raw::{Borrowed, BorrowedFields};
use crate::api::{ApiError, Block, Container, Message, Raw, StopDetails, Usage, raw};
use crate::util::json;

/// Why a stream gave no message.
#[derive(Debug, thiserror::Error)]
pub enum StreamError {
    #[error("{}: {}", .0.kind, .0.message)]
    Api(ApiError),
    #[error("the stream stopped before the message was whole")]
    Unfinished,
    #[error("the response is malformed: {0}")]
    Malformed(String),
}

impl From<serde_json::Error> for StreamError {
    fn from(error: serde_json::Error) -> Self {
        Self::Malformed(error.to_string())
    }
}

/// How far a stream has got.
#[derive(Clone, Copy, Default)]
pub struct Progress {
    /// The events that have added to the message. A ping adds nothing.
    pub events: u64,
    /// The provider has started on the message, so it may be billed.
    pub has_begun: bool,
    pub has_content: bool,
    /// The stop reason and the final counts have arrived.
    pub has_totals: bool,
    /// The last event has arrived.
    pub is_whole: bool,
}

/// A message in the making.
#[derive(Default)]
pub struct Fold {
    message: Option<Box<Message>>,
    /// The blocks that arrive as events, by index. They follow any that came in `message_start`.
    drafts: Vec<(usize, Draft)>,
    /// A `message_delta` has given the final counts.
    has_final_usage: bool,
    stopped: bool,
    events: u64,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    MessageStart,
    ContentBlockStart,
    ContentBlockDelta,
    MessageDelta,
    MessageStop,
    /// A gateway's error may have no type.
    #[default]
    #[serde(alias = "")]
    Error,
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
struct AnyEvent {
    #[serde(rename = "type", default)]
    kind: Kind,
    error: Option<IgnoredAny>,
}

/// The fields of every known event, so that each is read in one pass.
#[derive(Default, Deserialize)]
struct Event<'a> {
    #[serde(rename = "type", default)]
    kind: Kind,
    index: Option<usize>,
    message: Option<Box<Message>>,
    content_block: Option<Raw>,
    #[serde(borrow)]
    delta: Option<Delta<'a>>,
    usage: Option<Box<Usage>>,
    error: Option<IgnoredAny>,
}

/// What is added to a block, or to the message.
#[derive(Default, Deserialize)]
struct Delta<'a> {
    #[serde(borrow)]
    text: Option<Borrowed<'a>>,
    partial_json: Option<Borrowed<'a>>,
    thinking: Option<Borrowed<'a>>,
    signature: Option<Borrowed<'a>>,
    content: Option<Borrowed<'a>>,
    encrypted_content: Option<Borrowed<'a>>,
    citation: Option<Raw>,
    stop_reason: Option<String>,
    stop_sequence: Option<String>,
    stop_details: Option<StopDetails>,
    container: Option<Container>,
}

impl Fold {
    /// Takes one event's JSON.
    pub fn event(&mut self, data: &[u8]) -> Result<(), StreamError> {
        if data.trim_ascii() == b"[DONE]" {
            return Ok(());
        }
        let data = json::well_formed(data);
        let text = str::from_utf8(&data).map_err(|error| StreamError::Malformed(error.to_string()))?;
        let event: Event = match serde_json::from_str(text) {
            Ok(event) => event,
            // An unknown event may use the same names for other things, and an error's `message` is a string.
            Err(error) => match serde_json::from_str(text)? {
                AnyEvent { kind: kind @ (Kind::Other | Kind::Error), error } => {
                    Event { kind, error, ..Event::default() }
                }
                _ => return Err(error.into()),
            },
        };
        let lacks = |what: &str| StreamError::Malformed(format!("it has no {what}"));
        let index = event.index.unwrap_or_default();
        match event.kind {
            Kind::MessageStart => {
                let mut message = event.message.ok_or_else(|| lacks("message in its message_start"))?;
                message.first_pass_prompt = Some(message.usage.prompt()).filter(|prompt| *prompt > 0);
                *self = Self { message: Some(message), events: self.events, ..Self::default() };
            }
            Kind::ContentBlockStart => {
                let opening = event.content_block.ok_or_else(|| lacks("block in a content_block_start"))?;
                self.drafts.push((index, Draft::new(opening)));
            }
            Kind::ContentBlockDelta => {
                let found = self.drafts.iter_mut().rfind(|(open, _)| *open == index);
                let (_, draft) = found.ok_or_else(|| StreamError::Malformed(format!("block {index} never started")))?;
                draft.extend(event.delta.unwrap_or_default());
            }
            Kind::MessageDelta => {
                let message = self.message.as_mut().ok_or_else(|| lacks("message_start"))?;
                let delta = event.delta.unwrap_or_default();
                message.stop_reason = delta.stop_reason.or(message.stop_reason.take());
                message.stop_sequence = delta.stop_sequence.or(message.stop_sequence.take());
                message.stop_details = delta.stop_details.or(message.stop_details.take());
                message.container = delta.container.or(message.container.take());
                if let Some(usage) = event.usage {
                    message.usage.update(*usage);
                    self.has_final_usage = true;
                }
            }
            Kind::MessageStop => self.stopped = true,
            Kind::Error if event.error.is_some() => return Err(StreamError::Api(ApiError::from_body(&data))),
            Kind::Error | Kind::Other => return Ok(()),
        }
        self.events += 1;
        Ok(())
    }

    pub fn progress(&self) -> Progress {
        Progress {
            events: self.events,
            has_begun: self.message.is_some(),
            has_content: !self.drafts.is_empty() || self.message.as_ref().is_some_and(|m| !m.content.is_empty()),
            has_totals: self.has_totals(),
            is_whole: self.is_whole(),
        }
    }

    /// Whether the latest block is the model's thinking.
    pub fn is_thinking(&self) -> bool {
        let latest = self.drafts.last().and_then(|(_, draft)| Block::parse(draft.opening.clone()).ok());
        latest.is_some_and(|block| block.kind() == "thinking")
    }

    /// The model and the usage so far, without the content.
    pub fn reported(&self) -> Option<Message> {
        let Message { id, model, usage, .. } = self.message.as_deref().filter(|m| m.usage.input_tokens.is_some())?;
        Some(Message { id: id.clone(), model: model.clone(), usage: usage.clone(), ..Message::default() })
    }

    /// Whether the stop reason and the final counts have arrived. Some gateways send nothing after them.
    fn has_totals(&self) -> bool {
        let Some(message) = &self.message else { return false };
        // A resume on which the model never ran has everything in its first event.
        let is_resume = self.drafts.is_empty() && !message.content.is_empty();
        self.stopped || (message.stop_reason.is_some() && (self.has_final_usage || is_resume))
    }

    /// Whether `message_stop` has arrived.
    pub fn is_whole(&self) -> bool {
        self.stopped && self.message.is_some()
    }

    /// The message, if its stop reason and final counts have arrived.
    pub fn finish(self) -> Result<Message, StreamError> {
        let has_totals = self.has_totals();
        let mut message = self.message.filter(|_| has_totals).ok_or(StreamError::Unfinished)?;
        let cut_short = !matches!(message.stop_reason.as_deref(), Some("tool_use" | "pause_turn"));
        message.content.reserve_exact(self.drafts.len());
        for (_, draft) in self.drafts {
            message.content.push(draft.finish(cut_short)?);
        }
        message.first_pass_prompt.take_if(|first| *first == message.usage.prompt());
        Ok(*message)
    }
}

struct Draft {
    opening: Raw,
    strings: Vec<(&'static str, String)>,
    input: String,
    citations: Vec<Raw>,
}

impl Draft {
    fn new(opening: Raw) -> Self {
        Self { opening, strings: Vec::new(), input: String::new(), citations: Vec::new() }
    }

    fn extend(&mut self, delta: Delta) {
        let strings = [
            ("text", delta.text),
            ("thinking", delta.thinking),
            ("signature", delta.signature),
            ("content", delta.content),
            ("encrypted_content", delta.encrypted_content),
        ];
        for (field, Borrowed(piece)) in strings.into_iter().filter_map(|(field, piece)| Some((field, piece?))) {
            match self.strings.iter_mut().find(|(name, _)| *name == field) {
                Some((_, text)) => text.push_str(&piece),
                None => self.strings.push((field, piece.into_owned())),
            }
        }
        self.input.extend(delta.partial_json.map(|Borrowed(piece)| piece));
        self.citations.extend(delta.citation);
    }

    fn finish(self, cut_short: bool) -> Result<Block, StreamError> {
        // A call from code has its whole input in the opening, and an empty buffer must not replace it.
        if self.strings.is_empty() && self.input.is_empty() && self.citations.is_empty() {
            return Ok(Block::parse(self.opening)?);
        }
        let mut fields: BorrowedFields = serde_json::from_str(self.opening.get())?;
        let mut finished = Vec::new();
        for (field, text) in self.strings {
            // A signature comes whole, and replaces the opening's.
            let opening = fields.get(&Borrowed(field.into())).filter(|_| field != "signature");
            let start: String = opening.and_then(|start| serde_json::from_str(start.get()).ok()).unwrap_or_default();
            finished.push((field, raw(&(start + &text))));
        }
        if !self.citations.is_empty() {
            finished.push(("citations", raw(&self.citations)));
        }
        if !self.input.is_empty() {
            match json::parse(&self.input) {
                Ok(input) => finished.push(("input", input)),
                // `max_tokens` can end a response in the middle of a call, and that response is still billed.
                Err(_) if cut_short => {}
                Err(error) => return Err(error.into()),
            }
        }
        fields.extend(finished.iter().map(|(field, value)| (Borrowed((*field).into()), &**value)));
        Ok(Block::parse(raw(&fields))?)
    }
}
