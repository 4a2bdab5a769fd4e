//! Child processes that never see the API key, and never outlive their use.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::task::JoinHandle;

use super::limits::too_large;
use crate::privacy::secrets::{SHARED_KEYS, is_api_variable};
use crate::util::problem::{Problem, Result};

/// How much of a program's stderr is kept for an error message.
const STDERR_BYTES: usize = 4096;

/// A command of the scenario's, which is known to exist.
#[derive(Clone)]
pub struct Program {
    /// Absolute.
    pub path: PathBuf,
    pub arguments: Vec<String>,
    folder: PathBuf,
    pub env: Vec<(String, String)>,
}

impl Program {
    /// A bare name is looked up in `PATH`, and any other is relative to the folder, where the program also runs.
    pub fn find(words: &[String], folder: &Path) -> Result<Self> {
        let (name, arguments) = words.split_first().ok_or_else(|| Problem::new("the command is empty"))?;
        let folder = std::path::absolute(folder).map_err(|error| Problem::io("open", folder, error))?;
        let search = std::env::var_os("PATH").unwrap_or_default();
        let path = if name.contains('/') {
            Some(folder.join(name)).filter(|path| is_executable(path))
        } else {
            std::env::split_paths(&search).map(|bin| folder.join(bin).join(name)).find(|path| is_executable(path))
        };
        let help = match folder.join(name) {
            beside if is_executable(&beside) => format!("write `./{name}` for a program beside the scenario"),
            beside if beside.is_file() => format!("make it executable with `chmod +x {}`", beside.display()),
            _ if name.contains(' ') => "no shell splits a command, so list its words: [program, argument]".to_owned(),
            _ => "name a program on PATH, or a path relative to the scenario file".to_owned(),
        };
        let path = path.ok_or_else(|| Problem::new(format!("there is no program `{name}` to run")).help(help))?;
        Ok(Self { path, arguments: arguments.to_vec(), folder, env: Vec::new() })
    }

    pub fn spawn(&self) -> Result<(ProcessGroup, ChildStdin, ChildStdout), String> {
        let mut command = Command::new(&self.path);
        command.args(&self.arguments).current_dir(&self.folder).stderr(Stdio::piped());
        for (name, _) in std::env::vars_os().filter(|(name, _)| is_api_variable(&name.to_string_lossy())) {
            command.env_remove(name);
        }
        ProcessGroup::spawn(command.envs(self.env.iter().cloned()))
            .map_err(|error| format!("the program did not start: {error}"))
    }

    /// Sends it the input, and gives its stdout of at most `limit` bytes.
    pub async fn run(&self, input: &[u8], limit: u64) -> Result<String, String> {
        let (mut group, mut stdin, stdout) = self.spawn()?;
        let send = async move {
            // A program that needs no arguments may exit without reading them.
            stdin.write_all(input).await.ok();
            Ok(())
        };
        let receive = async {
            let mut output = Vec::new();
            stdout.take(limit + 1).read_to_end(&mut output).await.map_err(|error| error.to_string())?;
            if output.len() as u64 > limit { Err(too_large(limit)) } else { Ok(output) }
        };
        let finish = async {
            let status = group.wait().await;
            // Anything that it left running would hold its stdout open.
            group.kill();
            status
        };
        let ((), output, status) = tokio::try_join!(send, receive, finish)?;
        if !status.success() {
            return Err(failure(status, &(String::from_utf8_lossy(&output) + group.stderr().await.as_str())));
        }
        String::from_utf8(output).map_err(|_| "the output is not UTF-8 text".to_owned())
    }

    /// Runs it with no input, and ignores its stdout. What it starts on purpose, such as a database, lives on.
    pub async fn run_for_effect(&self) -> Result<(), String> {
        let (mut group, _, mut stdout) = self.spawn()?;
        tokio::spawn(async move { tokio::io::copy(&mut stdout, &mut tokio::io::sink()).await });
        let status = group.wait().await?;
        if !status.success() {
            return Err(failure(status, &group.stderr().await));
        }
        group.id = None;
        Ok(())
    }
}

/// For the user of a program that has failed: a key that it may need is set here, and was kept from it.
pub fn withheld_key_help() -> Option<String> {
    let key = SHARED_KEYS.into_iter().find(|key| std::env::var_os(key).is_some())?;
    Some(format!(
        "programs do not inherit {key}. If this one needs it, give an MCP server `env: {{ {key}: \"${{{key}}}\" }}`, \
         or export it under another name for a command"
    ))
}

fn failure(status: ExitStatus, said: &str) -> String {
    format!("the program failed ({status})\n{said}").trim_end().to_owned()
}

fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.mode() & 0o111 != 0)
}

/// A child and all that it starts. Dropping it kills them.
pub struct ProcessGroup {
    child: Child,
    id: Option<u32>,
    stderr: Arc<Mutex<Vec<u8>>>,
    reader: Option<JoinHandle<()>>,
}

impl ProcessGroup {
    pub fn spawn(command: &mut Command) -> io::Result<(Self, ChildStdin, ChildStdout)> {
        command.process_group(0);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
        let (stdin, stdout) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
        let stderr = Arc::<Mutex<Vec<u8>>>::default();
        let tail = Arc::clone(&stderr);
        let reader = child.stderr.take().map(|mut pipe| {
            tokio::spawn(async move {
                let mut chunk = [0; STDERR_BYTES];
                while let Ok(count @ 1..) = pipe.read(&mut chunk).await {
                    keep_tail(&mut tail.lock().expect("never poisoned"), &chunk[..count]);
                }
            })
        });
        Ok((Self { id: child.id(), child, stderr, reader }, stdin, stdout))
    }

    pub async fn wait(&mut self) -> Result<ExitStatus, String> {
        self.child.wait().await.map_err(|error| error.to_string())
    }

    /// The end of its stderr, for when it has failed.
    pub async fn stderr(&mut self) -> String {
        if let Some(reader) = self.reader.take() {
            tokio::time::timeout(Duration::from_millis(250), reader).await.ok();
        }
        String::from_utf8_lossy(&self.stderr.lock().expect("never poisoned")).trim().to_owned()
    }

    pub fn kill(&mut self) {
        if let Some(id) = self.id.take() {
            // SAFETY: the call takes no pointer, and the id is that of the group which `spawn` made.
            unsafe { libc::killpg(id as libc::pid_t, libc::SIGKILL) };
        }
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Cuts at white space, because half of a secret would not be recognised and removed.
fn keep_tail(tail: &mut Vec<u8>, more: &[u8]) {
    tail.extend_from_slice(more);
    if let Some(excess) = tail.len().checked_sub(STDERR_BYTES) {
        let word = tail[excess..].iter().position(u8::is_ascii_whitespace).unwrap_or(STDERR_BYTES);
        tail.splice(..excess + word, "…".bytes());
    }
}
