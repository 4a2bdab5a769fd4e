//! Leaves half of the rate limit to the user's production traffic.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use reqwest::header::HeaderMap;
use tokio::time::Instant;

/// Limits are per minute, so no bucket takes longer to fill.
const WINDOW_SECONDS: f64 = 60.0;

/// When each model may be called again.
#[derive(Default)]
pub(super) struct Pace(Mutex<HashMap<String, Instant>>);

impl Pace {
    pub fn observe(&self, model: &str, headers: &HeaderMap) {
        if let Some(wait) = time_until_half_free(headers, Timestamp::now) {
            let mut resume = self.0.lock().expect("no holder panics");
            let until = Instant::now() + wait;
            resume.entry(model.to_owned()).and_modify(|known| *known = until.max(*known)).or_insert(until);
        }
    }

    pub async fn wait(&self, model: &str) {
        let resume = || self.0.lock().expect("no holder panics").get(model).copied();
        while let Some(until) = resume().filter(|until| *until > Instant::now()) {
            tokio::time::sleep_until(until).await;
        }
    }
}

/// Each bucket fills evenly until its reset time.
fn time_until_half_free(headers: &HeaderMap, now: impl Fn() -> Timestamp) -> Option<Duration> {
    let wait_for = |limit_header: &str| {
        // Anthropic writes `anthropic-ratelimit-requests-limit`, and OpenAI `x-ratelimit-limit-requests`.
        let (before, after) = limit_header.rsplit_once("-limit")?;
        let header = |part: &str| headers.get(format!("{before}-{part}{after}"))?.to_str().ok();
        let (limit, remaining) = (header("limit")?.parse::<f64>().ok()?, header("remaining")?.parse::<f64>().ok()?);
        let reset = header("reset").and_then(|reset| match reset.parse::<Timestamp>() {
            Ok(moment) => Some(moment.duration_since(now())),
            Err(_) => reset.parse::<SignedDuration>().ok(),
        });
        let to_full = reset.map_or(WINDOW_SECONDS * (1.0 - remaining / limit), |left| left.as_secs_f64());
        let share_of_that = (limit / 2.0 - remaining) / (limit - remaining);
        Duration::try_from_secs_f64(to_full.min(WINDOW_SECONDS) * share_of_that)
            .ok()
            .filter(|_| remaining < limit / 2.0)
    };
    let names = headers.keys().map(|name| name.as_str()).filter(|name| name.contains("-ratelimit-"));
    names.filter_map(wait_for).max()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_waits_only_for_a_bucket_that_is_over_half_used() {
        let wait = |remaining: &str| {
            let mut headers = HeaderMap::new();
            headers.insert("anthropic-ratelimit-input-tokens-limit", "1000".parse().unwrap());
            headers.insert("anthropic-ratelimit-input-tokens-remaining", remaining.parse().unwrap());
            headers.insert("anthropic-ratelimit-input-tokens-reset", "1970-01-01T00:00:48Z".parse().unwrap());
            time_until_half_free(&headers, || Timestamp::UNIX_EPOCH)
        };
        assert_eq!([wait("900"), wait("500"), wait("200")], [None, None, Some(Duration::from_secs(18))]);
    }

    #[test]
    fn a_reset_may_be_a_duration() {
        let mut headers = HeaderMap::new();
        headers.insert("x-ratelimit-limit-tokens", "1000".parse().unwrap());
        headers.insert("x-ratelimit-remaining-tokens", "200".parse().unwrap());
        headers.insert("x-ratelimit-reset-tokens", "0m48s".parse().unwrap());
        assert_eq!(time_until_half_free(&headers, || Timestamp::UNIX_EPOCH), Some(Duration::from_secs(18)));
    }
}
