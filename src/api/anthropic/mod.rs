//! The Messages API's types. Content blocks stay raw JSON, so they go back exactly as they came.

mod block;
mod message;
mod request;
pub mod schema;
pub mod stream;
mod text;

pub use block::{Block, Caller, Fields};
pub use message::{ApiError, CacheCreation, Container, Message, ServerToolUse, StopDetails, Usage};
pub use request::{OfferedTool, Settings, SharedSettings, ToolChoice};
pub use text::Text;

/// JSON kept as it was written.
pub type Raw = Box<serde_json::value::RawValue>;

/// Any value as raw JSON.
pub fn raw(value: &impl serde::Serialize) -> Raw {
    serde_json::value::to_raw_value(value).expect("our types have string keys")
}

/// The date that ends a versioned tool type: 20260120 in `code_execution_20260120`.
pub fn tool_version(tool_type: &str) -> Option<u32> {
    tool_type.rsplit_once('_')?.1.parse().ok()
}

/// Whether this tool type is web search or web fetch.
pub fn is_web_tool(tool_type: &str) -> bool {
    tool_type.starts_with("web_search_") || tool_type.starts_with("web_fetch_")
}

/// Whether this is a web tool that brings its own container, and waives container time.
pub fn is_filtering_web_tool(tool_type: &str) -> bool {
    is_web_tool(tool_type) && tool_version(tool_type).is_some_and(|version| version >= 20260209)
}
