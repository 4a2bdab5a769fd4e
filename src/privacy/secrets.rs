//! Keeps credentials and organisation ids out of everything that is stored or shown.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

const STAND_IN: &str = "[secret]";
/// Shorter values are placeholders such as `unused`, and would match ordinary words.
const SHORTEST_SECRET: usize = 8;
/// A gateway may set a new cookie with every response, and only the recent ones are worth searching for.
const MOST_SECRETS: usize = 256;
const SHORTEST_PASSWORD: usize = 6;

/// How the name of a credential ends, without its separators.
const CREDENTIAL_ENDINGS: [&str; 14] = [
    "password",
    "passwd",
    "passphrase",
    "secret",
    "token",
    "credential",
    "credentials",
    "authorization",
    "apikey",
    "accesskey",
    "secretkey",
    "privatekey",
    "subscriptionkey",
    "redactionkey",
];

/// A password in a URL, a token after its scheme, and a value after a name such as `password=`.
const LABELLED_CREDENTIAL: &str = concat!(
    r#"(?<url>://[^\s:/@"]*:)[^\s/"]+(?<at>@)"#,
    r"|(?<scheme>Bearer |(?i-u:authorization: basic ))[A-Za-z0-9._~+/=-]{16,}",
    r#"|(?<label>(?i-u:password|passwd|pwd|secret|token|api[_-]?key)(?:=|": ?"))[^\s"'&;,\\]{6,}"#,
);

/// The prefixes that common services give their keys, a JSON web token, and a private key.
const CREDENTIAL_SHAPES: [&str; 6] = [
    r"(?-u:\b)(?:gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|[sr]k_(?:live|test)_|whsec_)[A-Za-z0-9_-]{12,}",
    r"(?-u:\b)(?:sk-|AIza|ya29\.|ABSK|bedrock-api-key-)[A-Za-z0-9_*+/=-]{20,}",
    r"(?-u:\b)(?:hf|npm)_[A-Za-z0-9]{30,}",
    r"(?-u:\b)A[KS]IA[A-Z0-9]{16}",
    r"eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]*",
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*(?:-----END [A-Z ]*PRIVATE KEY-----)?",
];

/// Keys that callcost may use, and that a tool may need too, as for embeddings. A scenario can hand one over by name.
pub const SHARED_KEYS: [&str; 2] = ["OPENAI_API_KEY", "AWS_BEARER_TOKEN_BEDROCK"];

/// Whether an environment variable is callcost's own, so that no child process inherits it.
pub fn is_api_variable(name: &str) -> bool {
    let upper = name.to_ascii_uppercase();
    upper.starts_with("ANTHROPIC_") || SHARED_KEYS.contains(&&*upper) || name == super::redact::KEY_VARIABLE
}

/// The values to remove from text.
///
/// Removing an ordinary word from a prompt or an answer would change the experiment. So a value that could be one is
/// removed only from error text, which is where credentials are echoed.
#[derive(Clone, Debug, Default)]
pub struct Secrets {
    /// Removed from all text.
    values: Vec<String>,
    /// Passwords that read like a word or a number. They are removed from any error.
    weak_passwords: Vec<String>,
    /// Cookies and account names that read like a word. They are removed from the API's errors.
    labels: Vec<String>,
}

/// What the name of a variable or header says of its value.
enum Named {
    Credential,
    /// A credential or a mere setting: `SORT_KEY=customer`, `x-workspace: production`.
    Either,
    Other,
}

impl Named {
    fn of(name: &str) -> Self {
        let name = name.trim().to_ascii_lowercase().replace('-', "_");
        let hints = ["key", "auth", "token", "secret", "passw", "organization", "workspace", "openai_project"];
        let joined = name.replace('_', "");
        let last_word = name.rsplit('_').next().unwrap_or_default();
        if CREDENTIAL_ENDINGS.iter().any(|end| joined.ends_with(end))
            || ["pass", "pw", "pwd", "pat"].contains(&last_word)
        {
            Self::Credential
        } else if hints.iter().any(|hint| name.contains(hint)) {
            Self::Either
        } else {
            Self::Other
        }
    }
}

impl Secrets {
    /// The value of each variable whose name says that it is a credential, and the password of any URL.
    pub fn from_env() -> Self {
        let mut secrets = Self::default();
        for (name, value) in std::env::vars_os() {
            let (name, value) = (name.to_string_lossy().to_ascii_uppercase(), value.to_string_lossy());
            if name.ends_with("_CUSTOM_HEADERS") {
                for (name, value) in value.lines().filter_map(|line| line.split_once(':')) {
                    secrets.add_header(name, value);
                }
            } else if let Some(password) = url_password(&value) {
                secrets.add(password);
            } else if !value.starts_with('/') || !std::path::Path::new(&*value).exists() {
                match Named::of(&name) {
                    // No tool sees the API's key, so a placeholder such as `unused` is never echoed.
                    Named::Credential if is_api_variable(&name) && value.len() < SHORTEST_SECRET => {}
                    Named::Credential => secrets.add(&value),
                    Named::Either if looks_generated(&value) => secrets.add(&value),
                    Named::Either | Named::Other => {}
                }
            }
        }
        secrets
    }

    /// Adds everything that another set hides.
    pub fn extend(&mut self, other: &Self) {
        self.values.extend_from_slice(&other.values);
        self.weak_passwords.extend_from_slice(&other.weak_passwords);
        self.labels.extend_from_slice(&other.labels);
    }

