//! The sandbox that `bash` runs in: bubblewrap, or a command of the user's.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::copy::{MOUNT, WorkspaceCopy};
use crate::scenario::Scenario;
use crate::tools::process::Program;
use crate::util::problem::Result;

const BASH: [&str; 3] = ["bash", "--noprofile", "--norc"];
const SEARCH_PATH: &str = "/usr/local/bin:/usr/bin:/bin";
/// All that the shell sees of this machine, read-only.
const SYSTEM: [&str; 8] =
    ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc/alternatives", "/etc/ld.so.cache"];
/// All that a wrapper gets of the environment: what a container's client needs to find its daemon.
const WRAPPER_VARIABLES: [&str; 7] =
    ["PATH", "HOME", "USER", "XDG_RUNTIME_DIR", "DOCKER_HOST", "DOCKER_CONTEXT", "CONTAINER_HOST"];

pub(super) struct Isolation {
    /// Programs are found from here. The shell starts in the copy, where a `.` in `PATH` would find the model's files.
    folder: PathBuf,
    wrapper: Option<Vec<String>>,
    /// The user's own folders, which bubblewrap hides even if they lie among the system's.
    private: Vec<PathBuf>,
}

impl Isolation {
    pub fn of(scenario: &Scenario) -> Self {
        let folder = scenario.folder().to_owned();
        let own = [Some(folder.clone()), scenario.workspace.folder.clone(), std::env::home_dir(), Some(".".into())];
        let in_system = |path: &PathBuf| SYSTEM.iter().any(|root| path.starts_with(root) && path != Path::new(root));
        let private = own.into_iter().flatten().filter_map(|path| path.canonicalize().ok()).filter(in_system).collect();
        Self { folder, wrapper: scenario.workspace.wrapper.clone(), private }
    }

    /// Fails before any money is spent. A wrapper may be slow to start, so it only has to exist.
    pub fn check(&self, scenario: &Scenario, key: &str) -> Result<()> {
        let copy = WorkspaceCopy::empty()?;
        let command = self.command(&copy);
        if self.wrapper.is_some() {
            return command.map(drop).map_err(|problem| scenario.locate(problem, "workspace.wrapper"));
        }
        let cause = match command.ok().and_then(|mut command| command.stdin(Stdio::null()).output().ok()) {
            Some(output) if output.status.success() => return Ok(()),
            Some(output) => format!("does not work here: {}", String::from_utf8_lossy(&output.stderr).trim()),
            None => "is not installed".to_owned(),
        };
        Err(scenario
            .problem(key, format!("`bash` runs only in a sandbox, and bubblewrap (bwrap) {cause}"))
            .help("install bubblewrap, or name a container command under `workspace.wrapper`"))
    }

    /// The command that starts a shell in this copy of the workspace.
    pub fn command(&self, copy: &WorkspaceCopy) -> Result<Command> {
        let mut command = match &self.wrapper {
            Some(words) => wrapper(Program::find(words, &self.folder)?, copy),
            None => bubblewrap(Program::find(&["bwrap".to_owned()], &self.folder)?, copy, &self.private),
        };
        command.args(BASH).current_dir(copy.workspace());
        Ok(command)
    }
}

fn bubblewrap(program: Program, copy: &WorkspaceCopy, private: &[PathBuf]) -> Command {
    let mut command = Command::new(program.path);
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
    command.arg("--bind").arg(copy.workspace()).arg(MOUNT).arg("--bind").arg(copy.tmp()).arg("/tmp");
    command.args(["--proc", "/proc", "--dev", "/dev", "--remount-ro", "/", "--chdir", MOUNT, "--"]);
    command
}

fn wrapper(program: Program, copy: &WorkspaceCopy) -> Command {
    let mut command = Command::new(program.path);
    let workspace = copy.workspace();
    command.args(program.arguments.iter().map(|word| word.replace("{workspace}", &workspace.to_string_lossy())));
    command.env_clear().envs(WRAPPER_VARIABLES.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
    command
}
