//! Where OpenAI's requests go, and how the client speaks there.

use bytes::Bytes;

use super::stream::Fold;
use super::{request, response};
use crate::api::messages::stream::StreamError;
use crate::api::messages::{ApiError, Message};
use crate::api::providers::host::{Host, required, variable};
use crate::api::providers::protocol::{Folding, Protocol};
use crate::api::providers::rejection::Abilities;
use crate::privacy::secrets::Secrets;
use crate::util::problem::Result;

struct Responses {
    region: Option<String>,
}

pub fn host_from_env() -> Result<Host> {
    let base = variable("OPENAI_BASE_URL").unwrap_or_else(|| "https://api.openai.com/v1".to_owned());
    let mut host = Host { secrets: Secrets::from_env(), ..host(&base, None)? };
    host.set_bearer(&required("OPENAI_API_KEY")?)?;
    for (name, header) in [("OPENAI_ORG_ID", "openai-organization"), ("OPENAI_PROJECT_ID", "openai-project")] {
        if let Some(value) = variable(name) {
            host.set(header, &value)?;
        }
    }
    Ok(host)
}

pub fn host(base: &str, key: Option<&str>) -> Result<Host> {
    // Regional processing has hosts such as eu.api.openai.com.
    let url = reqwest::Url::parse(base).ok();
    let region = url.as_ref().and_then(|url| url.host_str()?.strip_suffix(".api.openai.com")).map(str::to_owned);
    let mut host = Host::new("OPENAI_BASE_URL", base, Responses { region })?;
    if let Some(key) = key {
        host.set_bearer(key)?;
    }
    Ok(host)
}

impl Protocol for Responses {
    fn path(&self, _: &str) -> String {
        "/responses".to_owned()
    }

    fn body(&self, request: Bytes, model: &Abilities) -> serde_json::Result<Bytes> {
        request::body(&request, model).map(Bytes::from)
    }

    fn fold(&self) -> Box<dyn Folding> {
        Box::new(Fold::default())
    }

    fn message(&self, body: &[u8]) -> Result<Message, StreamError> {
        response::message(body)
    }

    fn error(&self, body: &[u8]) -> ApiError {
        response::error(body)
    }

    fn region(&self, _: &str) -> Option<String> {
        self.region.clone()
    }
}
