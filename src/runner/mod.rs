//! Builds an arm's requests, and plays a trial against the API, a replay or the simulator alike.

pub mod arm;
mod interrupt;
mod play;
pub mod program;
pub mod request;
mod send;

pub use interrupt::Interrupt;
pub use play::{Caps, Next, next_step, play};
pub use send::{Host, NextRequest, Sender, Settle, Stop};
