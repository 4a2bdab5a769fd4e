//! The scenario format: a model, its tools, some tasks, and the arms to compare.

mod agent;
mod arms;
mod as_typed;
mod checked;
mod expect;
mod load;
mod paths;
mod private;
mod settings;
mod spec;
mod tasks;
mod template;
mod tool;
mod tool_entries;
mod unused;
mod values;

pub use agent::{Agent, Invocation, Opening};
pub use arms::Arm;
pub use checked::{MOST_TASKS_A_MONTH, Scenario, Task, Workspace};
pub use expect::{CallPattern, CallRule, Expect, Number};
pub use load::{Overrides, find};
pub use settings::{
    AnswerFrom, Assumed, Cache, CacheTtl, Callers, ClearResults, Effect, FromLog, Gate, Mode, ToolSearch, Volume,
};
pub use template::placeholders;
pub use tool::{
    BuiltIn, Definition, Family, McpServer, McpTransport, Patterns, SCRIPT_TOOL, Source, Tool, ToolEntry, ToolOptions,
};
pub use tool_entries::read_definitions;
pub use values::{Days, List, Share, Span, TextOrFile, Word};
