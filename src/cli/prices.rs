//! `callcost prices`.

use super::shared::Prices;
use super::{Exit, console};
use crate::report;
use crate::util::problem::Result;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  callcost prices --prices negotiated.yaml")]
pub struct Args {
    #[command(flatten)]
    prices: Prices,
    /// Print the whole book, capabilities included, as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<Exit> {
    let book = args.prices.book()?;
    if let Some(warning) = book.age_warning(console::today()) {
        console::warn(warning);
    }
    match args.json {
        true => console::print_bytes(format!("{:#}\n", serde_json::json!(*book)).as_bytes()),
        false => console::print(&report::prices(&book)),
    }
    Ok(Exit::Done)
}
