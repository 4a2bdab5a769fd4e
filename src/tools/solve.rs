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
use crate::tools::sandbox::{Call, Cause, Limits, PythonError, ScriptState, Scripts};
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
        let scripts = Scripts::of_the_user(names, params, limits);
        let mut solver = Solver { tools: self.for_trial(task, None), scripts, made: HashMap::new() };
        solver.tools.stubs_every_write = true;
        let mut turns = Vec::new();
        for code in &task.solutions {
            let mut made = ScriptCalls::new(turns.len() + 1);
            let stdout = solver.run(&self.redactor.redact(code), &mut made).await;
            let stdout = stdout.map_err(|error| self.failed(task, &error, &made.batches))?;
            turns.push(Solved { batches: made.batches, stdout });
        }
        Ok(turns)
    }

    fn failed(&self, task: &Task, error: &PythonError, batches: &[Vec<ToolCall>]) -> Problem {
        let message = format!("the solution of task `{}` failed:\n{}", task.id, self.secrets.scrub(&error.text));
        let problem = self.scenario.problem(&format!("{}.solution", task.key), message);
        // A script sees an error result as plain text, so it usually fails later, in `json.loads`.
        match batches.iter().flatten().rfind(|call| call.answer.is_error) {
            Some(call) => problem.help(format!(
                "before that, {}({}) gave an error: {}",
                call.name,
                clip(call.input.get(), 200),
                clip(&call.answer.result, 600)
            )),
            None if error.cause != Cause::Other => problem.help(crate::tools::sandbox::DIALECT),
            None => problem,
        }
    }
}

struct Solver {
    tools: TrialTools,
    scripts: Scripts,
    /// The calls that reached the user's systems, each of which is made only once.
    made: HashMap<(String, String), Arc<OnceCell<ToolCall>>>,
}

impl Solver {
    /// Gives what the script printed.
    async fn run(&mut self, code: &str, made: &mut ScriptCalls) -> Result<String, PythonError> {
        let stopped = |reason| PythonError::other(format!("The script was stopped: {reason}."));
        let origin = Instant::now();
        let mut state = self.scripts.start(code).await.map_err(stopped)?;
        loop {
            let calls = match state {
                ScriptState::Waiting(calls) => calls,
                ScriptState::Done { error: Some(error), .. } => return Err(error),
                ScriptState::Done { stdout, .. } => return Ok(stdout),
            };
            let cells: Vec<_> = calls.iter().map(|call| self.cell_for(call)).collect();
            let tools = &self.tools;
            let calls = calls.iter().zip(cells).map(|(call, cell)| call_once(tools, call, cell, origin)).collect();
            let results = made.make(calls).await.map_err(stopped)?;
            state = self.scripts.resume(results).await.map_err(stopped)?;
        }
    }

    /// Where a call's answer is kept. Repeats share it, unless the tool is pure: a `recorded` one must see them.
    fn cell_for(&mut self, call: &Call) -> Arc<OnceCell<ToolCall>> {
        match self.tools.toolbox.tool(&call.name).is_some_and(|tool| tool.source.is_pure()) {
            true => Arc::default(),
            false => Arc::clone(self.made.entry((call.name.clone(), canonical(&call.input))).or_default()),
        }
    }
}

async fn call_once(tools: &TrialTools, call: &Call, cell: Arc<OnceCell<ToolCall>>, origin: Instant) -> ToolCall {
    let start_us = origin.elapsed().as_micros() as u64;
    let first = cell.get_or_init(|| tools.call_from_script(call, origin)).await.clone();
    ToolCall { input: crate::api::raw(&call.input), timing: Timing { start_us, ..first.timing }, ..first }
}
