//! What the user asked of `init`.

use jiff::civil::Date;

use super::source::Source;
use crate::cost::catalog::PriceBook;

pub struct Options<'a> {
    /// The command line of the user's own program.
    pub agent: Option<&'a str>,
    pub from: &'a [Source<'a>],
    /// The most tasks to write.
    pub sample: usize,
    pub seed: u64,
    pub redact: &'a [String],
    pub book: &'a PriceBook,
    pub today: Date,
}
