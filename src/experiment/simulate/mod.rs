//! Estimates a scenario's arms with no model: from its solutions, or from an agent's recorded trials.

mod from_recording;
mod player;
mod recording;
mod workload;

use std::sync::Arc;

use futures_util::StreamExt;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

pub(super) use self::from_recording::{by_task, unrecorded};
pub(super) use self::player::Player;
pub(super) use self::workload::{InArm, Workload};
use super::evidence::{Counter, Observed};
use super::prepared::{LOOPBACK_CONCURRENCY, Prepared, programs};
use super::recording::open_writer;
use super::schedule;
use super::settings::{Event, Experiment, Point};
use crate::api::Text;
use crate::record::fixture::{Area, Reference, Store, Writer};
use crate::record::{Case, Origin, Trial, TrialKey};
use crate::results::{AssumptionRow, Setup, TrialRecord};
use crate::scenario::Scenario;
use crate::simulator::{self, Assumptions, Engine, Solved};
use crate::tools::Access;
use crate::util::problem::{Problem, Result};

/// What a simulated fixture keeps of how it came about.
#[derive(Serialize, Deserialize)]
pub(super) struct Simulation {
    pub assumptions: Vec<AssumptionRow>,
    pub notes: Vec<String>,
}

impl Simulation {
    pub fn of(trial: &Trial) -> Option<Self> {
        serde_json::from_str(trial.simulation.as_ref()?).ok()
    }

    /// Whether a trial was simulated from another solution, or under other assumptions, than today's.
    pub fn is_outdated(prepared: &Prepared, trial: &Trial) -> bool {
        trial.simulated_from.as_ref().is_some_and(|inputs| *inputs != Self::inputs(prepared, &trial.key))
    }

    /// A digest of what the simulator read for a trial that is in no request.
    pub fn inputs(prepared: &Prepared, key: &TrialKey) -> String {
        let solved = prepared.cell(key).0.map(|task| (&task.solutions, &task.params));
        let mut inputs = serde_json::to_vec(&(solved, &prepared.scenario.assumptions)).unwrap_or_default();
        let answers = prepared.cell(key).0.into_iter().flat_map(|task| &task.answers);
        inputs.extend(answers.flat_map(|answer| answer.bytes().chain([0])));
        format!("{:016x}", xxh3_64(&inputs))
    }
}

pub(super) async fn run(experiment: &Experiment, point: &Point, record: bool, calibrate: bool) -> Result<Observed> {
    let scenario = &point.scenario;
    experiment.check_baseline(scenario, Origin::Simulated)?;
    let live = Store::of(scenario, Origin::Live, experiment.fixtures.as_deref());
    if record && live.is_measured() {
        let problem =
            Problem::new(format!("`{}` has a live recording, which a simulated one never replaces", scenario.name));
        return Err(problem.help("drop --record, or pass another --fixtures folder"));
    }
    if scenario.agent.is_some() && !has_solutions(scenario) {
        return from_recording::run(experiment, point).await;
    }
    let point = &programs::probed(experiment, point, &[]).await?;
    let scenario = &point.scenario;
    let prepared = Prepared::open(experiment, point, Access::Run { allow_writes: Vec::new() }).await?;
    let mut calibration = None;
    if calibrate {
        calibration = Some(calibrated(&prepared, point.sweep.as_ref().map_or(scenario, |(_, unswept)| unswept)).await?);
    }
    let solved = Solved::new(scenario.clone(), &prepared.toolbox).await;
    prepared.toolbox.close().await;
    let mut solved = solved?;
    solved.assumptions = calibration.unwrap_or(solved.assumptions);
    let notes = simulator::notes(&solved, prepared.toolbox.tools(), &experiment.book);
    let mut setup = Setup { notes, ..prepared.setup(Origin::Simulated) };
    setup.simulator.assumptions = solved.assumptions.rows();

    let keys = keys(&prepared);
    (experiment.on_event)(Event::Planned(keys.len() as u64));
    let (counter, mut counted) = (Counter::new(&prepared), Vec::with_capacity(keys.len()));
    let recorder = if record { Some(Recorder::open(&prepared, &setup)?) } else { None };
    play(&prepared, solved, &keys, |trial| {
        (experiment.on_event)(Event::Played { spent_usd: None });
        counted.push(counter.count(&trial));
        recorder.as_ref().map_or(Ok(()), |recorder| recorder.save(trial))
    })
    .await?;
    if let Some(recorder) = recorder {
        recorder.finish(keys)?;
    }
    setup.simulator.measured = measured_records(&prepared, &live).await?;
    Ok(prepared.gather(setup, &counter, counted))
}

/// The live trials on file, to set beside the estimate.
async fn measured_records(prepared: &Prepared<'_>, live: &Store) -> Result<Vec<TrialRecord>> {
    let (recording, counter, mut counted) = (live.open()?, Counter::without_text(prepared), Vec::new());
    for entry in &recording.entries {
        if entry.origin.is_measured() && prepared.locate(&entry.key).is_some() {
            let mut trial = recording.read(entry)?;
            prepared.rekey(std::slice::from_mut(&mut trial)).await;
            counted.push(counter.count(&trial));
        }
    }
    Ok(prepared.in_order(counted))
}

