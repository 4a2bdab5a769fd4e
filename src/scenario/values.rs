//! Small value types that accept what people naturally type.

use std::fmt;
use std::marker::PhantomData;
use std::time::Duration;

use schemars::JsonSchema;
use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

const NOT_PLAIN: &str = "this key takes a plain value; if the text starts with `{` or `[`, or holds `: `, quote it";

/// A scalar or a map, told apart without buffering, so that errors keep their line.
pub(super) enum Shape<M> {
    Scalar(String),
    Map(M),
}

/// Stands for a map where a key takes none.
enum Never {}

impl<'de> Deserialize<'de> for Never {
    fn deserialize<D: Deserializer<'de>>(_: D) -> Result<Self, D::Error> {
        Err(D::Error::custom(NOT_PLAIN))
    }
}

impl<'de, M: Deserialize<'de>> Deserialize<'de> for Shape<M> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Shapes<M>(PhantomData<M>);
        macro_rules! scalars {
            ($($visit:ident: $type:ty),*) => {$(
                fn $visit<E: Error>(self, value: $type) -> Result<Self::Value, E> {
                    Ok(Shape::Scalar(value.to_string()))
                }
            )*};
        }
        impl<'de, M: Deserialize<'de>> Visitor<'de> for Shapes<M> {
            type Value = Shape<M>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a value")
            }

            scalars!(visit_str: &str, visit_bool: bool, visit_u64: u64, visit_i64: i64, visit_f64: f64);

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
                M::deserialize(MapAccessDeserializer::new(map)).map(Shape::Map)
            }

            fn visit_seq<A: SeqAccess<'de>>(self, _: A) -> Result<Self::Value, A::Error> {
                Err(A::Error::custom(NOT_PLAIN))
            }
        }
        deserializer.deserialize_any(Shapes(PhantomData))
    }
}

fn scalar<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let Shape::<Never>::Scalar(text) = Shape::deserialize(deserializer)?;
    Ok(text)
}

/// Implements `JsonSchema` inline, for a type with its own `Deserialize`.
macro_rules! schema {
    (impl$([$($generics:tt)*])? for $type:ty, |$generator:pat_param| $schema:tt) => {
        impl$(<$($generics)*>)? schemars::JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                std::any::type_name::<Self>().into()
            }

            fn inline_schema() -> bool {
                true
            }

            fn json_schema($generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!($schema)
            }
        }
    };
}
pub(super) use schema;

/// A list, where one item may be written without brackets. The YAML reader knows it by its name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct List<T>(pub Vec<T>);

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> std::ops::Deref for List<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

schema!(impl[T: JsonSchema] for List<T>, |generator| {
    "anyOf": [generator.subschema_for::<T>(), generator.subschema_for::<Vec<T>>()]
});

/// Text, written in place or kept in a file.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields)]
pub enum TextOrFile {
    Text(String),
    File { file: String },
}

impl<'de> Deserialize<'de> for TextOrFile {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct File {
            file: String,
        }
        Ok(match Shape::<File>::deserialize(deserializer)? {
            Shape::Scalar(text) => Self::Text(text),
            Shape::Map(File { file }) => Self::File { file },
        })
    }
}

/// A length of time such as `30s`, `5m` or `14d`. A bare number counts units of `UNIT` seconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span<const UNIT: u32 = 1>(pub Duration);

/// A length of time in which a bare number means days.
pub type Days = Span<86_400>;

impl<const UNIT: u32> std::str::FromStr for Span<UNIT> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const CENTURY: Duration = Duration::from_secs(100 * 365 * 86_400);
        let duration = match text.parse::<f64>() {
            Ok(count) => Duration::try_from_secs_f64(count * f64::from(UNIT)).ok(),
            Err(_) => (text.parse::<jiff::Span>().ok())
                .and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok())
                .and_then(|duration| duration.try_into().ok()),
        };
        let sane = duration.filter(|duration| *duration <= CENTURY);
        sane.map(Self).ok_or_else(|| format!("`{text}` is not a length of time; write it like 500ms, 30s, 5m or 14d"))
    }
}

impl<'de, const UNIT: u32> Deserialize<'de> for Span<UNIT> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        scalar(deserializer)?.parse().map_err(D::Error::custom)
    }
}

impl<const UNIT: u32> Serialize for Span<UNIT> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{}s", self.0.as_secs_f64()))
    }
}

schema!(impl[const UNIT: u32] for Span<UNIT>, |_| { "type": ["string", "number"], "examples": ["30s", "5m", "14d"] });

/// A share, written as `5%` or `0.05`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Share(pub f64);

impl<'de> Deserialize<'de> for Share {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = scalar(deserializer)?;
        let share = match text.strip_suffix('%') {
            Some(percent) => percent.trim().parse::<f64>().ok().map(|percent| percent / 100.0),
            // A bare 5 could be 5% or 500%.
            None => text.parse().ok().filter(|share| *share < 1.0),
        };
        let share = share.filter(|share| (0.0..1e4).contains(share)).map(Self);
        share.ok_or_else(|| D::Error::custom(format!("`{text}` is not clearly a share; write it like 5%")))
    }
}

impl Serialize for Share {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{}%", (self.0 * 1e8).round() / 1e6))
    }
}

schema!(impl for Share, |_| { "type": ["string", "number"], "examples": ["5%"] });

/// Any scalar, as text.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Word(pub String);

impl<'de> Deserialize<'de> for Word {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        scalar(deserializer).map(Self)
    }
}

schema!(impl for Word, |_| { "type": ["string", "number", "boolean"] });
