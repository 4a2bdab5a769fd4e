//! One trial's copy of the workspace folder.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tempfile::TempDir;
use walkdir::{FileType, WalkDir};

use crate::scenario::Scenario;
use crate::util::files::MIB;
use crate::util::problem::{Problem, Result};

/// Where the model sees the workspace.
pub(super) const MOUNT: &str = "/workspace";
/// Every trial copies the folder, so it has to be small.
const MOST_ENTRIES: usize = 50_000;
const MOST_BYTES: u64 = 512 * MIB;

/// What the workspace folder holds, parents first. Links are never followed.
pub(super) fn entries(scenario: &Scenario) -> Result<Vec<(PathBuf, FileType)>> {
    let Some(folder) = &scenario.workspace.folder else { return Ok(Vec::new()) };
    let problem = |message: String| scenario.problem("workspace.folder", message);
    if !folder.is_dir() {
        return Err(problem(format!("{} is not a folder", folder.display())));
    }
    let (mut entries, mut bytes) = (Vec::new(), 0);
    for entry in WalkDir::new(folder).min_depth(1).sort_by_file_name() {
        let unreadable = |error| problem(format!("cannot read the workspace: {error}"));
        let entry = entry.map_err(unreadable)?;
        bytes += if entry.file_type().is_file() { entry.metadata().map_err(unreadable)?.len() } else { 0 };
        if entries.len() == MOST_ENTRIES || bytes > MOST_BYTES {
            let limit = format!("the workspace is over the limit of {MOST_ENTRIES} files or {} MiB", MOST_BYTES / MIB);
            return Err(problem(limit).help("name a folder that holds only what the tasks need"));
        }
        entries.push((entry.path().to_owned(), entry.file_type()));
    }
    Ok(entries)
}

/// A private folder that holds the copy, and the shell's own `/tmp`.
pub(super) struct WorkspaceCopy(TempDir);

impl WorkspaceCopy {
    pub fn empty() -> Result<Self> {
        let create = || {
            let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
            let trial_copy = Self(tempfile::Builder::new().permissions(private).prefix("callcost-").tempdir()?);
            fs::create_dir(trial_copy.workspace())?;
            fs::create_dir(trial_copy.tmp())?;
            io::Result::Ok(trial_copy)
        };
        create().map_err(|error| Problem::io("create a workspace in", &std::env::temp_dir(), error))
    }

    pub fn of(scenario: &Scenario) -> Result<Self> {
        let (entries, trial_copy) = (entries(scenario)?, Self::empty()?);
        let folder = scenario.workspace.folder.clone().unwrap_or_default();
        for (from, kind) in entries {
            let to = trial_copy.workspace().join(from.strip_prefix(&folder).expect("the walk began there"));
            copy(&from, &to, kind).map_err(|error| Problem::io("copy", &from, error))?;
        }
        Ok(trial_copy)
    }

    pub fn workspace(&self) -> PathBuf {
        self.0.path().join("workspace")
    }

    pub fn tmp(&self) -> PathBuf {
        self.0.path().join("tmp")
    }
}

/// A link stays a link, which leads nowhere if it leads out. Sockets, pipes and devices are left behind.
fn copy(from: &Path, to: &Path, kind: FileType) -> io::Result<()> {
    if kind.is_dir() {
        fs::create_dir(to)?;
    } else if kind.is_file() {
        fs::copy(from, to)?;
    } else if kind.is_symlink() {
        std::os::unix::fs::symlink(fs::read_link(from)?, to)?;
    }
    Ok(())
}

impl Drop for WorkspaceCopy {
    fn drop(&mut self) {
        // A process that has just been killed may still write, and a command may have locked a folder.
        for _ in 0..20 {
            if fs::remove_dir_all(self.0.path()).is_ok() {
                return;
            }
            if let Ok(root) = cap_std::fs::Dir::open_ambient_dir(self.0.path(), cap_std::ambient_authority()) {
                unlock(&root);
            }
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}

fn unlock(root: &cap_std::fs::Dir) {
    use cap_std::fs::{Permissions, PermissionsExt};

    let mut folders = vec![PathBuf::from(".")];
    while let Some(folder) = folders.pop() {
        root.set_permissions(&folder, Permissions::from_mode(0o700)).ok();
        let entries = root.read_dir(&folder).into_iter().flatten().flatten();
        let inner = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        folders.extend(inner.map(|entry| folder.join(entry.file_name())));
    }
}
