//! Responses that were saved without their requests: whole, or as the events of a stream.

use crate::traffic::decode::json::Node;
use crate::traffic::decode::message::{Attempt, is_message};
use crate::traffic::decode::stream::Events;
use crate::traffic::format::{Format, Output};
use crate::traffic::found::Exchange;

#[derive(Default)]
pub struct Responses {
    events: Events,
}

impl Format for Responses {
    fn take(&mut self, record: &Node, out: &mut Output) -> bool {
        let attempt = if is_message(record) {
            out.name("responses");
            Some(Attempt::parse(record.text))
        } else if is_event(record) {
            out.name("events");
            self.events.take(record.text)
        } else {
            return false;
        };
        if let Some(attempt) = attempt {
            out.attempt(attempt, |message| Exchange::new(None, message));
        }
        true
    }

    fn finish(&mut self, out: &mut Output) {
        if let Some(attempt) = self.events.finish() {
            out.attempt(attempt, |message| Exchange::new(None, message));
        }
    }
}

fn is_event(record: &Node) -> bool {
    let kind = record.get("type").and_then(Node::string).unwrap_or_default();
    matches!(&*kind, "message_start" | "message_delta" | "message_stop" | "ping")
        || kind.starts_with("content_block_")
        || (kind == "error" && record.get("error").is_some())
}
