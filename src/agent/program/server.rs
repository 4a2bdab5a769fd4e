//! The HTTP server that one program takes for the API. It listens on loopback, and stops when dropped.

use std::convert::Infallible;
use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper::header::CONTENT_TYPE;
use hyper::{HeaderMap, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use ring::rand::{SecureRandom, SystemRandom};
use tokio::net::TcpListener;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::Instant;
use xxhash_rust::xxh3::xxh3_128;

use crate::api::{ApiError, Message, stream};
use crate::util::problem::{Problem, Result};

/// A program's copy of a history holds the results of calls from code twice over at most.
const LARGEST_BODY: usize = 64 << 20;

pub struct Server {
    /// The base URL, which ends in the token.
    pub url: String,
    /// What a request must carry, in its path or as its key. No other trial or process knows it.
    pub token: String,
    requests: mpsc::UnboundedReceiver<Incoming>,
    shared: Arc<Shared>,
    _accepting: JoinSet<()>,
}

/// A request that waits for its reply.
pub struct Incoming {
    pub path: String,
    pub headers: HeaderMap,
    pub body: Bytes,
    pub responder: Responder,
}

pub struct Responder {
    reply: watch::Sender<Option<Reply>>,
    shared: Arc<Shared>,
}

#[derive(Clone)]
struct Reply {
    status: StatusCode,
    content_type: &'static str,
    body: Bytes,
}

struct Shared {
    token: String,
    requests: mpsc::UnboundedSender<Incoming>,
    state: Mutex<State>,
}

struct State {
    /// The replies that no client has taken yet, each with a digest of its request.
    untaken: Vec<(u128, watch::Sender<Option<Reply>>)>,
    unanswered: usize,
    last_reply: Instant,
}

impl Server {
    pub async fn start() -> Result<Self> {
        let failed = |error: std::io::Error| Problem::new(format!("the relay cannot listen on loopback: {error}"));
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.map_err(failed)?;
        let address = listener.local_addr().map_err(failed)?;
        let mut random = [0; 16];
        SystemRandom::new().fill(&mut random).map_err(|_| Problem::new("the system gave no random bytes"))?;
        let token = format!("callcost-{:032x}", u128::from_le_bytes(random));
        let (sender, requests) = mpsc::unbounded_channel();
        let state = Mutex::new(State { untaken: Vec::new(), unanswered: 0, last_reply: Instant::now() });
        let shared = Arc::new(Shared { token: token.clone(), requests: sender, state });
        let mut accepting = JoinSet::new();
        accepting.spawn(accept(listener, shared.clone()));
        Ok(Self { url: format!("http://{address}/{token}"), token, requests, shared, _accepting: accepting })
    }

    /// The next request; `None` once the program has gone this long with none open.
    pub async fn next(&mut self, patience: Duration) -> Option<Incoming> {
        loop {
            let (unanswered, last_reply) = {
                let state = self.shared.state();
                (state.unanswered, state.last_reply)
            };
            let deadline = if unanswered > 0 { Instant::now() } else { last_reply } + patience;
            if let Ok(incoming) = tokio::time::timeout_at(deadline, self.requests.recv()).await {
                return incoming;
            }
            if unanswered == 0 {
                return None;
            }
        }
    }
}

async fn accept(listener: TcpListener, shared: Arc<Shared>) {
    let mut connections = JoinSet::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // Most likely the process is out of files for the moment.
            tokio::time::sleep(Duration::from_millis(50)).await;
            continue;
        };
        stream.set_nodelay(true).ok();
        let shared = shared.clone();
        let service = hyper::service::service_fn(move |request| {
            let shared = shared.clone();
            async move { Ok::<_, Infallible>(shared.serve(request).await.into_response()) }
        });
        connections.spawn(hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(stream), service));
        while connections.try_join_next().is_some() {}
    }
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no holder panics")
    }

    async fn serve(self: Arc<Self>, request: Request<hyper::body::Incoming>) -> Reply {
        let (head, body) = request.into_parts();
        let under_token = head.uri.path().strip_prefix('/').and_then(|path| path.strip_prefix(&self.token));
        if under_token.is_none() && head.headers.get("x-api-key").is_none_or(|key| *key != *self.token) {
            let error = ApiError::new("authentication_error", "this relay serves only the trial that started it");
            return Reply::error(StatusCode::UNAUTHORIZED, &error);
        }
        let path = under_token.unwrap_or(head.uri.path()).to_owned();
        let Ok(body) = Limited::new(body, LARGEST_BODY).collect().await else {
            let error = ApiError::new("request_too_large", "the request is cut short, or larger than the API allows");
            return Reply::error(StatusCode::PAYLOAD_TOO_LARGE, &error);
        };
        let (sender, mut receiver) = self.submit(path, head.headers, body.to_bytes());
        let reply = receiver.wait_for(Option::is_some).await.ok().and_then(|reply| reply.clone());
        self.state().untaken.retain(|(_, untaken)| !untaken.same_channel(&sender));
        reply.expect("the sender is held here")
    }

    /// A client that gave up waiting and asks again gets the reply to its first try, so nothing is paid for twice.
    fn submit(
        self: &Arc<Self>,
        path: String,
        headers: HeaderMap,
        body: Bytes,
    ) -> (watch::Sender<Option<Reply>>, watch::Receiver<Option<Reply>>) {
        let digest = xxh3_128(&body);
        let mut state = self.state();
        if let Some((_, first_try)) = state.untaken.iter().find(|(of, reply)| *of == digest && reply.is_closed()) {
            return (first_try.clone(), first_try.subscribe());
        }
        let (sender, receiver) = watch::channel(None);
        state.untaken.push((digest, sender.clone()));
        state.unanswered += 1;
        drop(state);
        let responder = Responder { reply: sender.clone(), shared: self.clone() };
        self.requests.send(Incoming { path, headers, body, responder }).ok();
        (sender, receiver)
    }
}

impl Responder {
    pub fn message(&self, message: &Message, streamed: bool) {
        if !streamed {
            return self.json(message.to_body());
        }
        let body = stream::unfold(message).into();
        self.send(Reply { status: StatusCode::OK, content_type: "text/event-stream", body });
    }

    pub fn json(&self, body: Vec<u8>) {
        self.send(Reply { status: StatusCode::OK, content_type: "application/json", body: body.into() });
    }

    pub fn error(&self, status: StatusCode, error: &ApiError) {
        self.send(Reply::error(status, error));
    }

    fn send(&self, reply: Reply) {
        if self.reply.send_replace(Some(reply)).is_none() {
            let mut state = self.shared.state();
            state.unanswered -= 1;
            state.last_reply = Instant::now();
        }
    }
}

impl Reply {
    fn error(status: StatusCode, error: &ApiError) -> Self {
        Self { status, content_type: "application/json", body: error.to_body().into() }
    }

    fn into_response(self) -> Response<Full<Bytes>> {
        let response = Response::builder().status(self.status).header(CONTENT_TYPE, self.content_type);
        response.body(Full::new(self.body)).expect("the header is valid")
    }
}
