//! The tools of MCP servers. callcost is the client, so a script can call them too.

mod content;
mod http;
mod server;
mod stdio;
mod transport;

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{join_all, try_join_all};

pub use content::ListedTool;
pub(super) use content::OUTPUT_SCHEMA;
pub(super) use server::Server;

use super::access::Access;
use crate::api::{self, Text};
use crate::privacy::redact::Redactor;
use crate::privacy::secrets::Secrets;
use crate::scenario::{Definition, McpServer, McpTransport, Patterns, SCRIPT_TOOL, Scenario, Source, Tool, ToolEntry};
use crate::util::problem::{Problem, Result};
use server::Address;

/// Starts a server in this folder, lists its tools and stops it.
pub async fn list_mcp_tools(transport: &McpTransport, folder: &Path) -> Result<Vec<ListedTool>> {
    let mut secrets = Secrets::from_env();
    let address = Address::new(transport, folder, &mut secrets)?;
    let (server, listed) = Server::start(address, Duration::ZERO, &secrets).await?;
    server.close().await;
    Ok(listed)
}

/// A scenario's servers, and what they listed.
#[derive(Default)]
pub(super) struct Servers {
    /// By the index of the entry in `tools`. A replay has none.
    running: HashMap<usize, Arc<Server>>,
    /// One list a server.
    listed: Vec<Vec<Definition>>,
    snapshot: Option<Text>,
}

impl Servers {
    pub async fn open(
        scenario: &Scenario,
        access: &Access,
        redactor: &Redactor,
        secrets: &mut Secrets,
    ) -> Result<Self> {
        if entries(scenario).next().is_none() {
            return Ok(Self::default());
        }
        let (running, snapshot) = if let Access::Replay { mcp_tools } = access {
            (HashMap::new(), mcp_tools.clone())
        } else {
            let (running, listed) = start_all(scenario, secrets).await?;
            let recorded = match access {
                Access::Live { recorded_mcp_tools: Some(recorded), .. } => Some(restored(recorded, &listed, redactor)),
                _ => None,
            };
            (running, recorded.filter(|recorded| same_tools(&listed, recorded)).or(Some(listed)))
        };
        // A live run reads its own snapshot too, so a replay cannot see anything else.
        let listed = serde_json::from_str(snapshot.as_deref().unwrap_or("[]")).map_err(|error| {
            Problem::new(format!("the recorded MCP definitions are damaged: {error}"))
                .help("record again with --live --fresh")
        })?;
        Ok(Self { running, listed, snapshot })
    }

    /// Every tool that callcost answers, in the scenario's order.
    pub fn with_custom_tools(&self, scenario: &Scenario) -> Result<Vec<Tool>> {
        let mut listed = self.listed.iter();
        let mut tools = Vec::new();
        for (index, entry) in scenario.tools.iter().enumerate() {
            match entry {
                ToolEntry::Custom(tool) => tools.push(tool.clone()),
                ToolEntry::BuiltIn(_) => {}
                ToolEntry::Mcp(server) => {
                    let is_kept = |tool: &&Definition| server.only.as_ref().is_none_or(|only| only.matches(&tool.name));
                    tools.extend(listed.next().into_iter().flatten().filter(is_kept).map(|definition| {
                        let effect = server.read.effect(&definition.name);
                        Tool::new(definition.clone(), Source::Mcp(index), effect, server.options.clone())
                    }));
                }
            }
        }
        let mut names: HashSet<&str> =
            scenario.built_ins().map(|tool| tool.family.tool_name()).chain([SCRIPT_TOOL]).collect();
        if let Some(tool) = tools.iter().find(|tool| !names.insert(&tool.definition.name)) {
            let problem =
                scenario.problem(&tool.options.key, format!("two tools are called `{}`", tool.definition.name));
            return Err(problem.help("leave one out with the server's `only`"));
        }
        Ok(tools)
    }

    pub fn running(&self, entry: usize) -> Arc<Server> {
        Arc::clone(&self.running[&entry])
    }

    pub fn snapshot(&self) -> Option<Text> {
        self.snapshot.clone()
    }

    pub fn why_lost(&self) -> Option<&String> {
        self.running.values().find_map(|server| server.why_lost())
    }

    pub async fn close(&self) {
        join_all(self.running.values().map(|server| server.close())).await;
    }
}

/// A recorded snapshot, with the real value in place of each stand-in that today's list explains.
fn restored(recorded: &Text, listed: &str, redactor: &Redactor) -> Text {
    if !redactor.is_active() {
        return recorded.clone();
    }
    redactor.redact(listed);
    let mut servers = serde_json::from_str(recorded).unwrap_or_default();
    redactor.restore(&mut servers);
    servers.to_string().into()
}

/// Whether two snapshots differ at most in the order of each server's tools, and of the keys in their schemas.
fn same_tools(a: &str, b: &str) -> bool {
    let by_name = |snapshot| {
        let mut servers: Vec<Vec<serde_json::Value>> = serde_json::from_str(snapshot).unwrap_or_default();
        for tools in &mut servers {
            tools.sort_by(|a, b| a["name"].as_str().cmp(&b["name"].as_str()));
        }
        servers
    };
    by_name(a) == by_name(b)
}

fn entries(scenario: &Scenario) -> impl Iterator<Item = (usize, &McpServer)> {
    scenario.tools.iter().enumerate().filter_map(|(index, entry)| match entry {
        ToolEntry::Mcp(server) => Some((index, server)),
        _ => None,
    })
}

async fn start_all(scenario: &Scenario, secrets: &mut Secrets) -> Result<(HashMap<usize, Arc<Server>>, Text)> {
    let at =
        |entry: &McpServer, field: &str, problem| scenario.locate(problem, &format!("{}.{field}", entry.options.key));
    let mut addresses = Vec::new();
    for (index, entry) in entries(scenario) {
        let address = Address::new(&entry.transport, scenario.folder(), secrets);
        addresses.push((index, entry, address.map_err(|problem| at(entry, "mcp", problem))?));
    }
    let secrets = &*secrets;
    let mut starts = Vec::new();
    for (index, entry, address) in addresses {
        starts.push(async move {
            let started = Server::start(address, entry.options.timeout, secrets).await;
            let (server, listed) = started.map_err(|problem| at(entry, "mcp", problem))?;
            let definitions: Vec<Definition> = listed.into_iter().map(|tool| tool.definition).collect();
            if let Some(only) = &entry.only {
                check_patterns(only, &definitions).map_err(|problem| at(entry, "mcp.only", problem))?;
            }
            check_patterns(&entry.read, &definitions).map_err(|problem| at(entry, "mcp.read", problem))?;
            Ok::<_, Problem>(((index, Arc::new(server)), definitions))
        });
    }
    let (running, listed): (HashMap<_, _>, Vec<_>) = try_join_all(starts).await?.into_iter().unzip();
    Ok((running, secrets.scrub(api::raw(&listed).get()).into_owned().into()))
}

/// A typo in `read` would have a tool stubbed, and the run would measure the stub. A spare wildcard is harmless.
fn check_patterns(patterns: &Patterns, tools: &[Definition]) -> Result<()> {
    let names = || tools.iter().map(|tool| tool.name.as_str());
    let none_match = !names().any(|name| patterns.matches(name));
    let is_typo =
        |pattern: &&String| none_match || (!pattern.contains(['*', '?']) && names().all(|name| name != *pattern));
    match patterns.0.iter().find(is_typo) {
        Some(typo) => Err(Problem::new(format!("`{typo}` matches no tool of this server")).suggest(typo, names())),
        None => Ok(()),
    }
}
