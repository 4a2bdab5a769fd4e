//! The most that a request could cost, before it is sent.

use rust_decimal::Decimal;

use crate::api::Settings;
use crate::cost::billing;
use crate::cost::catalog::PriceBook;
use crate::cost::meter::{RequestUse, Tokens, planned};
use crate::runner::NextRequest;

/// Dense JSON on the newer tokenizer comes to about this, and prose to three or four.
const BYTES_PER_TOKEN: usize = 2;
/// Above the largest hidden prompt seen, with and without a server tool.
const HIDDEN_TOKENS: (u64, u64) = (6000, 1000);

/// The most that one pass over a prompt of this many tokens costs; `None` if the book lacks a rate for it.
pub(super) fn most_for(book: &PriceBook, settings: &Settings, prompt: u64) -> Option<Decimal> {
    let mut tokens = Tokens { output: settings.max_tokens.unwrap_or(0), ..Tokens::default() };
    match &settings.cache_control {
        Some(marker) if marker["ttl"] == "1h" => (tokens.cache_write_1h, tokens.cache_read) = (prompt, 1),
        Some(_) => (tokens.cache_write_5m, tokens.cache_read) = (prompt, 1),
        None => tokens.input = prompt,
    }
    let searches = settings.tools.iter().filter(|tool| tool.name == "web_search");
    let request = RequestUse {
        // A workspace's default can choose the dearer region without the request saying so.
        us_region: true,
        web_searches: searches.filter_map(|tool| tool.field("max_uses").as_u64()).sum(),
        container: settings.code_tool().map(|_| String::new()),
        ..planned(settings, tokens)
    };
    billing::price(book, &[request]).cost_usd
}

/// The size of a trial's next prompt: the last one that was reported, and a generous guess at what has been added.
pub(super) fn next_prompt(next: &NextRequest) -> u64 {
    let (known, settings_bytes) = match next.known_tokens {
        Some(known) => (known, 0),
        None if next.settings.tools.iter().any(|tool| tool.kind.is_some()) => {
            (HIDDEN_TOKENS.0, next.settings.json().len())
        }
        None => (HIDDEN_TOKENS.1, next.settings.json().len()),
    };
    known.saturating_add(((settings_bytes + next.new_bytes) / BYTES_PER_TOKEN) as u64)
}