/// Sets what the engine expects beside a measurement, if every task has a solution. It plays no trial.
pub(super) async fn add_estimate(prepared: &Prepared<'_>, setup: &mut Setup) -> Result<()> {
    if !has_solutions(prepared.scenario) {
        return Ok(());
    }
    let solved = Solved::new(prepared.scenario.clone(), &prepared.toolbox).await?;
    let (assumptions, workload) = (solved.assumptions.rows(), Workload::solved(prepared, solved));
    let mut estimate = Vec::new();
    for arm in &prepared.scenario.arms {
        let in_arm = workload.in_arm(arm)?;
        let [low, high] = in_arm.spread().ends;
        for (case, draw) in [(Case::Typical, workload.typical), (Case::Low, low), (Case::High, high)] {
            estimate.extend(in_arm.records(case, &draw));
        }
    }
    (setup.simulator.estimate, setup.simulator.assumptions) = (estimate, assumptions);
    Ok(())
}

pub(super) fn has_solutions(scenario: &Scenario) -> bool {
    scenario.tasks.iter().all(|task| !task.solutions.is_empty())
}

async fn calibrated(prepared: &Prepared<'_>, measured: &Arc<Scenario>) -> Result<Assumptions> {
    let experiment = prepared.experiment;
    let live = Store::of(measured, Origin::Live, experiment.fixtures.as_deref()).measured_trials()?;
    if live.is_empty() {
        let problem = Problem::new(format!("`{}` has no live recording to calibrate from", measured.name));
        return Err(problem.help("record one with --live, or drop --calibrate"));
    }
    let solved = Solved::new(measured.clone(), &prepared.toolbox).await?;
    Ok(solved.calibrated(&Engine::new(experiment.book.clone()), &live))
}

/// The typical case in every round. The low and high cases would only repeat themselves, so they get one.
fn keys(prepared: &Prepared) -> Vec<TrialKey> {
    let Experiment { shard, rounds, .. } = prepared.experiment;
    let mut keys = Vec::new();
    for (case, last) in [(Case::Typical, rounds.unwrap_or(1)), (Case::Low, 1), (Case::High, 1)] {
        keys.extend(prepared.priming_keys(1, case));
        keys.extend(shard.rounds(last).flat_map(|round| schedule::round(prepared.scenario, round, case)));
    }
    keys
}

async fn play(
    prepared: &Prepared<'_>,
    solved: Solved,
    keys: &[TrialKey],
    mut on_trial: impl FnMut(Trial) -> Result<()>,
) -> Result<()> {
    let (workload, player) = (&Workload::solved(prepared, solved), &Player::start().await?);
    let mut arms = Vec::new();
    for arm in &prepared.scenario.arms {
        let in_arm = workload.in_arm(arm)?;
        arms.push((in_arm.spread(), in_arm));
    }
    let arms = &arms;
    let trials = futures_util::stream::iter(0..keys.len()).map(|index| async move {
        let (key, (task, arm)) = (&keys[index], prepared.indexes(&keys[index]));
        let (spread, in_arm) = &arms[arm];
        let draw = match key.case {
            Case::Typical => workload.typical,
            Case::Low => spread.ends[0],
            Case::High => spread.ends[1],
        };
        let mut trial = player.play(in_arm, key, draw).await?;
        if key.case == Case::Typical && key.round == 1 {
            trial.draws = task.and_then(|task| spread.by_task[task].clone());
        }
        Ok::<_, Problem>(trial)
    });
    let mut trials = trials.buffered(LOOPBACK_CONCURRENCY);
    while let Some(trial) = trials.next().await {
        on_trial(trial?)?;
    }
    Ok(())
}

/// Stores trials as they finish, beside the recording that they replace once all are there.
struct Recorder<'p, 'a> {
    prepared: &'p Prepared<'a>,
    writer: Writer,
    simulation: Text,
    old: Vec<TrialKey>,
}

impl<'p, 'a> Recorder<'p, 'a> {
    fn open(prepared: &'p Prepared<'a>, setup: &Setup) -> Result<Self> {
        let writer = open_writer(prepared, Origin::Simulated)?;
        let stored = writer.read()?;
        for entry in &stored.next {
            writer.discard(&entry.key)?;
        }
        let mut old: Vec<TrialKey> = stored.current.into_iter().map(|entry| entry.key).collect();
        old.retain(|key| prepared.locate(key).is_some() || !prepared.scenario.is_filtered);
        let simulation = Simulation { assumptions: setup.simulator.assumptions.clone(), notes: setup.notes.clone() };
        Ok(Self { prepared, writer, simulation: serde_json::json!(simulation).to_string().into(), old })
    }

    fn save(&self, trial: Trial) -> Result<()> {
        let simulated_from = Some(Simulation::inputs(self.prepared, &trial.key));
        self.writer.save(Trial { simulation: Some(self.simulation.clone()), simulated_from, ..trial }, Area::Next)
    }

    fn finish(self, new: Vec<TrialKey>) -> Result<()> {
        let mut reference = Reference::default();
        reference.set_workload(self.prepared.scenario);
        reference.write(self.writer.folder())?;
        self.writer.replace(self.old, new)
    }
}
