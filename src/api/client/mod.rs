//! HTTP to a provider, or to a loopback server that plays it.

mod connection;
mod endpoint;
mod failure;
mod files;
mod loopback;
mod pace;
mod receive;

pub use connection::{Client, Route};
pub use endpoint::{Demand, Endpoint};
pub use failure::{Failure, Remedy, Retries};
pub use loopback::{Loopback, Reply};
pub use receive::Received;
