//! Adds up what was found in recordings, by file and by model.

use std::collections::{BTreeMap, BTreeSet};

use rust_decimal::Decimal;

use crate::cost::billing::{self, Bill, Counts};
use crate::cost::catalog::PriceBook;
use crate::cost::meter::{self, RequestUse};
use crate::results::{FORMAT, FileTally, ModelTally, PricesUsed, Tally, Unreadable};
use crate::traffic::format::Contents;
use crate::traffic::found::{Found, Skipped};
use crate::traffic::read::Unread;
use crate::util::files::clip;

/// Running totals, whose size does not grow with the number of requests.
#[derive(Clone, Default)]
pub struct Accounts {
    models: BTreeMap<String, Account>,
    failed: u64,
    possibly_billed: u64,
    skipped: BTreeMap<Skipped, u64>,
    /// Other tools record how long a request took, but not how long its tools did.
    lacks_tool_time: bool,
    /// The first request of each trial, which alone tells its time to the first token.
    openings: Counts,
}

#[derive(Clone, Default)]
struct Account {
    open: Bill,
    /// Trials of a fixture, each rounded by itself as its run did.
    settled: Counts,
    settled_unpriced: BTreeSet<String>,
    /// Requests that this model only took part in. They count under the model that answered.
    joined: u64,
}

impl Account {
    fn merge(&mut self, other: Self) {
        self.open.merge(other.open);
        self.settled.add(&other.settled);
        self.settled_unpriced.extend(other.settled_unpriced);
        self.joined += other.joined;
    }

    fn settle(&mut self, book: &PriceBook) {
        let bill = std::mem::take(&mut self.open);
        self.settled.add(&bill.counts(book));
        self.settled_unpriced.extend(bill.unpriced().map(str::to_owned));
    }
}

impl Accounts {
    pub fn take(&mut self, book: &PriceBook, found: &Found) {
        match found {
            Found::Exchange(exchange) => {
                self.lacks_tool_time = true;
                self.add(book, &exchange.used);
            }
            Found::Trial(trial) => {
                let requests = meter::trial(trial);
                requests.iter().for_each(|used| self.add(book, used));
                self.openings.add(&billing::price(book, requests.get(..1).unwrap_or_default()));
                self.models.values_mut().for_each(|account| account.settle(book));
                trial.failed_attempts.iter().for_each(|attempt| self.fail(attempt.may_be_billed));
            }
            Found::Failed { may_be_billed } => self.fail(*may_be_billed),
            Found::Skipped(why) => *self.skipped.entry(*why).or_default() += 1,
        }
    }

    fn fail(&mut self, may_be_billed: bool) {
        self.failed += 1;
        self.possibly_billed += u64::from(may_be_billed);
    }

    fn account(&mut self, model: &str) -> &mut Account {
        if !self.models.contains_key(model) {
            self.models.insert(model.to_owned(), Account::default());
        }
        self.models.get_mut(model).expect("it is there by now")
    }

    fn add(&mut self, book: &PriceBook, used: &RequestUse) {
        let Some(last) = used.charges.last() else { return };
        if used.charges.iter().all(|charge| charge.model == last.model) {
            return self.account(&last.model).open.add(book, used);
        }
        // An advisor's passes, or those before a fallback, go under their own model.
        let (own, others): (Vec<_>, Vec<_>) =
            used.charges.iter().cloned().partition(|charge| charge.model == last.model);
        self.account(&last.model)
            .open
            .add(book, &RequestUse { passes: own.len() as u32, charges: own, ..used.clone() });
        for charge in others {
            let RequestUse { batch, us_region, fast, .. } = *used;
            let timing = used.timing.map(|_| Default::default());
            let account = self.account(&charge.model);
            let part =
                RequestUse { passes: 1, charges: vec![charge], batch, us_region, fast, timing, ..Default::default() };
            account.open.add(book, &part);
            account.joined += 1;
        }
    }

    fn merge(&mut self, book: &PriceBook, other: Self) {
        other.models.into_iter().for_each(|(model, account)| self.account(book.name(&model)).merge(account));
        other.skipped.into_iter().for_each(|(why, count)| *self.skipped.entry(why).or_default() += count);
        self.failed += other.failed;
        self.possibly_billed += other.possibly_billed;
        self.lacks_tool_time |= other.lacks_tool_time;
        self.openings.add(&other.openings);
    }

    fn counts(&self, book: &PriceBook, account: &Account) -> Counts {
        let mut counts = Counts::total([&account.open.counts(book), &account.settled]);
        counts.requests -= Decimal::from(account.joined);
        counts.tool_ms.take_if(|_| self.lacks_tool_time);
        counts
    }

