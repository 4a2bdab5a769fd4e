//! A program that is running against its server. What needs no model is answered here.

mod process;
pub mod request;
mod server;
pub mod tools;

use std::process::ExitStatus;
use std::time::{Duration, Instant};

use hyper::{HeaderMap, StatusCode};
use serde_json::json;

use self::process::Process;
use self::request::{Reader, Request};
use self::server::{Incoming, Responder, Server};
use crate::api::{ApiError, Block, Message, Usage};
use crate::cost::catalog::PriceBook;
use crate::cost::tokens;
use crate::privacy::secrets::Secrets;
use crate::scenario::{Agent, Invocation};
use crate::util::files::clip;
use crate::util::problem::{Problem, Result};

/// How many requests with no tools are answered while waiting for one that has some.
const MOST_PLAIN_REQUESTS: usize = 20;
/// Where OpenAI's SDKs ask for a reply.
const OPENAI_PATHS: [&str; 2] = ["/v1/chat/completions", "/v1/responses"];

/// Dropping it leaves no process and no open port behind.
pub struct Running<'a> {
    // The program goes first, so that it never sees its server fail.
    process: Process,
    server: Server,
    secrets: Secrets,
    pub reader: Reader,
    book: &'a PriceBook,
    timeout: Duration,
    /// The last path that it asked for and the relay does not serve.
    unserved: Option<String>,
}

/// A request for a message, which waits for its reply.
pub struct Asked {
    pub request: Request,
    pub headers: HeaderMap,
    pub at: Instant,
    pub responder: Responder,
}

/// How a program stopped asking.
#[derive(Clone, Copy)]
pub enum End {
    Exited(Option<ExitStatus>),
    Hung(Duration),
}

/// What a program left.
pub struct Stopped {
    pub stdout: String,
    pub stderr: String,
    pub unserved: Option<String>,
}

impl<'a> Running<'a> {
    pub async fn start(
        agent: &Agent,
        invocation: &Invocation,
        book: &'a PriceBook,
        catches_openai: bool,
    ) -> Result<Self> {
        let server = Server::start().await?;
        let mut secrets = Secrets::from_env();
        let process = Process::start(agent, invocation, &server, catches_openai, &mut secrets)?;
        Ok(Self {
            process,
            server,
            secrets,
            reader: Reader::new(agent.may_offer_scripts),
            book,
            timeout: agent.timeout,
            unserved: None,
        })
    }

    /// Waits for its next request for a message. Giving up the wait loses nothing.
    pub async fn next(&mut self) -> std::result::Result<Asked, End> {
        loop {
            let incoming = tokio::select! {
                status = self.process.wait() => return Err(End::Exited(status)),
                incoming = self.server.next(self.timeout) => incoming.ok_or(End::Hung(self.timeout))?,
            };
            if let Some(asked) = self.receive(incoming) {
                return Ok(asked);
            }
        }
    }

    /// The program's next request with tools, unanswered. `first` gets the first request without any.
    pub async fn until_tools(&mut self, first: &mut Option<Request>) -> std::result::Result<Asked, End> {
        for _ in 0..MOST_PLAIN_REQUESTS {
            let asked = self.next().await?;
            if asked.request.has_tools() {
                return Ok(asked);
            }
            asked.reply_ok();
            first.get_or_insert(asked.request);
        }
        Err(End::Exited(None))
    }

    fn receive(&mut self, Incoming { path, headers, body, responder }: Incoming) -> Option<Asked> {
        let at = Instant::now();
        // Some clients take the base URL to include `/v1`.
        let error = match path.trim_matches('/').trim_start_matches("v1/") {
            "messages" => match self.reader.read(&body) {
                Ok(request) if request.settings.other.get("thread").is_none_or(|thread| thread.is_null()) => {
                    return Some(Asked { request, headers, at, responder });
                }
                // The client then sends whole histories, which are billed alike.
                Ok(_) => ApiError {
                    details: Some(json!({ "error_code": "thread_unsupported_request", "unsupported": ["thread"] })),
                    ..ApiError::invalid("callcost's relay holds no threads")
                },
                Err(error) => ApiError::invalid(format!("the request is not valid: {error}")),
            },
            "messages/count_tokens" => match serde_json::from_slice(&body) {
                Ok(request) => {
                    let count = json!({ "input_tokens": tokens::request(self.book, &request) });
                    responder.json(count.to_string().into_bytes());
                    return None;
                }
                Err(error) => ApiError::invalid(format!("the request is not valid: {error}")),
            },
            other => {
                let error = ApiError::new("not_found_error", "callcost's relay serves only the Messages API");
                responder.error(StatusCode::NOT_FOUND, &error);
                self.unserved = Some(format!("/v1/{}", clip(other, 80)));
                return None;
            }
        };
        responder.error(StatusCode::BAD_REQUEST, &error);
        None
    }

