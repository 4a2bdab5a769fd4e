//! Self-hosted mode: a model's scripts run in a worker process, and their calls come back here.

use std::time::Instant;

use super::Session;
use super::ledger::Ledger;
use crate::record::Answer;
use crate::tools::sandbox::{Limits, PythonError, ScriptState, Scripts};
use crate::util::problem::{Problem, Result};

/// One trial's scripts, which run one after another and share their variables.
#[derive(Default)]
pub(super) struct ModelScripts {
    scripts: Option<Scripts>,
    count: usize,
}

impl Session {
    pub(super) async fn run_script(&self, code: &str) -> Answer {
        let ModelScripts { scripts, count } = &mut *self.scripts.lock().await;
        let scripts = scripts.get_or_insert_with(|| {
            let offered = self.toolbox.tools.iter().filter(|tool| self.callers_of(tool).code());
            let limits = Limits { time: self.toolbox.scenario.script_timeout, ..Limits::MODEL };
            Scripts::of_a_model(offered.map(|tool| tool.definition.name.clone()).collect(), limits)
        });
        *count += 1;
        let mut ledger = Ledger::new(*count);
        let answer = match self.run_to_end(scripts, code, &mut ledger).await {
            Ok((stdout, None)) if stdout.is_empty() => Answer::ok("(the script printed nothing)"),
            Ok((stdout, None)) => Answer::ok(stdout),
            Ok((stdout, Some(error))) => Answer::error(stdout + &error.text),
            Err(reason) => {
                scripts.stop();
                Answer::error(format!("The script was stopped: {reason}. Its variables are lost."))
            }
        };
        let nested = ledger.batches.into_iter().flatten().collect();
        Answer { nested, ..self.finish(answer, u64::MAX).await }
    }

    /// Gives the script's output and its error.
    async fn run_to_end(
        &self,
        scripts: &mut Scripts,
        code: &str,
        ledger: &mut Ledger,
    ) -> Result<(String, Option<PythonError>), String> {
        let origin = Instant::now();
        let mut state = scripts.start(code).await?;
        loop {
            let calls = match state {
                ScriptState::Waiting(calls) => calls,
                ScriptState::Done { stdout, error } => return Ok((stdout, error)),
            };
            let calls = calls.iter().map(|call| self.call_from_script(call, origin)).collect();
            state = scripts.resume(ledger.make(calls).await?).await?;
        }
    }
}

/// Tries a worker, since without one every trial of a self-hosted arm would be paid for and fail.
pub(super) async fn check_worker() -> Result<()> {
    Scripts::of_a_model(Vec::new(), Limits::MODEL).start("").await.map(drop).map_err(|reason| {
        Problem::new(format!("self-hosted mode cannot run a script: {reason}"))
            .help("a program that uses the library names the callcost binary with `sandbox::set_worker_program`")
    })
}
