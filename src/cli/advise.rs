//! `callcost advise`.

use std::path::PathBuf;

use super::console;
use super::exit::Exit;
use super::progress::Progress;
use super::shared::{Prices, Scenarios, assignment, volume};
use crate::experiment::{self, Backend, Experiment};
use crate::report;
use crate::scenario::Overrides;
use crate::util::problem::{Problem, Result};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  callcost advise audit.yaml                          rank changes by what they would save
  callcost advise audit.yaml --tasks-per-month 3000   the same at your own volume
  callcost advise scenarios --out reports/advice      write a page for all of them")]
pub struct Args {
    #[command(flatten)]
    scenarios: Scenarios,
    /// Start from this arm [default: the first]
    #[arg(long, value_name = "NAME")]
    arm: Option<String>,
    /// Change one of the scenario's parameters (repeatable)
    #[arg(long, value_name = "KEY=VALUE", value_parser = assignment)]
    set: Vec<(String, String)>,
    /// The volume to advise at [default: the scenario's, or else 100000]
    #[arg(long, value_name = "N", value_parser = volume)]
    tasks_per_month: Option<u64>,
    #[command(flatten)]
    prices: Prices,
    /// Write index.html and advice.json to this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print advice.json, and nothing else, on stdout
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args) -> Result<Exit> {
    let overrides = Overrides { set: args.set, arms: Vec::from_iter(args.arm), ..Overrides::default() };
    let scenarios = args.scenarios.load(&overrides)?;
    if let Some(folder) = args.out.as_ref().filter(|folder| folder.join("results.json").exists()) {
        let problem = Problem::new(format!("{} holds the report of a run, which this would replace", folder.display()));
        return Err(problem.help("give --out another folder"));
    }
    let mut experiment = Experiment::new(scenarios, Backend::Simulate { record: false, calibrate: false });
    experiment.book = args.prices.book()?;
    (experiment.tasks_per_month, experiment.fixtures) = (args.tasks_per_month, args.scenarios.fixtures);
    let progress = Progress::new();
    experiment.on_event = Box::new(move |event| progress.hear(event));

    let advice = experiment::advise(&experiment).await?;
    if let Some(folder) = &args.out {
        report::write_advice(&advice, folder)?;
        console::say(format_args!("Report: {}", folder.join("index.html").display()));
    }
    if args.json {
        console::print_json(&advice);
    } else {
        console::print(&report::advice_terminal(&advice, console::width()));
    }
    Ok(Exit::Done)
}
