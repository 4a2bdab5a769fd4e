//! Streamed responses: events to a message, and a message to events.

mod fold;
mod sse;
mod unfold;

pub use fold::{Fold, Progress, StreamError};
pub use sse::EventSplitter;
pub use unfold::unfold;

/// Folds one whole `text/event-stream` body.
#[cfg(feature = "internals")]
pub fn fold_body(body: &[u8]) -> Result<super::Message, StreamError> {
    let (mut splitter, mut fold) = (EventSplitter::default(), Fold::default());
    splitter.feed(body, |data| fold.event(data))?;
    splitter.finish(|data| fold.event(data))?;
    fold.finish()
}

#[cfg(test)]
mod tests;
