//! A logged conversation as the engine takes it.

use super::conversation::{self as logged, Conversation};
use crate::api::{self, Settings};
use crate::simulator::{Call, Plan, Turn};

impl Conversation {
    /// The settings of its first request, with every tool that it was offered.
    pub fn request_settings(&self) -> Settings {
        let tools = self.tools().into_iter().cloned().collect();
        Settings { model: self.model.clone(), tools, ..Settings::clone(&self.settings[0]) }
    }

    /// The work that its requests paid for. What the first of them already held is only text in its prompt.
    pub fn plan(&self, settings: &Settings) -> Plan {
        let first = &self.requests[0];
        let mut plan = Plan::default();
        let mut earlier: String = self.turns.iter().take(first.used.turn).map(transcript).collect();
        for (index, turn) in self.turns.iter().enumerate().skip(first.used.turn) {
            let known = if index == first.used.turn { first.batches_before.min(turn.batches.len()) } else { 0 };
            earlier += &turn.prompt;
            earlier.extend(turn.batches[..known].iter().flatten().map(|call| call.result.as_str()));
            let call = |call: &logged::Call| Call::new(&call.tool, api::raw(&call.input), call.result.as_str());
            plan.turns.push(Turn {
                prompt: std::mem::take(&mut earlier).into(),
                batches: turn.batches[known..].iter().map(|batch| batch.iter().map(call).collect()).collect(),
                answer: turn.answer.as_str().into(),
                pause_us: self.pause_before(index).unwrap_or(0),
                ..Turn::default()
            });
        }
        plan.mark_documented(settings);
        plan
    }

    /// How long the user took to start a turn, in microseconds.
    pub fn pause_before(&self, turn: usize) -> Option<u64> {
        let next = self.requests.partition_point(|request| request.used.turn < turn);
        let (before, after) = (&self.requests[next.checked_sub(1)?], self.requests.get(next)?);
        let elapsed = u64::try_from(after.started_us?.checked_sub(before.started_us?)?).ok()?;
        Some(elapsed.saturating_sub(before.used.busy_us()))
    }
}

fn transcript(turn: &logged::Turn) -> String {
    let calls = turn.batches.iter().flatten().map(|call| format!("{} {}\n{}\n", call.tool, call.input, call.result));
    format!("{}\n{}{}\n", turn.prompt, calls.collect::<String>(), turn.answer)
}
