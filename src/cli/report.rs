//! `callcost report`.

use std::path::PathBuf;

use super::output::{Judging, Output, check_prices_apply};
use super::{Exit, console};
use crate::analysis::{self, Terms};
use crate::cost::catalog::PriceBook;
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
    let book = PriceBook::load(judging.prices.as_deref())?;
    let baseline = judging.baseline.as_deref().map(crate::results::read).transpose()?;
    let saved = results
        .iter()
        .map(|path| Ok((path.display().to_string(), crate::results::read(path)?)))
        .collect::<Result<Vec<_>>>()?;
    output.check(judging.baseline.as_deref())?;
    let objective = judging.objective.unwrap_or(saved[0].1.objective);
    let incomplete = saved.iter().find_map(|(_, results)| results.incomplete.clone());
    if let Some(file) =
        saved.iter().find_map(|(_, results)| results.prices.overridden_by.as_ref()).filter(|_| judging.prices.is_none())
    {
        let problem = crate::util::problem::Problem::new(format!(
            "these results were priced with {file}, and would change without it"
        ));
        return Err(problem.help("pass it again with --prices; for the built-in prices, pass a file that holds `{}`"));
    }

    let mut evidence = crate::results::merge(saved)?;
    for one in &mut evidence {
        let setup = &mut one.setup;
        if let Some(baseline) = &baseline {
            analysis::check_comparable(baseline, &setup.name, setup.provenance.origin)?;
        }
        setup.volume.tasks_per_month = judging.tasks_per_month.or(setup.volume.tasks_per_month);
        if output.no_transcripts {
            one.remove_text();
        }
    }
    let terms = Terms { book: &book, objective, baseline: baseline.as_ref(), today: console::today() };
    let mut results = analysis::analyse(evidence, incomplete, terms);
    check_prices_apply(&book, &results)?;
    output.offer_as_reference(&mut results, judging.baseline.as_deref());
    Ok(output.deliver(&results))
}
