//! Cuts a text into runs of one kind of character. No Claude token spans two of them.

/// Longer runs are cut, so that the work on each is bounded and a text's is linear.
const LONGEST_RUN_BYTES: usize = 64;

/// Scripts that are written in words, with the code points of each.
pub const SCRIPTS: [(&str, char, char); 20] = [
    ("greek", '\u{370}', '\u{3ff}'),
    ("cyrillic", '\u{400}', '\u{52f}'),
    ("armenian", '\u{530}', '\u{58f}'),
    ("hebrew", '\u{590}', '\u{5ff}'),
    ("arabic", '\u{600}', '\u{6ff}'),
    ("devanagari", '\u{900}', '\u{97f}'),
    ("bengali", '\u{980}', '\u{9ff}'),
    ("gurmukhi", '\u{a00}', '\u{a7f}'),
    ("gujarati", '\u{a80}', '\u{aff}'),
    ("odia", '\u{b00}', '\u{b7f}'),
    ("tamil", '\u{b80}', '\u{bff}'),
    ("telugu", '\u{c00}', '\u{c7f}'),
    ("kannada", '\u{c80}', '\u{cff}'),
    ("malayalam", '\u{d00}', '\u{d7f}'),
    ("sinhala", '\u{d80}', '\u{dff}'),
    ("thai", '\u{e00}', '\u{e7f}'),
    ("myanmar", '\u{1000}', '\u{109f}'),
    ("georgian", '\u{10a0}', '\u{10ff}'),
    ("khmer", '\u{1780}', '\u{17ff}'),
    ("kana", '\u{3041}', '\u{30ff}'),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Spaces,
    Tabs,
    Newlines,
    Digits,
    /// ASCII punctuation and control characters.
    Punctuation,
    Latin,
    /// An index into [`SCRIPTS`], or its length for any other script.
    Script(usize),
    /// One character, perhaps repeated.
    Single(Single),
}

/// Characters that do not merge with their neighbours.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Single {
    Han,
    Hangul,
    Ideographic,
    Emoji,
    Quote,
    Drawing,
    Symbol,
}

impl Class {
    fn of(c: char) -> Self {
        match c {
            'a'..='z' | 'A'..='Z' => Self::Latin,
            ' ' => Self::Spaces,
            '0'..='9' => Self::Digits,
            '\n' | '\r' => Self::Newlines,
            '\t' => Self::Tabs,
            '\0'..='\x7f' => Self::Punctuation,
            '×' | '÷' => Self::Single(Single::Symbol),
            '\u{c0}'..='\u{36f}' | '\u{1e00}'..='\u{1eff}' => Self::Latin,
            '\u{2018}'..='\u{201f}' => Self::Single(Single::Quote),
            '\u{2500}'..='\u{259f}' => Self::Single(Single::Drawing),
            '\u{3000}'..='\u{303f}' | '\u{ff00}'..='\u{ff65}' => Self::Single(Single::Ideographic),
            '\u{3400}'..='\u{9fff}' => Self::Single(Single::Han),
            '\u{ac00}'..='\u{d7af}' => Self::Single(Single::Hangul),
            '\u{10000}'.. => Self::Single(Single::Emoji),
            _ => match SCRIPTS.iter().position(|(_, first, last)| (first..=last).contains(&&c)) {
                Some(script) => Self::Script(script),
                None if c.is_alphabetic() => Self::Script(SCRIPTS.len()),
                None => Self::Single(Single::Symbol),
            },
        }
    }

    /// Whether Claude marks this run's edges. One space between two such edges is free.
    pub fn has_edges(self) -> bool {
        use Single::{Drawing, Quote, Symbol};
        matches!(self, Self::Latin | Self::Script(_) | Self::Punctuation | Self::Single(Quote | Drawing | Symbol))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Run<'a> {
    pub class: Class,
    pub text: &'a str,
}

/// The runs of a text, in order.
pub fn runs(mut rest: &str) -> impl Iterator<Item = Run<'_>> {
    std::iter::from_fn(move || {
        let mut chars = rest.char_indices();
        let (_, first) = chars.next()?;
        let class = Class::of(first);
        let ends_run = |&(at, c): &(usize, char)| match class {
            Class::Digits => !c.is_ascii_digit(),
            _ if at >= LONGEST_RUN_BYTES => true,
            Class::Single(_) => c != first,
            _ => Class::of(c) != class,
        };
        let text;
        (text, rest) = rest.split_at(chars.find(ends_run).map_or(rest.len(), |(at, _)| at));
        Some(Run { class, text })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_cover_the_text_and_none_that_is_looked_up_is_long() {
        for unit in ["a", "aB", "=", "{[", " ", "\n", "я", "字", "😀", "é", "─", "a1-"] {
            let text = unit.repeat(1000);
            assert_eq!(runs(&text).map(|run| run.text).collect::<String>(), text);
            assert!(runs(&text).all(|run| run.text.len() < LONGEST_RUN_BYTES + 4), "{unit}");
        }
    }
}
