//! Lets trials that were recorded under another redaction key be replayed and graded under today's.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::experiment::prepared::Prepared;
use crate::privacy::redact::{Key, Redactor, Renaming, holds_stand_in, stand_ins, without_stand_ins};
use crate::record::fixture::redact;
use crate::record::{Redaction, ToolCall, Trial};
use crate::scenario::Task;
use crate::tools::TrialTools;

impl Prepared<'_> {
    /// What a new trial of this task keeps of today's key; nothing if the scenario redacts nothing.
    pub fn redaction(&self, task: Option<&Task>) -> Option<Redaction> {
        let redactor = self.toolbox.redactor();
        redactor.is_active().then(|| Redaction { key_id: Key::Secret.id(), expected: expected(task, redactor) })
    }

    /// Rewrites these trials, in memory, to the stand-ins that today's key gives.
    pub async fn rekey(&self, trials: &mut [Trial]) {
        if !self.toolbox.redactor().is_active() {
            return;
        }
        let key_id = Key::Secret.id();
        for trial in trials {
            if trial.redaction.as_ref().is_none_or(|redaction| redaction.key_id != key_id)
                && let Some(rekeyed) = self.rekeyed(trial).await
            {
                *trial = rekeyed;
            }
        }
    }

    /// Nothing can be computed from another key's stand-ins, so they are paired with today's by where they stand.
    async fn rekeyed(&self, stored: &Trial) -> Option<Trial> {
        let redactor = self.toolbox.redactor();
        let (task, arm) = self.cell(&stored.key);
        if !holds_stand_in(&json_of(stored)) {
            return None;
        }
        let mut recorded = stored.clone();
        let expected_then = match &stored.redaction {
            Some(redaction) => redaction.expected.clone(),
            // Version 0.1.0 used a public key, and knew fewer forms of each pattern.
            None => {
                redact(&mut recorded, redactor);
                expected(task, &redactor.with_key(Key::Public))
            }
        };
        let mut renaming = Renaming::new(redactor, stored.redaction.is_none());
        let today = self.new_trial(recorded.key.clone(), recorded.origin, 0);
        renaming.learn(&json_of(&recorded.settings), &json_of(&today.settings));
        for (then, now) in recorded.prompts.iter_mut().zip(self.turns(&today)) {
            if stored.redaction.is_none() && stand_ins(then.get()).count() < stand_ins(now.get()).count() {
                *then = serde_json::from_str(&redactor.redact(then.get())).ok()?;
            }
            renaming.learn(then.get(), now.get());
        }
        let session = task.map(|task| self.toolbox.for_trial(task, Some(arm)));
        for call in recorded.calls() {
            self.learn_from(call, session.as_ref(), &mut renaming).await;
        }
        for (place, now) in expected(task, redactor) {
            renaming.learn(expected_then.get(&place).map_or("", String::as_str), &now);
        }
        let mut renamed: Trial = serde_json::from_str(&renaming.apply(&json_of(&recorded))).ok()?;
        // A replay takes an MCP server's definitions from the recording, so those keep their old stand-ins.
        if renamed.mcp_tools.is_some()
            && without_stand_ins(renamed.settings.json()) == without_stand_ins(today.settings.json())
        {
            renamed.settings = today.settings;
        }
        Some(Trial { key: recorded.key, ..renamed })
    }

    async fn learn_from(&self, call: &ToolCall, session: Option<&TrialTools>, renaming: &mut Renaming<'_>) {
        let Ok(input) = serde_json::from_str(&renaming.apply(call.input.get())) else { return };
        if let Some(now) = self.rerun(session, &ToolCall { input, ..call.clone() }).await {
            renaming.learn(&call.answer.result, &now.result);
        }
    }
}

fn json_of(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("our types have string keys")
}

/// The stand-ins that a grader may look for, by where the task states each value.
fn expected(task: Option<&Task>, redactor: &Redactor) -> BTreeMap<String, String> {
    let mut found = BTreeMap::new();
    let Some(expect) = task.and_then(|task| task.expect.as_ref()) else { return found };
    let mut waiting = vec![(String::new(), json!(expect))];
    if expect.python.is_some() {
        waiting.push(("/params".to_owned(), json!(task.map(|task| &task.params))));
    }
    while let Some((place, value)) = waiting.pop() {
        let text = match value {
            Value::Array(items) => {
                waiting.extend(items.into_iter().enumerate().map(|(index, item)| (format!("{place}/{index}"), item)));
                continue;
            }
            Value::Object(fields) => {
                waiting.extend(
                    fields.into_iter().map(|(name, field)| (format!("{place}/{}", redactor.redact(&name)), field)),
                );
                continue;
            }
            Value::Null | Value::Bool(_) => continue,
            Value::String(text) => text,
            Value::Number(number) => number.to_string(),
        };
        // A regex spells its values with backslashes.
        let redacted = redactor.redact(&text.replace('\\', "")).into_owned();
        let by_context = redactor.stand_in_by_context(&text);
        found.insert(place, stand_ins(&redacted).chain([by_context.as_str()]).collect::<Vec<_>>().join(" "));
    }
    found
}
