//! Lays a user's price file over the book.

use std::path::Path;

use indexmap::IndexMap;
use jiff::civil::Date;
use rust_decimal::{Decimal, dec};
use serde::Deserialize;
use serde_json::Value;

use super::book::{Model, PriceBook};
use crate::util::problem::Result;
use crate::util::yaml::Document;

/// Far above any real rate, and low enough that no bill can overflow.
const HIGHEST_RATE: Decimal = dec!(100000);

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Overrides {
    date: Option<Date>,
    container: ContainerOverrides,
    web_search_usd: Option<Decimal>,
    batch_multiplier: Option<Decimal>,
    us_region_multiplier: Option<Decimal>,
    billed_refusals: Option<Vec<String>>,
    models: IndexMap<String, Model>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ContainerOverrides {
    usd_per_hour: Option<Decimal>,
    minimum_minutes: Option<Decimal>,
    free_hours_per_month: Option<Decimal>,
}

impl PriceBook {
    /// The built-in book, with the entries of a user's file laid over it.
    pub fn load(overrides: Option<&Path>) -> Result<Self> {
        let mut book = Self::built_in();
        if let Some(path) = overrides {
            apply(&mut book, path)?;
        }
        Ok(book)
    }
}

fn apply(book: &mut PriceBook, path: &Path) -> Result<()> {
    let document = Document::read(path)?;
    let file: Overrides = document.parse()?;
    let check = |key: &str, value: Decimal| match (Decimal::ZERO..=HIGHEST_RATE).contains(&value) {
        true => Ok(value),
        false => Err(document.problem(key, format!("{value} is not between 0 and {HIGHEST_RATE}"))),
    };
    for (key, slot, value) in [
        ("container.usd_per_hour", &mut book.container.usd_per_hour, file.container.usd_per_hour),
        ("container.minimum_minutes", &mut book.container.minimum_minutes, file.container.minimum_minutes),
        (
            "container.free_hours_per_month",
            &mut book.container.free_hours_per_month,
            file.container.free_hours_per_month,
        ),
        ("web_search_usd", &mut book.web_search_usd, file.web_search_usd),
        ("batch_multiplier", &mut book.batch_multiplier, file.batch_multiplier),
        ("us_region_multiplier", &mut book.us_region_multiplier, file.us_region_multiplier),
    ] {
        *slot = check(key, value.unwrap_or(*slot))?;
    }
    for (id, stated) in file.models {
        let key = format!("models.{id}");
        let rates = [stated.input, stated.cache_write_5m, stated.cache_write_1h, stated.cache_read, stated.output];
        for rate in rates.into_iter().chain([stated.fast, stated.long_prompt.map(|long| long.multiplier)]).flatten() {
            check(&key, rate)?;
        }
        let base = match &stated.like {
            Some(like) => Some(book.model(like).ok_or_else(|| {
                let problem = document.problem(&format!("{key}.like"), format!("the book has no model `{like}`"));
                problem.suggest(like, book.models.keys().map(String::as_str))
            })?),
            None => book.model(&id),
        };
        let model = base.map_or_else(|| stated.clone(), |base| merge(base, &stated));
        if model.input.is_none() || model.output.is_none() {
            let problem = document.problem(&key, format!("`{id}` is new to the book, and lacks a rate"));
            return Err(problem.help("give `input` and `output` in dollars per million tokens, or `like: MODEL`"));
        }
        let aliases = book.models.get(&id).iter().flat_map(|old| old.aliases.clone()).chain(stated.aliases).collect();
        book.models.insert(id, Model { aliases, like: None, ..model });
    }
    book.date = file.date.unwrap_or(book.date);
    if let Some(categories) = file.billed_refusals {
        book.billed_refusals = categories;
    }
    book.overridden_by = path.file_name().map(|name| name.to_string_lossy().into_owned());
    Ok(())
}

fn merge(base: &Model, stated: &Model) -> Model {
    let mut base = base.clone();
    // Cache rates are multiples of the input rate, so a negotiated input rate moves them too.
    if let (Some(old), Some(new)) = (base.input, stated.input) {
        for rate in [&mut base.cache_write_5m, &mut base.cache_write_1h, &mut base.cache_read] {
            *rate = rate.and_then(|rate| (rate * new).checked_div(old));
        }
    }
    let mut merged = serde_json::json!(base);
    if let Value::Object(stated) = serde_json::json!(stated) {
        stated.into_iter().filter(|(_, value)| !value.is_null()).for_each(|(key, value)| merged[key] = value);
    }
    serde_json::from_value(merged).expect("both halves are models")
}