    fn totals(&self, book: &PriceBook) -> Counts {
        let mut all = Account::default();
        self.models.values().for_each(|account| all.merge(account.clone()));
        let (failed_attempts, possibly_billed_attempts) = (self.failed.into(), self.possibly_billed.into());
        let first_token_ms = self.openings.first_token_ms.filter(|_| !self.lacks_tool_time);
        Counts { failed_attempts, possibly_billed_attempts, first_token_ms, ..self.counts(book, &all) }
    }
}

/// One file, read.
pub struct FileRead {
    pub path: String,
    pub accounts: Accounts,
    pub contents: Result<Contents, Unread>,
}

impl Tally {
    /// Adds up some files.
    pub(super) fn of(book: &PriceBook, read: Vec<FileRead>) -> Self {
        let (mut all, mut files, mut unreadable) = (Accounts::default(), Vec::new(), Vec::new());
        let (mut passed_over, mut simulated) = (Vec::new(), false);
        for FileRead { path, accounts, contents } in read {
            match contents {
                Err(reason) => unreadable.push(Unreadable { path, reason: reason.to_string() }),
                Ok(Contents { format: None, .. }) => passed_over.push(path),
                Ok(Contents { format: Some(format), simulated: is_simulated, damage }) => {
                    unreadable
                        .extend(damage.map(|damage| Unreadable { path: path.clone(), reason: damage.to_string() }));
                    files.push(FileTally { path, format: format.to_owned(), totals: accounts.totals(book) });
                    simulated |= is_simulated;
                    all.merge(book, accounts);
                }
            }
        }
        let (summed, pooled) = (Counts::total(files.iter().map(|file| &file.totals)), all.totals(book));
        let shares_containers = pooled.containers < summed.containers;
        let mut totals = if shares_containers { pooled } else { summed };
        unknown_if_uncounted(&mut totals, all.failed == 0 || !unreadable.is_empty());
        let damaged: BTreeSet<&String> = unreadable.iter().map(|file| &file.path).collect();
        files.iter_mut().for_each(|file| unknown_if_uncounted(&mut file.totals, damaged.contains(&file.path)));
        let accounts = all.models.values();
        let unpriced = accounts.flat_map(|a| a.open.unpriced().chain(a.settled_unpriced.iter().map(String::as_str)));
        let model =
            |(model, account): (&String, _)| ModelTally { model: model.clone(), totals: all.counts(book, account) };
        Self {
            format: FORMAT,
            notes: notes(&all, &totals, &passed_over, shares_containers),
            totals,
            files,
            models: all.models.iter().map(model).collect(),
            unreadable,
            unpriced: unpriced.map(str::to_owned).collect::<BTreeSet<_>>().into_iter().collect(),
            simulated,
            what_if: None,
            prices: PricesUsed {
                date: book.date,
                overridden_by: book.overridden_by.clone(),
                container: book.container.clone(),
            },
        }
    }
}

/// With no request counted, the cost is nothing only if nothing was missed or cut short.
fn unknown_if_uncounted(counts: &mut Counts, may_have_missed: bool) {
    let Counts { requests, failed_attempts, possibly_billed_attempts, .. } = *counts;
    if requests.is_zero() && (may_have_missed || !possibly_billed_attempts.is_zero()) {
        *counts = Counts { failed_attempts, possibly_billed_attempts, ..Counts::unknown() };
    }
}

fn notes(all: &Accounts, totals: &Counts, passed_over: &[String], shares_containers: bool) -> Vec<String> {
    let skipped = all.skipped.iter().map(|(why, count)| match why {
        Skipped::Other => format!("Records that are not Messages traffic, and are not counted: {count}."),
        Skipped::Cloud => {
            format!("Requests to Bedrock or Vertex AI, which set their own prices, not counted: {count}.")
        }
        Skipped::BatchDownload => {
            format!("Downloads of batch results, not counted: {count}. Tally each results file itself.")
        }
    });
    let mut notes: Vec<String> = skipped.collect();
    let mut note = |applies: bool, text: &str| notes.extend(applies.then(|| text.to_owned()));
    let names = clip(&passed_over.join(", "), 160);
    note(!passed_over.is_empty(), &format!("Files that are not recordings: {} ({names}).", passed_over.len()));
    let unknown = all.possibly_billed;
    note(unknown > 0, &format!("Responses that stopped early, whose cost is unknown and is in no total: {unknown}."));
    note(shares_containers, "A container that several files used is in the figures of each, and in the total once.");
    note(
        totals.containers > Decimal::ZERO && totals.latency_ms.is_none(),
        "Where a recording has no timing, a container is billed the minimum.",
    );
    note(
        all.lacks_tool_time && totals.latency_ms.is_some(),
        "Latency is that of the requests alone: other tools' recordings do not time the tools.",
    );
    notes
}
