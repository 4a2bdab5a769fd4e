//! Flat rows of typed fields, for CSV and Parquet.

use std::borrow::Cow;
use std::fmt::Write;

use rust_decimal::Decimal;

use super::text;

/// One value of a row. `None` is unknown, or does not apply.
pub enum Field<'a> {
    Text(Option<Cow<'a, str>>),
    Number(Option<Decimal>),
}

pub fn words<'a>(text: impl Into<Cow<'a, str>>) -> Field<'a> {
    Field::Text(Some(text.into()))
}

pub fn maybe(text: Option<&str>) -> Field<'_> {
    Field::Text(text.map(Cow::from))
}

pub fn number<'a>(value: impl Into<Decimal>) -> Field<'a> {
    Field::Number(Some(value.into()))
}

/// Rows that are made as they are written.
pub struct Sheet<'a> {
    /// The names of the columns of text, which come first in each row.
    pub labels: Vec<&'static str>,
    pub numbers: Vec<&'static str>,
    pub rows: Box<dyn Iterator<Item = Vec<Field<'a>>> + 'a>,
}

impl Sheet<'_> {
    pub fn csv(self) -> Vec<u8> {
        let write = || -> csv::Result<Vec<u8>> {
            let mut writer = csv::Writer::from_writer(Vec::new());
            writer.write_record(self.labels.iter().chain(&self.numbers))?;
            let mut cell = String::new();
            for row in self.rows {
                for field in row {
                    cell.clear();
                    match field {
                        Field::Text(Some(text)) => push_inert(&mut cell, &text),
                        Field::Number(Some(number)) => drop(write!(cell, "{number}")),
                        Field::Text(None) | Field::Number(None) => {}
                    }
                    writer.write_field(&cell)?;
                }
                writer.write_record(None::<&[u8]>)?;
            }
            Ok(writer.into_inner().map_err(|failed| failed.into_error())?)
        };
        write().expect("rows as long as their header are written to memory")
    }
}

/// Adds text that no spreadsheet runs as a formula, even one that splits cells at semicolons.
fn push_inert(cell: &mut String, text: &str) {
    let is_number = text.parse::<Decimal>().is_ok();
    for piece in text::one_line(text).split_inclusive(';') {
        let start = piece.trim_start_matches(|c: char| c.is_whitespace() || c == '"');
        if !is_number && start.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']) {
            cell.push('\'');
        }
        cell.push_str(piece);
    }
}
