//! The connection to one MCP server, which is replaced when it breaks.

use std::collections::HashMap;
use std::error::Error;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rmcp::model::{CallToolRequestParams, ClientCapabilities, ClientConfig, Implementation, ProtocolVersion};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, RoleClient, RunningService, ServiceError, serve_client_with_lifecycle,
};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::streamable_http_client::{StreamableHttpClientTransportConfig, StreamableHttpError};
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::time::timeout;

use super::{ListedTool, content};
use crate::privacy::secrets::Secrets;
use crate::scenario::{Effect, McpTransport, Tool};
use crate::tools::environment::{Endpoint, expand_all};
use crate::tools::process::{Group, Program};
use crate::tools::{timed_out, within};
use crate::util::problem::{Problem, Result};

/// A first start through `npx` or `uvx` downloads the server.
const START_TIMEOUT: Duration = Duration::from_secs(60);
/// How long a server has to leave by itself.
const STOP_TIMEOUT: Duration = Duration::from_secs(1);
/// A message can hold the largest result twice, as text and as structured content, and escaped.
const LARGEST_MESSAGE: usize = 128 << 20;
const MOST_PAGES: usize = 1000;

pub(super) enum Address {
    Stdio(Program),
    Http(reqwest::Client, Endpoint),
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
                let endpoint = Endpoint::new(url, headers, secrets)?;
                Self::Http(endpoint.client()?, endpoint)
            }
        })
    }

    /// Tries the handshake that most servers speak, and then the protocol that has none.
    async fn connect(&self, patience: Duration) -> Result<Connection, String> {
        let attempts = async {
            let discover = ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] };
            match self.attempt(ClientLifecycleMode::Initialize).await {
                Err(first) => self.attempt(discover).await.map_err(|_| first),
                connected => connected,
            }
        };
        within(patience, attempts).await
    }

    async fn attempt(&self, lifecycle: ClientLifecycleMode) -> Result<Connection, String> {
        let mut client = ClientConfig::new(
            ClientCapabilities::default(),
            Implementation::new("callcost", env!("CARGO_PKG_VERSION")),
        );
        if lifecycle == ClientLifecycleMode::Initialize {
            client.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
        }
        match self {
            Self::Stdio(program) => {
                let (mut group, stdin, stdout) = program.spawn()?;
                let transport = AsyncRwTransport::new_client(stdout, stdin).with_max_line_length(LARGEST_MESSAGE);
                match serve_client_with_lifecycle(client, transport, lifecycle).await {
                    Ok(service) => Ok(Connection { service, process: Some(Mutex::new(group)) }),
                    Err(error) => {
                        Err(format!("{}\n{}", explain_start(&error), group.stderr().await).trim_end().to_owned())
                    }
                }
            }
            Self::Http(http, endpoint) => {
                let headers = endpoint.headers.iter().map(|(name, value)| (name.clone(), value.clone())).collect();
                let config = StreamableHttpClientTransportConfig::with_uri(endpoint.url.as_str())
                    .custom_headers(headers)
                    .max_concurrent_requests(crate::tools::MOST_OUTSIDE_CALLS)
                    .max_sse_event_size(LARGEST_MESSAGE)
                    .max_json_response_size(LARGEST_MESSAGE);
                let transport = StreamableHttpClientTransport::with_client(http.clone(), config);
                let service = serve_client_with_lifecycle(client, transport, lifecycle).await;
                Ok(Connection { service: service.map_err(|error| explain_start(&error))?, process: None })
            }
        }
    }
}

fn explain_start(error: &ClientInitializeError) -> String {
    match error {
        ClientInitializeError::TransportError { error, .. } => explain(error),
        other => other.to_string(),
    }
}

/// The innermost cause. rmcp's outer messages are mostly the names of its types.
fn explain(error: &(dyn Error + 'static)) -> String {
    match (error.downcast_ref::<StreamableHttpError<reqwest::Error>>(), error.source()) {
        (Some(StreamableHttpError::Client(cause)), _) => explain(cause),
        (_, Some(cause)) => explain(cause),
        (_, None) => error.to_string(),
    }
}

/// Dropping it kills the server's processes.
struct Connection {
    service: RunningService<RoleClient, ClientConfig>,
    process: Option<Mutex<Group>>,
}

pub struct Server {
    address: Address,
    patience: Duration,
    /// The server's name for each tool, by the API's.
    names: HashMap<String, String>,
    /// Calls in flight share the connection, so one that has been replaced lives until they end.
    connection: Mutex<Option<Arc<Connection>>>,
    /// A process that has run a write may hold its effects, which a new one would silently lack.
    holds_writes: AtomicBool,
}

impl Server {
    pub(super) async fn start(
        address: Address,
        call_timeout: Duration,
        secrets: &Secrets,
    ) -> Result<(Self, Vec<ListedTool>)> {
        let failed =
            |what: &str, error: String| Problem::new(format!("the MCP server {what}: {}", secrets.scrub(&error)));
        let patience = call_timeout.max(START_TIMEOUT);
        let connection = address.connect(patience).await.map_err(|error| failed("did not start", error))?;
        let list = async {
            connection.service.list_all_tools_with_max_pages(MOST_PAGES).await.map_err(|error| error.to_string())
        };
        let tools = within(patience, list).await.map_err(|error| failed("did not list its tools", error))?.items;
        let listed: Vec<ListedTool> = tools.iter().map(content::listed).collect();
        let names =
            listed.iter().zip(&tools).map(|(ours, theirs)| (ours.definition.name.clone(), theirs.name.to_string()));
        let connection = Mutex::new(Some(Arc::new(connection)));
        Ok((
            Self { address, patience, names: names.collect(), connection, holds_writes: AtomicBool::new(false) },
            listed,
        ))
    }

    pub async fn call(&self, tool: &Tool, input: Value) -> Result<String, String> {
        let connection = self.connected().await?;
        if tool.effect == Effect::Write && connection.process.is_some() {
            self.holds_writes.store(true, Ordering::Relaxed);
        }
        let mut request =
            CallToolRequestParams::new(self.names.get(&tool.definition.name).unwrap_or(&tool.definition.name).clone());
        request.arguments = serde_json::from_value(input).ok();
        let failure = match timeout(tool.options.timeout, connection.service.call_tool(request)).await {
            Ok(Ok(result)) => return content::text_of(result),
            Ok(Err(ServiceError::McpError(error))) => return Err(error.message.into_owned()),
            Ok(Err(error)) => match &connection.process {
                Some(group) => {
                    format!("the MCP server failed: {}\n{}", explain(&error), group.lock().await.stderr().await)
                }
                None => format!("the MCP server failed: {}", explain(&error)),
            },
            Err(_) => timed_out(tool.options.timeout),
        };
        if !self.holds_writes.load(Ordering::Relaxed) {
            self.connection.lock().await.take_if(|current| Arc::ptr_eq(current, &connection));
        }
        Err(failure.trim_end().to_owned())
    }

    async fn connected(&self) -> Result<Arc<Connection>, String> {
        let mut slot = self.connection.lock().await;
        if let Some(connection) = slot.as_ref().filter(|connection| !connection.service.is_transport_closed()) {
            return Ok(Arc::clone(connection));
        }
        *slot = None;
        if self.holds_writes.load(Ordering::Relaxed) {
            return Err("the MCP server has stopped, and is not restarted because it has run a write".to_owned());
        }
        let fresh = self.address.connect(self.patience).await;
        let fresh = fresh.map_err(|error| format!("the MCP server did not start again: {error}"))?;
        Ok(Arc::clone(slot.insert(Arc::new(fresh))))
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
