//! Reads Messages traffic that other tools recorded. A file's content tells its format, never its name.

mod body;
mod conversation;
mod events;
mod exchange;
mod fixtures;
mod json;
mod lines;
mod record;
mod source;
mod threads;
mod timing;
mod yaml;

use std::fs::File;
use std::io::{BufRead, Read};

pub use conversation::{Call, Conversation, Request, Setup, Turn};
pub use exchange::Exchange;
pub use source::{Candidate, find};
pub use threads::Threads;

use self::events::Events;
use self::json::Node;
use self::record::Part;
use crate::record::Trial;
use crate::util::files::MIB;

/// The most JSON or event-stream text that is held at once: a whole file, or one line of a log.
const LARGEST_DOCUMENT: u64 = 256 * MIB;
const LARGEST_YAML: u64 = 64 * MIB;
/// With this many bad records and no good one, a file is something else.
const MOST_DAMAGE: usize = 1000;

/// Something that a recording holds.
#[derive(Debug)]
pub enum Found<'a> {
    Exchange(Box<Exchange<'a>>),
    /// A trial of one of callcost's own fixtures.
    Trial(&'a Trial),
    /// A Messages request that ended in no whole message.
    Failed {
        may_be_billed: bool,
    },
    Skipped(Skipped),
}

/// Why a record is in no count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Skipped {
    /// Another provider or endpoint, or no traffic at all.
    Other,
    /// Claude on Bedrock or Vertex AI, which set their own prices.
    Cloud,
    /// Fetching a batch's results, which may be done many times.
    BatchDownload,
}

/// What reading a file came to.
#[derive(Clone, Debug, Default)]
pub struct Recording {
    /// `None` if it is in no format that callcost knows.
    pub format: Option<&'static str>,
    pub simulated: bool,
    /// The first record that could not be read, if any. The others were.
    pub damage: Option<Damage>,
}

#[derive(Clone, Debug)]
pub struct Damage {
    pub line: Option<usize>,
    pub reason: String,
    /// How many records are damaged in all.
    pub records: usize,
}

/// Takes what is found, in the recording's order.
pub type Sink<'s> = dyn FnMut(Found<'_>) + Send + 's;

/// Reads a recording in memory, and drops what it finds. No input makes it panic or hang.
pub fn parse(bytes: &[u8]) -> Result<Recording, String> {
    let mut threads = Threads::new(|_| {});
    let recording = read(bytes, &mut |found| threads.take("", &found));
    threads.finish();
    recording
}

/// Reads a file that was found. One that merely lay in a folder is passed over if it is no recording.
pub fn read_file(file: &Candidate, sink: &mut Sink) -> Result<Recording, String> {
    if let Some(store) = &file.store {
        return fixtures::read(store, &file.path, sink);
    }
    let read = File::open(&file.path).map_err(|error| error.to_string()).and_then(|opened| read(opened, sink));
    match read {
        Ok(Recording { format: None, .. }) | Err(_) if !file.is_meant_as_data() => Ok(Recording::default()),
        Ok(Recording { format: None, damage: Some(damage), .. }) => {
            Err(damage.line.map_or(damage.reason.clone(), |line| format!("line {line}: {}", damage.reason)))
        }
        Ok(Recording { format: None, .. }) if file.named => Err(UNKNOWN_FORMAT.to_owned()),
        read => read,
    }
}

/// Why a file that was named is not read, if it is sound but something else.
pub const UNKNOWN_FORMAT: &str =
    "it is not a cassette, a HAR file, a saved response, an event stream or a JSON Lines log";

/// Reads a recording in any format. An error is the reason why none of it can be trusted.
pub fn read(file: impl Read + Send, sink: &mut Sink) -> Result<Recording, String> {
    let failed = |error: std::io::Error| error.to_string();
    let mut source = source::open(file).map_err(failed)?;
    let mut reader = Reader::new(sink);
    let mut text = Vec::new();
    if starts_as_lines(&mut source, &mut text).map_err(failed)? {
        lines::read(text, source, &mut reader)?;
        return Ok(reader.finish());
    }
    let start = text.trim_ascii_start();
    let is_json = start.starts_with(b"{") || start.starts_with(b"[");
    let is_http = start.starts_with(b"HTTP/");
    // YAML can open with the other fields of a stream too.
    let is_stream = [&b"event:"[..], b"data: {", b"data:{", b":"].iter().any(|field| start.starts_with(field));
    let limit = if is_json || is_http || is_stream { LARGEST_DOCUMENT } else { LARGEST_YAML };
    source::read_rest(&mut source, &mut text, limit).map_err(failed)?;
    if is_json {
        reader.document(&text, true)?;
    } else if is_http || is_stream {
        reader.saved_body(&text)?;
    } else {
        let yaml = str::from_utf8(&text).map_err(|_| "it is not UTF-8 text")?;
        reader.document(&yaml::to_json(yaml)?, false)?;
    }
    Ok(reader.finish())
}

