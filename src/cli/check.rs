//! `callcost check`.

use std::path::PathBuf;

use super::console;
use super::exit::Exit;
use super::shared::{Prices, Scenarios};
use crate::experiment::{Backend, Event, Experiment};
use crate::report;
use crate::results;
use crate::scenario::Overrides;
use crate::util::problem::Result;

#[derive(clap::Args)]
#[command(
    after_help = "It starts your agent, MCP servers and read tools. It needs no key, calls no model and runs no write.

Examples:
  callcost check             gate a pull request
  callcost check --accept    accept the changes, then commit the file that this writes"
)]
pub struct Args {
    #[command(flatten)]
    scenarios: Scenarios,
    /// Accept today's changes, so that later checks start from them
    #[arg(long)]
    accept: bool,
    /// Also fail if the recording has regressed from this reference run's results.json
    #[arg(long, value_name = "RESULTS")]
    baseline: Option<PathBuf>,
    #[command(flatten)]
    prices: Prices,
    /// Where summary.md, junit.xml and check.json go
    #[arg(long, value_name = "DIR", default_value = "reports/latest")]
    out: PathBuf,
    /// Print check.json, and nothing else, on stdout
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args) -> Result<Exit> {
    report::check::remove(&args.out)?;
    let scenarios = args.scenarios.load(&Overrides::default())?;
    let mut experiment = Experiment::new(scenarios, Backend::Replay { estimate_stale: true });
    experiment.book = args.prices.book()?;
    experiment.fixtures = args.scenarios.fixtures;
    experiment.on_event = Box::new(|event| {
        if let Event::Note(note) = event {
            console::say(note);
        }
    });
    let earlier = args.baseline.as_deref().map(results::read).transpose()?;
    let found = experiment.check(earlier.as_ref(), args.accept).await?;

    if args.json {
        console::print_json(&found);
        for failure in found.checks.iter().filter(|check| !check.passed) {
            console::error(format_args!("{}: {}", failure.scenario, failure.message));
        }
    } else {
        console::print(&report::check::terminal(&found, console::width()));
    }
    report::check::write(&found, &args.out)?;
    Ok(if found.passed { Exit::Done } else { Exit::GateFailed })
}
