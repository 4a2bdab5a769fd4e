//! The files that `init` writes: all of them or none.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use crate::privacy::git;
use crate::scenario::Scenario;
use crate::util::problem::{Problem, Result};

const SCHEMA_FILE: &str = "scenario.schema.json";

/// What `init` is to write in a project's `scenarios/`.
#[derive(Debug, Default)]
pub struct NewFiles {
    /// Each file's path in that folder, and its text.
    pub files: Vec<(String, String)>,
    /// The paths that hold data from the user's traffic.
    pub private: Vec<String>,
    /// What the user should know of it.
    pub notes: Vec<String>,
    /// The recordings that were not read, or not all of them, each with the reason.
    pub unreadable: Vec<String>,
}

/// Where a project keeps its scenarios.
pub fn scenario_folder(project: &Path) -> PathBuf {
    if project == Path::new(".") { "scenarios".into() } else { project.join("scenarios") }
}

impl NewFiles {
    pub fn add_scenario(&mut self, name: &str, yaml: &str) {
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

        if !self.private.is_empty() {
            git::hide_imported(&folder, &self.private)?;
        }
        let mut written = Vec::new();
        let write_and_load = || {
            for (path, text) in wanted {
                let mut file = create(&path, File::options().write(true).create_new(true))?;
                written.push(path.clone());
                file.write_all(text.as_bytes()).map_err(|error| Problem::io("write", &path, error))?;
            }
            for path in written.iter().filter(|path| path.extension().is_some_and(|end| end == "yaml")) {
                Scenario::load(path).map_err(|problem| Problem { place: None, ..problem })?;
            }
            Ok(())
        };
        if let Err(problem) = write_and_load() {
            for path in &written {
                drop(fs::remove_file(path));
            }
            return Err(problem);
        }
        Ok(written)
    }
}

fn create(path: &Path, options: &fs::OpenOptions) -> Result<File> {
    let opened = fs::create_dir_all(path.parent().unwrap_or(path)).and_then(|()| options.open(path));
    opened.map_err(|error| Problem::io("write", path, error))
}
