//! Anthropic's client tools, `bash`, the text editor and memory, confined to one trial's folder.
#![allow(unused)]

use serde_json::Value;

use crate::problem::Result;
use crate::scenario::{BuiltIn, Scenario};

/// Refuses a scenario whose `bash` would have no sandbox to run in.
pub fn check_sandbox(scenario: &Scenario) -> Result<()> {
    todo!()
}

/// A fresh copy of the scenario's workspace. Dropping it removes the copy and ends its shell.
pub struct Workspace;

impl Workspace {
    pub fn create(scenario: &Scenario) -> Result<Self> {
        todo!()
    }

    /// Runs one call within the tool's time and size limits: its result, or its error's text.
    pub async fn call(&self, tool: &BuiltIn, input: &Value) -> Result<String, String> {
        todo!()
    }
}
