//! What a failed attempt means, by the same conditions as the official SDKs.

use std::time::Duration;

use reqwest::StatusCode;
use reqwest::header::HeaderMap;

use crate::api::ApiError;
use crate::api::stream::StreamError;
use crate::privacy::secrets::Secrets;
use crate::util::files::clip;
use crate::util::problem::with_causes;

pub const MOST_RETRIES: u32 = 8;
/// A longer `retry-after` is cut to this, since a paused script gives up after about four minutes.
const LONGEST_WAIT: Duration = Duration::from_secs(120);

/// An attempt that gave no whole message.
#[derive(Clone, Debug)]
pub struct Failure {
    /// What happened, free of secrets.
    pub reason: String,
    pub remedy: Remedy,
    /// The API had taken the request, and its final usage was never seen.
    pub may_be_billed: bool,
    /// The API's own error, if it sent one.
    pub error: Option<Box<ApiError>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Remedy {
    /// Try again, after the wait that the server asked for if it did.
    Retry(Option<Duration>),
    /// The conversation has outgrown the model or the request limit.
    TooLarge,
    /// This request is wrong, and others like it will be. Trials under way may finish.
    StopStarting,
    /// The key is bad or a limit is spent, so no request can succeed.
    StopNow,
}

impl Failure {
    pub(super) fn abandoned(reason: String, remedy: Remedy) -> Self {
        Self { reason, remedy, may_be_billed: true, error: None }
    }

    pub(super) fn of_transport(error: reqwest::Error, secrets: &Secrets) -> Self {
        let never_sent = error.is_connect();
        let reason = secrets.scrub_error(&with_causes(&error.without_url()));
        Self { may_be_billed: !never_sent, ..Self::abandoned(reason, Remedy::Retry(None)) }
    }

    pub(super) fn of_stream(error: StreamError, secrets: &Secrets) -> Self {
        let remedy = match &error {
            StreamError::Api(error) => match error.kind.as_str() {
                "invalid_request_error" | "not_found_error" => remedy(StatusCode::BAD_REQUEST, error),
                "authentication_error" | "permission_error" | "billing_error" => Remedy::StopNow,
                _ => Remedy::Retry(None),
            },
            StreamError::Unfinished | StreamError::Malformed(_) => Remedy::Retry(None),
        };
        Self::abandoned(clip(&secrets.scrub_error(&error.to_string()), 400), remedy)
    }

    pub(super) fn of_status(status: StatusCode, headers: &HeaderMap, body: &[u8], secrets: &Secrets) -> Self {
        let mut error = ApiError::from_body(body);
        error.message = clip(secrets.scrub_error(&error.message).trim(), 400);
        let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
        let remedy = match (remedy(status, &error), header("x-should-retry")) {
            (Remedy::Retry(_), Some("false")) => Remedy::StopStarting,
            (Remedy::Retry(_), _) | (_, Some("true")) => {
                Remedy::Retry(asked_wait(header("retry-after-ms"), header("retry-after")))
            }
            (other, _) => other,
        };
        let reason = match status.is_redirection() {
            true => {
                format!("HTTP {status}: redirects are not followed, so set ANTHROPIC_BASE_URL to the final address")
            }
            false => {
                format!("HTTP {} {}: {}", status.as_u16(), clip(&secrets.scrub_error(&error.kind), 60), error.message)
            }
        };
        Self { reason, remedy, may_be_billed: false, error: Some(Box::new(error)) }
    }

    /// How long to wait before retry number `retry`, from 0; `None` if there is to be none.
    pub fn wait_before(&self, retry: u32) -> Option<Duration> {
        let Remedy::Retry(asked) = self.remedy else { return None };
        let backoff =
            || Duration::from_secs_f64((0.5 * 2f64.powi(retry as i32)).min(8.0) * (1.0 - 0.25 * fastrand::f64()));
        (retry < MOST_RETRIES).then(|| asked.unwrap_or_else(backoff))
    }
}

fn remedy(status: StatusCode, error: &ApiError) -> Remedy {
    let message = error.message.to_lowercase();
    let limit_spent =
        error.details.as_ref().is_some_and(|details| details["error_code"] == "enforced_spend_limit_reached");
    let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
    match status.as_u16() {
        413 => Remedy::TooLarge,
        400 if mentions(&["prompt is too long", "exceed context limit"]) => Remedy::TooLarge,
        400 if mentions(&["usage limit", "spend limit", "credit balance"]) => Remedy::StopNow,
        401..=403 => Remedy::StopNow,
        429 if limit_spent => Remedy::StopNow,
        408 | 409 | 429 | 500.. => Remedy::Retry(None),
        _ => Remedy::StopStarting,
    }
}

fn asked_wait(millis: Option<&str>, seconds_or_date: Option<&str>) -> Option<Duration> {
    let seconds = millis.and_then(|millis| Some(millis.parse::<f64>().ok()? / 1000.0)).or_else(|| {
        let text = seconds_or_date?;
        let date = || jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok();
        text.parse().ok().or_else(|| Some(date()?.duration_since(jiff::Timestamp::now()).as_secs_f64()))
    })?;
    Duration::try_from_secs_f64(seconds).ok().map(|wait| wait.min(LONGEST_WAIT))
}
