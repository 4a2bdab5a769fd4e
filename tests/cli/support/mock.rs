//! The strict mocks of the shared folder, which share no code with callcost and keep their own ledger.

use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use serde_json::Value;

use super::shared;

pub struct Mock {
    process: Child,
    pub url: String,
}

impl Mock {
    /// The mock of the Messages API.
    pub fn start() -> Self {
        Self::with_recordings(&shared().join("mock-api/recordings"))
    }

    pub fn with_recordings(folder: &Path) -> Self {
        Self::of(Command::new("node").arg(shared().join("mock-api/server.mjs")).env("RECORDINGS", folder))
    }

    /// Any mock that prints its URL as its first line.
    pub fn of(command: &mut Command) -> Self {
        let mut process = command.stdout(Stdio::piped()).spawn().unwrap();
        let url = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { process, url }
    }

    /// What was billed since the last call.
    pub fn ledger(&self) -> Value {
        self.get("/ledger")
    }

    pub fn get(&self, path: &str) -> Value {
        let mut stream = std::net::TcpStream::connect(self.url.trim_start_matches("http://")).unwrap();
        write!(stream, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        serde_json::from_str(response.split_once("\r\n\r\n").unwrap().1).unwrap()
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}
