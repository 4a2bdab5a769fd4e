//! The dated price book, and a user's changes to it.

mod book;
mod overrides;

pub use book::*;
