//! `callcost init`: writes a working scenario.

use std::path::{Path, PathBuf};

use super::console;
use super::exit::{Exit, interrupt_on_signal};
use crate::cost::catalog::PriceBook;
use crate::init::{self, Options, Source};
use crate::util::problem::Result;

#[derive(clap::Args)]
pub struct Args {
    /// The project's folder; scenarios go in DIR/scenarios
    #[arg(value_name = "DIR", default_value = ".")]
    project: PathBuf,
    /// A JSON file of tool definitions, an MCP server (its URL, or its command line in quotes), or traffic that
    /// `tally` reads
    #[arg(long, value_name = "SOURCE")]
    from: Option<String>,
    /// Draw this many weighted tasks from the traffic
    #[arg(long, value_name = "N", default_value_t = 50, requires = "from", value_parser = clap::value_parser!(u32).range(1..=10_000))]
    sample: u32,
    /// Seeds the draw
    #[arg(long, value_name = "N", default_value_t = 1, requires = "from")]
    seed: u64,
    /// Replace matches with stand-ins: a built-in name such as `email`, or a regular expression (repeatable)
    #[arg(long, value_name = "PATTERN", requires = "from")]
    redact: Vec<String>,
    /// A header for an MCP server's URL, such as 'Authorization: Bearer ${TOKEN}' (repeatable)
    #[arg(long, value_name = "HEADER", requires = "from")]
    header: Vec<String>,
    /// A file of prices, for a recorded model that the built-in book lacks
    #[arg(long, value_name = "FILE", requires = "from")]
    prices: Option<PathBuf>,
}

pub async fn run(args: Args) -> Result<Exit> {
    let options = Options {
        from: args.from.as_deref().map(Source::of).transpose()?,
        headers: &args.header,
        sample: args.sample as usize,
        seed: args.seed,
        redact: &args.redact,
        book: &PriceBook::load(args.prices.as_deref())?,
        today: console::today(),
    };
    // Dropping the work ends the server that it started. Reading a file never yields, so there a signal ends the program.
    let starts_server = matches!(options.from, Some(Source::Command(_)));
    let interrupt = if starts_server { interrupt_on_signal() } else { Default::default() };
    let Some(done) = interrupt.or(init::write_project(&args.project, &options)).await else {
        return Ok(Exit::Interrupted);
    };
    let (written, files) = done?;
    files.unreadable.iter().for_each(console::error);
    files.notes.iter().for_each(console::say);
    let mut lines: Vec<String> = written.iter().map(|path| format!("Wrote {}", path.display())).collect();
    let word = |path: &Path| shlex::try_quote(&path.to_string_lossy()).unwrap_or_default().into_owned();
    let prices = args.prices.map(|file| format!(" --prices {}", word(&file))).unwrap_or_default();
    lines.push(format!("\nNext, for a free estimate:\n  callcost run {} --simulate{prices}", word(&args.project)));
    console::print(&crate::report::printable(&lines.join("\n")));
    Ok(if files.unreadable.is_empty() { Exit::Done } else { Exit::Incomplete })
}
