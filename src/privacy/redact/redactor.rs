//! Finds values in text and JSON, replaces them, and puts them back.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use regex::Regex;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::key::Key;
use super::patterns::Pattern;
use super::stand_in::{FILLER, Kind, SHAPES, holds_stand_in};
use crate::util::problem::Result;
use crate::util::table::{json_tokens, number};

/// A replacement can bring about a new match, so a text is redacted until it settles, or this often.
const MOST_PASSES: usize = 8;

/// A shorter run of digits is too likely to be some other figure.
const SHORTEST_KNOWN_NUMBER: usize = 7;

/// A scenario's `redact` patterns, and the values that they have found. Clones share both.
#[derive(Clone, Default)]
pub struct Redactor {
    patterns: Arc<[Pattern]>,
    key: Key,
    /// Bare numbers that the scenario's own files hold in a column such as `phone`. They are hidden wherever they stand.
    known_numbers: Arc<Mutex<HashSet<String>>>,
    /// The value behind each stand-in; `None` where two values share one, so that neither is restored wrongly.
    originals: Arc<Mutex<HashMap<String, Option<String>>>>,
}

impl Redactor {
    /// Each pattern is a built-in name or a regular expression.
    pub fn new(patterns: &[String]) -> Result<Self> {
        let parsed = patterns.iter().map(|entry| Pattern::parse(entry)).collect::<Result<Vec<_>>>()?;
        Ok(Self { patterns: parsed.into_iter().flatten().collect(), ..Self::default() })
    }

    /// The same patterns under another key, having found nothing yet.
    pub fn with_key(&self, key: Key) -> Self {
        Self { patterns: self.patterns.clone(), key, ..Self::default() }
    }

    /// Whether it has any pattern.
    pub fn is_active(&self) -> bool {
        !self.patterns.is_empty()
    }

    /// Reads one of the scenario's own files, so that its values can be restored, and known again in a prompt.
    pub fn learn(&self, text: &str) {
        self.redact(text);
        let originals = self.originals();
        let is_number = |value: &&String| value.len() >= SHORTEST_KNOWN_NUMBER && Kind::of(value) == Kind::Number;
        let numbers = originals.values().flatten().filter(is_number).cloned();
        self.known_numbers.lock().unwrap_or_else(PoisonError::into_inner).extend(numbers);
    }

    /// What a value becomes where a pattern finds it by its field or label.
    pub fn stand_in_by_context(&self, value: &str) -> String {
        Kind::of(value).stand_in(value, self.key)
    }

