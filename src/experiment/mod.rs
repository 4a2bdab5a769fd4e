//! Runs scenarios against the API, their fixtures or the simulator, and gathers the evidence.

mod evidence;
mod live;
mod prepared;
mod replay;
mod schedule;
mod settings;
mod simulate;
mod storage;
mod transcript;

pub use schedule::Shard;
pub use settings::{Backend, Event, Experiment, Live, Point};

use crate::analysis;
use crate::record::{StoredFile, TrialKey};
use crate::results::Results;
use crate::util::problem::{Problem, Result};

/// The most values that one sweep may have.
pub const MOST_SWEEP_VALUES: usize = 100;
/// The most trials that one scenario may have in a run.
const MOST_TRIALS: u64 = 1_000_000;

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
        self.check_points()?;
        let (observed, incomplete) = match &self.backend {
            Backend::Live(live) => live::run(self, live).await?,
            offline => {
                let mut observed = Vec::new();
                for point in &self.points {
                    let one = self.interrupt.or(async {
                        match *offline {
                            Backend::Simulate { record, calibrate } => {
                                simulate::run(self, point, record, calibrate).await
                            }
                            _ => {
                                replay::run(self, point, matches!(offline, Backend::Replay { estimate_stale: true }))
                                    .await
                            }
                        }
                    });
                    let Some(one) = one.await else { break };
                    observed.push(one?);
                }
                (observed, self.interrupt.is_triggered().then(|| "the run was interrupted".to_owned()))
            }
        };
        let (evidence, downloads): (Vec<_>, Vec<_>) =
            observed.into_iter().map(|one| (one.evidence, one.downloads)).unzip();
        let results = analysis::analyse(evidence, incomplete, self.terms());
        let labelled = results
            .scenarios
            .iter()
            .zip(downloads)
            .flat_map(|(scenario, files)| files.into_iter().map(|(key, file)| (scenario.label.clone(), key, file)));
        Ok(Finished { downloads: labelled.collect(), results })
    }

    fn check_points(&self) -> Result<()> {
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
            let trials = u64::from(self.rounds.unwrap_or(1)) * (scenario.tasks.len() * scenario.arms.len()) as u64;
            if trials > MOST_TRIALS {
                return Err(Problem::new(format!(
                    "`{}` would have {trials} trials, and the limit is {MOST_TRIALS}",
                    scenario.name
                )));
            }
        }
        Ok(())
    }
}
