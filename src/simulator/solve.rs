//! What each task's solution did, and what cannot be simulated from that.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use serde_json::value::RawValue;

use super::assumptions::Assumptions;
use super::plan::{Call, Plan, Turn, micros};
use crate::api::Text;
use crate::privacy::redact::Redactor;
use crate::record::{Handling, ToolCall};
use crate::scenario::{Effect, Family, Scenario, Task, Tool};
use crate::tools::{self, Toolbox};
use crate::util::problem::Result;

/// A scenario whose solutions have been run.
pub struct Solved {
    pub scenario: Arc<Scenario>,
    /// By task id.
    pub plans: HashMap<String, Plan>,
    pub assumptions: Assumptions,
}

impl Solved {
    /// It refuses, with the reason, what cannot be simulated honestly.
    pub async fn new(scenario: Arc<Scenario>, toolbox: &Arc<Toolbox>) -> Result<Self> {
        let assumptions = Assumptions::for_scenario(&scenario)?;
        Ok(Self { plans: solve(&scenario, toolbox).await?, assumptions, scenario })
    }
}

/// Refuses what the simulator would have to make up.
fn check(scenario: &Scenario) -> Result<()> {
    const GO_LIVE: &str = "measure it with `callcost run --live`";
    if let Some(tool) = scenario.built_ins().find(|tool| matches!(tool.family, Family::WebSearch | Family::WebFetch)) {
        let message = format!("`{}` cannot be simulated: what the web returns is not known", tool.family.tool_name());
        return Err(scenario.problem(&tool.options.key, message).help(GO_LIVE));
    }
    if let Some(task) = scenario.tasks.iter().find(|task| !task.files.is_empty()) {
        let message = format!("task `{}` cannot be simulated: only the real container reads uploaded files", task.id);
        return Err(scenario.problem(&format!("{}.files", task.key), message).help(GO_LIVE));
    }
    if let Some(task) = scenario.tasks.iter().find(|task| task.solutions.is_empty()) {
        let problem = scenario.problem(&task.key, format!("task `{}` has no `solution` to simulate", task.id));
        return Err(problem.help("add Python that awaits the tools and prints the answer"));
    }
    if let Some(arm) = scenario.arms.iter().find(|arm| arm.tool_choice.as_ref().is_some_and(|c| c["type"] != "auto")) {
        let message = "this `tool_choice` cannot be simulated: the model could not follow the solution to its end";
        return Err(scenario.problem(&format!("{}.tool_choice", arm.key), message).help(GO_LIVE));
    }
    Ok(())
}

/// Runs every task's solutions, and gives their plans by task id. Their texts are redacted, since a solution can
/// put a value together from parts.
pub async fn solve(scenario: &Scenario, toolbox: &Arc<Toolbox>) -> Result<HashMap<String, Plan>> {
    check(scenario)?;
    let redactor = toolbox.redactor();
    let redacted = |text: &str| Text::from(&*redactor.redact(text));
    let mut facts = Facts { scenario, redactor, tools: HashMap::new() };
    facts.tools.extend(toolbox.tools().iter().map(|tool| (tool.definition.name.as_str(), (tool, None))));
    let mut plans = HashMap::new();
    for task in &scenario.tasks {
        let mut turns = Vec::new();
        for ((solved, code), prompt) in toolbox.solve(task).await?.into_iter().zip(&task.solutions).zip(&task.turns) {
            let mut batch = |calls: Vec<ToolCall>| calls.into_iter().map(|call| facts.call(task, call)).collect();
            let batches = solved.batches.into_iter().map(&mut batch).collect::<Result<_>>()?;
            let (printed, answer) = (redacted(&solved.stdout), task.answers.get(turns.len()));
            // Such a solution only lists the calls, so it shows neither a real script nor what one would print.
            let is_script = answer.is_none() || !printed.trim().is_empty();
            turns.push(Turn {
                prompt: redacted(prompt),
                batches,
                script: is_script.then(|| redacted(code)),
                answer: answer.map_or_else(|| printed.clone(), |answer| redacted(answer)),
                printed: is_script.then_some(printed),
                pause_us: 0,
            });
        }
        plans.insert(task.id.clone(), Plan { turns });
    }
    Ok(plans)
}

struct Facts<'a> {
    scenario: &'a Scenario,
    redactor: &'a Redactor,
    /// Each tool, and whether its output is documented once that has been asked.
    tools: HashMap<&'a str, (&'a Tool, Option<bool>)>,
}

impl Facts<'_> {
    fn call(&mut self, task: &Task, call: ToolCall) -> Result<Call> {
        let ToolCall { name, input, answer, timing, .. } = call;
        if matches!(answer.handling, Handling::Rejected | Handling::Unanswered) {
            let reason = crate::util::files::clip(&answer.result, 300);
            let message = format!("the solution of task `{}` got no result from `{name}`: {reason}", task.id);
            return Err(self.scenario.problem(&format!("{}.solution", task.key), message));
        }
        let (latency, measured_us, repeatable, documented) = match self.tools.get_mut(name.as_str()) {
            Some((tool, documented)) => {
                // The time that a table or a stub took here says nothing about production.
                let is_real = !tool.source.is_pure() && answer.handling == Handling::Ran;
                let documented = *documented.get_or_insert_with(|| tools::output_documented(tool));
                (
                    tool.options.latency,
                    if is_real { timing.duration_us } else { 0 },
                    tool.effect == Effect::Read,
                    documented,
                )
            }
            None => {
                let built_in = self.scenario.built_ins().find(|tool| tool.family.tool_name() == name);
                (built_in.and_then(|tool| tool.options.latency), 0, false, true)
            }
        };
        let duration_us = latency.map_or(measured_us, |latency| micros(latency.as_secs_f64()));
        let input = match self.redactor.redact(input.get()) {
            Cow::Owned(changed) => RawValue::from_string(changed).expect("redaction keeps JSON valid"),
            Cow::Borrowed(_) => input,
        };
        Ok(Call { name, input, answer, duration_us, repeatable, documented })
    }
}
