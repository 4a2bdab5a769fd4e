//! The size of images and PDFs that a request carries.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use crate::cost::catalog::Tokenizer;

/// The side of the square of pixels that makes one token.
const PATCH: f64 = 28.0;

fn bytes(source: &Value) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(source["data"].as_str()?).ok()
}

/// The tokens of an image after the API has scaled it down, if the source holds one.
pub fn image_tokens(tokenizer: Tokenizer, source: &Value) -> Option<f64> {
    let (longest_side, most_tokens) = match tokenizer {
        Tokenizer::To46 | Tokenizer::O200k => (1568.0, 1568.0),
        Tokenizer::From47 => (2576.0, 4784.0),
    };
    let size = imagesize::blob_size(&bytes(source)?).ok()?;
    let (width, height) = (size.width as f64, size.height as f64);
    let scale = (longest_side / width.max(height)).min(1.0);
    let patches = |side: f64| (side * scale / PATCH).ceil();
    Some((patches(width) * patches(height)).min(most_tokens))
}

/// The pages of a PDF, if the source holds one. Pages inside compressed object streams are not seen.
pub fn pdf_pages(source: &Value) -> Option<usize> {
    let pdf = bytes(source)?;
    let is_page = |at: &usize| {
        let rest = pdf[at + "/Type".len()..].trim_ascii_start().strip_prefix(b"/Page");
        rest.is_some_and(|rest| !rest.first().is_some_and(u8::is_ascii_alphabetic))
    };
    Some(memchr::memmem::find_iter(&pdf, "/Type").filter(is_page).count().max(1))
}
