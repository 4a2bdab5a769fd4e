//! Splits a file into records, and offers each to the formats. Its content tells how, never its name.

use std::fs::File;
use std::io::{self, BufRead, Read};
use std::path::Path;
use std::sync::OnceLock;

use super::decode::json::{Flaw, Node};
use super::decode::lines::{Line, Lines};
use super::decode::source::{self, LARGEST_DOCUMENT, Source};
use super::decode::stream::Events;
use super::decode::{bedrock, body, seems, yaml};
use super::files::LogFile;
use super::format::{Contents, Damage, Format, Output, Sink, Wanted};
use super::found::{Found, Skipped};
use super::{fixtures, formats};
use crate::util::files::MIB;

const LARGEST_YAML: u64 = 64 * MIB;
/// With this many bad records and no good one, a file is something else.
const MOST_DAMAGE: usize = 1000;
/// The fields under which a document may list its records.
const LISTS: [&str; 4] = ["entries", "exchanges", "records", "runs"];

/// Why nothing in a file is counted.
#[derive(Debug, thiserror::Error)]
pub enum Unread {
    #[error("it is in none of the formats that callcost reads, which docs/traffic.md lists")]
    OtherFormat,
    #[error("it seems to be {0}")]
    Seems(&'static str),
    #[error("it is empty")]
    Empty,
    #[error("{0}")]
    Broken(String),
}

fn broken(reason: impl ToString) -> Unread {
    Unread::Broken(reason.to_string())
}

/// Reads a file that was found. One that merely lay in a folder is passed over if it holds no traffic.
pub fn read_file(file: &LogFile, wanted: Wanted, sink: &mut Sink) -> Result<Contents, Unread> {
    if let Some(store) = &file.store {
        return fixtures::read(store, &file.path, sink).map_err(broken);
    }
    let outcome =
        File::open(&file.path).map_err(broken).and_then(|opened| read(opened, Some(&file.path), wanted, sink));
    let why = match outcome {
        Ok(Contents { format: Some(_), .. }) => return outcome,
        Ok(Contents { damage: Some(damage), .. }) => broken(damage.reason),
        Ok(_) | Err(Unread::Empty) if !file.named => return Ok(Contents::default()),
        Ok(_) => Unread::OtherFormat,
        Err(why) => why,
    };
    if !file.is_meant_as_data() {
        return Ok(Contents::default());
    }
    Err(guess(&file.path).map_or(why, Unread::Seems))
}

/// What a file seems to be. A pipe cannot be read a second time.
pub fn guess(path: &Path) -> Option<&'static str> {
    let opened = path.is_file().then(|| File::open(path))?.ok()?;
    let mut start = Vec::new();
    source::open(opened, &OnceLock::new()).ok()?.take(4 * MIB).read_to_end(&mut start).ok()?;
    seems::of(&start)
}

/// Reads traffic in any format.
pub fn read(file: impl Read + Send, path: Option<&Path>, wanted: Wanted, sink: &mut Sink) -> Result<Contents, Unread> {
    let mut reader = Reader { formats: formats::all(), out: Output::new(path, wanted, sink) };
    let broke_off = OnceLock::new();
    let read = reader.file(source::open(file, &broke_off).map_err(broken)?);
    for format in &mut reader.formats {
        format.finish(&mut reader.out);
    }
    let mut contents = reader.out.contents;
    match broke_off.get().map(|error| format!("the compressed data is cut short or damaged ({error})")) {
        Some(reason) if read.is_err() => return Err(broken(reason)),
        Some(reason) => contents.damage = Some(Damage { reason, records: None }),
        None => read?,
    }
    Ok(contents)
}

/// Reads the first few lines into `head`. A log may open with a title or a torn line.
fn starts_as_lines(source: &mut Source, head: &mut Vec<u8>) -> io::Result<bool> {
    for _ in 0..8 {
        let start = head.len();
        source.by_ref().take((LARGEST_DOCUMENT + 1).saturating_sub(start as u64)).read_until(b'\n', head)?;
        match &head[start..] {
            line @ [b'{', ..] if Node::whole(line).is_ok() => return Ok(true),
            [b'[', ..] | [b'H', b'T', b'T', b'P', b'/', ..] if head[..start].trim_ascii().is_empty() => break,
            line if line.trim_ascii_end().ends_with(b"[") || line.trim_ascii_end().ends_with(b":") => break,
            _ => {}
        }
    }
    Ok(false)
}

struct Reader<'s> {
    formats: Vec<Box<dyn Format>>,
    out: Output<'s>,
}

