//! Finds the JSON in an answer, and compares JSON values.

use serde_json::Value;

use super::Failure;
use crate::privacy::redact::stand_in_by_context;
use crate::util::table::number;

/// How closely a value must fit the expected one.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fit {
    Equal,
    /// Objects may have more fields, and lists more items, in any order.
    Subset,
    /// Objects may have more fields, and 7 is `"7"`, as it is to a tool.
    Arguments,
}

pub(super) fn check(expected: &Value, fit: Fit, answer: &str) -> Result<(), Failure> {
    let found = if expected.is_object() || expected.is_array() { containers(answer) } else { scalars(answer) };
    if found.iter().any(|actual| fits(expected, actual, fit)) {
        return Ok(());
    }
    let (key, bound) = if fit == Fit::Equal { ("json", "") } else { ("json_subset", "at least ") };
    let (cause, came) = match found.iter().map(Value::to_string).max_by_key(String::len) {
        Some(longest) => ("the JSON in the answer differs", longest),
        None => ("the answer holds no such JSON", answer.to_owned()),
    };
    Err(Failure::new(&format!("`{key}`: {cause}"), &format!("{bound}{expected}"), &came))
}

/// The outermost objects and lists, wherever they stand.
fn containers(answer: &str) -> Vec<Value> {
    let (mut found, mut rest) = (Vec::new(), answer);
    while let Some(start) = rest.find(['{', '[']) {
        let mut values = serde_json::Deserializer::from_str(&rest[start..]).into_iter();
        let value = values.next().and_then(Result::ok);
        rest = &rest[start + if value.is_some() { values.byte_offset() } else { 1 }..];
        found.extend(value);
    }
    found
}

/// The values that have a line or a code span to themselves.
fn scalars(answer: &str) -> Vec<Value> {
    answer.split(['\n', '`']).filter_map(|part| serde_json::from_str(part).ok()).collect()
}

pub(super) fn fits(expected: &Value, actual: &Value, fit: Fit) -> bool {
    let plain = |text: &str| number::from_json(text).map(String::from);
    match (expected, actual) {
        (Value::Object(expected), Value::Object(actual)) => {
            (fit != Fit::Equal || expected.len() == actual.len())
                && expected.iter().all(|(key, value)| actual.get(key).is_some_and(|other| fits(value, other, fit)))
        }
        (Value::Array(expected), Value::Array(actual)) if fit == Fit::Subset => {
            let mut owners = vec![None; actual.len()];
            (0..expected.len()).all(|item| assign(item, expected, actual, &mut owners, &mut vec![false; actual.len()]))
        }
        (Value::Array(expected), Value::Array(actual)) => {
            expected.len() == actual.len() && expected.iter().zip(actual).all(|(value, other)| fits(value, other, fit))
        }
        _ if stands_for(actual, expected) => true,
        (Value::Number(a), Value::Number(b)) => a == b || plain(&a.to_string()) == plain(&b.to_string()),
        (Value::Number(number), Value::String(text)) | (Value::String(text), Value::Number(number)) => {
            fit == Fit::Arguments && plain(&number.to_string()) == plain(text)
        }
        _ => expected == actual,
    }
}

fn stands_for(actual: &Value, expected: &Value) -> bool {
    let text = |value: &Value| value.as_str().map(str::to_owned).or_else(|| value.as_number().map(ToString::to_string));
    text(expected).is_some_and(|value| text(actual) == Some(stand_in_by_context(&value)))
}

/// Gives an expected item an actual one of its own, and moves an earlier item on if it took the only one that fits.
fn assign(item: usize, expected: &[Value], actual: &[Value], owners: &mut [Option<usize>], tried: &mut [bool]) -> bool {
    let suits = |index: usize| fits(&expected[item], &actual[index], Fit::Subset);
    let free = (0..actual.len()).find(|&index| owners[index].is_none() && suits(index));
    if let Some(index) = free {
        owners[index] = Some(item);
        return true;
    }
    for index in 0..actual.len() {
        let Some(owner) = owners[index].filter(|_| !tried[index] && suits(index)) else { continue };
        tried[index] = true;
        if assign(owner, expected, actual, owners, tried) {
            owners[index] = Some(item);
            return true;
        }
    }
    false
}
