//! The trial as the record of what happened, and the fixtures that store it.

pub mod conversation;
pub mod fixture;
mod trial;

pub use trial::*;
