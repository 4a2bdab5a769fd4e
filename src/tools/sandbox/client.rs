//! callcost's side: starts workers, asks them, and says why one has died.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Map, Value};

use super::limits::on_deep_stack;
use super::protocol::{MODELS_PYTHON, PythonError, Reply, Request, USERS_PYTHON};
use super::worker::Responder;
use crate::util::files::MIB;
use crate::util::worker;

/// A reply holds what a script printed, a tool's result, or the arguments of one batch of calls.
const LONGEST_REPLY: u64 = 64 * MIB;
const MOST_IDLE_WORKERS: usize = 16;

/// Workers that have run the scenario's own Python, and can do so again. They end when this process does.
static IDLE: Mutex<Vec<Worker>> = Mutex::new(Vec::new());

/// Dropping it kills its process.
pub(super) struct Worker {
    /// Shared with the thread that waits for a reply.
    link: Arc<Mutex<Link>>,
    process: Option<Child>,
}

enum Link {
    Pipes(ChildStdin, BufReader<ChildStdout>),
    /// For a program that uses the library and has named no worker.
    InProcess(Box<Responder>),
}

impl Worker {
    /// A new worker, which will run nothing but one trial's scripts.
    pub fn for_a_model() -> Result<Self, String> {
        match worker::named_program() {
            Some(program) => Self::spawn(program, MODELS_PYTHON),
            // A program that ignores the argument would start copies of itself for ever.
            None if worker::is_worker() => Err("this program was itself started as a worker".to_owned()),
            None => Self::spawn(&std::env::current_exe().map_err(|error| error.to_string())?, MODELS_PYTHON),
        }
    }

    /// A worker for the scenario's own Python. [`Self::release`] lets it be used again.
    pub fn for_the_user() -> Result<Self, String> {
        if let Some(idle) = IDLE.lock().expect("never poisoned").pop() {
            return Ok(idle);
        }
        match worker::named_program() {
            Some(program) => Self::spawn(program, USERS_PYTHON),
            None => Ok(Self { link: Arc::new(Mutex::new(Link::InProcess(Box::default()))), process: None }),
        }
    }

    fn spawn(program: &Path, job: &str) -> Result<Self, String> {
        let mut child = worker::spawn(program, job).map_err(|error| format!("the worker did not start: {error}"))?;
        let (stdin, stdout) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
        Ok(Self { link: Arc::new(Mutex::new(Link::Pipes(stdin, BufReader::new(stdout)))), process: Some(child) })
    }

    pub fn release(self) {
        let mut idle = IDLE.lock().expect("never poisoned");
        if idle.len() < MOST_IDLE_WORKERS {
            idle.push(self);
        }
    }

    /// Gives the reply, or why there is none. After an error the worker is of no further use.
    fn ask_blocking(&mut self, request: Request) -> Result<Reply, String> {
        exchange(&self.link, request).map_err(|error| self.explain(&error))
    }

    pub async fn ask(&mut self, request: Request) -> Result<Reply, String> {
        let link = Arc::clone(&self.link);
        let reply = tokio::task::spawn_blocking(move || exchange(&link, request)).await;
        reply.unwrap_or_else(|error| Err(error.into())).map_err(|error| self.explain(&error))
    }

    fn explain(&mut self, error: &io::Error) -> String {
        if error.kind() == io::ErrorKind::FileTooLarge {
            return format!("it handed over more than {} MiB at once", LONGEST_REPLY / MIB);
        }
        match self.stop() {
            Some(libc::SIGPROF) => "it ran out of time".to_owned(),
            _ => "the worker died, as it does when it runs out of memory".to_owned(),
        }
    }

    /// Gives the signal that ended the process.
    fn stop(&mut self) -> Option<i32> {
        let mut process = self.process.take()?;
        process.kill().ok();
        process.wait().ok()?.signal()
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.stop();
    }
}

fn exchange(link: &Mutex<Link>, request: Request) -> io::Result<Reply> {
    match &mut *link.lock().expect("a link is not used after a panic") {
        Link::InProcess(responder) => Ok(on_deep_stack(|| responder.respond(request))),
        Link::Pipes(requests, replies) => {
            requests.write_all(request.line().as_bytes())?;
            let mut reply = Vec::new();
            if replies.take(LONGEST_REPLY).read_until(b'\n', &mut reply)? as u64 == LONGEST_REPLY {
                return Err(io::ErrorKind::FileTooLarge.into());
            }
            Ok(serde_json::from_slice(&reply)?)
        }
    }
}

/// Asks one of the user's workers for a value.
fn value_from(ask: impl FnOnce(&mut Worker) -> Result<Reply, String>) -> Result<Value, PythonError> {
    let stopped = |reason| PythonError::other(format!("The Python was stopped: {reason}."));
    let mut worker = Worker::for_the_user().map_err(stopped)?;
    let Reply::Value(value) = ask(&mut worker).map_err(stopped)? else {
        return Err(stopped("the worker gave no value".to_owned()));
    };
    worker.release();
    value
}

/// Runs code with these globals, and gives the value of its last expression.
/// A value that is not JSON, such as a regex match, comes as its `repr`.
pub fn evaluate(code: &str, globals: Map<String, Value>) -> Result<Value, PythonError> {
    value_from(|worker| worker.ask_blocking(Request::Evaluate { code: code.to_owned(), globals }))
}

/// A file of functions that answer tool calls, with the parameters that it sees.
pub struct PythonFile<'a> {
    /// What a traceback calls it.
    pub name: &'a str,
    pub source: &'a str,
    pub params: &'a Map<String, Value>,
    /// The same for files that behave the same.
    pub digest: u128,
}

impl PythonFile<'_> {
    /// Runs its top level, and gives the names of its functions.
    pub fn functions(&self) -> Result<Vec<String>, PythonError> {
        let names = value_from(|worker| worker.ask_blocking(self.load()))?;
        Ok(serde_json::from_value(names).unwrap_or_default())
    }

    /// Calls a function, `async` or not, with these keyword arguments. No call affects another.
    pub fn call(&self, function: &str, arguments: &Value, time: Duration) -> Result<Value, PythonError> {
        let (digest, function) = (self.digest.to_string(), function.to_owned());
        let call =
            || Request::Call { digest: digest.clone(), function: function.clone(), arguments: arguments.clone(), time };
        value_from(|worker| match worker.ask_blocking(call())? {
            Reply::NotLoaded => match worker.ask_blocking(self.load())? {
                Reply::Value(Ok(_)) => worker.ask_blocking(call()),
                failed => Ok(failed),
            },
            reply => Ok(reply),
        })
    }

    fn load(&self) -> Request {
        let (file_name, source) = (self.name.to_owned(), self.source.to_owned());
        Request::Load { digest: self.digest.to_string(), file_name, source, params: self.params.clone() }
    }
}
