//! Counts the blocks of real messages into the context.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::Value;

use super::request::PromptBlock;
use crate::simulator::engine::context::{Context, Kind, Role};
use crate::simulator::engine::preamble::Preamble;

/// Stands for output that the simulator bills without inventing its words. Later passes read it at that size.
pub(super) fn placeholder(tokens: u64) -> String {
    format!("[simulated: {tokens} tokens]")
}

fn placeholder_size(block: &PromptBlock) -> Option<u64> {
    let text = block.signature.as_ref().or(block.text.as_ref())?;
    text.strip_prefix("[simulated: ")?.strip_suffix(" tokens]")?.parse::<u32>().ok().map(u64::from)
}

/// A block's own tokens. `parallel` if its message has several calls or results.
pub(super) fn tokens(preamble: &Preamble, block: &PromptBlock, parallel: bool) -> u64 {
    placeholder_size(block).unwrap_or_else(|| preamble.counter.block(block.digest(), parallel, || block.value()))
}

/// The messages so far, as the model reads them.
#[derive(Clone, Debug)]
pub(super) struct Messages {
    pub context: Context,
    /// The deferred tools that a search has loaded.
    loaded: Arc<HashSet<String>>,
}

impl Messages {
    pub fn new(preamble: &Preamble) -> Self {
        Self { context: preamble.prefix.clone(), loaded: Arc::default() }
    }

    pub fn add(&mut self, preamble: &Preamble, role: Role, block: &PromptBlock, parallel: bool) {
        let mut size = tokens(preamble, block, parallel);
        for name in references(block) {
            if preamble.tool(&name).is_some_and(|tool| tool.is_deferred()) && !self.loaded.contains(&name) {
                size += preamble.definition_tokens(&name).unwrap_or(0);
                Arc::make_mut(&mut self.loaded).insert(name);
            }
        }
        let kind = match block.kind.as_str() {
            "tool_use" => Kind::Call,
            "tool_result" => Kind::Result,
            _ => Kind::Other,
        };
        self.context.say(role, kind, block.digest(), size);
        self.context.mark_end(block.cache_control.map(|marker| marker.ttl));
    }
}

/// The tools that a search found.
pub(super) fn references(block: &PromptBlock) -> Vec<String> {
    if block.kind != "tool_search_tool_result" {
        return Vec::new();
    }
    let name = |reference: &Value| reference["tool_name"].as_str().map(str::to_owned);
    block.value()["content"]["tool_references"].as_array().into_iter().flatten().filter_map(name).collect()
}
