//! Keeps YAML from changing text on its way into a prompt.

use serde_json::{Map, Value};

use super::spec::ScenarioSpec;
use super::values::TextOrFile;
use crate::util::problem::Result;
use crate::util::yaml::Document;

/// The keys whose values a model reads, or an answer is compared with.
const TEXT_KEYS: [&str; 8] = ["prompt", "system", "description", "text", "stub", "answer", "contains", "not_contains"];

/// Gives back the spelling of a text that YAML read as a number, such as `1.10`, and refuses one that a `#` has cut.
/// Returns the parameters as they go into a text.
pub(super) fn restore(spec: &mut ScenarioSpec, document: &Document) -> Result<Map<String, Value>> {
    let mut spelled = spec.params.clone();
    for scalar in document.unquoted_scalars() {
        let param = scalar.key.strip_prefix("params.");
        let field = scalar.key.rsplit('.').next().and_then(|last| last.split('[').next()).unwrap_or_default();
        let is_text = match param {
            Some(name) => spec.params.get(name).is_some_and(Value::is_string),
            None => {
                let is_named_text = scalar.key.contains(".params.") || scalar.key.starts_with("agent.stubs.");
                TEXT_KEYS.contains(&field) || (is_named_text && scalar.text.parse::<f64>().is_err())
            }
        };
        // A comment has a space after its `#`, and an order number or a hashtag has none.
        if let Some(cut) = scalar.rest_of_line.trim().strip_prefix('#')
            && cut.starts_with(|first: char| !first.is_whitespace())
            && is_text
        {
            let message = format!("YAML reads `#{cut}` as a comment, so the text would end before it");
            let help = "put the whole text in quotes; if it is a comment, put a space after the `#`";
            return Err(document.problem(&scalar.key, message).help(help));
        }
        if let Some(value) = param.and_then(|name| spelled.get_mut(name)).filter(|value| !value.is_null()) {
            *value = scalar.text.into();
        } else if let ("system", Some(TextOrFile::Text(text))) = (scalar.key.as_str(), &mut spec.system) {
            *text = scalar.text;
        }
    }
    Ok(spelled)
}