    pub async fn stop(self) -> Stopped {
        let (stdout, stderr) = self.process.output().await;
        let clean = |text: String| self.secrets.scrub(&text.replace(&self.server.token, "TOKEN")).into_owned();
        Stopped { stdout: clean(stdout), stderr: clean(stderr), unserved: self.unserved }
    }
}

impl Asked {
    pub fn reply(&self, message: &Message) {
        self.responder.message(message, self.request.settings.stream == Some(true));
    }

    /// Replies with calls, or else with a text, that no model wrote.
    pub fn reply_with(&self, content: Vec<Block>) {
        let stop_reason = if content.iter().any(Block::is_client_call) { "tool_use" } else { "end_turn" };
        self.reply(&Message {
            // Some frameworks take two messages with one id for the same message.
            id: format!("msg_relay_{:016x}", fastrand::u64(..)),
            model: self.request.settings.model.clone(),
            content,
            stop_reason: Some(stop_reason.to_owned()),
            usage: Usage { input_tokens: Some(0), output_tokens: Some(0), ..Usage::default() },
            ..Message::default()
        });
    }

    /// Lets a program go on when there is no model to answer it.
    pub fn reply_ok(&self) {
        self.reply_with(vec![Block::of(&json!({ "type": "text", "text": "OK" }))]);
    }
}

impl End {
    pub fn is_success(self) -> bool {
        matches!(self, Self::Exited(Some(status)) if status.success())
    }

    /// As the rest of a sentence that starts with "the program".
    pub fn describe(self) -> String {
        match self {
            Self::Exited(status) => match status.and_then(|status| status.code()) {
                Some(code) => format!("exited with code {code}"),
                None => "was ended by a signal".to_owned(),
            },
            Self::Hung(timeout) => format!("was stopped after {timeout:?} of silence (agent.timeout)"),
        }
    }
}

impl Stopped {
    /// Why a program that has sent no request for a message cannot be measured.
    pub fn sent_nothing(&self, end: End) -> Problem {
        let (mut message, help) = match self.unserved.as_deref() {
            Some(path) if OPENAI_PATHS.contains(&path) => (
                format!("the program asked for {path} of OpenAI's API, and the relay serves only the Messages API"),
                "describe its tools and tasks in a scenario instead, or count its logs with `callcost tally`",
            ),
            Some(path) => (
                format!("the program asked for {path} and {}; the relay serves only the Messages API", end.describe()),
                "have the program skip that request while it is measured",
            ),
            None => (
                format!("the program {} and sent no request to the relay", end.describe()),
                "check that the command works by itself, and has {{ prompt }} where the program takes its task. It must \
             take the API's address from ANTHROPIC_BASE_URL. If it has an address and a key of its own, it may \
             have called the real API and run its real writes",
            ),
        };
        let last_words = self.last_words();
        if !last_words.is_empty() {
            message += &format!(". It printed:\n{last_words}");
        }
        Problem::new(message).help(help)
    }

    /// The last lines that it printed, which most likely say what went wrong.
    pub fn last_words(&self) -> String {
        let printed = if self.stderr.trim().is_empty() { &self.stdout } else { &self.stderr };
        let lines: Vec<&str> = printed.lines().filter(|line| !line.trim().is_empty()).collect();
        lines[lines.len().saturating_sub(12)..].iter().map(|line| clip(line, 200)).collect::<Vec<_>>().join("\n")
    }
}
