//! The worker's side: it answers each request on stdin with a reply on stdout.

use std::collections::HashMap;
use std::io::{self, BufRead, Write};
use std::process::ExitCode;
use std::time::Duration;

use serde_json::Value;

use super::convert::to_json;
use super::interpreter::Interpreter;
use super::limits::{Limits, MEMORY_BYTES, on_deep_stack};
use super::module::{self, Module};
use super::protocol::{PythonError, Reply, Request, ScriptState, USERS_PYTHON};
use crate::util::files::MIB;
use crate::util::{table, worker};

/// The interpreter stops a script between operations. The worker is ended if one operation runs this much longer.
const GRACE: Duration = Duration::from_secs(1);
/// The total size of the files' states that a worker keeps.
const MOST_MODULE_BYTES: usize = 32 * MIB as usize;
/// Past this size, forking the process is quicker than unpacking a copy of a file's state.
const LARGE_MODULE_BYTES: usize = 16 << 10;

/// The body of the hidden `worker` subcommand.
pub fn worker_main() -> ExitCode {
    let outcome = match std::env::args().nth(2).as_deref() {
        Some(table::PARQUET_JOB) => table::serve_parquet(),
        Some(USERS_PYTHON) => on_deep_stack(serve),
        _ => on_deep_stack(|| forbid_files_and_processes().and_then(|()| serve())),
    };
    if outcome.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// The Python that is kept from one request to the next.
#[derive(Default)]
pub(super) struct Responder {
    interpreter: Option<Interpreter>,
    modules: HashMap<String, Module>,
}

impl Responder {
    pub fn respond(&mut self, request: Request) -> Reply {
        match request {
            Request::Start { code, scope } => {
                if let Some(scope) = scope {
                    self.interpreter = Some(Interpreter::new(&scope.tools, &scope.params, scope.limits));
                }
                self.step(|interpreter| interpreter.start(&code))
            }
            Request::Resume(results) => {
                self.step(|interpreter| interpreter.resume(&results.iter().map(|text| &**text).collect::<Vec<_>>()))
            }
            Request::Evaluate { code, globals } => {
                let value = module::run(&mut Limits::USER.repl(), &code, &globals, Limits::USER);
                let json = value.map(|value| to_json(value.clone()).unwrap_or_else(|_| value.py_repr().into()));
                Reply::Value(json.map_err(|error| PythonError::raised(&error)))
            }
            Request::Load { digest, file_name, source, params } => {
                if self.modules.values().map(Module::bytes).sum::<usize>() > MOST_MODULE_BYTES
                    || self.modules.len() > 64
                {
                    self.modules.clear();
                }
                Reply::Value(Module::load(&file_name, &source, &params).map(|module| {
                    let functions = Value::from(module.functions());
                    self.modules.insert(digest, module);
                    functions
                }))
            }
            Request::Call { digest, function, arguments, time } => match self.modules.get(&digest) {
                Some(module) => Reply::Value(module.call_copy(&function, arguments, time)),
                None => Reply::NotLoaded,
            },
        }
    }

    fn step(&mut self, step: impl FnOnce(&mut Interpreter) -> ScriptState) -> Reply {
        self.interpreter.as_mut().map_or(Reply::NotLoaded, |interpreter| Reply::Script(step(interpreter)))
    }

    fn time_for(&self, request: &Request) -> Duration {
        match (request, &self.interpreter) {
            (Request::Call { time, .. }, _) => *time,
            (Request::Start { scope: Some(scope), .. }, _) => scope.limits.time,
            (Request::Start { .. } | Request::Resume(_), Some(interpreter)) => interpreter.limits().time,
            _ => Limits::USER.time,
        }
    }
}

fn serve() -> io::Result<()> {
    worker::limit_memory(2 * MEMORY_BYTES);
    let mut responder = Responder::default();
    for line in io::stdin().lock().lines() {
        let request: Request = serde_json::from_str(&line?)?;
        let time = responder.time_for(&request);
        if let Request::Call { digest, function, arguments, .. } = &request
            && let Some(module) = responder.modules.get_mut(digest)
            && module.bytes() > LARGE_MODULE_BYTES
        {
            in_a_fork(|| reply_within(time, || Reply::Value(module.call(function, arguments.clone(), time))))?;
        } else {
            reply_within(time, || responder.respond(request))?;
        }
    }
    Ok(())
}

/// Sends a reply, unless making it takes too much CPU time, in which case `SIGPROF` ends the process.
fn reply_within(time: Duration, make: impl FnOnce() -> Reply) -> io::Result<()> {
    set_cpu_timer(time.saturating_add(GRACE));
    let reply = make();
    set_cpu_timer(Duration::ZERO);
    let mut line = serde_json::to_vec(&reply)?;
    line.push(b'\n');
    io::stdout().write_all(&line)
}

fn set_cpu_timer(time: Duration) {
    let timeval =
        |time: Duration| libc::timeval { tv_sec: time.as_secs().min(1 << 24) as _, tv_usec: time.subsec_micros() as _ };
    let timer = libc::itimerval { it_interval: timeval(Duration::ZERO), it_value: timeval(time) };
    // SAFETY: the call only reads `timer`.
    unsafe { libc::setitimer(libc::ITIMER_PROF, &timer, std::ptr::null_mut()) };
}

/// Does work in a copy of this process, so that it changes nothing here. Pages are copied only as they are written.
fn in_a_fork(work: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    let mut status = 0;
    // SAFETY: the only other thread waits for this one and holds no lock, and `waitpid` only fills in `status`.
    unsafe {
        match libc::fork() {
            -1 => return Err(io::Error::last_os_error()),
            0 => libc::_exit(work().is_err().into()),
            copy => libc::waitpid(copy, &mut status, 0),
        };
        // The process that started this one learns the cause from how this one ends.
        if libc::WIFSIGNALED(status) {
            libc::raise(libc::WTERMSIG(status));
        }
    }
    if status == 0 { Ok(()) } else { Err(io::ErrorKind::BrokenPipe.into()) }
}

/// The interpreter offers no files or sockets. These limits hold even if it has a flaw.
fn forbid_files_and_processes() -> io::Result<()> {
    for resource in [libc::RLIMIT_NOFILE, libc::RLIMIT_NPROC] {
        // SAFETY: the call only reads the limit.
        if unsafe { libc::setrlimit(resource, &libc::rlimit { rlim_cur: 0, rlim_max: 0 }) } != 0 {
            return Err(io::Error::last_os_error());
        }
    }
    Ok(())
}
