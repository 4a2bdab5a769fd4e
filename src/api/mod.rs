//! Typed requests and responses, the client, the loopback server, and the API's limits and rules.

mod anthropic;
mod client;

pub use anthropic::*;
pub use client::*;
