//! How anything is set in each format. Nothing here knows what a report is about.
//!
//! A `document` of `text`, `figures` and `table`s is set by `terminal` or `markdown`, or as a page. A `sheet` of typed
//! rows becomes CSV or `parquet`.

pub mod document;
pub mod figures;
pub mod json;
pub mod markdown;
pub mod parquet;
pub mod sheet;
pub mod table;
pub mod terminal;
pub mod text;
