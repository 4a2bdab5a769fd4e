//! The price of one charge, with every modifier that applies to it.

use rust_decimal::{Decimal, dec};

use crate::cost::catalog::PriceBook;
use crate::cost::meter::{RequestUse, Tokens};

/// What tokens cost by class, in dollars, before any rounding.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TokenCost {
    pub input: Decimal,
    pub cache_write: Decimal,
    pub cache_read: Decimal,
    pub output: Decimal,
}

impl TokenCost {
    pub fn total(&self) -> Decimal {
        self.input + self.cache_write + self.cache_read + self.output
    }
}

impl std::ops::AddAssign for TokenCost {
    fn add_assign(&mut self, other: Self) {
        self.input = self.input.saturating_add(other.input);
        self.cache_write = self.cache_write.saturating_add(other.cache_write);
        self.cache_read = self.cache_read.saturating_add(other.cache_read);
        self.output = self.output.saturating_add(other.output);
    }
}

/// Prices `tokens` at the rates of the request's charge number `index`; `None` if the book lacks one.
pub fn price_as(book: &PriceBook, request: &RequestUse, index: usize, tokens: &Tokens) -> Option<TokenCost> {
    let charge = &request.charges[index];
    let is_free_refusal =
        |category: &String| index + 1 == request.charges.len() && !book.billed_refusals.contains(category);
    if *tokens == Tokens::default() || request.early_refusal.as_ref().is_some_and(is_free_refusal) {
        return Some(TokenCost::default());
    }
    let model = book.model(&charge.model)?;
    let long_prompt = model.long_prompt.filter(|long| charge.tokens.prompt() > long.over);
    let modifiers = [
        request.batch.then_some(book.batch_multiplier),
        request.us_region.then_some(book.us_region_multiplier),
        if request.fast { Some(model.fast?) } else { None },
        long_prompt.map(|long| long.multiplier),
    ];
    let per_token = modifiers.into_iter().flatten().fold(dec!(0.000001), |factor, modifier| factor * modifier);
    let cost = |count: u64, rate: Option<Decimal>| match count {
        0 => Some(Decimal::ZERO),
        _ => Decimal::from(count).checked_mul(rate? * per_token),
    };
    Some(TokenCost {
        input: cost(tokens.input, model.input)?,
        cache_write: cost(tokens.cache_write_5m, model.cache_write_5m)?
            .checked_add(cost(tokens.cache_write_1h, model.cache_write_1h)?)?,
        cache_read: cost(tokens.cache_read, model.cache_read)?,
        output: cost(tokens.output, model.output)?,
    })
}
