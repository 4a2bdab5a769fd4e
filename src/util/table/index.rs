//! Looks rows up by the values of any set of columns.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use serde_json::{Map, Value};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::rows::{Table, write_string};
use super::{json, number};
use crate::util::files::MIB;

/// A model chooses the arguments, so the sets of columns whose index is kept must be bounded.
const MOST_KEPT: usize = 16;
/// The limit on any tool's result, since no request to the API could hold more.
pub const LARGEST_RESULT: u64 = 32 * MIB;

/// Each row's hash and number, in that order.
type Hashes = Vec<(u64, u32)>;

/// A table that answers lookups from many threads. A set of columns is indexed when it is first asked for.
pub struct Index {
    table: Table,
    /// Each column's name as it starts a field: `"name":`.
    labels: Vec<Vec<u8>>,
    hashes: Mutex<HashMap<Vec<usize>, Arc<OnceLock<Hashes>>>>,
}

impl Index {
    pub fn new(table: Table) -> Self {
        let label = |name: &String| {
            let mut label = Vec::new();
            write_string(&mut label, name);
            label.push(b':');
            label
        };
        Self { labels: table.columns.iter().map(label).collect(), table, hashes: Mutex::default() }
    }

    pub fn columns(&self) -> &[String] {
        &self.table.columns
    }

    /// The rows whose columns equal the arguments, as a compact JSON list, or why there can be none.
    pub fn lookup(&self, arguments: &Map<String, Value>) -> Result<String, String> {
        // An empty JSON list does not tell its columns.
        if arguments.is_empty() || self.columns().is_empty() {
            return self.render(0..self.table.len());
        }
        let mut wanted = Vec::new();
        for (name, value) in arguments {
            let unknown = || format!("`{name}` is not a column. The columns are: {}", self.columns().join(", "));
            let mut text = Vec::new();
            json::compact(&value.to_string(), &mut text);
            wanted.push((self.table.column(name).ok_or_else(unknown)?, text));
        }
        wanted.sort();

        let columns: Vec<usize> = wanted.iter().map(|(column, _)| *column).collect();
        let slot = self.slot(&columns);
        let hashes = slot.get_or_init(|| self.hash_rows(&columns));
        let target = hash(wanted.iter().map(|(_, value)| &value[..]));
        let candidates = hashes[hashes.partition_point(|(hash, _)| *hash < target)..].iter();
        let rows = candidates.take_while(|(hash, _)| *hash == target).map(|(_, row)| *row as usize);
        self.render(rows.filter(|&row| wanted.iter().all(|(column, value)| equal(self.table.get(row, *column), value))))
    }

    /// The lock is let go before an index is built, so that other lookups need not wait for it.
    fn slot(&self, columns: &[usize]) -> Arc<OnceLock<Hashes>> {
        let mut kept = self.hashes.lock().unwrap_or_else(PoisonError::into_inner);
        match kept.get(columns) {
            Some(slot) => Arc::clone(slot),
            None if kept.len() < MOST_KEPT => Arc::clone(kept.entry(columns.to_vec()).or_default()),
            None => Arc::default(),
        }
    }

    fn hash_rows(&self, columns: &[usize]) -> Hashes {
        let of_row = |row| hash(columns.iter().map(|&column| self.table.get(row, column)));
        let mut hashes: Hashes = (0..self.table.len()).map(|row| (of_row(row), row as u32)).collect();
        hashes.sort_unstable();
        hashes
    }

    fn render(&self, rows: impl Iterator<Item = usize>) -> Result<String, String> {
        let mut json = vec![b'['];
        for row in rows {
            json.extend(if json.len() == 1 { &b"{"[..] } else { b",{" });
            for (place, (column, value)) in self.table.cells(row).enumerate() {
                if place > 0 {
                    json.push(b',');
                }
                json.extend(&self.labels[column]);
                json.extend(value);
            }
            json.push(b'}');
            if json.len() as u64 > LARGEST_RESULT {
                return Err(format!("The matching rows are over the limit of {} MiB.", LARGEST_RESULT / MIB));
            }
        }
        json.push(b']');
        String::from_utf8(json).map_err(|error| error.to_string())
    }
}

/// A JSON value without its type, so that 7, `"7"` and `"7.0"` are alike, as are null and `""`.
fn untyped(json: &[u8]) -> Cow<'_, [u8]> {
    match json {
        b"null" => Cow::Borrowed(b""),
        [b'"', text @ .., b'"'] => {
            let may_be_number = text.first().is_some_and(|first| first.is_ascii_digit() || *first == b'-');
            match may_be_number.then(|| number::from_json(str::from_utf8(text).ok()?)).flatten() {
                Some(Cow::Owned(number)) => number.into_bytes().into(),
                _ => text.into(),
            }
        }
        _ => json.into(),
    }
}

/// Two texts must be the same text: version `"1.10"` is not `"1.1"`.
fn equal(cell: &[u8], argument: &[u8]) -> bool {
    cell == argument
        || (!(cell.starts_with(b"\"") && argument.starts_with(b"\"")) && untyped(cell) == untyped(argument))
}

fn hash<'a>(values: impl Iterator<Item = &'a [u8]>) -> u64 {
    values.fold(0, |seed, value| xxh3_64_with_seed(&untyped(value), seed))
}
