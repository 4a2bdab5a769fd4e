//! The stored schema of `results.json`, and reading, merging and migrating it.

mod evidence;
mod merge;
mod schema;
mod tally;

pub use evidence::*;
pub use merge::merge;
pub use schema::*;
pub use tally::*;
