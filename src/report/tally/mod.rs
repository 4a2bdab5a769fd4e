//! A tally in each format. It opens with where the money goes, and ends with what to run next.

mod page;
mod sections;
mod sheets;
mod tables;
mod what_if;
mod words;

use std::path::Path;

pub use self::sections::tally_terminal;
use super::layout::{json, parquet};
use crate::results::Tally;
use crate::util::files::{self, remove};
use crate::util::problem::Result;

/// Writes a tally's `index.html`, `tally.json` and `tally.csv`, and a file for each of its other lists. Those that an
/// earlier tally wrote are removed, since they would pass for this one's.
pub fn write_tally(tally: &Tally, folder: &Path) -> Result<()> {
    json::save(tally, &folder.join("tally.json"))?;
    let sheets = [
        ("tally.csv", Some(sheets::files(tally))),
        ("groups.csv", (!tally.groups.is_empty()).then(|| sheets::groups(tally))),
        ("tools.csv", tally.tools.as_deref().map(sheets::tools)),
        ("what-if.csv", tally.what_if.as_ref().map(sheets::what_if)),
    ];
    for (name, sheet) in sheets {
        match sheet {
            Some(sheet) => files::write(&folder.join(name), &sheet.csv())?,
            None => remove(&folder.join(name))?,
        }
    }
    if tally.requests.is_empty() {
        remove(&folder.join("requests.parquet"))?;
    } else {
        parquet::write(sheets::requests(tally), &folder.join("requests.parquet"))?;
    }
    files::write(&folder.join("index.html"), page::Page { tally, title: "tally" }.to_string().as_bytes())
}
