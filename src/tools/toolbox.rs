//! A scenario's tools, opened once for all its trials.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::sync::Semaphore;

use super::access::Access;
use super::environment::agent_variables;
use super::limits::{MOST_OUTSIDE_CALLS, within};
use super::sandbox::{Limits, Scripts};
use super::sources::{self, Loader, OpenSource, RustTool, TableCache};
use super::{mcp, process, workspace};
use crate::api::Text;
use crate::privacy::redact::Redactor;
use crate::privacy::secrets::Secrets;
use crate::record::ToolCall;
use crate::scenario::{Effect, Mode, Scenario, Source, Task, Tool};
use crate::util::files::clip;
use crate::util::problem::{Problem, Result};

const RESET_TIMEOUT: Duration = Duration::from_secs(300);

/// A scenario's tools, ready to be called from many trials at once.
pub struct Toolbox {
    pub(super) scenario: Arc<Scenario>,
    pub(super) access: Access,
    pub(super) tools: Vec<Tool>,
    /// One for each of `tools`.
    pub(super) slots: Vec<Slot>,
    pub(super) by_name: HashMap<String, usize>,
    pub(super) servers: mcp::Servers,
    pub(super) redactor: Redactor,
    pub(super) secrets: Secrets,
    pub(super) results: sources::Cache,
    pub(super) outside_calls: Semaphore,
    /// Programs that share too few cores would all time out together.
    pub(super) commands: Semaphore,
    pub(super) cores: Semaphore,
    /// Runs solutions in its place, where the tools are those of a program that has to be started.
    pub(super) program_solver: OnceLock<ProgramSolver>,
}

type ProgramSolver = Box<dyn Fn(Task) -> BoxFuture<'static, Result<Vec<Solved>>> + Send + Sync>;

/// What one turn's solution did.
#[derive(Clone, Debug)]
pub struct Solved {
    /// The calls that it awaited together, batch by batch, with the time that each took.
    pub batches: Vec<Vec<ToolCall>>,
    pub stdout: String,
}

pub(super) struct Slot {
    pub(super) source: Option<OpenSource>,
    /// Compiled at the first call. A schema that does not compile checks nothing.
    pub(super) validator: OnceLock<Option<jsonschema::Validator>>,
}

impl Toolbox {
    /// Reads the tools' files and starts their servers, so that a mistake shows before any money is spent.
    pub async fn open(scenario: Arc<Scenario>, access: Access, rust: &HashMap<String, RustTool>) -> Result<Arc<Self>> {
        Self::open_sharing(scenario, access, rust, &TableCache::default()).await
    }

    /// The same, with the tables that other toolboxes have read.
    pub async fn open_sharing(
        scenario: Arc<Scenario>,
        access: Access,
        rust: &HashMap<String, RustTool>,
        tables: &TableCache,
    ) -> Result<Arc<Self>> {
        let redactor = Redactor::new(&scenario.redact).map_err(|problem| scenario.locate(problem, "redact"))?;
        let mut secrets = Secrets::from_env();
        if !access.is_replay() {
            workspace::check_sandbox(&scenario)?;
        }
        if let Some(agent) = &scenario.agent {
            // A variable that is not set matters only once the program is started, which then says so.
            agent_variables(&agent.env, ("", ""), &mut secrets).ok();
        }
        let servers = mcp::Servers::open(&scenario, &access, &redactor, &mut secrets).await?;
        let tools = servers.with_custom_tools(&scenario)?;
        check_allowed_writes(access.allowed_writes(), &tools)?;

        let mut loader = Loader::new(&scenario, &servers, rust, tables, &redactor, &mut secrets);
        let mut slots = Vec::with_capacity(tools.len());
        for tool in &tools {
            // Only the relay can reach a program's tools, and it supplies a function for each.
            let is_reachable = tool.source != Source::Agent || rust.contains_key(&tool.definition.name);
            let source = if access.may_run(tool) && is_reachable { Some(loader.load(tool).await?) } else { None };
            slots.push(Slot { source, validator: OnceLock::new() });
        }
        if !access.is_replay() && scenario.arms.iter().any(|arm| arm.mode == Mode::SelfHosted) {
            check_worker().await?;
        }
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Ok(Arc::new(Self {
            by_name: tools.iter().enumerate().map(|(index, tool)| (tool.definition.name.clone(), index)).collect(),
            results: sources::Cache::default(),
            outside_calls: Semaphore::new(MOST_OUTSIDE_CALLS),
            commands: Semaphore::new((2 * cores).max(4)),
            cores: Semaphore::new(cores),
            program_solver: OnceLock::new(),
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

    /// The writes that really run.
    pub fn allowed_writes(&self) -> &[String] {
        self.access.allowed_writes()
    }

    /// Has solutions run in another way from now on.
    pub fn solve_with(&self, solver: ProgramSolver) {
        self.program_solver.get_or_init(|| solver);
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

    /// Runs the scenario's `reset` command, if it has one and writes are allowed.
    pub async fn reset(&self) -> Result<()> {
        let Some(words) = self.scenario.reset.as_ref().filter(|_| !self.access.allowed_writes().is_empty()) else {
            return Ok(());
        };
        let program = process::Program::find(words, self.scenario.folder());
        let program = program.map_err(|problem| self.scenario.locate(problem, "reset"))?;
        let outcome = within(RESET_TIMEOUT, program.run_for_effect()).await;
        outcome.map_err(|error| {
            self.scenario.problem("reset", format!("the reset failed: {}", self.secrets.scrub_failure(&error)))
        })
    }

    /// Says why, if an MCP server has stopped and could not be replaced.
    pub fn lost_server(&self) -> Option<String> {
        self.servers.why_lost().map(|reason| clip(&self.secrets.scrub_failure(reason), 450))
    }

    /// Stops the MCP servers.
    pub async fn close(&self) {
        self.servers.close().await;
    }

    /// What may have made a call of this tool fail, if a program answers it.
    pub fn failure_help(&self, name: &str) -> Option<String> {
        let is_program = matches!(self.tool(name)?.source, Source::Command(_) | Source::Mcp(_));
        if is_program { process::withheld_key_help() } else { None }
    }

    pub(super) fn tool(&self, name: &str) -> Option<&Tool> {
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

/// Tries a worker, since without one every trial of a self-hosted arm would be paid for and fail.
async fn check_worker() -> Result<()> {
    Scripts::of_a_model(Vec::new(), Limits::MODEL).start("").await.map(drop).map_err(|reason| {
        Problem::new(format!("self-hosted mode cannot run a script: {reason}"))
            .help("a program that uses the library names the callcost binary with `sandbox::set_worker_program`")
    })
}
