//! Runs a task's solution, from which the simulator plans its traffic.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use futures_util::future::join_all;
use tokio::sync::OnceCell;

use super::sources::canonical;
use super::{Session, Toolbox, off_thread};
use crate::files::clip;
use crate::problem::{Problem, Result};
use crate::sandbox::{Call, Interpreter, Limits, Progress};
use crate::scenario::Task;
use crate::trial::ToolCall;

/// What one turn's solution did.
#[derive(Clone, Debug)]
pub struct Solved {
    /// The calls that it awaited together, batch by batch, with the time that each took.
    pub batches: Vec<Vec<ToolCall>>,
    pub stdout: String,
}

impl Toolbox {
    /// Runs one turn's solution after another in a new session, and gives what each did.
    pub async fn solve(self: &Arc<Self>, task: &Task) -> Result<Vec<Solved>> {
        let names: Vec<String> = self.tools.iter().map(|tool| tool.definition.name.clone()).collect();
        let mut interpreter = Interpreter::with_limits(&names, &task.params, Limits::USER);
        let mut solver = Solver { session: self.session(task, None), made: HashMap::new(), count: 0 };
        solver.session.stubs_every_write = true;
        let mut turns = Vec::new();
        for code in task.solutions.iter().cloned() {
            let (origin, mut batches) = (Instant::now(), Vec::<Vec<ToolCall>>::new());
            let mut step = off_thread(move || (interpreter.start(&code), interpreter)).await;
            let stdout = loop {
                let progress;
                (progress, interpreter) = step.map_err(|error| self.failed(task, &error, &batches))?;
                let batch = match progress {
                    Progress::Calls(calls) => solver.answer(&calls, origin, turns.len() + 1).await,
                    Progress::Done { stdout, error: None } => break stdout,
                    Progress::Done { error: Some(error), .. } => return Err(self.failed(task, &error, &batches)),
                };
                let results: Vec<_> = batch.iter().map(|call| call.answer.result.clone()).collect();
                batches.push(batch);
                let resume =
                    move || (interpreter.resume(&results.iter().map(|text| &**text).collect::<Vec<_>>()), interpreter);
                step = off_thread(resume).await;
            };
            turns.push(Solved { batches, stdout });
        }
        Ok(turns)
    }

    fn failed(&self, task: &Task, traceback: &str, batches: &[Vec<ToolCall>]) -> Problem {
        let message = format!("the solution of task `{}` failed:\n{}", task.id, self.secrets.scrub(traceback));
        let problem = self.scenario.problem(&format!("{}.solution", task.key), message);
        // A script sees an error result as plain text, so it usually fails later, in `json.loads`.
        match batches.iter().flatten().rfind(|call| call.answer.is_error) {
            Some(call) => problem.help(format!(
                "before that, {}({}) gave an error: {}",
                call.name,
                clip(call.input.get(), 200),
                clip(&call.answer.result, 600)
            )),
            None if traceback.contains("ModuleNotFoundError") || traceback.contains("NotImplementedError") => {
                problem.help(crate::sandbox::DIALECT)
            }
            None => problem,
        }
    }
}

struct Solver {
    session: Session,
    /// The calls that reached the user's systems, each of which is made only once.
    made: HashMap<(String, String), Arc<OnceCell<ToolCall>>>,
    count: usize,
}

impl Solver {
    async fn answer(&mut self, calls: &[Call], origin: Instant, turn: usize) -> Vec<ToolCall> {
        let session = &self.session;
        let answers = calls.iter().map(|call| {
            let is_outside = session.toolbox.tool(&call.name).is_some_and(|tool| !tool.source.is_pure());
            let once = is_outside
                .then(|| Arc::clone(self.made.entry((call.name.clone(), canonical(&call.input))).or_default()));
            async move {
                let Some(once) = once else { return session.call_from_script(call, origin).await };
                let start_us = origin.elapsed().as_micros() as u64;
                let mut made = once.get_or_init(|| session.call_from_script(call, origin)).await.clone();
                (made.input, made.timing.start_us) = (crate::wire::raw(&call.input), start_us);
                made
            }
        });
        let mut batch = join_all(answers).await;
        super::script::label(&mut batch, turn, self.count);
        self.count += batch.len();
        batch
    }
}
