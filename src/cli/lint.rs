//! `callcost lint`.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{Exit, console};
use crate::cost::catalog::PriceBook;
use crate::lint::{self, Lint, LintOptions, LintReport, Severity};
use crate::privacy::secrets::Secrets;
use crate::scenario;
use crate::util::problem::Result;
use crate::util::words::counted;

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
    tolerance: f64,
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

fn percent(text: &str) -> Result<f64, String> {
    let percent = text.trim_end_matches('%').trim().parse().ok().filter(|percent| (0.0..=1e6).contains(percent));
    percent.map(|percent: f64| percent / 100.0).ok_or_else(|| "write a percentage such as 10%".to_owned())
}

pub async fn run(args: Args) -> Result<Exit> {
    let book = PriceBook::load(args.prices.as_deref())?;
    let options =
        LintOptions { connect: args.connect, drift: args.drift, tolerance: args.tolerance, fixtures: args.fixtures };
    let mut files = Vec::new();
    for path in scenario::find(&args.paths)? {
        let findings = lint::lint(&path, &book, &options).await;
        for note in &findings.notes {
            console::say(format_args!("{}: {note}", path.display()));
        }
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
        let files: Vec<_> = files.iter().map(|(path, findings)| as_json(path, findings)).collect();
        let drifted = args.drift.then_some(drifted);
        let all = json!({ "format": 1, "errors": errors, "warnings": warnings, "drifted": drifted, "files": files });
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

fn as_json(path: &Path, report: &LintReport) -> Value {
    let finding = |Lint { rule, severity, problem }: &Lint| {
        let place = problem.place.as_deref();
        json!({
            "rule": rule, "severity": severity, "message": problem.message, "help": problem.help,
            "file": place.map_or(path, |place| &place.file).to_string_lossy(),
            "line": place.and_then(|place| place.line), "key": place.and_then(|place| place.key.as_ref()),
        })
    };
    let findings: Vec<Value> = report.lints.iter().map(finding).collect();
    json!({ "path": path.display().to_string(), "notes": report.notes, "findings": findings })
}
