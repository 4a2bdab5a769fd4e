//! `callcost run`.

use std::sync::Arc;

use rust_decimal::Decimal;

use super::output::{Judging, Output};
use super::progress::Progress;
use super::shared::{Scenarios, assignment};
use super::{Exit, console, interrupt_on_signal};
use crate::analysis::check_prices_apply;
use crate::api::Endpoint;
use crate::experiment::{Backend, Experiment, Live, MOST_SWEEP_VALUES, Point, Shard};
use crate::report;
use crate::scenario::{self, Overrides, Scenario, Span};
use crate::util::problem::Result;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  callcost run scenarios                               replay every recording, with no key
  callcost run audit.yaml --simulate                   estimate, with no key
  callcost run audit.yaml --simulate --sweep n=1,4,16  find where the winner changes
  callcost run audit.yaml --live --budget 2            measure and record
  callcost run scenarios --baseline results.json       fail if it is worse than that run

An arm is a calling mode with its settings. A trial is one task in one arm, a round is every task in
every arm, and a fixture is a recording of trials.")]
pub struct Args {
    #[command(flatten)]
    scenarios: Scenarios,
    /// Estimate with the simulator; needs no key
    #[arg(long, conflicts_with = "live")]
    simulate: bool,
    /// Call the API and record its responses. Nothing else spends money
    #[arg(long)]
    live: bool,
    /// How many times to run every task in every arm [live default: 10 for one task, fewer for many]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    rounds: Option<u32>,
    /// Run only this arm (repeatable)
    #[arg(long = "arm", value_name = "NAME")]
    arms: Vec<String>,
    /// Run only this task (repeatable)
    #[arg(long = "task", value_name = "ID")]
    tasks: Vec<String>,
    /// Run every arm on this model
    #[arg(long, value_name = "ID")]
    model: Option<String>,
    /// Change one of the scenario's parameters (repeatable)
    #[arg(long, value_name = "KEY=VALUE", value_parser = assignment)]
    set: Vec<(String, String)>,
    /// Run at each of these values of a parameter, and find where the winner changes
    #[arg(long, value_name = "KEY=A,B,C", value_parser = sweep)]
    sweep: Option<(String, Vec<String>)>,
    /// Take only every N-th round, from the I-th; `report` merges the results
    #[arg(long, value_name = "I/N", conflicts_with_all = ["simulate", "until_decided"])]
    shard: Option<Shard>,
    /// What a replay does when the scenario has changed since its recording. `estimate` passes it if the cost is
    /// estimated to move by less than the gate allows
    #[arg(long, value_name = "POLICY", default_value = "fail", conflicts_with_all = ["simulate", "live"])]
    stale: StalePolicy,

    /// Keep the simulated trials as fixtures, but never over live ones
    #[arg(long, requires = "simulate", conflicts_with = "live", help_heading = "Simulating")]
    record: bool,
    /// Fit the simulator's assumptions to the scenario's live fixtures
    #[arg(long, requires = "simulate", conflicts_with = "live", help_heading = "Simulating")]
    calibrate: bool,

    /// The most that the whole run may spend [default: 5]
    #[arg(long, value_name = "USD", value_parser = dollars, help_heading = "Live")]
    budget: Option<Decimal>,
    /// Trials to run at once
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = clap::value_parser!(u16).range(1..=256), help_heading = "Live")]
    concurrency: u16,
    /// Record again what is recorded already
    #[arg(long, requires = "live", conflicts_with = "simulate", help_heading = "Live")]
    fresh: bool,
    /// Stop once there is a verdict, which is tested each time the rounds double; --rounds is the limit
    #[arg(long, requires = "live", conflicts_with = "simulate", help_heading = "Live")]
    until_decided: bool,
    /// Really run this write tool, in every trial (repeatable)
    #[arg(long, value_name = "TOOL", requires = "live", conflicts_with = "simulate", help_heading = "Live")]
    allow_writes: Vec<String>,
    /// Retry a response that stays silent this long
    #[arg(long, value_name = "TIME", default_value = "300s", help_heading = "Live")]
    stall_timeout: Span,

    #[command(flatten)]
    judging: Judging,
    #[command(flatten)]
    output: Output,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum StalePolicy {
    Fail,
    Estimate,
}

