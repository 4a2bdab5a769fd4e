//! Finds mistakes and traps before any money is spent. docs/lint.md lists the rules.

mod file;
mod finding;
mod rules;

pub use file::{LintOptions, LintReport, lint};
pub use finding::{Lint, Severity};
pub use rules::check;
