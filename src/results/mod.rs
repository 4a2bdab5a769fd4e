//! The stored schema of `results.json`, and reading, merging and migrating it.

mod advice;
mod changes;
mod check;
mod evidence;
mod merge;
mod read;
mod request_fields;
mod saving;
mod schema;
mod status;
mod tally;
mod verdict;

pub use advice::*;
pub use changes::{Change, CheckReport, CheckedArm, CheckedScenario, Unmeasured};
pub use check::*;
pub use evidence::*;
pub use merge::merge;
pub use read::{check_replaceable, read};
pub use request_fields::RequestFields;
pub use saving::Saving;
pub use schema::*;
pub use status::{Grade, Status};
pub use tally::*;
pub use verdict::*;
