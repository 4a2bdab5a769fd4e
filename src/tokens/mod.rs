//! Token estimates for both of Claude's tokenizers.
#![allow(unused)]

use serde_json::Value;

use crate::catalog::{PriceBook, Tokenizer};

/// The tokens of a text. The first call loads a vocabulary.
pub fn text(tokenizer: Tokenizer, text: &str) -> u64 {
    todo!()
}

/// The tokens of one entry of `tools`. `from_code` if only scripts can call it.
pub fn definition(tokenizer: Tokenizer, tool: &Value, from_code: bool) -> u64 {
    todo!()
}

/// The hidden prompt that a request's tools and thinking add to every pass.
pub fn hidden(book: &PriceBook, request: &Value) -> u64 {
    todo!()
}

/// The tokens of a content block in a prompt, framing included. `parallel` if its message has several calls or results.
pub fn block(tokenizer: Tokenizer, block: &Value, parallel: bool) -> u64 {
    todo!()
}

/// The framing of one message.
pub fn message_framing(tokenizer: Tokenizer) -> u64 {
    todo!()
}

/// The prompt of a request's first pass. Calls from code, their results and unfound deferred tools are free.
pub fn request(book: &PriceBook, request: &Value) -> u64 {
    todo!()
}
