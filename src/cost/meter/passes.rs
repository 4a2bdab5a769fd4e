//! How many times the model ran for one response. The API does not say, so this is derived.

use super::Tokens;
use crate::api::Message;

/// The number of iterations if the usage lists them, none if no token was used, and otherwise the
/// number of runs of blocks between tool results. What a script called is not the model's doing.
pub fn count_passes(response: &Message) -> u32 {
    if let Some(iterations) = response.usage.iterations.as_ref().filter(|iterations| !iterations.is_empty()) {
        return iterations.len() as u32;
    }
    if Tokens::of(&response.usage) == Tokens::default() {
        return 0;
    }
    let mut nested_calls = std::collections::HashSet::new();
    let (mut runs, mut in_run) = (0, false);
    for block in &response.content {
        if block.script().is_some() {
            nested_calls.insert(block.id());
        } else if !block.tool_use_id().is_some_and(|call| nested_calls.contains(call)) {
            runs += u32::from(!in_run && !block.is_result());
            in_run = !block.is_result();
        }
    }
    runs.max(1)
}