/// Reads the first few lines into `head`. A log may open with a title or a torn line.
fn starts_as_lines(source: &mut source::Source, head: &mut Vec<u8>) -> std::io::Result<bool> {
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

/// What carries over from one record of a file to the next.
struct Reader<'s> {
    sink: &'s mut Sink<'s>,
    events: Events,
    containers: exchange::Containers,
    recording: Recording,
}

impl<'s> Reader<'s> {
    fn new(sink: &'s mut Sink<'s>) -> Self {
        Self { sink, events: Events::default(), containers: Default::default(), recording: Recording::default() }
    }

    fn take(&mut self, part: Part, line: Option<usize>) {
        match part {
            Part::Format(format) => drop(self.recording.format.get_or_insert(format)),
            Part::Event(data) => {
                let ended = self.events.take(data);
                self.take_outcomes(ended, line);
            }
            Part::Damage(reason) => {
                self.recording.damage.get_or_insert(Damage { line, reason, records: 0 }).records += 1
            }
            Part::Found(mut found) => {
                if let Found::Exchange(exchange) = &mut found {
                    self.containers.place(exchange);
                }
                (self.sink)(found);
            }
        }
    }

    fn take_outcomes(&mut self, outcomes: impl IntoIterator<Item = events::Outcome>, line: Option<usize>) {
        for outcome in outcomes {
            self.take(outcome.into_part(|message| Exchange::new(None, message)), line);
        }
    }

    fn check(&self) -> Result<(), String> {
        let is_hopeless = self.recording.damage.as_ref().is_some_and(|damage| damage.records > MOST_DAMAGE);
        if is_hopeless && self.recording.format.is_none() { Err(UNKNOWN_FORMAT.to_owned()) } else { Ok(()) }
    }

    /// Reads JSON values, one after another. Their lines mean nothing if they were made from YAML.
    fn document(&mut self, json: &[u8], has_lines: bool) -> Result<(), String> {
        let (mut rest, mut values) = (json, 0);
        while !rest.trim_ascii_start().is_empty() {
            let node = Node::next(&mut rest).map_err(|flaw| match has_lines {
                true => {
                    format!("line {}: {flaw}", memchr::memchr_iter(b'\n', &json[..json.len() - rest.len()]).count() + 1)
                }
                false => flaw.to_string(),
            })?;
            if node.is_object() || node.is_list() {
                record::read(&node, &mut |part| self.take(part, None)).map_err(|error| error.to_string())?;
                values += 1;
            }
        }
        match values {
            0 if json.trim_ascii().is_empty() => Err("it is empty".to_owned()),
            0 => Err(UNKNOWN_FORMAT.to_owned()),
            _ => Ok(()),
        }
    }

    /// Reads a response as `curl` saves it, with or without its headers.
    fn saved_body(&mut self, mut text: &[u8]) -> Result<(), String> {
        while text.trim_ascii_start().starts_with(b"HTTP/") {
            let lines = text.trim_ascii_start().split_inclusive(|byte| *byte == b'\n');
            let headers: usize = lines.take_while(|line| !line.trim_ascii().is_empty()).map(<[u8]>::len).sum();
            text = text.trim_ascii_start()[headers..].trim_ascii_start();
        }
        let body = body::peel_all(text.into()).map_err(|error| error.to_string())?;
        if !body::is_event_stream(&body) {
            return self.document(&body, false);
        }
        self.recording.format = Some("event stream");
        let outcomes = Events::of_stream(&body);
        if outcomes.is_empty() {
            (self.sink)(Found::Skipped(Skipped::Other));
        }
        self.take_outcomes(outcomes, None);
        Ok(())
    }

    fn finish(mut self) -> Recording {
        let open = self.events.finish();
        self.take_outcomes(open, None);
        self.recording
    }
}

impl std::fmt::Display for Damage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.line.iter().try_for_each(|line| write!(f, "line {line}: "))?;
        match self.records {
            1 => write!(f, "{} (only this record is left out)", self.reason),
            records => write!(f, "{} (this and {} more records are left out)", self.reason, records - 1),
        }
    }
}
