//! Typed requests and responses, the client, the loopback server, and the API's limits and rules.

mod client;
mod http;
mod messages;
mod providers;

pub use client::*;
#[cfg(feature = "internals")]
pub use http::http_client;
pub use http::http_client_builder;
pub use messages::*;
pub use providers::{Abilities, Provider, Rejection, Subject, bedrock_route, openai, rejections, validator};
