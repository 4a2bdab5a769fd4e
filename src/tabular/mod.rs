//! Tables as people save them: CSV, JSON, JSON Lines and Parquet.
#![allow(unused)]

use std::path::Path;

use serde_json::{Map, Value};

use crate::problem::Result;

/// Whether two column names are the same but for letter case and spacing.
pub fn same_name(a: &str, b: &str) -> bool {
    a.eq_ignore_ascii_case(b)
}

pub struct Table;

impl Table {
    /// Reads a table. `decimal` settles a CSV file whose numbers leave the decimal mark open.
    pub fn read(path: &Path, decimal: Option<char>) -> Result<Self> {
        todo!()
    }

    pub fn len(&self) -> usize {
        todo!()
    }

    /// One row, in column order.
    pub fn row(&self, index: usize) -> Map<String, Value> {
        todo!()
    }
}

/// A table that answers lookups, each in time that does not grow with the table.
pub struct Index;

impl Index {
    pub fn new(table: Table) -> Self {
        todo!()
    }

    pub fn columns(&self) -> &[String] {
        todo!()
    }

    /// The rows whose columns equal the arguments, as a compact JSON list, or why there can be none.
    pub fn lookup(&self, arguments: &Map<String, Value>) -> Result<String, String> {
        todo!()
    }
}
