//! Conversations, rebuilt from the requests in a log.

mod assemble;
mod builder;
mod conversation;
mod in_order;

pub use conversation::{Call, Conversation, LoggedRequest, Preamble, Turn};
pub use in_order::Conversations;
