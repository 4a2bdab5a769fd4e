//! `callcost serve`.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use serde::Deserialize;

use super::{Exit, console};
use crate::api::{ApiError, Loopback, Message, Reply};
use crate::cost::catalog::PriceBook;
use crate::record::fixture::{Playback, Store};
use crate::scenario::{self, Scenario, Span};
use crate::simulator::{self, Assumptions, Service, Simulator};
use crate::tools::{Access, Toolbox};
use crate::util::problem::{Problem, Result};

#[derive(clap::Args)]
#[command(after_help = "Example:
  callcost serve scenarios --simulate --port 8080 &
  ANTHROPIC_BASE_URL=http://127.0.0.1:8080 python my_agent.py")]
pub struct Args {
    /// Scenario files, or folders of them
    #[arg(value_name = "PATH", default_value = "scenarios")]
    paths: Vec<PathBuf>,
    /// Serve the simulator instead of fixtures
    #[arg(long)]
    simulate: bool,
    /// The port on 127.0.0.1 [default: a free one]
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    port: u16,
    /// Where fixtures are kept [default: fixtures/ beside the scenario's folder]
    #[arg(long, value_name = "DIR", conflicts_with = "simulate")]
    fixtures: Option<PathBuf>,
    /// Add to or override the price book's models
    #[arg(long, value_name = "FILE")]
    prices: Option<PathBuf>,
    /// How long a simulated script waits for a tool before it gets a TimeoutError [default: 270s]
    #[arg(long, value_name = "TIME", requires = "simulate")]
    call_timeout: Option<Span>,
}

type Responder = Box<dyn Fn(&[u8]) -> Result<Message, ApiError> + Send + Sync>;

pub async fn run(args: Args) -> Result<Exit> {
    let book = Arc::new(PriceBook::load(args.prices.as_deref())?);
    let scenarios = scenario::find(&args.paths)?.iter().map(Scenario::load).collect::<Result<Vec<_>>>()?;
    let respond = if args.simulate {
        simulated(scenarios, &book, args.call_timeout).await?
    } else {
        recorded(&scenarios, &args)?
    };
    let server = Loopback::start(args.port, move |path, body| {
        let reply = match path {
            "/v1/messages" => respond(body).map(|message| Reply::message(&message, wants_stream(body))),
            "/v1/messages/count_tokens" => simulator::count_tokens(&book, body)
                .map(|tokens| Reply::json(format!(r#"{{"input_tokens":{tokens}}}"#).into_bytes())),
            _ => Err(ApiError::new("not_found_error", "only /v1/messages and /v1/messages/count_tokens are served")),
        };
        reply.unwrap_or_else(|error| Reply::error(&error))
    })
    .await?;
    console::print(&server.url());
    console::say(if args.simulate {
        "Serving the simulator: its usage is estimated. Ctrl-C stops it."
    } else {
        "Serving fixtures. Ctrl-C stops it."
    });
    std::future::pending().await
}

fn wants_stream(body: &[u8]) -> bool {
    #[derive(Deserialize)]
    struct Request {
        stream: bool,
    }
    serde_json::from_slice(body).is_ok_and(|request: Request| request.stream)
}

fn recorded(scenarios: &[Scenario], args: &Args) -> Result<Responder> {
    let mut trials = Vec::new();
    for scenario in scenarios {
        trials.extend(Store::to_replay(scenario, args.fixtures.as_deref()).trials()?);
    }
    if trials.is_empty() {
        return Err(Problem::new("these scenarios have no fixtures to serve")
            .help("record some with `run --live`, or pass --simulate"));
    }
    let playback = Playback(trials);
    Ok(Box::new(move |body| playback.find(body).cloned()))
}

async fn simulated(scenarios: Vec<Scenario>, book: &Arc<PriceBook>, call_timeout: Option<Span>) -> Result<Responder> {
    let mut simulators = Vec::new();
    for scenario in scenarios.into_iter().map(Arc::new) {
        let assumptions = Assumptions::for_scenario(&scenario)?;
        let toolbox =
            Toolbox::open(scenario.clone(), Access::Run { allow_writes: Vec::new() }, &HashMap::new()).await?;
        simulators.push(Simulator::prepare(scenario, &toolbox, book.clone(), assumptions).await?);
        toolbox.close().await;
    }
    let service = call_timeout
        .into_iter()
        .fold(Service::new(simulators, book.clone()), |service, span| service.with_call_timeout(span.0));
    Ok(Box::new(move |body| service.messages(body)))
}
