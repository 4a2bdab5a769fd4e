//! A scenario file as it is written. The doc comments here become the JSON Schema's descriptions.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::expect::ExpectSpec;
use super::settings::{
    AnswerFrom, Assumed, Cache, CacheTtl, Callers, ClearResults, Effect, FromLog, Gate, Mode, ToolSearch, Volume,
};
use super::values::{List, Share, Span, TextOrFile, Word};

/// A model, its tools, some tasks, and the ways of calling the tools to compare.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "callcost scenario")]
pub(super) struct ScenarioSpec {
    /// Names the results and the fixtures. The default is the file's name.
    pub name: Option<String>,
    pub description: Option<String>,
    /// A model id, or several to run every arm on each.
    #[serde(default)]
    pub model: List<String>,
    /// Your own program, in place of `model`, `system` and `tools`.
    pub agent: Option<AgentSpec>,
    /// The system prompt.
    pub system: Option<TextOrFile>,
    /// The output limit of one pass (16000).
    pub max_tokens: Option<u32>,
    /// A trial fails once it has taken this many inference passes without finishing (50).
    pub max_passes: Option<u32>,
    /// A trial fails once it has made this many requests without finishing (1000).
    pub max_requests: Option<u32>,
    /// How long one solution or self-hosted script may compute (30s).
    pub script_timeout: Option<Span>,
    pub cache: Option<Cache>,
    /// The default of every arm.
    pub effort: Option<String>,
    /// The default of every arm.
    pub thinking: Option<Value>,
    /// Values for `{{ name }}` in prompts and `params["name"]` in Python.
    #[serde(default)]
    pub params: Map<String, Value>,
    #[serde(default)]
    pub tools: Vec<ToolSpec>,
    pub tasks: List<TaskSpec>,
    /// The first is the baseline. The default is `direct` and `programmatic`.
    pub arms: Option<IndexMap<String, ArmSpec>>,
    #[serde(default)]
    pub volume: Volume,
    #[serde(default)]
    pub from_log: FromLog,
    #[serde(default)]
    pub gate: Gate,
    /// Costs closer than this count as the same (5%).
    pub margin: Option<Share>,
    /// Overrides for the simulator's assumptions, by name.
    #[serde(default)]
    pub assumptions: IndexMap<String, Assumed>,
    /// Built-in pattern names, such as `email`, or regular expressions. Matches get stand-ins.
    #[serde(default)]
    pub redact: List<String>,
    /// Lets git see fixtures that hold results from your own systems.
    #[serde(default)]
    pub commit_fixtures: bool,
    /// Your organisation needs zero data retention, which rules out the hosted container.
    #[serde(default)]
    pub zero_data_retention: bool,
    /// A command to run between trials when writes are allowed.
    pub reset: Option<Vec<String>>,
    /// Where `bash`, the text editor and memory work.
    pub workspace: Option<WorkspaceSpec>,
}

/// A program that calls the Messages API at `ANTHROPIC_BASE_URL`.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct AgentSpec {
    /// Starts it for one task. `{{ prompt }}` and the task's other values are filled in.
    #[schemars(with = "List<Word>")]
    pub command: List<String>,
    /// Name patterns of the tools that only read. The rest are writes, which the program never sees.
    #[serde(default)]
    pub read: List<String>,
    /// What each write returns ({"ok":true}).
    #[serde(default)]
    pub stubs: IndexMap<String, Value>,
    /// How long it may go without a request before it counts as hung (2m).
    pub timeout: Option<Span>,
    /// Name patterns of the tools through which the model hands it the answer.
    #[serde(default, rename = "final")]
    pub finals: List<String>,
    /// What `expect` reads.
    #[serde(default)]
    pub answer: AnswerFrom,
    /// Where it runs. The default is this file's folder.
    pub folder: Option<String>,
    /// More environment variables for it.
    #[serde(default)]
    #[schemars(with = "IndexMap<String, Word>")]
    pub env: IndexMap<String, String>,
}

/// One tool, a file of definitions, an MCP server, or a built-in tool.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ToolSpec {
    pub name: Option<String>,
    /// Say what the tool returns: a script has to parse it.
    pub description: Option<String>,
    pub input_schema: Option<Value>,
    pub source: Option<SourceSpec>,
    /// Required for `command` and `http`. A write is not run.
    pub effect: Option<Effect>,
    /// What a write returns.
    pub stub: Option<Value>,
    /// Who may call it in an arm that runs scripts. The default follows the mode.
    pub caller: Option<Callers>,
    /// `false` keeps it loaded in a tool search arm.
    pub defer_loading: Option<bool>,
    /// How long one call may take (60s).
    pub timeout: Option<Span>,
    /// The largest result (16 MiB). A larger one is an error result, never cut.
    pub max_result_bytes: Option<u64>,
    /// How long one call takes in production, for the simulator.
    pub latency: Option<Span>,
    /// Whether the description spells out the output, where callcost's own reading is wrong.
    pub output_documented: Option<bool>,
    pub strict: Option<bool>,
    pub input_examples: Option<Value>,
    pub eager_input_streaming: Option<bool>,
    /// A JSON file of tool definitions, which share this entry's source and settings.
    pub definitions: Option<String>,
    /// With `definitions`: name patterns of the tools to keep.
    pub only: Option<List<String>>,
    /// With `definitions`: name patterns of the tools that only read. The rest are writes.
    pub read: Option<List<String>>,
    pub mcp: Option<McpSpec>,
    /// A built-in tool, as the API spells it.
    #[serde(rename = "type")]
    pub kind: Option<String>,
    pub max_uses: Option<u32>,
    pub allowed_domains: Option<Vec<String>>,
    pub blocked_domains: Option<Vec<String>>,
    pub user_location: Option<Value>,
    pub max_content_tokens: Option<u64>,
    pub citations: Option<Value>,
    pub use_cache: Option<bool>,
    pub response_inclusion: Option<String>,
    pub max_characters: Option<u64>,
}

