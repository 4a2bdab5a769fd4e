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
    ("email", Kind::Email, EMAIL, |_| true),
    ("phone", Kind::Phone, PHONE, is_phone),
    ("card", Kind::Number, r"(?-u)\b[2-6]\d{3}(?:\d{9,15}|(?:~\d{3,6}){2,4})\b", is_card),
    ("ssn", Kind::Ssn, r"(?-u)\b\d{3}~\d\d~\d{4}\b", |_| true),
    ("iban", Kind::Iban, r"(?-u)\b[A-Z]{2}\d\d(?: ?[A-Z\d]{4}){2,7}(?: ?[A-Z\d]{1,3})?\b", is_iban),
    ("ip", Kind::Ipv4, r"(?-u)\b\d{1,3}(?:\.\d{1,3}){3}\b", |text| text.parse::<Ipv4Addr>().is_ok()),
    ("ip", Kind::Ipv6, r"(?i-u)\b[\da-f]{3,4}(?:::?[\da-f]{1,4}){1,7}\b", is_ipv6),
];

/// Chinese, Japanese and Korean put no space around an address, so a part of one is in those scripts or in others.
const EMAIL: &str = concat!(
    r"(?:[a-zA-Z0-9À-ɏͰ-῿_%+-]+(?:[.'][a-zA-Z0-9À-ɏͰ-῿_%+-]*)*|[ぁ-ヿ一-鿿가-힣]{1,8})(?:@|%40)",
    r"(?:[a-zA-Z0-9À-ɏͰ-῿-]+\.|[ぁ-ヿ一-鿿가-힣]+\.)+(?:xn--[a-z0-9-]+|[a-zA-Z]{2,}|[Ͱ-῿]{2,}|[ぁ-ヿ一-鿿가-힣]{2,3})",
);

/// A bare run of digits could be anything, so it counts only in a field, or after a label, that names it.
const BY_LABEL: [(&str, &str, &str); 3] = [
    ("phone", r"phone|mobile|\btel|_tel|\bfax|_fax|\bcell|msisdn|whatsapp|telefono?|contact[ _-]?n(?:umber|o)", "7,15"),
    ("ssn", r"ssn|social[ _-]?security", "8,9"),
    ("card", r"card[ _-]?n(?:umber|um|o)|credit[ _-]?card|\bpan", "13,19"),
];

/// What may follow a label's own word, as in `phone_number`, but not as in `phone_created_at`.
const LABEL_END: &str = r"(?:[ _-]?(?:number|num|no|nr|home|work|e164|\d))?s?";

/// What is typed between groups of digits, and what a word processor makes of it.
const GAP: &str = r"(?u:[ \u{a0}\u{2009}\u{202f}\u{2010}-\u{2015}\u{2212}-])";

/// International, North American, and national with a leading zero. A `~` stands for [`GAP`].
const PHONE: &str = concat!(
    r"(?-u)(?:\+|\b00)[1-9]\d{0,14}(?:(?:~|\.)?\(\d{1,4}\) ?\d{1,8})?(?:(?:~|\.)\d{1,8}){0,5}\b",
    r"|(?:\(\d{3}\)~?|\b(?:1(?:~|\.))?\d{3}(?:~|\.))\d{3}(?:~|\.)\d{4}\b",
    r"|\(0\d{1,4}\)~?\d{3,8}(?:~\d{2,4}){0,2}\b",
    r"|\b0[1-9]\d{1,3}(?:~|/)\d{3,8}(?:~\d{2,4}){0,2}\b",
    r"|\b0[1-9](?:(?:~|\.)\d\d){4}\b",
);

fn digits(text: &str) -> impl DoubleEndedIterator<Item = u32> {
    text.chars().filter_map(|c| c.to_digit(10))
}

/// Not a ZIP+4 code, an id with leading zeros or a signed fraction.
fn is_phone(text: &str) -> bool {
    let fewest = if text.starts_with('+') { 8 } else { 10 };
    let is_padded_id = text.starts_with("00") && text.bytes().all(|byte| byte.is_ascii_digit());
    (fewest..=15).contains(&digits(text).count())
        && !is_padded_id
        && !(text.contains('.') && text.parse::<f64>().is_ok())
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
    /// `None` where the stand-in depends on the match.
    pub kind: Option<Kind>,
    test: Option<Test>,
    /// The group named `value`, which alone is replaced.
    group: Option<usize>,
    /// The JSON fields whose whole value it hides, and what such a value looks like.
    field: Option<(Regex, Regex)>,
}

impl Pattern {
    /// The patterns behind one entry of `redact`.
    pub fn parse(entry: &str) -> Result<Vec<Self>> {
        let compiled = |regex: &str| Regex::new(&regex.replace('~', GAP)).expect("valid");
        let mut built_in = Vec::new();
        for (_, kind, regex, test) in BUILT_IN.into_iter().filter(|(name, ..)| name.eq_ignore_ascii_case(entry)) {
            built_in.push(Self {
                regex: compiled(regex),
                kind: Some(kind),
                test: Some(test),
                group: None,
                field: None,
            });
        }
        for (_, label, count) in BY_LABEL.into_iter().filter(|(name, ..)| name.eq_ignore_ascii_case(entry)) {
            let label = format!("(?i-u)(?:{label}){LABEL_END}");
            let regex = compiled(&format!(r"{label}(?: is)?[ :=#.'\x22]{{1,4}}(\d{{{count}}})\b"));
            let value = compiled(&format!(r"(?-u)^[+(]*(?:\d(?:~|[()./]){{0,2}}){{{count}}}(?: ?(?:x|ext\.?) ?\d+)?$"));
            let field = Some((compiled(&format!("{label}$")), value));
            built_in.push(Self { regex, kind: None, test: None, group: Some(1), field });
        }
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
        Ok(vec![Self { regex, kind: None, test: None, group, field: None }])
    }

    /// Whether it is written against JSON's own punctuation, as in `"name": ?"[^"]*"`.
    pub fn spans_json(&self) -> bool {
        self.regex.as_str().contains('"')
    }

    /// Whether a JSON field's name and value together show what the value is.
    pub fn fills_field(&self, name: &str, value: &str) -> bool {
        self.field.as_ref().is_some_and(|(names, values)| values.is_match(value) && names.is_match(name))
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
