//! HTTP to the Messages API, or to a loopback server that plays it.

mod connection;
mod endpoint;
mod failure;
mod files;
mod http;
mod loopback;
mod pace;
mod receive;

pub use connection::{Client, Route};
pub use endpoint::Endpoint;
pub use failure::{Failure, Remedy, Retries};
pub use http::{http_client, http_client_builder, is_loopback};
pub use loopback::{Loopback, Reply};
pub use receive::Received;
