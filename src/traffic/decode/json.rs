//! Finds where JSON values start and end without parsing them. Most of a log is request history that
//! a bill does not need, and stepping over it this way is several times as fast as a parser's skipping.

use std::borrow::Cow;

use serde::de::DeserializeOwned;

/// The deepest nesting that a recording may have.
pub const DEEPEST: usize = 256;
/// Objects under these keys hold an exchange's parts, so their fields are listed in the same pass.
const ENVELOPES: [&[u8]; 16] = [
    b"message",
    b"outputs",
    b"extra",
    b"request",
    b"response",
    b"body",
    b"parsed_body",
    b"postData",
    b"content",
    b"status",
    b"when",
    b"then",
    b"result",
    b"log",
    b"value",
    b"timing",
];
const LISTED_LEVELS: usize = 5;
/// No envelope has more, so further fields are stepped over and not kept.
const MOST_FIELDS: usize = 256;

/// Why some text is not a JSON value.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Flaw {
    #[error("the JSON stops before its end")]
    Cut,
    #[error("this is not valid JSON")]
    Malformed,
    #[error("the JSON is nested deeper than the limit of {DEEPEST} levels")]
    TooDeep,
}

/// A JSON value's text, and its fields if it is an envelope.
#[derive(Clone, Debug)]
pub struct Node<'a> {
    pub text: &'a [u8],
    fields: Vec<(&'a [u8], Node<'a>)>,
    /// The [`key_bit`] of every field. The formats ask a record for about a hundred keys, most of which it lacks.
    key_bits: u64,
}

#[inline]
fn key_bit(key: &[u8]) -> u64 {
    1 << ((key.len() * 7 + usize::from(*key.first().unwrap_or(&0))) % 64)
}

impl<'a> Node<'a> {
    /// Reads text that holds exactly one value.
    pub fn whole(mut text: &'a [u8]) -> Result<Self, Flaw> {
        let node = Self::next(&mut text)?;
        if text.trim_ascii().is_empty() { Ok(node) } else { Err(Flaw::Malformed) }
    }

    /// Takes one value off the front of `rest`.
    pub fn next(rest: &mut &'a [u8]) -> Result<Self, Flaw> {
        *rest = rest.trim_ascii_start();
        if rest.starts_with(b"{") { Self::envelope(rest, LISTED_LEVELS) } else { step_over(rest).map(Self::unlisted) }
    }

    fn unlisted(text: &'a [u8]) -> Self {
        Self { text, fields: Vec::new(), key_bits: 0 }
    }

    /// Takes the object that `rest` starts with, and lists its fields and those of the envelopes in it, `levels` deep.
    fn envelope(rest: &mut &'a [u8], levels: usize) -> Result<Self, Flaw> {
        let start = *rest;
        *rest = &start[1..];
        let (mut fields, mut key_bits) = (Vec::with_capacity(if levels == LISTED_LEVELS { 16 } else { 8 }), 0);
        let mut open = !eat(rest, b'}');
        while open {
            let key = take_key(rest)?;
            if fields.len() == MOST_FIELDS {
                step_over(rest)?;
            } else if levels > 1 && rest.starts_with(b"{") && ENVELOPES.contains(&key) {
                fields.push((key, Self::envelope(rest, levels - 1)?));
            } else {
                fields.push((key, Self::unlisted(step_over(rest)?)));
            }
            key_bits |= key_bit(key);
            open = !eat(rest, b'}');
            if open {
                expect(rest, b',')?;
            }
        }
        Ok(Self { text: &start[..start.len() - rest.len()], fields, key_bits })
    }

