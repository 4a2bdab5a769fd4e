//! The entries of a new scenario's `tools`: one for each file of definitions and each MCP server.

use std::path::Path;

use super::paths::{name_from_file, seen_from};
use super::text::{Yaml, list, quoted};
use crate::scenario::{Definition, McpTransport, read_definitions};
use crate::util::problem::{Problem, Result};
use crate::util::words::listed;
use crate::{tools, traffic};

#[derive(Default)]
pub struct Entry {
    /// What a scenario with no other entry is called.
    pub name: String,
    pub yaml: Yaml,
    pub definitions: Vec<Definition>,
    /// The names of the tools that may be run.
    pub reads: Vec<String>,
    pub notes: Vec<String>,
}

impl Entry {
    /// For a scenario in `folder`, after the `earlier` entries.
    pub fn of_definitions(path: &Path, folder: &Path, earlier: &[Self]) -> Result<Self> {
        let definitions = read_definitions(path).map_err(|problem| {
            let seems = traffic::guess(path).filter(|kind| *kind != traffic::DEFINITIONS);
            let problem = seems.map_or(problem, |kind| Problem::new(format!("{} seems to be {kind}", path.display())));
            problem.help("--from takes MCP servers and files of tool definitions, or else traffic that `tally` reads")
        })?;
        let mut entry = Self { name: name_from_file(path), definitions, ..Self::default() };
        entry.yaml.line(format!("  - definitions: {}", quoted(&seen_from(folder, path)?)));
        entry.leave_out_repeats(earlier, 4)?;
        let yaml = &mut entry.yaml;
        yaml.comment(
            4,
            "A placeholder. The size of the results decides which mode wins, so put real ones here, such as:",
        );
        yaml.line("    #   source: { command: [./run-tool, \"{tool}\"] }");
        yaml.line(
            "    #   read: [get_*, list_*]   # the tools that change nothing; the rest get a stub and are not run",
        );
        yaml.line(r#"    source: { text: '{"placeholder": true}' }"#);
        entry
            .notes
            .push("The tools return a placeholder. Give them a real `source` before you trust the estimate.".into());
        Ok(entry)
    }

    /// For a scenario in `folder`, after the `earlier` entries.
    pub async fn of_server(transport: &McpTransport, folder: &Path, earlier: &[Self]) -> Result<Self> {
        let mut entry = Self { name: "mcp".to_owned(), ..Self::default() };
        for tool in tools::list_mcp_tools(transport, folder).await? {
            if tool.read_only_hint {
                entry.reads.push(tool.definition.name.clone());
            }
            entry.definitions.push(tool.definition);
        }
        entry.yaml.line("  - mcp:");
        let (key, map) = match transport {
            McpTransport::Http { url, headers } => {
                entry.yaml.line(format!("      url: {}", quoted(url)));
                ("headers", headers)
            }
            McpTransport::Stdio { command, env } => {
                entry.yaml.comment(6, "It starts in this file's folder.");
                entry.yaml.line(format!("      command: {}", list(command)));
                if let Some(word) = command.iter().find(|word| word.contains("mcp") || word.contains("server")) {
                    entry.name = name_from_file(word.as_ref());
                }
                ("env", env)
            }
        };
        if !map.is_empty() {
            let pairs: Vec<String> =
                map.iter().map(|(name, value)| format!("{}: {}", quoted(name), quoted(value))).collect();
            entry.yaml.line(format!("      {key}: {{ {} }}", pairs.join(", ")));
        }
        entry.leave_out_repeats(earlier, 6)?;
        entry.yaml.comment(
            6,
            "The server says that these only read. Check that: they are really run, and the rest get a stub.",
        );
        entry.yaml.line(if entry.reads.is_empty() { "      read: []" } else { "      read:" });
        for name in &entry.reads {
            entry.yaml.line(format!("        - {}", quoted(name)));
        }
        let server = if earlier.is_empty() { "The server".to_owned() } else { format!("Server {}", earlier.len() + 1) };
        entry.notes.push(match (entry.reads.len(), entry.definitions.len()) {
            (0, _) => format!("{server} marks no tool as read-only, so none is run until you list it under `read`."),
            (reads, all) => format!("{server} marks {reads} of its {all} tools as read-only. Only those will be run."),
        });
        Ok(entry)
    }

    /// The API refuses two tools of one name, so the earlier entry keeps it.
    fn leave_out_repeats(&mut self, earlier: &[Self], indent: usize) -> Result<()> {
        let is_taken = |name: &String| earlier.iter().flat_map(|entry| &entry.definitions).any(|it| it.name == *name);
        let repeats: Vec<String> =
            self.definitions.extract_if(.., |tool| is_taken(&tool.name)).map(|it| it.name).collect();
        if repeats.is_empty() {
            return Ok(());
        }
        let (place, repeats) = (earlier.len() + 1, listed(repeats));
        if self.definitions.is_empty() {
            return Err(Problem::new(format!("--from number {place} adds no tool, since earlier ones have {repeats}")));
        }
        self.reads.retain(|name| !is_taken(name));
        let kept: Vec<&String> = self.definitions.iter().map(|tool| &tool.name).collect();
        self.yaml.line(format!("{:indent$}only: {}", "", list(&kept)));
        self.notes.push(format!(
            "Tools of --from number {place} are left out because an earlier one has their names: {repeats}."
        ));
        Ok(())
    }
}
