//! Where results come from, opened and ready to answer.

mod outside;
mod pure;
mod recorded;
mod tables;

use std::collections::HashMap;
use std::hash::Hash;
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::Map;

pub(super) use outside::Outside;
pub use outside::RustTool;
pub(super) use pure::{Cache, Params, Pure};
pub(super) use recorded::canonical;
pub use tables::TableCache;

use super::environment::ToolUrl;
use super::limits::off_thread;
use super::mcp;
use super::process::Program;
use crate::privacy::redact::Redactor;
use crate::privacy::secrets::Secrets;
use crate::scenario::{Scenario, Source, Tool, ToolEntry};
use crate::util::problem::{Problem, Result};
use crate::util::table::Index;
use pure::PythonSource;
use recorded::RecordedResults;

pub(super) enum OpenSource {
    Pure(Pure),
    Recorded(Arc<RecordedResults>),
    Outside(Outside),
}

/// Opens sources. Tools that share a file or a host share what was opened.
pub(super) struct Loader<'a> {
    scenario: &'a Scenario,
    servers: &'a mcp::Servers,
    rust: &'a HashMap<String, RustTool>,
    cache: &'a TableCache,
    redactor: &'a Redactor,
    secrets: &'a mut Secrets,
    tables: HashMap<(PathBuf, Option<char>), Arc<Index>>,
    python: HashMap<PathBuf, Arc<PythonSource>>,
    recordings: HashMap<PathBuf, Arc<RecordedResults>>,
    clients: HashMap<String, reqwest::Client>,
}

impl<'a> Loader<'a> {
    pub fn new(
        scenario: &'a Scenario,
        servers: &'a mcp::Servers,
        rust: &'a HashMap<String, RustTool>,
        cache: &'a TableCache,
        redactor: &'a Redactor,
        secrets: &'a mut Secrets,
    ) -> Self {
        let (tables, python, recordings, clients) = Default::default();
        Self { scenario, servers, rust, cache, redactor, secrets, tables, python, recordings, clients }
    }

    pub async fn load(&mut self, tool: &Tool) -> Result<OpenSource> {
        let opened = self.open(tool).await;
        opened.map_err(|problem| self.scenario.locate(problem, &format!("{}.source", tool.options.key)))
    }

    /// What all the tools with this source say, since they share one table and so one spelling of its columns.
    fn descriptions_of(&self, source: &Source) -> String {
        let description = |entry: &'a ToolEntry| match entry {
            ToolEntry::Custom(tool) if tool.source == *source => Some(tool.definition.description.as_str()),
            _ => None,
        };
        self.scenario.tools.iter().filter_map(description).collect()
    }

    async fn open(&mut self, tool: &Tool) -> Result<OpenSource> {
        let name = &tool.definition.name;
        // A replay serves other tools' stand-ins from its fixture, and only our files can say what those stood for.
        let redacts = !self.scenario.redact.is_empty();
        let learn = |text: &str| self.redactor.learn(text);
        Ok(match &tool.source {
            Source::Text(text) => OpenSource::Pure(Pure::Text(text.as_str().into())),
            Source::Table { file, decimal } => {
                let key = (file.clone(), *decimal);
                let is_new = !self.tables.contains_key(&key);
                if is_new {
                    let (cache, wanted) =
                        (self.cache.clone(), (file.clone(), *decimal, self.descriptions_of(&tool.source)));
                    self.tables
                        .insert(key.clone(), off_thread(move || cache.read(wanted)).await.map_err(Problem::new)??);
                }
                let index = Arc::clone(&self.tables[&key]);
                if redacts && is_new {
                    learn(&index.lookup(&Map::new()).unwrap_or_default());
                }
                OpenSource::Pure(Pure::Table(index))
            }
            Source::Python(path) => {
                let params =
                    Params::new(self.scenario.tasks.first().map(|task| task.params.clone()).unwrap_or_default());
                let read = move |path: PathBuf| PythonSource::read(&path, &params);
                let (file, is_new) = shared(&mut self.python, path.clone(), read).await?;
                if redacts && is_new {
                    learn(&file.source);
                }
                OpenSource::Pure(Pure::Python { function: file.function_for(name)?, file })
            }
            Source::Recorded(path) => {
                let read = |path: PathBuf| RecordedResults::read(&path);
                let (recording, is_new) = shared(&mut self.recordings, path.clone(), read).await?;
                if redacts && is_new {
                    for input in recording.inputs() {
                        learn(input);
                    }
                }
                OpenSource::Recorded(recording)
            }
            Source::Command(words) => {
                OpenSource::Outside(Outside::Command(Program::find(words, self.scenario.folder())?))
            }
            Source::Http { url, headers } => {
                let endpoint = ToolUrl::new(url, headers, self.secrets)?;
                let host = endpoint.url.origin().ascii_serialization();
                let client = self.clients.get(&host).cloned().map_or_else(|| endpoint.client(), Ok)?;
                self.clients.insert(host, client.clone());
                OpenSource::Outside(Outside::Http(client, endpoint))
            }
            Source::Mcp(entry) => OpenSource::Outside(Outside::Mcp(self.servers.running(*entry))),
            Source::Rust | Source::Agent => {
                let missing = || {
                    Problem::new(format!("`{name}` is a Rust tool, and no function was supplied for it"))
                        .help("run this scenario from the program that defines the tool")
                };
                OpenSource::Outside(Outside::Rust(Arc::clone(self.rust.get(name).ok_or_else(missing)?)))
            }
        })
    }
}

/// What was read for this key, and whether that happened just now.
async fn shared<K: Clone + Eq + Hash + Send + 'static, T: Send + 'static>(
    known: &mut HashMap<K, Arc<T>>,
    key: K,
    read: impl FnOnce(K) -> Result<T> + Send + 'static,
) -> Result<(Arc<T>, bool)> {
    if let Some(found) = known.get(&key) {
        return Ok((Arc::clone(found), false));
    }
    let argument = key.clone();
    let fresh = Arc::new(off_thread(move || read(argument)).await.map_err(Problem::new)??);
    known.insert(key, Arc::clone(&fresh));
    Ok((fresh, true))
}
