//! Plays trials against the simulator, through wiremock and the same loop as a live run.

mod from_recording;

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::StreamExt;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::evidence::Observed;
use super::prepared::{LOOPBACK_CONCURRENCY, Prepared, programs};
use super::recording;
use super::schedule;
use super::settings::{Event, Experiment, Point};
use crate::api::{ApiError, Block, Loopback, Reply, Text};
use crate::record::fixture::{self, Area, Reference, Store};
use crate::record::{Answer, Case, Origin, Trial, TrialKey};
use crate::results::{AssumptionRow, Setup};
use crate::runner::{Host, NextRequest, Stop};
use crate::scenario::{Arm, Scenario};
use crate::simulator::{Assumptions, Simulator};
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
    if let Some(agent) = &scenario.agent
        && scenario.tasks.iter().any(|task| task.solutions.is_empty())
    {
        return from_recording::run(experiment, point, agent).await;
    }
    let point = &programs::probed(experiment, point, &[]).await?;
    let (scenario, mut measured) = (&point.scenario, live.measured_trials()?);
    let prepared = Prepared::open(experiment, point, Access::Run { allow_writes: Vec::new() }).await?;
    let assumptions = match calibrate {
        true => calibrated(&prepared, point.sweep.as_ref().map_or(scenario, |(_, unswept)| unswept)).await?,
        false => Assumptions::for_scenario(scenario)?,
    };
    let simulator = Simulator::prepare(scenario.clone(), &prepared.toolbox, experiment.book.clone(), assumptions).await;
    prepared.toolbox.close().await;
    let simulator = simulator?;
    let mut setup = Setup { notes: simulator.notes(), ..prepared.setup(Origin::Simulated) };
    setup.simulator.assumptions = simulator.assumptions().rows();

    let keys = keys(&prepared, experiment.shard.rounds(experiment.rounds.unwrap_or(1)));
    (experiment.on_event)(Event::Planned(keys.len() as u64));
    let trials = play(&prepared, simulator, keys, &|| (experiment.on_event)(Event::Played { spent_usd: None })).await?;
    measured.retain(|trial| prepared.locate(&trial.key).is_some());
    prepared.rekey(&mut measured).await;
    setup.simulator.measured = prepared.records(&measured, false);
    let observed = prepared.observe(setup, &trials);
    if record {
        save(&prepared, trials, &observed.evidence.setup)?;
    }
    Ok(observed)
}

/// Sets what the simulator expects beside a measurement, if every task has a solution.
pub(super) async fn add_estimate(prepared: &Prepared<'_>, setup: &mut Setup) -> Result<()> {
    let estimate = async {
        let assumptions = Assumptions::for_scenario(prepared.scenario)?;
        let (rows, book) = (assumptions.rows(), prepared.experiment.book.clone());
        let simulator = Simulator::prepare(prepared.scenario.clone(), &prepared.toolbox, book, assumptions).await?;
        let trials = play(prepared, simulator, keys(prepared, 1..=1), &|| {}).await?;
        Ok::<_, Problem>((prepared.records(&trials, false), rows))
    };
    if prepared.scenario.tasks.iter().all(|task| !task.solutions.is_empty()) {
        (setup.simulator.estimate, setup.simulator.assumptions) = estimate.await?;
    }
    Ok(())
}

async fn calibrated(prepared: &Prepared<'_>, measured: &Arc<Scenario>) -> Result<Assumptions> {
    let experiment = prepared.experiment;
    let live = Store::of(measured, Origin::Live, experiment.fixtures.as_deref()).measured_trials()?;
    if live.is_empty() {
        let problem = Problem::new(format!("`{}` has no live recording to calibrate from", measured.name));
        return Err(problem.help("record one with --live, or drop --calibrate"));
    }
    let defaults = Assumptions::for_scenario(measured)?;
    let simulator =
        Simulator::prepare(measured.clone(), &prepared.toolbox, experiment.book.clone(), defaults.clone()).await?;
    Ok(defaults.calibrated(&simulator, &live))
}

/// The typical case in every round. The low and high cases would only repeat themselves, so they get one.
fn keys(prepared: &Prepared, rounds: impl Iterator<Item = u32> + Clone) -> Vec<TrialKey> {
    let of_case = |case| {
        let rounds = rounds.clone().filter(move |round| case == Case::Typical || *round == 1);
        prepared
            .priming_keys(1, case)
            .chain(rounds.flat_map(move |round| schedule::round(prepared.scenario, round, case)))
    };
    [Case::Typical, Case::Low, Case::High].into_iter().flat_map(of_case).collect()
}

