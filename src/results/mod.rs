//! The stored schema of `results.json`, and reading, merging and migrating it.

mod advice;
mod check;
mod evidence;
mod gate;
mod merge;
mod read;
mod schema;
mod status;
mod tally;
mod verdict;

pub use advice::*;
pub use check::*;
pub use evidence::*;
pub use gate::*;
pub use merge::merge;
pub use read::{check_replaceable, read};
pub use schema::*;
pub use status::{Grade, Status};
pub use tally::*;
pub use verdict::*;
