//! Builds request bodies from a trial's record. The loop and the replay both use it, so they cannot disagree.

use bytes::Bytes;

use super::trial::{Exchange, ToolCall, Trial};
use crate::api::raw;

/// The API rejects an error result with no content, so this JSON string stands in.
pub const SILENT_ERROR: &str = r#""the tool failed, and gave no reason""#;

/// A request body that grows by appending, so that no part of the history is serialised or copied twice.
pub struct Conversation {
    /// The latest request. Once the client has let go of it, the next is written into the same memory.
    body: Bytes,
    prompts: usize,
    exchanges: usize,
    /// Where in `body` the messages begin, and where they end.
    opening: usize,
    end: usize,
    /// The size of the messages that are left out of `body`.
    forgotten: usize,
}

impl Conversation {
    pub fn new(trial: &Trial) -> Self {
        let settings = trial.settings.json().trim_end().strip_suffix('}').unwrap_or_default();
        let body = Bytes::from([settings, r#","messages":["#].concat());
        Self { opening: body.len(), end: body.len(), forgotten: 0, body, prompts: 0, exchanges: 0 }
    }

    /// The body of the trial's request number `index`, from 0, which may be the one after its last.
    /// Indexes must not go down between calls.
    pub fn request(&mut self, trial: &Trial, index: usize) -> Bytes {
        if let Some(sent) = trial.sent_body(index) {
            return sent.into();
        }
        let mut body = Vec::from(std::mem::take(&mut self.body));
        body.truncate(self.end);
        loop {
            let turn = trial.exchanges.get(self.exchanges).map_or(usize::MAX, |exchange| exchange.turn);
            while let Some(prompt) = trial.prompts.get(self.prompts).filter(|_| self.prompts <= turn) {
                push_item(&mut body, &[r#"{"role":"user","content":"#, prompt.get(), "}"]);
                self.prompts += 1;
            }
            let Some(exchange) = trial.exchanges.get(self.exchanges).filter(|_| self.exchanges < index) else { break };
            push_exchange(&mut body, exchange);
            self.exchanges += 1;
        }
        self.end = body.len();
        match container_for(trial, index) {
            Some(id) => body.extend_from_slice(format!(r#"],"container":{}}}"#, raw(&id)).as_bytes()),
            None => body.extend_from_slice(b"]}"),
        }
        self.body = body.into();
        self.body.clone()
    }

    /// Leaves the messages so far out of every later request, for a server that remembers them.
    pub fn forget_messages(&mut self) {
        // A comma would have followed them.
        self.forgotten += self.end - self.opening + usize::from(self.end > self.opening);
        self.end = self.opening;
    }

    /// The size that a request would have with the forgotten messages in it.
    pub fn whole_size(&self, request: &[u8]) -> usize {
        self.forgotten + request.len()
    }
}

fn push_exchange(body: &mut Vec<u8>, exchange: &Exchange) {
    let goes_back = exchange.response.goes_back();
    let mut blocks = exchange.response.content.iter().filter(|block| goes_back(block)).peekable();
    if blocks.peek().is_some() {
        push_item(body, &[r#"{"role":"assistant","content":["#]);
        for block in blocks {
            push_item(body, &[block.json()]);
        }
        body.extend_from_slice(b"]}");
    }
    if !exchange.calls.is_empty() {
        push_item(body, &[r#"{"role":"user","content":["#]);
        for ToolCall { id, answer, .. } in &exchange.calls {
            let is_silent_error = answer.is_error && answer.result.trim().is_empty();
            let content = if is_silent_error { SILENT_ERROR } else { answer.result.json() };
            let end = if answer.is_error { r#","is_error":true}"# } else { "}" };
            push_item(
                body,
                &[r#"{"type":"tool_result","tool_use_id":"#, raw(id).get(), r#","content":"#, content, end],
            );
        }
        body.extend_from_slice(b"]}");
    }
}

/// Starts the next item of the list that is open.
fn push_item(body: &mut Vec<u8>, pieces: &[&str]) {
    if !body.ends_with(b"[") {
        body.push(b',');
    }
    for piece in pieces {
        body.extend_from_slice(piece.as_bytes());
    }
}

/// The last container id seen before a request. The response that ends a script does not repeat it.
pub fn container_for(trial: &Trial, index: usize) -> Option<&str> {
    let before = trial.exchanges.get(index.checked_sub(1)?)?;
    before.response.container.as_ref().map(|container| container.id.as_str()).or(before.container.as_deref())
}
