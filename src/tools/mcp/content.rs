//! From MCP's types to what a model reads.

use rmcp::model::{CallToolResult, ContentBlock, ResourceContents, Tool};
use serde_json::Value;

use crate::scenario::Definition;

/// What introduces a server's output schema in a description.
pub const OUTPUT_SCHEMA: &str = "Output schema: ";

/// Stands for an image or a sound beside some text.
const LEFT_OUT: &str = "[binary content left out]";

/// A tool as its server lists it.
#[derive(Clone, Debug)]
pub struct ListedTool {
    pub definition: Definition,
    /// The server's own claim that the tool changes nothing, which callcost never acts on.
    pub read_only_hint: bool,
}

pub(super) fn listed(tool: &Tool) -> ListedTool {
    // MCP allows dots, slashes and longer names than the API does.
    let name: String =
        tool.name.chars().map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' }).take(64).collect();
    let mut description = tool.description.as_deref().unwrap_or_default().to_owned();
    if let Some(schema) = &tool.output_schema {
        let mut schema = (**schema).clone();
        schema.shift_remove("$schema");
        description = format!("{}\n\n{OUTPUT_SCHEMA}{}", description.trim_end(), crate::api::raw(&schema))
            .trim_start()
            .to_owned();
        // Such a schema has to be an object, so servers wrap a lone value there, and leave it bare in their text.
        let properties = schema.get("properties").and_then(Value::as_object);
        if let Some((name, only)) = properties.filter(|all| all.len() == 1).and_then(|all| all.iter().next()) {
            let or_items = if only["type"] == "array" { ", or its items one after another" } else { "" };
            description += &format!("\nThe result may be the value of `{name}` alone{or_items}.");
        }
    }
    let mut input_schema = (*tool.input_schema).clone();
    input_schema.entry("type").or_insert("object".into());
    let read_only_hint = tool.annotations.as_ref().is_some_and(|hints| hints.read_only_hint == Some(true));
    ListedTool { definition: Definition::new(name, description, input_schema.into()), read_only_hint }
}

/// The tool's own text, without its envelope, which would be escaped a second time and paid for.
pub(super) fn text_of(result: CallToolResult, has_output_schema: bool) -> Result<String, String> {
    let texts: Vec<Option<String>> = result.content.into_iter().map(text_in).collect();
    if !texts.is_empty() && texts.iter().all(Option::is_none) && result.structured_content.is_none() {
        return Err("the tool returned an image or other binary content, and only text can be passed on".to_owned());
    }
    let is_error = result.is_error == Some(true);
    let mut parts: Vec<String> = texts.into_iter().map(|text| text.unwrap_or_else(|| LEFT_OUT.to_owned())).collect();
    // The text may be a mere summary of the data.
    if let Some(data) = result.structured_content.filter(|data| !spell_out(&parts, data)) {
        // A script parses the result as the output schema promised.
        if has_output_schema && !is_error {
            parts.clear();
        }
        parts.push(data.to_string());
    }
    if is_error { Err(parts.join("\n")) } else { Ok(parts.join("\n")) }
}

fn text_in(block: ContentBlock) -> Option<String> {
    match block {
        ContentBlock::Text(block) => Some(block.text),
        ContentBlock::ResourceLink(link) => Some(link.uri),
        ContentBlock::Resource(embedded) => match embedded.resource {
            ResourceContents::TextResourceContents { text, .. } => Some(text),
            _ => None,
        },
        _ => None,
    }
}

/// Whether the parts of a text are this data, or the only value in it, or that value's items.
fn spell_out(parts: &[String], data: &Value) -> bool {
    let is = |text: &String, value: &Value| {
        value.as_str() == Some(text) || crate::util::json::parse::<Value>(text).is_ok_and(|parsed| parsed == *value)
    };
    let only = data.as_object().filter(|fields| fields.len() == 1).and_then(|fields| fields.values().next());
    match (parts, only) {
        ([], _) => false,
        ([text], _) if is(text, data) => true,
        ([text], Some(only)) if is(text, only) => true,
        (_, Some(Value::Array(items))) => {
            items.len() == parts.len() && parts.iter().zip(items).all(|(text, item)| is(text, item))
        }
        _ => false,
    }
}
