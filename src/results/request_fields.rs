//! How an arm's requests were made, which a reader needs in order to make the same ones.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::api::Settings;

/// An arm's request, without its prompts and tools.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RequestFields {
    /// The top-level fields.
    pub fields: Map<String, Value>,
    /// The `cache_control` that ends the prefix which all tasks share: on the system prompt, or else on the last tool.
    pub prefix_marker: Option<Value>,
    /// The values of the `anthropic-beta` header.
    pub betas: Vec<String>,
}

impl RequestFields {
    pub(crate) fn of(settings: &Settings, more_betas: &[String]) -> Self {
        let blocks = settings.system.iter().filter_map(Value::as_array).flatten();
        let on_system = blocks.filter_map(|block| block.get("cache_control"));
        let on_tools = settings.tools.iter().filter_map(|tool| tool.cache_control.as_ref());
        let mut rest = Settings { system: None, tools: Vec::new(), stream: None, ..settings.clone() };
        // It names the user of one conversation.
        rest.other.shift_remove("metadata");
        Self {
            fields: rest.to_value().as_object().cloned().unwrap_or_default(),
            prefix_marker: on_tools.chain(on_system).next_back().cloned(),
            betas: settings.betas().into_iter().map(str::to_owned).chain(more_betas.iter().cloned()).collect(),
        }
    }
}
