//! OpenAI's Responses API.

mod protocol;
mod request;
mod response;
mod rules;
mod stream;

pub(super) use protocol::{host, host_from_env};
pub use response::{message, usage};
pub(super) use rules::rejections;
