//! `callcost tally`: counts and prices traffic that other tools recorded.

use std::path::PathBuf;

use super::{Exit, console};
use crate::cost::catalog::{self, PriceBook};
use crate::report;
use crate::traffic::{self, TallyOptions};
use crate::util::problem::Result;

#[derive(clap::Args)]
pub struct Args {
    /// Cassettes, HAR files, saved responses, JSON Lines logs, fixtures, or folders of them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Also estimate what each direct conversation would cost with programmatic calling
    #[arg(long)]
    what_if: bool,
    /// Where to write index.html, tally.json and tally.csv
    #[arg(long, value_name = "DIR", default_value = "reports/tally")]
    out: PathBuf,
    /// A file of prices to lay over the built-in ones
    #[arg(long, value_name = "FILE")]
    prices: Option<PathBuf>,
    /// Print tally.json, and nothing else, on stdout
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args) -> Result<Exit> {
    let book = PriceBook::load(args.prices.as_deref())?;
    let mut tally = traffic::tally(&args.paths, &TallyOptions { what_if: args.what_if }, &book)?;
    tally.notes.extend(book.age_warning(console::today()));

    report::write_tally(&tally, &args.out)?;
    if args.json {
        console::print_bytes(&report::tally_json(&tally));
    } else {
        console::print(&report::tally_terminal(&tally, console::width()));
    }
    for file in &tally.unreadable {
        console::error(format_args!("cannot read {}: {}", file.path, file.reason));
    }
    for model in &tally.unpriced {
        console::error(format_args!(
            "`{model}` is unpriced, so the cost is unknown\n  help: {}",
            catalog::how_to_add(model)
        ));
    }
    console::say(format_args!("Report: {}", args.out.join("index.html").display()));
    let is_all_cut_short = tally.totals.requests.is_zero() && !tally.totals.possibly_billed_attempts.is_zero();
    if !tally.unreadable.is_empty() || is_all_cut_short {
        return Ok(Exit::Incomplete);
    }
    Ok(if tally.unpriced.is_empty() { Exit::Done } else { Exit::GateFailed })
}