    fn inside(&self, opening: u8) -> Option<&'a [u8]> {
        (self.text[0] == opening).then(|| &self.text[1..self.text.len() - 1])
    }

    /// The text between an object's braces.
    pub fn members(&self) -> &'a [u8] {
        self.inside(b'{').unwrap_or_default().trim_ascii()
    }

    pub fn is_object(&self) -> bool {
        self.text[0] == b'{'
    }

    pub fn is_list(&self) -> bool {
        self.text[0] == b'['
    }

    /// A field of an envelope, unless it is null.
    #[inline]
    pub fn get(&self, key: &str) -> Option<&Self> {
        if self.key_bits & key_bit(key.as_bytes()) == 0 { None } else { self.find(key) }
    }

    fn find(&self, key: &str) -> Option<&Self> {
        let found = self.fields.iter().find(|(name, _)| *name == key.as_bytes());
        found.map(|(_, value)| value).filter(|value| value.text != b"null")
    }

    /// The first of these fields that is there.
    #[inline]
    pub fn any(&self, keys: &[&str]) -> Option<&Self> {
        keys.iter().find_map(|key| self.get(key))
    }

    /// A string field of an envelope.
    #[inline]
    pub fn text_of(&self, key: &str) -> Option<Cow<'a, str>> {
        self.get(key)?.string()
    }

    /// A field of an envelope, if it has this type.
    pub fn field<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        self.get(key)?.parse()
    }

    /// The sound items of a list under a key of an envelope.
    pub fn list(&self, key: &str) -> impl Iterator<Item = Node<'a>> + use<'a> {
        self.get(key).map(Self::items).into_iter().flatten().flatten()
    }

    /// A list's items; none for any other value.
    pub fn items(&self) -> impl Iterator<Item = Result<Node<'a>, Flaw>> + use<'a> {
        let mut rest = self.inside(b'[').unwrap_or_default();
        std::iter::from_fn(move || {
            let item = (!rest.trim_ascii_start().is_empty()).then(|| Node::next(&mut rest))?;
            if item.is_ok() && (eat(&mut rest, b',') || rest.is_empty()) {
                return Some(item);
            }
            rest = &[];
            Some(item.and(Err(Flaw::Malformed)))
        })
    }

    /// A string's text.
    pub fn string(&self) -> Option<Cow<'a, str>> {
        match self.inside(b'"')? {
            plain if memchr::memchr(b'\\', plain).is_none() => Some(String::from_utf8_lossy(plain)),
            _ => self.parse().map(Cow::Owned),
        }
    }

    /// The value, if it has this type.
    pub fn parse<T: DeserializeOwned>(&self) -> Option<T> {
        crate::util::json::parse(self.text).ok()
    }
}

/// Takes the text of the value that `rest` starts with.
#[inline]
fn step_over<'a>(rest: &mut &'a [u8]) -> Result<&'a [u8], Flaw> {
    let length = match rest.first().ok_or(Flaw::Cut)? {
        b'"' => string_length(rest)?,
        b'{' | b'[' => enclosed_length(rest)?,
        b'-' | b'0'..=b'9' | b't' | b'f' | b'n' | b'N' | b'I' => {
            rest.iter().take_while(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'-' | b'.')).count()
        }
        _ => return Err(Flaw::Malformed),
    };
    let (value, after) = rest.split_at(length);
    *rest = after;
    Ok(value)
}

/// Takes a key and its colon, up to the value.
fn take_key<'a>(rest: &mut &'a [u8]) -> Result<&'a [u8], Flaw> {
    let start = rest.trim_ascii_start();
    expect(rest, b'"')?;
    let (key, after) = start.split_at(string_length(start)?);
    *rest = after;
    expect(rest, b':')?;
    *rest = rest.trim_ascii_start();
    Ok(&key[1..key.len() - 1])
}

#[inline]
fn eat(rest: &mut &[u8], byte: u8) -> bool {
    *rest = rest.trim_ascii_start();
    let is_next = rest.first() == Some(&byte);
    *rest = &rest[usize::from(is_next)..];
    is_next
}

fn expect(rest: &mut &[u8], byte: u8) -> Result<(), Flaw> {
    match eat(rest, byte) {
        true => Ok(()),
        false if rest.is_empty() => Err(Flaw::Cut),
        false => Err(Flaw::Malformed),
    }
}

/// Keys and ids are short and plain, and are not worth a whole block, so they are searched eight bytes at a time.
fn string_length(text: &[u8]) -> Result<usize, Flaw> {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    for (index, word) in text[1..].as_chunks::<8>().0.iter().take(8).enumerate() {
        // The lowest bit that is set is in the first byte that equals this one.
        let find = |byte: u8| {
            let zero_if_equal = u64::from_le_bytes(*word) ^ (ONES * u64::from(byte));
            zero_if_equal.wrapping_sub(ONES) & !zero_if_equal & (ONES << 7)
        };
        let found = find(b'"') | find(b'\\');
        if found != 0 {
            let at = 1 + 8 * index + found.trailing_zeros() as usize / 8;
            return if text[at] == b'"' { Ok(at + 1) } else { enclosed_length(text) };
        }
    }
    enclosed_length(text)
}

