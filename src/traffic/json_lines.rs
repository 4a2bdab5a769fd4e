//! Reads a JSON Lines file on every core, with the result that one core would give.

use std::path::Path;

use rayon::prelude::*;

use super::decode::lines::{Batches, Line, scan};
use super::decode::source::Source;
use super::format::{Output, Unread, Wanted};
use super::records::Reader;
use crate::util::turns::Turns;

/// Reads the lines of `head`, and then those of `source`.
pub fn read(reader: &mut Reader, head: &[u8], source: Source) -> Result<(), Unread> {
    reader.lines(scan(head, None))?;
    let mut batches = Batches::new(source);
    // One batch tells the format. What wants content gets them all from here, since it needs the other cores itself.
    let on_this_core = if reader.out.wanted == Wanted::Content { usize::MAX } else { 1 };
    for text in batches.by_ref().take(on_this_core) {
        reader.lines(scan(&text.map_err(Unread::Broken)?, reader.is_needless()))?;
    }
    read_in_turns(reader, batches)
}

/// Each core does what it can of a batch alone, and then takes its turn with the reader.
fn read_in_turns(reader: &mut Reader, batches: Batches<Source>) -> Result<(), Unread> {
    let (path, is_needless, reads_ahead) = (reader.out.path, reader.is_needless(), !reader.remembers());
    let turns = Turns::new(Some(reader));
    batches.enumerate().par_bridge().try_for_each(|(number, text)| {
        let ticket = turns.ticket(number);
        let lines = scan(text.as_deref().unwrap_or_default(), is_needless);
        let mut head_start = if reads_ahead { read_ahead(path, lines) } else { HeadStart::Scanned(lines.collect()) };
        ticket.take_turn(|shared| {
            // A batch that fails keeps the reader, so that its error is the only one.
            let Some(reader) = shared.take() else { return Ok(()) };
            let text = text.as_ref().map_err(|reason| Unread::Broken(reason.clone()))?;
            // The batches before this one may have made its head start useless.
            match &mut head_start {
                HeadStart::Read(output) if !reader.remembers() => reader.out.append(output),
                HeadStart::Scanned(lines) if is_needless.is_none() || reader.is_needless().is_some() => {
                    reader.lines(lines.drain(..))?;
                }
                _ => reader.lines(scan(text, reader.is_needless()))?,
            }
            *shared = Some(reader);
            Ok(())
        })
    })
}

/// What a core has done with a batch before its turn.
enum HeadStart<'a> {
    Read(Box<Output<'a>>),
    Scanned(Vec<Line<'a>>),
    Nothing,
}

fn read_ahead<'a>(path: Option<&'a Path>, lines: impl Iterator<Item = Line<'a>>) -> HeadStart<'a> {
    let mut reader = Reader::new(path, Wanted::Usage, None);
    // Damage is reported by its line in the file, which is not known yet.
    let stands_alone = reader.lines(lines).is_ok() && reader.out.contents.damage.is_none() && !reader.remembers();
    if stands_alone { HeadStart::Read(Box::new(reader.out)) } else { HeadStart::Nothing }
}
