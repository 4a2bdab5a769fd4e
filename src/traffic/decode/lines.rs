//! Reads JSON Lines a batch at a time, and scans the lines of a batch on every core.

use std::io::Read;

use rayon::prelude::*;

use super::json::{Flaw, Node};
use super::source::LARGEST_DOCUMENT;
use crate::util::files::MIB;

/// Small enough to stay in the processor's cache between being read and being scanned.
const BATCH: usize = 1 << 20;

pub type Line<'a> = (usize, Result<Node<'a>, Flaw>);

/// The lines of a file that are still to be handed over.
pub struct Lines<R> {
    source: R,
    buffer: Vec<u8>,
    /// How much of the buffer the last batch took.
    used: usize,
    /// The number of the last line that was handed over, from 1.
    number: usize,
}

impl<R: Read> Lines<R> {
    /// The lines of `head`, which are whole and make the first batch, and then those of `source`.
    pub fn new(head: Vec<u8>, source: R) -> Self {
        Self { source, buffer: head, used: 0, number: 0 }
    }

    /// The next lines that are neither blank nor needless, each with its number; `None` at the end of the file.
    pub fn next_batch(&mut self, is_needless: impl Fn(&[u8]) -> bool) -> Result<Option<Vec<Line<'_>>>, String> {
        self.buffer.drain(..self.used);
        self.used = if self.number == 0 { self.buffer.len() } else { self.fill()? };
        let mut lines = Vec::new();
        let mut rest = &self.buffer[..self.used];
        while !rest.is_empty() {
            let (line, after) = rest.split_at(memchr::memchr(b'\n', rest).map_or(rest.len(), |end| end + 1));
            (rest, self.number) = (after, self.number + 1);
            // Joined files keep their byte-order marks.
            let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii();
            if !line.is_empty() && !is_needless(line) {
                lines.push((self.number, line));
            }
        }
        let scanned = lines.into_par_iter().map(|(number, line)| (number, Node::whole(line)));
        Ok((self.used > 0).then(|| scanned.collect()))
    }

    /// Reads on, and gives the length of the whole lines in the buffer.
    fn fill(&mut self) -> Result<usize, String> {
        loop {
            let known = self.buffer.len();
            self.buffer.reserve(BATCH);
            let read = self.source.by_ref().take(BATCH as u64).read_to_end(&mut self.buffer);
            if self.buffer.len() as u64 > LARGEST_DOCUMENT {
                return Err(format!("a line is longer than the limit of {} MiB", LARGEST_DOCUMENT / MIB));
            }
            if read.map_err(|error| error.to_string())? < BATCH {
                return Ok(self.buffer.len());
            }
            if let Some(end) = memchr::memrchr(b'\n', &self.buffer[known..]) {
                return Ok(known + end + 1);
            }
        }
    }
}
