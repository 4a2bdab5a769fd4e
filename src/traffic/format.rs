//! The trait that every log format implements, and where it puts what it reads.

use std::path::Path;

use super::containers::ContainerNames;
use super::decode::json::Node;
use super::decode::lines::IsNeedless;
use super::decode::message::Attempt;
use super::decode::route::Route;
use super::found::{Exchange, Found, Skipped};
use crate::api::Message;
use crate::util::files::{self, MIB};

/// Reads the records of one file. A record is one JSON value: a line, an item of a list, or the whole file.
pub trait Format: Send {
    /// Reads a record if it is in this format, and says whether it was.
    fn take(&mut self, record: &Node, out: &mut Output) -> bool;

    /// Whether the records that it has taken bear on later ones. While no format remembers any, a file is read on every
    /// core. A format without fields never does.
    fn remembers(&self) -> bool {
        size_of_val(self) > 0
    }

    /// What tells a line of this file that surely holds no usage. Unless content is wanted, such a line is never scanned.
    fn lacks_usage(&self) -> Option<IsNeedless> {
        None
    }

    /// Hands over what was held back for later records, at the end of the file.
    fn finish(&mut self, _out: &mut Output) {}
}

/// Takes what is found, in the file's order.
pub type Sink<'s> = dyn FnMut(Found<'_>) + Send + 's;

/// How much of each request is needed. Rebuilding a request's body takes most of the time in some formats.
#[derive(Clone, Copy, PartialEq)]
pub enum Wanted {
    Usage,
    Content,
}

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

/// What a file turned out to be.
#[derive(Clone, Debug, Default)]
pub struct Contents {
    /// `None` if it is in no format that callcost knows.
    pub format: Option<&'static str>,
    /// The first record that could not be read, if any. The others were.
    pub damage: Option<Damage>,
}

#[derive(Clone, Debug)]
pub struct Damage {
    /// The cause, after the line if that is known.
    pub reason: String,
    /// How many records are damaged in all; `None` if the rest of the file is lost.
    pub records: Option<usize>,
}

impl std::fmt::Display for Damage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.records {
            None => write!(f, "{}, so only the records before that point are counted", self.reason),
            Some(1) => write!(f, "{} (only this record is left out)", self.reason),
            Some(records) => write!(f, "{} (this and {} more records are left out)", self.reason, records - 1),
        }
    }
}

/// Where the formats put what they read in one file.
pub struct Output<'s> {
    sink: Option<&'s mut Sink<'s>>,
    /// What was found, if there is no sink.
    held: Vec<Held>,
    containers: ContainerNames,
    pub wanted: Wanted,
    /// The file, if it has a name.
    pub path: Option<&'s Path>,
    pub contents: Contents,
    /// The line of the record that is being read, in a JSON Lines file.
    pub line: Option<usize>,
}

enum Held {
    Exchange(Box<Exchange<'static>>),
    Other(Found<'static>),
}

impl<'s> Output<'s> {
    pub fn new(path: Option<&'s Path>, wanted: Wanted, sink: Option<&'s mut Sink<'s>>) -> Self {
        let (held, containers, contents) = Default::default();
        Self { sink, held, containers, wanted, path, contents, line: None }
    }

    /// Names the file's format, unless an earlier record has.
    pub fn name(&mut self, format: &'static str) {
        self.contents.format.get_or_insert(format);
    }

    pub fn found(&mut self, found: Found<'static>) {
        match &mut self.sink {
            Some(sink) => sink(found),
            None => self.held.push(Held::Other(found)),
        }
    }

    pub fn exchange(&mut self, mut exchange: Exchange) {
        match self.sink {
            Some(_) => self.hand_over(&mut exchange),
            None => self.held.push(Held::Exchange(Box::new(exchange.without_content()))),
        }
    }

    fn hand_over(&mut self, exchange: &mut Exchange) {
        self.containers.place(exchange);
        if let Some(sink) = &mut self.sink {
            sink(Found::Exchange(exchange));
        }
    }

    /// Takes what another output has held of the file's next lines.
    pub fn append(&mut self, later: &mut Output) {
        self.contents.format = self.contents.format.or(later.contents.format);
        *self.line.get_or_insert(0) += later.line.unwrap_or(0);
        for held in &mut later.held {
            match held {
                Held::Exchange(exchange) => self.hand_over(exchange),
                Held::Other(found) => self.found(*found),
            }
        }
    }

    /// Takes any attempt. If it was answered, `exchange` adds what else the record tells of it.
    pub fn attempt<'a>(&mut self, attempt: Attempt, exchange: impl FnOnce(Message) -> Exchange<'a>) {
        match attempt {
            Attempt::Answered(message) => self.exchange(exchange(*message)),
            Attempt::Failed { may_be_billed } => self.found(Found::Failed { may_be_billed, started_us: None }),
            Attempt::OtherProvider => self.found(Found::Skipped(Skipped::Other)),
            Attempt::Damaged(reason) => self.damage(reason),
        }
    }

    /// Takes an attempt that was saved without its request.
    pub fn bare_attempt(&mut self, attempt: Attempt) {
        let is_unnamed = matches!(&attempt, Attempt::Answered(message) if message.model.is_empty());
        let route = Route::of_model(if is_unnamed { self.model_beside() } else { None });
        self.attempt(route.complete(attempt), |message| Exchange::new(None, message));
    }

    /// Converse names its model only in the request, which may be saved beside it: `request.json` for `response.json`.
    fn model_beside(&self) -> Option<String> {
        let path = self.path?;
        let (before, after) = path.file_stem()?.to_str()?.split_once("response")?;
        [after, ""].into_iter().find_map(|after| {
            let request =
                files::read_bytes(&path.with_file_name(format!("{before}request{after}.json")), 32 * MIB).ok()?;
            Node::whole(&request).ok()?.field("modelId")
        })
    }

    /// Notes that a record cannot be counted, and why.
    pub fn damage(&mut self, reason: impl std::fmt::Display) {
        let reason = self.line.map_or_else(|| reason.to_string(), |line| format!("line {line}: {reason}"));
        *self.contents.damage.get_or_insert(Damage { reason, records: None }).records.get_or_insert(0) += 1;
    }
}
