//! The command line: arguments in, text and an exit code out.

mod console;
mod init;
mod lint;
mod tally;

/// How the program ends. A later one outranks an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Done = 0,
    GateFailed = 1,
    BadInput = 2,
    Incomplete = 3,
    Interrupted = 130,
}
