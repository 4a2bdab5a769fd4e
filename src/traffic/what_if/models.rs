//! The model that a recorded workload would run its scripts on.

use jiff::civil::Date;

use crate::api::Provider;
use crate::cost::catalog::{Model, PriceBook};

/// The model of a workload that names none that can be used.
pub const DEFAULT_MODEL: &str = "claude-sonnet-5-5";

/// Whether the API still serves it.
pub fn is_current(model: &Model, today: Date) -> bool {
    model.retired != Some(true) && model.retires.is_none_or(|date| today < date)
}

/// The recorded model if it can call tools from code, and otherwise a current one that can: of its Claude family,
/// or the nearest of OpenAI's in price.
pub fn model_for_scripts<'a>(book: &'a PriceBook, recorded: &'a str, today: Date) -> &'a str {
    let is_able = |model: &Model| is_current(model, today) && model.programmatic == Some(true);
    if book.model(recorded).is_some_and(is_able) {
        return recorded;
    }
    if let Some(old) = book.model(recorded).filter(|model| model.provider == Some(Provider::OpenAi)) {
        let able = book.models.iter().filter(|(_, model)| model.provider == old.provider && is_able(model));
        let distance = |model: &Model| (model.input.unwrap_or_default() - old.input.unwrap_or_default()).abs();
        return able.min_by_key(|(_, model)| distance(model)).map_or(DEFAULT_MODEL, |(id, _)| id);
    }
    // A model whose cache rules are not published yet would make a weaker estimate.
    let is_successor = |(id, model): &(&String, &Model)| {
        let is_kin = id.starts_with("claude-") && id.split('-').nth(1).is_some_and(|family| recorded.contains(family));
        is_kin && is_able(model) && model.min_cache_prefix.is_some()
    };
    book.models.iter().find(is_successor).map_or(DEFAULT_MODEL, |(id, _)| id)
}
