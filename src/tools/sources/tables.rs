//! Tables that outlive one scenario's tools, so that the points of a sweep read each one once.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use crate::util::problem::Result;
use crate::util::table::{Index, Table};

/// A sweep may name another file at each point, and those must not pile up.
const MOST_ROWS_KEPT: usize = 4_000_000;

/// A file, its decimal mark, and the descriptions that spell its columns.
type Key = (PathBuf, Option<char>, String);

/// Clones share what was read.
#[derive(Clone, Default)]
pub struct TableCache(Arc<Mutex<Kept>>);

#[derive(Default)]
struct Kept {
    tables: HashMap<Key, Arc<Index>>,
    rows: usize,
    digests: HashMap<PathBuf, u128>,
}

impl TableCache {
    pub(super) fn read(&self, key: Key) -> Result<Arc<Index>> {
        let mut kept = self.0.lock().expect("never poisoned");
        if let Some(index) = kept.tables.get(&key) {
            return Ok(Arc::clone(index));
        }
        let table = Table::read(&key.0, key.1)?.spelled_as(&key.2);
        if kept.rows > MOST_ROWS_KEPT {
            *kept = Kept::default();
        }
        kept.rows += table.len();
        Ok(Arc::clone(kept.tables.entry(key).or_insert(Arc::new(Index::new(table)))))
    }

    /// Identifies the content of a tool's file.
    pub fn digest(&self, file: &Path) -> u128 {
        let digest = || xxhash_rust::xxh3::xxh3_128(&std::fs::read(file).unwrap_or_default());
        *self.0.lock().expect("never poisoned").digests.entry(file.to_owned()).or_insert_with(digest)
    }
}

impl std::fmt::Debug for TableCache {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("TableCache")
    }
}
