//! Traffic that other tools recorded: its formats, its tally, and what another mode would make of it.

pub mod formats;
mod tally;
mod what_if;

pub use tally::{FileRead, Ledger};
pub use what_if::Estimator;
