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

pub use decode::seems::DEFINITIONS;
pub use files::find;
pub use format::Wanted;
pub use read::{Unread, guess, read_file};
pub use tally::{Period, TallyOptions, tally};

/// Reads a log in memory, and drops what it finds. No input makes it panic or hang.
pub fn parse(bytes: &[u8]) -> bool {
    let mut conversations = conversations::Conversations::new(|_| {});
    let read = read::read(bytes, Wanted::Content, &mut |found| conversations.take("", &found));
    conversations.finish();
    read.is_ok()
}
