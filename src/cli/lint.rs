//! `callcost lint`: the static checks, and those that have to run something.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;

use super::{Exit, console};
use crate::cost::catalog::PriceBook;
use crate::lint::{self, Lint, Severity, Timings};
use crate::privacy::secrets::Secrets;
use crate::record::fixture::Store;
use crate::record::{Origin, Trial};
use crate::scenario::{self, Effect, Scenario, Share, Tool, ToolEntry};
use crate::tools::sandbox::function_names;
use crate::tools::{Access, Toolbox};
use crate::util::problem::{Problem, Result};
use crate::util::words::{counted, listed};

#[derive(clap::Args)]
pub struct Args {
    /// Scenario files, or folders of them
    #[arg(value_name = "PATH", default_value = "scenarios")]
    paths: Vec<PathBuf>,
    /// Start the MCP servers and let solutions call your read tools; writes are never run
    #[arg(long)]
    connect: bool,
    /// Connect, and compare today's MCP definitions and read results with the fixtures; exit 1 on drift
    #[arg(long)]
    drift: bool,
    /// How far the size of a tool's results may move before it is drift
    #[arg(long, value_name = "PERCENT", default_value = "10", value_parser = percent, requires = "drift")]
    tolerance: Share,
    /// Where fixtures are kept [default: fixtures/ beside the scenario's folder]
    #[arg(long, value_name = "DIR")]
    fixtures: Option<PathBuf>,
    /// Prices and models to lay over the built-in ones
    #[arg(long, value_name = "FILE")]
    prices: Option<PathBuf>,
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
}

fn percent(text: &str) -> Result<Share, String> {
    let percent = text.trim_end_matches('%').trim().parse().ok().filter(|percent| (0.0..=1e6).contains(percent));
    percent.map(|percent: f64| Share(percent / 100.0)).ok_or_else(|| "write a percentage such as 10%".to_owned())
}

/// What was found in one scenario file.
#[derive(Default)]
struct Findings {
    lints: Vec<Lint>,
    /// What was started, repeated or skipped.
    notes: Vec<String>,
    drifted: bool,
}

impl Findings {
    fn note(&mut self, path: &Path, note: String) {
        console::say(format_args!("{}: {note}", path.display()));
        self.notes.push(note);
    }
}

pub async fn run(args: Args) -> Result<Exit> {
    let book = PriceBook::load(args.prices.as_deref())?;
    let mut files = Vec::new();
    for path in scenario::find(&args.paths)? {
        let mut findings = Findings::default();
        if let Err(problem) = examine(&path, &args, &book, &mut findings).await {
            findings.lints.push(Lint { rule: "invalid", severity: Severity::Error, problem });
        }
        findings.lints.sort_by_key(|lint| lint.severity);
        for lint in findings.lints.iter().filter(|_| !args.json) {
            if lint.severity == Severity::Error { console::error(lint) } else { console::warn(lint) }
        }
        files.push((path, findings));
    }

    let count =
        |severity| files.iter().flat_map(|(_, file)| &file.lints).filter(|lint| lint.severity == severity).count();
    let (errors, warnings) = (count(Severity::Error), count(Severity::Warning));
    let drifted = files.iter().any(|(_, file)| file.drifted);
    if args.json {
        let files: Vec<_> = files.iter().map(|(path, findings)| FileJson::new(path, findings)).collect();
        let drifted = args.drift.then_some(drifted);
        let all = serde_json::json!({ "format": 1, "errors": errors, "warnings": warnings, "drifted": drifted, "files": files });
        console::print_bytes(Secrets::from_env().scrub(&format!("{all:#}\n")).as_bytes());
    } else {
        let drift = if drifted {
            ", drift"
        } else if args.drift && errors == 0 {
            ", no drift"
        } else {
            ""
        };
        let (errors, warnings) = (counted(errors as f64, "error"), counted(warnings as f64, "warning"));
        console::print(&format!("{}: {errors}, {warnings}{drift}", counted(files.len() as f64, "scenario")));
    }
    Ok(match (errors, drifted) {
        (1.., _) => Exit::BadInput,
        (0, true) => Exit::GateFailed,
        (0, false) => Exit::Done,
    })
}

async fn examine(path: &Path, args: &Args, book: &PriceBook, findings: &mut Findings) -> Result<()> {
    let scenario = Arc::new(Scenario::load(path)?);
    let outside = outside_entries(&scenario);
    let store = Store::to_replay(&scenario, args.fixtures.as_deref());
    // Fixtures stand in for the user's systems, so without those they have nothing to add.
    let trials = if args.drift || !outside.is_empty() { store.trials()? } else { Vec::new() };
    let mcp_tools = trials.iter().max_by_key(|trial| trial.recorded_at).and_then(|trial| trial.mcp_tools.clone());
    let is_listed = mcp_tools.is_some() || !scenario.tools.iter().any(|entry| matches!(entry, ToolEntry::Mcp(_)));
    let open = async |access| Toolbox::open(Arc::clone(&scenario), access, &HashMap::new()).await;
    let offline = open(Access::Replay { mcp_tools }).await?;

    let connects = (args.connect || args.drift) && !outside.is_empty();
    let toolbox = if connects {
        findings.note(path, format!("connecting to {}; only reads are run", listed(&outside)));
        open(Access::Run { allow_writes: Vec::new() }).await?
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
        findings.note(path, note);
    }

    let mut timings = Timings::new();
    lint::time(trials.iter().filter(|trial| trial.origin == Origin::Live).flat_map(Trial::calls), &mut timings);
    let failing = lint::solutions(&scenario, &tasks, &toolbox, &mut timings).await;
    findings.lints =
        [lint::check_closely(&scenario, toolbox.tools(), book, console::today(), &timings), failing].concat();

    if args.drift && trials.is_empty() {
        let problem = Problem::new(format!("{} holds no recording to compare with", store.folder().display()));
        let problem =
            problem.in_file(path).help("make one with `callcost run --simulate --record`, or pass --fixtures DIR");
        findings.lints.push(Lint { rule: "no-fixture", severity: Severity::Warning, problem });
        findings.drifted = true;
    } else if args.drift {
        let (changes, calls) = lint::drift(&scenario, offline.tools(), &trials, &toolbox, args.tolerance).await;
        findings.note(path, format!("compared with {} (calls repeated: {calls})", store.folder().display()));
        findings.drifted = !changes.is_empty();
        findings.lints.extend(changes);
    }
    toolbox.close().await;
    Ok(())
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

#[derive(Serialize)]
struct FileJson<'a> {
    path: String,
    notes: &'a [String],
    findings: Vec<serde_json::Value>,
}

impl<'a> FileJson<'a> {
    fn new(path: &Path, findings: &'a Findings) -> Self {
        let finding = |Lint { rule, severity, problem }: &Lint| {
            let place = problem.place.as_deref();
            serde_json::json!({
                "rule": rule, "severity": severity, "message": problem.message, "help": problem.help,
                "file": place.map_or(path, |place| &place.file).to_string_lossy(),
                "line": place.and_then(|place| place.line), "key": place.and_then(|place| place.key.as_ref()),
            })
        };
        Self {
            path: path.display().to_string(),
            notes: &findings.notes,
            findings: findings.lints.iter().map(finding).collect(),
        }
    }
}
