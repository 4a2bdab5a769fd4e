//! The dated price book, and a user's changes to it.

mod book;
mod ids;
mod overrides;

pub use book::*;
