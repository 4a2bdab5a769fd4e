//! The trial as the record of what happened, and the fixtures that store it.

pub mod changes;
mod clock;
pub mod conversation;
mod draws;
pub mod fixture;
mod origin;
mod program;
mod trial;

pub use clock::{date_of, today};
pub use draws::Draws;
pub use origin::Origin;
pub use program::{Messages, ProgramExit, ProgramRun, SentRequest, request_body};
pub use trial::*;
