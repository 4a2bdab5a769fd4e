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
pub use engine::anchor::{Anchor, scale_to};
pub use engine::estimate::{Engine, Estimate, Totals};
pub use engine::preamble::Preamble;
pub use notes::notes;
pub use plan::{Call, Plan, Turn};
pub use served::request::check_settings;
pub use served::service::{Service, count_tokens};
pub use served::trial::SimulatedTrial;
pub use solve::{Solved, solve};
pub use spread::{Spread, mean_draws};