/// The length of the string, list or object that `text` starts with. It looks at 64 bytes at a time,
/// a bit for each (Langdale and Lemire, "Parsing Gigabytes of JSON per Second").
fn enclosed_length(text: &[u8]) -> Result<usize, Flaw> {
    let (blocks, tail) = text.as_chunks::<64>();
    let mut last = [b' '; 64];
    last[..tail.len()].copy_from_slice(tail);
    let (mut depth, mut in_string, mut first_is_escaped) = (0, 0u64, false);
    for (index, block) in blocks.iter().chain([&last]).enumerate() {
        let quotes = bits(block, |byte| byte == b'"');
        let quotes = quotes & !escaped(bits(block, |byte| byte == b'\\'), &mut first_is_escaped);
        // A running parity: set from each opening quote up to, but not at, its closing one.
        let inside = [1, 2, 4, 8, 16, 32].into_iter().fold(quotes, |parity, shift| parity ^ (parity << shift));
        let outside = !(inside ^ in_string);
        in_string = if outside >> 63 == 0 { u64::MAX } else { 0 };
        if outside == 0 {
            continue;
        }
        if text[0] == b'"' {
            return Ok(index * 64 + outside.trailing_zeros() as usize + 1);
        }
        // One bit turns `[` and `]` into `{` and `}`.
        let mut brackets = outside & bits(block, |byte| (byte | 0x20 == b'{') | (byte | 0x20 == b'}'));
        while brackets != 0 {
            let at = brackets.trailing_zeros() as usize;
            brackets &= brackets - 1;
            depth = if block[at] | 0x20 == b'{' { depth + 1 } else { depth - 1 };
            match depth {
                0 => return Ok(index * 64 + at + 1),
                1..=DEEPEST => {}
                _ => return Err(Flaw::TooDeep),
            }
        }
    }
    Err(Flaw::Cut)
}

/// A bit for each byte that passes the test, in a form that the compiler vectorises. Iterator adapters would not be
/// inlined in a release build, which has no link-time optimisation.
#[inline(always)]
#[allow(clippy::needless_range_loop)]
fn bits(block: &[u8; 64], test: impl Fn(u8) -> bool) -> u64 {
    const GATHER: u64 = 0x0102_0408_1020_4080;
    let mut flags = [0u8; 64];
    for index in 0..64 {
        flags[index] = u8::from(test(block[index]));
    }
    let mut all = 0;
    for index in 0..8 {
        all |= (u64::from_le_bytes(flags.as_chunks::<8>().0[index]).wrapping_mul(GATHER) >> 56) << (8 * index);
    }
    all
}

/// The bytes that follow an odd number of backslashes. Adding a run's first bit to the run carries to
/// just past its end, and the run is odd if that place and the start differ in parity.
fn escaped(backslashes: u64, first_is_escaped: &mut bool) -> u64 {
    const EVEN: u64 = 0x5555_5555_5555_5555;
    let first = u64::from(*first_is_escaped);
    let runs = backslashes & !first;
    let starts = runs & !(runs << 1);
    let past_even_starts = runs.wrapping_add(starts & EVEN);
    let (past_odd_starts, spills) = runs.overflowing_add(starts & !EVEN);
    *first_is_escaped = spills;
    first | (!runs & ((past_even_starts & !EVEN) | (past_odd_starts & EVEN)))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn any_value(random: &mut fastrand::Rng, depth: usize) -> Value {
        let text = |random: &mut fastrand::Rng| -> String {
            (0..random.usize(..90))
                .map(|_| random.choice("\\\\\\\"{}[]a,é\n".chars().collect::<Vec<_>>()).unwrap())
                .collect()
        };
        match random.usize(..if depth == 0 { 2 } else { 4 }) {
            0 => json!(random.i32(..)),
            1 => text(random).into(),
            2 => (0..random.usize(..4)).map(|_| any_value(random, depth - 1)).collect(),
            _ => (0..random.usize(..4)).map(|_| (text(random), any_value(random, depth - 1))).collect(),
        }
    }

    #[test]
    fn values_end_where_a_parser_says_and_a_cut_one_is_noticed() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let (first, second) = (any_value(&mut random, 3), any_value(&mut random, 3));
            let text = json!({ "request": first, "other": [second, first] }).to_string();
            let node = Node::whole(text.as_bytes()).unwrap();
            assert_eq!(node.get("request").unwrap().parse(), Some(first.clone()));
            let items = node.get("other").unwrap().items().map(|item| item.unwrap().parse::<Value>().unwrap());
            assert_eq!(items.collect::<Vec<_>>(), [second, first]);
            assert_eq!(Node::whole(&text.as_bytes()[..random.usize(..text.len())]).unwrap_err(), Flaw::Cut);
        }
    }
}
