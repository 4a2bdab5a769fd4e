//! From MCP's types to what a model reads.

use rmcp::model::{CallToolResult, ContentBlock, ResourceContents, Tool};
use serde_json::Value;

use super::ListedTool;
use crate::scenario::Definition;

/// What introduces a server's output schema in a description.
pub const OUTPUT_SCHEMA: &str = "Output schema: ";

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

/// The tool's own text. Its envelope would be escaped a second time, and paid for.
pub(super) fn text_of(result: CallToolResult) -> Result<String, String> {
    let text = |block| match block {
        ContentBlock::Text(block) => Some(block.text),
        ContentBlock::ResourceLink(link) => Some(link.uri),
        ContentBlock::Resource(embedded) => match embedded.resource {
            ResourceContents::TextResourceContents { text, .. } => Some(text),
            _ => None,
        },
        _ => None,
    };
    let parts: Option<Vec<String>> = result.content.into_iter().map(text).collect();
    let parts = parts.ok_or("the tool returned an image or other binary content, and only text can be passed on")?;
    let text = match result.structured_content {
        Some(structured) if parts.is_empty() => structured.to_string(),
        _ => parts.join("\n"),
    };
    if result.is_error == Some(true) { Err(text) } else { Ok(text) }
}
