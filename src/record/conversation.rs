//! Builds request bodies from a trial's record. The loop and the replay both use it, so they cannot disagree.

use super::trial::{Exchange, Trial};

/// The API rejects an error result with no content, so this JSON string stands in.
pub const SILENT_ERROR: &str = r#""the tool failed, and gave no reason""#;

/// A request body that grows by appending, so that no part of the history is serialised twice.
pub struct Conversation {
    body: Vec<u8>,
    prompts: usize,
    exchanges: usize,
    /// Where in `body` the messages begin, and where those begin that no request has held yet.
    opening: usize,
    unsent: usize,
}

impl Conversation {
    pub fn new(trial: &Trial) -> Self {
        let settings = trial.settings.json().trim_end().strip_suffix('}').unwrap_or_default();
        let body = [settings, r#","messages":["#].concat().into_bytes();
        Self { opening: body.len(), unsent: body.len(), body, prompts: 0, exchanges: 0 }
    }

    /// The body of the trial's request number `index`, from 0, which may be the one after its last.
    /// Indexes must not go down between calls.
    pub fn request(&mut self, trial: &Trial, index: usize) -> Vec<u8> {
        let rebuilt = || [self.history(trial, index), ending(trial, index).as_bytes()].concat();
        trial.sent_body(index).unwrap_or_else(rebuilt)
    }

    /// That body with only the messages that the last such body lacked, so that it does not grow with the history.
    pub fn new_messages_request(&mut self, trial: &Trial, index: usize) -> Vec<u8> {
        let end = self.history(trial, index).len();
        let start = std::mem::replace(&mut self.unsent, self.body.len()).min(end);
        [&self.body[..self.opening], &self.body[start..end], ending(trial, index).as_bytes()].concat()
    }

    /// Whether these are that body's bytes, without building it.
    pub fn is(&mut self, trial: &Trial, index: usize, body: &[u8]) -> bool {
        body.strip_prefix(self.history(trial, index)) == Some(ending(trial, index).as_bytes())
    }

    /// That body's length, without building it.
    pub fn length(&mut self, trial: &Trial, index: usize) -> usize {
        self.history(trial, index).len() + ending(trial, index).len()
    }

    fn history(&mut self, trial: &Trial, index: usize) -> &[u8] {
        loop {
            let turn = trial.exchanges.get(self.exchanges).map_or(usize::MAX, |exchange| exchange.turn);
            while let Some(prompt) = trial.prompts.get(self.prompts).filter(|_| self.prompts <= turn) {
                self.push(&[r#"{"role":"user","content":"#, prompt.get(), "},"]);
                self.prompts += 1;
            }
            match trial.exchanges.get(self.exchanges).filter(|_| self.exchanges < index) {
                Some(exchange) => self.push_exchange(exchange),
                None => return self.body.strip_suffix(b",").unwrap_or(&self.body),
            }
        }
    }

    fn push_exchange(&mut self, exchange: &Exchange) {
        self.exchanges += 1;
        let goes_back = exchange.response.goes_back();
        let mut blocks = exchange.response.content.iter().filter(|block| goes_back(block)).peekable();
        if blocks.peek().is_some() {
            self.push(&[r#"{"role":"assistant","content":["#]);
            for block in blocks {
                self.push(&[block.json(), ","]);
            }
            self.close_message();
        }
        if !exchange.calls.is_empty() {
            self.push(&[r#"{"role":"user","content":["#]);
            for call in &exchange.calls {
                let id = serde_json::Value::from(call.id.as_str()).to_string();
                let is_silent_error = call.answer.is_error && call.answer.result.trim().is_empty();
                let content = if is_silent_error { SILENT_ERROR } else { call.answer.result.json() };
                let end = if call.answer.is_error { r#","is_error":true},"# } else { "}," };
                self.push(&[r#"{"type":"tool_result","tool_use_id":"#, &id, r#","content":"#, content, end]);
            }
            self.close_message();
        }
    }

    fn close_message(&mut self) {
        self.body.pop();
        self.push(&["]},"]);
    }

    fn push(&mut self, pieces: &[&str]) {
        for piece in pieces.iter() {
            self.body.extend_from_slice(piece.as_bytes());
        }
    }
}

/// The last container id seen before a request. The response that ends a script does not repeat it.
pub fn container_for(trial: &Trial, index: usize) -> Option<&str> {
    let before = trial.exchanges.get(index.checked_sub(1)?)?;
    before.response.container.as_ref().map(|container| container.id.as_str()).or(before.container.as_deref())
}

fn ending(trial: &Trial, index: usize) -> String {
    match container_for(trial, index) {
        Some(id) => format!(r#"],"container":{}}}"#, serde_json::Value::from(id)),
        None => "]}".to_owned(),
    }
}
