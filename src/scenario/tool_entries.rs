//! Checks the entries of `tools`, and tells their four forms apart.

use std::collections::HashSet;
use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};

use super::paths::{at, existing};
use super::spec::{McpSpec, SourceSpec, ToolSpec};
use super::template::as_text;
use super::tool::any_object;
use super::{BuiltIn, Definition, Effect, Family, McpServer, McpTransport, Patterns, SCRIPT_TOOL};
use super::{Source, Tool, ToolEntry, ToolOptions};
use crate::api::limits::{LONGEST_TOOL_NAME, is_tool_name};
use crate::util::files::{self, MIB};
use crate::util::problem::{Problem, Result};
use crate::util::table::LARGEST_RESULT;
use crate::util::yaml::Document;

pub(super) fn resolve(specs: Vec<ToolSpec>, document: &Document) -> Result<Vec<ToolEntry>> {
    let mut entries = Vec::new();
    let mut names = HashSet::from([SCRIPT_TOOL.to_owned()]);
    for (index, spec) in specs.iter().enumerate() {
        let entry = Entry { spec, key: format!("tools[{index}]"), document };
        for resolved in entry.resolve()? {
            let name = match &resolved {
                ToolEntry::Custom(tool) => Some(tool.definition.name.as_str()),
                ToolEntry::BuiltIn(tool) => Some(tool.family.tool_name()),
                ToolEntry::Mcp(_) => None,
            };
            if let Some(name) = name.filter(|name| !names.insert((*name).to_owned())) {
                let problem = entry.problem("name", format!("the name `{name}` is already taken"));
                return Err(problem.help("rename one tool"));
            }
            entries.push(resolved);
        }
    }
    Ok(entries)
}

/// Reads a JSON list of tool definitions, or an object with such a list under `tools`.
/// Built-in tools in it, which have a dated `type`, are left out.
pub fn read_definitions(path: &Path) -> Result<Vec<Definition>> {
    let bad = |error: serde_json::Error| {
        Problem::new(format!("this is not a list of tool definitions: {error}")).in_file(path)
    };
    let file: Value = crate::util::json::parse(files::read_text(path, 64 * MIB)?).map_err(bad)?;
    let listed = Vec::<Value>::deserialize(file.get("tools").unwrap_or(&file)).map_err(bad)?;
    let is_custom = |tool: &&Value| tool["type"].as_str().and_then(crate::api::tool_version).is_none();
    let read = |tool: &Value| Definition::deserialize(tool.get("function").unwrap_or(tool)).map_err(bad);
    listed.iter().filter(is_custom).map(read).collect()
}

struct Entry<'a> {
    spec: &'a ToolSpec,
    key: String,
    document: &'a Document,
}

