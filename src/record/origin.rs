//! Where responses came from. Whatever asks whether a figure is measured asks this type.

use serde::{Deserialize, Serialize};

/// Where a trial's responses came from. A replay keeps the origin of its fixture.
///
/// They are in order of trust, so the origin of several trials together is the greatest of theirs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    /// A model wrote them.
    Live,
    /// A live run that `callcost serve --simulate` answered. It has rounds and grades, and no model ran.
    Rehearsal,
    /// `--simulate` made them, in a low, a typical and a high case.
    Simulated,
}

impl Origin {
    /// How the id of every message that the simulator writes begins.
    pub const SIMULATED_ID_PREFIX: &str = "msg_sim";

    /// The origin of a response that came over HTTP, by its message id.
    pub fn of_response(id: &str) -> Self {
        if id.starts_with(Self::SIMULATED_ID_PREFIX) { Self::Rehearsal } else { Self::Live }
    }

    /// Whether a model ran, so that the figures are measurements.
    pub fn is_measured(self) -> bool {
        self == Self::Live
    }

    /// Its name in results, and that of its folder of fixtures.
    pub fn name(self) -> &'static str {
        match self {
            Self::Live => "live",
            Self::Rehearsal => "rehearsal",
            Self::Simulated => "simulated",
        }
    }
}
