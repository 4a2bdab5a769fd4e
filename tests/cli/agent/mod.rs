//! Scenarios with an `agent`: the user's own program, through the relay.

mod estimates;
mod failures;
mod frameworks;
mod histories;
mod modes;
mod program;
