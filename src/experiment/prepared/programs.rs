//! Scenarios with an `agent`: learns what the program sends, and tells whether a recorded trial still stands for it.

use std::sync::Arc;

use crate::agent;
use crate::experiment::settings::{Experiment, Point};
use crate::privacy::redact::{Redactor, stand_ins};
use crate::privacy::secrets::Secrets;
use crate::record::fixture::{Mismatch, Store};
use crate::record::{ProgramRun, Trial};
use crate::scenario::{Arm, Definition, Effect, Scenario, Task, Tool};
use crate::tools::agent_variables;
use crate::util::problem::Result;
use crate::util::words::listed;

/// The point with its program's model and tools filled in. The program is started once, alone and with no API behind
/// it, so one that ignores the relay's address is found out before any other starts.
pub async fn probed(experiment: &Experiment, point: &Point, allow_writes: &[String]) -> Result<Point> {
    let mut scenario = Scenario::clone(&point.scenario);
    // A program that was recorded may since have adopted the winner, and must still be measured in every arm.
    if let Some(agent) = &mut scenario.agent {
        agent.may_offer_scripts |= !Store::to_replay(&point.scenario, experiment.fixtures.as_deref()).is_empty();
    }
    let Some(agent) = scenario.agent.as_ref().filter(|agent| agent.opening.is_none()) else { return Ok(point.clone()) };
    agent_variables(&agent.env, ("", ""), &mut Secrets::default())
        .map_err(|problem| scenario.locate(problem, "agent.env"))?;
    let first = &scenario.tasks[0];
    let opening = agent::probe(agent, (&first.id, &first.invocation), &experiment.book, allow_writes).await;
    let opening = opening.map_err(|problem| scenario.locate(problem, "agent.command"))?;
    let tools = agent.tools(&opening.settings);
    let writes = tools.iter().filter(|tool| tool.effect == Effect::Write).map(|tool| &tool.definition.name);
    let stubbed: Vec<String> =
        writes.filter(|name| !allow_writes.contains(name)).map(|name| format!("`{name}`")).collect();
    if !tools.is_empty() && stubbed.len() == tools.len() {
        let message = "none of the program's tools is marked as a read, so the model would get nothing but stubs";
        return Err(scenario
            .problem("agent.read", message)
            .help(format!("list those that change nothing, of {}", listed(&stubbed))));
    }
    if !stubbed.is_empty() {
        experiment.note(format!("{}: these count as writes, and get a stub: {}.", scenario.name, listed(&stubbed)));
    }
    Ok(Point { scenario: Arc::new(scenario.with_opening(opening)), ..point.clone() })
}

/// The writes that a probed program lets scripts call, and that no arm does.
pub fn unmeasured_script_writes(scenario: &Scenario) -> Vec<String> {
    let Some((agent, opening)) = scenario.agent.as_ref().and_then(|agent| Some((agent, agent.opening.as_ref()?)))
    else {
        return Vec::new();
    };
    let is_unmeasured = |Tool { definition: Definition { name, .. }, effect, options, .. }: &Tool| {
        *effect == Effect::Write
            && opening.script_tools.contains(name)
            && !scenario.arms.iter().any(|arm| arm.callers_of(name, options).code())
    };
    agent.tools(&opening.settings).into_iter().filter(is_unmeasured).map(|tool| tool.definition.name).collect()
}

/// The same as [`probed`] from a recording, with no program started.
pub fn recorded(point: &Point, trials: &[Trial]) -> Result<Point> {
    let scenario = &point.scenario;
    if scenario.agent.is_none() {
        return Ok(point.clone());
    }
    let newest = trials.iter().filter(|trial| trial.program.is_some()).max_by_key(|trial| trial.recorded_at);
    let Some(program) = newest.and_then(|trial| trial.program.as_ref()) else {
        let problem = scenario.problem("agent", format!("`{}` has no recording to replay", scenario.name));
        return Err(problem.help(
            "record one with --live. Git ignores an agent's fixtures unless the scenario has `commit_fixtures: true`",
        ));
    };
    Ok(Point { scenario: Arc::new(scenario.with_opening(program.opening.clone())), ..point.clone() })
}

/// What a new trial keeps of its program.
pub fn program_run(scenario: &Scenario, task: &Task, arm: &Arm, redactor: &Redactor) -> Option<ProgramRun> {
    let agent = scenario.agent.as_ref()?;
    let opening = agent.opening.clone()?;
    let tools = agent.tools(&opening.settings);
    let callers: Vec<_> = tools.iter().map(|tool| arm.callers_of(&tool.definition.name, &tool.options)).collect();
    let changes = crate::runner::program::changes(arm);
    let described = serde_json::json!((agent, &task.invocation, arm.mode, callers, changes, &arm.betas)).to_string();
    // A digest of a redacted value could be searched for it.
    let mut described = redactor.redact(&described).into_owned();
    for stand_in in stand_ins(&described.clone()) {
        described = described.replace(stand_in, "");
    }
    let inputs = format!("{:016x}", xxhash_rust::xxh3::xxh3_64(described.as_bytes()));
    Some(ProgramRun { opening, inputs, exit: None })
}

/// Why a recorded trial no longer stands for today's, if it does not. Nothing is started to find out.
pub fn mismatch(recorded: &Trial, today: &Trial) -> Option<Mismatch> {
    let (Some(then), Some(now)) = (&recorded.program, &today.program) else {
        return Some(Mismatch::new("the scenario has gained or lost its `agent` since it was recorded"));
    };
    if then.opening.task == now.opening.task && then.opening.digest != now.opening.digest {
        return Some(Mismatch::new("the program now sends another model, system prompt or tools"));
    }
    (then.inputs != now.inputs).then(|| Mismatch::new("the command, the `agent` settings or the arm have changed"))
}
