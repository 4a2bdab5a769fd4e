//! The user's own program, in place of a scenario's model, prompt and tools.

use std::path::PathBuf;
use std::time::Duration;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::paths::{existing, folder_of};
use super::settings::{AnswerFrom, Cache, Callers, Effect};
use super::spec::ScenarioSpec;
use super::template::{as_text, fill, replace_placeholders};
use super::tool::{Definition, Patterns, Source, Tool, ToolOptions, any_object};
use crate::api::{OfferedTool, Settings, SharedSettings};
use crate::util::problem::{Problem, Result};
use crate::util::yaml::Document;

const SHELLS: [&str; 5] = ["sh", "bash", "zsh", "dash", "fish"];

#[derive(Clone, Debug, Serialize)]
pub struct Agent {
    #[serde(skip)]
    pub folder: PathBuf,
    pub env: IndexMap<String, String>,
    read: Patterns,
    finals: Patterns,
    stubs: IndexMap<String, String>,
    pub answer: AnswerFrom,
    #[serde(skip)]
    pub timeout: Duration,
    /// `None` until the program has been started, or a recording of it read.
    #[serde(skip)]
    pub opening: Option<Opening>,
    /// Whether it may have adopted scripts. Its requests are then read as the direct ones that it was recorded with.
    #[serde(skip)]
    pub may_offer_scripts: bool,
}

/// What a program's first request with tools showed of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Opening {
    pub settings: SharedSettings,
    /// Whether it puts cache markers on messages.
    pub marks_messages: bool,
    /// The tools that it lets scripts call, if it has adopted them. `settings` are those of direct calls.
    #[serde(skip)]
    pub script_tools: Vec<String>,
    /// The task that it was started with.
    pub task: String,
    /// Changes when the settings do, but not with a time or an id in the system prompt.
    pub digest: String,
}

/// How a program is started for one task.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Invocation {
    pub command: Vec<String>,
    pub stdin: String,
}

impl Agent {
    /// A program in which no tool is known to read.
    pub fn new(folder: PathBuf) -> Self {
        Self {
            folder,
            env: IndexMap::new(),
            read: Patterns::default(),
            finals: Patterns::default(),
            stubs: IndexMap::new(),
            answer: AnswerFrom::default(),
            timeout: Duration::from_secs(120),
            opening: None,
            may_offer_scripts: false,
        }
    }

    /// Whether it let scripts call any tool when it was started.
    pub fn uses_scripts(&self) -> bool {
        self.opening.as_ref().is_some_and(|opening| !opening.script_tools.is_empty())
    }

    /// Whether the model hands the program its answer through this tool.
    pub fn is_final(&self, name: &str) -> bool {
        self.finals.matches(name)
    }

    pub fn only_reads(&self, name: &str) -> bool {
        self.read.matches(name) || self.is_final(name)
    }

    /// Whether the program may see calls of this tool.
    pub fn lets_run(&self, name: &str, allow_writes: &[String]) -> bool {
        self.only_reads(name) || allow_writes.iter().any(|allowed| allowed == name)
    }

    /// The custom tools that one of its requests offers.
    pub fn tools(&self, offered: &Settings) -> Vec<Tool> {
        let tool = |offered: &OfferedTool| {
            let mut tool = self.tool_named(&offered.name);
            tool.definition.description = as_text(offered.field("description"));
            tool.definition.input_schema = offered.field("input_schema").clone();
            tool.definition.input_examples = offered.other.get("input_examples").cloned();
            tool
        };
        offered.tools.iter().filter(|tool| tool.kind() == "custom").map(tool).collect()
    }

    /// One of its tools, with all that the scenario says of it and no description.
    pub fn tool_named(&self, name: &str) -> Tool {
        let mut options = ToolOptions::new("agent".to_owned());
        options.timeout = self.timeout;
        let stubs = self.stubs.iter().filter(|(pattern, _)| wildmatch::WildMatch::new(pattern).matches(name));
        if let Some(stub) = self.stubs.get(name).or(stubs.map(|(_, stub)| stub).next()) {
            options.stub.clone_from(stub);
        }
        if self.is_final(name) {
            (options.caller, options.defer_loading) = (Some(Callers::Direct), Some(false));
        }
        let effect = if self.only_reads(name) { Effect::Read } else { Effect::Write };
        Tool::new(Definition::new(name, "", any_object()), Source::Agent, effect, options)
    }
}

