//! What a built-in tool's versioned `type` tells.

pub const OLD_CODE_TOOL: &str = "code_execution_20250825";

/// The date that ends a versioned tool type: 20260120 in `code_execution_20260120`.
pub fn tool_version(tool_type: &str) -> Option<u32> {
    tool_type.rsplit_once('_')?.1.parse().ok()
}

/// Whether this tool type, or this caller of a tool, is a version of code execution.
pub fn is_code_execution(tool_type: &str) -> bool {
    tool_type.starts_with("code_execution")
}

/// Whether this tool type is web search or web fetch.
pub fn is_web_tool(tool_type: &str) -> bool {
    tool_type.starts_with("web_search_") || tool_type.starts_with("web_fetch_")
}

/// Whether this is a web tool that brings its own container, and waives container time.
pub fn is_filtering_web_tool(tool_type: &str) -> bool {
    is_web_tool(tool_type) && tool_version(tool_type).is_some_and(|version| version >= 20260209)
}
