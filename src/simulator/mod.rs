//! Plays the model, with no key.
//!
//! A `plan` is the work of a task. The `engine` turns it into usage and time, under a request's settings and a draw
//! of the `assumptions`. `served` writes the same passes out as responses, for callcost's own trials or any client.

mod assumptions;
mod calibrate;
mod engine;
mod notes;
mod plan;
mod served;
mod solve;
mod spread;

pub use assumptions::{Assumptions, Draw};
pub use engine::anchor::Anchor;
pub use engine::estimate::{Engine, Estimate, Totals};
pub use engine::preamble::Preamble;
pub use plan::{Call, Plan, Turn};
pub use served::service::{Service, count_tokens};
pub use served::trials::Simulator;
pub use solve::solve;
pub use spread::multiples;
