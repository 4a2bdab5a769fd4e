//! Where results come from, opened and ready to answer.

mod outside;
mod pure;
mod recorded;
mod tables;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::Map;

pub(super) use outside::Outside;
pub use outside::RustTool;
pub(super) use pure::{Cache, Key, Params, Pure};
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

    /// The redactor learns each file. A replay serves other tools' stand-ins from its fixture, and only our files can
    /// say what those stood for.
    async fn open(&mut self, tool: &Tool) -> Result<OpenSource> {
        let name = &tool.definition.name;
        Ok(match &tool.source {
            Source::Text(text) => OpenSource::Pure(Pure::Text(text.as_str().into())),
            Source::Table { file, decimal } => {
                let key = (file.clone(), *decimal);
                if !self.tables.contains_key(&key) {
                    let (cache, wanted) =
                        (self.cache.clone(), (file.clone(), *decimal, self.descriptions_of(&tool.source)));
                    let index = read_off_thread(move || cache.read(wanted)).await?;
                    if self.redactor.is_active() {
                        self.redactor.learn(&index.lookup(&Map::new()).unwrap_or_default());
                    }
                    self.tables.insert(key.clone(), index);
                }
                OpenSource::Pure(Pure::Table(Arc::clone(&self.tables[&key])))
            }
            Source::Python(path) => {
                if !self.python.contains_key(path) {
                    let params = self.scenario.tasks.first().map(|task| task.params.clone()).unwrap_or_default();
                    let owned = path.clone();
                    let file = read_off_thread(move || PythonSource::read(&owned, &Params::new(params))).await?;
                    self.redactor.learn(&file.source);
                    self.python.insert(path.clone(), Arc::new(file));
                }
                let file = Arc::clone(&self.python[path]);
                OpenSource::Pure(Pure::Python { function: file.function_for(name)?, file })
            }
            Source::Recorded(path) => {
                if !self.recordings.contains_key(path) {
                    let owned = path.clone();
                    let recording = read_off_thread(move || RecordedResults::read(&owned)).await?;
                    for input in recording.inputs() {
                        self.redactor.learn(input);
                    }
                    self.recordings.insert(path.clone(), Arc::new(recording));
                }
                OpenSource::Recorded(Arc::clone(&self.recordings[path]))
            }
            Source::Command(words) => {
                OpenSource::Outside(Outside::Command(Program::find(words, self.scenario.folder())?))
            }
            Source::Http { url, headers } => {
                let endpoint = ToolUrl::new(url, headers, self.secrets)?;
                let host = endpoint.url.origin().ascii_serialization();
                if !self.clients.contains_key(&host) {
                    self.clients.insert(host.clone(), endpoint.client()?);
                }
                OpenSource::Outside(Outside::Http(self.clients[&host].clone(), endpoint))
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

async fn read_off_thread<T: Send + 'static>(read: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    off_thread(read).await.map_err(Problem::new)?
}
