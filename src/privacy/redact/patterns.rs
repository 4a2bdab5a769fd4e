//! What to look for: the built-in patterns, and the user's own.

use std::net::{Ipv4Addr, Ipv6Addr};
use std::ops::Range;

use regex::Regex;

use super::stand_in::Kind;
use crate::util::problem::{Problem, Result};

/// Whether a match is what it looks like.
type Test = fn(&str) -> bool;

/// Word boundaries and digits are ASCII, which compiles and runs much faster.
const BUILT_IN: [(&str, Kind, &str, Test); 7] = [
    (
        "email",
        Kind::Email,
        r"[a-zA-Z0-9À-ɏ_%+-]+(?:[.'][a-zA-Z0-9À-ɏ_%+-]*)*(?:@|%40)(?:[a-zA-Z0-9À-ɏ-]+\.)+[a-zA-Z]{2,}",
        |_| true,
    ),
    ("phone", Kind::Phone, PHONE, is_phone),
    ("card", Kind::Number, r"(?-u)\b[2-6]\d{3}(?:\d{9,15}|(?:[ -]\d{3,6}){2,4})\b", is_card),
    ("ssn", Kind::Ssn, r"(?-u)\b\d{3}(?:-\d\d-| \d\d )\d{4}\b", |_| true),
    ("iban", Kind::Iban, r"(?-u)\b[A-Z]{2}\d\d(?: ?[A-Z\d]{4}){2,7}(?: ?[A-Z\d]{1,3})?\b", is_iban),
    ("ip", Kind::Ipv4, r"(?-u)\b\d{1,3}(?:\.\d{1,3}){3}\b", |text| text.parse::<Ipv4Addr>().is_ok()),
    ("ip", Kind::Ipv6, r"(?i-u)\b[\da-f]{3,4}(?:::?[\da-f]{1,4}){1,7}\b", is_ipv6),
];

/// International, North American, and national with a leading zero. A bare run of digits could be anything.
const PHONE: &str = concat!(
    r"(?-u)\+[1-9]\d{0,14}(?:[ .-]?\(\d{1,4}\) ?\d{1,8})?(?:[ .-]\d{1,8}){0,5}\b",
    r"|(?:\(\d{3}\) ?|\b(?:1[ .-])?\d{3}[ .-])\d{3}[ .-]\d{4}\b",
    r"|\b0[1-9]\d{1,3}[ /-]\d{3,8}(?:[ -]\d{2,4}){0,2}\b",
    r"|\b0[1-9](?:[ .]\d\d){4}\b",
);

fn digits(text: &str) -> impl DoubleEndedIterator<Item = u32> {
    text.chars().filter_map(|c| c.to_digit(10))
}

/// Not a ZIP+4 code, and not a signed fraction.
fn is_phone(text: &str) -> bool {
    let fewest = if text.starts_with('+') { 8 } else { 10 };
    (fewest..=15).contains(&digits(text).count()) && !(text.contains('.') && text.parse::<f64>().is_ok())
}

/// Not a path in source code, such as `add::face`.
fn is_ipv6(text: &str) -> bool {
    text.parse::<Ipv6Addr>().is_ok() && digits(text).next().is_some()
}

fn is_card(text: &str) -> bool {
    let doubled = |(place, digit): (usize, u32)| if place % 2 == 1 { digit * 2 % 10 + digit / 5 } else { digit };
    (13..=19).contains(&digits(text).count()) && digits(text).rev().enumerate().map(doubled).sum::<u32>() % 10 == 0
}

fn is_iban(text: &str) -> bool {
    let Some((head, account)) = text.split_at_checked(4) else { return false };
    let values = account.chars().chain(head.chars()).filter_map(|c| c.to_digit(36));
    values.clone().count() >= 15
        && values.fold(0, |rest, value| (rest * if value > 9 { 100 } else { 10 } + value) % 97) == 1
}

#[derive(Debug)]
pub(super) struct Pattern {
    regex: Regex,
    /// `None` for one of the user's, whose stand-in depends on the match.
    pub kind: Option<Kind>,
    test: Option<Test>,
    /// The group named `value`, which alone is replaced.
    group: Option<usize>,
}

impl Pattern {
    /// The patterns behind one entry of `redact`.
    pub fn parse(entry: &str) -> Result<Vec<Self>> {
        let built_in =
            BUILT_IN.iter().filter(|(name, ..)| name.eq_ignore_ascii_case(entry)).map(|&(_, kind, regex, test)| Self {
                regex: Regex::new(regex).expect("valid"),
                kind: Some(kind),
                test: Some(test),
                group: None,
            });
        let built_in: Vec<Self> = built_in.collect();
        if !built_in.is_empty() {
            return Ok(built_in);
        }
        if entry.chars().all(|c| c.is_ascii_alphanumeric() || "_-, ".contains(c)) {
            let mut names = BUILT_IN.map(|(name, ..)| name).to_vec();
            names.dedup();
            let problem =
                Problem::new(format!("`{entry}` is not a built-in pattern of `redact`")).suggest(entry, names);
            let help =
                format!("{} (to hide this very text, write `({entry})`)", problem.help.as_deref().unwrap_or_default());
            return Err(problem.help(help));
        }
        let regex =
            Regex::new(entry).map_err(|error| Problem::new(format!("a regex of `redact` is not valid: {error}")))?;
        let group = regex.capture_names().position(|name| name == Some("value"));
        Ok(vec![Self { regex, kind: None, test: None, group }])
    }

    /// Whether it is written against JSON's own punctuation, as in `"name": ?"[^"]*"`.
    pub fn spans_json(&self) -> bool {
        self.regex.as_str().contains('"')
    }

    /// The first match that starts at or after `from`, and is not empty.
    pub fn find(&self, text: &str, mut from: usize) -> Option<Range<usize>> {
        while from < text.len() {
            let whole = self.regex.find_at(text, from)?;
            let found = match (self.group, self.test) {
                (Some(group), _) => self.regex.captures_at(text, whole.start())?.get(group).map(|value| value.range()),
                (_, Some(test)) => self.confirm(text, whole.range(), test),
                _ => Some(whole.range()),
            };
            if let Some(found) = found.filter(|found| !found.is_empty()) {
                return Some(found);
            }
            from = text.ceil_char_boundary(if self.test.is_some() {
                whole.start() + 1
            } else {
                whole.end().max(whole.start() + 1)
            });
        }
        None
    }

    /// A match may have run on into the next word, so its shorter forms are tried too.
    fn confirm(&self, text: &str, found: Range<usize>, test: Test) -> Option<Range<usize>> {
        let is_fraction =
            text[..found.start].strip_suffix('.').is_some_and(|whole| whole.ends_with(|c: char| c.is_ascii_digit()));
        if is_fraction && self.kind == Some(Kind::Number) {
            return None;
        }
        let breaks = text[found.clone()].rmatch_indices([' ', '-', ':']).map(|(offset, _)| found.start + offset);
        [found.end].into_iter().chain(breaks).map(|end| found.start..end).find(|part| test(&text[part.clone()]))
    }
}
