//! Traffic that other tools recorded: its formats, its tally, and what another mode would make of it.

mod containers;
pub mod conversations;
mod decode;
mod files;
mod fixtures;
mod format;
mod formats;
mod found;
mod read;
mod tally;
mod what_if;

pub use files::find;
pub use read::{Unread, read_file};
pub use tally::{TallyOptions, tally};

/// Reads a log in memory, and drops what it finds. No input makes it panic or hang.
pub fn parse(bytes: &[u8]) -> bool {
    let mut conversations = conversations::Assembler::new(|_| {});
    let read = read::read(bytes, &mut |found| conversations.take("", &found));
    conversations.finish();
    read.is_ok()
}
