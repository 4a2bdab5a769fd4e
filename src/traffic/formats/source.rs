//! Finds recordings, and opens each as plain UTF-8.

use std::collections::HashSet;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::body::MOST_GROWTH;
use super::{LARGEST_DOCUMENT, fixtures};
use crate::record::fixture::Store;
use crate::util::files::MIB;
use crate::util::problem::{Problem, Result};

/// In a folder, a file with one of these endings is meant to be data, so failing to read it is an error.
const DATA_ENDINGS: [&str; 9] = ["json", "jsonl", "ndjson", "yaml", "yml", "har", "sse", "gz", "zst"];

/// A file that may be a recording.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub path: PathBuf,
    /// The user named it, rather than its folder.
    pub named: bool,
    /// The fixture that it is, or is a part of.
    pub(super) store: Option<Store>,
}

impl Candidate {
    /// Whether the user would want to hear that it cannot be read.
    pub fn is_meant_as_data(&self) -> bool {
        let ending = self.path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
        self.named || DATA_ENDINGS.contains(&ending.as_str())
    }
}

/// The files among and under these paths, each once and in name order. Hidden ones are left out.
pub fn find(paths: &[PathBuf]) -> Result<Vec<Candidate>> {
    let mut found = Vec::new();
    for path in paths {
        let is_folder = path.metadata().map_err(|error| Problem::io("read", path, error))?.is_dir();
        let store = fixtures::store_of(path);
        if !is_folder || store.is_some() {
            found.push(Candidate { path: path.clone(), named: true, store });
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
            let is_folder = kind.is_some_and(|kind| kind.is_dir());
            let store = is_folder.then(|| Store::at(&path)).flatten();
            if is_folder && (is_hidden || store.is_some()) {
                walk.skip_current_dir();
            }
            // What cannot be listed cannot be opened either, and so is reported with the other files.
            if !is_hidden && (store.is_some() || kind.is_none_or(|kind| kind.is_file())) {
                found.push(Candidate { named: kind.is_none() && path.is_dir(), path, store });
            }
        }
    }
    // A fixture's folder stands for all that is under it.
    let real = |file: &Candidate| file.path.canonicalize().unwrap_or_else(|_| file.path.clone());
    let fixtures: HashSet<PathBuf> = found.iter().filter(|file| file.store.is_some()).map(real).collect();
    let mut seen = HashSet::new();
    found.retain(|file| {
        let path = real(file);
        !path.ancestors().skip(1).any(|folder| fixtures.contains(folder)) && seen.insert(path)
    });
    Ok(found)
}

pub(super) type Source<'a> = Box<dyn BufRead + Send + 'a>;

/// Decompresses a file, and decodes it as its byte-order mark says.
pub(super) fn open<'a>(file: impl Read + Send + 'a) -> io::Result<Source<'a>> {
    let mut source: Source = Box::new(BufReader::new(file));
    let packed = Arc::new(AtomicU64::new(0));
    let counted = |inner| Counted { inner, bytes: packed.clone() };
    let bounded = |inner| Box::new(BufReader::new(Bounded { inner, packed: packed.clone(), bytes: 0 }));
    match source.fill_buf()? {
        [0x1f, 0x8b, ..] => source = bounded(Box::new(flate2::read::MultiGzDecoder::new(counted(source)))),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => source = bounded(Box::new(zstd::Decoder::new(counted(source))?)),
        _ => {}
    }
    match encoding_rs::Encoding::for_bom(source.fill_buf()?) {
        Some((encoding, mark)) if encoding == encoding_rs::UTF_8 => source.consume(mark),
        Some((encoding, _)) => {
            let mut bytes = Vec::new();
            read_rest(&mut source, &mut bytes, LARGEST_DOCUMENT)?;
            source = Box::new(Cursor::new(encoding.decode(&bytes).0.into_owned()));
        }
        None => {}
    }
    Ok(source)
}

/// Adds the rest of a file to what has been read of it.
pub(super) fn read_rest(source: &mut Source, bytes: &mut Vec<u8>, limit: u64) -> io::Result<()> {
    source.take((limit + 1).saturating_sub(bytes.len() as u64)).read_to_end(bytes)?;
    if bytes.len() as u64 > limit {
        let limit = limit / MIB;
        return Err(io::Error::other(format!(
            "it is larger than the limit of {limit} MiB; only UTF-8 JSON Lines has none"
        )));
    }
    Ok(())
}

struct Counted<'a> {
    inner: Source<'a>,
    bytes: Arc<AtomicU64>,
}

impl Read for Counted<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // Small reads keep the count close to what the decoder has used.
        let most = buffer.len().min(8192);
        let read = self.inner.read(&mut buffer[..most])?;
        self.bytes.fetch_add(read as u64, Ordering::Relaxed);
        Ok(read)
    }
}

/// A log has no limit on its size, so a bomb is known by how much it grows.
struct Bounded<'a> {
    inner: Box<dyn Read + Send + 'a>,
    packed: Arc<AtomicU64>,
    bytes: u64,
}

impl Read for Bounded<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read =
            self.inner.read(buffer).map_err(|error| io::Error::other(format!("cannot decompress it: {error}")))?;
        self.bytes += read as u64;
        if self.bytes > (self.packed.load(Ordering::Relaxed) * MOST_GROWTH).max(16 * MIB) {
            return Err(io::Error::other(format!(
                "it decompresses to more than the limit of {MOST_GROWTH} times its size"
            )));
        }
        Ok(read)
    }
}
