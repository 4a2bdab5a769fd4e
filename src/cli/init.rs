//! `callcost init`: writes a working scenario.

use std::path::{Path, PathBuf};

use clap::ArgMatches;

use super::console;
use super::exit::{Exit, interrupt_on_signal};
use crate::cost::catalog::PriceBook;
use crate::init::{self, Options, Source};
use crate::util::problem::Result;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  callcost init evals                                          write a sample
  callcost init evals --agent 'python3 app.py {{ prompt }}'    measure your own program
  callcost init evals --from logs                              draw tasks from your traffic
  callcost init evals --from https://example.com/mcp           use an MCP server's tools")]
pub struct Args {
    /// The project's folder; scenarios go in DIR/scenarios
    #[arg(value_name = "DIR", default_value = ".")]
    project: PathBuf,
    /// Your own agent's command line, in quotes, with {{ prompt }} where the task goes. It is started once, with no key
    #[arg(long, value_name = "COMMAND", conflicts_with = "from")]
    agent: Option<String>,
    /// A JSON file of tool definitions, an MCP server (its URL, or its command line in quotes), or traffic that
    /// `tally` reads (repeatable)
    #[arg(long, value_name = "SOURCE")]
    from: Vec<String>,
    /// A header for the URL before it, such as 'Authorization: Bearer ${TOKEN}' (repeatable)
    #[arg(long, value_name = "HEADER", requires = "from")]
    header: Vec<String>,
    /// Draw this many weighted tasks from the traffic
    #[arg(long, value_name = "N", default_value_t = 50, requires = "from", value_parser = clap::value_parser!(u32).range(1..=10_000))]
    sample: u32,
    /// Another number draws other tasks
    #[arg(long, value_name = "N", default_value_t = 1, requires = "from")]
    seed: u64,
    /// Replace matches with stand-ins: a built-in name such as `email`, or a regular expression (repeatable)
    #[arg(long, value_name = "PATTERN", requires = "from")]
    redact: Vec<String>,
    /// A file of prices, for a recorded model that the built-in book lacks
    #[arg(long, value_name = "FILE", requires = "from")]
    prices: Option<PathBuf>,
}

/// The headers that follow each `--from`, so that no server is sent another's credential.
fn headers_by_source(args: &Args, matches: &ArgMatches) -> Vec<Vec<String>> {
    let places = |flag| matches.indices_of(flag).into_iter().flatten();
    let mut headers = vec![Vec::new(); args.from.len()];
    for (header, place) in args.header.iter().zip(places("header")) {
        let before = places("from").filter(|from| *from < place).count();
        headers[before.saturating_sub(1)].push(header.clone());
    }
    headers
}

pub async fn run(args: Args, matches: &ArgMatches) -> Result<Exit> {
    let headers = headers_by_source(&args, matches);
    let sources = args.from.iter().zip(&headers).map(|(source, headers)| Source::of(source, headers));
    let options = Options {
        agent: args.agent.as_deref(),
        from: &sources.collect::<Result<Vec<_>>>()?,
        sample: args.sample as usize,
        seed: args.seed,
        redact: &args.redact,
        book: &PriceBook::load(args.prices.as_deref())?,
        today: console::today(),
    };
    // Dropping the work ends the server that it started. Reading a file never yields, so there a signal ends the program.
    let starts_server = options.from.iter().any(|source| matches!(source, Source::Command(_)));
    if options.agent.is_some() {
        console::say(
            "Starting the program once, with ANTHROPIC_BASE_URL set to a relay on this machine and a dummy key. A program \
             that ignores that address and has a key of its own will call the real API, and run its real writes.",
        );
    }
    let interrupt = if starts_server || options.agent.is_some() { interrupt_on_signal() } else { Default::default() };
    let Some(done) = interrupt.or(init::write_project(&args.project, &options)).await else {
        return Ok(Exit::Interrupted);
    };
    let (written, files) = done?;
    for problem in &files.unreadable {
        console::error(problem);
    }
    for note in &files.notes {
        console::say(note);
    }
    let mut lines: Vec<String> = written.iter().map(|path| format!("Wrote {}", path.display())).collect();
    let word = |path: &Path| shlex::try_quote(&path.to_string_lossy()).unwrap_or_default().into_owned();
    let prices = args.prices.map(|file| format!(" --prices {}", word(&file))).unwrap_or_default();
    let (purpose, flag) = match options.agent {
        Some(_) => ("Once you have edited it, to measure each mode", "--live"),
        None => ("Next, for a free estimate", "--simulate"),
    };
    lines.push(format!("\n{purpose}:\n  callcost run {} {flag}{prices}", word(&args.project)));
    console::print(&crate::report::printable(&lines.join("\n")));
    Ok(if files.unreadable.is_empty() { Exit::Done } else { Exit::Incomplete })
}
