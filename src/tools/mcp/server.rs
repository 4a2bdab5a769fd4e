//! The connection to one MCP server, which is replaced when it breaks.

use std::collections::{HashMap, HashSet};
use std::error::Error;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use rmcp::model::{
    CallToolRequestParams, ClientCapabilities, ClientConfig, Implementation, PaginatedRequestParams, ProtocolVersion,
};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, RoleClient, RunningService, ServiceError, serve_client_with_lifecycle,
};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use serde_json::Value;
use tokio::sync::{Mutex, RwLock};
use tokio::time::timeout;

use super::content::{self, ListedTool};
use super::http::{Http, HttpError};
use super::stdio;
use super::transport::AnyTransport;
use crate::privacy::secrets::Secrets;
use crate::scenario::{Effect, McpTransport, Tool};
use crate::tools::environment::{ToolUrl, expand_all};
use crate::tools::limits::{MOST_OUTSIDE_CALLS, timed_out, within};
use crate::tools::process::{ProcessGroup, Program, withheld_key_help};
use crate::util::problem::{Problem, Result};

/// A first start through `npx` or `uvx` downloads the server.
const START_TIMEOUT: Duration = Duration::from_secs(60);
/// How long a server has to leave by itself.
const STOP_TIMEOUT: Duration = Duration::from_secs(1);
/// A message can hold the largest result twice, as text and as structured content, and escaped.
const LARGEST_MESSAGE: usize = 128 << 20;
const MOST_PAGES: usize = 1000;
const NOT_RESTARTED: &str = "the MCP server has stopped, and is not restarted because it has run a write";
const AUTHORISATION_HELP: &str = "give the server's entry a valid token, as in `headers: { Authorization: \"Bearer \
${MCP_TOKEN}\" }`. callcost opens no browser to sign in; for that, use `command: [npx, -y, mcp-remote, URL]`";

pub(super) enum Address {
    Stdio(Program),
    Http(reqwest::Client, ToolUrl),
}

impl Address {
    pub fn new(transport: &McpTransport, folder: &Path, secrets: &mut Secrets) -> Result<Self> {
        Ok(match transport {
            McpTransport::Stdio { command, env } => {
                let mut program = Program::find(command, folder)?;
                program.env = expand_all(env, secrets)?;
                Self::Stdio(program)
            }
            McpTransport::Http { url, headers } => {
                let endpoint = ToolUrl::new(url, headers, secrets)?;
                Self::Http(endpoint.client()?, endpoint)
            }
        })
    }

    /// Tries the handshake that most servers speak, and then the protocol that has none.
    async fn connect(&self, start_timeout: Duration) -> Result<Connection> {
        let attempts = async {
            let discover = ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] };
            match self.attempt(ClientLifecycleMode::Initialize).await {
                Err(first) => self.attempt(discover).await.map_err(|_| first),
                connected => connected,
            }
        };
        timeout(start_timeout, attempts).await.unwrap_or_else(|_| Err(Problem::new(timed_out(start_timeout))))
    }

    async fn attempt(&self, lifecycle: ClientLifecycleMode) -> Result<Connection> {
        let mut client = ClientConfig::new(
            ClientCapabilities::default(),
            Implementation::new("callcost", env!("CARGO_PKG_VERSION")),
        );
        if lifecycle == ClientLifecycleMode::Initialize {
            client.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
        }
        let (transport, process) = match self {
            Self::Stdio(program) => {
                let (group, stdin, stdout) = program.spawn().map_err(Problem::new)?;
                let stdout = stdio::mended(stdout, LARGEST_MESSAGE);
                let transport = AsyncRwTransport::new_client(stdout, stdin).with_max_line_length(LARGEST_MESSAGE);
                (AnyTransport::Stdio(transport), Some(group))
            }
            Self::Http(http, endpoint) => {
                let headers = endpoint.headers.iter().map(|(name, value)| (name.clone(), value.clone())).collect();
                let config = StreamableHttpClientTransportConfig::with_uri(endpoint.url.as_str())
                    .custom_headers(headers)
                    .max_concurrent_requests(MOST_OUTSIDE_CALLS);
                let http = Http { client: http.clone(), largest_response: LARGEST_MESSAGE };
                (AnyTransport::Http(StreamableHttpClientTransport::with_client(http, config)), None)
            }
        };
        let mut problem = match serve_client_with_lifecycle(client, transport, lifecycle).await {
            Ok(service) => return Ok(Connection { service, process: process.map(Mutex::new), unanswered: 0.into() }),
            Err(error) => not_started(&error),
        };
        if let Some(mut group) = process {
            problem.message = format!("{}\n{}", problem.message, group.stderr().await).trim_end().to_owned();
            problem.help = withheld_key_help();
        }
        Err(problem)
    }
}

