//! What a task's answer and calls must be like. `grade` does the checking.

use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

use super::values::{List, Shape, TextOrFile, Word, schema};

/// Every check that is given must hold.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Expect {
    /// Text that the answer must hold.
    #[schemars(with = "List<Word>")]
    pub contains: List<String>,
    /// Text that the answer must not hold.
    #[schemars(with = "List<Word>")]
    pub not_contains: List<String>,
    /// Regular expressions that must match the answer.
    pub regex: List<String>,
    /// The JSON in the answer must equal this.
    pub json: Option<Value>,
    /// The JSON in the answer must hold at least this.
    pub json_subset: Option<Value>,
    /// Numbers that the answer must state.
    pub number: List<Number>,
    /// Calls that must be made: exactly once, unless a count is given.
    pub calls: List<CallPattern>,
    /// Calls that must not be made.
    pub no_calls: List<CallPattern>,
    /// Python that sees `answer`, `calls` and `params`, and fails by raising or by ending on a false value.
    pub python: Option<TextOrFile>,
    /// The answer must state what the task's solution prints.
    pub solution: bool,
}

impl Expect {
    /// The source of the `python` check. In a task's expectation, a file that it names has been read.
    pub(crate) fn python_source(&self) -> Option<&str> {
        let Some(TextOrFile::Text(source)) = &self.python else { return None };
        Some(source)
    }
}

/// A number, and how far off it may be.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Number {
    pub value: Word,
    /// An amount such as `0.01`, or a share such as `1%`.
    pub tolerance: Option<Word>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NumberMap {
    value: Word,
    tolerance: Option<Word>,
}

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(match Shape::<NumberMap>::deserialize(deserializer)? {
            Shape::Scalar(value) => Self { value: Word(value), tolerance: None },
            Shape::Map(NumberMap { value, tolerance }) => Self { value, tolerance },
        })
    }
}

schema!(impl for Number, |generator| {
    "anyOf": [generator.subschema_for::<Word>(), generator.subschema_for::<NumberMap>()]
});

impl Number {
    /// The value and the largest difference allowed, if both are numbers.
    pub fn target(&self) -> Option<(f64, f64)> {
        let read = |text: &str| text.trim().parse::<f64>().ok().filter(|number| number.is_finite());
        let value = read(&self.value.0)?;
        let tolerance = match &self.tolerance {
            None => 0.0,
            Some(Word(text)) => match text.strip_suffix('%') {
                Some(percent) => value.abs() * read(percent)? / 100.0,
                None => read(text)?,
            },
        };
        Some((value, tolerance.abs()))
    }
}

/// Calls of one tool, written as its name or as a map.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct CallPattern(pub CallRule);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CallRule {
    pub tool: String,
    /// Only calls with at least these arguments count.
    #[serde(default)]
    pub args: Map<String, Value>,
    pub count: Option<usize>,
    pub min: Option<usize>,
    pub max: Option<usize>,
}

impl<'de> Deserialize<'de> for CallPattern {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(match Shape::<CallRule>::deserialize(deserializer)? {
            Shape::Scalar(tool) => CallRule { tool, ..CallRule::default() },
            Shape::Map(rule) => rule,
        }))
    }
}

schema!(impl for CallPattern, |generator| { "anyOf": [{ "type": "string" }, generator.subschema_for::<CallRule>()] });

/// `expect` as a file writes it: a map of checks, or the word `solution`.
#[derive(Clone, Debug)]
pub(super) struct ExpectSpec(pub Expect);

impl<'de> Deserialize<'de> for ExpectSpec {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Shape::<Expect>::deserialize(deserializer)? {
            Shape::Map(expect) => Ok(Self(expect)),
            Shape::Scalar(word) if word == "solution" => Ok(Self(Expect { solution: true, ..Expect::default() })),
            Shape::Scalar(word) => Err(D::Error::custom(format!("write `expect: {{ contains: [{word}] }}`"))),
        }
    }
}

schema!(impl for ExpectSpec, |generator| { "anyOf": [{ "const": "solution" }, generator.subschema_for::<Expect>()] });
