//! Fills `{{ name }}` from parameters.

use serde_json::{Map, Value};

use crate::util::problem::{Problem, Result};

type Params = Map<String, Value>;

/// Fills a text. Where there are parameters, an unknown name is a mistake; with none, braces are just text.
pub(super) fn fill(text: &str, params: &Params) -> Result<String> {
    if !params.is_empty()
        && let Some(name) = placeholders(text).into_iter().find(|name| lookup(name, params).is_none())
    {
        let problem = Problem::new(format!("there is no parameter or column `{name}`"));
        return Err(problem.suggest(name, params.keys().map(String::as_str)));
    }
    Ok(fill_known(text, params))
}

/// Fills the names that are known, and leaves the others.
pub(super) fn fill_known(text: &str, params: &Params) -> String {
    replace_placeholders(text, |name| lookup(name, params).map(as_text))
}

/// Fills every string in a JSON value. A string that is one placeholder takes the parameter's own type.
pub(super) fn fill_json(value: &mut Value, params: &Params) -> Result<()> {
    match value {
        Value::String(text) => {
            let whole = text.strip_prefix("{{").and_then(|rest| rest.strip_suffix("}}"));
            *value = match whole.and_then(|name| lookup(name.trim(), params)) {
                Some(param) => param.clone(),
                None => fill(text, params)?.into(),
            };
        }
        Value::Array(items) => {
            for item in items {
                fill_json(item, params)?;
            }
        }
        Value::Object(fields) => {
            for field in fields.values_mut() {
                fill_json(field, params)?;
            }
        }
        _ => {}
    }
    Ok(())
}

pub(super) fn lookup<'a>(name: &str, params: &'a Params) -> Option<&'a Value> {
    let loosely = || params.iter().find(|(key, _)| crate::util::table::same_name(key, name)).map(|(_, value)| value);
    params.get(name).or_else(loosely)
}

pub(super) fn as_text(value: &Value) -> String {
    if value.is_null() { String::new() } else { crate::util::words::plain(value) }
}

/// The name in each `{{ name }}` of a text.
pub fn placeholders(text: &str) -> Vec<&str> {
    text.split("{{").skip(1).filter_map(name_and_rest).map(|(name, _)| name).collect()
}

/// Replaces each `{{ name }}` for which there is a replacement.
pub(super) fn replace_placeholders(text: &str, replacement: impl Fn(&str) -> Option<String>) -> String {
    let mut pieces = text.split("{{");
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match name_and_rest(piece).and_then(|(name, rest)| Some((replacement(name)?, rest))) {
            Some((value, rest)) => filled.extend([&value, rest]),
            None => filled.extend(["{{", piece]),
        }
    }
    filled
}

/// Splits what follows a `{{`, if it is a placeholder.
fn name_and_rest(piece: &str) -> Option<(&str, &str)> {
    let (name, rest) = piece.split_once("}}")?;
    let name = name.trim();
    let is_name = !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_- ".contains(c));
    is_name.then_some((name, rest))
}
