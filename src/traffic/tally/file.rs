//! What one file adds to a tally.

use std::collections::BTreeMap;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::Offset;

use super::accounts::Accounts;
use super::options::TallyOptions;
use super::requests::{Repeat, Requests, mark_repeats};
use crate::cost::billing;
use crate::cost::catalog::PriceBook;
use crate::cost::meter::{self, RequestUse};
use crate::record::Origin;
use crate::results::RequestTally;
use crate::traffic::files::LogFile;
use crate::traffic::format::{Contents, Unread, Wanted};
use crate::traffic::found::{Found, Reliability, Skipped};
use crate::traffic::read::read_file;

/// Takes a file's path and something that was found in it.
type Follower<'a> = dyn FnMut(&str, &Found) + Send + 'a;

pub struct FileRead {
    pub path: String,
    pub contents: Result<Contents, Unread>,
    pub requests: Requests,
    /// The message id of each, if they are to be listed.
    ids: Vec<String>,
    /// The trials of a fixture, by day.
    pub trials: BTreeMap<Option<Date>, Accounts>,
    trial_requests: Vec<RequestTally>,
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
    /// They are of another period, or of no known time.
    pub outside: u64,
    pub untimed: u64,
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
        self.outside += other.outside;
        self.untimed += other.untimed;
        for (why, count) in &other.skipped {
            *self.skipped.entry(*why).or_default() += count;
        }
    }
}

impl FileRead {
    /// Reads a file, and shows `also` all that it holds of the period.
    pub fn of(book: &PriceBook, file: &LogFile, options: &TallyOptions, mut also: Option<&mut Follower>) -> Self {
        let mut read = Self::empty(file);
        let wanted = if also.is_some() { Wanted::Content } else { Wanted::Usage };
        let contents = read_file(file, wanted, &mut |found| {
            if read.take(book, options, &found)
                && let Some(also) = &mut also
            {
                also(&read.path, &found);
            }
        });
        if !matches!(contents, Ok(Contents { format: Some(_), .. })) {
            read = Self::empty(file);
        }
        read.uncounted.repeats = mark_repeats(vec![&mut read.requests], Repeat::InItsFile);
        Self { contents, ..read }
    }

    fn empty(file: &LogFile) -> Self {
        let (requests, ids, trials, trial_requests, uncounted) = Default::default();
        let (path, contents) = (file.path.display().to_string(), Ok(Contents::default()));
        Self { path, contents, requests, ids, trials, trial_requests, uncounted, simulated: false }
    }

    /// Says whether what was found is of the period.
    fn take(&mut self, book: &PriceBook, options: &TallyOptions, found: &Found) -> bool {
        let started_us = match found {
            Found::Exchange(exchange) => exchange.started_us,
            Found::Trial(trial) => Some(trial.recorded_at.as_microsecond()),
            Found::Failed { started_us, .. } => *started_us,
            Found::Skipped(why) => {
                *self.uncounted.skipped.entry(*why).or_default() += 1;
                return false;
            }
        };
        let is_of_period = options.period.holds(started_us);
        self.uncounted.untimed += u64::from(is_of_period.is_none());
        self.uncounted.outside += u64::from(is_of_period == Some(false));
        if is_of_period != Some(true) {
            return false;
        }
        match found {
            Found::Exchange(exchange) => {
                self.simulated |= !Origin::of_response(&exchange.response.id).is_measured();
                self.requests.add(exchange);
                if options.list_requests {
                    self.ids.push(exchange.response.id.clone());
                }
            }
            Found::Trial(trial) => {
                self.simulated |= !trial.origin.is_measured();
                self.trials.entry(day_of(started_us)).or_default().add_trial(book, trial);
                for attempt in &trial.failed_attempts {
                    self.uncounted.fail(attempt.may_be_billed);
                }
                if options.list_requests {
                    for (exchange, used) in trial.exchanges.iter().zip(meter::trial(trial)) {
                        self.trial_requests.push(listed(book, &self.path, &exchange.response.id, started_us, used));
                    }
                }
            }
            Found::Failed { may_be_billed, .. } => self.uncounted.fail(*may_be_billed),
            Found::Skipped(_) => {}
        }
        true
    }

    /// The requests of it that count in the total. It must have been read with `list_requests`.
    pub fn list(&self, book: &PriceBook) -> Vec<RequestTally> {
        let mut all = self.trial_requests.clone();
        for (index, row) in self.requests.counted() {
            let request = listed(book, &self.path, &self.ids[index], row.started_us, self.requests.used(row));
            all.push(RequestTally {
                is_usage_only: row.is_usage_only,
                floor: row.reliability == Reliability::Floor,
                ..request
            });
        }
        all
    }
}

fn listed(book: &PriceBook, path: &str, id: &str, started_us: Option<i64>, used: RequestUse) -> RequestTally {
    RequestTally {
        path: path.to_owned(),
        id: id.to_owned(),
        started: started_us.and_then(|micros| Timestamp::from_microsecond(micros).ok()),
        token_cost_usd: billing::price(book, std::slice::from_ref(&used)).token_cost_usd,
        used,
        is_usage_only: false,
        floor: false,
    }
}

/// The day in UTC of a moment in microseconds since 1970.
pub fn day_of(moment_us: Option<i64>) -> Option<Date> {
    Some(Offset::UTC.to_datetime(Timestamp::from_microsecond(moment_us?).ok()?).date())
}
