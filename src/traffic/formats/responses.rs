//! Responses that were saved without their requests: whole, or as the events of a stream.

use crate::traffic::decode::json::Node;
use crate::traffic::decode::message::Attempt;
use crate::traffic::decode::stream::{Events, is_event};
use crate::traffic::decode::{openai, response};
use crate::traffic::format::{Format, Output, Wanted};
use crate::traffic::found::{Found, Skipped};

#[derive(Default)]
pub struct Responses {
    events: Events,
    has_taken_event: bool,
}

impl Format for Responses {
    fn take(&mut self, record: &Node, out: &mut Output) -> bool {
        let attempt = if let Some(attempt) = response::whole(record) {
            out.name("responses");
            Some(attempt)
        } else if is_event(record) {
            out.name("events");
            self.has_taken_event = true;
            self.events.take(record.text)
        } else if openai::is_error(record) {
            out.name("responses");
            Some(Attempt::Failed { may_be_billed: false })
        } else if is_request(record) && out.line.is_none() && out.wanted == Wanted::Usage {
            // It lies beside its response, and costs nothing itself. `init` reads one for its tools instead.
            out.name("request");
            out.found(Found::Skipped(Skipped::Other));
            None
        } else {
            return false;
        };
        if let Some(attempt) = attempt {
            out.bare_attempt(attempt);
        }
        true
    }

    fn remembers(&self) -> bool {
        self.has_taken_event
    }

    fn finish(&mut self, out: &mut Output) {
        if let Some(attempt) = self.events.finish() {
            out.bare_attempt(attempt);
        }
    }
}

fn is_request(record: &Node) -> bool {
    record.any(&["model", "modelId", "anthropic_version"]).is_some() && record.any(&["messages", "input"]).is_some()
}
