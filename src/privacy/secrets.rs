//! Keeps credentials and organisation ids out of everything that is stored or shown.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

const STAND_IN: &str = "[secret]";
/// Shorter values are placeholders such as `unused`, and would match ordinary words.
const SHORTEST_SECRET: usize = 8;
/// A gateway may set a new cookie with every response, and only the recent ones are worth searching for.
const MOST_SECRETS: usize = 256;

/// Whether an environment variable belongs to the API client, so that no child process may see it.
pub fn is_api_variable(name: &str) -> bool {
    name.to_ascii_uppercase().starts_with("ANTHROPIC_")
}

/// The values to remove from text.
#[derive(Clone, Debug, Default)]
pub struct Secrets {
    values: Vec<String>,
}

impl Secrets {
    /// The API's credentials, and the value of each variable whose name says that it is one.
    pub fn from_env() -> Self {
        let mut secrets = Self::default();
        for (name, value) in std::env::vars_os() {
            let (name, value) = (name.to_string_lossy().to_ascii_uppercase(), value.to_string_lossy());
            if name == "ANTHROPIC_CUSTOM_HEADERS" {
                let headers = value.lines().filter_map(|line| line.split_once(':'));
                headers.for_each(|(name, value)| secrets.add_header(name, value));
            } else if ["_KEY", "_TOKEN", "_SECRET", "_PASSWORD"].iter().any(|end| name.ends_with(end)) {
                // `SORT_KEY=customer` names no credential, and hiding that word would change results.
                if is_api_variable(&name) || value.len() >= 2 * SHORTEST_SECRET {
                    secrets.add(&value);
                }
            }
        }
        secrets
    }

    /// Adds one value, in its plain and its JSON-escaped form.
    pub fn add(&mut self, value: &str) {
        let value = value.trim();
        if value.len() < SHORTEST_SECRET {
            return;
        }
        let quoted = serde_json::Value::from(value).to_string();
        for form in [value, &quoted[1..quoted.len() - 1]] {
            if !self.values.iter().any(|known| known == form) {
                self.values.push(form.to_owned());
            }
            if self.values.len() > MOST_SECRETS {
                self.values.remove(MOST_SECRETS / 2);
            }
        }
    }

    /// Adds the credential in a header, if its name says that it holds one.
    pub fn add_header(&mut self, name: &str, value: &str) {
        let name = name.to_ascii_lowercase();
        if name.contains("cookie") {
            // What follows a new cookie's first pair is its attributes.
            let pairs = value.split(';').take(if name == "set-cookie" { 1 } else { usize::MAX });
            pairs.filter_map(|pair| pair.split_once('=')).for_each(|(_, value)| self.add(value));
        } else if ["auth", "key", "token", "secret", "organization", "workspace"].iter().any(|word| name.contains(word))
        {
            self.add(value);
            value.split_whitespace().skip(1).for_each(|credential| self.add(credential));
        }
    }

    /// The text without any known secret, or anything shaped like an Anthropic key.
    pub fn scrub<'a>(&self, text: &'a str) -> Cow<'a, str> {
        static API_KEY: LazyLock<Regex> = LazyLock::new(|| Regex::new("sk-ant-[A-Za-z0-9_-]{8,}").expect("valid"));
        let holds = |text: &str, part: &str| memchr::memmem::find(text.as_bytes(), part.as_bytes()).is_some();
        let mut text = Cow::Borrowed(text);
        for value in &self.values {
            if holds(&text, value) {
                text = Cow::Owned(text.replace(value, STAND_IN));
            }
        }
        if holds(&text, "sk-ant-") {
            text = Cow::Owned(API_KEY.replace_all(&text, STAND_IN).into_owned());
        }
        text
    }

    /// Like [`Self::scrub`], for a server's error message, where a UUID is the organisation's id.
    pub fn scrub_error(&self, text: &str) -> String {
        static UUID: LazyLock<Regex> =
            LazyLock::new(|| Regex::new("[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}").expect("valid"));
        UUID.replace_all(&self.scrub(text), STAND_IN).into_owned()
    }
}
