//! The Messages API, at Anthropic and on the cloud platforms.

mod platform;
mod protocol;
mod rules;

pub(super) use platform::{host, host_from_env};
pub use protocol::bedrock_route;
pub(super) use rules::rejections;
