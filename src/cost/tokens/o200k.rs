//! OpenAI's tokenizer, which is public, so that its counts of text are exact.

use std::sync::LazyLock;

use regex::Regex;

use super::parts::Part;
use super::vocabulary::O200K;

/// What the model is shown of a definition, as a share of the tokens of its compact JSON.
pub(super) const DEFINITION_SHARE: f64 = 0.65;

/// The pieces that no token spans: a word in either case, three digits, punctuation, line breaks, and other spaces.
static PIECE: LazyLock<Regex> = LazyLock::new(|| {
    let (upper, lower) = (r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]");
    let word = |letters: String| format!(r"[^\r\n\p{{L}}\p{{N}}]?{letters}(?i:'s|'t|'re|'ve|'m|'ll|'d)?");
    let (plain, capitals) = (word(format!("{upper}*{lower}+")), word(format!("{upper}+{lower}*")));
    Regex::new(&format!(r"{plain}|{capitals}|\p{{N}}{{1,3}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*|\s*[\r\n]+|\s+"))
        .expect("it is valid")
});

pub(super) fn count(mut text: &str) -> usize {
    let mut tokens = 0;
    while let Some(found) = PIECE.find(text) {
        let mut piece = found.as_str();
        // The last of several spaces belongs to what follows them.
        if let Some((last, space)) = piece.char_indices().last()
            && last > 0
            && space.is_whitespace()
            && !matches!(space, '\r' | '\n')
            && found.end() < text.len()
        {
            piece = &piece[..last];
        }
        tokens += if O200K.is_token(piece) { 1 } else { O200K.tokens(piece).len() };
        text = &text[found.start() + piece.len()..];
    }
    tokens
}

/// The tokens that the API adds. docs/method/tokens.md says which of these were measured.
pub(super) fn size_of(part: Part) -> f64 {
    match part {
        Part::Programmatic => 450.0,
        Part::ToolSearch => 100.0,
        Part::Result | Part::ParallelResult | Part::ServerResult => 7.0,
        Part::Reply => 4.0,
        Part::Request | Part::Message | Part::Call | Part::ParallelCall => 3.0,
        Part::Argument => 2.0,
        _ => 0.0,
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_counts_as_the_reference_encoder_does() {
        let odd =
            "I'LL   say  \t héllo,WORLD's\r\n\n  12345 日本語のテキスト 😀 {\"a\":[1.50,\"b/c\"]}\u{a0}\u{a0}x   ";
        for text in [include_str!("../../../README.md"), include_str!("../../../scenarios/tools/documents.json"), odd] {
            assert_eq!(super::count(text), bpe_openai::o200k_base().count(text));
        }
    }
}
