//! Conversations, rebuilt from the requests in a log.

mod assemble;
mod builder;
mod conversation;
mod in_order;
mod plan;

pub use assemble::OnClosed;
pub use builder::text_of;
pub use conversation::{Call, Conversation, Turn};
pub use in_order::Conversations;
