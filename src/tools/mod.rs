//! Answers calls of the scenario's tools.

mod describe;
mod environment;
pub mod grade;
mod ledger;
mod mcp;
mod process;
pub mod sandbox;
mod script;
mod session;
mod solve;
mod sources;
mod workspace;

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::future::BoxFuture;
use serde_json::Value;
use tokio::sync::Semaphore;

pub use describe::{output_documented, script_tool, spells_out_output};
pub use mcp::{ListedTool, list_mcp_tools};
pub use session::Session;
pub use solve::Solved;

use crate::api::Text;
use crate::privacy::redact::Redactor;
use crate::privacy::secrets::Secrets;
use crate::scenario::{Arm, Effect, Mode, Scenario, Task, Tool};
use crate::util::problem::{Problem, Result};
use sources::{Backend, Loader};

/// How many of one trial's calls run together. It is the same in every mode, so that their latencies compare.
pub const CALLS_AT_ONCE: usize = 64;
/// Keeps many trials' calls within the usual limit on open files.
const MOST_OUTSIDE_CALLS: usize = 200;
const RESET_TIMEOUT: Duration = Duration::from_secs(300);

/// A tool written in Rust: arguments in, and the result's text or an error's out.
pub type RustTool = Arc<dyn Fn(Value) -> BoxFuture<'static, Result<String, String>> + Send + Sync>;

/// How far the tools may reach.
#[derive(Clone, Debug)]
pub enum Access {
    /// Reads run, and so do the writes that are named.
    Run { allow_writes: Vec<String> },
    /// The same, for a run that adds to a recording. If the MCP servers list the tools that were recorded, in whatever
    /// order, they are offered in the recorded order, so that the recorded trials still count.
    Live { allow_writes: Vec<String>, recorded_mcp_tools: Option<Text> },
    /// Only pure tools run, and nothing is started. MCP definitions come from [`Toolbox::mcp_snapshot`].
    Replay { mcp_tools: Option<Text> },
}

impl Access {
    fn allowed_writes(&self) -> &[String] {
        match self {
            Self::Run { allow_writes } | Self::Live { allow_writes, .. } => allow_writes,
            Self::Replay { .. } => &[],
        }
    }

    fn is_replay(&self) -> bool {
        matches!(self, Self::Replay { .. })
    }

    /// The write guard. A tool that may not run gets no backend, so nothing can run it.
    fn may_run(&self, tool: &Tool) -> bool {
        match tool.effect {
            Effect::Write => self.allowed_writes().contains(&tool.definition.name),
            Effect::Read => tool.source.is_pure() || !self.is_replay(),
        }
    }
}

/// A scenario's tools, ready to be called from many trials at once.
pub struct Toolbox {
    scenario: Arc<Scenario>,
    access: Access,
    tools: Vec<Tool>,
    /// One for each of `tools`.
    slots: Vec<Slot>,
    by_name: HashMap<String, usize>,
    servers: mcp::Servers,
    redactor: Redactor,
    secrets: Secrets,
    results: sources::Cache,
    outside_calls: Semaphore,
    /// Programs that share too few cores would all time out together.
    commands: Semaphore,
    cores: Semaphore,
}

struct Slot {
    backend: Option<Backend>,
    /// Compiled at the first call. A schema that does not compile checks nothing.
    validator: OnceLock<Option<jsonschema::Validator>>,
}