fn sweep(text: &str) -> Result<(String, Vec<String>), String> {
    let (key, values) = text.split_once('=').ok_or("write it like employees=1,4,16")?;
    let values: Vec<String> =
        values.split(',').map(str::trim).filter(|value| !value.is_empty()).map(str::to_owned).collect();
    match values.len() {
        1..=MOST_SWEEP_VALUES => Ok((key.trim().to_owned(), values)),
        count => Err(format!("a sweep has 1 to {MOST_SWEEP_VALUES} values, and this has {count}")),
    }
}

fn dollars(text: &str) -> Result<Decimal, &'static str> {
    let amount = text
        .trim_start_matches('$')
        .parse()
        .ok()
        .filter(|amount| (Decimal::ZERO..=Decimal::from(1_000_000)).contains(amount));
    amount.ok_or("write an amount of dollars up to a million, such as 2.50")
}

pub async fn run(args: Args) -> Result<Exit> {
    let mut experiment = Experiment::new(args.points()?, args.backend()?);
    args.output.check(args.judging.baseline.as_deref())?;
    if args.judging.prices.file.is_some() {
        experiment.book = args.judging.prices.book()?;
    }
    experiment.baseline = args.judging.baseline.as_deref().map(crate::results::read).transpose()?;
    experiment.rounds = args.rounds;
    experiment.concurrency = args.concurrency.into();
    experiment.shard = args.shard.unwrap_or(Shard::WHOLE);
    experiment.fixtures.clone_from(&args.scenarios.fixtures);
    experiment.tasks_per_month = args.judging.tasks_per_month;
    experiment.objective = args.judging.objective.unwrap_or_default();
    experiment.transcripts = !args.output.no_transcripts;
    experiment.interrupt = interrupt_on_signal();
    let progress = Arc::new(Progress::new());
    let listener = progress.clone();
    experiment.on_event = Box::new(move |event| listener.hear(event));

    let finished = experiment.run().await;
    progress.finish();
    let mut finished = finished?;
    match check_prices_apply(&experiment.book, &finished.results) {
        // Only the responses show which models were billed, and by now they are paid for.
        Err(problem) if args.live => console::warn(problem),
        checked => checked?,
    }
    let mut exit = Exit::Done;
    if !args.output.no_transcripts
        && let Err(problem) = report::write_downloads(&finished.downloads, &args.output.out)
    {
        console::error(problem);
        exit = Exit::Incomplete;
    }
    args.output.offer_as_reference(&mut finished.results, args.judging.baseline.as_deref());
    exit = exit.max(args.output.deliver(&finished.results));
    Ok(if experiment.interrupt.is_triggered() { Exit::Interrupted } else { exit })
}

impl Args {
    fn points(&self) -> Result<Vec<Point>> {
        let overrides = Overrides {
            model: self.model.clone(),
            set: self.set.clone(),
            arms: self.arms.clone(),
            tasks: self.tasks.clone(),
        };
        let mut points = Vec::new();
        for file in scenario::find(&self.scenarios.paths)? {
            match &self.sweep {
                Some((key, values)) => points.extend(Point::sweep(&file, &overrides, key, values)?),
                None => points.push(Scenario::load_with(&file, &overrides)?.into()),
            }
        }
        Ok(points)
    }

    fn backend(&self) -> Result<Backend> {
        if self.simulate {
            return Ok(Backend::Simulate { record: self.record, calibrate: self.calibrate });
        }
        if !self.live {
            return Ok(Backend::Replay { estimate_stale: self.stale == StalePolicy::Estimate });
        }
        let mut endpoint = Endpoint::from_env_unchecked();
        endpoint.stall = self.stall_timeout.0;
        let (budget, fresh, until_decided) = (self.budget, self.fresh, self.until_decided);
        Ok(Backend::Live(Live { endpoint, budget, fresh, until_decided, allow_writes: self.allow_writes.clone() }))
    }
}
