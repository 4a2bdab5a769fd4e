//! Writes a first scenario: a sample, or one made from the user's tools or traffic.

mod sample;
mod script;
mod starter;
mod text;
mod traffic;
mod workload;

use std::fs::{self, File};
use std::io::Write;
use std::path::{Component, Path, PathBuf};

pub use starter::{from_definitions, from_mcp, http, stdio};
pub use traffic::{Options, from_traffic};

use crate::scenario::Scenario;
use crate::util::problem::{Problem, Result};

/// The model of a scenario that names none that can be used.
const DEFAULT_MODEL: &str = "claude-sonnet-5-5";
const SCHEMA_FILE: &str = "scenario.schema.json";

/// What `init` is to write in a project's `scenarios/`.
#[derive(Debug, Default)]
pub struct Plan {
    /// Each file's path in that folder, and its text.
    files: Vec<(String, String)>,
    /// The paths that hold data from the user's traffic.
    private: Vec<String>,
    /// What the user should know of it.
    pub notes: Vec<String>,
    /// The recordings that were not read, or not all of them, each with the reason.
    pub unreadable: Vec<String>,
}

/// The sample project.
pub fn demo() -> Plan {
    let mut plan = Plan::default();
    plan.add_scenario("stock-check", include_str!("demo/stock-check.yaml"));
    plan.files.push(("stock-check/warehouses.csv".into(), include_str!("demo/warehouses.csv").into()));
    plan.files.push(("stock-check/stock.csv".into(), include_str!("demo/stock.csv").into()));
    plan
}

/// Where a project keeps its scenarios.
pub fn scenario_folder(project: &Path) -> PathBuf {
    if project == Path::new(".") { "scenarios".into() } else { project.join("scenarios") }
}

impl Plan {
    fn add_scenario(&mut self, name: &str, yaml: &str) {
        self.files.push((format!("{name}.yaml"), format!("# yaml-language-server: $schema={SCHEMA_FILE}\n{yaml}")));
    }

    /// Writes every file or none, and gives their paths. No file that exists is replaced.
    pub fn write(&self, project: &Path) -> Result<Vec<PathBuf>> {
        let folder = scenario_folder(project);
        let mut wanted: Vec<_> = self.files.iter().map(|(name, text)| (folder.join(name), text.as_str())).collect();
        let exists = |path: &Path| path.symlink_metadata().is_ok();
        if let Some((taken, _)) = wanted.iter().find(|(path, _)| exists(path)) {
            let problem = Problem::new(format!("{} exists already, so nothing was written", taken.display()));
            return Err(problem.help("name another folder, or move that file away"));
        }
        let schema = format!("{:#}\n", Scenario::json_schema());
        let shared = [(folder.join(SCHEMA_FILE), schema.as_str()), (folder.with_file_name(".gitignore"), "reports/\n")];
        wanted.extend(shared.into_iter().filter(|(path, _)| !exists(path)));

        self.keep_out_of_git(&folder)?;
        let mut written = Vec::new();
        let outcome = wanted.into_iter().try_for_each(|(path, text)| {
            let mut file = create(&path, File::options().write(true).create_new(true))?;
            written.push(path.clone());
            file.write_all(text.as_bytes()).map_err(|error| Problem::io("write", &path, error))
        });
        let mut scenarios = written.iter().filter(|path| path.extension().is_some_and(|end| end == "yaml"));
        let loads = |path| Scenario::load(path).map(drop).map_err(|problem| Problem { place: None, ..problem });
        outcome.and_then(|()| scenarios.try_for_each(loads)).inspect_err(|_| {
            written.iter().for_each(|path| drop(fs::remove_file(path)));
        })?;
        Ok(written)
    }

    /// Adds to the folder's `.gitignore`, before there is anything to commit by mistake.
    fn keep_out_of_git(&self, folder: &Path) -> Result<()> {
        if self.private.is_empty() {
            return Ok(());
        }
        let path = folder.join(".gitignore");
        let patterns: String = self.private.iter().map(|name| format!("/{name}\n")).collect();
        let lines = format!(
            "\n# From recorded traffic, which may hold customer data. To commit it, delete these lines.\n{patterns}"
        );
        let lines = if path.exists() { &lines } else { lines.trim_start() };
        let mut file = create(&path, File::options().append(true).create(true))?;
        file.write_all(lines.as_bytes()).map_err(|error| Problem::io("write", &path, error))
    }
}

fn create(path: &Path, options: &fs::OpenOptions) -> Result<File> {
    let opened = fs::create_dir_all(path.parent().unwrap_or(path)).and_then(|()| options.open(path));
    opened.map_err(|error| Problem::io("write", path, error))
}

/// A path as a scenario in `folder` names it: relative, unless the two share nothing but the root.
fn seen_from(folder: &Path, path: &Path) -> Result<String> {
    let real = |path: &Path| path.canonicalize().map_err(|error| Problem::io("find", path, error));
    // The last link is not followed: a virtual environment's `python` is one.
    let target = match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => real(&Path::new(".").join(parent))?.join(name),
        _ => real(path)?,
    };
    let folder = real(folder)?;
    let shared = folder.components().zip(target.components()).take_while(|(ours, its)| ours == its).count();
    let up = folder.components().skip(shared).map(|_| Component::ParentDir);
    let relative: PathBuf = up.chain(target.components().skip(shared)).collect();
    let relative = if relative.starts_with("..") { relative } else { Path::new(".").join(relative) };
    Ok(if shared > 1 { relative } else { target }.display().to_string())
}

/// A scenario's name from a file's or a server's.
fn name_from_file(path: &Path) -> String {
    let source = path.file_prefix().unwrap_or_default().to_string_lossy();
    let words = source.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let name = words.collect::<Vec<_>>().join("-").to_ascii_lowercase();
    if name.is_empty() { "scenario".to_owned() } else { name[..name.len().min(48)].trim_end_matches('-').to_owned() }
}
