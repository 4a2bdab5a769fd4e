//! `callcost advise`.

use std::path::PathBuf;
use std::sync::Arc;

use super::console;
use super::exit::Exit;
use super::output::volume;
use super::progress::Progress;
use super::run::assignment;
use crate::cost::catalog::PriceBook;
use crate::experiment::{self, Backend, Experiment};
use crate::report;
use crate::scenario::{self, Overrides, Scenario};
use crate::util::problem::{Problem, Result};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  callcost advise audit.yaml                          rank changes by what they would save
  callcost advise audit.yaml --tasks-per-month 3000   the same at your own volume
  callcost advise scenarios --out reports/advice      write a page for all of them")]
pub struct Args {
    /// Scenario files, or folders of them
    #[arg(value_name = "PATH", default_value = "scenarios")]
    paths: Vec<PathBuf>,
    /// Start from this arm [default: the first]
    #[arg(long, value_name = "NAME")]
    arm: Option<String>,
    /// Change a parameter (repeatable)
    #[arg(long, value_name = "KEY=VALUE", value_parser = assignment)]
    set: Vec<(String, String)>,
    /// The volume to advise at [default: the scenario's, or else 100000]
    #[arg(long, value_name = "N", value_parser = volume)]
    tasks_per_month: Option<u64>,
    /// Add to or override the price book
    #[arg(long, value_name = "FILE")]
    prices: Option<PathBuf>,
    /// Where fixtures are kept, if not in the usual place
    #[arg(long, value_name = "DIR")]
    fixtures: Option<PathBuf>,
    /// Write index.html and advice.json to this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print advice.json, and nothing else, on stdout
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args) -> Result<Exit> {
    let overrides = Overrides { set: args.set, arms: Vec::from_iter(args.arm), ..Overrides::default() };
    let files = scenario::find(&args.paths)?;
    let scenarios = files.iter().map(|file| Scenario::load_with(file, &overrides)).collect::<Result<Vec<_>>>()?;
    if let Some(folder) = args.out.as_ref().filter(|folder| folder.join("results.json").exists()) {
        let problem = Problem::new(format!("{} holds the report of a run, which this would replace", folder.display()));
        return Err(problem.help("give --out another folder"));
    }
    let mut experiment = Experiment::new(scenarios, Backend::Simulate { record: false, calibrate: false });
    experiment.book = Arc::new(PriceBook::load(args.prices.as_deref())?);
    (experiment.tasks_per_month, experiment.fixtures) = (args.tasks_per_month, args.fixtures);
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
