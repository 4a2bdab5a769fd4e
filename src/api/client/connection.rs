//! Sends one request at a time to an endpoint, and learns its rate limits and secrets from the responses.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard};
use std::time::Instant;

use reqwest::header::{CONTENT_TYPE, HeaderValue};
use reqwest::{Method, RequestBuilder, StatusCode, Url};

use super::endpoint::{self, Endpoint};
use super::failure::Failure;
use super::http::http_client;
use super::pace;
use super::receive::{Body, LARGEST_RESPONSE, Received, within};
use crate::privacy::secrets::Secrets;
use crate::util::files::{MIB, clip};
use crate::util::problem::Result;

/// A connection to one endpoint, shared by all trials.
pub struct Client {
    http: reqwest::Client,
    pub(super) endpoint: Endpoint,
    pace: pace::Pace,
    /// The endpoint's secrets, and the organisation id and cookies that responses have shown.
    secrets: Mutex<Secrets>,
    /// Whether the API has accepted any request yet.
    has_succeeded: AtomicBool,
}

/// Where one trial's requests go.
#[derive(Clone, Debug)]
pub struct Route {
    url: Url,
    model: String,
    betas: Option<HeaderValue>,
}

impl Client {
    pub fn new(endpoint: Endpoint) -> Result<Self> {
        let secrets = Mutex::new(endpoint.secrets.clone());
        let http = http_client(endpoint.base.as_str())?;
        Ok(Self { http, endpoint, pace: pace::Pace::default(), secrets, has_succeeded: AtomicBool::new(false) })
    }

    pub fn secrets(&self) -> MutexGuard<'_, Secrets> {
        self.secrets.lock().expect("no holder panics")
    }

    /// A route to the Messages endpoint under `prefix`, which is empty for the real API.
    pub fn route(&self, prefix: &str, model: &str, betas: &[&str]) -> Route {
        Route {
            url: self.endpoint.url(&format!("{prefix}/v1/messages")),
            model: model.to_owned(),
            betas: self.endpoint.betas(betas),
        }
    }

    /// Waits until at least half of the model's rate limit is free.
    pub async fn wait_for_room(&self, route: &Route) {
        self.pace.wait(&route.model).await;
    }

    /// Makes one attempt at a request.
    pub async fn send(&self, route: &Route, body: Vec<u8>) -> Result<Received, Failure> {
        let request = self.request(Method::POST, route.url.clone(), route.betas.clone());
        let request = request.header(CONTENT_TYPE, HeaderValue::from_static("application/json")).body(body);
        let started = Instant::now();
        self.exchange(request, &route.model, LARGEST_RESPONSE, |body| body.message(started)).await
    }

    pub(super) fn request(&self, method: Method, url: Url, betas: Option<HeaderValue>) -> RequestBuilder {
        let mut headers = self.endpoint.headers.clone();
        headers.extend(betas.map(|betas| (endpoint::BETA, betas)));
        self.http.request(method, url).headers(headers)
    }

    /// Sends a request, and reads its response if that is a success. A failure holds no secret.
    pub(super) async fn exchange<T, F: Future<Output = Result<T, Failure>>>(
        &self,
        request: RequestBuilder,
        model: &str,
        limit: u64,
        read: impl FnOnce(Body) -> F,
    ) -> Result<T, Failure> {
        let stall = self.endpoint.stall;
        let response = within(stall, request.send()).await.map_err(|failure| self.for_user(failure, None))?;
        let (status, headers) = (response.status(), response.headers());
        self.pace.observe(model, headers);
        for name in ["anthropic-organization-id", "set-cookie"] {
            for value in headers.get_all(name).iter().filter_map(|value| value.to_str().ok()) {
                self.secrets().add_header(name, value);
            }
        }
        let request_id = ["request-id", "x-request-id"].iter().find_map(|name| headers.get(*name)).cloned();
        let outcome = if status.is_success() {
            self.has_succeeded.store(true, Ordering::Relaxed);
            read(Body { response, stall, limit }).await
        } else {
            let headers = headers.clone();
            let body = Body { response, stall, limit: MIB }.bytes().await.unwrap_or_default();
            let mut failure = Failure::of_status(status, &headers, &body);
            // The API has no code for this error, but it meets the very first request.
            if status == StatusCode::BAD_REQUEST && !self.has_succeeded.load(Ordering::Relaxed) {
                failure.help = failure.help.or(self.endpoint.workspace_help());
            }
            Err(failure)
        };
        outcome.map_err(|failure| self.for_user(failure, request_id.as_ref().and_then(|id| id.to_str().ok())))
    }

    /// Shortens a failure's text, takes secrets out of it, and adds the id that the provider's support asks for.
    fn for_user(&self, mut failure: Failure, request_id: Option<&str>) -> Failure {
        let secrets = self.secrets();
        failure.reason = clip(&secrets.scrub_error(&failure.reason), 450);
        if let Some(id) = request_id.or(failure.error.as_ref().and_then(|error| error.request_id.as_deref())) {
            failure.reason += &format!(" (request id {})", clip(&secrets.scrub(id), 80));
        }
        if let Some(error) = &mut failure.error {
            error.message = clip(secrets.scrub_error(&error.message).trim(), 400);
        }
        failure
    }
}