impl Entry<'_> {
    fn problem(&self, field: &str, message: impl Into<String>) -> Problem {
        self.document.problem(&format!("{}.{field}", self.key), message)
    }

    fn resolve(&self) -> Result<Vec<ToolEntry>> {
        let spec = self.spec;
        let kind = spec.kind.as_deref().filter(|kind| *kind != "custom");
        match (&spec.mcp, kind, &spec.definitions) {
            (Some(server), ..) => Ok(vec![ToolEntry::Mcp(self.mcp(server)?)]),
            (_, Some(kind), _) => Ok(vec![ToolEntry::BuiltIn(self.built_in(kind)?)]),
            (_, _, Some(file)) => self.definitions(file),
            _ => Ok(vec![self.tool(self.definition()?, spec.effect)?]),
        }
    }

    fn definition(&self) -> Result<Definition> {
        let spec = self.spec;
        let of_definition =
            ["name", "description", "input_schema", "strict", "input_examples", "eager_input_streaming"];
        self.allow_only("a single tool", &[&of_definition[..], &["source", "effect"]].concat())?;
        Ok(Definition {
            name: spec.name.clone().ok_or_else(|| self.problem("name", "the tool has no name").help("add `name:`"))?,
            description: spec.description.clone().unwrap_or_default(),
            input_schema: spec.input_schema.clone().unwrap_or_else(any_object),
            strict: spec.strict,
            input_examples: spec.input_examples.clone(),
            eager_input_streaming: spec.eager_input_streaming,
        })
    }

    /// Refuses a key that belongs to another form of entry, since it would be ignored.
    fn allow_only(&self, form: &str, allowed: &[&str]) -> Result<()> {
        let spec = self.spec;
        let given = [
            ("name", spec.name.is_some()),
            ("description", spec.description.is_some()),
            ("input_schema", spec.input_schema.is_some()),
            ("strict", spec.strict.is_some()),
            ("input_examples", spec.input_examples.is_some()),
            ("eager_input_streaming", spec.eager_input_streaming.is_some()),
            ("source", spec.source.is_some()),
            ("effect", spec.effect.is_some()),
            ("definitions", spec.definitions.is_some()),
            ("only", spec.only.is_some()),
            ("read", spec.read.is_some()),
        ];
        let options = self.built_in_fields();
        let given =
            given.iter().filter(|(_, given)| *given).map(|(key, _)| *key).chain(options.keys().map(String::as_str));
        match given.into_iter().find(|key| !allowed.contains(key)) {
            Some(key) => Err(self.problem(key, format!("`{key}` does not apply to {form}")).help("move or remove it")),
            None => Ok(()),
        }
    }

    /// Refuses a key that is given without the one that it belongs to.
    fn only_with(&self, parent: &str, (key, is_given): (&str, bool), (owner, has_owner): (&str, bool)) -> Result<()> {
        if is_given && !has_owner {
            let problem = self.problem(&format!("{parent}.{key}"), format!("`{key}` applies only with `{owner}`"));
            return Err(problem.help("move or remove it"));
        }
        Ok(())
    }

    fn options(&self) -> Result<ToolOptions> {
        let spec = self.spec;
        if spec.max_result_bytes.is_some_and(|bytes| bytes > LARGEST_RESULT) {
            let message = format!("a result cannot pass {} MiB, since no request could hold it", LARGEST_RESULT / MIB);
            return Err(self.problem("max_result_bytes", message));
        }
        let default = ToolOptions::new(self.key.clone());
        Ok(ToolOptions {
            stub: spec.stub.as_ref().map_or(default.stub, as_text),
            caller: spec.caller,
            defer_loading: spec.defer_loading,
            timeout: spec.timeout.map_or(default.timeout, |span| span.0),
            max_result_bytes: spec.max_result_bytes.unwrap_or(default.max_result_bytes),
            latency: spec.latency.map(|span| span.0),
            output_documented: spec.output_documented,
            ..default
        })
    }

    fn tool(&self, definition: Definition, effect: Option<Effect>) -> Result<ToolEntry> {
        let name = &definition.name;
        if !is_tool_name(name) {
            let problem = self.problem("name", format!("`{name}` is not a tool name"));
            return Err(problem.help(format!("use 1 to {LONGEST_TOOL_NAME} letters, digits, _ or -")));
        }
        if definition.input_schema["type"] != "object" {
            let problem = self.problem("input_schema", format!("the schema of `{name}` does not describe an object"));
            return Err(problem.help("its `type` must be `object`, in lower case"));
        }
        let no_source =
            || self.problem("source", format!("`{name}` has no source")).help("add, say, `source: { text: ok }`");
        let source = self.source(self.spec.source.as_ref().ok_or_else(no_source)?, name)?;
        let undeclared = || {
            self.problem("effect", format!("`{name}` reaches your own systems, so it must say what it does there"))
                .help("add `effect: read` if it changes nothing, or `effect: write` to have it stubbed")
        };
        let effect =
            effect.or((source.is_pure() || source == Source::Rust).then_some(Effect::Read)).ok_or_else(undeclared)?;
        Ok(ToolEntry::Custom(Tool::new(definition, source, effect, self.options()?)))
    }

    fn source(&self, spec: &SourceSpec, tool: &str) -> Result<Source> {
        self.only_with("source", ("headers", !spec.headers.is_empty()), ("http", spec.http.is_some()))?;
        self.only_with("source", ("decimal", spec.decimal.is_some()), ("table", spec.table.is_some()))?;
        let file = |name: &String, kind: &str| existing(name, self.document, &format!("{}.source.{kind}", self.key));
        let named = |text: &String| text.replace("{tool}", tool);
        let command = spec.command.as_ref().filter(|words| !words.is_empty());
        let kinds = [
            spec.text.clone().map(|text| Ok(Source::Text(text))),
            spec.table.as_ref().map(|name| Ok(Source::Table { file: file(name, "table")?, decimal: spec.decimal })),
            spec.python.as_ref().map(|name| file(name, "python").map(Source::Python)),
            spec.recorded.as_ref().map(|name| file(name, "recorded").map(Source::Recorded)),
            command.map(|words| Ok(Source::Command(words.iter().map(named).collect()))),
            spec.http.as_ref().map(|url| Ok(Source::Http { url: named(url), headers: spec.headers.clone() })),
            spec.rust.then_some(Ok(Source::Rust)),
        ];
        let mut given = kinds.into_iter().flatten();
        if let (Some(source), None) = (given.next(), given.next()) {
            return source;
        }
        let problem = self.problem("source", "a source has exactly one kind");
        Err(problem.help("choose from: text, table, python, recorded, command, http"))
    }

    fn definitions(&self, file: &str) -> Result<Vec<ToolEntry>> {
        self.allow_only("a file of definitions", &["definitions", "source", "effect", "only", "read"])?;
        let key = format!("{}.definitions", self.key);
        let mut definitions = read_definitions(&existing(file, self.document, &key)?)
            .map_err(|problem| at(problem, self.document, &key))?;
        if let Some(only) = &self.spec.only {
            let only = Patterns(only.to_vec());
            definitions.retain(|definition| only.matches(&definition.name));
        }
        if definitions.is_empty() {
            let problem = self.problem("definitions", format!("{file} gives no tool"));
            return Err(problem.help("check the file, and `only`"));
        }
        if self.spec.read.is_some() && self.spec.effect.is_some() {
            return Err(self.problem("effect", "`read` and `effect` both say which tools write").help("keep one"));
        }
        let read = self.spec.read.as_ref().map(|read| Patterns(read.to_vec()));
        let tool = |definition: Definition| {
            let effect = read.as_ref().map(|read| read.effect(&definition.name)).or(self.spec.effect);
            self.tool(definition, effect)
        };
        definitions.into_iter().map(tool).collect()
    }

    fn mcp(&self, spec: &McpSpec) -> Result<McpServer> {
        self.allow_only("an MCP server, whose `read` and `only` go inside `mcp`", &[])?;
        let transport = match (spec.command.clone().filter(|words| !words.is_empty()), spec.url.clone()) {
            (Some(command), None) => McpTransport::Stdio { command, env: spec.env.clone() },
            (None, Some(url)) => McpTransport::Http { url, headers: spec.headers.clone() },
            _ => return Err(self.problem("mcp", "an MCP server has either a `command` or a `url`")),
        };
        self.only_with("mcp", ("env", !spec.env.is_empty()), ("command", spec.command.is_some()))?;
        self.only_with("mcp", ("headers", !spec.headers.is_empty()), ("url", spec.url.is_some()))?;
        let only = spec.only.as_ref().map(|only| Patterns(only.to_vec()));
        Ok(McpServer { transport, only, read: Patterns(spec.read.to_vec()), options: self.options()? })
    }

    fn built_in(&self, kind: &str) -> Result<BuiltIn> {
        if kind.starts_with("tool_search") {
            let problem = self.problem("type", "tool search is a setting of an arm");
            return Err(problem.help("add `tool_search: bm25` to an arm"));
        }
        let unknown = || {
            self.problem("type", format!("`{kind}` is not a built-in tool that callcost supports"))
                .suggest(kind, Family::TYPES.map(|(known, _)| known))
        };
        let family = Family::of(kind).ok_or_else(unknown)?;
        let web = ["name", "max_uses", "allowed_domains", "blocked_domains", "response_inclusion"];
        let allowed = match family {
            Family::WebSearch => [&web[..], &["user_location"]].concat(),
            Family::WebFetch => [&web[..], &["max_content_tokens", "citations", "use_cache"]].concat(),
            Family::TextEditor => vec!["name", "max_characters"],
            _ => vec!["name"],
        };
        self.allow_only(kind, &allowed)?;
        if self.spec.name.as_ref().is_some_and(|name| name != family.tool_name()) {
            return Err(self.problem("name", format!("the API calls this tool `{}`", family.tool_name())));
        }
        if self.spec.allowed_domains.is_some() && self.spec.blocked_domains.is_some() {
            return Err(self.problem("blocked_domains", "the API takes allowed or blocked domains, not both"));
        }
        Ok(BuiltIn { family, kind: kind.to_owned(), fields: self.built_in_fields(), options: self.options()? })
    }

    fn built_in_fields(&self) -> serde_json::Map<String, Value> {
        let spec = self.spec;
        let fields = [
            ("max_uses", json!(spec.max_uses)),
            ("allowed_domains", json!(spec.allowed_domains)),
            ("blocked_domains", json!(spec.blocked_domains)),
            ("user_location", json!(spec.user_location)),
            ("max_content_tokens", json!(spec.max_content_tokens)),
            ("citations", json!(spec.citations)),
            ("use_cache", json!(spec.use_cache)),
            ("response_inclusion", json!(spec.response_inclusion)),
            ("max_characters", json!(spec.max_characters)),
        ];
        fields.into_iter().filter(|(_, value)| !value.is_null()).map(|(key, value)| (key.to_owned(), value)).collect()
    }
}
