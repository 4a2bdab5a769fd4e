//! A scenario's tools, checked and with their paths resolved.

use std::path::PathBuf;
use std::time::Duration;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use wildmatch::WildMatch;

use super::settings::{Callers, Effect};

/// The name of the one tool through which a self-hosted arm runs scripts. Its input is `{code}`.
pub const SCRIPT_TOOL: &str = "run_python";

/// One entry of `tools`. A file of definitions has become one `Custom` entry a tool.
#[derive(Clone, Debug)]
pub enum ToolEntry {
    Custom(Tool),
    Mcp(McpServer),
    BuiltIn(BuiltIn),
}

/// What the model is told about a tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Definition {
    pub name: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub description: String,
    #[serde(alias = "inputSchema", alias = "parameters", default = "any_object")]
    pub input_schema: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub strict: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input_examples: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub eager_input_streaming: Option<bool>,
}

pub(super) fn any_object() -> Value {
    serde_json::json!({ "type": "object" })
}

impl Definition {
    pub fn new(name: impl Into<String>, description: impl Into<String>, input_schema: Value) -> Self {
        let (name, description) = (name.into(), description.into());
        Self { name, description, input_schema, strict: None, input_examples: None, eager_input_streaming: None }
    }
}

/// A tool that callcost answers.
#[derive(Clone, Debug)]
pub struct Tool {
    pub definition: Definition,
    pub source: Source,
    pub effect: Effect,
    pub options: ToolOptions,
}

impl Tool {
    pub fn new(definition: Definition, source: Source, effect: Effect, options: ToolOptions) -> Self {
        Self { definition, source, effect, options: ToolOptions { is_for_write: effect == Effect::Write, ..options } }
    }
}

/// The settings that any entry of `tools` can have.
#[derive(Clone, Debug)]
pub struct ToolOptions {
    /// The entry's key, such as `tools[2]`, for messages.
    pub key: String,
    pub stub: String,
    pub caller: Option<Callers>,
    /// Set by [`Tool::new`], since a write has other defaults.
    pub(super) is_for_write: bool,
    pub defer_loading: Option<bool>,
    pub timeout: Duration,
    pub max_result_bytes: u64,
    pub latency: Option<Duration>,
    pub output_documented: Option<bool>,
}

impl ToolOptions {
    /// The defaults, for the entry with this key.
    pub(super) fn new(key: String) -> Self {
        Self {
            key,
            stub: r#"{"ok":true}"#.to_owned(),
            caller: None,
            is_for_write: false,
            defer_loading: None,
            timeout: Duration::from_secs(60),
            max_result_bytes: 16 * crate::util::files::MIB,
            latency: None,
            output_documented: None,
        }
    }
}

/// Where a tool's results come from. In `Command` and `Http`, `{tool}` has become the tool's name.
#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    Text(String),
    Table {
        file: PathBuf,
        decimal: Option<char>,
    },
    Python(PathBuf),
    Recorded(PathBuf),
    Command(Vec<String>),
    Http {
        url: String,
        headers: IndexMap<String, String>,
    },
    /// The server of the entry with this index in [`super::Scenario::tools`].
    Mcp(usize),
    /// A function that a library user supplies.
    Rust,
    /// The program of the scenario's `agent`.
    Agent,
}

impl Source {
    /// Whether it touches nothing but the scenario's own files, so that a replay can run it again.
    pub fn is_pure(&self) -> bool {
        matches!(self, Self::Text(_) | Self::Table { .. } | Self::Python(_) | Self::Recorded(_))
    }
}

#[derive(Clone, Debug)]
pub struct McpServer {
    pub transport: McpTransport,
    pub only: Option<Patterns>,
    pub read: Patterns,
    pub options: ToolOptions,
}

#[derive(Clone, Debug, PartialEq)]
pub enum McpTransport {
    Stdio { command: Vec<String>, env: IndexMap<String, String> },
    Http { url: String, headers: IndexMap<String, String> },
}

/// Tool names, in which `*` and `?` are wildcards.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Patterns(pub Vec<String>);

impl Patterns {
    pub fn matches(&self, name: &str) -> bool {
        self.0.iter().any(|pattern| WildMatch::new(pattern).matches(name))
    }

    /// The effect of a tool, where these patterns name the reads.
    pub fn effect(&self, name: &str) -> Effect {
        if self.matches(name) { Effect::Read } else { Effect::Write }
    }
}

/// One of Anthropic's own tools.
#[derive(Clone, Debug)]
pub struct BuiltIn {
    pub family: Family,
    /// Its `type`, such as `web_search_20260209`.
    pub kind: String,
    /// The API's options for it, such as `max_uses`.
    pub fields: Map<String, Value>,
    pub options: ToolOptions,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    WebSearch,
    WebFetch,
    CodeExecution,
    Bash,
    TextEditor,
    Memory,
}

impl Family {
    pub(super) const TYPES: [(&str, Self); 13] = [
        ("web_search_20250305", Self::WebSearch),
        ("web_search_20260209", Self::WebSearch),
        ("web_search_20260318", Self::WebSearch),
        ("web_fetch_20250910", Self::WebFetch),
        ("web_fetch_20260209", Self::WebFetch),
        ("web_fetch_20260309", Self::WebFetch),
        ("web_fetch_20260318", Self::WebFetch),
        ("code_execution_20250825", Self::CodeExecution),
        ("code_execution_20260120", Self::CodeExecution),
        ("code_execution_20260521", Self::CodeExecution),
        ("bash_20250124", Self::Bash),
        ("text_editor_20250728", Self::TextEditor),
        ("memory_20250818", Self::Memory),
    ];

    /// The family of a tool type that callcost supports.
    pub fn of(kind: &str) -> Option<Self> {
        Self::TYPES.iter().find(|(known, _)| *known == kind).map(|(_, family)| *family)
    }

    /// The `name` that the API requires.
    pub fn tool_name(self) -> &'static str {
        match self {
            Self::WebSearch => "web_search",
            Self::WebFetch => "web_fetch",
            Self::CodeExecution => "code_execution",
            Self::Bash => "bash",
            Self::TextEditor => "str_replace_based_edit_tool",
            Self::Memory => "memory",
        }
    }

    /// Whether callcost runs it, in the workspace.
    pub fn is_client(self) -> bool {
        matches!(self, Self::Bash | Self::TextEditor | Self::Memory)
    }
}
