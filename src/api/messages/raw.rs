//! JSON that is kept as it was written.

use std::borrow::Cow;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

pub type Raw = Box<RawValue>;

/// A JSON object's fields, in order and unparsed.
pub type Fields = IndexMap<String, Raw>;

/// The same, left in the text that they were read from.
pub(super) type BorrowedFields<'a> = IndexMap<Borrowed<'a>, &'a RawValue, FxBuildHasher>;

/// A string that is copied only if it has an escape.
#[derive(PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Borrowed<'a>(#[serde(borrow)] pub Cow<'a, str>);

/// Any value as raw JSON.
pub fn raw(value: &impl Serialize) -> Raw {
    serde_json::value::to_raw_value(value).expect("our types have string keys")
}
