//! What one script may use.

use std::borrow::Cow;
use std::thread;
use std::time::Duration;

use monty::MontyRepl;
use monty_types::{CompileOptions, ExcType, MontyException, PrintWriter, PrintWriterCallback};
use monty_types::{ResourceLimits, ResourceTracker};
use serde::{Deserialize, Serialize};

use crate::util::files::MIB;

/// How far a script may raise its process's peak memory.
pub(super) const MEMORY_BYTES: u64 = 512 * MIB;

/// At the top level, monty takes the `id` of `[id for id in ids]` for the builtin, unless a global has that name.
/// This gives each such name a global that is never set, so that it is looked up as the script runs.
const DECLARE_BUILTINS: &str = "if False: abs = all = any = bin = bool = bytes = chr = dict = divmod = enumerate = filter \
= float = frozenset = getattr = hasattr = hash = hex = id = int = isinstance = iter = len = list = map = max = min = next \
= object = oct = open = ord = pow = print = property = range = repr = reversed = round = set = setattr = slice = sorted \
= str = sum = tuple = type = zip = None";

/// The limits of one script. Recursion is limited too, to 1,000 frames.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Limits {
    /// Time spent computing. Waiting for tools does not count.
    pub time: Duration,
    pub output_bytes: u64,
    pub calls: usize,
}

impl Limits {
    /// For the scenario's own Python.
    pub const USER: Self = Self { time: Duration::from_secs(30), output_bytes: 16 * MIB, calls: 100_000 };
    /// For a model's scripts, whose output is paid for and whose calls may reach real systems.
    pub const MODEL: Self = Self { output_bytes: MIB, calls: 10_000, ..Self::USER };

    pub(super) fn repl(self) -> MontyRepl {
        // Without its own allocator, monty applies this only to single large values. `Output` covers growth.
        let limits = ResourceLimits::default().max_memory(MEMORY_BYTES as usize).max_duration(self.time);
        let mut repl = MontyRepl::new("script", ResourceTracker::new(limits), CompileOptions::default());
        // It can fail only for lack of time, and then so does the script.
        repl.feed_run(DECLARE_BUILTINS, Vec::new(), PrintWriter::Disabled).ok();
        repl
    }
}

/// Runs the interpreter on a stack that holds its 1,000 levels of recursion, which a thread's usual 2 MiB may not.
pub(super) fn on_deep_stack<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    thread::scope(|scope| {
        let deep = thread::Builder::new().stack_size(16 * MIB as usize);
        let outcome = deep.spawn_scoped(scope, work).expect("a thread can be started").join();
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// Collects what a script prints, and stops it when its output or its memory passes the limit.
pub(super) struct Output {
    pub stdout: String,
    printed_bytes: u64,
    output_bytes: u64,
    /// The process's peak memory at the first poll, which a short script never reaches.
    first_peak: Option<u64>,
}

impl Output {
    pub fn new(limits: Limits) -> Self {
        Self { stdout: String::new(), printed_bytes: 0, output_bytes: limits.output_bytes, first_peak: None }
    }

    pub fn writer(&mut self) -> PrintWriter<'_> {
        PrintWriter::Callback(self)
    }
}

impl PrintWriterCallback for Output {
    fn stdout_write(&mut self, text: Cow<'_, str>) -> Result<(), MontyException> {
        self.printed_bytes += text.len() as u64;
        if self.printed_bytes > self.output_bytes {
            let message = format!("the script printed more than the limit of {} MiB", self.output_bytes / MIB);
            self.stdout = format!("[output discarded: {message}]\n");
            return Err(MontyException::runtime_error(message));
        }
        self.stdout.push_str(&text);
        Ok(())
    }

    fn stdout_push(&mut self, end: char) -> Result<(), MontyException> {
        self.stdout_write(Cow::Borrowed(end.encode_utf8(&mut [0; 4])))
    }

    fn poll_flush(&mut self) -> Result<(), MontyException> {
        let peak = peak_memory();
        if peak.saturating_sub(*self.first_peak.get_or_insert(peak)) > MEMORY_BYTES {
            let message = format!("memory limit exceeded: more than {} MiB", MEMORY_BYTES / MIB);
            return Err(MontyException::new(ExcType::MemoryError, Some(message)));
        }
        Ok(())
    }
}

fn peak_memory() -> u64 {
    const UNIT: u64 = if cfg!(target_vendor = "apple") { 1 } else { 1024 };
    // SAFETY: all zeroes is a valid `rusage`, and the call only fills it in.
    let usage = unsafe {
        let mut usage = std::mem::zeroed::<libc::rusage>();
        libc::getrusage(libc::RUSAGE_SELF, &mut usage);
        usage
    };
    usage.ru_maxrss as u64 * UNIT
}
