//! Writes the engine's passes out as responses of the API.
//!
//! `history` finds how far a conversation has got, `steps` spells out its passes, and `reply` writes what comes next.

mod blocks;
mod history;
mod reply;
pub(super) mod request;
pub(super) mod service;
mod steps;
pub(super) mod trial;
