//! Writes a message as the events that the API would send.

use std::io::Write;

use serde::Serialize;
use serde_json::value::RawValue;

use crate::api::messages::message::Sent;
use crate::api::messages::raw::{Borrowed, BorrowedFields};
use crate::api::messages::{Block, Container, Message, StopDetails, Usage, raw};

/// The `text/event-stream` body that folds back into this message.
pub fn unfold(message: &Message) -> Vec<u8> {
    let mut events = Events(Vec::with_capacity(2048));
    let usage = &message.usage;
    let is_from_code = message.content.iter().all(|block| block.script().is_some() || block.is_result());
    if is_from_code && usage.prompt() == 0 && usage.output_tokens == Some(0) && usage.iterations.is_none() {
        // A resume on which the model never ran has everything in its first event.
        events.send("message_start", format_args!(r#","message":{}"#, raw(&message.as_sent())));
    } else {
        let usage = &opening_usage(message);
        let mut opening: Sent = message.as_sent();
        (opening.content, opening.usage) = (&[], usage);
        (opening.stop_reason, opening.stop_sequence) = (None, None);
        (opening.stop_details, opening.container) = (None, None);
        events.send("message_start", format_args!(r#","message":{}"#, raw(&opening)));
        for (index, block) in message.content.iter().enumerate() {
            events.block(index, block);
        }
        let Message { stop_reason, stop_sequence, stop_details, container, .. } = message;
        let delta = raw(&Closing { stop_reason, stop_sequence, stop_details, container });
        let totals = Usage { cache_creation: None, ..message.usage.clone() };
        events.send("message_delta", format_args!(r#","delta":{delta},"usage":{}"#, raw(&totals)));
    }
    events.send("message_stop", format_args!(""));
    events.0
}

#[derive(Serialize)]
struct Closing<'a> {
    stop_reason: &'a Option<String>,
    stop_sequence: &'a Option<String>,
    stop_details: &'a Option<StopDetails>,
    container: &'a Option<Container>,
}

/// The opening event describes the first pass only.
fn opening_usage(message: &Message) -> Usage {
    let mut usage = Usage { iterations: None, server_tool_use: None, ..message.usage.clone() };
    usage.output_tokens = usage.output_tokens.map(|count| count.min(1));
    if let Some(mut left) = message.first_pass_prompt {
        for class in [&mut usage.cache_read_input_tokens, &mut usage.cache_creation_input_tokens].into_iter().flatten()
        {
            *class = left.min(*class);
            left -= *class;
        }
        usage.input_tokens = Some(left);
    }
    usage
}

struct Events(Vec<u8>);

impl Events {
    fn send(&mut self, kind: &str, fields: std::fmt::Arguments) {
        write!(self.0, "event: {kind}\ndata: ").expect("a Vec takes any write");
        let mut start = self.0.len();
        write!(self.0, r#"{{"type":"{kind}"{fields}}}"#).expect("a Vec takes any write");
        // Raw JSON may be indented, and a line break would end the data.
        while let Some(at) = memchr::memchr2(b'\n', b'\r', &self.0[start..]) {
            start += at;
            self.0[start] = b' ';
        }
        self.0.extend_from_slice(b"\n\n");
    }

    fn block(&mut self, index: usize, block: &Block) {
        let written: &[(&str, &str, &str)] = match block.kind() {
            "text" => &[("text", "text_delta", "text")],
            "thinking" => &[("thinking", "thinking_delta", "thinking"), ("signature", "signature_delta", "signature")],
            "tool_use" | "server_tool_use" if block.script().is_none() => {
                &[("input", "input_json_delta", "partial_json")]
            }
            _ => &[],
        };
        let mut opening: BorrowedFields = serde_json::from_str(block.json()).unwrap_or_default();
        let empty = |json| serde_json::from_str::<&RawValue>(json).expect("it is valid");
        let mut deltas = Vec::new();
        for &(field, kind, key) in written {
            let Some(value) = opening.get_mut(&Borrowed(field.into())) else { continue };
            let piece = match field {
                "input" => raw(&std::mem::replace(value, empty("{}")).get()),
                _ => std::mem::replace(value, empty(r#""""#)).to_owned(),
            };
            deltas.push(format!(r#"{{"type":"{kind}","{key}":{piece}}}"#));
        }
        self.send("content_block_start", format_args!(r#","index":{index},"content_block":{}"#, raw(&opening)));
        for delta in deltas {
            self.send("content_block_delta", format_args!(r#","index":{index},"delta":{delta}"#));
        }
        self.send("content_block_stop", format_args!(r#","index":{index}"#));
    }
}
