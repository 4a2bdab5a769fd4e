//! Serves recordings or the simulator on loopback, to the user's own program.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use crate::api::{ApiError, HeldThreads, Loopback, Message, Reply};
use crate::cost::catalog::PriceBook;
use crate::record::fixture::{Playback, Store};
use crate::scenario::{Effect, Patterns, SCRIPT_TOOL, Scenario, Span};
use crate::simulator::{self, Service, Solved};
use crate::tools::{Access, Toolbox};
use crate::util::problem::{Problem, Result};

/// What answers the requests.
pub enum Served<'a> {
    Recordings { fixtures: Option<&'a Path> },
    Simulator { call_timeout: Option<Span> },
}

type Responder = Box<dyn Fn(&[u8]) -> Result<Message, ApiError> + Send + Sync>;

/// Starts the server. It comes with the names of the write tools that no response may call.
pub async fn serve(
    scenarios: Vec<Scenario>,
    served: Served<'_>,
    book: Arc<PriceBook>,
    allow_writes: &[String],
    port: u16,
) -> Result<(Loopback, BTreeSet<String>)> {
    if let Some(scenario) = scenarios.iter().find(|scenario| scenario.agent.is_some()) {
        let problem =
            scenario.problem("agent", "a scenario with an `agent` cannot be served, since callcost starts its program");
        return Err(problem.help("use `callcost run`, or `callcost check` to play its recording to the program"));
    }
    let mut writes = BTreeSet::new();
    let respond = match served {
        Served::Recordings { fixtures } => recorded(scenarios, fixtures, &mut writes).await?,
        Served::Simulator { call_timeout } => simulated(scenarios, &book, call_timeout, &mut writes).await?,
    };
    let withheld = not_allowed(writes, allow_writes)?;
    let refused = withheld.clone();
    let threads = HeldThreads::default();
    let server = Loopback::start(port, move |path, body| {
        let reply = match path {
            "/v1/messages" => threads
                .answer(body, &respond)
                .and_then(|message| without_writes(message, &refused))
                .map(|message| Reply::message(&message, wants_stream(body))),
            "/v1/messages/count_tokens" => simulator::count_tokens(&book, body)
                .map(|tokens| Reply::json(format!(r#"{{"input_tokens":{tokens}}}"#).into_bytes())),
            _ => Err(ApiError::new("not_found_error", "only /v1/messages and /v1/messages/count_tokens are served")),
        };
        reply.unwrap_or_else(|error| Reply::error(&error))
    })
    .await?;
    Ok((server, withheld))
}

/// The tools that change something, `bash` and the editor among them.
fn writes_of(scenario: &Scenario, toolbox: &Toolbox) -> Vec<String> {
    let custom = toolbox.tools().iter().filter(|tool| tool.effect == Effect::Write);
    let built_in = scenario.built_ins().filter(|tool| tool.family.is_client());
    custom.map(|tool| tool.definition.name.clone()).chain(built_in.map(|tool| tool.family.tool_name().into())).collect()
}

fn not_allowed(mut writes: BTreeSet<String>, allowed: &[String]) -> Result<BTreeSet<String>> {
    for pattern in allowed.iter().filter(|pattern| *pattern != "*") {
        if !writes.iter().any(|name| Patterns(vec![pattern.clone()]).matches(name)) {
            let problem = Problem::new(format!("--allow-writes names `{pattern}`, which is no write tool here"));
            return Err(problem.suggest(pattern, writes.iter().map(String::as_str)));
        }
    }
    let allowed = Patterns(allowed.to_vec());
    writes.retain(|name| !allowed.matches(name));
    Ok(writes)
}

/// Refuses a response that has the client run one of these tools, itself or in a self-hosted script.
fn without_writes(message: Message, withheld: &BTreeSet<String>) -> Result<Message, ApiError> {
    for call in message.client_calls() {
        let input: Value = call.field("input").unwrap_or_default();
        let script = if call.name() == SCRIPT_TOOL { input["code"].as_str().unwrap_or_default() } else { "" };
        let is_called = |name: &&String| *name == call.name() || script.contains(&name.replace('-', "_"));
        if let Some(name) = withheld.iter().find(is_called) {
            let refusal = format!(
                "the next response calls `{name}`, a write that your agent would really run; to let it, start \
                 `callcost serve` with `--allow-writes {name}`"
            );
            return Err(ApiError::invalid(refusal));
        }
    }
    Ok(message)
}

fn wants_stream(body: &[u8]) -> bool {
    #[derive(Deserialize)]
    struct Request {
        stream: bool,
    }
    serde_json::from_slice(body).is_ok_and(|request: Request| request.stream)
}

async fn recorded(
    scenarios: Vec<Scenario>,
    fixtures: Option<&Path>,
    writes: &mut BTreeSet<String>,
) -> Result<Responder> {
    let mut trials = Vec::new();
    for scenario in scenarios.into_iter().map(Arc::new) {
        let recorded = Store::to_replay(&scenario, fixtures).trials()?;
        let Some(newest) = recorded.iter().max_by_key(|trial| trial.recorded_at) else { continue };
        let access = Access::Replay { mcp_tools: newest.mcp_tools.clone() };
        writes.extend(writes_of(&scenario, &*Toolbox::open(scenario.clone(), access, &HashMap::new()).await?));
        trials.extend(recorded);
    }
    if trials.is_empty() {
        return Err(Problem::new("these scenarios have no fixtures to serve")
            .help("record some with `run --live`, or pass --simulate"));
    }
    let playback = Playback(trials);
    Ok(Box::new(move |body| playback.find(body).cloned()))
}

async fn simulated(
    scenarios: Vec<Scenario>,
    book: &Arc<PriceBook>,
    call_timeout: Option<Span>,
    writes: &mut BTreeSet<String>,
) -> Result<Responder> {
    let mut solved = Vec::new();
    for scenario in scenarios.into_iter().map(Arc::new) {
        let toolbox =
            Toolbox::open(scenario.clone(), Access::Run { allow_writes: Vec::new() }, &HashMap::new()).await?;
        writes.extend(writes_of(&scenario, &toolbox));
        solved.push(Solved::new(scenario, &toolbox).await?);
        toolbox.close().await;
    }
    let mut service = Service::new(solved, book.clone());
    if let Some(span) = call_timeout {
        service = service.with_call_timeout(span.0);
    }
    Ok(Box::new(move |body| service.messages(body)))
}
