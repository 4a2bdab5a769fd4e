//! Reads JSON Lines a batch at a time, and scans the lines of a batch on every core.

use std::io::Read;

use rayon::prelude::*;

use super::json::{Flaw, Node};
use super::source::LARGEST_DOCUMENT;
use crate::util::files::MIB;

/// Small enough to stay in the processor's cache between being read and being scanned.
const BATCH: usize = 512 << 10;

/// A line's number, from 1, and its value.
pub type Line<'a> = (usize, Result<Node<'a>, Flaw>);

/// Tells a line that need not be scanned.
pub type IsNeedless = fn(&[u8]) -> bool;

/// The lines of a file that are still to be handed over.
pub struct Lines<R> {
    source: R,
    /// What was read past the last whole line.
    carried: Vec<u8>,
    /// The number of the last line that was handed over.
    number: usize,
    pub has_ended: bool,
}

impl<R: Read> Lines<R> {
    pub fn new(source: R) -> Self {
        Self { source, carried: Vec::new(), number: 0, has_ended: false }
    }

    /// Scans the file's next lines, but for those that are blank or needless.
    pub fn scan<'a>(&mut self, mut text: &'a [u8], is_needless: Option<IsNeedless>) -> Vec<Line<'a>> {
        let mut lines = Vec::new();
        while !text.is_empty() {
            let (line, after) = text.split_at(memchr::memchr(b'\n', text).map_or(text.len(), |end| end + 1));
            (text, self.number) = (after, self.number + 1);
            // Joined files keep their byte-order marks.
            let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii();
            if !line.is_empty() && !is_needless.is_some_and(|is_needless| is_needless(line)) {
                lines.push((self.number, line));
            }
        }
        lines.into_par_iter().map(|(number, line)| (number, Node::whole(line))).collect()
    }

    /// Replaces what is in the buffer with the next whole lines.
    pub fn fill<'b>(&mut self, buffer: &'b mut Vec<u8>) -> Result<&'b [u8], String> {
        buffer.clear();
        buffer.append(&mut self.carried);
        while !self.has_ended {
            let known = buffer.len();
            buffer.reserve(BATCH);
            let read = self.source.by_ref().take(BATCH as u64).read_to_end(buffer);
            if buffer.len() as u64 > LARGEST_DOCUMENT {
                return Err(format!("a line is longer than the limit of {} MiB", LARGEST_DOCUMENT / MIB));
            }
            if read.map_err(|error| error.to_string())? < BATCH {
                self.has_ended = true;
            } else if let Some(end) = memchr::memrchr(b'\n', &buffer[known..]) {
                self.carried.extend(buffer.drain(known + end + 1..));
                break;
            }
        }
        Ok(buffer)
    }
}
