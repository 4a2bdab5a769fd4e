//! Finds the files to read.

use std::collections::HashSet;
use std::path::PathBuf;

use crate::record::fixture::Store;
use crate::util::problem::{Problem, Result};

/// In a folder, a file with one of these endings is meant to be data, so failing to read it is an error.
const DATA_ENDINGS: [&str; 9] = ["json", "jsonl", "ndjson", "yaml", "yml", "har", "sse", "gz", "zst"];

/// A file that may hold traffic.
#[derive(Clone, Debug)]
pub struct LogFile {
    pub path: PathBuf,
    /// The user named it, rather than its folder.
    pub named: bool,
    /// The fixture that it is, or is a part of.
    pub(super) store: Option<Store>,
}

impl LogFile {
    /// Whether the user would want to hear that it cannot be read.
    pub fn is_meant_as_data(&self) -> bool {
        let ending = self.path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
        self.named || DATA_ENDINGS.contains(&ending.as_str())
    }
}

/// The files among and under these paths, each once and in name order. Hidden ones are left out.
pub fn find(paths: &[PathBuf]) -> Result<Vec<LogFile>> {
    let mut found = Vec::new();
    for path in paths {
        let is_folder = path.metadata().map_err(|error| Problem::io("read", path, error))?.is_dir();
        let store = Store::at(path).or_else(|| Store::holding(path));
        if !is_folder || store.is_some() {
            found.push(LogFile { path: path.clone(), named: true, store });
            continue;
        }
        let mut walk = walkdir::WalkDir::new(path).min_depth(1).follow_links(true).sort_by_file_name().into_iter();
        while let Some(entry) = walk.next() {
            let (path, kind) = match entry {
                Ok(entry) => (entry.path().to_owned(), Some(entry.file_type())),
                Err(error) if error.loop_ancestor().is_some() => continue,
                Err(error) => (error.path().unwrap_or(path).to_owned(), None),
            };
            let is_hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
            // Claude Code keeps whole tool results there, beside a session whose transcript has what was billed.
            let session = path.parent().filter(|_| path.ends_with("tool-results"));
            let is_hidden = is_hidden || session.is_some_and(|session| session.with_extension("jsonl").is_file());
            let is_folder = kind.is_some_and(|kind| kind.is_dir());
            let store = is_folder.then(|| Store::at(&path)).flatten();
            if is_folder && (is_hidden || store.is_some()) {
                walk.skip_current_dir();
            }
            // What cannot be listed cannot be opened either, and so is reported with the other files.
            if !is_hidden && (store.is_some() || kind.is_none_or(|kind| kind.is_file())) {
                found.push(LogFile { named: kind.is_none() && path.is_dir(), path, store });
            }
        }
    }
    // A fixture's folder stands for all that is under it.
    let real = |file: &LogFile| file.path.canonicalize().unwrap_or_else(|_| file.path.clone());
    let fixtures: HashSet<PathBuf> = found.iter().filter(|file| file.store.is_some()).map(real).collect();
    let mut seen = HashSet::new();
    found.retain(|file| {
        let path = real(file);
        !path.ancestors().skip(1).any(|folder| fixtures.contains(folder)) && seen.insert(path)
    });
    Ok(found)
}
