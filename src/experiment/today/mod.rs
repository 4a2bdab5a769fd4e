//! A recorded trial as the application would play it today, if the model answered as it did.

pub mod history;
pub mod program;
pub mod reprice;

use std::collections::HashMap;

use futures_util::future::join_all;

use super::prepared::Prepared;
use crate::record::{Answer, Ending, ToolCall, Trial};
use crate::tools::TrialTools;

/// What the user's own systems have answered, by tool and arguments, so that each is asked once.
pub(super) type Asked = HashMap<(String, String), Answer>;

impl Prepared<'_> {
    /// Whether the trial's task still has as many turns, without which its responses answer nothing.
    pub fn has_turns_of(&self, recorded: &Trial) -> bool {
        if recorded.program.is_some() || self.scenario.agent.is_some() {
            return recorded.program.is_some() && self.scenario.agent.is_some();
        }
        let turns = self.cell(&recorded.key).0.map_or(1, |task| task.turns.len());
        turns == recorded.prompts.len() || (turns > recorded.prompts.len() && recorded.ending != Ending::Answered)
    }

    /// The trial with today's settings, prompts and results. It sends no request and runs no write.
    pub async fn today(&self, recorded: &Trial, asked: &mut Asked) -> Trial {
        let settings = self.new_trial(recorded.key.clone(), recorded.origin, 0).settings;
        let mut today = Trial { settings, ..recorded.clone() };
        today.prompts = self.turns(&today);
        today.prompts.truncate(recorded.prompts.len());
        // Only a program can answer its own tools.
        let Some(task) = self.cell(&recorded.key).0.filter(|_| self.scenario.agent.is_none()) else { return today };
        let session = self.toolbox.for_trial(task, None);
        // In their own order, earlier results explain the stand-ins in later calls.
        for exchange in &mut today.exchanges {
            self.repeat(&session, &mut exchange.calls, asked).await;
            for nested in exchange.calls.iter_mut().flat_map(|call| call.answer.nested.chunks_mut(1)) {
                self.repeat(&session, nested, asked).await;
            }
        }
        today
    }

    async fn repeat(&self, session: &TrialTools, calls: &mut [ToolCall], asked: &mut Asked) {
        let key = |call: &ToolCall| (call.name.clone(), call.input.get().to_owned());
        let mut answers = Vec::new();
        for call in &*calls {
            let known = asked.get(&key(call)).cloned();
            answers.push(async move { if known.is_some() { known } else { session.repeat(call).await } });
        }
        let answers = join_all(answers).await;
        for (call, answer) in calls.iter_mut().zip(answers) {
            let Some(answer) = answer else { continue };
            // A pure tool may answer by its task or by how often it was called, and is cheap to ask.
            if !self.toolbox.reruns(&call.name) {
                asked.insert(key(call), answer.clone());
            }
            call.answer = answer;
        }
    }
}
