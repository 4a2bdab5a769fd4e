//! Aggregates, compares, decides and gates. Everything here is pure.

mod evidence;
mod results;
mod tally;

pub use evidence::*;
pub use results::*;
pub use tally::*;
