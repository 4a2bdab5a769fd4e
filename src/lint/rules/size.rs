//! Prefixes that are too long to send on every pass, or too short to cache.

use serde_json::{Value, json};

use super::arm::ArmRequest;
use crate::cost::tokens;
use crate::lint::finding::Findings;
use crate::scenario::Cache;

const MOST_DEFINITION_TOKENS: u64 = 10_000;

/// `count` asks for tokens to be counted. Otherwise bytes stand in for them wherever they can.
pub(super) fn check(sent: &ArmRequest, count: bool, found: &mut Findings) {
    let tokenizer = sent.book.tokenizer(&sent.arm.model);
    let mut request = sent.request.to_value();
    let offered = request["tools"].as_array().into_iter().flatten();
    let loaded: Vec<&Value> = offered.filter(|tool| tool["defer_loading"] != true).collect();
    let bytes = loaded.iter().map(|tool| tool.to_string().len() as u64).sum::<u64>();
    let from_bytes = |bytes: u64| (bytes as f64 / tokens::bytes_per_token(tokenizer)) as u64;

    // A token of a definition is between two and six bytes.
    let is_near = (bytes / 6..=bytes / 2).contains(&MOST_DEFINITION_TOKENS);
    let definitions = if count || is_near {
        loaded.iter().map(|tool| tokens::definition(tokenizer, tool, false)).sum()
    } else {
        from_bytes(bytes)
    };
    if definitions > MOST_DEFINITION_TOKENS && sent.scenario.arms.iter().all(|arm| arm.tool_search.is_none()) {
        let message = format!(
            "the tool definitions add over {MOST_DEFINITION_TOKENS} tokens to every pass, and no arm has tool search"
        );
        let fix = "add an arm such as `search: { mode: direct, tool_search: bm25 }`";
        found.warn("large-definitions", "tools", message, fix);
    }

    let Some(least) = sent.model.min_cache_prefix.filter(|_| sent.arm.cache != Cache::None) else { return };
    // A warm arm shares what comes before the messages. A cold one first caches its opening prompt.
    let prompts =
        sent.scenario.tasks.iter().filter_map(|task| task.turns.first()).filter(|_| sent.arm.cache == Cache::Cold);
    let prompt = prompts.max_by_key(|prompt| prompt.len()).map_or("", String::as_str);
    let prefix = if count {
        request["messages"] = json!([{ "role": "user", "content": prompt }]);
        tokens::request(sent.book, &request)
    } else {
        // Twice the usual tokens for its bytes, so that a prefix is never called short on a guess.
        let text = sent.scenario.system.as_deref().unwrap_or_default().len() + prompt.len();
        tokens::hidden(sent.book, &request) + 2 * from_bytes(bytes + text as u64)
    };
    if prefix < least {
        let message = format!(
            "arm `{}` opens with fewer than the {least} tokens that {} needs to cache a prefix, so that part is paid in full",
            sent.arm.name, sent.arm.model
        );
        let fix = "use the real system prompt and tools if production's are longer, or set `cache: none`";
        found.warn("short-prefix", &sent.setting_key("model"), message, fix);
    }
}
