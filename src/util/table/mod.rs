//! Tables as people save them: CSV, JSON, JSON Lines and Parquet.

mod delimited;
mod index;
mod json;
mod layout;
pub mod number;
mod parquet;
mod rows;
#[cfg(test)]
mod tests;
mod typing;

use std::path::Path;

pub use index::{Index, LARGEST_RESULT};
pub(crate) use json::{compact as compact_json, tokens as json_tokens};
pub use parquet::{PARQUET_JOB, serve_parquet};
use rows::MOST_BYTES;
pub use rows::{Table, same_name};

use crate::util::files;
use crate::util::problem::{Problem, Result};

impl Table {
    /// Reads a table. `decimal` settles a CSV file whose numbers leave the decimal mark open.
    pub fn read(path: &Path, decimal: Option<char>) -> Result<Self> {
        Self::read_with(path, decimal, false)
    }

    /// The same rows, with every number and every cell of a CSV file as the text that was typed.
    pub fn read_as_typed(path: &Path, decimal: Option<char>) -> Result<Self> {
        Self::read_with(path, decimal, true)
    }

    fn read_with(path: &Path, decimal: Option<char>, as_typed: bool) -> Result<Self> {
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
        let table = match extension.as_str() {
            "parquet" | "pq" => parquet::read(files::read_bytes(path, MOST_BYTES)?),
            "json" | "jsonl" | "ndjson" => json::read(&read_text(path)?, path, as_typed),
            "xlsx" | "xls" | "ods" | "numbers" | "gz" | "zip" => {
                Err(Problem::new(format!("a .{extension} file cannot be a table"))
                    .help("save it as CSV, JSON, JSON Lines or Parquet"))
            }
            _ => delimited::read(read_text(path)?, path, decimal, as_typed),
        };
        table.map_err(|problem| if problem.place.is_some() { problem } else { problem.in_file(path) })
    }
}

fn read_text(path: &Path) -> Result<String> {
    let text = files::read_text(path, MOST_BYTES)?;
    if text.trim().is_empty() { Err(Problem::new("the file is empty").in_file(path)) } else { Ok(text) }
}
