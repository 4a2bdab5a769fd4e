//! Anthropic's client tools, `bash`, the text editor and memory, confined to one trial's folder.

mod allow;
mod copy;
mod editor;
mod isolation;
mod shell;
#[cfg(test)]
mod tests;

use serde_json::Value;
use tokio::sync::Mutex;

use super::limits::off_thread;
use crate::scenario::{BuiltIn, Family, Scenario};
use crate::util::problem::Result;
use copy::WorkspaceCopy;
use editor::Editor;
use isolation::Isolation;
use shell::Shell;

/// Refuses a scenario whose `bash` would have no sandbox to run in, or whose workspace cannot be copied.
pub fn check_sandbox(scenario: &Scenario) -> Result<()> {
    if scenario.built_ins().any(|tool| tool.family.is_client()) {
        copy::entries(scenario)?;
    }
    match scenario.built_ins().find(|tool| tool.family == Family::Bash) {
        Some(bash) => Isolation::of(scenario).check(scenario, &bash.options.key),
        None => Ok(()),
    }
}

/// A fresh copy of the scenario's workspace. Dropping it removes the copy and ends its shell.
pub struct Workspace {
    /// Every call takes this lock, which is fair, so calls made together run in their order.
    /// It is dropped first, so that nothing writes to the copy while that is removed.
    shell: Mutex<Option<Shell>>,
    isolation: Isolation,
    allow: Option<Vec<String>>,
    copy: WorkspaceCopy,
}

impl Workspace {
    pub fn create(scenario: &Scenario) -> Result<Self> {
        let (copy, allow) = (WorkspaceCopy::of(scenario)?, scenario.workspace.allow.clone());
        Ok(Self { shell: Mutex::default(), isolation: Isolation::of(scenario), allow, copy })
    }

    /// Runs one call within the tool's time and size limits: its result, or its error's text.
    pub async fn call(&self, tool: &BuiltIn, input: &Value) -> Result<String, String> {
        let mut shell = self.shell.lock().await;
        if tool.family == Family::Bash {
            return self.bash(&mut shell, tool, input).await;
        }
        let (root, tool, input) = (self.copy.workspace(), tool.clone(), input.clone());
        off_thread(move || Editor::open(&root, &tool)?.run(&input)).await?
    }

    async fn bash(&self, slot: &mut Option<Shell>, tool: &BuiltIn, input: &Value) -> Result<String, String> {
        if input["restart"] == true {
            *slot = None;
            return Ok("The shell has been restarted.".to_owned());
        }
        let command = input["command"].as_str().ok_or("Give a `command`, or `restart: true`.")?;
        if command.contains('\0') {
            return Err("A command cannot hold a NUL character.".to_owned());
        }
        if let Some(programs) = &self.allow {
            allow::check(command, programs)?;
        }
        // The shell goes back only once it has answered, so a call that is cut short ends it.
        let run = async {
            let mut shell = match slot.take() {
                Some(shell) => shell,
                None => {
                    let isolated = self.isolation.command(&self.copy).map_err(|problem| problem.message)?;
                    Shell::start(isolated, self.allow.is_some()).await?
                }
            };
            let ran = shell.run(command, tool.options.max_result_bytes).await?;
            *slot = ran.shell_lives.then_some(shell);
            ran.into_result()
        };
        let too_slow = |_| format!("The command did not finish within {:?}. {}", tool.options.timeout, shell::ENDED);
        tokio::time::timeout(tool.options.timeout, run).await.map_err(too_slow)?
    }
}
