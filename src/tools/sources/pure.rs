//! Sources whose result depends only on the scenario's files and the arguments.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use serde_json::{Map, Value};
use xxhash_rust::xxh3::xxh3_128;

use crate::api::Text;
use crate::tools::sandbox::{Cause, PythonFile, function_names};
use crate::util::files::{self, MIB};
use crate::util::problem::{Problem, Result};
use crate::util::table::Index;

const IMPORT_HELP: &str = "`python:` runs in a sandbox with a few standard modules and no packages. To call your real code, \
measure your own agent with `callcost init --agent`, or use a `command` source";
const CACHE_BYTES: u64 = 256 * MIB;

#[derive(Clone)]
pub enum Pure {
    Text(Text),
    Table(Arc<Index>),
    Python { file: Arc<PythonSource>, function: String },
}

impl Pure {
    /// Tells apart the tasks for which the same call has different results.
    pub fn params_digest(&self, params: &Params) -> u128 {
        match self {
            Self::Python { file, .. } => file.params_digest(params),
            _ => 0,
        }
    }

    pub fn call(&self, input: Value, params: &Params, timeout: Duration) -> Result<String, String> {
        match self {
            Self::Text(text) => Ok(text.to_string()),
            Self::Table(index) => index.lookup(input.as_object().unwrap_or(&Map::new())),
            Self::Python { file, function } => match file.with(params).call(function, &input, timeout) {
                Ok(Value::String(text)) => Ok(text),
                Ok(value) => Ok(value.to_string()),
                Err(error) if error.cause == Cause::Import => Err(format!("{}\n{IMPORT_HELP}", error.summary)),
                Err(error) => Err(error.summary),
            },
        }
    }
}

/// A task's parameters.
pub struct Params {
    values: Map<String, Value>,
    digest: OnceLock<u128>,
}

impl Params {
    pub fn new(values: Map<String, Value>) -> Self {
        Self { values, digest: OnceLock::new() }
    }
}

pub struct PythonSource {
    path: PathBuf,
    pub source: String,
    reads_params: bool,
    functions: Vec<String>,
    name: String,
    digest: u128,
}

impl PythonSource {
    /// Runs the file with the first task's parameters, to find its mistakes early.
    pub fn read(path: &Path, params: &Params) -> Result<Self> {
        let source = files::read_text(path, 16 * MIB)?.replace("\r\n", "\n");
        let reads_params = source.contains("params");
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let digest = xxh3_128(format!("{name}\n{source}").as_bytes());
        let mut file = Self { path: path.to_owned(), source, reads_params, functions: Vec::new(), name, digest };
        file.functions = file.with(params).functions().map_err(|error| {
            let problem = Problem::new(format!("the Python file failed:\n{}", error.text)).in_file(path);
            if error.cause == Cause::Import { problem.help(IMPORT_HELP) } else { problem }
        })?;
        Ok(file)
    }

    pub fn function_for(&self, tool: &str) -> Result<String> {
        let function = function_names(&[tool]).remove(0);
        if self.functions.contains(&function) {
            return Ok(function);
        }
        Err(Problem::new(format!("{} has no function `{function}`", self.path.display()))
            .help(format!("add `def {function}(...)`"))
            .suggest(&function, self.functions.iter().map(String::as_str)))
    }

    fn params_digest(&self, params: &Params) -> u128 {
        let digest = || xxh3_128(crate::api::raw(&params.values).get().as_bytes());
        if self.reads_params { *params.digest.get_or_init(digest) } else { 0 }
    }

    fn with<'a>(&'a self, params: &'a Params) -> PythonFile<'a> {
        let digest = self.digest ^ self.params_digest(params);
        PythonFile { name: &self.name, source: &self.source, params: &params.values, digest }
    }
}

/// The tool's index, the digest of the parameters, and the arguments.
pub type Key = (usize, u128, String);

/// Finished results. Trials share each one, and with it the work of escaping and hashing it.
#[derive(Default)]
pub struct Cache(Mutex<(HashMap<Key, Text>, u64)>);

impl Cache {
    pub fn get(&self, key: &Key) -> Option<Text> {
        self.0.lock().expect("never poisoned").0.get(key).cloned()
    }

    /// Keeps a result, and gives the copy that everyone shares. A full cache starts again.
    pub fn keep(&self, key: Key, result: Text) -> Text {
        let (results, bytes) = &mut *self.0.lock().expect("never poisoned");
        if *bytes > CACHE_BYTES {
            (*results, *bytes) = Default::default();
        }
        *bytes += (key.2.len() + result.len()) as u64;
        results.entry(key).or_insert(result).clone()
    }
}
