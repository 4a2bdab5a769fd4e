//! Sends each request to its provider, and learns rate limits and secrets from the responses.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use bytes::Bytes;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Method, Request, Url};
use serde_json::Value;

use super::endpoint::{Demand, Endpoint};
use super::failure::{Failure, Remedy};
use super::pace::Pace;
use super::receive::{Body, LARGEST_RESPONSE, Received, within};
use crate::api::http::http_client;
use crate::api::providers::{Abilities, Host, Provider};
use crate::privacy::secrets::Secrets;
use crate::util::files::{MIB, clip};
use crate::util::json;
use crate::util::problem::Result;

/// Response headers whose values identify the user's account.
const ACCOUNT_HEADERS: [&str; 4] = ["anthropic-organization-id", "openai-organization", "openai-project", "set-cookie"];

/// The connections of one run, shared by all its trials.
pub struct Client {
    connections: Vec<Connection>,
    demands: Vec<Demand>,
    stall: Duration,
    pace: Pace,
    /// Every host's secrets, and the account ids and cookies that responses have shown.
    secrets: Mutex<Secrets>,
}

pub(super) struct Connection {
    provider: Provider,
    pub host: Host,
    pub http: reqwest::Client,
    /// Whether the host has accepted any request yet.
    has_succeeded: AtomicBool,
}

/// Where one trial's requests go.
#[derive(Clone, Debug)]
pub struct Route {
    url: Url,
    headers: HeaderMap,
    model: String,
    abilities: Abilities,
}

impl Route {
    /// The route for another client's request. Its API version decides which fields that request may have.
    pub fn on_behalf_of(mut self, headers: &HeaderMap) -> Self {
        if let Some((ours, its)) = self.headers.get_mut("anthropic-version").zip(headers.get("anthropic-version")) {
            *ours = its.clone();
        }
        self
    }
}

impl Client {
    pub fn new(endpoint: Endpoint) -> Result<Self> {
        let (mut connections, mut secrets) = (Vec::new(), Secrets::default());
        for (provider, host) in endpoint.hosts {
            let Ok(host) = host else { continue };
            secrets.extend(&host.secrets);
            let http = http_client(host.base.as_str())?;
            connections.push(Connection { provider, host, http, has_succeeded: AtomicBool::new(false) });
        }
        let Endpoint { demands, stall, .. } = endpoint;
        Ok(Self { connections, demands, stall, pace: Pace::default(), secrets: Mutex::new(secrets) })
    }

    pub fn secrets(&self) -> MutexGuard<'_, Secrets> {
        self.secrets.lock().expect("no holder panics")
    }

    pub(super) fn connection(&self, provider: Provider) -> &Connection {
        let found = self.connections.iter().find(|connection| connection.provider == provider);
        found.expect("`Endpoint::serving` has checked the provider of every arm")
    }

    /// A route to a model's provider. `prefix` goes before the path, and is empty for a real API.
    pub fn route(&self, prefix: &str, model: &str, betas: &[&str]) -> Route {
        let demand = self.demands.iter().find(|demand| demand.model == model);
        let abilities = demand.map(|arm| arm.abilities.clone()).unwrap_or_default();
        let host = &self.connection(abilities.provider).host;
        let mut headers = host.headers.clone();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        host.protocol.add_betas(&mut headers, betas);
        let url = host.url(&format!("{prefix}{}", host.protocol.path(model)));
        Route { url, headers, model: model.to_owned(), abilities }
    }

    /// Waits until at least half of the model's rate limit is free.
    pub async fn wait_for_room(&self, route: &Route) {
        self.pace.wait(&route.model).await;
    }

    /// Makes one attempt at a Messages request.
    pub async fn send(&self, route: &Route, body: Bytes) -> Result<Received, Failure> {
        let connection = self.connection(route.abilities.provider);
        let protocol = &*connection.host.protocol;
        let body = protocol
            .body(body, &route.abilities)
            .map_err(|error| Failure::free(format!("the request cannot be sent: {error}"), Remedy::StopStarting))?;
        let mut request = Request::new(Method::POST, route.url.clone());
        (*request.headers_mut(), *request.body_mut()) = (route.headers.clone(), Some(body.into()));
        let started = Instant::now();
        let read = |body: Body| body.message(protocol, started);
        let mut outcome = self.exchange(connection, request, &route.model, LARGEST_RESPONSE, read).await;
        let message = match &mut outcome {
            Ok(received) => Some(&mut received.message),
            Err(failure) => failure.reported.as_deref_mut(),
        };
        if let (Some(message), Some(region)) = (message, protocol.region(&route.model)) {
            message.usage.region = Some(region);
        }
        outcome
    }

    /// Sends a request, and reads its response if that is a success. A failure holds no secret.
    pub(super) async fn exchange<T, F: Future<Output = Result<T, Failure>>>(
        &self,
        connection: &Connection,
        request: Request,
        model: &str,
        limit: u64,
        read: impl FnOnce(Body) -> F,
    ) -> Result<T, Failure> {
        let stall = self.stall;
        let response =
            within(stall, connection.http.execute(request)).await.map_err(|failure| self.for_user(failure, None))?;
        let (status, headers) = (response.status(), response.headers());
        self.pace.observe(model, headers);
        for name in ACCOUNT_HEADERS {
            for value in headers.get_all(name).iter().filter_map(|value| value.to_str().ok()) {
                self.secrets().add_header(name, value);
            }
        }
        let request_id = ["request-id", "x-request-id", "x-amzn-requestid"].iter().find_map(|name| headers.get(*name));
        let mut request_id = request_id.and_then(|id| id.to_str().ok()).map(str::to_owned);
        let outcome = if status.is_success() {
            connection.has_succeeded.store(true, Ordering::Relaxed);
            read(Body { response, stall, limit }).await
        } else {
            let headers = headers.clone();
            let body = Body { response, stall, limit: MIB }.bytes().await.unwrap_or_default();
            let fields: Value = json::parse(&body).unwrap_or_default();
            request_id = request_id.or(fields["request_id"].as_str().map(str::to_owned));
            let mut failure = Failure::of_status(status, &headers, connection.host.protocol.error(&body));
            if let Some((after, help)) = connection.host.first_refusal_help
                && status == after
                && !connection.has_succeeded.load(Ordering::Relaxed)
            {
                failure.help.get_or_insert(help);
            }
            Err(failure)
        };
        outcome.map_err(|failure| self.for_user(failure, request_id.as_deref()))
    }

    /// Shortens a failure's text, takes secrets out of it, and adds the id that the provider's support asks for.
    fn for_user(&self, mut failure: Failure, request_id: Option<&str>) -> Failure {
        let secrets = self.secrets();
        failure.reason = clip(&secrets.scrub_error(&failure.reason), 450);
        if let Some(id) = request_id {
            failure.reason += &format!(" (request id {})", clip(&secrets.scrub(id), 80));
        }
        if let Some(error) = &mut failure.error {
            error.message = clip(secrets.scrub_error(&error.message).trim(), 400);
        }
        failure
    }
}
