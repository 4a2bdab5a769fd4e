//! Counts and prices traffic.

mod accounts;
mod file;
mod requests;
mod totals;

use std::path::PathBuf;

use rayon::prelude::*;

use self::file::FileRead;
use super::conversations::Assembler;
use super::files;
use super::what_if::Estimator;
use crate::cost::catalog::PriceBook;
use crate::privacy::secrets::Secrets;
use crate::results::Tally;
use crate::util::problem::{Problem, Result};

/// What [`tally`] is to work out besides the totals.
#[derive(Clone, Debug, Default)]
pub struct TallyOptions {
    /// Estimate what the conversations would cost with programmatic calling.
    pub what_if: bool,
}

/// Counts and prices the traffic in these files and folders. What cannot be read is listed in the result.
pub fn tally(paths: &[PathBuf], options: &TallyOptions, book: &PriceBook) -> Result<Tally> {
    let files = files::find(paths)?;
    let mut tally = if options.what_if {
        // A conversation may go on in the next file, so they are read in order.
        let mut estimator = Estimator::new(book);
        let mut conversations = Assembler::new(|conversation| estimator.add(&conversation));
        let read =
            files.iter().map(|file| FileRead::of(book, file, |path, found| conversations.take(path, found))).collect();
        let without_request = conversations.finish();
        Tally { what_if: Some(estimator.finish(without_request)), ..totals::add_up(book, read) }
    } else {
        totals::add_up(book, files.par_iter().map(|file| FileRead::of(book, file, |_, _| {})).collect())
    };
    if tally.totals.requests.is_zero() && tally.totals.failed_attempts.is_zero() && tally.unreadable.is_empty() {
        let found = [&["there is no Messages API traffic in these files".to_owned()], &tally.notes[..]].concat();
        return Err(Problem::new(found.join("\n  ")).help("docs/traffic.md lists the formats that `tally` reads"));
    }
    // A parser's message may quote the file.
    let secrets = Secrets::from_env();
    for file in &mut tally.unreadable {
        file.reason = secrets.scrub_error(&file.reason);
    }
    Ok(tally)
}
