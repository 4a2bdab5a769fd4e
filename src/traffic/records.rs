//! Offers each record of a file to the formats, in order.

use std::path::Path;

use super::decode::json::{Flaw, Node};
use super::decode::lines::{IsNeedless, Line};
use super::format::{Contents, Format, Output, Sink, Unread, Wanted};
use super::formats;
use super::found::{Found, Skipped};

/// With this many bad records and no good one, a file is something else.
const MOST_DAMAGE: usize = 1000;
/// The fields under which a document may list its records.
const LISTS: [&str; 4] = ["entries", "exchanges", "records", "runs"];

pub struct Reader<'s> {
    formats: Vec<Box<dyn Format>>,
    pub out: Output<'s>,
}

impl<'s> Reader<'s> {
    /// Without a sink, what is found is held for [`Output::append`].
    pub fn new(path: Option<&'s Path>, wanted: Wanted, sink: Option<&'s mut Sink<'s>>) -> Self {
        Self { formats: formats::all(), out: Output::new(path, wanted, sink) }
    }

    /// Reads the next lines of a JSON Lines file.
    pub fn lines<'a>(&mut self, lines: impl IntoIterator<Item = Line<'a>>) -> Result<(), Unread> {
        for line in lines {
            *self.out.line.get_or_insert(0) += 1;
            match line {
                None => {}
                Some(Ok(value)) if value.is_object() || value.is_list() => self.value(&value),
                Some(Ok(_)) => self.out.damage(Flaw::Malformed),
                Some(Err(flaw)) => self.out.damage(flaw),
            }
        }
        let Contents { format, damage, .. } = &self.out.contents;
        if format.is_none() && damage.as_ref().is_some_and(|damage| damage.records > Some(MOST_DAMAGE)) {
            return Err(Unread::OtherFormat);
        }
        Ok(())
    }

    /// Reads a record, or a list of them.
    pub fn value(&mut self, value: &Node) {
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

    pub fn is_needless(&self) -> Option<IsNeedless> {
        self.formats.iter().find_map(|format| format.lacks_usage()).filter(|_| self.out.wanted == Wanted::Usage)
    }

    /// Whether the records so far bear on how later ones are read.
    pub fn remembers(&self) -> bool {
        self.formats.iter().any(|format| format.remembers())
    }

    pub fn finish(mut self) -> Contents {
        for format in &mut self.formats {
            format.finish(&mut self.out);
        }
        self.out.contents
    }
}
