//! The Messages API's limits.

use std::time::Duration;

/// How long a script waits for a tool's result before it gets a `TimeoutError`.
pub const SCRIPT_WAITS: Duration = Duration::from_secs(270);
/// The largest request body, in bytes.
pub const LARGEST_REQUEST: usize = 32_000_000;
pub const LONGEST_TOOL_NAME: usize = 128;
pub const MOST_CACHE_MARKERS: usize = 4;
/// The shortest prefix that every model since Opus 5 caches.
pub const USUAL_CACHE_MINIMUM: u64 = 512;
pub const MOST_STRICT_TOOLS: usize = 20;
pub const LEAST_THINKING_BUDGET: u64 = 1024;

pub fn is_tool_name(name: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
    (1..=LONGEST_TOOL_NAME).contains(&name.len()) && name.bytes().all(is_allowed)
}
