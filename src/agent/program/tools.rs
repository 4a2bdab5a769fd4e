//! Lets a script in callcost's own sandbox call the program's tools.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use crate::api::{Block, Settings};
use crate::record::Answer;
use crate::scenario::{Effect, Scenario};
use crate::tools::{Access, RustTool, Toolbox};
use crate::util::problem::Result;

/// A toolbox whose reads and allowed writes are the program's to run.
pub struct ProgramTools {
    pub toolbox: Arc<Toolbox>,
    calls: mpsc::UnboundedReceiver<(Block, oneshot::Sender<Answer>)>,
}

/// Calls that a script awaits together.
#[derive(Default)]
pub struct Batch {
    pub calls: Vec<Block>,
    callers: Vec<oneshot::Sender<Answer>>,
}

impl ProgramTools {
    /// For the tools that one of the program's requests offers.
    pub async fn open(scenario: &Scenario, offered: &Settings, allow_writes: &[String]) -> Result<Self> {
        let scenario = scenario.for_scripts(offered);
        let (sender, calls) = mpsc::unbounded_channel();
        let (mut functions, mut allowed) = (HashMap::new(), Vec::new());
        for tool in scenario.agent.iter().flat_map(|agent| agent.tools(offered)) {
            let name = tool.definition.name;
            if tool.effect == Effect::Write && allow_writes.contains(&name) {
                allowed.push(name.clone());
            }
            functions.insert(name.clone(), forwarder(name, sender.clone()));
        }
        let toolbox = Toolbox::open(Arc::new(scenario), Access::Run { allow_writes: allowed }, &functions).await?;
        Ok(Self { toolbox, calls })
    }

    /// Runs work that uses the toolbox until it is done, or waits for the program.
    pub async fn advance<T>(&mut self, work: impl Future<Output = T>) -> std::result::Result<T, Batch> {
        let mut batch = Batch::default();
        let mut next = tokio::select! {
            biased;
            done = work => return Ok(done),
            Some(first) = self.calls.recv() => Some(first),
        };
        while let Some((call, caller)) = next {
            batch.calls.push(call);
            batch.callers.push(caller);
            next = self.calls.try_recv().ok();
        }
        Err(batch)
    }
}

impl Batch {
    pub fn answer(self, results: Vec<(Block, Answer)>) {
        for (caller, (_, answer)) in self.callers.into_iter().zip(results) {
            caller.send(answer).ok();
        }
    }
}

fn forwarder(name: String, calls: mpsc::UnboundedSender<(Block, oneshot::Sender<Answer>)>) -> RustTool {
    Arc::new(move |input: Value| {
        let id = format!("toolu_relay_{:016x}", fastrand::u64(..));
        let (caller, answer) = oneshot::channel();
        calls.send((Block::of(&json!({ "type": "tool_use", "id": id, "name": name, "input": input })), caller)).ok();
        Box::pin(async move {
            let answer = answer.await.map_err(|_| "the program has ended".to_owned())?;
            if answer.is_error { Err(answer.result.to_string()) } else { Ok(answer.result.to_string()) }
        })
    })
}
