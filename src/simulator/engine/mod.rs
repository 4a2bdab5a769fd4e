//! The one engine behind every estimate. It is pure: a plan, a request and a draw give usage and time.
//!
//! `preamble` counts a request's tools and system prompt, and `counted` a plan's texts, each once. For a draw,
//! `behaviour` says which passes the model makes, and `walk` bills them by the rules in `pass` and `cache`.

pub(super) mod anchor;
pub(super) mod behaviour;
pub(super) mod context;
pub(super) mod counted;
pub(super) mod counter;
pub(super) mod estimate;
pub(super) mod pass;
pub(super) mod preamble;
mod rates;
mod walk;
