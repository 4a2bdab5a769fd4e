//! Reads a response's body, within limits on its size and on how long it may stall.

use std::time::{Duration, Instant};

use reqwest::Response;
use reqwest::header::CONTENT_TYPE;

use super::failure::{Failure, Remedy};
use crate::api::messages::Message;
use crate::api::messages::stream::{EventSplitter, StreamError};
use crate::api::providers::{Folding, Protocol};
use crate::util::files::MIB;

/// Far above the largest response that 128,000 output tokens and their tool results make.
pub(super) const LARGEST_RESPONSE: u64 = 256 * MIB;
/// A model whose thinking is not shown sends only pings meanwhile, so it gets this many stall timeouts.
const STALLS_WHILE_THINKING: u32 = 6;

/// A whole message, and when it came.
pub struct Received {
    pub message: Message,
    pub started: Instant,
    pub first_token: Duration,
    pub duration: Duration,
}

/// A response whose body is still to come.
pub(super) struct Body {
    pub response: Response,
    pub stall: Duration,
    pub limit: u64,
}

impl Body {
    pub async fn bytes(mut self) -> Result<Vec<u8>, Failure> {
        let mut body = Vec::new();
        while let Some(chunk) = self.chunk(body.len()).await? {
            body.extend_from_slice(&chunk);
        }
        Ok(body)
    }

    pub async fn message(mut self, protocol: &dyn Protocol, started: Instant) -> Result<Received, Failure> {
        let content_type = self.response.headers().get(CONTENT_TYPE);
        // Some gateways answer a streamed request with the whole message.
        let received = if content_type.is_some_and(|kind| kind.as_bytes().starts_with(b"application/json")) {
            let message = protocol.message(&self.bytes().await?).map_err(|error| Failure::of_stream(error, false))?;
            Received { message, started, first_token: started.elapsed(), duration: started.elapsed() }
        } else {
            self.streamed_message(protocol.fold(), started).await?
        };
        if !received.message.reports_usage() {
            let reason = "a response did not report its tokens, so neither its cost nor the budget can be counted";
            return Err(Failure::abandoned(reason, Remedy::StopNow)
                .help("have the gateway pass `usage` on unchanged, or call the API directly"));
        }
        Ok(received)
    }

    async fn streamed_message(&mut self, mut fold: Box<dyn Folding>, started: Instant) -> Result<Received, Failure> {
        let mut first_token = None;
        let outcome = self.read_events(&mut *fold, &mut first_token).await;
        let (duration, reported) = (started.elapsed(), fold.reported());
        let message = match outcome {
            Err(failure) if !fold.progress().has_totals => Err(failure),
            // Whatever goes wrong after the final counts, what was paid for has arrived.
            _ => fold.into_message().map_err(|error| Failure::of_stream(error, true)),
        };
        let message = message.map_err(|failure| Failure { reported: reported.map(Box::new), ..failure })?;
        // Reading to the end frees the connection, but a server that lingers is not waited for.
        let _ = tokio::time::timeout(Duration::from_millis(100), self.response.chunk()).await;
        Ok(Received { message, started, first_token: first_token.map_or(duration, |at| at - started), duration })
    }

    async fn read_events(&mut self, fold: &mut dyn Folding, first_token: &mut Option<Instant>) -> Result<(), Failure> {
        let (mut splitter, mut size, mut last_progress) = (EventSplitter::default(), 0, Instant::now());
        while !fold.progress().is_whole {
            let Some(chunk) = self.chunk(size).await? else {
                splitter.finish(|data| fold.event(data)).map_err(|error| match error {
                    // The connection closed in the middle of an event.
                    StreamError::Malformed(_) => Failure::of_stream(StreamError::Unfinished, true),
                    other => Failure::of_stream(other, fold.progress().has_begun),
                })?;
                break;
            };
            size += chunk.len();
            let events = fold.progress().events;
            splitter
                .feed(&chunk, |data| fold.event(data))
                .map_err(|e| Failure::of_stream(e, fold.progress().has_begun))?;
            if fold.progress().has_content {
                first_token.get_or_insert_with(Instant::now);
            }
            let waited = last_progress.elapsed();
            if fold.progress().events > events {
                last_progress = Instant::now();
            } else if waited > self.stall && (!fold.is_thinking() || waited > self.stall * STALLS_WHILE_THINKING) {
                let reason = format!("the API sent nothing but pings for {} s", waited.as_secs());
                return Err(Failure::abandoned(reason, Remedy::Retry(None)));
            }
        }
        if size > 0 && fold.progress().events == 0 {
            return Err(Failure::of_stream(StreamError::Malformed("it holds no message".to_owned()), false));
        }
        Ok(())
    }

    /// The next bytes, after `size` of them.
    async fn chunk(&mut self, size: usize) -> Result<Option<bytes::Bytes>, Failure> {
        if size as u64 > self.limit {
            let reason = format!("the response passed the limit of {} MiB", self.limit / MIB);
            return Err(Failure::abandoned(reason, Remedy::StopStarting));
        }
        within(self.stall, self.response.chunk()).await
    }
}

/// Gives up on a step of HTTP that takes longer than `stall`.
pub(super) async fn within<T>(stall: Duration, step: impl Future<Output = reqwest::Result<T>>) -> Result<T, Failure> {
    match tokio::time::timeout(stall, step).await {
        Ok(outcome) => outcome.map_err(Failure::of_transport),
        Err(_) => Err(Failure::abandoned(format!("the API sent nothing for {stall:?}"), Remedy::Retry(None))),
    }
}
