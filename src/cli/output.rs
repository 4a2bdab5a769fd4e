//! The flags that `run` and `report` share, and the last step of both: write the files, print, and choose the exit code.

use std::path::{Path, PathBuf};

use super::shared::{Prices, volume};
use super::{Exit, console};
use crate::analysis;
use crate::privacy::git;
use crate::report;
use crate::results::{self, Objective, Results};
use crate::util::problem::{Problem, Result};

#[derive(clap::Args)]
#[command(next_help_heading = "Judging")]
pub struct Judging {
    #[command(flatten)]
    pub prices: Prices,
    /// Forecast the bill for this many tasks a month, and choose the winner at that volume
    #[arg(long, value_name = "N", value_parser = volume)]
    pub tasks_per_month: Option<u64>,
    /// What the winner has least of [default: cost]
    #[arg(long, value_name = "WHAT")]
    pub objective: Option<Objective>,
    /// Fail if the cost, the pass rate or the winner has regressed from this earlier run's results.json
    #[arg(long, value_name = "RESULTS")]
    pub baseline: Option<PathBuf>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub struct Output {
    /// Where the reports go
    #[arg(long, value_name = "DIR", default_value = "reports/latest")]
    pub out: PathBuf,
    /// Print results.json, and nothing else, on stdout
    #[arg(long)]
    pub json: bool,
    /// Also write trials.parquet and requests.parquet
    #[arg(long)]
    parquet: bool,
    /// Keep prompts, tool results and answers out of every output
    #[arg(long)]
    pub no_transcripts: bool,
    /// Open the HTML report
    #[arg(long)]
    open: bool,
}

impl Output {
    /// Finds out, before any work is done, whether the reports could be written, and whether they may be.
    pub fn check(&self, baseline: Option<&Path>) -> Result<()> {
        let results = self.out.join("results.json");
        let same_file = |other: &Path| {
            results.canonicalize().is_ok_and(|ours| {
                [other, &other.join("results.json")].iter().any(|p| p.canonicalize().is_ok_and(|theirs| theirs == ours))
            })
        };
        if baseline.is_some_and(same_file) {
            let problem =
                Problem::new("this run would overwrite its own baseline, so a regression would fail only once");
            return Err(problem.help("copy the baseline elsewhere, or pass another --out"));
        }
        results::check_replaceable(&results)?;
        match self.out.ancestors().find(|folder| folder.exists()).filter(|found| !found.is_dir()) {
            Some(file) => Err(Problem::new(format!("--out needs a folder, and {} is a file", file.display()))),
            None => Ok(()),
        }
    }

    /// Gives the command that accepts a change to each check which asks for a new reference run.
    pub fn offer_as_reference(&self, results: &mut Results, reference: Option<&Path>) {
        if let Some(reference) = reference {
            let reference = if reference.is_dir() { reference.join("results.json") } else { reference.to_owned() };
            analysis::offer_as_reference(&mut results.checks, &self.out.join("results.json"), &reference);
        }
    }

    fn write(&self, results: &Results) -> Result<()> {
        let is_private = results.scenarios.iter().any(|scenario| scenario.setup.is_private);
        if is_private && git::hide_reports(&self.out)? {
            console::say(console::wrapped(&git::notice(&self.out)));
        }
        report::write(results, &self.out)?;
        if self.parquet {
            report::write_parquet(results, &self.out)?;
        }
        if is_private { Ok(()) } else { git::show_reports(&self.out) }
    }

    /// Results are printed even if they cannot be written, since they may have been paid for.
    pub fn deliver(&self, results: &Results) -> Exit {
        let written = self.write(results);
        let page = self.out.join("index.html");
        if written.is_ok() {
            console::say(format_args!("Report: {}", page.display()));
        }
        if self.json {
            console::print_json(results);
            explain_failures(results);
        } else {
            console::print(&report::terminal(results, console::width()));
        }
        if let Err(problem) = written {
            console::error(problem);
            return Exit::Incomplete;
        }
        if let Some(Err(error)) = self.open.then(|| open::that_detached(&page)) {
            console::warn(format_args!("cannot open {}: {error}", page.display()));
        }
        match results.incomplete {
            Some(_) => Exit::Incomplete,
            None if results.passed() => Exit::Done,
            None => Exit::GateFailed,
        }
    }
}

/// With stdout taken by JSON, a person still needs to see why the exit code is not 0.
fn explain_failures(results: &Results) {
    for check in results.checks.iter().filter(|check| !check.passed) {
        console::error(format_args!("{}: {}", check.scenario, check.message));
    }
    for difference in results.scenarios.iter().filter_map(report::first_difference) {
        console::say(difference);
    }
    if let Some(cause) = &results.incomplete {
        console::error(cause);
    }
    for note in &results.notes {
        console::warn(note);
    }
}
