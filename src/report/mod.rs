//! Draws one set of results in each format. Nothing here decides a verdict, reads a clock or draws a random number.

mod adoption;
mod advice;
pub mod check;
mod figures;
mod html;
mod json;
mod junit;
mod lead;
mod markdown;
mod parquet;
mod screen;
mod sheet;
mod table;
mod tables;
mod tally;
mod terminal;
mod text;
mod words;

use std::path::Path;

pub use advice::{advice_json, advice_terminal, write_advice};
pub use tally::{tally_json, tally_terminal, write_tally};
pub use text::printable;

use crate::results::Results;
use crate::util::files;
use crate::util::problem::Result;

/// Writes `index.html`, `results.json`, `trials.csv`, `summary.md` and `junit.xml`.
/// The Parquet files of an earlier run are removed, since they would pass for these results.
pub fn write(results: &Results, folder: &Path) -> Result<()> {
    files::remove(&folder.join("trials.parquet"))?;
    files::remove(&folder.join("requests.parquet"))?;
    files::write_with(&folder.join("results.json"), &|file| write_json(results, file))?;
    files::write(&folder.join("trials.csv"), &sheet::trials(results).csv())?;
    files::write(&folder.join("summary.md"), markdown::summary(results).as_bytes())?;
    files::write(&folder.join("junit.xml"), &junit::report(results))?;
    files::write(&folder.join("index.html"), html::report(results).as_bytes())
}

/// Writes `trials.parquet` and `requests.parquet`.
pub fn write_parquet(results: &Results, folder: &Path) -> Result<()> {
    parquet::write(sheet::trials(results), &folder.join("trials.parquet"))?;
    parquet::write(sheet::requests(results), &folder.join("requests.parquet"))
}

/// Writes what `results.json` holds.
pub fn write_json(results: &Results, out: &mut dyn std::io::Write) -> std::io::Result<()> {
    json::write(results, out)
}

/// The tables and the closing sentence, with ANSI styles that the caller may strip.
pub fn terminal(results: &Results, width: usize) -> String {
    terminal::results(results, width)
}
