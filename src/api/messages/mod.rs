//! The Messages API's types. Content blocks stay raw JSON, so they go back exactly as they came.

mod block;
mod error;
pub mod limits;
mod message;
mod raw;
mod rejection;
mod request;
mod rules;
mod schema;
pub mod stream;
mod text;
mod tool_types;

pub use block::{Block, Caller, Fields};
pub use error::ApiError;
pub use message::{CacheCreation, Container, Message, ServerToolUse, StopDetails, Usage};
pub use raw::{Raw, raw};
pub use rejection::{Abilities, Rejection, Subject};
pub use request::{OfferedTool, Settings, SharedSettings, ToolChoice};
pub use rules::rejections;
pub use text::Text;
pub use tool_types::*;
