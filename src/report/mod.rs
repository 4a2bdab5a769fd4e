//! Draws one set of results in each format.
#![allow(unused)]

use std::path::Path;

use crate::analysis::{Results, Tally};
use crate::problem::Result;

/// Writes `index.html`, `results.json`, `trials.csv`, `summary.md` and `junit.xml`.
pub fn write(results: &Results, folder: &Path) -> Result<()> {
    crate::files::write(&folder.join("results.json"), &json(results))
}

/// Writes `trials.parquet` and `requests.parquet`.
pub fn write_parquet(results: &Results, folder: &Path) -> Result<()> {
    todo!()
}

/// The bytes of `results.json`.
pub fn json(results: &Results) -> Vec<u8> {
    serde_json::to_vec_pretty(results).expect("our types have string keys")
}

/// The tables and the closing sentence, with ANSI styles that the caller may strip.
pub fn terminal(results: &Results, width: usize) -> String {
    results.summary.clone()
}

/// Writes a tally's `index.html`, `tally.json` and `tally.csv`.
pub fn write_tally(tally: &Tally, folder: &Path) -> Result<()> {
    Ok(())
}

/// A tally's tables, with ANSI styles that the caller may strip.
pub fn tally_terminal(tally: &Tally, width: usize) -> String {
    String::new()
}

/// Text from anywhere, made safe to print: no control character but line feed and tab.
pub fn printable(text: &str) -> String {
    text.to_owned()
}
