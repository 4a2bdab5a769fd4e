//! Scenarios with an `agent`: the user's own program, through the relay.

mod failures;
mod frameworks;
mod histories;
mod modes;
mod program;
