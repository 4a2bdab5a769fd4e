//! What a run is asked to do.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use rust_decimal::Decimal;

use super::schedule::Shard;
use crate::analysis::{self, Terms};
use crate::api::Endpoint;
use crate::cost::catalog::PriceBook;
use crate::lint::Lint;
use crate::record::{self, Origin};
use crate::results::{Objective, Results, SweepPoint};
use crate::runner::Interrupt;
use crate::scenario::{Overrides, Scenario};
use crate::tools::{RustTool, TableCache};
use crate::util::problem::Result;

/// Where responses come from.
#[derive(Clone)]
#[allow(clippy::large_enum_variant, reason = "a run has one")]
pub enum Backend {
    /// The scenarios' fixtures.
    Replay {
        /// Lets a stale fixture pass if the change is estimated to move its cost by less than the gate allows.
        estimate_stale: bool,
    },
    /// The simulator.
    Simulate {
        /// Keeps the trials as fixtures.
        record: bool,
        /// Fits the assumptions to the scenario's live fixtures first.
        calibrate: bool,
    },
    /// The API. This spends money, and always records.
    Live(Live),
}

/// The settings of a live run.
#[derive(Clone)]
pub struct Live {
    /// Where to send requests.
    pub endpoint: Endpoint,
    /// The most that the run may spend, in dollars. `None` is $5, and nothing if that cannot buy a verdict.
    pub budget: Option<Decimal>,
    /// Records again what is recorded already.
    pub fresh: bool,
    /// Stops at the first planned look that gives a verdict.
    pub until_decided: bool,
    /// The write tools that really run.
    pub allow_writes: Vec<String>,
}

impl Live {
    /// A live run with the default budget, in which no write runs.
    pub fn new(endpoint: Endpoint) -> Self {
        Self { endpoint, budget: None, fresh: false, until_decided: false, allow_writes: Vec::new() }
    }
}

/// One scenario, perhaps at one value of a sweep.
#[derive(Clone, Debug)]
pub struct Point {
    pub(super) scenario: Arc<Scenario>,
    /// Where it stands in its sweep, and the scenario as it is without the sweep.
    pub(super) sweep: Option<(SweepPoint, Arc<Scenario>)>,
    /// What the points of its sweep share.
    pub(super) tables: Option<TableCache>,
}

impl From<Scenario> for Point {
    fn from(scenario: Scenario) -> Self {
        Self { scenario: Arc::new(scenario), sweep: None, tables: None }
    }
}

impl Point {
    /// The scenario in this file at each value of a parameter.
    pub fn sweep(path: &std::path::Path, overrides: &Overrides, key: &str, values: &[String]) -> Result<Vec<Self>> {
        let unswept = Arc::new(Scenario::load_with(path, overrides)?);
        let tables = TableCache::default();
        let point = |typed: &String| {
            let mut overrides = overrides.clone();
            match key {
                "model" => overrides.model = Some(typed.clone()),
                _ => overrides.set.push((key.to_owned(), typed.clone())),
            }
            let scenario = Scenario::load_with(path, &overrides)?;
            let value = scenario.params.get(key).or(scenario.changed.get(key)).cloned();
            let value = value.or_else(|| serde_json::from_str(typed).ok()).unwrap_or_else(|| typed.as_str().into());
            Ok(Self {
                scenario: Arc::new(scenario),
                sweep: Some((SweepPoint { key: key.to_owned(), value }, unswept.clone())),
                tables: Some(tables.clone()),
            })
        };
        values.iter().map(point).collect()
    }

    /// Its scenario.
    pub fn scenario(&self) -> &Scenario {
        &self.scenario
    }
}

/// What a run has to say while it goes on.
#[derive(Clone, Debug)]
pub enum Event {
    /// Something worth a line.
    Note(String),
    /// A trap in a scenario.
    Warning(Lint),
    /// So many more trials are to be played.
    Planned(u64),
    /// A trial has ended.
    Played {
        /// What a live run has spent so far.
        spent_usd: Option<Decimal>,
    },
}

/// A run to be made. Start from [`Experiment::new`] and set what differs.
#[non_exhaustive]
pub struct Experiment {
    /// What to run.
    pub points: Vec<Point>,
    /// Where responses come from.
    pub backend: Backend,
    /// The prices.
    pub book: Arc<PriceBook>,
    /// `None` takes what a replay has, one simulated round, or enough live ones for a verdict.
    pub rounds: Option<u32>,
    /// How many live trials run at once.
    pub concurrency: usize,
    /// This job's share of the rounds.
    pub shard: Shard,
    /// The fixtures' folder, if not `fixtures/` beside each scenario's folder.
    pub fixtures: Option<PathBuf>,
    /// Replaces each scenario's own volume.
    pub tasks_per_month: Option<u64>,
    /// Whether cost or time decides.
    pub objective: Objective,
    /// Earlier results to gate against.
    pub baseline: Option<Results>,
    /// Whether results may hold prompts, tool results and answers.
    pub transcripts: bool,
    /// The functions behind tools whose source is `{ rust: true }`, by name.
    pub tools: HashMap<String, RustTool>,
    /// Stops the run from outside.
    pub interrupt: Interrupt,
    /// Hears of progress.
    pub on_event: Box<dyn Fn(Event) + Send + Sync>,
}

impl Experiment {
    /// A run of these scenarios at the built-in prices.
    pub fn new(points: impl IntoIterator<Item = impl Into<Point>>, backend: Backend) -> Self {
        Self {
            points: points.into_iter().map(Into::into).collect(),
            backend,
            book: Arc::new(PriceBook::built_in()),
            rounds: None,
            concurrency: 4,
            shard: Shard::WHOLE,
            fixtures: None,
            tasks_per_month: None,
            objective: Objective::Cost,
            baseline: None,
            transcripts: true,
            tools: HashMap::new(),
            interrupt: Interrupt::default(),
            on_event: Box::new(drop),
        }
    }

    pub(super) fn check_baseline(&self, scenario: &Scenario, origin: Origin) -> Result<()> {
        if let Some(baseline) = &self.baseline {
            analysis::check_comparable(baseline, &scenario.name, origin)?;
        }
        Ok(())
    }

    pub(super) fn terms(&self) -> Terms<'_> {
        Terms { book: &self.book, objective: self.objective, baseline: self.baseline.as_ref(), today: record::today() }
    }

    pub(super) fn note(&self, text: String) {
        (self.on_event)(Event::Note(text));
    }
}
