//! HTTP to the Messages API, or to a loopback server that plays it.

mod endpoint;
mod failure;
mod files;
mod loopback;
mod pace;

use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use reqwest::header::{CONTENT_TYPE, HeaderValue};
use reqwest::{Method, RequestBuilder, Response, Url};

pub use endpoint::{Endpoint, is_loopback};
pub use failure::{Failure, MOST_RETRIES, Remedy};
pub use loopback::{Loopback, Reply};

use crate::api::Message;
use crate::api::stream::{EventSplitter, Fold};
use crate::privacy::secrets::Secrets;
use crate::util::files::MIB;
use crate::util::problem::{Problem, Result};

/// Far above the largest response that 128,000 output tokens and their tool results make.
const LARGEST_RESPONSE: u64 = 256 * MIB;

/// An HTTP client for this URL that follows no redirect.
pub fn http_client(url: &str) -> Result<reqwest::Client> {
    let unusable = |error: &dyn std::fmt::Display| Problem::new(format!("the URL cannot be used: {error}"));
    let url = Url::parse(url).map_err(|error| unusable(&error))?;
    // It fails only if a provider is installed already, which is as good.
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but aws-lc adds a long C build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let mut builder =
        reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).connect_timeout(Duration::from_secs(5));
    if url.scheme() == "http" {
        // Reading the system's certificates takes longer than a whole trial.
        builder = builder.tls_certs_only([]);
    }
    if is_loopback(&url) {
        builder = builder.no_proxy();
    }
    builder.build().map_err(|error| unusable(&error))
}

/// A connection to one endpoint, shared by all trials.
pub struct Client {
    http: reqwest::Client,
    endpoint: Endpoint,
    pace: pace::Pace,
    /// The endpoint's secrets, and the organisation id and cookies that responses have shown.
    secrets: Mutex<Secrets>,
}

/// Where one trial's requests go.
#[derive(Clone, Debug)]
pub struct Route {
    url: Url,
    model: String,
    betas: Option<HeaderValue>,
}

/// A whole message, and when it came.
pub struct Received {
    pub message: Message,
    pub started: Instant,
    pub first_token: Duration,
    pub duration: Duration,
}

impl Client {
    pub fn new(endpoint: Endpoint) -> Result<Self> {
        let secrets = Mutex::new(endpoint.secrets.clone());
        Ok(Self { http: http_client(endpoint.base.as_str())?, endpoint, pace: pace::Pace::default(), secrets })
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
        let mut response = self.open(request, &route.model).await?;
        let streamed =
            response.headers().get(CONTENT_TYPE).is_none_or(|kind| !kind.as_bytes().starts_with(b"application/json"));
        if !streamed {
            // Some gateways answer a streamed request with the whole message.
            let body = self.read(response, LARGEST_RESPONSE).await?;
            let message =
                serde_json::from_slice(&body).map_err(|error| Failure::of_stream(error.into(), &self.secrets()))?;
            return Ok(Received { message, started, first_token: started.elapsed(), duration: started.elapsed() });
        }
        let (mut splitter, mut fold) = (EventSplitter::default(), Fold::default());
        let (mut first_token, mut size) = (None, 0);
        let broken = |error| Failure::of_stream(error, &self.secrets());
        loop {
            let chunk = match self.chunk(&mut response, &mut size, LARGEST_RESPONSE).await {
                Ok(Some(chunk)) => chunk,
                // A connection that breaks after the last event has still delivered what was paid for.
                Err(failure) if !fold.is_whole() => return Err(failure),
                _ => break,
            };
            splitter.feed(&chunk, |data| fold.event(data)).map_err(broken)?;
            first_token = first_token.or_else(|| fold.has_content().then(|| started.elapsed()));
            if fold.is_whole() {
                break;
            }
        }
        let duration = started.elapsed();
        if fold.is_whole() {
            // Reading to the end frees the connection, but a server that lingers is not waited for.
            let _ = tokio::time::timeout(Duration::from_millis(100), response.chunk()).await;
        } else {
            splitter.finish(|data| fold.event(data)).map_err(broken)?;
        }
        Ok(Received {
            message: fold.finish().map_err(broken)?,
            started,
            first_token: first_token.unwrap_or(duration),
            duration,
        })
    }

    fn request(&self, method: Method, url: Url, betas: Option<HeaderValue>) -> RequestBuilder {
        let mut headers = self.endpoint.headers.clone();
        headers.extend(betas.map(|betas| (endpoint::BETA, betas)));
        self.http.request(method, url).headers(headers)
    }

    /// Sends a request, and gives its response if that is a success.
    async fn open(&self, request: RequestBuilder, model: &str) -> Result<Response, Failure> {
        let sent = tokio::time::timeout(self.endpoint.stall, request.send()).await.map_err(|_| self.stalled())?;
        let response = sent.map_err(|error| Failure::of_transport(error, &self.secrets()))?;
        self.pace.observe(model, response.headers());
        for name in ["anthropic-organization-id", "set-cookie"] {
            let values = response.headers().get_all(name).iter().filter_map(|value| value.to_str().ok());
            values.for_each(|value| self.secrets().add_header(name, value));
        }
        if response.status().is_success() {
            return Ok(response);
        }
        let (status, headers) = (response.status(), response.headers().clone());
        let body = self.read(response, MIB).await.unwrap_or_default();
        Err(Failure::of_status(status, &headers, &body, &self.secrets()))
    }

    async fn read(&self, mut response: Response, limit: u64) -> Result<Vec<u8>, Failure> {
        let (mut body, mut size) = (Vec::new(), 0);
        while let Some(chunk) = self.chunk(&mut response, &mut size, limit).await? {
            body.extend_from_slice(&chunk);
        }
        Ok(body)
    }

    async fn chunk(
        &self,
        response: &mut Response,
        size: &mut u64,
        limit: u64,
    ) -> Result<Option<bytes::Bytes>, Failure> {
        let next = tokio::time::timeout(self.endpoint.stall, response.chunk()).await.map_err(|_| self.stalled())?;
        let chunk = next.map_err(|error| Failure::of_transport(error, &self.secrets()))?;
        *size += chunk.as_ref().map_or(0, |chunk| chunk.len() as u64);
        if *size > limit {
            let reason = format!("the response passed the limit of {} MiB", limit / MIB);
            return Err(Failure::abandoned(reason, Remedy::StopStarting));
        }
        Ok(chunk)
    }

    fn stalled(&self) -> Failure {
        Failure::abandoned(format!("the API sent nothing for {:?}", self.endpoint.stall), Remedy::Retry(None))
    }
}
