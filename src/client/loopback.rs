//! A wiremock server on this machine, with one responder for every request.

use std::net::{Ipv4Addr, TcpListener};

use wiremock::{Mock, MockServer, Request, ResponseTemplate};

use super::{Client, Endpoint};
use crate::problem::{Problem, Result};
use crate::wire::{ApiError, Message, stream};

/// What a responder answers with.
pub struct Reply(ResponseTemplate);

impl Reply {
    pub fn json(body: Vec<u8>) -> Self {
        Self(ResponseTemplate::new(200).set_body_raw(body, "application/json"))
    }

    pub fn message(message: &Message, streamed: bool) -> Self {
        match streamed {
            true => Self(ResponseTemplate::new(200).set_body_raw(stream::unfold(message), "text/event-stream")),
            false => Self::json(message.to_body()),
        }
    }

    pub fn error(error: &ApiError) -> Self {
        let status = match error.kind.as_str() {
            "not_found_error" => 404,
            "request_too_large" => 413,
            _ => 400,
        };
        Self(ResponseTemplate::new(status).set_body_raw(error.to_body(), "application/json"))
    }
}

/// A running server, which stops when dropped.
pub struct Loopback(MockServer);

impl Loopback {
    /// Serves on this port, or on a free one if it is 0. The responder gets each request's path and body.
    pub async fn start(port: u16, respond: impl Fn(&str, &[u8]) -> Reply + Send + Sync + 'static) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .map_err(|error| Problem::new(format!("cannot listen on port {port}: {error}")))?;
        let server = MockServer::builder().listener(listener).disable_request_recording().start().await;
        let responder = move |request: &Request| respond(request.url.path(), &request.body).0;
        Mock::given(wiremock::matchers::any()).respond_with(responder).mount(&server).await;
        Ok(Self(server))
    }

    pub fn url(&self) -> String {
        self.0.uri()
    }

    /// A client for this server. It holds no credential.
    pub fn client(&self) -> Result<Client> {
        Client::new(Endpoint::keyless(&self.url())?)
    }

    /// The path prefix that carries a trial's number.
    pub fn prefix(trial: usize) -> String {
        format!("/trial/{trial}")
    }

    /// The trial's number in a path, if it has that prefix.
    pub fn trial_in(path: &str) -> Option<usize> {
        path.strip_prefix("/trial/")?.split('/').next()?.parse().ok()
    }
}
