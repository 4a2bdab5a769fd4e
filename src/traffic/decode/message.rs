//! A logged response as a message.

use super::json::Node;
use crate::api::Message;

/// What came of one attempt.
pub enum Attempt {
    Answered(Box<Message>),
    Failed {
        may_be_billed: bool,
    },
    /// It cannot be counted, for this reason.
    Damaged(String),
    /// A model answered that is neither Claude nor one of OpenAI's.
    OtherProvider,
}

/// Other APIs have a `message` type and a `usage` too, but not with these beside them.
pub fn is_message(node: &Node) -> bool {
    let has = |key| node.get(key).is_some();
    match node.get("type") {
        Some(kind) => kind.text == b"\"message\"" && (has("usage") || has("stop_reason")),
        None => has("usage") && node.get("content").is_some_and(Node::is_list),
    }
}

impl Attempt {
    /// Reads the JSON of a message.
    pub fn parse(json: &[u8]) -> Self {
        match crate::util::json::parse(json) {
            Ok(message) => Self::of(message),
            Err(error) => Self::Damaged(format!("the response is not a whole message: {error} of the response")),
        }
    }

    /// A message whose counts were removed must not pass for a free one.
    pub fn of(message: Message) -> Self {
        match message.usage.input_tokens.and(message.usage.output_tokens) {
            Some(_) => Self::Answered(message.into()),
            None => Self::Damaged("the response's usage lacks `input_tokens` or `output_tokens`".to_owned()),
        }
    }
}
