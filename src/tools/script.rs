//! Self-hosted mode: a model's scripts run in a worker process, and their calls come back here.

use std::io;
use std::process::Stdio;
use std::time::{Duration, Instant};

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout, Command};

use super::Session;
use super::ledger::Ledger;
use super::process::Group;
use crate::record::Answer;
use crate::tools::sandbox::{self, Limits, Progress, Request};
use crate::util::files::MIB;
use crate::util::problem::{Problem, Result};

/// The interpreter stops a script itself. The worker is killed if that has not worked this much later.
const GRACE: Duration = Duration::from_secs(5);
/// The arguments of one batch of calls.
const LONGEST_REPLY: u64 = 32 * MIB;

/// One session's scripts, which run one after another and share their variables.
#[derive(Default)]
pub(super) struct Scripts {
    worker: Option<Worker>,
    count: usize,
}

impl Session {
    pub(super) async fn run_script(&self, code: &str) -> Answer {
        let mut scripts = self.scripts.lock().await;
        scripts.count += 1;
        let mut ledger = Ledger::new(scripts.count);
        let answer = match self.converse(&mut scripts.worker, code, &mut ledger).await {
            Ok((stdout, None)) if stdout.is_empty() => Answer::ok("(the script printed nothing)"),
            Ok((stdout, None)) => Answer::ok(stdout),
            Ok((stdout, Some(traceback))) => Answer::error(stdout + &traceback),
            Err(reason) => Answer::error(format!("The script was stopped: {reason}. Its variables are lost.")),
        };
        let nested = ledger.batches.into_iter().flatten().collect();
        Answer { nested, ..self.finish(answer, u64::MAX).await }
    }

    /// Gives the script's output and traceback. The worker goes back into its slot only if it is sound.
    async fn converse(
        &self,
        slot: &mut Option<Worker>,
        code: &str,
        ledger: &mut Ledger,
    ) -> Result<(String, Option<String>), String> {
        let origin = Instant::now();
        let limits = Limits { time: self.toolbox.scenario.script_timeout, ..Limits::MODEL };
        let mut worker = slot.take().map_or_else(Worker::start, Ok)?;
        let offered = self.toolbox.tools.iter().filter(|tool| self.callers_of(tool).code());
        let tools = offered.map(|tool| tool.definition.name.clone()).collect();
        let mut request = Request::Start { code: code.to_owned(), tools, limits };
        loop {
            let calls = match worker.ask(&request, limits.time + GRACE).await? {
                Progress::Calls(calls) => calls,
                Progress::Done { stdout, error } => {
                    *slot = Some(worker);
                    return Ok((stdout, error));
                }
            };
            let calls = calls.iter().map(|call| self.call_from_script(call, origin)).collect();
            request = Request::Resume(ledger.make(calls).await?);
        }
    }
}

/// Tries a worker, since without one every trial of a self-hosted arm would be paid for and fail.
pub(super) async fn check_worker() -> Result<()> {
    let request = Request::Start { code: String::new(), tools: Vec::new(), limits: Limits::MODEL };
    let reply = async { Worker::start()?.ask(&request, Limits::MODEL.time).await };
    reply.await.map(drop).map_err(|reason| {
        Problem::new(format!("self-hosted mode cannot run a script: {reason}"))
            .help("a program that uses the library names the callcost binary with `sandbox::set_worker_program`")
    })
}

struct Worker {
    requests: ChildStdin,
    replies: BufReader<ChildStdout>,
    _process: Group,
}

impl Worker {
    fn start() -> Result<Self, String> {
        let spawn = || {
            let mut command = Command::new(sandbox::worker_program()?);
            Group::spawn(command.arg(sandbox::WORKER_COMMAND).env_clear().stderr(Stdio::null()))
        };
        let (process, requests, replies) = spawn().map_err(|error| format!("the worker did not start: {error}"))?;
        Ok(Self { requests, replies: BufReader::new(replies), _process: process })
    }

    async fn ask(&mut self, request: &Request, patience: Duration) -> Result<Progress, String> {
        let mut reply = Vec::new();
        let exchange = async {
            self.requests.write_all(&encode(request)).await?;
            (&mut self.replies).take(LONGEST_REPLY).read_until(b'\n', &mut reply).await?;
            io::Result::Ok(())
        };
        if tokio::time::timeout(patience, exchange).await.is_err() {
            return Err("it ran out of time".to_owned());
        }
        if reply.len() as u64 == LONGEST_REPLY {
            return Err(format!("the arguments of its calls passed {} MiB", LONGEST_REPLY / MIB));
        }
        serde_json::from_slice(&reply).map_err(|_| "the worker died, as it does when it runs out of memory".to_owned())
    }
}

/// A request as one line. Each result is escaped once, however many trials send it.
fn encode(request: &Request) -> Vec<u8> {
    let line = match request {
        Request::Resume(results) => {
            format!("{{\"Resume\":[{}]}}\n", results.iter().map(|text| text.json()).collect::<Vec<_>>().join(","))
        }
        Request::Start { .. } => format!("{}\n", crate::api::raw(request)),
    };
    line.into_bytes()
}
