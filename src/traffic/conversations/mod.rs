//! Conversations, rebuilt from the requests in a log.

mod assemble;
mod builder;
mod conversation;

pub use assemble::Assembler;
pub use conversation::{Call, Conversation, LoggedRequest, Preamble, Turn};
