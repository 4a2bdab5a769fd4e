//! `callcost report`.

use std::path::PathBuf;

use super::output::{Judging, Output};
use super::{Exit, console};
use crate::analysis::{self, Terms};
use crate::util::problem::Result;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  callcost report reports/latest --tasks-per-month 500000 --out reports/large
  callcost report old.json --prices negotiated.yaml
  callcost report shard-1/results.json shard-2/results.json")]
pub struct Args {
    /// results.json files, or folders that hold one
    #[arg(value_name = "RESULTS", required = true)]
    results: Vec<PathBuf>,
    #[command(flatten)]
    judging: Judging,
    #[command(flatten)]
    output: Output,
}

pub fn run(Args { results, judging, output }: Args) -> Result<Exit> {
    let book = judging.prices.book()?;
    let baseline = judging.baseline.as_deref().map(crate::results::read).transpose()?;
    let saved = results
        .iter()
        .map(|path| Ok((path.display().to_string(), crate::results::read(path)?)))
        .collect::<Result<Vec<_>>>()?;
    output.check(judging.baseline.as_deref())?;
    let objective = judging.objective.unwrap_or(saved[0].1.objective);
    let terms = Terms { book: &book, objective, baseline: baseline.as_ref(), today: console::today() };
    let mut results = analysis::reanalyse(saved, judging.tasks_per_month, !output.no_transcripts, terms)?;
    output.offer_as_reference(&mut results, judging.baseline.as_deref());
    Ok(output.deliver(&results))
}
