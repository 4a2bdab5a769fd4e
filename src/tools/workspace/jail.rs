//! The sandbox that `bash` runs in: bubblewrap, or a command of the user's.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::MOUNT;
use super::copy::Scratch;
use crate::problem::Result;
use crate::scenario::Scenario;
use crate::tools::process::Program;

const BASH: [&str; 3] = ["bash", "--noprofile", "--norc"];
const SEARCH_PATH: &str = "/usr/local/bin:/usr/bin:/bin";
/// All that the shell sees of this machine, read-only.
const SYSTEM: [&str; 8] =
    ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc/alternatives", "/etc/ld.so.cache"];
/// All that a wrapper gets of the environment: what a container's client needs to find its daemon.
const WRAPPER_VARIABLES: [&str; 7] =
    ["PATH", "HOME", "USER", "XDG_RUNTIME_DIR", "DOCKER_HOST", "DOCKER_CONTEXT", "CONTAINER_HOST"];

pub(super) enum Jail {
    /// With the user's own folders, which are hidden even if they lie among the system's.
    Bubblewrap { private: Vec<PathBuf> },
    /// With the folder that a relative program is found from.
    Wrapper { words: Vec<String>, folder: PathBuf },
}

impl Jail {
    pub fn of(scenario: &Scenario) -> Self {
        let folder = scenario.folder().to_owned();
        if let Some(words) = scenario.workspace.wrapper.clone() {
            return Self::Wrapper { words, folder: std::path::absolute(&folder).unwrap_or(folder) };
        }
        let own = [Some(folder), scenario.workspace.folder.clone(), std::env::home_dir(), Some(".".into())];
        let in_system = |path: &PathBuf| SYSTEM.iter().any(|root| path.starts_with(root) && path != Path::new(root));
        let own = own.into_iter().flatten().filter_map(|path| path.canonicalize().ok());
        Self::Bubblewrap { private: own.filter(in_system).collect() }
    }

    /// Fails before any money is spent. A wrapper may be slow to start, so it only has to exist.
    pub fn check(&self, scenario: &Scenario, key: &str) -> Result<()> {
        if let Self::Wrapper { words, folder } = self {
            let located = |problem: crate::problem::Problem| {
                scenario.problem("workspace.wrapper", problem.message).help(problem.help.unwrap_or_default())
            };
            return Program::find(words, folder).map(drop).map_err(located);
        }
        let scratch = Scratch::empty()?;
        let cause = match self.command(&scratch).stdin(Stdio::null()).output() {
            Ok(output) if output.status.success() => return Ok(()),
            Ok(output) => format!("does not work here: {}", String::from_utf8_lossy(&output.stderr).trim()),
            Err(_) => "is not installed".to_owned(),
        };
        Err(scenario
            .problem(key, format!("`bash` runs only in a sandbox, and bubblewrap (bwrap) {cause}"))
            .help("install bubblewrap, or name a container command under `workspace.wrapper`"))
    }

    /// The command that starts a shell in this copy of the workspace.
    pub fn command(&self, scratch: &Scratch) -> Command {
        let mut command = match self {
            Self::Bubblewrap { private } => bubblewrap(scratch, private),
            Self::Wrapper { words, folder } => wrapper(scratch, words, folder),
        };
        command.args(BASH).current_dir(scratch.workspace());
        command
    }
}

fn bubblewrap(scratch: &Scratch, private: &[PathBuf]) -> Command {
    let mut command = Command::new("bwrap");
    // The sandbox can read bubblewrap's own environment in /proc, so that is cleared too.
    command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    command.args(["--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]);
    for (name, value) in [("PATH", SEARCH_PATH), ("HOME", "/tmp"), ("LANG", "C.UTF-8"), ("TERM", "dumb")] {
        command.args(["--setenv", name, value]);
    }
    command.args(SYSTEM.iter().flat_map(|path| ["--ro-bind-try", path, path]));
    for folder in private {
        command.arg("--tmpfs").arg(folder);
    }
    command.arg("--bind").arg(scratch.workspace()).arg(MOUNT).arg("--bind").arg(scratch.tmp()).arg("/tmp");
    command.args(["--proc", "/proc", "--dev", "/dev", "--remount-ro", "/", "--chdir", MOUNT, "--"]);
    command
}

fn wrapper(scratch: &Scratch, words: &[String], folder: &Path) -> Command {
    let is_path = words[0].contains(std::path::is_separator);
    let mut command = Command::new(if is_path { folder.join(&words[0]) } else { words[0].clone().into() });
    let workspace = scratch.workspace();
    command.args(words[1..].iter().map(|word| word.replace("{workspace}", &workspace.to_string_lossy())));
    command.env_clear().envs(WRAPPER_VARIABLES.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
    command
}
