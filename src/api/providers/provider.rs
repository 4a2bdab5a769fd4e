//! The providers that callcost knows.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Whose API serves a model. The model's entry in the price book says which.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Provider {
    /// The Messages API, at Anthropic or on a cloud platform.
    #[default]
    Anthropic,
    /// OpenAI's Responses API.
    OpenAi,
}

impl Provider {
    pub(in crate::api) const ALL: [Self; 2] = [Self::Anthropic, Self::OpenAi];

    /// How long its cache keeps an entry of the short life, and one of the long life.
    pub(crate) const fn cache_lives(self) -> [Duration; 2] {
        match self {
            Self::Anthropic => [Duration::from_mins(5), Duration::from_hours(1)],
            Self::OpenAi => [Duration::from_mins(30), Duration::from_hours(12)],
        }
    }

    /// Whether its scripts run in a container, which takes files, keeps data and is billed by time.
    pub(crate) fn has_containers(self) -> bool {
        match self {
            Self::Anthropic => true,
            Self::OpenAi => false,
        }
    }
}
