//! Takes what is private out of recorded text.

use std::borrow::Cow;

use serde_json::Value;

use crate::privacy::redact::Redactor;
use crate::privacy::secrets::Secrets;
use crate::traffic::conversations::Conversation;

/// Removes secrets, and what the user asked to have redacted.
pub struct Cleaner {
    pub redactor: Redactor,
    pub secrets: Secrets,
}

impl Cleaner {
    pub fn text(&self, text: &str) -> String {
        self.redactor.redact(&self.secrets.scrub(text)).into_owned()
    }

    pub fn json(&self, value: &mut Value) {
        if let Cow::Owned(clean) = self.secrets.scrub(&value.to_string()) {
            *value = clean.parse().unwrap_or_default();
        }
        self.redactor.redact_value(value);
    }

    pub fn conversation(&self, conversation: &mut Conversation) {
        for turn in &mut conversation.turns {
            (turn.prompt, turn.answer) = (self.text(&turn.prompt), self.text(&turn.answer));
            for call in turn.batches.iter_mut().flatten() {
                call.result = self.text(&call.result);
                self.json(&mut call.input);
            }
        }
    }
}
