//! Answers calls of the scenario's tools.
#![allow(unused)]

pub mod workspace;

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::problem::Result;
use crate::redact::Redactor;
use crate::scenario::{Arm, Scenario, Task, Tool};
use crate::secrets::Secrets;
use crate::trial::{Answer, ToolCall};
use crate::wire::Text;

/// A tool written in Rust: arguments in, and the result's text or an error's out.
pub type RustTool = Arc<dyn Fn(Value) -> BoxFuture<'static, Result<String, String>> + Send + Sync>;

/// How far the tools may reach.
#[derive(Clone, Debug)]
pub enum Access {
    /// Reads run, and so do the writes that are named.
    Run { allow_writes: Vec<String> },
    /// Only pure tools run, and nothing is started. MCP definitions come from [`Toolbox::mcp_snapshot`].
    Replay { mcp_tools: Option<Text> },
}

/// A scenario's tools, ready to be called from many trials at once.
pub struct Toolbox;

impl Toolbox {
    pub async fn open(scenario: Arc<Scenario>, access: Access, rust: &HashMap<String, RustTool>) -> Result<Arc<Self>> {
        todo!()
    }

    /// The custom tools and those of MCP servers, in the scenario's order.
    pub fn tools(&self) -> &[Tool] {
        todo!()
    }

    /// What the MCP servers listed, as JSON; `None` if the scenario has none.
    pub fn mcp_snapshot(&self) -> Option<Text> {
        todo!()
    }

    pub fn redactor(&self) -> &Redactor {
        todo!()
    }

    /// The environment's secrets, and those that the tools' headers and variables name.
    pub fn secrets(&self) -> &Secrets {
        todo!()
    }

    /// Whether a replay runs this tool again: it is pure, and not a write.
    pub fn reruns(&self, name: &str) -> bool {
        todo!()
    }

    /// The state of one trial. With no arm, any caller is allowed.
    pub fn session(self: &Arc<Self>, task: &Task, arm: Option<&Arm>) -> Session {
        todo!()
    }

    /// Runs one turn's solution after another in a new session, and gives what each did.
    pub async fn solve(self: &Arc<Self>, task: &Task) -> Result<Vec<Solved>> {
        todo!()
    }

    /// Runs the scenario's `reset` command, if it has one and writes are allowed.
    pub async fn reset(&self) -> Result<()> {
        todo!()
    }

    /// Stops the MCP servers.
    pub async fn close(&self) {
        todo!()
    }
}

/// What one turn's solution did.
#[derive(Clone, Debug)]
pub struct Solved {
    /// The calls that it awaited together, batch by batch, with the time that each took.
    pub batches: Vec<Vec<ToolCall>>,
    pub stdout: String,
}

/// One trial's workspace and script state. Dropping it leaves no file or process behind.
pub struct Session;

impl Session {
    /// Answers a call. Any failure is an error result. `run_python` runs a self-hosted script.
    pub async fn call(&self, name: &str, input: &RawValue, from_code: bool) -> Answer {
        todo!()
    }
}

/// Whether a tool's description spells out its output, unless the scenario says otherwise.
pub fn output_documented(tool: &Tool) -> bool {
    todo!()
}

/// The definition of the tool through which a self-hosted arm calls these tools.
pub fn script_tool(tools: &[&Tool]) -> crate::scenario::Definition {
    todo!()
}
