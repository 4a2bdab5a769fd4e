//! Plays a trial with the user's own program, through a relay that it takes for the API.
//!
//! The program only ever sees an ordinary direct conversation. `program` starts it against a server of its own.
//! `history` puts back into each request what was hidden from it, `upstream` sends it on, `respond` decides what
//! the program is shown, and `recorder` writes the trial. `probe` and `solve` talk to it with no API at all.

mod applier;
mod history;
mod probe;
mod program;
mod questions;
mod recorder;
mod relay;
mod respond;
mod script_calls;
mod shared;
mod solve;
mod upstream;

pub use probe::probe;
pub use relay::play;
pub use shared::Relayed;
pub use solve::solve_through_program;
