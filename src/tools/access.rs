//! Which tools may run.

use crate::api::Text;
use crate::scenario::{Effect, Tool};

/// How far the tools may reach.
#[derive(Clone, Debug)]
pub enum Access {
    /// Reads run, and so do the writes that are named.
    Run { allow_writes: Vec<String> },
    /// The same, for a run that adds to a recording. If the MCP servers list the tools that were recorded, in whatever
    /// order, they are offered in the recorded order, so that the recorded trials still count.
    Live { allow_writes: Vec<String>, recorded_mcp_tools: Option<Text> },
    /// Only pure tools run, and nothing is started. MCP definitions come from the recording.
    Replay { mcp_tools: Option<Text> },
}

impl Access {
    pub(super) fn allowed_writes(&self) -> &[String] {
        match self {
            Self::Run { allow_writes } | Self::Live { allow_writes, .. } => allow_writes,
            Self::Replay { .. } => &[],
        }
    }

    pub(super) fn is_replay(&self) -> bool {
        matches!(self, Self::Replay { .. })
    }

    /// The write guard. A tool that may not run gets no source, so nothing can run it.
    pub(super) fn may_run(&self, tool: &Tool) -> bool {
        match tool.effect {
            Effect::Write => self.allowed_writes().contains(&tool.definition.name),
            Effect::Read => tool.source.is_pure() || !self.is_replay(),
        }
    }
}
