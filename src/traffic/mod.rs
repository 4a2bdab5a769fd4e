//! Traffic that other tools recorded: its formats, its tally, and what another mode would make of it.

mod containers;
pub mod conversations;
mod decode;
mod files;
mod fixtures;
mod format;
mod formats;
mod found;
mod json_lines;
mod read;
mod records;
mod tally;
mod what_if;

pub use decode::seems::DEFINITIONS;
pub use read::guess;
pub use tally::{Period, TallyOptions, each_conversation, tally};
pub use what_if::{DEFAULT_MODEL, is_current, model_for_scripts};

/// Reads a log in memory, and drops what it finds. No input makes it panic or hang.
#[cfg(feature = "internals")]
pub fn parse(bytes: &[u8]) -> bool {
    let mut discard = drop;
    let mut conversations = conversations::Conversations::new(&mut discard);
    let read = read::read(bytes, None, format::Wanted::Content, &mut |found| conversations.take("", &found));
    conversations.finish();
    read.is_ok()
}