impl Reader<'_> {
    fn file(&mut self, mut source: Source) -> Result<(), Unread> {
        let mut text = Vec::new();
        if starts_as_lines(&mut source, &mut text).map_err(broken)? {
            // From outside rayon's pool, every batch would have to wake it.
            return rayon::scope(|_| self.lines(&text, source));
        }
        let start = text.trim_ascii_start();
        let is_json = start.starts_with(b"{") || start.starts_with(b"[");
        // YAML can open with the other fields of a stream too.
        let is_body =
            ["HTTP/", "event:", "data: {", "data:{", ":"].iter().any(|lead| start.starts_with(lead.as_bytes()));
        let limit = if is_json || is_body { LARGEST_DOCUMENT } else { LARGEST_YAML };
        source::read_rest(&mut source, &mut text, limit).map_err(broken)?;
        if is_json {
            self.document(&text, true)
        } else if is_body || bedrock::is_frames(&text) {
            self.saved_body(&text)
        } else {
            let text = crate::util::json::well_formed(&text);
            let yaml = str::from_utf8(&text).map_err(|_| broken("it is not UTF-8 text"))?;
            self.document(&yaml::to_json(yaml).map_err(broken)?, false)
        }
    }

    /// Reads the lines of `head`, and then those of `source`. Two buffers take turns, since a batch borrows its own.
    fn lines(&mut self, head: &[u8], source: Source) -> Result<(), Unread> {
        let mut lines = Lines::new(source);
        self.batch(&lines.scan(head, None))?;
        let (mut one, mut other) = (Vec::new(), Vec::new());
        let mut batch = Vec::new();
        while !lines.has_ended || !batch.is_empty() {
            let next = self.batch_and_next(batch, &mut lines, &mut other)?;
            batch = self.batch_and_next(next, &mut lines, &mut one)?;
        }
        Ok(())
    }

    /// The formats need their records in order, so one core gives them a batch while the others scan the next.
    fn batch_and_next<'b>(
        &mut self,
        batch: Vec<Line>,
        lines: &mut Lines<Source>,
        buffer: &'b mut Vec<u8>,
    ) -> Result<Vec<Line<'b>>, Unread> {
        let lacks_usage = self.formats.iter().find_map(|format| format.lacks_usage());
        let is_needless = lacks_usage.filter(|_| self.out.wanted == Wanted::Usage);
        let (taken, next) =
            rayon::join(|| self.batch(&batch), move || lines.fill(buffer).map(|text| lines.scan(text, is_needless)));
        taken.and(next.map_err(broken))
    }

    fn batch(&mut self, batch: &[Line]) -> Result<(), Unread> {
        for (number, line) in batch {
            self.out.line = Some(*number);
            match line {
                Ok(value) if value.is_object() || value.is_list() => self.value(value),
                Ok(_) => self.out.damage(Flaw::Malformed),
                Err(flaw) => self.out.damage(flaw),
            }
        }
        let Contents { format, damage, .. } = &self.out.contents;
        if format.is_none() && damage.as_ref().is_some_and(|damage| damage.records > Some(MOST_DAMAGE)) {
            return Err(Unread::OtherFormat);
        }
        Ok(())
    }

    /// Reads JSON values, one after another. Their lines mean nothing if they were made from YAML.
    fn document(&mut self, json: &[u8], has_lines: bool) -> Result<(), Unread> {
        let (mut rest, mut values) = (json, 0);
        while !rest.trim_ascii_start().is_empty() {
            let value = Node::next(&mut rest).map_err(|flaw| {
                let line = memchr::memchr_iter(b'\n', &json[..json.len() - rest.len()]).count() + 1;
                if has_lines { broken(format!("line {line}: {flaw}")) } else { broken(flaw) }
            })?;
            if value.is_object() || value.is_list() {
                self.value(&value);
                values += 1;
            }
        }
        match values {
            0 if json.trim_ascii().is_empty() => Err(Unread::Empty),
            0 => Err(Unread::OtherFormat),
            _ => Ok(()),
        }
    }

    /// Reads a record, or a list of them.
    fn value(&mut self, value: &Node) {
        let list = value.any(&LISTS).filter(|list| list.is_list()).unwrap_or(value);
        if !list.is_list() {
            return self.record(value);
        }
        for item in list.items() {
            match item {
                Ok(record) => self.record(&record),
                Err(flaw) => self.out.damage(flaw),
            }
        }
    }

    fn record(&mut self, record: &Node) {
        if !self.formats.iter_mut().any(|format| format.take(record, &mut self.out)) {
            self.out.found(Found::Skipped(Skipped::Other));
        }
    }

    /// Reads a response as `curl` saves it, with or without its headers.
    fn saved_body(&mut self, mut text: &[u8]) -> Result<(), Unread> {
        while text.trim_ascii_start().starts_with(b"HTTP/") {
            let lines = text.trim_ascii_start().split_inclusive(|byte| *byte == b'\n');
            let headers: usize = lines.take_while(|line| !line.trim_ascii().is_empty()).map(<[u8]>::len).sum();
            text = text.trim_ascii_start()[headers..].trim_ascii_start();
        }
        let body = body::peel_all(text.into()).map_err(broken)?;
        let Some(attempts) = Events::of_body(&body) else { return self.document(&body, false) };
        self.out.name("event stream");
        if attempts.is_empty() {
            self.out.found(Found::Skipped(Skipped::Other));
        }
        for attempt in attempts {
            self.out.bare_attempt(attempt);
        }
        Ok(())
    }
}
