//! The Messages API needs no translation, but for Vertex's URL and body.

use bytes::Bytes;
use indexmap::IndexMap;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use serde_json::value::RawValue;

use crate::api::messages::stream::{Fold, Progress, StreamError};
use crate::api::messages::{ApiError, Message, raw};
use crate::api::providers::protocol::{Folding, Protocol};
use crate::api::providers::rejection::Abilities;
use crate::util::json;

pub(super) const VERSION: &str = "2026-10-21";
pub(super) const BETA: &str = "anthropic-beta";

pub(super) enum Messages {
    /// `region` is that of a Bedrock host, if this is one.
    Plain {
        region: Option<String>,
    },
    Vertex {
        project: String,
        location: String,
    },
}

/// The route of a Bedrock id that has no prefix: the region of the host that is asked.
const OWN_REGION: &str = "regional";

/// The route that a Bedrock id names: `global`, a region such as `us`, or `regional` where it has no prefix.
pub fn bedrock_route(id: &str) -> Option<&str> {
    let mut parts = id.rsplit('/').next()?.rsplit('.').skip(1);
    parts.find(|part| *part == "anthropic")?;
    Some(parts.next().unwrap_or(OWN_REGION))
}

impl Protocol for Messages {
    fn path(&self, model: &str) -> String {
        match self {
            Self::Plain { .. } => "/v1/messages".to_owned(),
            Self::Vertex { project, location } => {
                format!("/projects/{project}/locations/{location}/publishers/anthropic/models/{model}:streamRawPredict")
            }
        }
    }

    fn body(&self, request: Bytes, _: &Abilities) -> serde_json::Result<Bytes> {
        if let Self::Plain { .. } = self {
            return Ok(request);
        }
        let (version, streamed) = (raw(&VERSION), raw(&true));
        let mut fields: IndexMap<String, &RawValue> = serde_json::from_slice(&request)?;
        fields.shift_remove("model");
        fields.insert("stream".to_owned(), &streamed);
        fields.entry("anthropic_version".to_owned()).or_insert(&version);
        serde_json::to_vec(&fields).map(Bytes::from)
    }

    fn add_betas(&self, headers: &mut HeaderMap, betas: &[&str]) {
        let mut all: Vec<&str> = headers.get(BETA).and_then(|own| own.to_str().ok()).into_iter().collect();
        if headers.get(AUTHORIZATION).is_some_and(|value| value.as_bytes().starts_with(b"Bearer sk-ant-oat")) {
            all.push("oauth-2025-04-20");
        }
        all.extend(betas);
        if let Ok(value) = HeaderValue::from_str(&all.join(","))
            && !value.is_empty()
        {
            headers.insert(BETA, value);
        }
    }

    fn fold(&self) -> Box<dyn Folding> {
        Box::new(Fold::default())
    }

    fn message(&self, body: &[u8]) -> Result<Message, StreamError> {
        json::parse(body).map_err(|error| ApiError::in_body(body).map_or(error.into(), StreamError::Api))
    }

    fn error(&self, body: &[u8]) -> ApiError {
        ApiError::from_body(body)
    }

    fn region(&self, model: &str) -> Option<String> {
        let region = match (self, bedrock_route(model)) {
            (Self::Vertex { location, .. }, _) => location,
            (Self::Plain { region: Some(region) }, Some(OWN_REGION)) => region,
            (Self::Plain { .. }, route) => route?,
        };
        (region != "global").then(|| region.to_owned())
    }
}

impl Folding for Fold {
    fn event(&mut self, data: &[u8]) -> Result<(), StreamError> {
        self.event(data)
    }

    fn progress(&self) -> Progress {
        self.progress()
    }

    fn is_thinking(&self) -> bool {
        self.is_thinking()
    }

    fn reported(&self) -> Option<Message> {
        self.reported()
    }

    fn into_message(self: Box<Self>) -> Result<Message, StreamError> {
        self.finish()
    }
}
