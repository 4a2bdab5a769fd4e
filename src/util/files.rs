//! Reading the user's files within a limit, and writing ours whole or not at all.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use crate::util::problem::{Problem, Result};

/// One mebibyte.
pub const MIB: u64 = 1 << 20;

/// Starts the name of a file that is still being written.
pub const DRAFT_PREFIX: &str = ".draft";

/// Reads a file of at most `limit` bytes.
pub fn read_bytes(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let unreadable = |error| Problem::io("read", path, error);
    let too_large = || Problem::new(format!("{} is larger than the limit of {} MiB", path.display(), limit / MIB));
    let file = File::open(path).map_err(unreadable)?;
    let size = file.metadata().map_err(unreadable)?.len();
    if size > limit {
        return Err(too_large());
    }
    // A pipe or a device reports no size, so the read is bounded too.
    let mut bytes = Vec::with_capacity(size as usize);
    file.take(limit + 1).read_to_end(&mut bytes).map_err(unreadable)?;
    if bytes.len() as u64 > limit { Err(too_large()) } else { Ok(bytes) }
}

/// Reads text: UTF-8, or whatever a byte-order mark names.
pub fn read_text(path: &Path, limit: u64) -> Result<String> {
    let bytes = read_bytes(path, limit)?;
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    if malformed {
        let line = text.lines().position(|line| line.contains(char::REPLACEMENT_CHARACTER)).unwrap_or(0) + 1;
        return Err(Problem::new("the file is not UTF-8 text").at_line(path, line).help("save it as UTF-8"));
    }
    Ok(text.into_owned())
}

/// Replaces a file in one step, so that no reader sees half of it.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    replace(path, &|file| file.write_all(bytes))
}

/// Like [`write`], and the bytes have reached the disk when it returns.
pub fn write_durably(path: &Path, bytes: &[u8]) -> Result<()> {
    replace(path, &|file| file.write_all(bytes).and_then(|()| file.sync_data()))
}

/// Like [`write`], for content that is too large to be put together in memory.
pub fn write_with(path: &Path, fill: &dyn Fn(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    replace(path, &|file| fill(file))
}

/// Removes a file, if it is there.
pub fn remove(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if !matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            Err(Problem::io("remove", path, error))
        }
        _ => Ok(()),
    }
}

fn replace(path: &Path, fill: &dyn Fn(&mut File) -> io::Result<()>) -> Result<()> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let attempt = || {
        // Looking is cheaper than `mkdir`, which waits for every other thread that is writing there.
        if !folder.is_dir() {
            fs::create_dir_all(folder)?;
        }
        // `create_new` keeps the user's umask, where a plain temporary file would be private.
        let mut draft = tempfile::Builder::new().prefix(DRAFT_PREFIX).make_in(folder, |name| File::create_new(name))?;
        fill(draft.as_file_mut())?;
        draft.persist(path).map(drop).map_err(|failed| failed.error)
    };
    attempt().map_err(|error| Problem::io("write", path, error))
}

/// A name as one safe path component. Names that differ, if only by case, stay apart.
pub fn safe_name(name: &str) -> String {
    const LONGEST: usize = 60;
    let keep = |c: char| if c.is_ascii_alphanumeric() || "-_=".contains(c) { c.to_ascii_lowercase() } else { '-' };
    let plain: String = name.chars().take(LONGEST).map(keep).collect();
    let plain = plain.trim_start_matches(['-', '_']);
    if plain == name && !name.is_empty() {
        return name.to_owned();
    }
    format!("{plain}~{:08x}", xxhash_rust::xxh3::xxh3_64(name.as_bytes()) as u32)
}

/// The start of a text, with an ellipsis where it was cut.
pub fn clip(text: &str, chars: usize) -> String {
    match text.char_indices().nth(chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::safe_name;

    #[test]
    fn hostile_names_become_one_distinct_component() {
        let names = ["../up", "/abs", "..", "", "a/b", "a-b", "A-b", "_priming", "c:\\x"];
        let safe: std::collections::HashSet<String> = names.iter().map(|name| safe_name(name)).collect();
        assert_eq!(safe.len(), names.len());
        assert!(safe.iter().all(|name| !name.contains(['/', '\\', '.', ':']) && !name.starts_with('_')));
        assert_eq!(safe_name("over-budget"), "over-budget");
    }
}
