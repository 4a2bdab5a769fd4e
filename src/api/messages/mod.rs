//! The Messages API's types, which serve for every provider.
//! Content blocks stay raw JSON, so they go back exactly as they came.

mod block;
mod error;
pub mod limits;
mod message;
mod raw;
mod request;
pub mod stream;
mod text;
mod threads;
mod tool_types;

pub use block::{Block, Caller};
pub use error::ApiError;
pub use message::{CacheCreation, Container, Message, ServerToolUse, StopDetails, Usage};
pub use raw::{Fields, Raw, raw};
pub use request::{OfferedTool, Settings, SharedSettings, ToolChoice};
pub use text::Text;
pub use threads::HeldThreads;
pub use tool_types::*;
