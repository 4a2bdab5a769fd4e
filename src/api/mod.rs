//! Typed requests and responses, the client, the loopback server, and the API's limits and rules.

mod client;
mod messages;

pub use client::*;
pub use messages::*;
