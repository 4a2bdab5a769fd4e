//! Scenarios with an `agent`: the user's own program, through the relay.

mod checks;
mod estimates;
mod failures;
mod frameworks;
mod histories;
mod modes;
mod program;
