//! Paths and names, as a new scenario writes them.

use std::path::{Component, Path, PathBuf};

use crate::util::problem::{Problem, Result};

/// A path as a scenario in `folder` names it: relative, unless the two share nothing but the root.
pub fn seen_from(folder: &Path, path: &Path) -> Result<String> {
    let real = |path: &Path| path.canonicalize().map_err(|error| Problem::io("find", path, error));
    // The last link is not followed: a virtual environment's `python` is one.
    let target = match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => real(&Path::new(".").join(parent))?.join(name),
        _ => real(path)?,
    };
    let folder = real(folder)?;
    let shared = folder.components().zip(target.components()).take_while(|(ours, its)| ours == its).count();
    let up = folder.components().skip(shared).map(|_| Component::ParentDir);
    let relative: PathBuf = up.chain(target.components().skip(shared)).collect();
    let relative = if relative.starts_with("..") { relative } else { Path::new(".").join(relative) };
    Ok(if shared > 1 { relative } else { target }.display().to_string())
}

/// A scenario's name from a file's or a server's.
pub fn name_from_file(path: &Path) -> String {
    let source = path.file_prefix().unwrap_or_default().to_string_lossy();
    let words = source.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let name = words.collect::<Vec<_>>().join("-").to_ascii_lowercase();
    if name.is_empty() { "scenario".to_owned() } else { name[..name.len().min(48)].trim_end_matches('-').to_owned() }
}
