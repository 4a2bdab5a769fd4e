//! Leads from a provider to its folder. A new one gets a folder, a variant of `Provider`, and a line in each `match` here.

use super::host::Host;
use super::provider::Provider;
use super::rejection::{Abilities, Rejection, past_model_limits};
use super::{anthropic, openai};
use crate::api::messages::Settings;
use crate::util::problem::Result;

impl Provider {
    /// Where the environment says that its requests go.
    pub(in crate::api) fn host_from_env(self) -> Result<Host> {
        match self {
            Self::Anthropic => anthropic::host_from_env(),
            Self::OpenAi => openai::host_from_env(),
        }
    }

    /// Its own API at this base URL, with this key if there is one.
    pub(in crate::api) fn host(self, base: &str, key: Option<&str>) -> Result<Host> {
        match self {
            Self::Anthropic => anthropic::host(base, key),
            Self::OpenAi => openai::host(base, key),
        }
    }
}

/// Why a provider would refuse these settings for a model. Lint reports them, and the simulator refuses them.
pub fn rejections(settings: &Settings, model: &Abilities) -> Vec<Rejection> {
    let mut found = past_model_limits(settings, model);
    found.extend(match model.provider {
        Provider::Anthropic => anthropic::rejections(settings, model),
        Provider::OpenAi => openai::rejections(settings, model),
    });
    found
}
