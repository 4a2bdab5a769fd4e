//! Finds words and numbers in what a model wrote.

use std::cell::OnceCell;
use std::collections::HashSet;

use crate::privacy::redact::stand_in_by_context;
use crate::util::table::number;

const CURRENCIES: [char; 5] = ['$', '€', '£', '¥', '₹'];

/// A word, an id such as `INV-2041`, a date or a number.
#[derive(Clone, Debug)]
pub(super) struct Word<'a> {
    pub text: &'a str,
    /// What follows it in the text.
    pub rest: &'a str,
    pub number: Option<Number>,
}

#[derive(Clone, Debug)]
pub(super) struct Number {
    /// In its shortest plain form, so that long integers compare exactly.
    pub plain: String,
    pub value: f64,
    /// How many digits were written, and how many of them after the point.
    pub digits: usize,
    pub decimals: usize,
}

/// These scripts leave no space between words, so each of their characters stands alone.
fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{2e80}'..='\u{d7ff}' | '\u{f900}'..='\u{faff}' | '\u{0e00}'..='\u{0eff}')
}

fn is_letter_or_digit(c: char) -> bool {
    c.is_alphanumeric() && !is_unspaced(c)
}

fn starts_with_digit(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit())
}

pub(super) fn has_digit(text: &str) -> bool {
    text.bytes().any(|byte| byte.is_ascii_digit())
}

/// Whether the text starts with a comma and exactly three digits.
fn starts_with_thousands(text: &str) -> bool {
    text.strip_prefix(',').is_some_and(|rest| rest.bytes().take(4).take_while(u8::is_ascii_digit).count() == 3)
}

/// The length of the word that starts the text. Punctuation between its letters and digits is part of it.
fn word_length(text: &str, in_list: bool) -> usize {
    let mut may_group = !in_list && !text.starts_with('0');
    let mut previous = ' ';
    for (index, c) in text.char_indices() {
        let next = &text[index + c.len_utf8()..];
        let joins = match c {
            ',' => {
                may_group && (index <= 3 || text.as_bytes()[index - 4] == b',') && starts_with_thousands(&text[index..])
            }
            ':' => previous.is_ascii_digit() && starts_with_digit(next),
            '+' => matches!(previous, 'e' | 'E') && starts_with_digit(text) && starts_with_digit(next),
            '.' | '-' | '_' | '@' => next.starts_with(is_letter_or_digit),
            _ => is_letter_or_digit(c),
        };
        if !joins {
            return index;
        }
        may_group &= c.is_ascii_digit() || c == ',';
        previous = c;
    }
    text.len()
}

/// Reads a word as a number, which may have a unit behind it (`120ms`, `5-day`) and a sign before its currency.
fn read_number(word: &str, before: &str) -> Option<Number> {
    let written = word.trim_end_matches(char::is_alphabetic).trim_end_matches('-');
    let unsigned = number::parse(written, '.').or_else(|| number::from_json(written))?;
    let sign = before.trim_end_matches(CURRENCIES).strip_suffix(['-', '−']);
    let is_negative = sign.is_some_and(|earlier| !earlier.ends_with(|c: char| c.is_alphanumeric() || "-%".contains(c)));
    let plain = if is_negative && unsigned != "0" { format!("-{unsigned}") } else { unsigned.into_owned() };
    let count = |text: &str| text.bytes().filter(u8::is_ascii_digit).count();
    let decimals = written.split_once('.').map_or(0, |(_, fraction)| count(fraction));
    Some(Number { value: plain.parse().ok()?, plain, digits: count(written), decimals })
}

pub(super) fn words(text: &str) -> Vec<Word<'_>> {
    let (mut words, mut end, mut in_list) = (Vec::new(), 0, false);
    while let Some((skipped, first)) = text[end..].char_indices().find(|(_, c)| c.is_alphanumeric()) {
        // In `[100,200]` the comma parts two numbers.
        let gap = &text[end..end + skipped];
        in_list = gap.trim_end_matches('-').ends_with('[') || (in_list && gap.trim_end_matches('-') == ",");
        let start = end + skipped;
        end = start + if is_unspaced(first) { first.len_utf8() } else { word_length(&text[start..], in_list) };
        let (word, rest) = (&text[start..end], &text[end..]);
        if has_digit(word) || word.contains('@') {
            words.push(Word { text: word, rest, number: read_number(word, &text[..start]) });
        } else {
            // `over_limit` and `over limit` say the same.
            words.extend(word.split(['.', '-', '_']).map(|text| Word { text, rest, number: None }));
        }
    }
    words
}

