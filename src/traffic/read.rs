//! Splits a file into records. Its content tells how, never its name.

use std::fs::File;
use std::io::{self, BufRead, Read};
use std::path::Path;
use std::sync::OnceLock;

use super::decode::json::Node;
use super::decode::source::{self, LARGEST_DOCUMENT, Source};
use super::decode::stream::Events;
use super::decode::{bedrock, body, seems, yaml};
use super::files::LogFile;
use super::format::{Contents, Damage, Sink, Unread, Wanted};
use super::found::{Found, Skipped};
use super::records::Reader;
use super::{fixtures, json_lines};
use crate::util::files::MIB;

const LARGEST_YAML: u64 = 64 * MIB;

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
    let mut reader = Reader::new(path, wanted, Some(sink));
    let broke_off = OnceLock::new();
    let read = read_source(&mut reader, source::open(file, &broke_off).map_err(broken)?);
    let mut contents = reader.finish();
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

fn read_source(reader: &mut Reader, mut source: Source) -> Result<(), Unread> {
    let mut text = Vec::new();
    if starts_as_lines(&mut source, &mut text).map_err(broken)? {
        return json_lines::read(reader, &text, source);
    }
    let start = text.trim_ascii_start();
    let is_json = start.starts_with(b"{") || start.starts_with(b"[");
    // YAML can open with the other fields of a stream too.
    let is_body = ["HTTP/", "event:", "data: {", "data:{", ":"].iter().any(|lead| start.starts_with(lead.as_bytes()));
    let limit = if is_json || is_body { LARGEST_DOCUMENT } else { LARGEST_YAML };
    source::read_rest(&mut source, &mut text, limit).map_err(broken)?;
    if is_json {
        read_document(reader, &text, true)
    } else if is_body || bedrock::is_frames(&text) {
        read_saved_body(reader, &text)
    } else {
        let text = crate::util::json::well_formed(&text);
        let yaml = str::from_utf8(&text).map_err(|_| broken("it is not UTF-8 text"))?;
        read_document(reader, &yaml::to_json(yaml).map_err(broken)?, false)
    }
}

/// Reads JSON values, one after another. Their lines mean nothing if they were made from YAML.
fn read_document(reader: &mut Reader, json: &[u8], has_lines: bool) -> Result<(), Unread> {
    let (mut rest, mut values) = (json, 0);
    while !rest.trim_ascii_start().is_empty() {
        let value = Node::next(&mut rest).map_err(|flaw| {
            let line = memchr::memchr_iter(b'\n', &json[..json.len() - rest.len()]).count() + 1;
            if has_lines { broken(format!("line {line}: {flaw}")) } else { broken(flaw) }
        })?;
        if value.is_object() || value.is_list() {
            reader.value(&value);
            values += 1;
        }
    }
    match values {
        0 if json.trim_ascii().is_empty() => Err(Unread::Empty),
        0 => Err(Unread::OtherFormat),
        _ => Ok(()),
    }
}

/// Reads a response as `curl` saves it, with or without its headers.
fn read_saved_body(reader: &mut Reader, mut text: &[u8]) -> Result<(), Unread> {
    while text.trim_ascii_start().starts_with(b"HTTP/") {
        let lines = text.trim_ascii_start().split_inclusive(|byte| *byte == b'\n');
        let headers: usize = lines.take_while(|line| !line.trim_ascii().is_empty()).map(<[u8]>::len).sum();
        text = text.trim_ascii_start()[headers..].trim_ascii_start();
    }
    let body = body::peel_all(text.into()).map_err(broken)?;
    let Some(attempts) = Events::of_body(&body) else { return read_document(reader, &body, false) };
    reader.out.name("event stream");
    if attempts.is_empty() {
        reader.out.found(Found::Skipped(Skipped::Other));
    }
    for attempt in attempts {
        reader.out.bare_attempt(attempt);
    }
    Ok(())
}