fn not_started(error: &ClientInitializeError) -> Problem {
    let ClientInitializeError::TransportError { error, .. } = error else { return Problem::new(error.to_string()) };
    match error.error.downcast_ref() {
        Some(HttpError::HttpStatus(refusal)) => {
            Problem::new(format!("it wants authorisation (HTTP {})", refusal.status)).help(AUTHORISATION_HELP)
        }
        _ => Problem::new(explain(error)),
    }
}

/// The innermost cause. rmcp's outer messages are mostly the names of its types.
fn explain(error: &(dyn Error + 'static)) -> String {
    match (error.downcast_ref(), error.source()) {
        (Some(HttpError::Client(cause)), _) => explain(cause),
        (_, Some(cause)) => explain(cause),
        (_, None) => error.to_string(),
    }
}

/// Dropping it kills the server's processes.
struct Connection {
    service: RunningService<RoleClient, ClientConfig>,
    process: Option<Mutex<ProcessGroup>>,
    /// The calls that are in flight, or that failed with it.
    unanswered: AtomicUsize,
}

impl Connection {
    /// Some servers end their list with an empty cursor, or by repeating the last page.
    async fn list_tools(&self) -> Result<Vec<rmcp::model::Tool>, String> {
        let (mut tools, mut names, mut cursors) = (Vec::new(), HashSet::new(), HashSet::new());
        let mut cursor = None;
        while cursors.len() < MOST_PAGES {
            let page = self.service.list_tools(Some(PaginatedRequestParams::default().with_cursor(cursor))).await;
            let page = page.map_err(|error| error.to_string())?;
            tools.extend(page.tools.into_iter().filter(|tool| names.insert(tool.name.clone())));
            cursor = page.next_cursor.filter(|next| !next.is_empty() && cursors.insert(next.clone()));
            if cursor.is_none() {
                return Ok(tools);
            }
        }
        Err(format!("its list has more than {MOST_PAGES} pages"))
    }
}

pub struct Server {
    address: Address,
    start_timeout: Duration,
    /// Each tool as the server has it, by its name in the API.
    tools: HashMap<String, rmcp::model::Tool>,
    /// Calls in flight share the connection, so one that has been replaced lives until they end.
    connection: Mutex<Option<Arc<Connection>>>,
    /// A process that has run a write may hold its effects, which a new one would silently lack.
    holds_writes: AtomicBool,
    /// Why it can answer no more calls, once that is so.
    lost: OnceLock<String>,
    /// Calls share this, except one that has to run alone.
    turn: RwLock<()>,
}

/// A call's result, and whether the server's process ended while it had other calls too.
type Attempt = (Result<String, String>, bool);

impl Server {
    pub(super) async fn start(
        address: Address,
        call_timeout: Duration,
        secrets: &Secrets,
    ) -> Result<(Self, Vec<ListedTool>)> {
        let failed = |what: &str, cause: Problem| Problem {
            message: format!("the MCP server {what}: {}", secrets.scrub_failure(&cause.message)),
            ..cause
        };
        let start_timeout = call_timeout.max(START_TIMEOUT);
        let connection = address.connect(start_timeout).await.map_err(|error| failed("did not start", error))?;
        let tools = within(start_timeout, connection.list_tools()).await;
        let tools = tools.map_err(|error| failed("did not list its tools", Problem::new(error)))?;
        let listed: Vec<ListedTool> = tools.iter().map(content::listed).collect();
        let tools = listed.iter().map(|ours| ours.definition.name.clone()).zip(tools).collect();
        let connection = Mutex::new(Some(Arc::new(connection)));
        Ok((
            Self {
                address,
                start_timeout,
                tools,
                connection,
                holds_writes: false.into(),
                lost: OnceLock::new(),
                turn: RwLock::new(()),
            },
            listed,
        ))
    }

    /// A crash fails every call in flight. Each of those reads is made again alone, so only the cause of it fails.
    pub async fn call(&self, tool: &Tool, input: Value) -> Result<String, String> {
        let shared = self.turn.read().await;
        let (result, shared_a_crash) = self.attempt(tool, &input).await?;
        drop(shared);
        if !shared_a_crash || self.holds_writes.load(Ordering::Relaxed) {
            return result;
        }
        let _alone = self.turn.write().await;
        self.attempt(tool, &input).await?.0
    }

    async fn attempt(&self, tool: &Tool, input: &Value) -> Result<Attempt, String> {
        let connection = self.connected().await?;
        if tool.effect == Effect::Write && connection.process.is_some() {
            self.holds_writes.store(true, Ordering::Relaxed);
        }
        let theirs = self.tools.get(&tool.definition.name).ok_or("the MCP server has no such tool")?;
        let mut request = CallToolRequestParams::new(theirs.name.clone());
        request.arguments = input.as_object().cloned();
        connection.unanswered.fetch_add(1, Ordering::Relaxed);
        let answered = |result| {
            connection.unanswered.fetch_sub(1, Ordering::Relaxed);
            Ok((result, false))
        };
        let (failure, has_crashed) = match timeout(tool.options.timeout, connection.service.call_tool(request)).await {
            Ok(Ok(result)) => return answered(content::text_of(result, theirs.output_schema.is_some())),
            Ok(Err(ServiceError::McpError(error))) => return answered(Err(error.message.into_owned())),
            Ok(Err(error)) => match &connection.process {
                Some(group) => {
                    let has_ended = matches!(error, ServiceError::TransportClosed | ServiceError::TransportSend(_));
                    let stderr = group.lock().await.stderr().await;
                    (format!("the MCP server failed: {}\n{stderr}", explain(&error)), has_ended)
                }
                None => (format!("the MCP server failed: {}", explain(&error)), false),
            },
            Err(_) => (timed_out(tool.options.timeout), false),
        };
        if !self.holds_writes.load(Ordering::Relaxed) {
            self.connection.lock().await.take_if(|current| Arc::ptr_eq(current, &connection));
        } else if has_crashed {
            self.lose(NOT_RESTARTED.to_owned());
        }
        Ok((Err(failure.trim_end().to_owned()), has_crashed && connection.unanswered.load(Ordering::Relaxed) > 1))
    }

    async fn connected(&self) -> Result<Arc<Connection>, String> {
        let mut slot = self.connection.lock().await;
        if let Some(connection) = slot.as_ref().filter(|connection| !connection.service.is_transport_closed()) {
            return Ok(Arc::clone(connection));
        }
        *slot = None;
        if self.holds_writes.load(Ordering::Relaxed) {
            return Err(self.lose(NOT_RESTARTED.to_owned()));
        }
        let fresh = self.address.connect(self.start_timeout).await;
        let fresh =
            fresh.map_err(|error| self.lose(format!("the MCP server did not start again: {}", error.message)))?;
        Ok(Arc::clone(slot.insert(Arc::new(fresh))))
    }

    fn lose(&self, reason: String) -> String {
        self.lost.get_or_init(|| reason.clone());
        reason
    }

    pub(super) fn why_lost(&self) -> Option<&String> {
        self.lost.get()
    }

    /// Closes its stdin or ends its session, and gives it a moment before it is killed.
    pub(super) async fn close(&self) {
        let Some(mut connection) = self.connection.lock().await.take().and_then(Arc::into_inner) else { return };
        connection.service.close_with_timeout(STOP_TIMEOUT).await.ok();
        if let Some(group) = &mut connection.process {
            timeout(STOP_TIMEOUT, group.get_mut().wait()).await.ok();
        }
    }
}
