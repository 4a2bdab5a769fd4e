//! What a request's address says: which API it called, and on a cloud platform, which model in which region.

use super::message::Attempt;
use crate::api::Message;
use crate::cost::meter::UNRECORDED_REGION;

/// What a response gets for a model when neither it nor its request names one.
const UNNAMED_MODEL: &str = "unnamed-model";

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Api {
    /// Anthropic's Messages API, wherever it is hosted.
    Messages,
    /// OpenAI's own APIs, or Claude through Bedrock's Converse.
    Other,
    /// A gateway may have any path, so the response's shape decides.
    #[default]
    Unknown,
    BatchResults,
    /// Nothing that is counted.
    Elsewhere,
}

#[derive(Clone, Debug, Default)]
pub struct Route {
    pub api: Api,
    /// A Bedrock id, which tells more than the response's own `model` does.
    pub model: Option<String>,
    region: Option<String>,
}

impl Route {
    pub fn of(url: &str, is_post: bool) -> Self {
        let url = url.split(['?', '#']).next().unwrap_or_default().trim_end_matches('/');
        let unescaped = || url.replace("%3A", ":").replace("%3a", ":").replace("%2F", "/").replace("%2f", "/");
        let url = if url.contains('%') { &unescaped() } else { url };
        let host = url.split_once("://").and_then(|(_, rest)| rest.split(['/', ':']).next()).unwrap_or_default();
        let plain = |api| Self { api, ..Self::default() };
        if url.contains("/messages/batches/") && url.ends_with("/results") {
            return plain(Api::BatchResults);
        }
        if !is_post || url.ends_with("count_tokens") || url.contains("count-tokens") {
            return plain(Api::Elsewhere);
        }
        if let Some((model, action)) = url.split_once("/model/").and_then(|(_, rest)| rest.rsplit_once('/'))
            && (action.starts_with("invoke") || action.starts_with("converse"))
        {
            let api = match model.contains("anthropic.claude") {
                true if action.starts_with("invoke") => Api::Messages,
                true => Api::Other,
                false => Api::Unknown,
            };
            let region = host.contains("us-gov").then(|| "us-gov".to_owned());
            return Self { api, model: Some(model.to_owned()), region };
        }
        if url.contains("/publishers/anthropic/") {
            let location = url.split_once("/locations/").and_then(|(_, rest)| rest.split('/').next());
            return Self { region: location.map(str::to_owned), ..plain(Api::Messages) };
        }
        match host.strip_suffix("api.openai.com") {
            Some(prefix) if url.ends_with("/responses") || url.ends_with("/chat/completions") => {
                Self { region: prefix.strip_suffix('.').map(str::to_owned), ..plain(Api::Other) }
            }
            _ if url.ends_with("v1/messages") => plain(Api::Messages),
            _ => plain(Api::Unknown),
        }
    }

    /// The route of a call of AWS's SDK with this `modelId`.
    pub fn of_model(model: Option<String>) -> Self {
        Self { model, ..Self::default() }
    }

    /// Adds what the response does not tell of itself.
    pub fn complete(&self, attempt: Attempt) -> Attempt {
        let Attempt::Answered(mut message) = attempt else { return attempt };
        let Message { id, model, usage, .. } = &mut *message;
        if self.region.is_some() {
            usage.region.clone_from(&self.region);
        } else if id.starts_with("msg_bdrk_") || id.starts_with("msg_vrtx_") {
            // Billing still finds the route if the request's model id names it.
            usage.region = Some(UNRECORDED_REGION.to_owned());
        }
        match &self.model {
            Some(id) if id.contains("anthropic.") => model.clone_from(id),
            // A profile of the user's own may stand for any model, so a price file has to say which.
            Some(id) if model.is_empty() && id.contains("application-inference-profile") => model.clone_from(id),
            Some(_) if model.is_empty() => return Attempt::OtherProvider,
            None if model.is_empty() && id.is_empty() && self.api != Api::Messages => UNNAMED_MODEL.clone_into(model),
            _ => {}
        }
        Attempt::Answered(message)
    }
}