    /// Adds a value that is known to be a credential.
    pub fn add(&mut self, value: &str) {
        let value = value.trim();
        let is_word = value.len() < 16 && value.chars().skip(1).all(char::is_lowercase);
        if value.len() >= SHORTEST_SECRET && !is_word && !value.bytes().all(|byte| byte.is_ascii_digit()) {
            remember(&mut self.values, value);
        } else if value.len() >= SHORTEST_PASSWORD {
            remember(&mut self.weak_passwords, value);
        }
    }

    /// Adds the credential in a header, if it holds one.
    pub fn add_header(&mut self, name: &str, value: &str) {
        if name.to_ascii_lowercase().contains("cookie") {
            // What follows a new cookie's first pair is its attributes.
            let pairs = value.split(';').take(if name.eq_ignore_ascii_case("set-cookie") { 1 } else { usize::MAX });
            for (_, value) in pairs.filter_map(|pair| pair.split_once('=')) {
                self.add_if_generated(value);
            }
            return;
        }
        // `Bearer TOKEN` is echoed with its scheme or without.
        for value in std::iter::once(value).chain(value.split_whitespace().skip(1)) {
            match Named::of(name) {
                Named::Credential => self.add(value),
                Named::Either => self.add_if_generated(value),
                Named::Other => {}
            }
        }
    }

    /// Adds a value that may be a credential or a mere setting.
    pub fn add_if_generated(&mut self, value: &str) {
        let value = value.trim();
        if looks_generated(value) {
            remember(&mut self.values, value);
        } else if value.len() >= SHORTEST_SECRET {
            remember(&mut self.labels, value);
        }
    }

    /// The text without any known secret, or anything shaped like a provider's key.
    pub fn scrub<'a>(&self, text: &'a str) -> Cow<'a, str> {
        static API_KEY: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new("sk-ant-[A-Za-z0-9_-]{8,}|sk-(?:proj|svcacct)-[A-Za-z0-9_-]{32,}").expect("valid")
        });
        let text = without(text.into(), &self.values);
        if holds(&text, "sk-") { API_KEY.replace_all(&text, STAND_IN).into_owned().into() } else { text }
    }

    /// Like [`Self::scrub`], for the error of a tool. That may echo a credential from a file that callcost never saw.
    pub fn scrub_failure(&self, text: &str) -> String {
        static LABELLED: LazyLock<Regex> = LazyLock::new(|| Regex::new(LABELLED_CREDENTIAL).expect("valid"));
        static SHAPED: LazyLock<Regex> = LazyLock::new(|| Regex::new(&CREDENTIAL_SHAPES.join("|")).expect("valid"));
        let text = without(self.scrub(text), &self.weak_passwords);
        let text = LABELLED.replace_all(&text, format!("${{url}}${{scheme}}${{label}}{STAND_IN}${{at}}"));
        SHAPED.replace_all(&text, STAND_IN).into_owned()
    }

    /// Like [`Self::scrub_failure`], for an error of the API, where a UUID is the organisation's id.
    pub fn scrub_error(&self, text: &str) -> String {
        static UUID: LazyLock<Regex> =
            LazyLock::new(|| Regex::new("[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}").expect("valid"));
        UUID.replace_all(&without(self.scrub_failure(text).into(), &self.labels), STAND_IN).into_owned()
    }
}

/// Whether a program made the value up, where a person would have written words, a region or a date.
fn looks_generated(value: &str) -> bool {
    let digits = value.bytes().filter(u8::is_ascii_digit).count();
    let is_dense = |run: &str| {
        let kinds = [u8::is_ascii_digit, u8::is_ascii_lowercase, u8::is_ascii_uppercase];
        let changes = run.as_bytes().windows(2).filter(|pair| kinds.iter().any(|is| is(&pair[0]) != is(&pair[1])));
        run.len() >= 24 || changes.count() >= 6
    };
    let has_letter = value.bytes().any(|byte| byte.is_ascii_alphabetic());
    value.len() >= 12 && has_letter && (digits >= 7 || value.split(|c: char| !c.is_ascii_alphanumeric()).any(is_dense))
}

fn url_password(value: &str) -> Option<&str> {
    let authority = value.split_once("://")?.1.split('/').next()?;
    Some(authority.rsplit_once('@')?.0.split_once(':')?.1)
}

/// Keeps a value in its plain and its JSON-escaped form.
fn remember(known: &mut Vec<String>, value: &str) {
    let quoted = serde_json::Value::from(value).to_string();
    for form in [value, &quoted[1..quoted.len() - 1]] {
        if !known.iter().any(|old| old == form) {
            known.push(form.to_owned());
        }
        if known.len() > MOST_SECRETS {
            known.remove(MOST_SECRETS / 2);
        }
    }
}

fn holds(text: &str, part: &str) -> bool {
    memchr::memmem::find(text.as_bytes(), part.as_bytes()).is_some()
}

/// The longest goes first, since one secret may hold another.
fn without<'a>(mut text: Cow<'a, str>, secrets: &[String]) -> Cow<'a, str> {
    let mut found: Vec<&String> = secrets.iter().filter(|secret| holds(&text, secret)).collect();
    found.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    for secret in found {
        text = text.replace(secret, STAND_IN).into();
    }
    text
}
