//! What the user asked of `init`.

use jiff::civil::Date;

use crate::cost::catalog::PriceBook;

pub struct Options<'a> {
    /// A file, a folder, a URL or a command line.
    pub from: Option<&'a str>,
    /// For an MCP server's URL, each written `Name: value`.
    pub headers: &'a [String],
    /// The most tasks to write.
    pub sample: usize,
    pub seed: u64,
    pub redact: &'a [String],
    pub book: &'a PriceBook,
    pub today: Date,
}
