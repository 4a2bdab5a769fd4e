//! What a model is told about tools.

use serde_json::{Value, json};

use super::mcp::OUTPUT_SCHEMA;
use crate::scenario::{Definition, SCRIPT_TOOL, Tool};
use crate::tools::sandbox::{DIALECT, function_names};

/// The definition of the tool through which a self-hosted arm calls these tools.
pub fn script_tool(tools: &[&Tool]) -> Definition {
    let mut description = format!(
        "Runs a Python script and returns what it prints. Variables are kept from one script to the next. {DIALECT}\n\n\
         Each function below takes one dict of arguments and returns a string, which is an error message if the call \
         failed. Await them at the top level, and use asyncio.gather to make several calls at once."
    );
    let names: Vec<&str> = tools.iter().map(|tool| tool.definition.name.as_str()).collect();
    for (Tool { definition, .. }, function) in tools.iter().zip(function_names(&names)) {
        description += &format!("\n\nasync def {function}(arguments: dict) -> str\n");
        if !definition.description.is_empty() {
            description.extend([definition.description.trim_end(), "\n"]);
        }
        description += &format!("Schema of the arguments: {}", definition.input_schema);
        if let Some(examples) = &definition.input_examples {
            description += &format!("\nExamples: {examples}");
        }
    }
    let schema = json!({"type": "object", "properties": {"code": {"type": "string"}}, "required": ["code"]});
    Definition::new(SCRIPT_TOOL, description, schema)
}

/// Whether a tool's description spells out its output, unless the scenario says otherwise.
pub fn output_documented(tool: &Tool) -> bool {
    tool.options.output_documented.unwrap_or_else(|| spells_out_output(&tool.definition.description))
}

/// Whether a script could parse the output unseen: after a word about output come its keys, or a simple shape.
pub fn spells_out_output(description: &str) -> bool {
    const OUTPUT_WORDS: [&str; 8] = ["json", "return", "output", "result", "respon", "yield", "gives", "->"];
    let (prose, schema) = description.split_once(OUTPUT_SCHEMA).unwrap_or((description, ""));
    let prose = prose.to_lowercase();
    let start = OUTPUT_WORDS.iter().filter_map(|word| prose.find(word)).min();
    // What a docstring says of its arguments lists keys too.
    let output = start.map_or("", |start| {
        let section = prose.rfind("returns:").unwrap_or(start);
        ["args:", "arguments:", "parameters:", "params:"]
            .iter()
            .fold(&prose[section..], |text, heading| text.split(heading).next().unwrap_or(text))
    });
    describes_structure(schema) || has_keys_in_braces(output) || lists_keys(output) || names_a_simple_shape(output)
}

/// A schema of one string says nothing about what is in the string.
fn describes_structure(schema: &str) -> bool {
    let schema = serde_json::Deserializer::from_str(schema).into_iter::<Value>().next().and_then(Result::ok);
    let Some(schema) = schema else { return false };
    match schema["properties"].as_object() {
        Some(properties) => properties.len() > 1 || properties.values().any(|only| only["type"] != "string"),
        None => schema.get("items").is_some() || schema.get("$ref").is_some(),
    }
}

fn is_key(word: &str) -> bool {
    let word = word.trim().trim_matches(['"', '\'', '`', '*', '?']);
    word.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && word.chars().all(|c| c.is_alphanumeric() || "_.".contains(c))
}

/// As in `{date, amount}` or `{"id": 1}`. In `/users/{id}` the braces are a placeholder.
fn has_keys_in_braces(text: &str) -> bool {
    text.match_indices('{').any(|(at, _)| {
        let first = text[at + 1..].split([',', ':', '{', '}', '(']).next().unwrap_or_default();
        is_key(first) && !text[..at].ends_with(['/', '$', '{', '='])
    })
}

/// As in "with the keys id and name", two names in backticks, or two lines like "- id: the order".
fn lists_keys(text: &str) -> bool {
    let announced =
        ["keys", "fields", "columns", "properties"].iter().filter_map(|word| text.split_once(word)).any(|(_, rest)| {
            let items: Vec<&str> =
                rest.trim_start_matches([':', ' ']).trim_start_matches("are ").split([',', '(']).collect();
            let first = items[0].split(" and ").next().unwrap_or_default();
            is_key(first) && (items.len() > 1 || first != items[0])
        });
    let quoted = text.split('`').skip(1).step_by(2).filter(|word| is_key(word)).count();
    let is_item = |line: &&str| {
        line.trim_start_matches([' ', '\t', '-', '*']).split_once([':', '(']).is_some_and(|(key, _)| is_key(key))
    };
    announced || quoted > 1 || text.lines().skip(1).filter(is_item).count() > 1
}

/// An output with no keys to spell out, as in "a JSON list of strings".
fn names_a_simple_shape(text: &str) -> bool {
    const SHAPES: [&str; 15] = [
        "list of strings",
        "array of strings",
        "list of numbers",
        "array of numbers",
        "list of integers",
        "array of integers",
        "an integer",
        "as a number",
        "a single number",
        "a boolean",
        "true or false",
        "json number",
        "json boolean",
        "returns a number.",
        "plain text",
    ];
    SHAPES.iter().any(|shape| text.contains(shape))
}

#[cfg(test)]
mod tests {
    use super::spells_out_output;

    #[test]
    fn keys_or_a_schema_document_an_output_and_prose_does_not() {
        let documented = [
            "One employee's expenses. Returns a JSON list of {date, amount}.",
            "Stock of a bin, as JSON: {\"bin\": \"A1\", \"units\": 0}",
            "Returns an object with the keys id and total.",
            "Returns CSV with columns: day, visits",
            "The response has `status` and `eta`.",
            "Finds staff.\nArgs:\n  team: its name\nReturns:\n  JSON objects with:\n  - id: the staff id\n  - level (str)",
            "Returns a JSON array of strings.",
            "Returns a JSON number.",
            "Returns plain text.",
            "Weather.\n\nOutput schema: {\"properties\":{\"celsius\":{\"type\":\"number\"}}}\nThe result may be",
        ];
        let undocumented = [
            "",
            "Returns the document's comments, with their authors and replies.",
            "Returns a JSON string of the matching orders.",
            "Returns the record at /users/{id}.",
            "Takes {id, name} and returns the user.",
            "Returns the matches.\nArgs:\n  query: the words\n  limit: how many",
            "Returns all the fields of an order, if it exists.",
            "Reads a file.\n\nOutput schema: {\"properties\":{\"content\":{\"type\":\"string\"}}}",
        ];
        for text in documented.iter() {
            assert!(spells_out_output(text), "{text}");
        }
        for text in undocumented.iter() {
            assert!(!spells_out_output(text), "{text}");
        }
    }
}
