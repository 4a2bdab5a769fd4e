//! Writes a first scenario: a sample, or one made from the user's tools or traffic.

mod baseline;
mod cleaner;
mod entries;
mod new_files;
mod options;
mod paths;
mod program;
mod sample;
mod script;
mod servers;
mod source;
mod starter;
mod text;
mod traffic;
mod workload;

use std::path::{Path, PathBuf};

use self::entries::Entry;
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
    let files = match options.agent {
        Some(command) => program::from_program(command, &folder, options.book).await?,
        None if options.from.is_empty() => demo(),
        None => from_sources(&folder, options).await?,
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

async fn from_sources(folder: &Path, options: &Options<'_>) -> Result<NewFiles> {
    Redactor::new(options.redact)?;
    let paths: Option<Vec<PathBuf>> = options.from.iter().map(Source::path).collect();
    if let Some(paths) = paths
        && let Some(files) = traffic::from_traffic(&paths, options)?
    {
        return Ok(files);
    }
    let mut entries = Vec::new();
    for source in options.from {
        entries.push(match *source {
            Source::Url(url, headers) => Entry::of_server(&servers::http(url, headers)?, folder, &entries).await?,
            Source::Command(line) => Entry::of_server(&servers::stdio(line, folder)?, folder, &entries).await?,
            Source::Path(path) => Entry::of_definitions(path, folder, &entries)?,
        });
    }
    starter::starter(&entries, options.redact)
}

/// The sample project.
fn demo() -> NewFiles {
    let mut new = NewFiles::default();
    new.add_scenario("stock-check", include_str!("demo/stock-check.yaml"));
    new.files.push(("stock-check/warehouses.csv".into(), include_str!("demo/warehouses.csv").into()));
    new.files.push(("stock-check/stock.csv".into(), include_str!("demo/stock.csv").into()));
    new
}
