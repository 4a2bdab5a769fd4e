//! Token estimates for Claude's tokenizers and OpenAI's. docs/method/tokens.md gives the method and its errors.

pub mod features;
mod media;
mod o200k;
mod parts;
mod prompt;
mod runs;
mod slots;
mod vocabulary;
mod weights;

use serde_json::Value;

pub use parts::Part;
pub use prompt::Prompt;
pub use weights::{Weights, bytes_per_token};

use crate::cost::catalog::{PriceBook, Tokenizer};

fn estimate(tokenizer: Tokenizer, add: impl FnOnce(&mut Prompt)) -> u64 {
    let mut prompt = Prompt::new(Weights::built_in(tokenizer));
    add(&mut prompt);
    prompt.tokens().round() as u64
}

fn tokenizer_of(book: &PriceBook, request: &Value) -> Tokenizer {
    book.tokenizer(request["model"].as_str().unwrap_or_default())
}

/// The tokens of a text.
pub fn text(tokenizer: Tokenizer, text: &str) -> u64 {
    estimate(tokenizer, |prompt| prompt.text(text))
}

/// The tokens of one entry of `tools`. `from_code` if only scripts can call it. A built-in tool is part of [`hidden`].
pub fn definition(tokenizer: Tokenizer, tool: &Value, from_code: bool) -> u64 {
    estimate(tokenizer, |prompt| prompt.definition(tool, from_code))
}

/// The hidden prompt that a request's tools and thinking add to every pass.
pub fn hidden(book: &PriceBook, request: &Value) -> u64 {
    estimate(tokenizer_of(book, request), |prompt| prompt.hidden(book, request))
}

/// The tokens of a content block in a prompt, framing included. `parallel` if its message has several calls or results.
pub fn block(tokenizer: Tokenizer, block: &Value, parallel: bool) -> u64 {
    estimate(tokenizer, |prompt| prompt.block(block, parallel))
}

/// The framing of one message.
pub fn message_framing(tokenizer: Tokenizer) -> u64 {
    estimate(tokenizer, |prompt| prompt.add(Part::Message, 1))
}

/// The prompt of a request's first pass. Calls from code, their results and unfound deferred tools are free.
pub fn request(book: &PriceBook, request: &Value) -> u64 {
    estimate(tokenizer_of(book, request), |prompt| prompt.request(book, request))
}
