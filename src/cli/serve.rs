//! `callcost serve`.

use super::shared::{Prices, Scenarios};
use super::{Exit, console};
use crate::experiment::{self, Served};
use crate::scenario::{Overrides, Span};
use crate::util::problem::Result;
use crate::util::words::listed;

#[derive(clap::Args)]
#[command(after_help = "Example:
  callcost serve scenarios --simulate --port 8080 &
  ANTHROPIC_BASE_URL=http://127.0.0.1:8080 python my_agent.py")]
pub struct Args {
    #[command(flatten)]
    scenarios: Scenarios,
    /// Serve the simulator instead of fixtures
    #[arg(long, conflicts_with = "fixtures")]
    simulate: bool,
    /// The port on 127.0.0.1 [default: a free one]
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    port: u16,
    #[command(flatten)]
    prices: Prices,
    /// How long a simulated script waits for a tool before it gets a TimeoutError [default: 270s]
    #[arg(long, value_name = "TIME", requires = "simulate")]
    call_timeout: Option<Span>,
    /// Let responses tell your agent to call these write tools, which it will really run [default with no name: all]
    #[arg(long, value_name = "TOOL", num_args = 0..=1, default_missing_value = "*", value_delimiter = ',')]
    allow_writes: Vec<String>,
}

pub async fn run(args: Args) -> Result<Exit> {
    let (book, scenarios) = (args.prices.book()?, args.scenarios.load(&Overrides::default())?);
    let served = match args.simulate {
        true => Served::Simulator { call_timeout: args.call_timeout },
        false => Served::Recordings { fixtures: args.scenarios.fixtures.as_deref() },
    };
    let (server, withheld) = experiment::serve(scenarios, served, book, &args.allow_writes, args.port).await?;
    if !withheld.is_empty() {
        console::say(format_args!(
            "A response that calls {} is withheld, because your agent would really write. --allow-writes lets it through.",
            listed(&withheld)
        ));
    }
    console::print(&server.url());
    console::say(if args.simulate {
        "Serving the simulator: its usage is estimated. Ctrl-C stops it."
    } else {
        "Serving fixtures. Ctrl-C stops it."
    });
    std::future::pending().await
}
