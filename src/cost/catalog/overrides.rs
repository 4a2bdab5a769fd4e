//! Lays a user's price file over the book.

use std::collections::BTreeSet;
use std::path::Path;

use indexmap::IndexMap;
use jiff::civil::Date;
use rust_decimal::{Decimal, dec};
use serde::Deserialize;
use serde_json::Value;

use super::book::{Model, PriceBook};
use crate::api::bedrock_route;
use crate::util::problem::{Problem, Result};
use crate::util::words::listed;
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
    regional_multiplier: Option<Decimal>,
    gov_region_multiplier: Option<Decimal>,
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

    /// Refuses a user's file that changes the price of none of these models, and nothing else.
    pub fn check_overrides_apply<'a>(&self, models: impl IntoIterator<Item = &'a str>) -> Result<()> {
        let used: BTreeSet<&str> = models.into_iter().map(|id| self.name(id)).collect();
        let named = &self.only_overrides;
        if named.is_empty() || used.is_empty() || named.iter().any(|name| used.contains(name.as_str())) {
            return Ok(());
        }
        let (file, used) = (self.overridden_by.as_deref().unwrap_or_default(), listed(&used));
        let problem = Problem::new(format!("{file} changes nothing here: it prices {}, and not {used}", listed(named)));
        Err(problem.help("name the model that is in use, or leave out --prices"))
    }
}

fn apply(book: &mut PriceBook, path: &Path) -> Result<()> {
    let document = Document::read(path)?;
    let file: Overrides = document.parse()?;
    let check = |key: &str, value: Decimal| match (Decimal::ZERO..=HIGHEST_RATE).contains(&value) {
        true => Ok(value),
        false => Err(document.problem(key, format!("{value} is not between 0 and {HIGHEST_RATE}"))),
    };
    let built_in = book.clone();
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
        ("regional_multiplier", &mut book.regional_multiplier, file.regional_multiplier),
        ("gov_region_multiplier", &mut book.gov_region_multiplier, file.gov_region_multiplier),
    ] {
        *slot = check(key, value.unwrap_or(*slot))?;
    }
    book.billed_refusals = file.billed_refusals.unwrap_or(built_in.billed_refusals.clone());
    let changes_only_models = *book == built_in;
    book.date = file.date.unwrap_or(book.date);

    // Another spelling of a model's id means that model, unless it is a gateway's or the file prices the two apart.
    let mut waiting = Vec::new();
    for (id, stated) in &file.models {
        let rates = [stated.input, stated.cache_write_5m, stated.cache_write_1h, stated.cache_read, stated.output];
        let long = stated.long_prompt.into_iter().flat_map(|long| [Some(long.multiplier), long.output_multiplier]);
        for rate in rates.into_iter().chain([stated.fast, stated.flex, stated.ultrafast]).chain(long).flatten() {
            check(&format!("models.{id}"), rate)?;
        }
        let name = built_in.name(id);
        let is_apart = id.contains('/')
            || bedrock_route(id).is_some()
            || file.models.keys().any(|other| other != id && built_in.name(other) == name);
        waiting.push((if is_apart { id.as_str() } else { name }, id, stated));
    }
    if changes_only_models {
        book.only_overrides = waiting.iter().map(|(name, ..)| (*name).to_owned()).collect();
    }
    // An entry comes after the one that it is like, wherever the file has them.
    while let Some((_, first, _)) = waiting.first() {
        let base_waits = |(name, _, stated): &(&str, &String, &Model)| {
            let base = stated.like.as_deref().unwrap_or(name);
            let base = if waiting.iter().any(|(other, ..)| *other == base && base != *name) {
                base
            } else {
                built_in.name(base)
            };
            base != *name && waiting.iter().any(|(other, ..)| *other == base)
        };
        let circle = || document.problem(&format!("models.{first}.like"), "these `like` entries go round in a circle");
        let ready = waiting.iter().position(|entry| !base_waits(entry)).ok_or_else(circle)?;
        let (name, id, stated) = waiting.remove(ready);
        let model = entry(book, &document, id, stated)?;
        let aliases =
            book.models.get(name).iter().flat_map(|old| old.aliases.clone()).chain(stated.aliases.clone()).collect();
        let is_added = !built_in.models.contains_key(name);
        book.models.insert(name.to_owned(), Model { aliases, is_added, like: None, ..model });
    }
    book.overridden_by = path.file_name().map(|name| name.to_string_lossy().into_owned());
    Ok(())
}

/// What the file states of a model, over the model that it is or is like.
fn entry(book: &PriceBook, document: &Document, id: &str, stated: &Model) -> Result<Model> {
    let key = format!("models.{id}");
    let base = match &stated.like {
        Some(like) => Some(book.model(like).ok_or_else(|| {
            let problem = document.problem(&format!("{key}.like"), format!("the book has no model `{like}`"));
            problem.suggest(like, book.models.keys().map(String::as_str))
        })?),
        None => book.model(id),
    };
    let model = base.map_or_else(|| stated.clone(), |base| merge(base, stated));
    if model.input.is_none() || model.output.is_none() {
        let problem = document.problem(&key, format!("`{id}` is new to the book, and lacks a rate"));
        return Err(problem.help("give `input` and `output` in dollars per million tokens, or `like: MODEL`"));
    }
    Ok(model)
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
        for (key, value) in stated {
            // A list that has no default of its own is empty where the file leaves it out.
            if !value.is_null() && (key == "efforts" || value.as_array().is_none_or(|list| !list.is_empty())) {
                merged[key] = value;
            }
        }
    }
    serde_json::from_value(merged).expect("both halves are models")
}
