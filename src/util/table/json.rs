//! Reads a JSON list of objects, or one object a line, without building a tree.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;
use std::path::Path;

use serde::de::{Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::number;
use super::rows::{Table, check_size, write_string};
use crate::util::problem::{Place, Problem, Result};

pub(super) fn read(text: &str, path: &Path, as_typed: bool) -> Result<Table> {
    let mut rows = Rows { as_typed, ..Rows::default() };
    let is_one_document = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
    let outcome = if text.trim_start().starts_with('[') { rows.list(text) } else { rows.lines(text, is_one_document) };
    match (outcome, rows.refusal) {
        (Ok(()), _) => Ok(rows.table),
        (Err(_), Some(problem)) => Err(problem),
        (Err(error), None) => Err(explain(&error, text, path)),
    }
}

fn explain(error: &serde_json::Error, text: &str, path: &Path) -> Problem {
    let line = text.lines().nth(error.line().saturating_sub(1)).unwrap_or_default();
    let near = &line[line.floor_char_boundary(error.column().saturating_sub(60))..];
    let excerpt = Some(crate::util::files::clip(near, 100));
    let problem = Problem::new(format!("the file is not a table in JSON: {error}"));
    problem.at(Place { file: path.to_owned(), line: Some(error.line().max(1)), key: None, excerpt }).help(
        "write a list of objects, or one object a line; JSON has no comments, code fences, trailing commas or NaN",
    )
}

#[derive(Default)]
struct Rows {
    table: Table,
    /// Keeps a number as text, in its own spelling.
    as_typed: bool,
    positions: HashMap<String, usize>,
    /// A problem of ours, which has to wait while the parser unwinds.
    refusal: Option<Problem>,
}

impl Rows {
    fn list(&mut self, text: &str) -> serde_json::Result<()> {
        let mut parser = serde_json::Deserializer::from_str(text);
        parser.deserialize_seq(self)?;
        parser.end()
    }

    fn lines(&mut self, text: &str, is_one_document: bool) -> serde_json::Result<()> {
        let mut objects = serde_json::Deserializer::from_str(text).into_iter::<Row>().peekable();
        while let Some(row) = objects.next().transpose()? {
            if !(is_one_document && self.table.is_empty() && objects.peek().is_none()) {
                self.add(&row)?;
                continue;
            }
            // An export often wraps its rows, as in `{"rows": [...]}`. Anything more could be a row itself.
            return match &row.0[..] {
                [(_, rows)] if rows.get().starts_with('[') => self.list(rows.get()),
                _ => Err(Error::custom("it holds one object, not a list of rows")),
            };
        }
        Ok(())
    }

    fn add<E: Error>(&mut self, row: &Row) -> Result<(), E> {
        self.push(row).map_err(|problem| E::custom(&self.refusal.insert(problem).message))
    }

    fn push(&mut self, row: &Row) -> Result<()> {
        let mut cells: Vec<(usize, &str)> =
            row.0.iter().enumerate().map(|(place, (name, value))| (self.column(&name.0, place), value.get())).collect();
        // Of two equal keys the last counts, as in any JSON reader.
        cells.reverse();
        cells.sort_by_key(|(column, _)| *column);
        cells.dedup_by_key(|(column, _)| *column);
        for (column, value) in cells {
            if self.as_typed && value.starts_with(|first: char| first == '-' || first.is_ascii_digit()) {
                write_string(&mut self.table.values, value);
            } else {
                compact(value, &mut self.table.values);
            }
            self.table.end_cell(column)?;
        }
        self.table.end_row()
    }

    fn column(&mut self, name: &str, usual: usize) -> usize {
        let columns = &mut self.table.columns;
        if columns.get(usual).is_some_and(|column| column == name) {
            return usual;
        }
        *self.positions.entry(name.to_owned()).or_insert_with(|| {
            columns.push(name.to_owned());
            columns.len() - 1
        })
    }
}

impl<'de> Visitor<'de> for &mut Rows {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list of rows")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        while let Some(row) = list.next_element()? {
            self.add(&row)?;
        }
        Ok(())
    }
}

#[derive(Deserialize)]
struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

#[derive(Default)]
struct Row<'a>(Vec<(Name<'a>, &'a RawValue)>);

impl<'de> Deserialize<'de> for Row<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Row<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object for a row")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut fields: A) -> Result<Self, A::Error> {
        while let Some(field) = fields.next_entry()? {
            self.0.push(field);
            check_size(0, self.0.len(), 0).map_err(|problem| Error::custom(problem.message))?;
        }
        Ok(self)
    }
}

/// Writes valid JSON without spaces, and with one spelling for each string and number.
pub fn compact(json: &str, out: &mut Vec<u8>) {
    for (_, token) in tokens(json) {
        let unescaped = || crate::util::json::parse::<String>(token).ok();
        match token.as_bytes()[0] {
            b'"' if token.contains('\\') => match unescaped() {
                Some(text) => write_string(out, &text),
                None => out.extend(token.as_bytes()),
            },
            b'-' | b'0'..=b'9' => out.extend(number::from_json(token).as_deref().unwrap_or(token).as_bytes()),
            first if first.is_ascii_whitespace() => {}
            _ => out.extend(token.as_bytes()),
        }
    }
}

/// Splits valid JSON into strings, numbers and single other characters, each with its offset.
pub fn tokens(json: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let rest = &json.as_bytes()[start..];
        let length = match rest.first()? {
            b'"' => {
                let mut end = 1;
                while let Some(found) = rest.get(end..).and_then(|tail| memchr::memchr2(b'"', b'\\', tail)) {
                    end += found + 1;
                    if rest[end - 1] == b'"' {
                        break;
                    }
                    end += 1;
                }
                end
            }
            b'-' | b'0'..=b'9' => rest.iter().take_while(|byte| b"0123456789+-.eE".contains(byte)).count(),
            _ => 1,
        };
        start += length;
        Some((start - length, json.get(start - length..start)?))
    })
}