impl Toolbox {
    /// Reads the tools' files and starts their servers, so that a mistake shows before any money is spent.
    pub async fn open(scenario: Arc<Scenario>, access: Access, rust: &HashMap<String, RustTool>) -> Result<Arc<Self>> {
        let redactor = Redactor::new(&scenario.redact).map_err(|problem| scenario.locate(problem, "redact"))?;
        let mut secrets = Secrets::from_env();
        if !access.is_replay() {
            workspace::check_sandbox(&scenario)?;
        }
        let servers = mcp::Servers::open(&scenario, &access, &mut secrets).await?;
        let tools = servers.with_custom_tools(&scenario)?;
        check_allowed_writes(access.allowed_writes(), &tools)?;

        let mut loader = Loader::new(&scenario, &servers, rust, &redactor, &mut secrets);
        let mut slots = Vec::with_capacity(tools.len());
        for tool in &tools {
            let backend = if access.may_run(tool) { Some(loader.load(tool).await?) } else { None };
            slots.push(Slot { backend, validator: OnceLock::new() });
        }
        if !access.is_replay() && scenario.arms.iter().any(|arm| arm.mode == Mode::SelfHosted) {
            script::check_worker().await?;
        }
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Ok(Arc::new(Self {
            by_name: tools.iter().enumerate().map(|(index, tool)| (tool.definition.name.clone(), index)).collect(),
            results: sources::Cache::default(),
            outside_calls: Semaphore::new(MOST_OUTSIDE_CALLS),
            commands: Semaphore::new((2 * cores).max(4)),
            cores: Semaphore::new(cores),
            scenario,
            access,
            tools,
            slots,
            servers,
            redactor,
            secrets,
        }))
    }

    /// The custom tools and those of MCP servers, in the scenario's order.
    pub fn tools(&self) -> &[Tool] {
        &self.tools
    }

    /// What the MCP servers listed, as JSON; `None` if the scenario has none.
    pub fn mcp_snapshot(&self) -> Option<Text> {
        self.servers.snapshot()
    }

    pub fn redactor(&self) -> &Redactor {
        &self.redactor
    }

    /// The environment's secrets, and those that the tools' headers and variables name.
    pub fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    /// Whether a replay runs this tool again: it is pure, and not a write.
    pub fn reruns(&self, name: &str) -> bool {
        self.tool(name).is_some_and(|tool| tool.source.is_pure() && tool.effect == Effect::Read)
    }

    /// The state of one trial. With no arm, any caller is allowed.
    pub fn session(self: &Arc<Self>, task: &Task, arm: Option<&Arm>) -> Session {
        Session::new(Arc::clone(self), task, arm)
    }

    /// Runs the scenario's `reset` command, if it has one and writes are allowed.
    pub async fn reset(&self) -> Result<()> {
        let Some(words) = self.scenario.reset.as_ref().filter(|_| !self.access.allowed_writes().is_empty()) else {
            return Ok(());
        };
        let program = process::Program::find(words, self.scenario.folder());
        let program = program.map_err(|problem| self.scenario.locate(problem, "reset"))?;
        let outcome = within(RESET_TIMEOUT, program.run_for_effect()).await;
        outcome.map_err(|error| {
            self.scenario.problem("reset", format!("the reset failed: {}", self.secrets.scrub(&error)))
        })
    }

    /// Stops the MCP servers.
    pub async fn close(&self) {
        self.servers.close().await;
    }

    fn tool(&self, name: &str) -> Option<&Tool> {
        self.by_name.get(name).map(|index| &self.tools[*index])
    }
}

fn check_allowed_writes(allowed: &[String], tools: &[Tool]) -> Result<()> {
    let writes = || tools.iter().filter(|tool| tool.effect == Effect::Write).map(|tool| tool.definition.name.as_str());
    match allowed.iter().find(|name| writes().all(|write| write != *name)) {
        Some(name) => {
            Err(Problem::new(format!("--allow-writes names `{name}`, which is not a write tool of the scenario"))
                .help("the scenario has no write tool, so leave the flag out")
                .suggest(name, writes()))
        }
        None => Ok(()),
    }
}

/// Gives up on work after a time. Dropping the work ends its processes.
async fn within<T>(limit: Duration, work: impl Future<Output = Result<T, String>>) -> Result<T, String> {
    tokio::time::timeout(limit, work).await.unwrap_or_else(|_| Err(timed_out(limit)))
}

fn timed_out(limit: Duration) -> String {
    format!("no answer within the timeout of {limit:?}")
}

fn too_large(limit: u64) -> String {
    format!("the result is larger than the limit of {limit} bytes")
}

/// Computes on another thread, because the runtime's own thread times the API.
async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, String> {
    tokio::task::spawn_blocking(work).await.map_err(|error| format!("callcost failed: {error}"))
}
