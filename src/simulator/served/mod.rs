//! Writes the engine's passes out as responses of the API.
//!
//! `history` finds how far a conversation has got, `steps` spells out its passes, and `reply` writes what comes next.

mod blocks;
mod history;
mod reply;
mod request;
pub(super) mod service;
mod steps;
mod trial_state;
pub(super) mod trials;
