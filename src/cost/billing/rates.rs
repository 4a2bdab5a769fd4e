//! The price of one charge, with every modifier that applies to it.

use rust_decimal::{Decimal, dec};

use crate::api::{Provider, bedrock_route};
use crate::cost::catalog::{LongPrompt, Model, PriceBook};
use crate::cost::meter::{Charge, RequestUse, Tokens, UNRECORDED_REGION};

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

impl RequestUse {
    /// The model whose rates apply to a charge: the one that answered. But a name that the user has priced is their
    /// gateway's, which bills by that name whatever it passes the request to.
    pub fn priced_as<'a>(&'a self, book: &PriceBook, charge: &'a Charge) -> &'a str {
        let is_answer = self.charges.last().is_some_and(|last| last.model == charge.model);
        match &self.requested_model {
            Some(asked) if is_answer && book.model(asked).is_some_and(|model| model.is_added) => asked,
            _ => &charge.model,
        }
    }

    /// Whether its scripts ran in a container, which not every provider has.
    pub fn has_container(&self, book: &PriceBook) -> bool {
        let model = || book.model(&self.charges.last()?.model);
        self.container.is_some() && model().is_none_or(Model::has_containers)
    }

    /// Whether its price depends on a route that its log does not tell.
    pub fn lacks_region(&self, book: &PriceBook) -> bool {
        let is_open = |charge: &Charge| {
            let model = book.model(self.priced_as(book, charge));
            charge.tokens != Tokens::default()
                && model.is_some_and(|model| regional_multiplier(book, model, self, charge).is_none())
        };
        self.region.as_deref() == Some(UNRECORDED_REGION) && self.charges.iter().any(is_open)
    }
}

/// Prices `tokens` at the rates of the request's charge number `index`; `None` if the book lacks one.
pub fn price_as(book: &PriceBook, request: &RequestUse, index: usize, tokens: &Tokens) -> Option<TokenCost> {
    let charge = &request.charges[index];
    let declined = request.declined.iter().find(|(at, _)| *at == index).map(|(_, category)| category);
    let refusal = if index + 1 == request.charges.len() { request.early_refusal.as_ref() } else { declined };
    if *tokens == Tokens::default() || refusal.is_some_and(|why| !book.billed_refusals.contains(why)) {
        return Some(TokenCost::default());
    }
    let model = book.model(request.priced_as(book, charge))?;
    let mut per_token = dec!(0.000001);
    if request.batch {
        per_token *= book.batch_multiplier;
    }
    if request.us_region {
        per_token *= book.us_region_multiplier;
    }
    if request.fast {
        per_token *= model.fast?;
    }
    per_token *= tier_multiplier(model, request)? * regional_multiplier(book, model, request, charge)?;
    let (on_prompt, on_output) = match model.long_prompt {
        Some(long) if charge.tokens.prompt() > long.over => long_prompt_premium(long, request, charge),
        _ => (Decimal::ONE, Decimal::ONE),
    };
    let cost = |count: u64, rate: Option<Decimal>, premium: Decimal| match count {
        0 => Some(Decimal::ZERO),
        _ => Decimal::from(count).checked_mul(rate? * per_token)?.checked_mul(premium),
    };
    Some(TokenCost {
        input: cost(tokens.input, model.input, on_prompt)?,
        cache_write: cost(tokens.cache_write_5m, model.cache_write_5m, on_prompt)?.checked_add(cost(
            tokens.cache_write_1h,
            model.cache_write_1h,
            on_prompt,
        )?)?,
        cache_read: cost(tokens.cache_read, model.cache_read, on_prompt)?,
        output: cost(tokens.output, model.output, on_output)?,
    })
}

/// A tier that the book has no price for on this model gives `None`, unless contracts price it: then the list price stands.
fn tier_multiplier(model: &Model, request: &RequestUse) -> Option<Decimal> {
    match request.tier.as_deref() {
        Some("flex") => model.flex,
        Some("ultrafast") => model.ultrafast,
        Some("priority" | "fast") if model.provider == Some(Provider::OpenAi) => model.fast,
        _ => Some(Decimal::ONE),
    }
}

/// `None` if it depends on a route that is not known.
fn regional_multiplier(book: &PriceBook, model: &Model, request: &RequestUse, charge: &Charge) -> Option<Decimal> {
    let by_id = request.requested_model.as_deref().and_then(bedrock_route).or_else(|| bedrock_route(&charge.model));
    let recorded = request.region.as_deref().filter(|region| *region != UNRECORDED_REGION);
    let region = match recorded.or(by_id) {
        // The user's own rates for a route include its premium, and the US premium is not charged twice.
        _ if model.is_added || request.us_region => "global",
        Some(region) => region,
        None if request.region.is_none() || model.regional_premium == Some(false) => "global",
        None => book.unrecorded_region.as_deref()?,
    };
    Some(match region {
        _ if region.starts_with("us-gov") => book.gov_region_multiplier,
        _ if region == "global" || model.regional_premium == Some(false) => Decimal::ONE,
        _ => book.regional_multiplier,
    })
}

/// What a charge's prompt and its output are multiplied by, given that only its long passes pay the premium.
fn long_prompt_premium(long: LongPrompt, request: &RequestUse, charge: &Charge) -> (Decimal, Decimal) {
    let passes = if request.charges.len() == 1 { request.prompt_by_pass() } else { vec![charge.tokens.prompt()] };
    let (mut long_tokens, mut long_passes) = (Decimal::ZERO, Decimal::ZERO);
    for prompt in passes.iter().filter(|prompt| **prompt > long.over) {
        long_tokens += Decimal::from(*prompt);
        long_passes += Decimal::ONE;
    }
    let all_tokens: Decimal = passes.iter().copied().map(Decimal::from).sum();
    let blend = |multiplier: Decimal, part: Decimal, whole: Decimal| {
        Decimal::ONE + (multiplier - Decimal::ONE) * part.checked_div(whole).unwrap_or_default()
    };
    (
        blend(long.multiplier, long_tokens, all_tokens),
        blend(long.output_multiplier.unwrap_or(long.multiplier), long_passes, passes.len().into()),
    )
}
