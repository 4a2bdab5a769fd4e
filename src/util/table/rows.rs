//! A table in memory, and the limits on its size.

use indexmap::IndexSet;
use serde_json::{Map, Value};

use super::number;
use crate::util::files::MIB;
use crate::util::problem::{Problem, Result};

/// The limit on a file, and on its values once they are unpacked.
pub(super) const MOST_BYTES: u64 = 256 * MIB;
const MOST_ROWS: usize = 2_000_000;
pub(super) const MOST_COLUMNS: usize = 2_000;
const MOST_CELLS: usize = 20_000_000;

/// Whether two column names are the same but for letter case and spacing.
pub fn same_name(a: &str, b: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = char> {
        name.chars().filter(|c| !c.is_whitespace() && !matches!(c, '_' | '-')).flat_map(char::to_lowercase)
    }
    letters(a).eq(letters(b))
}

/// Rows of values, each kept as compact JSON, so that a result is put together by copying.
#[derive(Debug, Default)]
pub struct Table {
    pub(super) columns: Vec<String>,
    pub(super) values: Vec<u8>,
    /// Row by row, in column order. A row of a JSON file may lack some columns.
    pub(super) cells: Vec<Cell>,
    /// Where each row ends in `cells`.
    pub(super) row_ends: Vec<u32>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Cell {
    column: u32,
    /// Where its value ends in `values`.
    end: u32,
}

impl Table {
    /// Gives columns the spelling that a tool's description promises for them, as in `{id, amount}`.
    pub fn spelled_as(mut self, description: &str) -> Self {
        let lists = description.split('{').skip(1).filter_map(|rest| rest.split('}').next());
        let fields = lists.flat_map(|list| list.split(',')).filter_map(|field| field.split(':').next());
        let promised: IndexSet<&str> = fields.map(|name| name.trim().trim_matches(['"', '\'', '`'])).collect();
        for name in &promised {
            if let Some(column) = self.column(name).filter(|&column| !promised.contains(&*self.columns[column])) {
                self.columns[column] = (*name).to_owned();
            }
        }
        self
    }

    pub fn len(&self) -> usize {
        self.row_ends.len()
    }

    pub fn is_empty(&self) -> bool {
        self.row_ends.is_empty()
    }

    /// One row, in column order. A number that a `Value` would round comes as text.
    pub fn row(&self, index: usize) -> Map<String, Value> {
        let value = |json: &[u8]| {
            let text = String::from_utf8_lossy(json);
            let exact =
                |value: &Value| !value.is_f64() || number::from_json(&value.to_string()).as_deref() == Some(&text);
            serde_json::from_slice(json).ok().filter(exact).unwrap_or_else(|| text.into())
        };
        self.cells(index).map(|(column, json)| (self.columns[column].clone(), value(json))).collect()
    }

    /// The column of this name, or else of this name in another spelling.
    pub(super) fn column(&self, name: &str) -> Option<usize> {
        let exact = self.columns.iter().position(|column| column == name);
        exact.or_else(|| self.columns.iter().position(|column| same_name(column, name)))
    }

    pub(super) fn span(&self, row: usize) -> std::ops::Range<usize> {
        row.checked_sub(1).map_or(0, |before| self.row_ends[before] as usize)..self.row_ends[row] as usize
    }

    pub(super) fn value(&self, cell: usize) -> &[u8] {
        let start = cell.checked_sub(1).map_or(0, |before| self.cells[before].end);
        &self.values[start as usize..self.cells[cell].end as usize]
    }

    pub(super) fn cells(&self, row: usize) -> impl Iterator<Item = (usize, &[u8])> {
        self.span(row).map(|cell| (self.cells[cell].column as usize, self.value(cell)))
    }

    pub(super) fn get(&self, row: usize, column: usize) -> &[u8] {
        let span = self.span(row);
        let found = self.cells[span.clone()].binary_search_by_key(&(column as u32), |cell| cell.column);
        found.map_or(b"null", |offset| self.value(span.start + offset))
    }

    /// Closes the cell whose JSON was just added to `values`.
    pub(super) fn end_cell(&mut self, column: usize) -> Result<()> {
        check_bytes(self.values.len() as u64)?;
        self.cells.push(Cell { column: column as u32, end: self.values.len() as u32 });
        Ok(())
    }

    pub(super) fn end_row(&mut self) -> Result<()> {
        self.row_ends.push(self.cells.len() as u32);
        check_size(self.len(), self.columns.len(), self.cells.len())
    }
}

pub(super) fn write_string(json: &mut Vec<u8>, text: &str) {
    serde_json::to_writer(json, text).expect("writing to memory cannot fail");
}

pub(super) fn check_size(rows: usize, columns: usize, cells: usize) -> Result<()> {
    let limits = [(rows, MOST_ROWS, "rows"), (columns, MOST_COLUMNS, "columns"), (cells, MOST_CELLS, "cells")];
    match limits.into_iter().find(|(count, most, _)| count > most) {
        Some((_, most, unit)) => Err(too_large(format!("{most} {unit}"))),
        None => Ok(()),
    }
}

pub(super) fn check_bytes(bytes: u64) -> Result<()> {
    if bytes > MOST_BYTES { Err(too_large(format!("{} MiB of values", MOST_BYTES / MIB))) } else { Ok(()) }
}

fn too_large(limit: String) -> Problem {
    Problem::new(format!("the table is larger than the limit of {limit}"))
        .help("keep only the rows and columns that the tasks need")
}
