//! What git may see. Whatever is made from the user's data stays out of it until they say otherwise.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::util::files::{self, MIB};
use crate::util::problem::{Problem, Result};

/// Opens our part of a `.gitignore`, which our own patterns follow. Released versions wrote these very lines.
const HEADER: &str = "# Written by callcost: this may hold data from your own systems.\n\
                      # To commit it, put `commit_fixtures: true` in the scenario.\n";

const REPORTS: [&str; 7] =
    ["/index.html", "/results.json", "/summary.md", "/junit.xml", "/trials.*", "/requests.*", "/files/"];

/// Where the text of a scenario's trials comes from.
#[derive(Clone, Debug, Default)]
pub struct Inputs {
    /// Whether any tool answers from the user's own systems.
    pub reaches_user_systems: bool,
    /// Tables, task files and uploads. They are private until git tracks them.
    pub data: Vec<PathBuf>,
    /// The scenario, its prompts and its Python. They are private only if git ignores them.
    pub sources: Vec<PathBuf>,
}

impl Inputs {
    /// Whether trials made from these would show git something that the user has not shown it.
    pub fn are_private(&self) -> bool {
        if self.reaches_user_systems {
            return true;
        }
        let real = |file: &PathBuf| file.canonicalize().unwrap_or_else(|_| file.clone());
        let data: Vec<PathBuf> = self.data.iter().map(real).collect();
        let sources: Vec<PathBuf> = self.sources.iter().map(real).collect();
        let Some(repository) = sources.first().and_then(|file| repository_of(file)) else { return !data.is_empty() };
        let sources: Vec<PathBuf> = sources.into_iter().filter(|file| file.starts_with(&repository)).collect();
        let Some(is_tracked) = visible_files(&repository, data.iter().chain(&sources)) else { return !data.is_empty() };
        data.iter().any(|file| is_tracked.get(file) != Some(&true))
            || sources.iter().any(|file| !is_tracked.contains_key(file))
    }
}

fn repository_of(file: &Path) -> Option<PathBuf> {
    file.ancestors().find(|folder| folder.join(".git").exists()).map(Path::to_owned)
}

/// Those of the files that git does not ignore, and whether it tracks each. `None` if git cannot tell.
fn visible_files<'a>(repository: &Path, files: impl Iterator<Item = &'a PathBuf>) -> Option<HashMap<PathBuf, bool>> {
    let mut git = Command::new("git");
    git.args(["--literal-pathspecs", "-c", "core.fsmonitor=false", "ls-files", "-z", "-t"]);
    git.args(["--cached", "--others", "--exclude-standard", "--"]).args(files);
    let output = git.current_dir(repository).stdin(Stdio::null()).output().ok()?;
    let listed = String::from_utf8_lossy(&output.stdout);
    let entries = listed.split('\0').filter_map(|entry| entry.split_once(' '));
    output.status.success().then(|| entries.map(|(tag, name)| (repository.join(name), tag != "?")).collect())
}

/// Keeps a scenario's recordings from git, and says whether they were not before.
pub fn hide_fixtures(folder: &Path) -> Result<bool> {
    ignore_only(folder, &["*"])
}

/// Whether callcost keeps a folder's fixtures or reports from git.
pub fn is_hidden(folder: &Path) -> bool {
    files::read_text(&folder.join(".gitignore"), 16 * MIB).is_ok_and(|text| text.replace("\r\n", "\n").contains(HEADER))
}

/// Only `commit_fixtures` calls for this: a scenario that is harmless today may have older trials that are not.
pub fn show_fixtures(folder: &Path) -> Result<()> {
    ignore_only(folder, &[]).map(drop)
}

/// Keeps reports from git, by name, since the folder may hold other files. Says whether they were not before.
pub fn hide_reports(folder: &Path) -> Result<bool> {
    ignore_only(folder, &REPORTS)
}

/// Lets git see reports that have just been written anew, but not the files that a private run left beside them.
pub fn show_reports(folder: &Path) -> Result<()> {
    let left: &[&str] = if is_hidden(folder) && folder.join("files").exists() { &["/files/"] } else { &[] };
    ignore_only(folder, left).map(drop)
}

/// Keeps the files that `init` makes of recorded traffic from git. The user lifts that by hand, so it only adds lines.
pub fn hide_imported(folder: &Path, names: &[String]) -> Result<()> {
    let file = folder.join(".gitignore");
    let mut text = if file.exists() { files::read_text(&file, 16 * MIB)? + "\n" } else { String::new() };
    text += "# From recorded traffic, which may hold customer data. To commit it, delete these lines.\n";
    for name in names {
        text += &format!("/{name}\n");
    }
    files::write(&file, text.as_bytes())
}

/// Keeps the copies of replaced recordings from git, whatever their scenarios say.
pub fn hide_copies(folder: &Path) -> Result<()> {
    files::write(&folder.join(".gitignore"), b"*\n")
}

/// Has git ignore exactly these patterns in a folder, beside any of the user's own. None lifts ours again.
/// Says whether git could see the folder's files before, and now cannot.
fn ignore_only(folder: &Path, patterns: &[&str]) -> Result<bool> {
    let file = folder.join(".gitignore");
    let old = if file.exists() { files::read_text(&file, 16 * MIB)? } else { String::new() };
    let unix = old.replace("\r\n", "\n");
    let (before, ours_and_after) = unix.split_once(HEADER).unwrap_or((&unix, ""));
    let is_ours = |line: &&str| line.trim_end() == "*" || REPORTS.contains(&line.trim_end());
    let (ours, after) =
        ours_and_after.split_at(ours_and_after.split_inclusive('\n').take_while(is_ours).map(str::len).sum());
    if ours.lines().eq(patterns.iter().copied()) {
        return Ok(false);
    }
    let block = if patterns.is_empty() { String::new() } else { format!("{HEADER}{}", patterns.join("\n")) };
    // Ours go last, so that no earlier `!pattern` undoes them.
    let parts: Vec<&str> = [before, after.trim_start_matches('\n'), &block]
        .into_iter()
        .map(str::trim_end)
        .filter(|p| !p.is_empty())
        .collect();
    if parts.is_empty() {
        std::fs::remove_file(&file).map_err(|error| Problem::io("remove", &file, error))?;
    } else {
        files::write(&file, format!("{}\n", parts.join("\n\n")).as_bytes())?;
    }
    Ok(ours.is_empty())
}

/// What the user is told when a folder is first kept from git.
pub fn notice(folder: &Path) -> String {
    format!(
        "{} holds your data, so a .gitignore there keeps it out of git. To commit it, put `commit_fixtures: true` in \
         the scenario.",
        folder.display()
    )
}