impl Opening {
    /// What the program's own markers share between trials.
    pub fn cache(&self) -> Cache {
        if self.settings.marks_prefix() {
            Cache::Warm
        } else if self.marks_messages || self.settings.cache_control.is_some() {
            Cache::Cold
        } else {
            Cache::None
        }
    }
}

pub(super) fn resolve(spec: &ScenarioSpec, document: &Document) -> Result<Option<Agent>> {
    let Some(agent) = &spec.agent else { return Ok(None) };
    let own = [
        ("system", spec.system.is_some()),
        ("tools", !spec.tools.is_empty()),
        ("max_tokens", spec.max_tokens.is_some()),
        ("workspace", spec.workspace.is_some()),
        ("files", spec.tasks.iter().any(|task| !task.files.is_empty())),
    ];
    if let Some((key, _)) = own.into_iter().find(|(_, is_given)| *is_given) {
        let message = format!("`{key}` does not apply to a scenario with an `agent`, whose program sends its own");
        return Err(document.problem(key, message).help("remove it, and change the program instead"));
    }
    if agent.command.is_empty() {
        return Err(document.problem("agent.command", "the command is empty"));
    }
    let folder = match &agent.folder {
        Some(folder) => existing(folder, document, "agent.folder")?,
        None => folder_of(document.path()).to_owned(),
    };
    let default = Agent::new(folder);
    Ok(Some(Agent {
        env: agent.env.clone(),
        read: Patterns(agent.read.to_vec()),
        finals: Patterns(agent.finals.to_vec()),
        stubs: agent.stubs.iter().map(|(name, stub)| (name.clone(), as_text(stub))).collect(),
        answer: agent.answer,
        timeout: agent.timeout.map_or(default.timeout, |span| span.0),
        ..default
    }))
}

impl Invocation {
    /// Fills a command's placeholders. A command with no `{{ prompt }}` gets the turns on stdin, one a line.
    pub fn new(words: &[String], turns: &[String], params: &Map<String, Value>) -> Result<Self> {
        // One word that holds spaces is a whole command line.
        let split = match words {
            [line] if !std::path::Path::new(line).exists() => Self::split(line)?,
            _ => words.to_vec(),
        };
        let mut params = params.clone();
        if !turns.is_empty() {
            params.insert("prompt".to_owned(), turns.join("\n").into());
        }
        // With no parameter at all, `fill` would take an unknown name for plain text.
        params.entry("id").or_insert(Value::Null);
        let is_shell = split.first().is_some_and(|program| SHELLS.contains(&program.rsplit('/').next().unwrap_or("")));
        let (mut command, mut takes_prompt) = (Vec::new(), false);
        for (index, word) in split.iter().enumerate() {
            let unspaced = word.replace(' ', "");
            takes_prompt |= unspaced.contains("{{prompt}}");
            if unspaced == "{{prompt}}" && turns.len() > 1 {
                command.extend_from_slice(turns);
                continue;
            }
            let filled = fill(word, &params)?;
            let is_script =
                is_shell && index > 0 && split[index - 1].starts_with('-') && split[index - 1].ends_with('c');
            let specials = |text: &str| text.matches(|c| "'\"`$\\;&|<>()\n".contains(c)).count();
            if is_script && specials(&filled) > specials(word) {
                let problem = Problem::new("a task's text would become part of a shell script, which could run it");
                return Err(problem.help(r#"pass it as an argument: [sh, -c, 'my-agent "$1"', sh, "{{ prompt }}"]"#));
            }
            command.push(filled);
        }
        let lines = turns.iter().filter(|_| !takes_prompt);
        Ok(Self { command, stdin: lines.map(|turn| format!("{}\n", turn.trim_end())).collect() })
    }

    /// The words of a command line, as a shell would split them. A placeholder needs no quotes.
    pub fn split(line: &str) -> Result<Vec<String>> {
        // Names are compared without their spaces and underscores, so this still names the same parameter.
        let unspaced = replace_placeholders(line, |name| Some(["{{", &name.replace(' ', "_"), "}}"].concat()));
        let words =
            shlex::split(&unspaced).ok_or_else(|| Problem::new("the command has a quote that is never closed"))?;
        Ok(words.iter().map(|word| replace_placeholders(word, |name| Some(["{{ ", name, " }}"].concat()))).collect())
    }
}
