//! Counts the blocks of messages into the context.

use std::sync::Arc;

use serde_json::Value;

use super::context::{Context, chain};
use super::preamble::Preamble;
use super::request::PromptBlock;
use crate::cost::tokens;

/// Stands for output that the simulator bills without inventing its words. Later passes read it at that size.
pub(super) fn stand_in(tokens: u64) -> String {
    format!("[simulated: {tokens} tokens]")
}

fn stand_in_size(part: &PromptBlock) -> Option<u64> {
    let text = part.signature.as_ref().or(part.text.as_ref())?;
    text.strip_prefix("[simulated: ")?.strip_suffix(" tokens]")?.parse::<u32>().ok().map(u64::from)
}

impl Context {
    /// Adds a block of a message, and gives the block's own tokens.
    pub fn add(&mut self, preamble: &Preamble, role: &str, part: &PromptBlock, parallel: bool) -> u64 {
        const MOST_BLOCKS: usize = 1 << 20;
        let digest = part.digest();
        let count = || tokens::block(preamble.tokenizer, &part.value(), parallel);
        let counted = || {
            preamble.counts.get(
                chain(digest, preamble.tokenizer as u128 * 2 + u128::from(parallel)),
                MOST_BLOCKS,
                count,
            )
        };
        let own = stand_in_size(part).unwrap_or_else(counted);
        let mut size = own;
        if role != self.role {
            size += tokens::message_framing(preamble.tokenizer);
            role.clone_into(&mut self.role);
        }
        for name in references(part) {
            if let Some(tool) = preamble.tools.get(&name).filter(|tool| tool.deferred)
                && Arc::make_mut(&mut self.loaded).insert(name)
            {
                size += tool.tokens(preamble.tokenizer);
            }
        }
        self.extend(&part.kind, digest, size, part.cache_control);
        own
    }
}

/// The tools that a search found.
pub(super) fn references(part: &PromptBlock) -> Vec<String> {
    if part.kind != "tool_search_tool_result" {
        return Vec::new();
    }
    let name = |reference: &Value| reference["tool_name"].as_str().map(str::to_owned);
    part.value()["content"]["tool_references"].as_array().into_iter().flatten().filter_map(name).collect()
}
