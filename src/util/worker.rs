//! Workers: copies of callcost that do one risky job, so that running out of memory or time ends only that job.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;

/// The argument that makes a program a worker. The next one names its job.
pub const WORKER_COMMAND: &str = "worker";

static PROGRAM: OnceLock<PathBuf> = OnceLock::new();

/// Names the `callcost` binary that runs Python and reads Parquet, for a program that uses the library.
/// The first call wins.
///
/// Without it, the scenario's own Python and Parquet files are handled in this process. For a model's scripts, the
/// running program starts itself with the argument `worker`, and must then call `worker_main`.
pub fn set_worker_program(path: impl Into<PathBuf>) {
    PROGRAM.get_or_init(|| path.into());
}

/// The program that [`set_worker_program`] named.
pub fn named_program() -> Option<&'static Path> {
    PROGRAM.get().map(PathBuf::as_path)
}

/// Whether this process was started as a worker.
pub fn is_worker() -> bool {
    std::env::args_os().nth(1).is_some_and(|argument| argument == WORKER_COMMAND)
}

/// Starts a worker with an empty environment, and pipes to its stdin and stdout.
pub fn spawn(program: &Path, job: &str) -> io::Result<Child> {
    let mut command = Command::new(program);
    command.args([WORKER_COMMAND, job]).env_clear().stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    // In a group of its own, Ctrl-C does not reach it and pass for a crash.
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    command.spawn()
}

/// Limits this process's address space, and keeps it from leaving a core file when it runs out.
pub fn limit_memory(bytes: u64) {
    for (resource, most) in [(libc::RLIMIT_CORE, 0), (libc::RLIMIT_AS, bytes as libc::rlim_t)] {
        // macOS refuses an address-space limit, and so does Linux where a lower one is already in force.
        // SAFETY: the call only reads the limit.
        unsafe { libc::setrlimit(resource, &libc::rlimit { rlim_cur: most, rlim_max: most }) };
    }
}
