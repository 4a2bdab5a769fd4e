//! A scratch project, and the binary to run in it.

mod api;
mod mock;
mod snapshot;

use std::path::{Path, PathBuf};
use std::process::Command;

pub use api::*;
pub use mock::Mock;
use rust_decimal::Decimal;
use serde_json::Value;

/// The repository.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// The folder of public recordings and the strict mock, which only ignored tests may use.
pub fn shared() -> PathBuf {
    std::env::var_os("CALLCOST_SHARED").map_or_else(|| root().join("../shared"), PathBuf::from)
}

/// A temporary folder that commands run in.
pub struct Project(tempfile::TempDir);

impl Project {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// A project whose `scenarios/s.yaml` holds this text.
    pub fn with_scenario(yaml: &str) -> Self {
        let project = Self::new();
        project.write("scenarios/s.yaml", yaml);
        project
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// Every file under a folder, with its text, in name order.
    pub fn files(&self, folder: &str) -> Vec<(PathBuf, String)> {
        let entries = walkdir::WalkDir::new(self.path(folder)).sort_by_file_name().into_iter().flatten();
        let read = |path: &Path| String::from_utf8_lossy(&std::fs::read(path).unwrap()).into_owned();
        entries
            .filter(|entry| entry.file_type().is_file())
            .map(|entry| (entry.path().to_owned(), read(entry.path())))
            .collect()
    }

    /// The binary with these shell-style arguments, and no way to reach the real API.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_callcost"));
        for (name, _) in std::env::vars()
            .filter(|(name, _)| ["ANTHROPIC_", "OPENAI_", "AWS_"].iter().any(|start| name.starts_with(start)))
        {
            command.env_remove(name);
        }
        command.env("CALLCOST_REDACTION_KEY", "the-key-of-the-tests").env("CALLCOST_TODAY", "2027-01-02");
        command.args(shlex::split(arguments).unwrap()).current_dir(self.0.path()).env("NO_COLOR", "1");
        command
    }

    /// The same, with a key for a server on this machine.
    pub fn live_command(&self, url: &str, arguments: &str) -> Command {
        let mut command = self.command(arguments);
        command.env("ANTHROPIC_BASE_URL", url).env("ANTHROPIC_API_KEY", KEY);
        command
    }

    pub fn run(&self, arguments: &str) -> Outcome {
        Outcome::of(&mut self.command(arguments))
    }

    pub fn run_live(&self, url: &str, arguments: &str) -> Outcome {
        Outcome::of(&mut self.live_command(url, arguments))
    }
}

/// The key that live tests use.
pub const KEY: &str = "planted-key-0123456789abcdef";

#[derive(Debug)]
pub struct Outcome {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "stdout:\n{:.3000}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that stdout or stderr holds this text, however its lines were wrapped.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        let unwrapped = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
        let all = format!("{}\n{}", self.stdout, self.stderr);
        assert!(unwrapped(&all).contains(&unwrapped(text)), "no {text:?} in:\n{all:.6000}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

/// The rows of a Parquet file, as a `table` tool reads them.
pub fn parquet_rows(file: &Path) -> Vec<Value> {
    let table = callcost::internals::util::table::Table::read(file, None).unwrap();
    (0..table.len()).map(|row| table.row(row).into()).collect()
}

/// The exact sum of a column of numbers.
pub fn column_sum(rows: &[Value], name: &str) -> Decimal {
    let number =
        |row: &Value| Decimal::from_scientific(&row[name].to_string()).or_else(|_| row[name].to_string().parse());
    rows.iter().map(|row| number(row).unwrap()).sum()
}
