//! A YAML cassette as JSON text, so that one reader serves both. Tags are dropped: `!!binary` and Ruby's
//! `!binary` stay base64, which a body may be anyway.

use std::collections::HashMap;
use std::ops::Range;

use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};

use super::json::DEEPEST;
use crate::util::files::MIB;

/// How much text aliases may repeat.
const MOST_ALIASED: usize = 64 * MIB as usize;

struct Open {
    is_map: bool,
    children: usize,
    anchor: usize,
    start: usize,
}

/// Each document becomes one JSON value on a line of its own.
pub fn to_json(yaml: &str) -> Result<Vec<u8>, String> {
    let mut json = Vec::with_capacity(yaml.len());
    let mut open: Vec<Open> = Vec::new();
    let mut anchors: HashMap<usize, Range<usize>> = HashMap::new();
    let mut aliased = 0;
    for parsed in Parser::new_from_str(yaml) {
        let (event, _) = parsed
            .map_err(|error| format!("line {}: this is not valid YAML: {}", error.marker().line(), error.info()))?;
        let is_key = event.is_node() && separate(open.last_mut(), &mut json);
        let start = json.len();
        let (anchor, start) = match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                match literal(&value).filter(|_| matches!(style, ScalarStyle::Plain { .. }) && tag.is_none() && !is_key)
                {
                    Some(literal) => json.extend_from_slice(literal.as_bytes()),
                    None => serde_json::to_writer(&mut json, &*value).expect("a string is valid JSON"),
                }
                (anchor_id, start)
            }
            Event::Alias { anchor_id, .. } => {
                let range = anchors.get(&anchor_id).ok_or("a YAML alias refers to the value that holds it")?;
                aliased += range.len();
                if aliased > MOST_ALIASED {
                    return Err(format!("YAML aliases repeat more than the limit of {} MiB", MOST_ALIASED >> 20));
                }
                json.extend_from_within(range.clone());
                continue;
            }
            Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                if open.len() == DEEPEST {
                    return Err(format!("the YAML is nested deeper than the limit of {DEEPEST} levels"));
                }
                let is_map = matches!(event, Event::MappingStart { .. });
                json.push(if is_map { b'{' } else { b'[' });
                open.push(Open { is_map, children: 0, anchor: anchor_id, start });
                continue;
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Some(closed) = open.pop() else { continue };
                json.push(if closed.is_map { b'}' } else { b']' });
                (closed.anchor, closed.start)
            }
            _ => continue,
        };
        if anchor != 0 {
            anchors.insert(anchor, start..json.len());
        }
    }
    Ok(json)
}

/// Writes what goes before the next value, and says whether that value is a key.
fn separate(parent: Option<&mut Open>, json: &mut Vec<u8>) -> bool {
    let Some(parent) = parent else {
        json.push(b'\n');
        return false;
    };
    let follows_key = parent.is_map && parent.children % 2 == 1;
    if parent.children > 0 {
        json.push(if follows_key { b':' } else { b',' });
    }
    parent.children += 1;
    parent.is_map && !follows_key
}

/// The JSON for a plain scalar that is not a string.
fn literal(plain: &str) -> Option<&str> {
    match plain {
        "" | "~" | "null" => Some("null"),
        "true" | "false" => Some(plain),
        _ => plain.parse::<serde_json::Number>().ok().map(|_| plain),
    }
}
