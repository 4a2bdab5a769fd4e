//! Writes a first scenario: a sample, or one made from the user's tools or traffic.

mod cleaner;
mod new_files;
mod options;
mod paths;
mod sample;
mod script;
mod source;
mod starter;
mod text;
mod traffic;
mod workload;

use std::path::{Path, PathBuf};

use self::new_files::{NewFiles, scenario_folder};
pub use self::options::Options;
pub use self::source::Source;
use crate::privacy::redact::Redactor;
use crate::util::problem::{Problem, Result};

/// Writes a project's first scenarios, and gives the paths written. A failure leaves no new folder behind.
pub async fn write_project(project: &Path, options: &Options<'_>) -> Result<(Vec<PathBuf>, NewFiles)> {
    let folder = scenario_folder(project);
    let _new_folders = RemovedIfEmpty(folder.ancestors().take_while(|folder| !folder.exists()).collect());
    std::fs::create_dir_all(&folder).map_err(|error| Problem::io("create", &folder, error))?;
    let files = match options.from {
        Some(source) => from_source(source, &folder, options).await?,
        None => demo(),
    };
    Ok((files.write(project)?, files))
}

struct RemovedIfEmpty<'a>(Vec<&'a Path>);

impl Drop for RemovedIfEmpty<'_> {
    fn drop(&mut self) {
        for folder in &self.0 {
            std::fs::remove_dir(folder).ok();
        }
    }
}

async fn from_source(source: Source<'_>, folder: &Path, options: &Options<'_>) -> Result<NewFiles> {
    Redactor::new(options.redact)?;
    if !options.headers.is_empty() && !matches!(source, Source::Url(_)) {
        return Err(Problem::new("--header is for an MCP server's URL, and --from is not one")
            .help("give a command its credential as a variable, as in --from 'KEY=${KEY} my-server'"));
    }
    match source {
        Source::Url(url) => starter::from_mcp(&starter::http(url, options.headers)?, folder, options.redact).await,
        Source::Command(line) => starter::from_mcp(&starter::stdio(line, folder)?, folder, options.redact).await,
        Source::Path(path) => match traffic::from_traffic(path, options)? {
            Some(files) => Ok(files),
            None => starter::from_definitions(path, folder, options.redact),
        },
    }
}

/// The sample project.
fn demo() -> NewFiles {
    let mut new = NewFiles::default();
    new.add_scenario("stock-check", include_str!("demo/stock-check.yaml"));
    new.files.push(("stock-check/warehouses.csv".into(), include_str!("demo/warehouses.csv").into()));
    new.files.push(("stock-check/stock.csv".into(), include_str!("demo/stock.csv").into()));
    new
}
