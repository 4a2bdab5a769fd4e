//! The change as code for Anthropic's Python and TypeScript SDKs.

use askama::Template;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::change::RequestChange;
use crate::report::layout::text::printable;

/// The Python SDK refuses a keyword that it does not know, so any other field goes in `extra_body`.
const PYTHON_KEYWORDS: [&str; 6] = ["model", "max_tokens", "tool_choice", "thinking", "output_config", "cache_control"];
const WIDTH: usize = 80;

#[derive(Template)]
#[template(path = "adopt.py.txt")]
struct Python<'a> {
    change: &'a RequestChange,
    fields: Map<String, Value>,
    max_iterations: usize,
}

#[derive(Template)]
#[template(path = "adopt.ts.txt")]
struct TypeScript<'a> {
    change: &'a RequestChange,
    max_iterations: usize,
}

pub fn python(change: &RequestChange, max_iterations: usize) -> String {
    let is_keyword = |(name, _): &(String, Value)| PYTHON_KEYWORDS.contains(&name.as_str());
    let (mut fields, extra): (Map<_, _>, Map<_, _>) = change.fields.clone().into_iter().partition(is_keyword);
    if !extra.is_empty() {
        fields.insert("extra_body".into(), extra.into());
    }
    if !change.betas.is_empty() {
        fields.insert("extra_headers".into(), json!({ "anthropic-beta": change.betas.join(",") }));
    }
    Python { change, fields, max_iterations }.to_string()
}

pub fn typescript(change: &RequestChange, max_iterations: usize) -> String {
    TypeScript { change, max_iterations }.to_string()
}

fn py(value: &impl Serialize) -> String {
    printable(&literal(&json!(value), ["None", "False", "True"], ""))
}

fn ts(value: &impl Serialize) -> String {
    printable(&literal(&json!(value), ["null", "false", "true"], ""))
}

/// JSON with a language's words for null, false and true. What does not fit on a line gets a line an item.
fn literal(value: &Value, words: [&str; 3], indent: &str) -> String {
    let inner = format!("{indent}    ");
    let (open, items, close): (_, Vec<String>, _) = match value {
        Value::Null => return words[0].to_owned(),
        Value::Bool(flag) => return words[1 + usize::from(*flag)].to_owned(),
        Value::Number(_) | Value::String(_) => return value.to_string(),
        Value::Array(items) => ('[', items.iter().map(|item| literal(item, words, &inner)).collect(), ']'),
        Value::Object(fields) => {
            let field = |(name, value)| format!("{}: {}", json!(name), literal(value, words, &inner));
            ('{', fields.iter().map(field).collect(), '}')
        }
    };
    let line = format!("{open}{}{close}", items.join(", "));
    if indent.len() + line.len() <= WIDTH {
        return line;
    }
    format!("{open}\n{inner}{},\n{indent}{close}", items.join(&format!(",\n{inner}")))
}
