//! Reads JSON Lines on several cores, a piece at a time, and hands the records over in their order.

use std::io::Read;
use std::sync::{Condvar, Mutex, PoisonError};

use super::json::{Flaw, Node};
use super::record::{self, Part};
use super::{LARGEST_DOCUMENT, Reader};
use crate::util::files::MIB;

/// Small enough to stay in the processor's cache between being read and being scanned.
const PIECE: usize = 256 * 1024;
/// Reading and adding up are serial, so more threads than this only wait.
const MOST_THREADS: usize = 8;
/// A line's parts, about two a record, are all held until its turn.
const MOST_PARTS: usize = 1_000_000;

struct Input<R> {
    source: R,
    /// What was read past the last whole line.
    carried: Vec<u8>,
    pieces: usize,
    ended: bool,
}

struct Output<'r, 's> {
    reader: &'r mut Reader<'s>,
    pieces: usize,
    lines: usize,
    failure: Option<String>,
}

/// Reads `head`, and then the rest of `source`.
pub(super) fn read(head: Vec<u8>, source: impl Read + Send, reader: &mut Reader) -> Result<(), String> {
    let input = Mutex::new(Input { source, carried: head, pieces: 0, ended: false });
    let output = Mutex::new(Output { reader, pieces: 0, lines: 0, failure: None });
    let turn = Condvar::new();
    // Takes one piece from the input to the output, and says whether there may be more.
    let step = |buffer: &mut Vec<u8>| {
        let (number, filled, ended) = {
            let mut input = input.lock().unwrap_or_else(PoisonError::into_inner);
            input.pieces += 1;
            (input.pieces, input.fill(buffer), input.ended)
        };
        let parsed = filled.and_then(|()| parse(buffer));
        let output = output.lock().unwrap_or_else(PoisonError::into_inner);
        let mut output =
            turn.wait_while(output, |output| output.pieces + 1 != number).unwrap_or_else(PoisonError::into_inner);
        if output.failure.is_none() {
            output.failure = parsed.and_then(|(parts, lines)| output.take(parts, lines)).err();
        }
        output.pieces = number;
        turn.notify_all();
        !ended && output.failure.is_none()
    };
    let work = || {
        let mut buffer = Vec::new();
        while step(&mut buffer) {}
    };
    if step(&mut Vec::new()) {
        let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
        std::thread::scope(|scope| {
            (1..threads).for_each(|_| drop(scope.spawn(work)));
            work();
        });
    }
    output.into_inner().unwrap_or_else(PoisonError::into_inner).failure.map_or(Ok(()), Err)
}

impl<R: Read> Input<R> {
    /// Replaces the buffer with some whole lines.
    fn fill(&mut self, buffer: &mut Vec<u8>) -> Result<(), String> {
        buffer.clear();
        if self.carried.len() > PIECE {
            std::mem::swap(buffer, &mut self.carried);
        }
        buffer.append(&mut self.carried);
        while !self.ended {
            let known = buffer.len();
            buffer.reserve(PIECE);
            // Any error ends the input for every thread.
            self.ended = true;
            let read =
                self.source.by_ref().take(PIECE as u64).read_to_end(buffer).map_err(|error| error.to_string())?;
            if buffer.len() as u64 > LARGEST_DOCUMENT {
                return Err(format!("a line is longer than the limit of {} MiB", LARGEST_DOCUMENT / MIB));
            }
            self.ended = read < PIECE;
            if let Some(end) = memchr::memrchr(b'\n', &buffer[known..]).filter(|_| !self.ended) {
                self.carried.extend(buffer.drain(known + end + 1..));
                break;
            }
        }
        Ok(())
    }
}

impl Output<'_, '_> {
    fn take(&mut self, parts: Vec<(usize, Part)>, lines: usize) -> Result<(), String> {
        parts.into_iter().for_each(|(line, part)| self.reader.take(part, Some(self.lines + line)));
        self.lines += lines;
        self.reader.check()
    }
}

/// The parts with the line that each is on, and the number of lines.
fn parse(piece: &[u8]) -> Result<(Vec<(usize, Part<'_>)>, usize), String> {
    let (mut parts, mut start, mut number) = (Vec::new(), 0, 0);
    for end in memchr::memchr_iter(b'\n', piece).chain([piece.len()]) {
        // Joined files keep their byte-order marks.
        let line = &piece[start..end];
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii();
        (start, number) = (end + 1, number + 1);
        if line.is_empty() {
            continue;
        }
        let mut emit = |part| parts.extend((parts.len() <= MOST_PARTS).then_some((number, part)));
        match Node::whole(line) {
            Ok(node) if node.is_object() || node.is_list() => {
                record::read(&node, &mut emit).map_err(|error| error.to_string())?;
            }
            other => emit(Part::Damage(other.err().unwrap_or(Flaw::Malformed).to_string())),
        }
    }
    if parts.len() > MOST_PARTS {
        return Err(format!("a line holds more than the limit of {} records", MOST_PARTS / 2));
    }
    Ok((parts, number - 1))
}
