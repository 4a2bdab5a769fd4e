//! What is wrong with a tool's input schema, by the providers' rules.

use std::collections::HashMap;

use jsonschema::{Draft, Validator};
use serde_json::Value;

use crate::util::files::clip;

/// A reason for a 400: which field of the definition, what is wrong with it, and the fix.
pub struct SchemaFault {
    pub field: &'static str,
    pub what: String,
    pub fix: &'static str,
}

/// Compiles a schema, if it is valid and refers to no other document.
///
/// The library's builder has an offline mode, but it is generic, and would be compiled again in this crate. The plain
/// function fetches documents if some other crate of a user's build turns that feature on, so it gets no such schema.
pub fn validator(schema: &Value) -> Option<Validator> {
    let mut references = ["$ref", "$dynamicRef", "$recursiveRef"].iter().flat_map(|key| strings_at(key, schema));
    let ids = strings_at("$id", schema);
    let is_inside = |document: &str| ids.iter().any(|id| id.ends_with(document)) || document.is_empty();
    let is_whole = references.all(|target| target.split('#').next().is_some_and(is_inside))
        && strings_at("$schema", schema).into_iter().all(|uri| Draft::from_schema_uri(uri) != Draft::Unknown);
    if is_whole { jsonschema::validator_for(schema).ok() } else { None }
}

/// The strings that stand under this key, at any depth.
fn strings_at<'a>(key: &str, value: &'a Value) -> Vec<&'a str> {
    let (mut unseen, mut found) = (vec![value], Vec::new());
    while let Some(value) = unseen.pop() {
        found.extend(value[key].as_str());
        unseen.extend(value.as_array().into_iter().flatten());
        unseen.extend(value.as_object().into_iter().flat_map(|fields| fields.values()));
    }
    found
}

/// The first fault that every provider would find.
pub fn fault(schema: &Value) -> Option<SchemaFault> {
    let found = |what: String, fix| Some(SchemaFault { field: "input_schema", what, fix });
    if schema["type"] != "object" {
        return found("does not describe an object".to_owned(), "set its `type` to `object`");
    }
    if let Some(keyword) = ["oneOf", "anyOf", "allOf"].iter().find(|keyword| schema.get(keyword).is_some()) {
        let fix = "list every argument under `properties`, and say in the description which go together";
        return found(format!("has `{keyword}` at its root"), fix);
    }
    if let Err(error) = jsonschema::draft202012::meta::validate(schema) {
        let what = format!("is not valid JSON Schema 2020-12 at {} ({})", error.instance_path(), brief(&error));
        let fix = "correct that keyword; older drafts write `required`, `items` and `exclusiveMinimum` otherwise";
        return found(what, fix);
    }
    None
}

pub fn argument_name_fault(schema: &Value) -> Option<SchemaFault> {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte);
    let mut names = schema["properties"].as_object()?.keys();
    let name = names.find(|name| !(1..=64).contains(&name.len()) || !name.bytes().all(is_allowed))?;
    let what = format!("has an argument named `{}`", clip(name, 80));
    Some(SchemaFault { field: "input_schema", what, fix: "rename it with 1 to 64 letters, digits, `_`, `.` or `-`" })
}

pub fn example_fault(schema: &Value, examples: &Value) -> Option<SchemaFault> {
    let examples = examples.as_array().filter(|examples| !examples.is_empty())?;
    let validator = validator(schema)?;
    let (index, error) = examples.iter().enumerate().find_map(|(i, one)| Some((i, validator.validate(one).err()?)))?;
    let what = format!("does not allow its own input example {} ({})", index + 1, brief(&error));
    Some(SchemaFault { field: "input_examples", what, fix: "correct the example, or remove it" })
}

/// The first fault that only a strict tool has. Some models do not allow `nullable` there.
pub fn strict_fault(schema: &Value, allows_nullable: bool) -> Option<SchemaFault> {
    let found = |what: &str, fix| Some(SchemaFault { field: "strict", what: what.to_owned(), fix });
    for part in parts(schema) {
        let is_object =
            part["type"] == "object" || part["type"].as_array().is_some_and(|types| types.contains(&"object".into()));
        if is_object && part["additionalProperties"] != false {
            let fix = "add that to each object in the schema, or remove `strict`";
            return found("is strict, and has an object without `additionalProperties: false`", fix);
        }
        if !allows_nullable && part.get("nullable").is_some() {
            let fix = "write `type: [string, \"null\"]`, say, or remove `strict`";
            return found("is strict, and uses `nullable`", fix);
        }
    }
    None
}

/// A schema, and every schema within it.
pub fn parts(schema: &Value) -> Vec<&Value> {
    let (mut unseen, mut all) = (vec![schema], Vec::new());
    while let Some(part) = unseen.pop() {
        all.push(part);
        for keyword in ["properties", "$defs", "definitions"] {
            unseen.extend(part[keyword].as_object().into_iter().flat_map(|named| named.values()));
        }
        for keyword in ["anyOf", "allOf", "oneOf", "prefixItems"] {
            unseen.extend(part[keyword].as_array().into_iter().flatten());
        }
        unseen.extend(part.get("items"));
    }
    all
}

fn brief(error: &jsonschema::ValidationError) -> String {
    clip(&error.to_string(), 120)
}

/// Whether some chain of `$ref`s leads back to where it began.
pub fn has_cycle(schema: &Value) -> bool {
    // Depth first, on a stack of our own: the second visit to a pointer closes it.
    let (mut is_open, mut stack) = (HashMap::new(), vec![("", false)]);
    while let Some((pointer, leaving)) = stack.pop() {
        match is_open.get(pointer) {
            Some(true) if !leaving => return true,
            Some(_) => _ = is_open.insert(pointer, false),
            None => {
                is_open.insert(pointer, true);
                stack.push((pointer, true));
                let targets = strings_at("$ref", schema.pointer(pointer).unwrap_or(&Value::Null));
                stack.extend(targets.into_iter().filter_map(|target| Some((target.strip_prefix('#')?, false))));
            }
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{has_cycle, validator};

    #[test]
    fn only_a_schema_that_needs_no_other_document_is_compiled() {
        let with = |keyword: &str, target: &str| {
            validator(&json!({ "items": { keyword: target }, "$defs": { "id": { "type": "integer" } } }))
        };
        assert!(!with("$ref", "#/$defs/id").unwrap().is_valid(&json!(["seven"])));
        assert!(with("$schema", "http://json-schema.org/draft-07/schema#").is_some());
        assert!(with("$ref", "other.json").is_none() && with("$schema", "urn:own-dialect").is_none());
    }

    #[test]
    fn a_definition_used_twice_is_no_cycle() {
        let with = |leaf| {
            let pair = json!({ "items": [{ "$ref": "#/$defs/leaf" }, { "$ref": "#/$defs/leaf" }] });
            json!({ "properties": { "a": { "$ref": "#/$defs/pair" } }, "$defs": { "pair": pair, "leaf": leaf } })
        };
        assert!(!has_cycle(&with(json!({ "type": "string" }))));
        assert!(has_cycle(&with(json!({ "$ref": "#/$defs/pair" }))));
        assert!(has_cycle(&with(json!({ "$ref": "#" }))));
    }
}
