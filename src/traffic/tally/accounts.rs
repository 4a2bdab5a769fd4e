//! Running bills, one for each model.

use std::collections::{BTreeMap, BTreeSet};

use rust_decimal::Decimal;

use crate::cost::billing::{self, Alike, Bill, Counts};
use crate::cost::catalog::PriceBook;
use crate::cost::meter::{self, RequestUse};
use crate::record::Trial;
use crate::results::TrafficCounts;

#[derive(Clone, Default)]
pub struct Accounts {
    models: BTreeMap<String, Account>,
}

#[derive(Clone, Default)]
struct Account {
    open: Bill,
    /// Trials of a fixture, each rounded by itself as its run did.
    settled: Counts,
    settled_unpriced: BTreeSet<String>,
    /// Requests that this model only took part in. They count under the model that answered.
    joined: u64,
    /// Other tools record how long a request took, but not how long its tools did.
    lacks_tool_time: bool,
    has_usage_only: bool,
    /// Over the first request of each trial, which alone tells its time to the first token.
    openings: Counts,
}

impl Account {
    fn merge(&mut self, other: &Self) {
        self.open.merge(other.open.clone());
        self.settled.add(&other.settled);
        self.settled_unpriced.extend(other.settled_unpriced.iter().cloned());
        self.joined += other.joined;
        self.lacks_tool_time |= other.lacks_tool_time;
        self.has_usage_only |= other.has_usage_only;
        self.openings.add(&other.openings);
    }

    fn counts(&self, book: &PriceBook) -> TrafficCounts {
        let mut counts = Counts::total([&self.open.counts(book), &self.settled]);
        counts.requests -= Decimal::from(self.joined);
        counts.first_token_ms = self.openings.first_token_ms;
        if self.lacks_tool_time {
            (counts.tool_ms, counts.first_token_ms) = (None, None);
        }
        TrafficCounts { counts, has_usage_only: self.has_usage_only }
    }
}

impl Accounts {
    /// Adds a request that another tool logged, and others like it.
    pub fn add_logged(&mut self, book: &PriceBook, used: &RequestUse, others: &Alike, is_usage_only: bool) {
        self.add(book, used, others);
        for charge in &used.charges {
            let account = self.account(book, &charge.model);
            account.lacks_tool_time = true;
            account.has_usage_only |= is_usage_only;
        }
    }

    pub fn add_trial(&mut self, book: &PriceBook, trial: &Trial) {
        let requests = meter::trial(trial);
        for used in &requests {
            self.add(book, used, &Alike::default());
        }
        if let Some(charge) = requests.first().and_then(|first| first.charges.last()) {
            self.account(book, &charge.model).openings.add(&billing::price(book, &requests[..1]));
        }
        for account in self.models.values_mut() {
            let bill = std::mem::take(&mut account.open);
            account.settled.add(&bill.counts(book));
            account.settled_unpriced.extend(bill.unpriced().map(str::to_owned));
        }
    }

    fn account(&mut self, book: &PriceBook, model: &str) -> &mut Account {
        let name = if self.models.contains_key(model) { model } else { book.name(model) };
        if !self.models.contains_key(name) {
            self.models.insert(name.to_owned(), Account::default());
        }
        self.models.get_mut(name).expect("it is there by now")
    }

    fn add(&mut self, book: &PriceBook, used: &RequestUse, others: &Alike) {
        let Some(last) = used.charges.last() else { return };
        if used.charges.iter().all(|charge| charge.model == last.model) {
            return self.account(book, &last.model).open.add_with(book, used, others);
        }
        // An advisor's passes, or those before a fallback, go under their own model.
        let own: Vec<_> = used.charges.iter().filter(|charge| charge.model == last.model).cloned().collect();
        let answer = RequestUse { passes: own.len() as u32, charges: own, declined: Vec::new(), ..used.clone() };
        self.account(book, &last.model).open.add(book, &answer);
        for (index, charge) in used.charges.iter().enumerate().filter(|(_, charge)| charge.model != last.model) {
            let RequestUse { batch, us_region, fast, .. } = *used;
            let part = RequestUse {
                passes: 1,
                charges: vec![charge.clone()],
                early_refusal: used.declined.iter().find(|(at, _)| *at == index).map(|(_, why)| why.clone()),
                region: used.region.clone(),
                timing: used.timing.map(|_| Default::default()),
                batch,
                us_region,
                fast,
                ..Default::default()
            };
            let account = self.account(book, &charge.model);
            account.open.add(book, &part);
            account.joined += 1;
        }
    }

    pub fn merge(&mut self, other: &Self) {
        for (model, account) in &other.models {
            self.models.entry(model.clone()).or_default().merge(account);
        }
    }

    pub fn by_model<'a>(&'a self, book: &'a PriceBook) -> impl Iterator<Item = (&'a String, TrafficCounts)> {
        self.models.iter().map(|(model, account)| (model, account.counts(book)))
    }

    pub fn totals(&self, book: &PriceBook) -> TrafficCounts {
        let mut all = Account::default();
        for account in self.models.values() {
            all.merge(account);
        }
        all.counts(book)
    }

    /// The models for which the book lacks a rate that was needed.
    pub fn unpriced(&self) -> BTreeSet<&str> {
        let accounts = self.models.values();
        accounts.flat_map(|a| a.open.unpriced().chain(a.settled_unpriced.iter().map(String::as_str))).collect()
    }
}
