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

pub use assumptions::{Assumptions, DRAWS, Draw};
pub use engine::anchor::Anchor;
pub use engine::estimate::{Engine, Estimate, Totals};
pub use engine::preamble::Preamble;
pub use plan::{Call, Plan, Turn};
pub use served::service::{Service, count_tokens};
pub use served::trials::Simulator;
pub use solve::solve;

/// What `traffic::what_if` reads until it moves to the engine.
pub(crate) fn thinks(model: &crate::cost::catalog::Model, thinking: &serde_json::Value) -> bool {
    engine::preamble::thinks(model, thinking["type"].as_str())
}

pub(crate) fn extra_scripts(documented: &[bool], batches: usize, _: usize) -> &'static str {
    match documented {
        _ if documented.is_empty() || batches == 1 => "extra_scripts_simple",
        _ if documented.contains(&false) => "extra_scripts",
        _ => "extra_scripts_documented",
    }
}
