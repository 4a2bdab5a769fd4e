//! Reads JSON Lines a batch at a time.

use std::io::Read;

use super::json::{Flaw, Node};
use super::source::LARGEST_DOCUMENT;
use crate::util::files::MIB;

/// Small enough to stay in the processor's cache between being read and being scanned.
const BATCH: usize = 512 << 10;

/// Tells a line that need not be scanned.
pub type IsNeedless = fn(&[u8]) -> bool;

/// A line's value; `None` if the line is blank or needless.
pub type Line<'a> = Option<Result<Node<'a>, Flaw>>;

pub fn scan(mut text: &[u8], is_needless: Option<IsNeedless>) -> impl Iterator<Item = Line<'_>> {
    std::iter::from_fn(move || {
        if text.is_empty() {
            return None;
        }
        let (line, after) = text.split_at(memchr::memchr(b'\n', text).map_or(text.len(), |end| end + 1));
        text = after;
        // Joined files keep their byte-order marks.
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii();
        let is_wanted = !line.is_empty() && !is_needless.is_some_and(|is_needless| is_needless(line));
        Some(is_wanted.then(|| Node::whole(line)))
    })
}

/// The rest of a file, in pieces that each end with a whole line.
pub struct Batches<R> {
    source: R,
    /// What was read past the last whole line.
    carried: Vec<u8>,
    has_ended: bool,
}

impl<R: Read> Batches<R> {
    pub fn new(source: R) -> Self {
        Self { source, carried: Vec::new(), has_ended: false }
    }

    fn read(&mut self) -> Result<Vec<u8>, String> {
        let mut text = Vec::with_capacity(self.carried.len() + BATCH);
        text.append(&mut self.carried);
        loop {
            let known = text.len();
            text.reserve(BATCH);
            let read = self.source.by_ref().take(BATCH as u64).read_to_end(&mut text);
            if text.len() as u64 > LARGEST_DOCUMENT {
                return Err(format!("a line is longer than the limit of {} MiB", LARGEST_DOCUMENT / MIB));
            }
            if read.map_err(|error| error.to_string())? < BATCH {
                self.has_ended = true;
                return Ok(text);
            }
            if let Some(end) = memchr::memrchr(b'\n', &text[known..]) {
                self.carried.extend(text.drain(known + end + 1..));
                return Ok(text);
            }
        }
    }
}

impl<R: Read> Iterator for Batches<R> {
    type Item = Result<Vec<u8>, String>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.has_ended {
            return None;
        }
        let text = self.read();
        self.has_ended |= text.is_err();
        Some(text)
    }
}
