//! Between JSON and the interpreter's values.

use monty_types::{ExcType, MontyException, MontyObject};
use serde_json::{Map, Number, Value};

/// Under the depth at which serde_json stops reading, so that whatever is written can be read back.
const DEEPEST: usize = 100;

pub(super) fn to_python(value: &Value) -> MontyObject {
    match value {
        Value::Null => MontyObject::None,
        Value::Bool(flag) => MontyObject::Bool(*flag),
        Value::Number(number) => match (number.as_i64(), number.as_u64()) {
            (Some(small), _) => MontyObject::Int(small),
            (_, Some(large)) => MontyObject::BigInt(large.into()),
            _ => MontyObject::Float(number.as_f64().unwrap_or(f64::NAN)),
        },
        Value::String(text) => MontyObject::String(text.clone()),
        Value::Array(items) => MontyObject::List(items.iter().map(to_python).collect()),
        Value::Object(fields) => to_dict(fields),
    }
}

pub(super) fn to_dict(fields: &Map<String, Value>) -> MontyObject {
    MontyObject::Dict(fields.iter().map(|(key, value)| (MontyObject::String(key.clone()), to_python(value))).collect())
}

/// As `json.dumps` would have it, except that sets, dates and dataclasses are accepted too.
pub(super) fn to_json(value: MontyObject) -> Result<Value, MontyException> {
    nested(value, 0)
}

pub(super) fn type_error(message: String) -> MontyException {
    MontyException::new(ExcType::TypeError, Some(message))
}

fn nested(value: MontyObject, depth: usize) -> Result<Value, MontyException> {
    use MontyObject as Py;
    if depth > DEEPEST {
        return Err(type_error(format!("the value is nested more than {DEEPEST} deep")));
    }
    let unfit = |value: &Py| {
        type_error(format!("{} cannot be written as JSON", crate::util::files::clip(&value.py_repr(), 80)))
    };
    Ok(match value {
        Py::None => Value::Null,
        Py::Bool(flag) => flag.into(),
        Py::Int(number) => number.into(),
        Py::BigInt(ref number) => u64::try_from(number).map_err(|_| unfit(&value))?.into(),
        Py::Float(number) => Number::from_f64(number).ok_or_else(|| unfit(&value))?.into(),
        Py::String(text) => text.into(),
        Py::List(items)
        | Py::Tuple(items)
        | Py::Set(items)
        | Py::FrozenSet(items)
        | Py::NamedTuple { values: items, .. } => {
            items.into_iter().map(|item| nested(item, depth + 1)).collect::<Result<_, _>>()?
        }
        Py::Dict(pairs) => {
            let field = |(key, value)| {
                let key = match nested(key, depth + 1)? {
                    Value::String(text) => text,
                    other => other.to_string(),
                };
                Ok((key, nested(value, depth + 1)?))
            };
            Value::Object(pairs.into_iter().map(field).collect::<Result<_, MontyException>>()?)
        }
        Py::ClassInstance(instance) => nested(Py::Dict(instance.attrs), depth)?,
        Py::Date(date) => format!("{:04}-{:02}-{:02}", date.year, date.month, date.day).into(),
        other => return Err(unfit(&other)),
    })
}
