//! `callcost tally`: counts and prices traffic that other tools recorded.

use std::path::PathBuf;

use rayon::prelude::*;

use super::{Exit, console};
use crate::cost::catalog::{self, PriceBook};
use crate::privacy::secrets::Secrets;
use crate::report;
use crate::results::Tally;
use crate::traffic::formats::{self, Candidate, Found, Threads};
use crate::traffic::{Estimator, FileRead, Ledger};
use crate::util::problem::{Problem, Result};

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
    let files = formats::find(&args.paths)?;
    let mut tally = match args.what_if {
        true => with_what_if(&book, &files),
        false => Tally::of(&book, files.par_iter().map(|file| read(&book, file, |_, _| {})).collect()),
    };
    if tally.totals.requests.is_zero() && tally.totals.failed_attempts.is_zero() && tally.unreadable.is_empty() {
        let found = [&["there is no Messages API traffic in these files".to_owned()], &tally.notes[..]].concat();
        return Err(Problem::new(found.join("\n  ")).help("docs/traffic.md lists the formats that `tally` reads"));
    }
    tally.notes.extend(book.age_warning(console::today()));
    // A parser's message may quote the file.
    let secrets = Secrets::from_env();
    tally.unreadable.iter_mut().for_each(|file| file.reason = secrets.scrub_error(&file.reason));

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
    Ok(match (tally.unreadable.is_empty() && !is_all_cut_short(&tally), tally.unpriced.is_empty()) {
        (false, _) => Exit::Incomplete,
        (true, false) => Exit::GateFailed,
        (true, true) => Exit::Done,
    })
}

/// Reads the files in order, since a conversation may go on in the next one.
fn with_what_if(book: &PriceBook, files: &[Candidate]) -> Tally {
    let mut estimator = Estimator::new(book);
    let mut threads = Threads::new(|conversation| estimator.add(&conversation));
    let read = files.iter().map(|file| read(book, file, |path, found| threads.take(path, found))).collect();
    let without_request = threads.finish();
    Tally { what_if: Some(estimator.finish(without_request)), ..Tally::of(book, read) }
}

fn is_all_cut_short(tally: &Tally) -> bool {
    tally.totals.requests.is_zero() && !tally.totals.possibly_billed_attempts.is_zero()
}

fn read(book: &PriceBook, file: &Candidate, mut also: impl FnMut(&str, &Found) + Send) -> FileRead {
    let (path, mut ledger) = (file.path.display().to_string(), Ledger::default());
    let recording = formats::read_file(file, &mut |found| {
        ledger.take(book, &found);
        also(&path, &found);
    });
    FileRead { path, ledger, recording }
}
