//! Draws one set of results in each format. Nothing here decides a verdict, reads a clock or draws a random number.
//!
//! `layout` sets text, tables and rows in each format. `advice`, `check`, `lint`, `prices` and `tally` are the reports
//! of those commands, and the other files are that of a run.

mod adoption;
mod advice;
pub mod check;
mod downloads;
mod html;
mod junit;
mod layout;
mod lead;
mod lint;
mod prices;
mod sheets;
mod summary;
mod tables;
mod tally;
mod words;

use std::path::Path;

pub use advice::{advice_terminal, write_advice};
pub use downloads::write_downloads;
pub use layout::json::write as write_json;
pub use layout::text::printable;
pub use lint::LintTotals;
pub use prices::prices;
pub use summary::terminal;
pub use tally::{tally_terminal, write_tally};
pub use words::first_difference;

use self::layout::{json, parquet};
use crate::results::Results;
use crate::util::files;
use crate::util::problem::Result;

/// Writes `index.html`, `results.json`, `trials.csv`, `summary.md` and `junit.xml`.
/// The Parquet files of an earlier run are removed, since they would pass for these results.
pub fn write(results: &Results, folder: &Path) -> Result<()> {
    files::remove(&folder.join("trials.parquet"))?;
    files::remove(&folder.join("requests.parquet"))?;
    json::save(results, &folder.join("results.json"))?;
    files::write(&folder.join("trials.csv"), &sheets::trials(results).csv())?;
    files::write(&folder.join("summary.md"), summary::comment(results).as_bytes())?;
    files::write(&folder.join("junit.xml"), &junit::report(results))?;
    files::write(&folder.join("index.html"), html::report(results).as_bytes())
}

/// Writes `trials.parquet` and `requests.parquet`.
pub fn write_parquet(results: &Results, folder: &Path) -> Result<()> {
    parquet::write(sheets::trials(results), &folder.join("trials.parquet"))?;
    parquet::write(sheets::requests(results), &folder.join("requests.parquet"))
}
