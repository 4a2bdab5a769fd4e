//! Runs a task's solution, from which the simulator plans its traffic.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use tokio::sync::OnceCell;

use super::script_calls::ScriptCalls;
use super::sources::canonical;
pub use super::toolbox::Solved;
use super::toolbox::Toolbox;
use super::trial::TrialTools;
use crate::record::{Timing, ToolCall};
use crate::scenario::Task;
use crate::tools::sandbox::{Call, Cause, Limits, PythonError, Scripts};
use crate::util::files::clip;
use crate::util::problem::{Problem, Result};

impl Toolbox {
    /// Runs one turn's solution after another as one trial, and gives what each did.
    pub async fn solve(self: &Arc<Self>, task: &Task) -> Result<Vec<Solved>> {
        if let Some(solver) = self.program_solver.get() {
            return solver(task.clone()).await;
        }
        let names: Vec<String> = self.tools.iter().map(|tool| tool.definition.name.clone()).collect();
        // A model sees stand-ins everywhere, so a solution must too, or its comparisons with results would fail.
        let mut params = task.params.clone();
        for value in params.values_mut() {
            self.redactor.redact_value(value);
        }
        let limits = Limits { time: self.scenario.script_timeout, ..Limits::USER };
        let mut scripts = Scripts::of_the_user(names, params, limits);
        let mut tools = self.for_trial(task, None);
        tools.stubs_every_write = true;
        let mut outside_calls = HashMap::<_, Arc<OnceCell<ToolCall>>>::new();
        let mut turns = Vec::new();
        for code in &task.solutions {
            let (mut made, origin) = (ScriptCalls::new(turns.len() + 1), Instant::now());
            let answer = |call: Call| {
                // A call that reaches the user's systems is made only once. A `recorded` tool must see each repeat.
                let cell = if self.tool(&call.name).is_some_and(|tool| tool.source.is_pure()) {
                    Arc::default()
                } else {
                    Arc::clone(outside_calls.entry((call.name.clone(), canonical(&call.input))).or_default())
                };
                call_once(&tools, call, cell, origin)
            };
            let error = match made.run(&mut scripts, &self.redactor.redact(code), answer).await {
                Ok((stdout, None)) => {
                    turns.push(Solved { batches: made.batches, stdout });
                    continue;
                }
                Ok((_, Some(error))) => error,
                Err(reason) => PythonError::other(format!("The script was stopped: {reason}.")),
            };
            return Err(self.failed(task, &error, &made.batches));
        }
        Ok(turns)
    }

    fn failed(&self, task: &Task, error: &PythonError, batches: &[Vec<ToolCall>]) -> Problem {
        let message = format!("the solution of task `{}` failed:\n{}", task.id, self.secrets.scrub(&error.text));
        let problem = self.scenario.problem(&format!("{}.solution", task.key), message);
        // A script sees an error result as plain text, so it usually fails later, in `json.loads`.
        match batches.iter().flatten().rfind(|call| call.answer.is_error) {
            Some(call) => {
                let (input, result) = (clip(call.input.get(), 200), clip(&call.answer.result, 600));
                let more = self.failure_help(&call.name).map(|help| format!("\n  help: {help}")).unwrap_or_default();
                problem.help(format!("before that, {}({input}) gave an error: {result}{more}", call.name))
            }
            None if error.cause != Cause::Other => problem.help(crate::tools::sandbox::DIALECT),
            None => problem,
        }
    }
}

async fn call_once(tools: &TrialTools, call: Call, cell: Arc<OnceCell<ToolCall>>, origin: Instant) -> ToolCall {
    let (start_us, input) = (origin.elapsed().as_micros() as u64, crate::api::raw(&call.input));
    let first = cell.get_or_init(|| tools.call_from_script(call, origin)).await.clone();
    ToolCall { input, timing: Timing { start_us, ..first.timing }, ..first }
}
