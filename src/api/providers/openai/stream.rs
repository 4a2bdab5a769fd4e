//! Reads a streamed response. Its last event holds all of it, and the only usage.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::response::{self, Response};
use crate::api::messages::Message;
use crate::api::messages::stream::{Progress, StreamError};
use crate::api::providers::protocol::Folding;
use crate::util::json;

/// A response in the making.
#[derive(Default)]
pub struct Fold {
    progress: Progress,
    is_thinking: bool,
    reported: Option<Message>,
    message: Option<Message>,
}

#[derive(Deserialize)]
struct Event<'a> {
    #[serde(rename = "type", borrow, default)]
    kind: Cow<'a, str>,
    #[serde(borrow, alias = "item")]
    response: Option<&'a RawValue>,
}

impl Folding for Fold {
    fn event(&mut self, data: &[u8]) -> Result<(), StreamError> {
        if data.trim_ascii() == b"[DONE]" {
            return Ok(());
        }
        let data = json::well_formed(data);
        let event: Event = serde_json::from_slice(&data)?;
        let payload = event.response.map_or("{}", RawValue::get);
        match &*event.kind {
            "error" => return Err(StreamError::Api(response::error(&data))),
            "response.output_item.added" => {
                self.is_thinking = serde_json::from_str::<Event>(payload)?.kind == "reasoning";
                (self.progress.has_begun, self.progress.has_content) = (true, true);
            }
            "response.completed" | "response.incomplete" | "response.failed" => {
                let response: Response = serde_json::from_str(payload)?;
                self.reported = Some(response.reported()).filter(|reported| reported.usage.prompt() > 0);
                self.progress.has_begun |= self.reported.is_some();
                self.message = Some(response.into_message()?);
                (self.progress.has_totals, self.progress.is_whole) = (true, true);
            }
            kind if kind.starts_with("response.") => {}
            _ => return Ok(()),
        }
        self.progress.events += 1;
        Ok(())
    }

    fn progress(&self) -> Progress {
        self.progress
    }

    fn is_thinking(&self) -> bool {
        self.is_thinking
    }

    fn reported(&self) -> Option<Message> {
        self.reported.clone()
    }

    fn into_message(self: Box<Self>) -> Result<Message, StreamError> {
        self.message.ok_or(StreamError::Unfinished)
    }
}
