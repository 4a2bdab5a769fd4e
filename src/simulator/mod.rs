//! Plays the API: what each solution did becomes the traffic of each mode.
//!
//! A `plan` is what a solution did. With a request's `preamble` and the `assumptions` it gives the `steps`
//! that the model takes. `history` finds how far a conversation has got, and `reply` writes what comes next.

mod assumptions;
mod blocks;
mod cache;
mod calibrate;
mod context;
mod history;
mod notes;
mod plan;
mod preamble;
mod reply;
mod request;
mod rules;
mod service;
mod steps;
mod trial_state;
mod trials;

pub use assumptions::Assumptions;
pub(crate) use preamble::thinks;
pub use service::{Service, count_tokens};
pub(crate) use steps::extra_scripts;
pub use trials::Simulator;