/// Where results come from. Give exactly one kind.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SourceSpec {
    /// This string.
    #[schemars(with = "Option<Word>")]
    pub text: Option<String>,
    /// The rows of a CSV, JSON, JSON Lines or Parquet file whose columns equal the arguments.
    pub table: Option<String>,
    /// What the function of the tool's name in this file returns.
    pub python: Option<String>,
    /// The result that this file holds for the same arguments.
    pub recorded: Option<String>,
    /// The stdout of a program, which gets the arguments as JSON on stdin.
    pub command: Option<Vec<String>>,
    /// The body that this URL returns when the arguments are posted to it.
    pub http: Option<String>,
    /// A function that a program using the callcost library supplies.
    #[serde(default)]
    pub rust: bool,
    /// With `http`. `${NAME}` stands for an environment variable.
    #[serde(default)]
    pub headers: IndexMap<String, String>,
    /// With `table`: the decimal mark of a CSV file, where its numbers leave it open.
    pub decimal: Option<char>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct McpSpec {
    /// Starts a server that speaks over stdio.
    pub command: Option<Vec<String>>,
    /// With `command`. `${NAME}` stands for an environment variable.
    #[serde(default)]
    pub env: IndexMap<String, String>,
    /// A server that speaks streamable HTTP.
    #[serde(alias = "http")]
    pub url: Option<String>,
    /// With `url`. `${NAME}` stands for an environment variable.
    #[serde(default)]
    pub headers: IndexMap<String, String>,
    /// Name patterns of the tools to keep.
    pub only: Option<List<String>>,
    /// Name patterns of the tools that only read. The rest are writes.
    #[serde(default)]
    pub read: List<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct TaskSpec {
    #[schemars(with = "Option<Word>")]
    pub id: Option<String>,
    /// A CSV or JSON Lines file with one task a row. Its columns fill `{{ name }}`.
    pub file: Option<String>,
    /// With `file`: the decimal mark of a CSV file, where its numbers leave it open.
    pub decimal: Option<char>,
    /// What the user says, or a list of turns.
    #[serde(default)]
    pub prompt: List<String>,
    /// This task's own values for `{{ name }}`.
    #[serde(default)]
    pub params: IndexMap<String, String>,
    pub expect: Option<ExpectSpec>,
    /// For the simulator: Python that awaits the tools and prints the answer, one script a turn.
    #[serde(default)]
    pub solution: List<TextOrFile>,
    /// For the simulator: a sample of the model's reply, one a turn. What the solution prints is then only read.
    #[serde(default)]
    pub answer: List<String>,
    /// How common the task is in production, against the others (1).
    pub weight: Option<Word>,
    /// Files to upload to the container.
    #[serde(default)]
    pub files: List<String>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ArmSpec {
    /// May be left out if the arm is named after its mode.
    pub mode: Option<Mode>,
    pub model: Option<List<String>>,
    pub cache: Option<Cache>,
    pub effort: Option<String>,
    /// `adaptive`, `disabled`, `between_tools`, or the API's own object.
    pub thinking: Option<Value>,
    /// `false` allows one call a turn.
    pub parallel: Option<bool>,
    /// Loads tool definitions only when the model searches for them.
    pub tool_search: Option<ToolSearch>,
    /// The version of the code execution tool (20260120).
    pub code_execution: Option<Word>,
    /// Who may call each tool, by name pattern.
    #[serde(default)]
    pub callers: IndexMap<String, Callers>,
    /// The API's own `tool_choice`, sent with every request.
    pub tool_choice: Option<Value>,
    /// How long cache entries live (5m).
    pub cache_ttl: Option<CacheTtl>,
    /// Has the API clear old tool results: `true`, the prompt size in tokens at which to start, or all three settings.
    pub clear_results: Option<ClearResultsSpec>,
    /// Any other fields of the request. A simulation does not model them.
    #[serde(default)]
    pub request: Map<String, Value>,
    /// Values for the `anthropic-beta` header. A simulation does not model them.
    #[serde(default)]
    pub betas: List<String>,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "write `true`, a number of tokens, or { trigger: 30000, keep: 3, clear_at_least: 5000 }")]
pub(super) enum ClearResultsSpec {
    Switch(bool),
    Trigger(u64),
    Settings(ClearResults),
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct WorkspaceSpec {
    /// Each trial gets a fresh copy of this folder. The default is an empty one.
    pub folder: Option<String>,
    /// A sandbox to run `bash` in instead of bubblewrap. `{workspace}` stands for the copy's path.
    pub wrapper: Option<Vec<String>>,
    /// The only programs that `bash` may run.
    pub allow: Option<Vec<String>>,
}
