//! Runs scenarios against the API, their fixtures or the simulator, and gathers the evidence.
//!
//! `live`, `replay`, `simulate`, `check`, `advise` and `serve` are the jobs. Each takes the `settings` of a run, has a scenario
//! `prepared`, plays trials or reads them from its `recording`, and reduces them to `evidence`. `today` works out what
//! a recorded trial would send and cost now.

mod advise;
mod check;
mod evidence;
mod live;
mod prepared;
mod recording;
mod replay;
mod schedule;
mod serve;
mod settings;
mod simulate;
mod sweep;
mod today;

pub use advise::advise;
pub use schedule::Shard;
pub use serve::{Served, serve};
pub use settings::{Backend, Event, Experiment, Live, Point};

use futures_util::FutureExt;

use self::evidence::Observed;
use crate::analysis;
use crate::record::{StoredFile, TrialKey};
use crate::results::Results;
use crate::util::problem::{Problem, Result};
use crate::util::words::amount;

/// The most values that one sweep may have.
pub const MOST_SWEEP_VALUES: usize = 100;
/// The most trials in a run. The counts of each one stay in memory until its end.
const MOST_TRIALS: u64 = 50_000;

/// What a run gives.
pub struct Finished {
    /// The figures, verdicts and gates.
    pub results: Results,
    /// The files that containers produced, each with its scenario's label and its trial.
    pub downloads: Vec<(String, TrialKey, StoredFile)>,
}

impl Experiment {
    /// Makes the run. An error means bad input, and that nothing was spent; a run that stops short
    /// gives its results so far, with [`Results::incomplete`] set.
    pub async fn run(&self) -> Result<Finished> {
        // Unboxed, this future nests so deeply that a caller's crate can reach the compiler's recursion limit.
        self.observe_and_analyse().boxed().await
    }

    async fn observe_and_analyse(&self) -> Result<Finished> {
        self.check_points()?;
        let (points, left_out) = sweep::playable(&self.points, &self.book);
        let (observed, incomplete) = match &self.backend {
            Backend::Live(live) => live::run(self, &points, live).await?,
            &Backend::Replay { estimate_stale } => {
                self.each(&points, |point| replay::run(self, point, estimate_stale)).await?
            }
            &Backend::Simulate { record, calibrate } => {
                self.each(&points, |point| simulate::run(self, point, record, calibrate)).await?
            }
        };
        let (evidence, downloads): (Vec<_>, Vec<_>) =
            observed.into_iter().map(|one| (one.evidence, one.downloads)).unzip();
        let mut results = analysis::analyse(evidence, incomplete, self.terms());
        results.notes.extend(left_out);
        let labelled = results
            .scenarios
            .iter()
            .zip(downloads)
            .flat_map(|(scenario, files)| files.into_iter().map(|(key, file)| (scenario.label.clone(), key, file)));
        Ok(Finished { downloads: labelled.collect(), results })
    }

    /// Observes one point after another, until an interrupt.
    async fn each<'a, F: Future<Output = Result<Observed>>>(
        &self,
        points: &'a [Point],
        observe: impl Fn(&'a Point) -> F,
    ) -> Result<(Vec<Observed>, Option<String>)> {
        let mut observed = Vec::new();
        for point in points {
            let Some(one) = self.interrupt.or(observe(point)).await else { break };
            observed.push(one?);
        }
        Ok((observed, self.interrupt.is_triggered().then(|| "the run was interrupted".to_owned())))
    }

    fn check_points(&self) -> Result<()> {
        if self.concurrency == 0 || self.rounds == Some(0) {
            return Err(Problem::new("a run needs a `concurrency` and `rounds` of at least 1"));
        }
        let cells: usize = self.points.iter().map(|point| point.scenario.tasks.len() * point.scenario.arms.len()).sum();
        let trials = self.shard.rounds(self.rounds.unwrap_or(1)).size_hint().0 as u64 * cells as u64;
        if trials > MOST_TRIALS && !matches!(self.backend, Backend::Replay { .. }) {
            let [trials, limit] = [trials, MOST_TRIALS].map(|count| amount(count as f64));
            let problem = Problem::new(format!("this run would have {trials} trials, and the limit is {limit}"));
            return Err(problem.help("ask for fewer rounds, or run fewer scenarios or tasks at a time"));
        }
        for (index, point) in self.points.iter().enumerate() {
            let scenario = &point.scenario;
            let is_twin =
                |other: &&Point| other.scenario.name == scenario.name && other.scenario.changed == scenario.changed;
            if let Some(twin) = self.points[..index].iter().find(is_twin) {
                let message =
                    format!("`{}` is in this run twice, also from {}", scenario.name, twin.scenario.path().display());
                return Err(scenario
                    .problem("name", message)
                    .help("give each scenario its own name, and a sweep each value once"));
            }
        }
        Ok(())
    }
}
