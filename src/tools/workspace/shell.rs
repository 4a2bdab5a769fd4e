//! One `bash` that lives through a trial, so that its folder and variables last from call to call.

use std::process::{Command, Stdio};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{ChildStdin, ChildStdout};

use crate::tools::process::ProcessGroup;

pub(super) const ENDED: &str = "The shell has ended; the next command gets a new one, with the same files.";

/// In KiB: 1 GiB a file and 4 GiB of data a process, so that a runaway command fails instead of the machine.
const LIMITS: &str = "ulimit -c 0; ulimit -f 1048576; ulimit -d 4194304";
/// These built-ins run commands that are hidden in an array subscript. The programs of the same names do not.
const NO_EVALUATING_BUILT_INS: &str = "enable -n printf test '['";

pub(super) struct Shell {
    group: ProcessGroup,
    stdin: ChildStdin,
    stdout: ChildStdout,
    /// What came after the end of the last command, from a job in the background.
    unread: Vec<u8>,
}

/// What a command did.
pub(super) struct Ran {
    /// Its stdout and stderr, as they came.
    output: String,
    status: i32,
    pub shell_lives: bool,
}

impl Ran {
    pub fn into_result(self) -> Result<String, String> {
        let note = match self {
            Self { shell_lives: true, status: 0, output } => return Ok(output),
            Self { shell_lives: true, status, .. } => format!("Exit code {status}."),
            Self { status, .. } => format!("Exit code {status}. {ENDED}"),
        };
        let gap = if self.output.is_empty() || self.output.ends_with('\n') { "" } else { "\n" };
        let text = format!("{}{gap}{note}", self.output);
        if self.status == 0 { Ok(text) } else { Err(text) }
    }
}

impl Shell {
    pub async fn start(command: Command, has_allow_list: bool) -> Result<Self, String> {
        let failed = |cause: &dyn std::fmt::Display| format!("The sandbox did not start: {cause}");
        let spawned = ProcessGroup::spawn(tokio::process::Command::from(command).stderr(Stdio::piped()));
        let (group, stdin, stdout) = spawned.map_err(|error| failed(&error))?;
        let mut shell = Self { group, stdin, stdout, unread: Vec::new() };
        let setup = if has_allow_list { format!("{LIMITS}; {NO_EVALUATING_BUILT_INS}") } else { LIMITS.to_owned() };
        if shell.run(&setup, u16::MAX.into()).await?.shell_lives {
            Ok(shell)
        } else {
            Err(failed(&shell.group.stderr().await))
        }
    }

    /// After an error the shell is of no further use.
    pub async fn run(&mut self, command: &str, limit: u64) -> Result<Ran, String> {
        let marker = format!("{:032x}", fastrand::u128(..));
        // `eval` contains a syntax error, and its redirections undo any that the command makes for good.
        // The marker is sent in two halves, so that a shell which echoes its input does not print it whole.
        let (quoted, (head, tail)) = (command.replace('\'', r"'\''"), marker.split_at(16));
        let line = format!("\\builtin eval '{quoted}' </dev/null 2>&1 >&2; \\builtin echo {head}''{tail}$?\n");
        let Self { stdin, stdout, unread, .. } = self;
        let send = async {
            // If the shell is gone, reading says so.
            stdin.write_all(line.as_bytes()).await.ok();
            Ok(())
        };
        let ((), (output, status)) = tokio::try_join!(send, read_until(stdout, unread, &marker, limit))?;
        let output = String::from_utf8_lossy(&output).into_owned();
        Ok(match status {
            Some(status) => Ran { output, status, shell_lives: true },
            None => Ran { output, status: self.group.wait().await?.code().unwrap_or(-1), shell_lives: false },
        })
    }
}

/// The output before the marker and the exit code after it, or all of the output if the shell ends first.
async fn read_until(
    stdout: &mut ChildStdout,
    unread: &mut Vec<u8>,
    marker: &str,
    limit: u64,
) -> Result<(Vec<u8>, Option<i32>), String> {
    // The marker, an exit code and a line end.
    let ending = marker.len() + 4;
    let mut output = std::mem::take(unread);
    let mut searched = 0;
    loop {
        let found = memchr::memmem::find(&output[searched..], marker.as_bytes()).map(|offset| searched + offset);
        searched = found.unwrap_or(output.len().saturating_sub(ending));
        if searched as u64 > limit {
            return Err(format!("The output is over the limit of {limit} bytes, so none of it is shown. {ENDED}"));
        }
        if let Some((start, length)) = found.and_then(|start| Some((start, memchr::memchr(b'\n', &output[start..])?))) {
            *unread = output.split_off(start + length + 1);
            let status = String::from_utf8_lossy(&output.split_off(start)[marker.len()..]).trim().parse();
            return Ok((output, Some(status.unwrap_or(-1))));
        }
        output.reserve(8192);
        if stdout.read_buf(&mut output).await.map_err(|error| error.to_string())? == 0 {
            return Ok((output, None));
        }
    }
}
