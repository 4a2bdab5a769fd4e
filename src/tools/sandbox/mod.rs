//! The only place that knows the Python interpreter.

mod client;
mod convert;
mod interpreter;
mod limits;
mod module;
mod names;
mod protocol;
mod scripts;
#[cfg(test)]
mod tests;
mod worker;

pub use client::{PythonFile, evaluate};
pub use limits::Limits;
pub use names::{DIALECT, function_names};
pub use protocol::{Call, Cause, PythonError, ScriptState};
pub use scripts::Scripts;
pub use worker::worker_main;

pub use crate::util::worker::set_worker_program;
