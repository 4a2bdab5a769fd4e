//! Counts and prices traffic.

mod accounts;
mod file;
mod groups;
mod options;
mod requests;
mod tools;
mod totals;

use std::path::PathBuf;

use rayon::prelude::*;

use self::file::FileRead;
pub use self::options::{Period, TallyOptions};
use self::tools::ToolCosts;
use super::conversations::Conversations;
use super::files;
use super::found::Found;
use super::read::guess;
use super::what_if::Estimator;
use crate::cost::catalog::PriceBook;
use crate::privacy::secrets::Secrets;
use crate::results::{By, Tally};
use crate::util::problem::{Problem, Result};

/// Counts and prices the traffic in these files and folders. What cannot be read is listed in the result.
pub fn tally(paths: &[PathBuf], options: &TallyOptions, book: &PriceBook) -> Result<Tally> {
    let files = files::find(paths)?;
    let by_tool = options.by.contains(&By::Tool);
    let mut tally = if options.what_if || by_tool {
        let (mut estimator, mut tools) = (Estimator::new(book), ToolCosts::new(book));
        let mut conversations = Conversations::new(|conversation| {
            if by_tool {
                tools.add(&conversation);
            }
            if options.what_if {
                estimator.add(&conversation);
            }
        });
        // A conversation may go on in the next file, so they are read in order.
        let mut follow = |path: &str, found: &Found| conversations.take(path, found);
        let read = files.iter().map(|file| FileRead::of(book, file, options, Some(&mut follow))).collect();
        conversations.finish();
        let tally = totals::add_up(book, read, options)?;
        Tally { what_if: options.what_if.then(|| estimator.finish()), tools: by_tool.then(|| tools.finish()), ..tally }
    } else {
        totals::add_up(book, files.par_iter().map(|file| FileRead::of(book, file, options, None)).collect(), options)?
    };
    tally.paths = paths.iter().map(|path| path.display().to_string()).collect();
    tally.grouped_by.clone_from(&options.by);
    (tally.since, tally.until) = (options.period.since, options.period.until);
    if tally.totals.requests.is_zero() && tally.totals.failed_attempts.is_zero() && tally.unreadable.is_empty() {
        let period = if options.period == Period::default() { "" } else { " from that period" };
        let mut found = vec![format!("there is no Messages API traffic{period} in these files")];
        found.append(&mut tally.notes);
        let guesses = files.iter().take(3).filter_map(|file| Some((file.path.display(), guess(&file.path)?)));
        found.extend(guesses.map(|(path, kind)| format!("{path} seems to be {kind}.")));
        return Err(Problem::new(found.join("\n  ")).help("docs/traffic.md lists the formats that `tally` reads"));
    }
    // A parser's message may quote the file.
    let secrets = Secrets::from_env();
    for file in &mut tally.unreadable {
        file.reason = secrets.scrub_error(&file.reason);
    }
    Ok(tally)
}
