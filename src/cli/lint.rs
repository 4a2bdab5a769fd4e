//! `callcost lint`.

use super::shared::{Prices, Scenarios};
use super::{Exit, console};
use crate::lint::{self, LintOptions, Severity};
use crate::privacy::secrets::Secrets;
use crate::util::problem::Result;
use crate::{report, scenario};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  callcost lint            read the scenarios, and start nothing
  callcost lint --drift    see whether your servers and data have changed since the recording")]
pub struct Args {
    #[command(flatten)]
    scenarios: Scenarios,
    /// Start the MCP servers and let solutions call your read tools; writes are never run
    #[arg(long)]
    connect: bool,
    /// Connect, and compare today's MCP definitions and read results with the recording; exit 1 if they have drifted
    #[arg(long)]
    drift: bool,
    /// How far the size of a tool's results may move before it is drift
    #[arg(long, value_name = "PERCENT", default_value = "10", value_parser = percent, requires = "drift")]
    tolerance: f64,
    #[command(flatten)]
    prices: Prices,
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
}

fn percent(text: &str) -> Result<f64, String> {
    let percent = text.trim_end_matches('%').trim().parse().ok().filter(|percent| (0.0..=1e6).contains(percent));
    percent.map(|percent: f64| percent / 100.0).ok_or_else(|| "write a percentage such as 10%".to_owned())
}

pub async fn run(args: Args) -> Result<Exit> {
    let book = args.prices.book()?;
    let options = LintOptions {
        connect: args.connect,
        drift: args.drift,
        tolerance: args.tolerance,
        fixtures: args.scenarios.fixtures,
    };
    let mut files = Vec::new();
    for path in scenario::find(&args.scenarios.paths)? {
        let findings = lint::lint(&path, &book, &options).await;
        for note in &findings.notes {
            console::say(format_args!("{}: {note}", path.display()));
        }
        for lint in findings.lints.iter().filter(|_| !args.json) {
            if lint.severity == Severity::Error { console::error(lint) } else { console::warn(lint) }
        }
        files.push((path, findings));
    }

    let totals = report::LintTotals::of(&files, args.drift);
    if args.json {
        console::print_bytes(Secrets::from_env().scrub(&format!("{:#}\n", totals.json(&files))).as_bytes());
    } else {
        console::print(&totals.sentence(files.len()));
    }
    Ok(match (totals.errors, totals.drifted) {
        (1.., _) => Exit::BadInput,
        (0, Some(true)) => Exit::GateFailed,
        (0, _) => Exit::Done,
    })
}
