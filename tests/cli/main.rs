//! What users see: the real binary, its output and its exit code. One binary, to link once.

mod support;

mod adoption;
mod agent;
mod analysis;
mod api_faults;
mod as_typed;
mod billing;
mod callers;
mod check;
mod expectations;
mod init;
mod layout;
mod lint;
mod live;
mod openai;
mod paid_trials;
mod platforms;
mod readme;
mod replay;
mod report;
mod saving;
mod scenario;
mod shared_mock;
mod simulate;
mod sweeps;
mod tables;
mod tally;
mod tokens;
mod tools;
mod workspace;