fn folded(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase()
}

/// An answer, taken apart only as far as its checks need.
pub(super) struct Prose<'a> {
    pub text: &'a str,
    /// In lower case with single spaces; as written, and without Markdown's emphasis.
    folded: OnceCell<[String; 2]>,
    stated: OnceCell<Stated>,
}

#[derive(Default)]
struct Stated {
    words: HashSet<String>,
    plain_numbers: HashSet<String>,
    /// In rising order.
    numbers: Vec<Number>,
}

impl<'a> Prose<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, folded: OnceCell::new(), stated: OnceCell::new() }
    }

    fn stated(&self) -> &Stated {
        self.stated.get_or_init(|| {
            let mut stated = Stated::default();
            for Word { text, number, .. } in words(self.text) {
                let parts = text.split('-').filter(|part| part.starts_with(char::is_alphabetic));
                stated.words.extend(parts.chain([text]).map(str::to_lowercase));
                stated.plain_numbers.extend(number.iter().map(|number| number.plain.clone()));
                stated.numbers.extend(number);
            }
            stated.numbers.sort_by(|a, b| a.value.total_cmp(&b.value));
            stated
        })
    }

    /// Whether it holds this text in any letter case, and not as part of a longer number.
    pub fn holds(&self, text: &str) -> bool {
        let wanted = folded(text);
        let is_digit = |c: char| c.is_ascii_digit();
        // A comma after an id, as in `E07,500`, starts no thousands.
        let in_number = !wanted.trim_end_matches(is_digit).ends_with(char::is_alphabetic);
        let found_in = |answer: &String| {
            answer.match_indices(&wanted).any(|(start, _)| {
                let (before, after) = (&answer[..start], &answer[start + wanted.len()..]);
                let in_thousands = before.ends_with(',') && starts_with_thousands(&answer[start - 1..]);
                let mark = if in_thousands { ',' } else { '.' };
                let ends_number =
                    starts_with_digit(&wanted) && before.strip_suffix(mark).unwrap_or(before).ends_with(is_digit);
                let fraction = after.strip_prefix('.').unwrap_or_default().trim_start_matches('0');
                let goes_on = starts_with_digit(after)
                    || starts_with_digit(fraction)
                    || in_number && starts_with_thousands(after);
                !(ends_number || wanted.ends_with(is_digit) && goes_on)
            })
        };
        let forms = self.folded.get_or_init(|| [folded(self.text), folded(&self.text.replace(['*', '`'], ""))]);
        let as_number = || number::parse(wanted.trim_start_matches(CURRENCIES), '.');
        forms.iter().any(found_in)
            || self.text.contains(&stand_in_by_context(text))
            || as_number().is_some_and(|plain| self.states_exactly(&plain))
    }

    pub fn has_word(&self, word: &str) -> bool {
        self.stated().words.contains(&word.to_lowercase())
    }

    pub fn states_exactly(&self, plain: &str) -> bool {
        self.stated().plain_numbers.contains(plain)
    }

    /// The numbers that it states within this distance of a value, allowing for the rounding of floats.
    pub fn numbers_near(&self, value: f64, distance: f64) -> &[Number] {
        let reach = distance + (value.abs() + distance) * 4.0 * f64::EPSILON;
        let numbers = &self.stated().numbers;
        let from = &numbers[numbers.partition_point(|number| number.value < value - reach)..];
        &from[..from.partition_point(|number| number.value <= value + reach)]
    }

    pub fn states_about(&self, value: f64, tolerance: f64) -> bool {
        !self.numbers_near(value, tolerance).is_empty()
    }
}
