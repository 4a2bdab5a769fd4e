//! What one file adds to a tally.

use std::collections::BTreeMap;

use super::accounts::Accounts;
use super::requests::{Repeat, Requests, mark_repeats};
use crate::cost::catalog::PriceBook;
use crate::record::Origin;
use crate::traffic::files::LogFile;
use crate::traffic::format::Contents;
use crate::traffic::found::{Found, Skipped};
use crate::traffic::read::{Unread, read_file};

pub struct FileRead {
    pub path: String,
    pub contents: Result<Contents, Unread>,
    pub requests: Requests,
    pub trials: Accounts,
    pub uncounted: Uncounted,
    /// Whether callcost's simulator made any of its responses.
    pub simulated: bool,
}

/// The records that add no request.
#[derive(Default)]
pub struct Uncounted {
    pub failed: u64,
    pub possibly_billed: u64,
    pub repeats: u64,
    pub skipped: BTreeMap<Skipped, u64>,
}

impl Uncounted {
    fn fail(&mut self, may_be_billed: bool) {
        self.failed += 1;
        self.possibly_billed += u64::from(may_be_billed);
    }

    pub fn add(&mut self, other: &Self) {
        self.failed += other.failed;
        self.possibly_billed += other.possibly_billed;
        self.repeats += other.repeats;
        for (why, count) in &other.skipped {
            *self.skipped.entry(*why).or_default() += count;
        }
    }
}

impl FileRead {
    /// Reads a file, and shows `also` all that is found in it.
    pub fn of(book: &PriceBook, file: &LogFile, mut also: impl FnMut(&str, &Found)) -> Self {
        let path = file.path.display().to_string();
        let (mut requests, mut trials, mut uncounted) =
            (Requests::default(), Accounts::default(), Uncounted::default());
        let mut simulated = false;
        let contents = read_file(file, &mut |found| {
            match found {
                Found::Exchange(exchange) => {
                    simulated |= !Origin::of_response(&exchange.response.id).is_measured();
                    requests.add(exchange);
                }
                Found::Trial(trial) => {
                    simulated |= !trial.origin.is_measured();
                    trials.add_trial(book, trial);
                    for attempt in &trial.failed_attempts {
                        uncounted.fail(attempt.may_be_billed);
                    }
                }
                Found::Failed { may_be_billed } => uncounted.fail(may_be_billed),
                Found::Skipped(why) => *uncounted.skipped.entry(why).or_default() += 1,
            }
            also(&path, &found);
        });
        if !matches!(contents, Ok(Contents { format: Some(_), .. })) {
            requests = Requests::default();
        }
        uncounted.repeats = mark_repeats([&mut requests], Repeat::InItsFile);
        Self { path, contents, requests, trials, uncounted, simulated }
    }
}
