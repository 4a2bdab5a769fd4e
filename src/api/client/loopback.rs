//! A wiremock server on this machine, with one responder for every request.

use std::net::{Ipv4Addr, TcpListener};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak};

use futures_util::FutureExt;
use futures_util::future::join;
use tokio::task::unconstrained;
use wiremock::{Mock, MockServer, Request, Respond, ResponseTemplate};

use super::{Client, Endpoint};
use crate::api::{ApiError, Message, stream};
use crate::util::problem::{Problem, Result};

const MOST_HELD_BYTES: usize = 4 << 20;
/// About what a kept request takes besides its body.
const REQUEST_OVERHEAD: usize = 8 << 10;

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
        Self(ResponseTemplate::new(error.usual_status()).set_body_raw(error.to_body(), "application/json"))
    }
}

/// A running server, which stops when dropped.
pub struct Loopback(Arc<MockServer>);

type Handler = Arc<dyn Fn(&str, &[u8]) -> Reply + Send + Sync>;

/// A mock keeps a copy of every request that it matches, even with recording off, and only a reset frees them.
/// So this one has itself replaced once it holds enough.
struct Responder {
    respond: Handler,
    server: Weak<MockServer>,
    held_bytes: AtomicUsize,
}

impl Responder {
    fn mock(respond: Handler, server: &Arc<MockServer>) -> Mock {
        let responder = Self { respond, server: Arc::downgrade(server), held_bytes: AtomicUsize::new(0) };
        Mock::given(wiremock::matchers::any()).respond_with(responder)
    }

    fn replace(&self, server: Arc<MockServer>) {
        let successor = Self::mock(self.respond.clone(), &server);
        let mut swap = Box::pin(unconstrained(async move { join(server.reset(), server.register(successor)).await }));
        // A responder runs under the server's lock, whose queue is fair. Polling now puts both steps in that queue
        // side by side, so that no request can come between them and find no mock.
        if swap.as_mut().now_or_never().is_none() {
            tokio::spawn(swap);
        }
    }
}

impl Respond for Responder {
    fn respond(&self, request: &Request) -> ResponseTemplate {
        let size = request.body.len() + REQUEST_OVERHEAD;
        let before = self.held_bytes.fetch_add(size, Ordering::Relaxed);
        if let Some(server) =
            (before..before + size).contains(&MOST_HELD_BYTES).then(|| self.server.upgrade()).flatten()
        {
            self.replace(server);
        }
        (self.respond)(request.url.path(), &request.body).0
    }
}

impl Loopback {
    /// Serves on this port, or on a free one if it is 0. The responder gets each request's path and body.
    pub async fn start(port: u16, respond: impl Fn(&str, &[u8]) -> Reply + Send + Sync + 'static) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .map_err(|error| Problem::new(format!("cannot listen on port {port}: {error}")))?;
        let server = Arc::new(MockServer::builder().listener(listener).disable_request_recording().start().await);
        server.register(Responder::mock(Arc::new(respond), &server)).await;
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

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn no_request_is_lost_while_the_mock_is_replaced() {
        let message: Message =
            serde_json::from_str(r#"{"content":[],"usage":{"input_tokens":1,"output_tokens":1}}"#).unwrap();
        let server = Loopback::start(0, move |_, _| Reply::message(&message, true)).await.unwrap();
        let client = server.client().unwrap();
        let route = client.route("", "model", &[]);
        let sender = |_| async {
            for _ in 0..40 {
                client.send(&route, vec![b' '; MOST_HELD_BYTES / 8].into()).await.map(drop).unwrap();
            }
        };
        futures_util::future::join_all((0..16).map(sender)).await;
    }
}