    /// The text with each match replaced. A stand-in is left as it is, and JSON stays valid.
    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        if self.patterns.is_empty() {
            return text.into();
        }
        if is_json(text) {
            return self.redact_json(text);
        }
        let mut text = Cow::Borrowed(text);
        for _ in 0..MOST_PASSES {
            match splice(&text, self.replacements(&text)) {
                Cow::Owned(changed) => text = changed.into(),
                Cow::Borrowed(_) => break,
            }
        }
        text
    }

    /// Redacts a value as its JSON text would be.
    pub fn redact_value(&self, value: &mut Value) {
        if !self.patterns.is_empty() {
            *value = serde_json::from_str(&self.redact_json(&value.to_string())).unwrap_or_default();
        }
    }

    /// Redacts the values that a regular expression spells out.
    pub fn redact_regex<'a>(&self, pattern: &'a str) -> Cow<'a, str> {
        if self.patterns.is_empty() {
            return pattern.into();
        }
        // What the pattern says literally, and where each byte of that was written. Other escapes become a gap.
        let (mut literal, mut origins, mut chars) = (String::new(), Vec::new(), pattern.char_indices());
        while let Some((offset, c)) = chars.next() {
            literal.push(match c {
                '\\' => chars.next().map(|(_, c)| c).filter(|c| !c.is_alphanumeric()).unwrap_or('\0'),
                _ => c,
            });
            origins.resize(literal.len(), offset);
        }
        origins.push(pattern.len());
        let in_pattern = |(found, new): Replacement| (origins[found.start]..origins[found.end], regex::escape(&new));
        splice(pattern, self.replacements(&literal).into_iter().map(in_pattern))
    }

    /// Puts the real values back into a call's arguments.
    pub fn restore(&self, arguments: &mut Value) {
        if self.patterns.is_empty() {
            return;
        }
        match arguments {
            Value::String(text) => *text = self.restore_text(text).into_owned(),
            Value::Number(number) => {
                if let Cow::Owned(real) = self.restore_text(&number.to_string()) {
                    let exact = real.parse().ok().filter(|number: &serde_json::Number| number.to_string() == real);
                    *arguments = exact.map_or_else(|| real.into(), Value::Number);
                }
            }
            Value::Array(items) => {
                for item in items {
                    self.restore(item);
                }
            }
            Value::Object(fields) => {
                for (name, mut value) in std::mem::take(fields) {
                    self.restore(&mut value);
                    fields.insert(self.restore_text(&name).into_owned(), value);
                }
            }
            Value::Null | Value::Bool(_) => {}
        }
    }

    /// Whether restored arguments still hold a stand-in, because its value has not been seen.
    pub fn has_unknown(&self, arguments: &Value) -> bool {
        !self.patterns.is_empty() && holds_stand_in(&arguments.to_string())
    }

    fn originals(&self) -> MutexGuard<'_, HashMap<String, Option<String>>> {
        self.originals.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn restore_text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let real = |stand_in: &str| self.originals().get(stand_in.trim_end_matches(FILLER))?.clone();
        splice(text, SHAPES.find_iter(text).filter_map(|found| Some((found.range(), real(found.as_str())?))))
    }

    fn stand_in(&self, value: &str, kind: Option<Kind>) -> String {
        let stand_in = kind.unwrap_or_else(|| Kind::of(value)).stand_in(value, self.key);
        // One pattern's match may hold another's stand-in.
        let real = self.restore_text(value);
        let mut originals = self.originals();
        let known = originals.entry(stand_in.trim_end_matches(FILLER).to_owned());
        let known = known.or_insert_with(|| Some(real.to_string()));
        if known.as_deref() != Some(&real) {
            *known = None;
        }
        stand_in
    }

    /// The matches in plain text, in order. Of those that overlap, the first and then the longest wins.
    fn replacements(&self, text: &str) -> Vec<Replacement> {
        let mut kept: Option<Vec<Range<usize>>> = None;
        let mut matches = Vec::new();
        for pattern in self.patterns.iter() {
            let mut from = 0;
            while let Some(found) = pattern.find(text, from) {
                let kept = kept.get_or_insert_with(|| SHAPES.find_iter(text).map(|found| found.range()).collect());
                let end_of_kept = |byte: usize| holding(kept, byte..byte + 1).map(|kept| kept.end);
                from = end_of_kept(found.end - 1).unwrap_or(found.end);
                match end_of_kept(found.start) {
                    Some(end) => from = end,
                    None => matches.push((found.start..from, pattern.kind)),
                }
            }
        }
        matches.extend(self.known_numbers_in(text).into_iter().map(|found| (found, None)));
        matches.sort_by_key(|(found, _)| (found.start, usize::MAX - found.end));
        let (mut replacements, mut end) = (Vec::new(), 0);
        for (found, kind) in matches {
            if found.start >= end {
                end = found.end;
                replacements.push((found.clone(), self.stand_in(&text[found], kind)));
            }
        }
        replacements
    }

    fn known_numbers_in(&self, text: &str) -> Vec<Range<usize>> {
        static DIGITS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?-u)\b\d+\b").expect("valid"));
        if text.len() < SHORTEST_KNOWN_NUMBER {
            return Vec::new();
        }
        let known = self.known_numbers.lock().unwrap_or_else(PoisonError::into_inner);
        if known.is_empty() {
            return Vec::new();
        }
        DIGITS.find_iter(text).filter(|run| known.contains(run.as_str())).map(|run| run.range()).collect()
    }

    /// Redacts each string as it reads once decoded, and each number. All else keeps its bytes.
    fn redact_json<'a>(&self, json: &'a str) -> Cow<'a, str> {
        let matches_of = |pattern: &Pattern| {
            std::iter::successors(pattern.find(json, 0), |last| pattern.find(json, last.end)).collect::<Vec<_>>()
        };
        let spanning: Vec<_> = self.patterns.iter().filter(|pattern| pattern.spans_json()).map(matches_of).collect();
        let mut field = "";
        let replace = |(start, token): (usize, &'a str)| {
            let place = start..start + token.len();
            let is_string = token.starts_with('"');
            let text = match token.as_bytes()[0] {
                b'"' => decoded(token),
                b'-' | b'0'..=b'9' => token.into(),
                _ => return None,
            };
            let inside = place.start + usize::from(is_string)..place.end - usize::from(is_string);
            let is_key = json[place.end..].trim_start().starts_with(':');
            if is_key {
                field = token.trim_matches('"');
            }
            let is_named = spanning.iter().any(|matches| holding(matches, inside.clone()).is_some())
                || self.patterns.iter().any(|pattern| pattern.fills_field(field, &text));
            let new = match self.redact(&text) {
                new if is_named && !is_key && !text.is_empty() && !is_stand_in(&new) => self.stand_in(&text, None),
                Cow::Owned(new) => new,
                Cow::Borrowed(_) => return None,
            };
            Some((
                place,
                if is_string || number::from_json(&new).is_none() { Value::from(new).to_string() } else { new },
            ))
        };
        splice(json, json_tokens(json).filter_map(replace))
    }
}

type Replacement = (Range<usize>, String);

/// Whether it is a JSON object, list or string, or several of them.
fn is_json(text: &str) -> bool {
    text.trim_start().starts_with(['{', '[', '"'])
        && serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>().all(|value| value.is_ok())
}

pub(super) fn is_stand_in(text: &str) -> bool {
    SHAPES.find(text).is_some_and(|found| found.len() == text.len())
}

fn decoded(string: &str) -> Cow<'_, str> {
    let unescaped = string.contains('\\').then(|| serde_json::from_str::<String>(string).ok()).flatten();
    unescaped.map_or(string[1..string.len() - 1].into(), Cow::Owned)
}

/// The one of these ordered ranges that overlaps `part`.
fn holding(ranges: &[Range<usize>], part: Range<usize>) -> Option<&Range<usize>> {
    ranges.get(ranges.partition_point(|range| range.end <= part.start)).filter(|range| range.start < part.end)
}

fn splice(text: &str, replacements: impl IntoIterator<Item = Replacement>) -> Cow<'_, str> {
    let (mut changed, mut copied) = (String::new(), 0);
    for (place, new) in replacements {
        changed.extend([&text[copied..place.start], &new]);
        copied = place.end;
    }
    if copied == 0 { text.into() } else { (changed + &text[copied..]).into() }
}
