//! Where requests go and what they carry. Only the environment, or a library user, can set either.

use std::time::Duration;

use reqwest::Url;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue, USER_AGENT};

use super::http::is_loopback;
use crate::privacy::secrets::Secrets;
use crate::util::problem::{Problem, Result};

pub(super) const BETA: HeaderName = HeaderName::from_static("anthropic-beta");
const API_VERSION: &str = "2026-10-21";

/// A base URL with its credentials.
#[derive(Clone)]
pub struct Endpoint {
    pub(super) base: Url,
    pub(super) headers: HeaderMap,
    pub(super) secrets: Secrets,
    /// How long a response may stay silent before it is given up.
    pub stall: Duration,
}

impl Endpoint {
    /// Reads `ANTHROPIC_BASE_URL`, `ANTHROPIC_API_KEY` or `ANTHROPIC_AUTH_TOKEN`, and `ANTHROPIC_CUSTOM_HEADERS`.
    pub fn from_env() -> Result<Self> {
        let variable = |name| std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|v| !v.is_empty());
        let base = variable("ANTHROPIC_BASE_URL").unwrap_or_else(|| "https://api.anthropic.com".to_owned());
        let mut endpoint = Self::keyless(&base)?;
        endpoint.secrets = Secrets::from_env();
        match (variable("ANTHROPIC_API_KEY"), variable("ANTHROPIC_AUTH_TOKEN")) {
            (Some(key), _) => endpoint.set("x-api-key", &key)?,
            (None, Some(token)) => endpoint.set(AUTHORIZATION.as_str(), &format!("Bearer {token}"))?,
            (None, None) => {
                let problem = Problem::new("a live run needs ANTHROPIC_API_KEY, and it is not set");
                return Err(problem.help("set it, or get a free estimate with --simulate"));
            }
        }
        for line in variable("ANTHROPIC_CUSTOM_HEADERS").unwrap_or_default().lines().filter(|l| !l.trim().is_empty()) {
            let malformed = || Problem::new("each line of ANTHROPIC_CUSTOM_HEADERS must be `Name: value`");
            let (name, value) = line.split_once(':').ok_or_else(malformed)?;
            let (name, value) = (name.trim(), value.trim());
            endpoint.set(name, value)?;
            // A gateway's credential can have any name, but then it looks like one.
            let is_opaque = value.len() >= 16 && value.contains(char::is_numeric) && !value.contains([' ', ',']);
            if is_opaque && !value.contains("claude") && !name.eq_ignore_ascii_case(BETA.as_str()) {
                endpoint.secrets.add(value);
            }
        }
        Ok(endpoint)
    }

    /// An endpoint at this base URL, with this API key.
    pub fn new(base: &str, key: &str) -> Result<Self> {
        let mut endpoint = Self::keyless(base)?;
        endpoint.set("x-api-key", key)?;
        Ok(endpoint)
    }

    pub(super) fn keyless(base: &str) -> Result<Self> {
        let base =
            Url::parse(base).map_err(|error| Problem::new(format!("ANTHROPIC_BASE_URL is not a URL: {error}")))?;
        if base.scheme() != "https" && !(base.scheme() == "http" && is_loopback(&base)) {
            let problem = Problem::new("ANTHROPIC_BASE_URL would send the key unencrypted");
            return Err(problem.help("use https; plain http is only for a loopback address such as 127.0.0.1"));
        }
        let mut headers = HeaderMap::new();
        headers.insert("anthropic-version", HeaderValue::from_static(API_VERSION));
        headers.insert(USER_AGENT, HeaderValue::from_static(concat!("callcost/", env!("CARGO_PKG_VERSION"))));
        Ok(Self { base, headers, secrets: Secrets::default(), stall: Duration::from_secs(300) })
    }

    /// Whether it is on this machine.
    pub fn is_local(&self) -> bool {
        is_loopback(&self.base)
    }

    /// The host that money would be spent at.
    pub fn host(&self) -> &str {
        self.base.host_str().unwrap_or_default()
    }

    /// What to try if a key that names no workspace is refused.
    pub(super) fn workspace_help(&self) -> Option<&'static str> {
        (!self.headers.contains_key("anthropic-workspace-id")).then_some(
            "if the API asks for a workspace, your key spans several: choose one with \
             ANTHROPIC_CUSTOM_HEADERS='anthropic-workspace-id: ID'",
        )
    }

    fn set(&mut self, name: &str, value: &str) -> Result<()> {
        let invalid = || Problem::new("a credential or custom header holds a character that HTTP does not allow");
        let mut header = HeaderValue::from_str(value).map_err(|_| invalid())?;
        header.set_sensitive(true);
        self.headers.insert(HeaderName::try_from(name).map_err(|_| invalid())?, header);
        self.secrets.add_header(name, value);
        Ok(())
    }

    pub(super) fn url(&self, path: &str) -> Url {
        let mut url = self.base.clone();
        url.set_path(&format!("{}{path}", self.base.path().trim_end_matches('/')));
        url
    }

    /// The beta header: the user's own, and those that a request needs.
    pub(super) fn betas(&self, needed: &[&str]) -> Option<HeaderValue> {
        let own = self.headers.get(BETA).and_then(|value| value.to_str().ok());
        let uses_oauth =
            self.headers.get(AUTHORIZATION).is_some_and(|value| value.as_bytes().starts_with(b"Bearer sk-ant-oat"));
        let all: Vec<&str> =
            own.into_iter().chain(uses_oauth.then_some("oauth-2025-04-20")).chain(needed.iter().copied()).collect();
        HeaderValue::from_str(&all.join(",")).ok().filter(|_| !all.is_empty())
    }
}
