//! Groups the cost by day, model and file.

use std::cmp::Reverse;

use indexmap::IndexMap;
use jiff::civil::Date;
use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;

use super::accounts::Accounts;
use crate::cost::billing::Counts;
use crate::cost::catalog::PriceBook;
use crate::results::{By, Group};

/// A day, a model and a file. Each is `None` if the requests are not grouped by it.
type Key = (Option<Date>, Option<String>, Option<String>);

pub struct Groups<'a> {
    by: &'a [By],
    sums: IndexMap<Key, Counts>,
}

impl<'a> Groups<'a> {
    pub fn by(by: &'a [By]) -> Self {
        Self { by, sums: IndexMap::new() }
    }

    pub fn add(&mut self, book: &PriceBook, file: &str, day: Option<Date>, accounts: &Accounts) {
        let [by_day, by_model, by_file] = [By::Day, By::Model, By::File].map(|key| self.by.contains(&key));
        if !(by_day || by_model || by_file) {
            return;
        }
        for (model, counts) in accounts.by_model(book) {
            let key = (day.filter(|_| by_day), by_model.then(|| model.clone()), by_file.then(|| file.to_owned()));
            self.sums.entry(key).or_default().add(&counts);
        }
    }

    /// The groups, with days in their order and otherwise the dearest first.
    pub fn sorted(self) -> Vec<Group> {
        let whole = |count: Decimal| count.to_u64().unwrap_or(u64::MAX);
        let group = |((day, model, file), counts): (Key, Counts)| Group {
            day: day.map(|day| day.to_string()),
            model,
            file,
            requests: whole(counts.requests),
            input_tokens: whole(counts.input_tokens),
            cache_write_tokens: whole(counts.cache_write_5m_tokens + counts.cache_write_1h_tokens),
            cache_read_tokens: whole(counts.cache_read_tokens),
            output_tokens: whole(counts.output_tokens),
            cost_usd: counts.cost_usd.map(|usd| usd.normalize()),
        };
        let mut groups: Vec<Group> = self.sums.into_iter().map(group).collect();
        groups.sort_by_key(|group| {
            (group.day.is_none(), group.day.clone(), Reverse(group.cost_usd.unwrap_or(Decimal::MAX)))
        });
        groups
    }
}