async fn play(
    prepared: &Prepared<'_>,
    mut simulator: Simulator,
    keys: Vec<TrialKey>,
    on_played: &(dyn Fn() + Sync),
) -> Result<Vec<Trial>> {
    let refusal = |arm: &Arm, cause: String| {
        prepared.scenario.problem(&arm.key, format!("the simulator refuses arm `{}`: {cause}", arm.name))
    };
    let mut draws = HashMap::new();
    for (arm, settings) in prepared.scenario.arms.iter().zip(prepared.arm_settings()) {
        draws.insert(&arm.name, simulator.draw(&arm.name, settings).map_err(|error| refusal(arm, error.message))?);
    }
    let (simulator, draws) = (&Arc::new(simulator), &draws);
    let keys: Arc<[TrialKey]> = keys.into();
    let (served, served_keys) = (simulator.clone(), keys.clone());
    let server = Loopback::start(0, move |path, body| {
        let key = Loopback::trial_in(path).and_then(|index| served_keys.get(index));
        let response =
            key.ok_or_else(|| ApiError::invalid("there is no such trial")).and_then(|key| served.respond(key, body));
        response.map_or_else(|error| Reply::error(&error), |message| Reply::message(&message, true))
    })
    .await?;
    let client = server.client()?;
    let trials = futures_util::stream::iter(0..keys.len()).map(|index| {
        let (client, key) = (&client, &keys[index]);
        async move {
            let tag_number = xxh3_64(&serde_json::to_vec(key).unwrap_or_default());
            let mut trial = prepared.new_trial(key.clone(), Origin::Simulated, tag_number);
            if let Err(Stop::Api(failure)) =
                prepared.play(&mut trial, client, &Loopback::prefix(index), &Simulating { simulator, key }).await
            {
                let cause = failure.error.map_or(failure.reason, |error| error.message);
                return Err(refusal(prepared.cell(key).1, cause));
            }
            simulator.clock(&mut trial);
            // What a program sends and returns has not been cleaned on its way here.
            if trial.program.is_some() {
                fixture::sanitise(&mut trial, prepared.toolbox.secrets());
                fixture::redact(&mut trial, prepared.toolbox.redactor());
            }
            if key.case == Case::Typical && key.round == 1 {
                trial.draws = key.task.as_ref().and_then(|task| draws[&key.arm].get(task)).cloned();
            }
            on_played();
            Ok(trial)
        }
    });
    trials.buffered(LOOPBACK_CONCURRENCY).collect::<Vec<_>>().await.into_iter().collect()
}

struct Simulating<'a> {
    simulator: &'a Simulator,
    key: &'a TrialKey,
}

impl Host for Simulating<'_> {
    type Hold = ();
    const KEEPS_HISTORY: bool = true;

    async fn answer(&self, _: usize, call: &Block) -> Answer {
        self.simulator.answer(self.key, call)
    }

    async fn admit(&self, _: &NextRequest<'_>) -> Result<(), String> {
        Ok(())
    }
}

fn save(prepared: &Prepared, trials: Vec<Trial>, setup: &Setup) -> Result<()> {
    let writer = recording::open_writer(prepared, Origin::Simulated)?;
    let stored = writer.read()?;
    for trial in &stored.next {
        writer.discard(&trial.key)?;
    }
    let old = stored
        .current
        .into_iter()
        .map(|trial| trial.key)
        .filter(|key| prepared.locate(key).is_some() || !prepared.scenario.is_filtered);
    let new = trials.iter().map(|trial| trial.key.clone()).collect();
    let simulation = Text::from(
        serde_json::json!(Simulation { assumptions: setup.simulator.assumptions.clone(), notes: setup.notes.clone() })
            .to_string(),
    );
    for trial in trials {
        let inputs = Some(Simulation::inputs(prepared, &trial.key));
        writer.save(Trial { simulation: Some(simulation.clone()), simulated_from: inputs, ..trial }, Area::Next)?;
    }
    let mut reference = Reference::default();
    reference.set_workload(prepared.scenario);
    reference.write(writer.folder())?;
    writer.replace(old.collect(), new)
}
