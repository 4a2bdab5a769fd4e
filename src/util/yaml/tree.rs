//! Parsed YAML, from which any type can be read.
//!
//! The parser's own deserialiser is compiled again for every type that it reads, and that took a large part of the
//! build. So it reads only [`Node`], and the small [`Reader`] reads everything else.

use std::fmt;

use serde::de::value::StrDeserializer;
use serde::de::{self, DeserializeSeed, Error as _, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, forward_to_deserialize_any};
use serde_saphyr::Spanned;

use crate::util::problem::Problem;

/// The name of a newtype around a list in which one item may be written without brackets.
const LENIENT_LIST: &str = "List";

pub type Node = Spanned<Content>;

pub enum Content {
    Null,
    Bool(bool),
    Unsigned(u64),
    Negative(i64),
    Float(f64),
    /// A number that JSON cannot hold. It may be an id, such as `12e4567`.
    OutOfRange,
    Text(String),
    List(Vec<Node>),
    Map(Vec<(String, Node)>),
}

impl<'de> Deserialize<'de> for Content {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ContentVisitor)
    }
}

struct ContentVisitor;

impl<'de> Visitor<'de> for ContentVisitor {
    type Value = Content;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a value")
    }

    fn visit_unit<E>(self) -> Result<Content, E> {
        Ok(Content::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Content, E> {
        Ok(Content::Bool(value))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Content, E> {
        Ok(Content::Unsigned(value))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Content, E> {
        Ok(u64::try_from(value).map_or(Content::Negative(value), Content::Unsigned))
    }

    fn visit_u128<E>(self, _: u128) -> Result<Content, E> {
        Ok(Content::OutOfRange)
    }

    fn visit_i128<E>(self, _: i128) -> Result<Content, E> {
        Ok(Content::OutOfRange)
    }

    fn visit_f64<E>(self, value: f64) -> Result<Content, E> {
        Ok(if value.is_finite() { Content::Float(value) } else { Content::OutOfRange })
    }

    fn visit_str<E>(self, text: &str) -> Result<Content, E> {
        Ok(Content::Text(text.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Content, A::Error> {
        std::iter::from_fn(|| list.next_element().transpose()).collect::<Result<_, _>>().map(Content::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Content, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>().map(Content::Map)
    }
}

/// A value that does not fit its type.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.0)]
pub struct Mismatch(Box<(Problem, String)>);

impl Mismatch {
    fn new(problem: Problem) -> Self {
        Self(Box::new((problem, String::new())))
    }

    /// The problem, and the key of the value, such as `tools[0].source`.
    pub fn into_parts(self) -> (Problem, String) {
        let (problem, key) = *self.0;
        (problem, key.strip_prefix('.').unwrap_or(&key).to_owned())
    }

    fn inside(mut self, step: fmt::Arguments) -> Self {
        self.0.1.insert_str(0, &step.to_string());
        self
    }
}

impl de::Error for Mismatch {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self::new(Problem::new(message.to_string()))
    }

    fn unknown_field(key: &str, known: &'static [&'static str]) -> Self {
        Self::new(Problem::new(format!("unknown key `{key}`")).suggest(key, known.iter().copied()))
    }

    fn unknown_variant(value: &str, known: &'static [&'static str]) -> Self {
        Self::new(Problem::new(format!("unknown value `{value}`")).suggest(value, known.iter().copied()))
    }

    fn missing_field(key: &'static str) -> Self {
        Self::new(Problem::new(format!("the key `{key}` is missing")).help(format!("add `{key}:`")))
    }
}

fn must_be(what: &str, help: &str) -> Mismatch {
    Mismatch::new(Problem::new(format!("this must be {what}")).help(help))
}

/// Reads a node as the type asks: a number in quotes is a number, and a number read as text keeps its spelling.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    node: &'a Node,
    /// The YAML that the node came from.
    source: &'a str,
    may_be_lone_item: bool,
}

impl<'a> Reader<'a> {
    pub fn new(node: &'a Node, source: &'a str) -> Self {
        Self { node, source, may_be_lone_item: false }
    }

    fn text(self) -> Result<&'a str, Mismatch> {
        match &self.node.value {
            Content::Text(text) => Ok(text),
            Content::Null => Err(must_be("text", "give it a value, and put `null` or `~` in quotes")),
            Content::List(_) | Content::Map(_) => {
                Err(must_be("text", "if the text starts with `{` or `[`, or holds `: `, put it in quotes"))
            }
            _ => {
                let span = self.node.defined.span();
                let (start, length) = span.byte_offset().zip(span.byte_len()).expect("the source is a string");
                Ok(&self.source[start as usize..][..length as usize])
            }
        }
    }

    fn quoted<T: std::str::FromStr>(self) -> Option<T> {
        let Content::Text(text) = &self.node.value else { return None };
        text.trim().to_ascii_lowercase().parse().ok()
    }

    fn whole_number(self, largest: u64) -> Result<u64, Mismatch> {
        let number = if let Content::Unsigned(number) = self.node.value { Some(number) } else { self.quoted() };
        match number {
            Some(number) if number > largest => Err(Mismatch::custom(format!("this must be at most {largest}"))),
            Some(number) => Ok(number),
            None => Err(must_be("a whole number", "write digits only, such as 100000")),
        }
    }

    fn float(self) -> Result<f64, Mismatch> {
        match self.node.value {
            Content::Unsigned(number) => Ok(number as f64),
            Content::Negative(number) => Ok(number as f64),
            Content::Float(number) => Ok(number),
            _ => (self.quoted().filter(|number: &f64| number.is_finite()))
                .ok_or_else(|| must_be("a number", "write it like 2.5")),
        }
    }

    fn boolean(self) -> Result<bool, Mismatch> {
        let value = if let Content::Bool(value) = self.node.value { Some(value) } else { self.quoted() };
        value.ok_or_else(|| Mismatch::custom("this must be `true` or `false`"))
    }

    fn items(self) -> Result<Items<'a>, Mismatch> {
        let nodes = match &self.node.value {
            Content::List(nodes) => nodes,
            Content::Null => &[][..],
            _ if self.may_be_lone_item => std::slice::from_ref(self.node),
            _ => return Err(must_be("a list", "write it like [a, b], or start each item's line with `- `")),
        };
        Ok(Items { list: self, nodes: nodes.iter().enumerate() })
    }

    fn entries(self) -> Result<Entries<'a>, Mismatch> {
        match &self.node.value {
            Content::Map(entries) => Ok(Entries { entries, source: self.source }),
            Content::Null => Ok(Entries { entries: &[], source: self.source }),
            _ => Err(must_be("a map of keys and values", "write it like { key: value }, with a space after the colon")),
        }
    }
}

