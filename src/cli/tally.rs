//! `callcost tally`: counts and prices traffic that other tools recorded.

use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;
use jiff::civil::{Date, Time};
use jiff::tz::Offset;

use super::shared::Prices;
use super::{Exit, console};
use crate::cost::catalog;
use crate::report;
use crate::results::By;
use crate::traffic::{self, Period, TallyOptions};
use crate::util::problem::Result;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  callcost tally logs                               see where the money goes
  callcost tally logs --by day --since 2026-12-21   see how the cost moves
  callcost tally logs --what-if                     estimate it with programmatic calling")]
pub struct Args {
    /// Logs, traces, Claude Code transcripts, cassettes, saved responses, fixtures, or folders of them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Also estimate the bill with programmatic calling
    #[arg(long)]
    what_if: bool,
    /// Group the cost; several keys are written as day,model
    #[arg(long, value_name = "KEY", value_delimiter = ',')]
    by: Vec<By>,
    /// Count only the requests from this day or time on, such as 2026-12-21 (days are in UTC)
    #[arg(long, value_name = "WHEN", value_parser = |text: &str| moment(text, Time::MIN))]
    since: Option<Timestamp>,
    /// Count only the requests up to this time, or to the end of this day
    #[arg(long, value_name = "WHEN", value_parser = |text: &str| moment(text, Time::MAX))]
    until: Option<Timestamp>,
    /// Also write requests.parquet, with a row for each request
    #[arg(long)]
    parquet: bool,
    /// Where to write index.html, tally.json and tally.csv
    #[arg(long, value_name = "DIR", default_value = "reports/tally")]
    out: PathBuf,
    #[command(flatten)]
    prices: Prices,
    /// The route of Bedrock and Vertex responses that were saved without one: global, or a region
    #[arg(long, value_name = "NAME")]
    region: Option<String>,
    /// Print tally.json, and nothing else, on stdout
    #[arg(long)]
    json: bool,
}

/// A time, or the given time of a day. Either is in UTC unless it names its offset.
fn moment(text: &str, time_of_day: Time) -> Result<Timestamp, &'static str> {
    let zoneless = || {
        let has_time = text.contains(['T', 't', ' ']);
        let moment = if has_time { text.parse().ok()? } else { text.parse::<Date>().ok()?.to_datetime(time_of_day) };
        Offset::UTC.to_timestamp(moment).ok()
    };
    text.parse().ok().or_else(zoneless).ok_or("write a day as 2026-12-21, or a time as 2026-12-21T09:00:00+01:00")
}

pub async fn run(args: Args) -> Result<Exit> {
    let mut book = Arc::unwrap_or_clone(args.prices.book()?);
    book.unrecorded_region = args.region.map(|region| region.to_ascii_lowercase());
    let period = Period { since: args.since, until: args.until };
    let options = TallyOptions { what_if: args.what_if, by: args.by, period, list_requests: args.parquet };
    let mut tally = traffic::tally(&args.paths, &options, &book)?;
    if let Err(problem) = book.check_overrides_apply(tally.models.iter().map(|row| row.model.as_str())) {
        // One price file serves a team's every log, and a day's log may lack its models.
        console::warn(problem);
    }
    tally.notes.extend(book.age_warning(console::today()));

    report::write_tally(&tally, &args.out)?;
    console::say(format_args!("Report: {}", args.out.join("index.html").display()));
    if args.json {
        console::print_json(&tally);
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
    let is_all_cut_short = tally.totals.requests.is_zero() && !tally.totals.possibly_billed_attempts.is_zero();
    if !tally.unreadable.is_empty() || is_all_cut_short {
        return Ok(Exit::Incomplete);
    }
    Ok(if tally.unpriced.is_empty() { Exit::Done } else { Exit::GateFailed })
}
