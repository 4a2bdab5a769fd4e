//! Text from scenarios, tools and models, kept as text.

use std::fmt::Write;

use super::figures::number;
use crate::results::NextStep;
use crate::util::files::clip;

/// How many sentences of one kind are shown.
pub const LISTED: usize = 20;
const LONGEST_NAME: usize = 120;
pub const LONGEST_SENTENCE: usize = 2000;

/// Whether a character could move the cursor, reorder the text around it or break an XML parser.
pub fn is_unsafe(c: char) -> bool {
    let reorders = matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    (c.is_control() && c != '\n' && c != '\t') || reorders || matches!(c, '\u{fffe}' | '\u{ffff}')
}

/// Text from anywhere, made safe to print: no control character but line feed and tab.
///
/// The others are spelled as JSON spells them, so that the reader sees that they were there.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    let mut copied = 0;
    for (at, c) in text.char_indices().filter(|&(_, c)| is_unsafe(c)) {
        safe.push_str(&text[copied..at]);
        copied = at + c.len_utf8();
        if !text[at..].starts_with("\r\n") {
            let _ = write!(safe, "\\u{:04x}", u32::from(c));
        }
    }
    safe + &text[copied..]
}

/// Printable text on one line.
pub fn one_line(text: &str) -> String {
    // Nearly every cell of a sheet is plain ASCII.
    if text.bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
        return text.to_owned();
    }
    printable(text).replace(['\n', '\t'], " ")
}

/// A name, short enough for a label.
pub fn name(text: &str) -> String {
    one_line(&clip(text, LONGEST_NAME))
}

/// A sentence of the results, on one line.
pub fn sentence(text: &str) -> String {
    one_line(clip(text, LONGEST_SENTENCE).trim())
}

/// A sentence, and the command that it leads up to. The command is kept whole, so that it can be copied.
#[derive(Clone)]
pub struct Sentence {
    pub text: String,
    pub command: Option<String>,
}

impl From<String> for Sentence {
    fn from(text: String) -> Self {
        Self { text: sentence(&text), command: None }
    }
}

impl From<&String> for Sentence {
    fn from(text: &String) -> Self {
        text.clone().into()
    }
}

impl Sentence {
    pub fn with_command(text: &str, command: &str) -> Self {
        Self { text: sentence(&format!("{text}:")), command: Some(one_line(command)) }
    }

    pub fn with_step(lead: &str, step: &NextStep) -> Self {
        let text = format!("{lead}{}", step.text);
        match &step.command {
            Some(command) => Self::with_command(&text, command),
            None => text.into(),
        }
    }
}

/// The pieces of a sentence, each with whether it is code, which is text between backticks.
pub fn spans(text: &str) -> Vec<(&str, bool)> {
    if text.matches('`').count() % 2 == 1 || text.contains("``") {
        return vec![(text, false)];
    }
    text.split('`').zip([false, true].into_iter().cycle()).collect()
}

/// Says how many items of a list were left out, if any were.
pub fn more(left_out: usize) -> Option<String> {
    (left_out > 0).then(|| format!("The JSON report has {} more.", number(left_out as f64)))
}

/// The first sentences of a list, and then how many were left out.
pub fn first_of<T: Into<Sentence>>(most: usize, all: impl IntoIterator<Item = T>) -> Vec<Sentence> {
    let mut all = all.into_iter();
    let mut shown: Vec<Sentence> = all.by_ref().take(most).map(T::into).collect();
    shown.extend(more(all.count()).map(Sentence::from));
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn controls_are_spelled_out_and_other_text_is_kept() {
        assert_eq!(printable("a\x1b[2J\u{9b}\u{202e}b\rc\r\né\t日本"), "a\\u001b[2J\\u009b\\u202eb\\u000dc\né\t日本");
    }

    #[test]
    fn paired_backticks_make_code() {
        assert_eq!(spans("run `a b` now"), [("run ", false), ("a b", true), (" now", false)]);
        assert_eq!(spans("a ` b"), [("a ` b", false)]);
    }
}