impl<'de> Deserializer<'de> for Reader<'de> {
    type Error = Mismatch;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        match &self.node.value {
            Content::Null => visitor.visit_unit(),
            Content::Bool(value) => visitor.visit_bool(*value),
            Content::Unsigned(number) => visitor.visit_u64(*number),
            Content::Negative(number) => visitor.visit_i64(*number),
            Content::Float(number) => visitor.visit_f64(*number),
            Content::OutOfRange => Err(must_be("a number that JSON can hold", "if it is text, put it in quotes")),
            Content::Text(text) => visitor.visit_str(text),
            Content::List(_) => self.deserialize_seq(visitor),
            Content::Map(_) => self.deserialize_map(visitor),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        visitor.visit_bool(self.boolean()?)
    }

    fn deserialize_u32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        visitor.visit_u64(self.whole_number(u32::MAX.into())?)
    }

    fn deserialize_u64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        visitor.visit_u64(self.whole_number(u64::MAX)?)
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        visitor.visit_f64(self.float()?)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        visitor.visit_str(self.text()?)
    }

    fn deserialize_char<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        self.deserialize_string(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        if let Content::Null = self.node.value { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &str, visitor: V) -> Result<V::Value, Mismatch> {
        if name != LENIENT_LIST {
            return visitor.visit_newtype_struct(self);
        }
        match self.node.value {
            Content::Null => Err(must_be("a value or a list", "fill it in, or remove the key")),
            _ => visitor.visit_newtype_struct(Reader { may_be_lone_item: true, ..self }),
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        visitor.visit_seq(self.items()?)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        visitor.visit_map(self.entries()?)
    }

    fn deserialize_struct<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Mismatch> {
        self.deserialize_map(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Mismatch> {
        visitor.visit_enum(StrDeserializer::new(self.text()?))
    }

    forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 u16 f32 str bytes byte_buf unit unit_struct tuple tuple_struct identifier ignored_any
    }
}

struct Items<'a> {
    list: Reader<'a>,
    nodes: std::iter::Enumerate<std::slice::Iter<'a, Node>>,
}

impl<'de> SeqAccess<'de> for Items<'de> {
    type Error = Mismatch;

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>, Mismatch> {
        let Some((index, node)) = self.nodes.next() else { return Ok(None) };
        seed.deserialize(Reader::new(node, self.list.source)).map(Some).map_err(|error| match self.list.node.value {
            Content::List(_) => error.inside(format_args!("[{index}]")),
            _ => error,
        })
    }
}

struct Entries<'a> {
    /// Those whose values have not been read yet.
    entries: &'a [(String, Node)],
    source: &'a str,
}

impl<'de> MapAccess<'de> for Entries<'de> {
    type Error = Mismatch;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, Mismatch> {
        let Some((key, _)) = self.entries.first() else { return Ok(None) };
        let read = seed.deserialize(StrDeserializer::<Mismatch>::new(key));
        read.map(Some).map_err(|error| error.inside(format_args!(".{key}")))
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Mismatch> {
        let (key, node) = self.entries.split_off_first().expect("its key has been read");
        seed.deserialize(Reader::new(node, self.source)).map_err(|error| error.inside(format_args!(".{key}")))
    }
}
