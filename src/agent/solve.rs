//! Runs a task's solution against the program's own read tools, with no model.

use std::sync::Arc;

use super::program::tools::ProgramTools;
use super::program::{Asked, End, Running};
use crate::api::Block;
use crate::cost::catalog::PriceBook;
use crate::scenario::{Agent, Scenario, Task};
use crate::tools::{Solved, Toolbox};
use crate::util::problem::{Problem, Result};

/// Has the toolbox of an agent's scenario start the program for each solution. Any other is left as it is.
pub fn solve_through_program(toolbox: &Toolbox, scenario: &Arc<Scenario>, book: &Arc<PriceBook>) {
    let Some(agent) = &scenario.agent else { return };
    let shared = Arc::new((scenario.clone(), agent.clone(), book.clone()));
    toolbox.solve_with(Box::new(move |task| {
        let shared = shared.clone();
        Box::pin(async move { solve(&shared.0, &shared.1, &task, &shared.2).await })
    }));
}

/// What each turn's solution did. Every write gets its stub.
async fn solve(scenario: &Scenario, agent: &Agent, task: &Task, book: &PriceBook) -> Result<Vec<Solved>> {
    let (mut running, mut asked) = start(agent, task, book).await?;
    let mut tools = ProgramTools::open(scenario, &asked.request.settings, &[]).await?;
    let toolbox = tools.toolbox.clone();
    let mut solving = std::pin::pin!(toolbox.solve(task));
    let mut has_answered = false;
    loop {
        let batch = match tools.advance(&mut solving).await {
            Ok(solved) => return solved,
            Err(batch) => batch,
        };
        asked = loop {
            match ask(&mut running, &asked, &batch.calls).await {
                Ok(next) => break next,
                // It has most likely reached its own cap on iterations, which a solution need not keep to.
                Err(End::Exited(_)) if std::mem::take(&mut has_answered) => {
                    (running, asked) = start(agent, task, book).await?
                }
                Err(end) => {
                    let (tool, printed) = (batch.calls[0].name(), running.stop().await.last_words());
                    let message =
                        format!("the program {} when the solution called `{tool}`\n{printed}", end.describe());
                    return Err(scenario.locate(Problem::new(message.trim_end()), &format!("{}.solution", task.key)));
                }
            }
        };
        has_answered = true;
        let results = asked.request.results_for(&batch.calls);
        batch.answer(results);
    }
}

/// The program, and its first request with tools.
async fn start<'a>(agent: &Agent, task: &Task, book: &'a PriceBook) -> Result<(Running<'a>, Asked)> {
    let mut running = Running::start(agent, &task.invocation, book, false).await?;
    match running.until_tools(&mut None).await {
        Ok(asked) => Ok((running, asked)),
        Err(end) => Err(running.stop().await.sent_nothing(end)),
    }
}

/// Gives the request in which the program answers these calls.
async fn ask(running: &mut Running<'_>, asked: &Asked, calls: &[Block]) -> std::result::Result<Asked, End> {
    asked.reply_with(calls.to_vec());
    loop {
        let next = running.next().await?;
        if next.request.answers(calls) {
            return Ok(next);
        }
        next.reply_ok();
    }
}
