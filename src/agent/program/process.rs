//! The user's program as a child process that knows the relay's address, and no real key.

use std::process::ExitStatus;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::task::JoinSet;

use super::server::Server;
use crate::privacy::secrets::Secrets;
use crate::scenario::{Agent, Invocation};
use crate::tools::agent_variables;
use crate::tools::process::{ProcessGroup, Program};
use crate::util::problem::{Problem, Result};

/// How much of the end of its stdout is kept.
const STDOUT_BYTES: usize = 256 << 10;
/// A shorter key is a placeholder, which other variables may hold by chance.
const SHORTEST_KEY: usize = 16;
/// Where the official SDKs, LangChain and LiteLLM look for the address.
const ADDRESS_VARIABLES: [&str; 3] = ["ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL", "ANTHROPIC_API_BASE"];

/// Dropping it ends the program, and all that the program started.
pub(super) struct Process {
    group: ProcessGroup,
    stdout: JoinSet<Vec<u8>>,
}

impl Process {
    /// `catches_openai` also points OpenAI's SDKs at the relay, to learn whether the program speaks that API.
    pub fn start(
        agent: &Agent,
        invocation: &Invocation,
        server: &Server,
        catches_openai: bool,
        secrets: &mut Secrets,
    ) -> Result<Self> {
        let mut program = Program::find(&invocation.command, &agent.folder)?;
        // An agent's arms never go to OpenAI, so that key is the program's own, as for embeddings.
        program.env.extend(std::env::var("OPENAI_API_KEY").map(|key| ("OPENAI_API_KEY".to_owned(), key)));
        // A copy of the key under another name is the key all the same.
        let keys = ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"].into_iter().flat_map(std::env::var);
        let keys: Vec<String> = keys.filter(|key| key.len() >= SHORTEST_KEY).collect();
        for (name, value) in std::env::vars_os() {
            if name != "ANTHROPIC_AUTH_TOKEN" && keys.iter().any(|key| value == key.as_str()) {
                program.env.push((name.to_string_lossy().into_owned(), server.token.clone()));
            }
        }
        for (name, value) in agent_variables(&agent.env, (&server.url, &server.token), secrets)? {
            program.env.push((name, keys.iter().fold(value, |value, key| value.replace(key, &server.token))));
        }
        let mut set = |name: &str, value: &str| program.env.push((name.to_owned(), value.to_owned()));
        set("ANTHROPIC_API_KEY", &server.token);
        for name in ADDRESS_VARIABLES {
            set(name, &server.url);
        }
        if catches_openai {
            set("OPENAI_BASE_URL", &format!("{}/v1", server.url));
            set("OPENAI_API_KEY", &server.token);
        }
        let direct_hosts = std::env::var("no_proxy").or(std::env::var("NO_PROXY")).unwrap_or_default();
        for name in ["no_proxy", "NO_PROXY"].into_iter().filter(|_| direct_hosts != "*") {
            set(name, format!("127.0.0.1,{direct_hosts}").trim_end_matches(','));
        }

        let (group, mut stdin, mut pipe) = program.spawn().map_err(Problem::new)?;
        let input = invocation.stdin.clone();
        // A program that takes its task as an argument may never read this.
        tokio::spawn(async move { stdin.write_all(input.as_bytes()).await.ok() });
        let mut stdout = JoinSet::new();
        stdout.spawn(async move {
            let mut kept = Vec::new();
            while let Ok(1..) = pipe.read_buf(&mut kept).await {
                if kept.len() > 2 * STDOUT_BYTES {
                    kept.drain(..kept.len() - STDOUT_BYTES);
                }
            }
            kept
        });
        Ok(Self { group, stdout })
    }

    pub async fn wait(&mut self) -> Option<ExitStatus> {
        self.group.wait().await.ok()
    }

    /// Ends it, and gives its stdout and the end of its stderr.
    pub async fn output(mut self) -> (String, String) {
        self.group.kill();
        // Only a process that left the group can still hold the pipe.
        let read = tokio::time::timeout(std::time::Duration::from_secs(5), self.stdout.join_next()).await;
        let stdout = read.ok().flatten().and_then(std::result::Result::ok).unwrap_or_default();
        (String::from_utf8_lossy(&stdout).into_owned(), self.group.stderr().await)
    }
}
