//! JSON that is kept as it was written.

pub type Raw = Box<serde_json::value::RawValue>;

/// Any value as raw JSON.
pub fn raw(value: &impl serde::Serialize) -> Raw {
    serde_json::value::to_raw_value(value).expect("our types have string keys")
}
