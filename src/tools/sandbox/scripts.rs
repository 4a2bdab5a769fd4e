//! Scripts that await tools, run one after another, and share their variables.

use serde_json::{Map, Value};

use super::client::Worker;
use super::limits::Limits;
use super::protocol::{Reply, Request, Scope, ScriptState};
use crate::api::Text;

/// Each tool is an async function that takes one dict and returns a string.
///
/// An `Err` says why a script was stopped from outside. The next script then starts without the variables.
pub struct Scripts {
    scope: Scope,
    is_the_users: bool,
    worker: Option<Worker>,
}

impl Scripts {
    /// For a task's solutions.
    pub fn of_the_user(tools: Vec<String>, params: Map<String, Value>, limits: Limits) -> Self {
        Self { scope: Scope { tools, params, limits }, is_the_users: true, worker: None }
    }

    /// For a model's scripts, which are untrusted and see no parameters.
    pub fn of_a_model(tools: Vec<String>, limits: Limits) -> Self {
        Self { scope: Scope { tools, params: Map::new(), limits }, is_the_users: false, worker: None }
    }

    /// Runs a script until it waits or ends. One that was still waiting is abandoned.
    pub async fn start(&mut self, code: &str) -> Result<ScriptState, String> {
        let mut scope = None;
        if self.worker.is_none() {
            self.worker = Some(if self.is_the_users { Worker::for_the_user()? } else { Worker::for_a_model()? });
            scope = Some(self.scope.clone());
        }
        self.step(Request::Start { code: code.to_owned(), scope }).await
    }

    /// Gives the results of the pending calls, in their order.
    pub async fn resume(&mut self, results: Vec<Text>) -> Result<ScriptState, String> {
        self.step(Request::Resume(results)).await
    }

    /// Forgets the variables, and ends a script that is waiting.
    pub fn stop(&mut self) {
        self.worker = None;
    }

    /// The worker goes back only once it has answered, so a step that fails or is cut short ends it.
    async fn step(&mut self, request: Request) -> Result<ScriptState, String> {
        let mut worker = self.worker.take().ok_or("no script is running")?;
        let Reply::Script(state) = worker.ask(request).await? else { return Err("the worker lost it".to_owned()) };
        self.worker = Some(worker);
        Ok(state)
    }
}

impl Drop for Scripts {
    fn drop(&mut self) {
        if let Some(worker) = self.worker.take().filter(|_| self.is_the_users) {
            worker.release();
        }
    }
}
