//! Fills `{{ name }}` from parameters.

use serde_json::{Map, Value};

use crate::util::problem::{Problem, Result};

type Params = Map<String, Value>;

/// Fills a text. Where there are parameters, an unknown name is a slip; with none, braces are just text.
pub(super) fn fill(text: &str, params: &Params) -> Result<String> {
    let mut unknown = None;
    let filled = substitute(text, params, |name| unknown = Some(name.to_owned()));
    match unknown.filter(|_| !params.is_empty()) {
        None => Ok(filled),
        Some(name) => {
            let problem = Problem::new(format!("there is no parameter or column `{name}`"));
            Err(problem.suggest(&name, params.keys().map(String::as_str)))
        }
    }
}

/// Fills the names that are known, and leaves the others.
pub(super) fn fill_known(text: &str, params: &Params) -> String {
    substitute(text, params, |_| {})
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
            Ok(())
        }
        Value::Array(items) => {
            for item in items {
                fill_json(item, params)?;
            }
            Ok(())
        }
        Value::Object(fields) => {
            for field in fields.values_mut() {
                fill_json(field, params)?;
            }
            Ok(())
        }
        _ => Ok(()),
    }
}

pub(super) fn lookup<'a>(name: &str, params: &'a Params) -> Option<&'a Value> {
    let loosely = || params.iter().find(|(key, _)| crate::util::table::same_name(key, name)).map(|(_, value)| value);
    params.get(name).or_else(loosely)
}

pub(super) fn as_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

fn substitute(text: &str, params: &Params, mut on_unknown: impl FnMut(&str)) -> String {
    let is_name = |name: &&str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_- ".contains(c));
    let mut pieces = text.split("{{");
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (name, rest) = piece.split_once("}}").unwrap_or_default();
        let name = Some(name.trim()).filter(is_name);
        match name.and_then(|name| lookup(name, params)) {
            Some(value) => filled.extend([&as_text(value), rest]),
            None => {
                name.map(&mut on_unknown);
                filled.extend(["{{", piece]);
            }
        }
    }
    filled
}
