//! Responses to counts. Nothing here knows a price.

mod response;
mod usage;

pub use response::*;
pub use usage::*;
