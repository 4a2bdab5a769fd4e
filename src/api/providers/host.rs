//! One server, with the credential that belongs to it and to no other.

use std::sync::Arc;

use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue, USER_AGENT};

use super::protocol::Protocol;
use crate::api::http::is_loopback;
use crate::privacy::secrets::Secrets;
use crate::util::problem::{Problem, Result};

#[derive(Clone)]
pub struct Host {
    pub base: Url,
    pub headers: HeaderMap,
    pub secrets: Secrets,
    pub protocol: Arc<dyn Protocol>,
    /// The platform's name, if it has no hosted code execution.
    pub lacks_code_execution: Option<&'static str>,
    /// What to try after a status that the very first request gets.
    pub first_refusal_help: Option<(u16, &'static str)>,
}

impl Host {
    /// `setting` names where the base URL came from, for messages.
    pub(super) fn new(setting: &str, base: &str, protocol: impl Protocol + 'static) -> Result<Self> {
        let base = Url::parse(base).map_err(|error| Problem::new(format!("{setting} is not a URL: {error}")))?;
        if base.scheme() != "https" && !(base.scheme() == "http" && is_loopback(&base)) {
            let problem = Problem::new(format!("{setting} would send the key unencrypted"));
            return Err(problem.help("use https; plain http is only for a loopback address such as 127.0.0.1"));
        }
        let agent = HeaderValue::from_static(concat!("callcost/", env!("CARGO_PKG_VERSION")));
        Ok(Self {
            base,
            headers: HeaderMap::from_iter([(USER_AGENT, agent)]),
            secrets: Secrets::default(),
            protocol: Arc::new(protocol),
            lacks_code_execution: None,
            first_refusal_help: None,
        })
    }

    /// Sends this header with every request, and hides its value if it is a credential.
    pub(super) fn set(&mut self, name: &str, value: &str) -> Result<()> {
        let invalid = || Problem::new("a credential or custom header holds a character that HTTP does not allow");
        let mut header = HeaderValue::from_str(value).map_err(|_| invalid())?;
        header.set_sensitive(true);
        self.headers.insert(HeaderName::try_from(name).map_err(|_| invalid())?, header);
        self.secrets.add_header(name, value);
        Ok(())
    }

    pub(super) fn set_bearer(&mut self, token: &str) -> Result<()> {
        self.set("authorization", &format!("Bearer {token}"))
    }

    pub fn name(&self) -> &str {
        self.base.host_str().unwrap_or_default()
    }

    pub fn url(&self, path: &str) -> Url {
        let mut url = self.base.clone();
        url.set_path(&format!("{}{path}", self.base.path().trim_end_matches('/')));
        url
    }
}

/// An environment variable that is set and not blank.
pub(super) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// An environment variable that a live run cannot do without.
pub(super) fn required(name: &str) -> Result<String> {
    variable(name).ok_or_else(|| {
        Problem::new(format!("a live run needs {name}, and it is not set"))
            .help("set it, or get a free estimate with --simulate")
    })
}
