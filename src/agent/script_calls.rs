//! Has the program run the calls of a script that it must not see.

use std::time::Instant;

use super::history::{Restored, Step};
use super::program::request::{result_block, without};
use super::program::tools::ProgramTools;
use super::questions::Answered;
use super::shared::{Answering, Halt, Relay, Relayed, State};
use crate::api::Block;
use crate::record::Answer;
use crate::runner::Stop;
use crate::scenario::SCRIPT_TOOL;

impl Relay<'_> {
    /// Gets the results of a response that the program must not see: calls from a hosted script, a self-hosted
    /// script, and any direct calls beside them.
    pub async fn answer_for_script(
        &self,
        answering: &mut Answering,
        exchange: usize,
        open: Vec<Block>,
    ) -> Result<Vec<Block>, Halt> {
        let (scripts, calls): (Vec<Block>, Vec<Block>) = open.into_iter().partition(|call| self.is_script(call));
        let mut results = Vec::new();
        if !calls.is_empty() {
            let plain: Vec<Block> = calls.iter().map(|call| without(call, "caller")).collect();
            let answered = self.ask(answering, &plain).await?;
            for (call, (result, answer)) in calls.iter().zip(answered.results) {
                self.state().recorder.add_call(exchange, call, answer, answered.started, answered.duration);
                results.push(result);
            }
        }
        for script in &scripts {
            let started = Instant::now();
            let answer = self.run_script(answering, script).await?;
            results.push(result_block(script.id(), &answer));
            self.state().recorder.add_call(exchange, script, answer, started, started.elapsed());
        }
        Ok(results)
    }

    async fn run_script(&self, answering: &mut Answering, script: &Block) -> Result<Answer, Halt> {
        let Relayed { scenario, task, arm, allow_writes, interrupt, .. } = self.trial;
        let kept = self.state().sandboxes.remove(&answering.conversation);
        let (mut tools, session) = match kept {
            Some(kept) => kept,
            None => {
                let tools = ProgramTools::open(scenario, &answering.asked.request.settings, allow_writes).await;
                let tools = tools.map_err(|problem| Halt::Stop(Stop::NotAdmitted(problem.message)))?;
                let session = tools.toolbox.for_trial(task, Some(arm));
                (tools, session)
            }
        };
        let answer = {
            let input = script.input();
            let mut running = std::pin::pin!(session.call(SCRIPT_TOOL, &input, false));
            loop {
                match interrupt.or(tools.advance(&mut running)).await.ok_or(Halt::Stop(Stop::Interrupted))? {
                    Ok(answer) => break answer,
                    Err(batch) => {
                        let answered = self.ask(answering, &batch.calls).await?;
                        batch.answer(answered.results);
                    }
                }
            }
        };
        self.state().sandboxes.insert(answering.conversation, (tools, session));
        Ok(answer)
    }

    /// Has the program run some calls, and goes on from the request in which it answers.
    async fn ask(&self, answering: &mut Answering, calls: &[Block]) -> Result<Answered, Halt> {
        let Answering { asked, restored, conversation, .. } = answering;
        let step =
            Step { parent: restored.last, conversation: *conversation, shown: calls.to_vec(), ..Step::default() };
        self.state().history.add(step);
        let answered = self.questions.ask(asked, calls).await;
        let State { recorder, history, .. } = &mut *self.state();
        let Some(answered) = answered else {
            recorder.abandoned = calls.first().map(|call| call.name().to_owned());
            return Err(Halt::ProgramGone);
        };
        recorder.receive(asked);
        let now = history.restore(&asked.request.messages);
        // A program that keeps only its last few messages may have dropped all but the script's calls.
        let messages = if now.messages.is_empty() { std::mem::take(&mut restored.messages) } else { now.messages };
        *restored = Restored { messages, ..now };
        Ok(answered)
    }
}
