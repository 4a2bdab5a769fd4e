//! The request that goes to the API in place of a program's.

use std::collections::HashMap;

use serde_json::Value;

use super::program::request::Request;
use crate::api::{SharedSettings, Text};
use crate::runner::program::apply_to_program;
use crate::scenario::{Agent, Arm};

/// Applies one arm to a program's requests, and each distinct part of them only once.
#[derive(Default)]
pub(super) struct Applier {
    settings: HashMap<(u128, bool), SharedSettings>,
    tagged: HashMap<u128, Text>,
}

impl Applier {
    /// `lost_marker` is a cache marker that stood on the results of a script's calls, where the API allows none.
    pub fn settings(
        &mut self,
        agent: &Agent,
        arm: &Arm,
        request: &Request,
        lost_marker: Option<Value>,
    ) -> SharedSettings {
        let apply = |lost_marker| {
            let mut settings = apply_to_program(arm, agent, &request.settings);
            // The API puts a top-level marker on the last block that can have one.
            settings.cache_control = settings.cache_control.or(lost_marker);
            settings.into()
        };
        let key = (request.settings.json().digest(), lost_marker.is_some());
        self.settings.entry(key).or_insert_with(|| apply(lost_marker)).clone()
    }

    /// Puts the trial's tag before the last text of the first message. What the program caches ahead of that text is
    /// shared between trials as it is in production, and the rest is not.
    pub fn tag(&mut self, tag: &str, messages: &mut [Text]) {
        let Some(first) = messages.first_mut() else { return };
        let tagged = || {
            let mut message: Value = serde_json::from_str(first).ok()?;
            let text = match &mut message["content"] {
                Value::Array(blocks) => &mut blocks.iter_mut().rfind(|block| block["type"] == "text")?["text"],
                text => text,
            };
            *text = format!("{tag}\n{}", text.as_str()?).into();
            Some(Text::from(message.to_string()))
        };
        *first = self.tagged.entry(first.digest()).or_insert_with(|| tagged().unwrap_or_else(|| first.clone())).clone();
    }
}
