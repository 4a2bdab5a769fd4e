//! Makes stand-ins, and knows them again by their shape alone, in any process.
//!
//! Each shape lies in a range that is reserved or unassigned. Fixtures hold them, so they must never change.

use std::borrow::Cow;
use std::net::Ipv4Addr;
use std::sync::LazyLock;

use regex::Regex;

use super::key::Key;

/// Keeps a long text's stand-in about as many tokens long.
pub(super) const FILLER: &str = " lorem";

pub(super) static SHAPES: LazyLock<Regex> = LazyLock::new(|| {
    let shapes = [
        r"user\d{12}@anon\.example",
        r"\+999-\d{4}-\d{6}",
        r"99990\d{10}",
        r"000-\d{4}-\d{6}",
        r"XX00\d{18}",
        r"\b24\d(?:\.\d{1,3}){3}\b",
        r"2001:db8:a(?::[\da-f]{4}){3}::a",
        r"anon\d{12}(?: lorem)*",
    ];
    Regex::new(&format!("(?-u){}", shapes.join("|"))).expect("valid")
});

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Email,
    Phone,
    /// Digits only, so that a JSON number stays one. A double holds it exactly.
    Number,
    Ssn,
    Iban,
    Ipv4,
    Ipv6,
    Text,
}

impl Kind {
    pub const ALL: [Self; 8] =
        [Self::Email, Self::Phone, Self::Number, Self::Ssn, Self::Iban, Self::Ipv4, Self::Ipv6, Self::Text];

    /// For a match of one of the user's patterns.
    pub fn of(value: &str) -> Self {
        if value.bytes().all(|byte| byte.is_ascii_digit()) { Self::Number } else { Self::Text }
    }

    pub fn stand_in(self, value: &str, key: Key) -> String {
        let hash = key.hash(value);
        let digits = |count: u32| format!("{:0width$}", hash % 10_u64.pow(count), width = count as usize);
        let grouped = |prefix: &str| format!("{prefix}-{}-{}", &digits(10)[..4], digits(6));
        match self {
            Self::Email => format!("user{}@anon.example", digits(12)),
            Self::Phone => grouped("+999"),
            Self::Number => format!("99990{}", digits(10)),
            Self::Ssn => grouped("000"),
            Self::Iban => format!("XX00{}", digits(18)),
            Self::Ipv4 => Ipv4Addr::from((240 << 24) + (hash % (10 << 24)) as u32).to_string(),
            Self::Ipv6 => {
                format!("2001:db8:a:{:04x}:{:04x}:{:04x}::a", hash as u16, (hash >> 16) as u16, (hash >> 32) as u16)
            }
            Self::Text => format!("anon{}{}", digits(12), FILLER.repeat(value.len().saturating_sub(24) / 5)),
        }
    }
}

/// What a value becomes where a pattern finds it by its field or label.
/// An expected value has neither beside it, so a grader looks for this as well.
pub fn stand_in_by_context(value: &str) -> String {
    Kind::of(value).stand_in(value, Key::Secret)
}

pub fn holds_stand_in(text: &str) -> bool {
    stand_ins(text).next().is_some()
}

/// The stand-ins of a text or of JSON, in order.
pub fn stand_ins(text: &str) -> impl Iterator<Item = &str> {
    IN_JSON.find_iter(text).map(|found| found.as_str())
}

/// The text as it reads under any key.
pub fn without_stand_ins(text: &str) -> Cow<'_, str> {
    IN_JSON.replace_all(text, "[redacted]")
}

/// As [`SHAPES`], but also after an escape such as `\n`, whose letter hides the start of a word.
pub(super) static IN_JSON: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(&SHAPES.as_str().replace(r"\b24", "24")).expect("valid"));
