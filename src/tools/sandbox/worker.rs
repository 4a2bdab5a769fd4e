//! The process in which a model's scripts run. It answers each line of JSON on stdin with one on stdout.

use std::io::{self, BufRead, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};
use serde_json::Map;

use super::{Interpreter, Limits};
use crate::api::Text;

/// The argument that makes a program a worker.
pub const WORKER_COMMAND: &str = "worker";

static PROGRAM: OnceLock<PathBuf> = OnceLock::new();

/// What a worker is asked. Its reply is a [`super::Progress`].
#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// Runs a script. The first one sets the tools and limits of all.
    Start { code: String, tools: Vec<String>, limits: Limits },
    /// Gives the results of the pending calls.
    Resume(Vec<Text>),
}

/// Names the `callcost` binary that runs self-hosted scripts, for a program that uses the library. The first call wins.
///
/// By default the running program starts itself with the argument `worker`, and must then call [`worker_main`].
pub fn set_worker_program(path: impl Into<PathBuf>) {
    PROGRAM.get_or_init(|| path.into());
}

/// The program to start with [`WORKER_COMMAND`].
pub fn worker_program() -> io::Result<PathBuf> {
    match PROGRAM.get() {
        Some(path) => Ok(path.clone()),
        // A program that ignores the argument would start copies of itself for ever.
        None if std::env::args_os().nth(1).is_some_and(|argument| argument == WORKER_COMMAND) => {
            Err(io::Error::other("this program was itself started as a worker"))
        }
        None => std::env::current_exe(),
    }
}

/// The body of the hidden `worker` subcommand, which runs a model's scripts.
pub fn worker_main() -> ExitCode {
    let outcome = super::limits::on_deep_stack(|| confine().and_then(|()| serve()));
    outcome.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn serve() -> io::Result<()> {
    let mut interpreter = None;
    let mut replies = io::BufWriter::new(io::stdout().lock());
    for line in io::stdin().lock().lines() {
        let progress = match (serde_json::from_str(&line?)?, &mut interpreter) {
            (Request::Start { code, tools, limits }, slot) => {
                slot.get_or_insert_with(|| Interpreter::with_limits(&tools, &Map::new(), limits)).start(&code)
            }
            (Request::Resume(results), Some(interpreter)) => {
                interpreter.resume(&results.iter().map(|text| &**text).collect::<Vec<_>>())
            }
            (Request::Resume(_), None) => return Err(io::ErrorKind::InvalidInput.into()),
        };
        serde_json::to_writer(&mut replies, &progress)?;
        replies.write_all(b"\n")?;
        replies.flush()?;
    }
    Ok(())
}

/// The interpreter offers no files or sockets. These limits hold even if it has a flaw.
#[cfg(unix)]
fn confine() -> io::Result<()> {
    let address_space = 2 * super::limits::MEMORY_BYTES;
    let limits =
        [(libc::RLIMIT_CORE, 0), (libc::RLIMIT_NOFILE, 0), (libc::RLIMIT_NPROC, 0), (libc::RLIMIT_AS, address_space)];
    for (resource, most) in limits {
        let limit = libc::rlimit { rlim_cur: most as libc::rlim_t, rlim_max: most as libc::rlim_t };
        // SAFETY: the call only reads `limit`.
        let refused = unsafe { libc::setrlimit(resource, &limit) } != 0;
        // macOS refuses an address-space limit, and so does Linux where a lower one is already in force.
        if refused && resource != libc::RLIMIT_AS {
            return Err(io::Error::last_os_error());
        }
    }
    Ok(())
}

#[cfg(not(unix))]
fn confine() -> io::Result<()> {
    Ok(())
}
