//! The files that a scenario names.

use std::path::{Path, PathBuf};

use super::values::TextOrFile;
use crate::util::files::{self, MIB};
use crate::util::problem::{Problem, Result};
use crate::util::yaml::Document;

pub(super) fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Points a problem at a key, unless it already points into another file.
pub(super) fn at(problem: Problem, document: &Document, key: &str) -> Problem {
    Problem { place: problem.place.or_else(|| document.problem(key, "").place), ..problem }
}

/// Resolves a path that the scenario names, which must exist.
pub(super) fn existing(relative: &str, document: &Document, key: &str) -> Result<PathBuf> {
    let path = folder_of(document.path()).join(relative);
    if path.exists() {
        return Ok(path);
    }
    Err(document
        .problem(key, format!("{} does not exist", path.display()))
        .help("paths are relative to the scenario file"))
}

/// The text itself, or that of the file, with the line ends that it would have on any checkout.
pub(super) fn read_text(text: &TextOrFile, document: &Document, key: &str) -> Result<String> {
    match text {
        TextOrFile::Text(text) => Ok(text.clone()),
        TextOrFile::File { file } => {
            let text = files::read_text(&existing(file, document, key)?, 16 * MIB);
            Ok(text.map_err(|problem| at(problem, document, key))?.replace("\r\n", "\n"))
        }
    }
}
