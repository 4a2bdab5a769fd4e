//! A model's token rates as plain numbers, so that pricing a draw is a few multiplications.

use crate::api::Settings;
use crate::cost::billing::price_as;
use crate::cost::catalog::PriceBook;
use crate::cost::meter::{Tokens, planned};
use crate::util::decimal::float;

/// Dollars for one token of each class. A rate that the book lacks is NaN.
#[derive(Clone, Copy, Debug)]
pub struct Rates {
    usual: [f64; 5],
    long_prompt: [f64; 5],
    long_prompt_over: u64,
}

fn classes(tokens: &Tokens) -> [u64; 5] {
    [tokens.input, tokens.cache_write_5m, tokens.cache_write_1h, tokens.cache_read, tokens.output]
}

impl Rates {
    /// Asks billing for each rate, so that its rules stay in one place.
    pub fn of(book: &PriceBook, settings: &Settings) -> Self {
        let none = Tokens::default();
        let units = [
            Tokens { input: 1, ..none },
            Tokens { cache_write_5m: 1, ..none },
            Tokens { cache_write_1h: 1, ..none },
            Tokens { cache_read: 1, ..none },
            Tokens { output: 1, ..none },
        ];
        let at = |input: u64| {
            let request = planned(settings, Tokens { input, ..none });
            units.map(|unit| price_as(book, &request, 0, &unit).map_or(f64::NAN, |cost| float(cost.total())))
        };
        let long_prompt_over =
            book.model(&settings.model).and_then(|model| model.long_prompt).map_or(u64::MAX, |long| long.over);
        Self { usual: at(0), long_prompt: at(long_prompt_over.saturating_add(1)), long_prompt_over }
    }

    /// What one request's tokens cost; NaN if a rate that they need is unknown.
    pub fn usd(&self, tokens: &Tokens) -> f64 {
        let rates = if tokens.prompt() > self.long_prompt_over { &self.long_prompt } else { &self.usual };
        let mut usd = 0.0;
        for (count, rate) in classes(tokens).into_iter().zip(rates) {
            if count > 0 {
                usd += count as f64 * rate;
            }
        }
        usd
    }
}
