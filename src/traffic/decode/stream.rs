//! Folds saved events, which may hold several messages and may stop anywhere.

use std::convert::Infallible;

use super::json::Node;
use super::message::Attempt;
use super::{bedrock, body, openai};
use crate::api::stream::{EventSplitter, Fold, StreamError};

/// The message that is being folded, if any.
#[derive(Default)]
pub struct Events {
    fold: Option<Fold>,
    /// The rest of a damaged message is passed over.
    damaged: bool,
    openai: openai::Stream,
    converse: bedrock::Stream,
}

impl Events {
    /// The attempts in a body, if it is a `text/event-stream` or Bedrock's binary frames.
    pub fn of_body(body: &[u8]) -> Option<Vec<Attempt>> {
        if bedrock::is_frames(body) {
            return Some(Self::of_list(bedrock::events(body).iter().map(Vec::as_slice)));
        }
        body::is_event_stream(body).then(|| Self::of_stream(body))
    }

    fn of_stream(body: &[u8]) -> Vec<Attempt> {
        let (mut events, mut splitter, mut attempts) = (Self::default(), EventSplitter::default(), Vec::new());
        let mut take = |data: &[u8]| {
            attempts.extend(events.take(data));
            Ok::<(), Infallible>(())
        };
        let Ok(()) = splitter.feed(body, &mut take);
        // A recording may stop in the middle of an event.
        let Ok(()) = splitter.finish(|data| if Node::whole(data).is_ok() { take(data) } else { Ok(()) });
        attempts.extend(events.finish());
        if attempts.is_empty() { Self::of_data_lines(body) } else { attempts }
    }

    /// The same for a stream that was saved without its blank lines, or whose lines end in a lone carriage return.
    fn of_data_lines(body: &[u8]) -> Vec<Attempt> {
        let lines = body.split(|byte| matches!(byte, b'\r' | b'\n'));
        let mut data: Vec<&[u8]> = lines.filter_map(|line| line.trim_ascii().strip_prefix(b"data:")).collect();
        data.pop_if(|last| Node::whole(last).is_err());
        Self::of_list(data.into_iter())
    }

    /// The attempts in a list of events.
    pub fn of_list<'a>(list: impl Iterator<Item = &'a [u8]>) -> Vec<Attempt> {
        let mut events = Self::default();
        let filled = list.filter(|data| !data.trim_ascii().is_empty());
        let mut attempts: Vec<Attempt> = filled.filter_map(|data| events.take(data)).collect();
        attempts.extend(events.finish());
        attempts
    }

    /// Takes one event's JSON, and gives the attempt that it ends, if any.
    pub fn take(&mut self, data: &[u8]) -> Option<Attempt> {
        let node = Node::whole(data).ok();
        if let Some(event) = node.as_ref().filter(|event| !is_messages_event(event)) {
            if let Some(inner) = bedrock::chunk(event) {
                return self.take(&inner);
            } else if openai::is_event(event) || self.openai.is_open() {
                return self.openai.take(event);
            } else if bedrock::is_event(event) || self.converse.is_open() {
                return self.converse.take(event);
            }
        }
        let kind = node.as_ref().and_then(|node| node.get("type")?.string()).unwrap_or_default();
        let mut ended = None;
        if kind == "message_start" {
            ended = self.finish();
            self.fold = Some(Fold::default());
        }
        let Some(fold) = &mut self.fold else {
            return match &*kind {
                "error" => Some(Attempt::Failed { may_be_billed: false }),
                "message_delta" if !self.damaged => Some(Attempt::Damaged("a stream has no `message_start`".into())),
                _ => None,
            };
        };
        match fold.event(data) {
            Ok(()) if fold.is_whole() => self.finish(),
            Ok(()) => ended,
            Err(error) => {
                *self = Self { damaged: true, ..Self::default() };
                Some(match error {
                    StreamError::Api(_) => Attempt::Failed { may_be_billed: true },
                    other => Attempt::Damaged(other.to_string()),
                })
            }
        }
    }

    /// Ends the message that is open, if any.
    pub fn finish(&mut self) -> Option<Attempt> {
        if let Some(attempt) = self.openai.finish().or_else(|| self.converse.finish()) {
            return Some(attempt);
        }
        Some(match std::mem::take(self).fold?.finish() {
            Err(StreamError::Unfinished) => Attempt::Failed { may_be_billed: true },
            Err(error) => Attempt::Damaged(error.to_string()),
            Ok(message) => Attempt::of(message),
        })
    }
}

/// Whether this is an event of any provider's stream.
pub fn is_event(record: &Node) -> bool {
    let is_error = record.text_of("type").as_deref() == Some("error") && record.get("error").is_some();
    is_messages_event(record)
        || is_error
        || openai::is_event(record)
        || bedrock::is_event(record)
        || bedrock::chunk(record).is_some()
}

fn is_messages_event(record: &Node) -> bool {
    let kind = record.text_of("type").unwrap_or_default();
    matches!(&*kind, "message_start" | "message_delta" | "message_stop" | "ping") || kind.starts_with("content_block_")
}
