//! One folder a provider. Each translates between its own API and the Messages types, which are all that the rest
//! of callcost sees.

mod anthropic;
mod dispatch;
mod host;
pub mod openai;
mod protocol;
mod provider;
mod rejection;
mod schema;

pub use anthropic::bedrock_route;
pub use dispatch::rejections;
pub(super) use host::Host;
pub(super) use protocol::{Folding, Protocol};
pub use provider::Provider;
pub use rejection::{Abilities, Rejection, Subject};
pub use schema::validator;
