//! One file for each kind of log. To add one, implement [`Format`] in a new file, and list it here.

mod batch_results;
mod exchanges;
mod responses;

use super::format::Format;

/// A reader of each format, for one file. The first that knows a record takes it.
pub fn all() -> Vec<Box<dyn Format>> {
    vec![Box::new(exchanges::Exchanges), Box::new(batch_results::BatchResults), Box::<responses::Responses>::default()]
}
