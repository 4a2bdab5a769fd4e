//! What a failed attempt means, and whether to make another.

use std::fmt;
use std::time::Duration;

use reqwest::StatusCode;
use reqwest::header::HeaderMap;

use crate::api::stream::StreamError;
use crate::api::{ApiError, Message};
use crate::util::problem::with_causes;

const MOST_RETRIES: u32 = 8;
/// Of those, how many may follow an attempt that could have been billed.
const MOST_PAID_RETRIES: u32 = 2;
/// A longer `retry-after` is cut to this, so that a paused script is still waiting afterwards.
const LONGEST_WAIT: Duration = Duration::from_secs(120);

/// An attempt that gave no whole message. It displays as its reason and its help.
#[derive(Clone, Debug)]
pub struct Failure {
    /// What happened, free of secrets.
    pub reason: String,
    /// What the user can do about it.
    pub help: Option<&'static str>,
    pub remedy: Remedy,
    /// The API had taken the request, and its final usage was never seen.
    pub may_be_billed: bool,
    /// The model and the usage that a broken stream did report, with no content.
    pub reported: Option<Box<Message>>,
    /// The API's own error, if it sent one.
    pub error: Option<Box<ApiError>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Remedy {
    /// Try again, after the wait that the server asked for if it did.
    Retry(Option<Duration>),
    /// The response could not be read. If a second one cannot either, no other will.
    RetryOnce,
    /// The conversation has outgrown the model or the request limit.
    TooLarge,
    /// This request is wrong, and others like it will be. Trials under way may finish.
    StopStarting,
    /// The key is bad, a limit is spent or costs cannot be counted, so no request should go.
    StopNow,
}

impl Failure {
    pub(super) fn free(reason: impl Into<String>, remedy: Remedy) -> Self {
        Self { reason: reason.into(), help: None, remedy, may_be_billed: false, reported: None, error: None }
    }

    pub(super) fn abandoned(reason: impl Into<String>, remedy: Remedy) -> Self {
        Self { may_be_billed: true, ..Self::free(reason, remedy) }
    }

    pub(super) fn help(self, help: &'static str) -> Self {
        Self { help: Some(help), ..self }
    }

    pub(super) fn of_transport(error: reqwest::Error) -> Self {
        let (was_sent, error) = (!error.is_connect(), error.without_url());
        if is_untrusted_certificate(&error) {
            return Self::free(with_causes(&error), Remedy::StopNow).help(
                "if a company proxy or gateway signs the certificate, add its authority to the system's store, or \
                 set SSL_CERT_FILE to a PEM file that holds it",
            );
        }
        Self { may_be_billed: was_sent, ..Self::free(with_causes(&error), Remedy::Retry(None)) }
    }

    /// `has_begun` is whether the message had started to arrive.
    pub(super) fn of_stream(error: StreamError, has_begun: bool) -> Self {
        let reason = error.to_string();
        match error {
            StreamError::Api(error) => {
                Self { reason, may_be_billed: has_begun, ..Self::of_error(error.usual_status(), error) }
            }
            StreamError::Unfinished => Self::abandoned(reason, Remedy::Retry(None)),
            StreamError::Malformed(_) => Self::abandoned(reason, Remedy::RetryOnce)
                .help("check that the base URL names the API, and that no proxy or gateway rewrites its responses"),
        }
    }

    pub(super) fn of_status(status: StatusCode, headers: &HeaderMap, error: ApiError) -> Self {
        if status.is_redirection() {
            return Self::free(format!("HTTP {status}: redirects are not followed"), Remedy::StopStarting)
                .help("set the base URL to the final address");
        }
        let failure = Self::of_error(status.as_u16(), error);
        let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
        let remedy = match (failure.remedy, header("x-should-retry")) {
            (Remedy::Retry(_), Some("false")) => Remedy::StopStarting,
            (Remedy::Retry(_), _) | (_, Some("true")) => {
                Remedy::Retry(asked_wait(header("retry-after-ms"), header("retry-after")))
            }
            (other, _) => other,
        };
        Self { remedy, ..failure }
    }

    fn of_error(status: u16, error: ApiError) -> Self {
        let (remedy, help) = match status {
            _ if error.is_too_large() => (Remedy::TooLarge, None),
            _ if error.is_spent_limit() => (Remedy::StopNow, None),
            _ if error.has_code("inference_geo_required") => {
                (Remedy::StopNow, Some("give each arm the region to use, as in `request: { inference_geo: us }`"))
            }
            413 => (Remedy::TooLarge, None),
            401..=403 => (Remedy::StopNow, None),
            408 | 409 | 429 | 500.. => (Remedy::Retry(None), None),
            _ => (Remedy::StopStarting, None),
        };
        let reason = format!("HTTP {status} {}: {}", error.kind, error.message.trim());
        Self { help, error: Some(Box::new(error)), ..Self::free(reason, remedy) }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.reason)?;
        match self.help {
            Some(help) => write!(f, "\n  help: {help}"),
            None => Ok(()),
        }
    }
}

/// Counts the failed attempts at one request.
#[derive(Default)]
pub struct Retries {
    all: u32,
    paid: u32,
    unreadable: u32,
}

impl Retries {
    /// How long to wait before the next attempt; `None` if there is to be none.
    pub fn wait_after(&mut self, failure: &Failure) -> Option<Duration> {
        let backoff = (0.5 * 2f64.powi(self.all as i32)).min(8.0) * (1.0 - 0.25 * fastrand::f64());
        self.all += 1;
        self.paid += u32::from(failure.may_be_billed);
        self.unreadable += u32::from(failure.remedy == Remedy::RetryOnce);
        match failure.remedy {
            _ if self.all > MOST_RETRIES || self.paid > MOST_PAID_RETRIES || self.unreadable > 1 => None,
            Remedy::Retry(Some(asked)) => Some(asked),
            Remedy::Retry(None) | Remedy::RetryOnce => Some(Duration::from_secs_f64(backoff)),
            Remedy::TooLarge | Remedy::StopStarting | Remedy::StopNow => None,
        }
    }
}

fn is_untrusted_certificate(error: &(dyn std::error::Error + 'static)) -> bool {
    // An `io::Error` gives the source of what it wraps, and so skips the wrapped error itself.
    let cause = match error.downcast_ref::<std::io::Error>() {
        Some(io) => io.get_ref().map(|wrapped| wrapped as _),
        None => error.source(),
    };
    matches!(error.downcast_ref(), Some(rustls::Error::InvalidCertificate(_)))
        || cause.is_some_and(is_untrusted_certificate)
}

fn asked_wait(millis: Option<&str>, seconds_or_date: Option<&str>) -> Option<Duration> {
    let seconds = millis.and_then(|millis| Some(millis.parse::<f64>().ok()? / 1000.0)).or_else(|| {
        let text = seconds_or_date?;
        let date = || jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok();
        text.parse().ok().or_else(|| Some(date()?.duration_since(jiff::Timestamp::now()).as_secs_f64()))
    })?;
    Duration::try_from_secs_f64(seconds).ok().map(|wait| wait.min(LONGEST_WAIT))
}
