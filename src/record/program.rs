//! What a trial keeps of a user's own program: each request that was sent for it, and how it ended.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::api::{SharedSettings, Text};
use crate::scenario::Opening;

/// The program behind a trial.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ProgramRun {
    /// What it sends before any arm is applied, since a replay starts no program.
    pub opening: Opening,
    /// A digest of what the scenario says about the program, the task and the arm.
    pub inputs: String,
    /// `None` if it did not end by itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit: Option<ProgramExit>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ProgramExit {
    /// How it ended, unless that was with code 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
    /// The end of what it printed, if it failed.
    pub last_words: Text,
    /// What it printed, where that is the answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answer: Option<Text>,
    /// How many requests with tools it made of the relay.
    pub requests: u32,
    /// It hung, or left a call unanswered.
    pub gave_up: bool,
    /// It left a call unanswered.
    pub is_at_a_call: bool,
}

/// A request that a program's history shaped, so that it cannot be rebuilt from the responses before it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SentRequest {
    /// Which of the trial's conversations it belongs to, from 0.
    pub conversation: usize,
    pub settings: SharedSettings,
    /// What the user said, if this is the first request to hold it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompt: Option<Text>,
    /// The exchange whose request it takes messages from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<usize>,
    pub messages: Vec<Messages>,
}

/// Part of a request's messages. Only a new one takes room, so a trial grows with its conversation.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Messages {
    /// Those of the earlier request, from the first index up to the second.
    Kept(usize, usize),
    /// One message's JSON.
    New(Text),
}

impl SentRequest {
    /// `earlier` is an exchange's index and its request's messages.
    pub fn new(
        conversation: usize,
        settings: SharedSettings,
        prompt: Option<Text>,
        earlier: Option<(usize, &[Text])>,
        sent: &[Text],
    ) -> Self {
        let before = earlier.map_or(&[][..], |(_, messages)| messages);
        let positions: HashMap<u128, usize> = before.iter().map(Text::digest).zip(0..).collect();
        let mut messages = Vec::new();
        for message in sent {
            match (messages.last_mut(), positions.get(&message.digest())) {
                (Some(Messages::Kept(_, end)), _) if before.get(*end).map(Text::digest) == Some(message.digest()) => {
                    *end += 1
                }
                (_, Some(&position)) => messages.push(Messages::Kept(position, position + 1)),
                (_, None) => messages.push(Messages::New(message.clone())),
            }
        }
        Self { conversation, settings, prompt, after: earlier.map(|(exchange, _)| exchange), messages }
    }

    pub(super) fn new_messages(&mut self) -> impl Iterator<Item = &mut Text> {
        self.messages.iter_mut().filter_map(|part| match part {
            Messages::New(message) => Some(message),
            Messages::Kept(..) => None,
        })
    }

    /// Its messages, given those of the request that it comes after.
    pub fn messages_after(&self, before: &[Text]) -> Vec<Text> {
        let mut messages = Vec::new();
        for part in &self.messages {
            match part {
                Messages::Kept(start, end) => messages.extend_from_slice(before.get(*start..*end).unwrap_or_default()),
                Messages::New(message) => messages.push(message.clone()),
            }
        }
        messages
    }
}

/// The body of a request.
pub fn request_body(settings: &SharedSettings, messages: &[Text], container: Option<&str>) -> Vec<u8> {
    let settings = settings.json().trim_end().strip_suffix('}').unwrap_or_default();
    let messages_bytes: usize = messages.iter().map(|message| message.len() + 1).sum();
    let mut body = String::with_capacity(settings.len() + messages_bytes + 100);
    body.extend([settings, r#","messages":["#]);
    for (index, message) in messages.iter().enumerate() {
        body.extend([if index == 0 { "" } else { "," }, message]);
    }
    body.push(']');
    if let Some(id) = container {
        body += &format!(r#","container":{}"#, serde_json::Value::from(id));
    }
    (body + "}").into_bytes()
}
