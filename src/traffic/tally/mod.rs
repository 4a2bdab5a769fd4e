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
use super::conversations::{Conversations, OnClosed};
use super::files::{self, LogFile};
use super::found::Found;
use super::read::guess;
use super::what_if::Estimator;
use crate::cost::catalog::PriceBook;
use crate::results::{By, Tally};
use crate::util::problem::{Problem, Result};

/// Counts and prices the traffic in these files and folders. What cannot be read is listed in the result.
pub fn tally(paths: &[PathBuf], options: &TallyOptions, book: &PriceBook) -> Result<Tally> {
    let files = files::find(paths)?;
    let mut estimator = options.what_if.then(|| Estimator::new(book));
    let mut tools = options.by.contains(&By::Tool).then(|| ToolCosts::new(book));
    let mut tally = if estimator.is_none() && tools.is_none() {
        totals::add_up(book, files.par_iter().map(|file| FileRead::of(book, file, options, None)).collect(), options)
    } else {
        follow(&files, options, book, &mut |conversation| {
            if let Some(tools) = &mut tools {
                tools.add(&conversation);
            }
            if let Some(estimator) = &mut estimator {
                estimator.add(conversation);
            }
        })
    };
    tally.what_if = estimator.map(|estimator| estimator.finish(&tally));
    tally.tools = tools.map(ToolCosts::finish);
    tally.paths = paths.iter().map(|path| path.display().to_string()).collect();
    tally.grouped_by.clone_from(&options.by);
    (tally.since, tally.until) = (options.period.since, options.period.until);
    if tally.totals.requests.is_zero() && tally.totals.failed_attempts.is_zero() && tally.unreadable.is_empty() {
        let period = if options.period == Period::default() { "" } else { " from that period" };
        let mut found = vec![format!("there is no request to Claude or to an OpenAI model{period} in these files")];
        found.append(&mut tally.notes);
        let guesses = files.iter().take(3).filter_map(|file| Some((file.path.display(), guess(&file.path)?)));
        found.extend(guesses.map(|(path, kind)| format!("{path} seems to be {kind}.")));
        return Err(Problem::new(found.join("\n  ")).help("docs/traffic.md lists the formats that `tally` reads"));
    }
    Ok(tally)
}

/// Adds up the traffic in these files and folders, whether or not there is any, and hands over each conversation.
pub fn each_conversation(paths: &[PathBuf], book: &PriceBook, take: OnClosed) -> Result<Tally> {
    Ok(follow(&files::find(paths)?, &TallyOptions::default(), book, take))
}

/// A conversation may go on in the next file, so they are read in order.
fn follow(files: &[LogFile], options: &TallyOptions, book: &PriceBook, take: OnClosed) -> Tally {
    let mut conversations = Conversations::new(take);
    let mut also = |path: &str, found: &Found| conversations.take(path, found);
    let read = files.iter().map(|file| FileRead::of(book, file, options, Some(&mut also))).collect();
    conversations.finish();
    totals::add_up(book, read, options)
}
