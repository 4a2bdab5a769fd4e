//! Fills `${NAME}` in headers and in the variables of a server or an agent, and learns which values are secrets.

use indexmap::IndexMap;
use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::redirect::Policy;

use crate::privacy::secrets::{SHARED_KEYS, Secrets, is_api_variable};
use crate::util::problem::{Problem, Result};

const MOST_REDIRECTS: usize = 3;

/// A URL of the user's, with the headers that it needs.
#[derive(Clone)]
pub(super) struct ToolUrl {
    pub url: Url,
    pub headers: HeaderMap,
}

impl ToolUrl {
    pub fn new(url: &str, headers: &IndexMap<String, String>, secrets: &mut Secrets) -> Result<Self> {
        let parsed = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = parsed
            .ok_or_else(|| Problem::new(format!("`{url}` is not a URL")).help("start it with http:// or https://"))?;
        if let Some(password) = url.password() {
            secrets.add(password);
        }
        let header = |(name, value): (String, String)| {
            // The value stays out of the message, since it may be a secret.
            let invalid = || Problem::new(format!("the header `{name}` holds a character that HTTP does not allow"));
            let mut value = HeaderValue::from_str(value.trim()).map_err(|_| invalid())?;
            value.set_sensitive(true);
            Ok((HeaderName::try_from(&name).map_err(|_| invalid())?, value))
        };
        Ok(Self { url, headers: expand_all(headers, secrets)?.into_iter().map(header).collect::<Result<_>>()? })
    }

    /// A client that repeats a request at another path of the same server, as when that adds a trailing slash.
    /// Any other redirect is an error, since it would drop the request's body or carry its headers elsewhere.
    pub fn client(&self) -> Result<reqwest::Client> {
        let origin = self.url.origin();
        let redirects = Policy::custom(move |redirect| {
            let keeps_body = matches!(redirect.status().as_u16(), 307 | 308);
            if keeps_body && redirect.url().origin() == origin && redirect.previous().len() <= MOST_REDIRECTS {
                return redirect.follow();
            }
            // The query is left out, since it may hold a token.
            let target = format!("{}{}", redirect.url().origin().ascii_serialization(), redirect.url().path());
            redirect.error(format!("it redirects to {target}, so write that address if it is the right one"))
        });
        let client = crate::api::http_client_builder(self.url.as_str())?.redirect(redirects).build();
        client.map_err(|error| Problem::new(format!("the URL cannot be used: {error}")))
    }
}

/// An agent's `env`. The API's address and key stand for those of its relay, since it never gets the real ones.
pub fn agent_variables(
    written: &IndexMap<String, String>,
    (url, key): (&str, &str),
    secrets: &mut Secrets,
) -> Result<Vec<(String, String)>> {
    let relayed = |text: &String| text.replace("${ANTHROPIC_BASE_URL}", url).replace("${ANTHROPIC_API_KEY}", key);
    expand_all(&written.iter().map(|(name, text)| (name.clone(), relayed(text))).collect(), secrets)
}

pub(super) fn expand_all(written: &IndexMap<String, String>, secrets: &mut Secrets) -> Result<Vec<(String, String)>> {
    let pair = |(name, text): (&String, &String)| {
        let value = expand(text, secrets)?;
        secrets.add_header(name, &value);
        Ok((name.clone(), value))
    };
    written.iter().map(pair).collect()
}

fn expand(text: &str, secrets: &mut Secrets) -> Result<String> {
    let mut pieces = text.split("${");
    let mut expanded = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (name, rest) = piece.split_once('}').ok_or_else(|| Problem::new("a `${` has no `}` to close it"))?;
        let name = name.trim();
        if is_api_variable(name) && !SHARED_KEYS.contains(&name) {
            return Err(Problem::new(format!("`{name}` is for the API alone, and no tool may have it"))
                .help("give the tool a credential of its own, under another name"));
        }
        let unset =
            || Problem::new(format!("the environment variable `{name}` is not set")).help(format!("export {name}=..."));
        let value = std::env::var(name).ok().filter(|value| !value.is_empty()).ok_or_else(unset)?;
        secrets.add_header(name, &value);
        // Hiding a folder would change results for no gain.
        if !std::path::Path::new(&value).exists() {
            secrets.add_if_generated(&value);
        }
        expanded.extend([&value, rest]);
    }
    Ok(expanded)
}
