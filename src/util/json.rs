//! Reads JSON that other programs wrote.

use std::borrow::Cow;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use serde::de::DeserializeOwned;

/// Parses JSON, with U+FFFD for each lone surrogate.
pub fn parse<T: DeserializeOwned>(json: impl AsRef<[u8]>) -> serde_json::Result<T> {
    serde_json::from_slice(&well_formed(json.as_ref()))
}

/// The same JSON with `\ufffd` for each escape of a lone surrogate, so no position in it moves.
///
/// JavaScript and Python write such an escape when they cut a string in the middle of an emoji, and serde refuses it.
pub fn well_formed(json: &[u8]) -> Cow<'_, [u8]> {
    static ESCAPE: LazyLock<Finder> = LazyLock::new(|| Finder::new("\\u"));
    let code_unit = |at: usize| {
        let digits = json.get(at..at + 6)?.strip_prefix(b"\\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    let mut mended = Cow::Borrowed(json);
    let mut end_of_pair = 0;
    for at in ESCAPE.find_iter(json) {
        let Some(unit @ 0xD800..=0xDFFF) = code_unit(at) else { continue };
        let is_escaped = json[..at].iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 1;
        if at < end_of_pair || is_escaped {
            continue;
        }
        if unit < 0xDC00 && matches!(code_unit(at + 6), Some(0xDC00..=0xDFFF)) {
            end_of_pair = at + 12;
        } else {
            mended.to_mut()[at..at + 6].copy_from_slice(b"\\ufffd");
        }
    }
    mended
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_lone_surrogate_is_replaced() {
        let cases = [
            (r#""cut \ud83d""#, "cut \u{fffd}"),
            (r#""\uDE00\ud83d\ud83d\ude00""#, "\u{fffd}\u{fffd}😀"),
            (r#""\\ud83d \\\ud83d \u00e9""#, "\\ud83d \\\u{fffd} é"),
        ];
        for (json, text) in cases {
            assert_eq!(super::parse::<String>(json).unwrap(), text);
        }
    }
}
