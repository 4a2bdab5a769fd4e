//! Lints one scenario file: the static checks, and those that have to run something.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::finding::{Lint, Severity};
use super::rules::drift::drift;
use super::rules::solutions::{self, Timings};
use super::rules::{check_unstarted, check_with};
use crate::agent;
use crate::cost::catalog::PriceBook;
use crate::record::fixture::Store;
use crate::record::{self, Origin, Trial};
use crate::scenario::{Effect, Scenario, Share, Tool, ToolEntry};
use crate::tools::sandbox::function_names;
use crate::tools::{Access, Toolbox};
use crate::util::problem::{Problem, Result};
use crate::util::words::listed;

/// How far [`lint`] goes. By default it starts nothing, and reaches none of your systems.
#[derive(Clone, Debug)]
pub struct LintOptions {
    /// Start the MCP servers, and let solutions call read tools. Writes are never run.
    pub connect: bool,
    /// Connect, and compare today's MCP definitions and read results with the fixtures.
    pub drift: bool,
    /// The share by which the size of a tool's results may move before that is drift.
    pub tolerance: f64,
    /// Where fixtures are kept, if not in the usual folder.
    pub fixtures: Option<PathBuf>,
}

impl Default for LintOptions {
    fn default() -> Self {
        Self { connect: false, drift: false, tolerance: 0.1, fixtures: None }
    }
}

/// What was found in one scenario file.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct LintReport {
    /// The findings, errors first.
    pub lints: Vec<Lint>,
    /// What was started, repeated or skipped.
    pub notes: Vec<String>,
    /// Whether drift was looked for and found.
    pub drifted: bool,
}

/// Checks a scenario file. One that does not load gives the finding `invalid`.
pub async fn lint(path: &Path, book: &PriceBook, options: &LintOptions) -> LintReport {
    let mut report = LintReport::default();
    if let Err(problem) = examine(path, options, book, &mut report).await {
        report.lints.push(Lint { rule: "invalid", severity: Severity::Error, problem });
    }
    report.lints.sort_by_key(|lint| lint.severity);
    report
}

async fn examine(path: &Path, options: &LintOptions, book: &PriceBook, report: &mut LintReport) -> Result<()> {
    let mut scenario = Scenario::load(path)?;
    let store = Store::to_replay(&scenario, options.fixtures.as_deref());
    let may_connect = options.connect || options.drift;
    if let Some(agent) = &scenario.agent {
        let first = &scenario.tasks[0];
        let opening = if may_connect {
            let probed = agent::probe(agent, (&first.id, &first.invocation), book, &[]).await;
            Some(probed.map_err(|problem| scenario.locate(problem, "agent.command"))?)
        } else {
            newest(&store.trials()?).and_then(|trial| Some(trial.program.as_ref()?.opening.clone()))
        };
        let Some(opening) = opening else {
            report.lints = check_unstarted(&scenario, book);
            let note = "not starting the program, so its model and tools are not checked (--connect does that)";
            report.notes.push(note.to_owned());
            return Ok(());
        };
        scenario = scenario.with_opening(opening);
    }
    let scenario = Arc::new(scenario);
    let outside = outside_entries(&scenario);
    // Fixtures stand in for the user's systems, so without those they have nothing to add.
    let trials = if options.drift || !outside.is_empty() { store.trials()? } else { Vec::new() };
    let mcp_tools = newest(&trials).and_then(|trial| trial.mcp_tools.clone());
    let is_listed = mcp_tools.is_some() || !scenario.tools.iter().any(|entry| matches!(entry, ToolEntry::Mcp(_)));
    let open = async |access| Toolbox::open(Arc::clone(&scenario), access, &HashMap::new()).await;
    let offline = open(Access::Replay { mcp_tools }).await?;

    let connects = may_connect && !outside.is_empty();
    let toolbox = if connects {
        report.notes.push(format!("connecting to {}; only reads are run", listed(&outside)));
        let toolbox = open(Access::Run { allow_writes: Vec::new() }).await?;
        agent::solve_through_program(&toolbox, &scenario, &Arc::new(book.clone()));
        toolbox
    } else {
        Arc::clone(&offline)
    };
    let functions = outside_reads(offline.tools());
    let reads_outside = |script: &String| functions.iter().any(|function| script.contains(function));
    let with_solution = scenario.tasks.iter().filter(|task| !task.solutions.is_empty());
    let (tasks, skipped): (Vec<_>, Vec<_>) =
        with_solution.partition(|task| connects || (is_listed && !task.solutions.iter().any(reads_outside)));
    if !connects && !outside.is_empty() {
        let unlisted = if is_listed { "" } else { "the MCP tools' definitions and " };
        let note = format!(
            "not starting or calling {}; skipped {unlisted}{} of {} solutions (--connect checks them)",
            listed(&outside),
            skipped.len(),
            skipped.len() + tasks.len()
        );
        report.notes.push(note);
    }

    let mut timings = Timings::new();
    solutions::time(trials.iter().filter(|trial| trial.origin == Origin::Live).flat_map(Trial::calls), &mut timings);
    let failing = solutions::solutions(&scenario, &tasks, &toolbox, &mut timings).await;
    report.lints = [check_with(&scenario, toolbox.tools(), book, record::today(), Some(&timings)), failing].concat();

    if options.drift && trials.is_empty() {
        let problem = Problem::new(format!("{} holds no recording to compare with", store.folder().display()));
        let problem =
            problem.in_file(path).help("make one with `callcost run --simulate --record`, or pass --fixtures DIR");
        report.lints.push(Lint { rule: "no-fixture", severity: Severity::Warning, problem });
        report.drifted = true;
    } else if options.drift {
        let (changes, calls) = drift(&scenario, offline.tools(), &trials, &toolbox, Share(options.tolerance)).await;
        report.notes.push(format!("compared with {} (calls repeated: {calls})", store.folder().display()));
        report.drifted = !changes.is_empty();
        report.lints.extend(changes);
    }
    toolbox.close().await;
    Ok(())
}

fn newest(trials: &[Trial]) -> Option<&Trial> {
    trials.iter().max_by_key(|trial| trial.recorded_at)
}

/// The servers and tools that reach the user's systems, by name.
fn outside_entries(scenario: &Scenario) -> Vec<String> {
    let name = |entry: &ToolEntry| match entry {
        ToolEntry::Mcp(server) => Some(format!("the MCP server at {}", server.options.key)),
        ToolEntry::Custom(tool) if !tool.source.is_pure() => Some(format!("`{}`", tool.definition.name)),
        _ => None,
    };
    scenario.tools.iter().filter_map(name).collect()
}

/// The Python names of the read tools that only the user's systems can answer. A write has its stub.
fn outside_reads(tools: &[Tool]) -> Vec<String> {
    let functions = function_names(&tools.iter().map(|tool| &tool.definition.name).collect::<Vec<_>>());
    let is_outside = |tool: &Tool| tool.effect == Effect::Read && !tool.source.is_pure();
    tools.iter().zip(functions).filter(|(tool, _)| is_outside(tool)).map(|(_, function)| function).collect()
}
