//! Plays trials against the simulator, through wiremock and the same loop as a live run.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use futures_util::future::BoxFuture;
use serde_json::value::RawValue;
use xxhash_rust::xxh3::xxh3_64;

use super::workload::{InArm, refusal};
use crate::api::{self, ApiError, Block, Client, Loopback, Reply};
use crate::record::{Answer, Origin, Trial, TrialKey, fixture};
use crate::runner::{Host, Stop, request};
use crate::scenario::Cache;
use crate::simulator::{Draw, Plan, SimulatedTrial};
use crate::util::problem::Result;

pub struct Player {
    _server: Loopback,
    client: Client,
    /// The trials that are being played, by the number in their URL.
    playing: Arc<Mutex<HashMap<usize, Simulating>>>,
    begun: AtomicUsize,
}

#[derive(Clone)]
struct Simulating(Arc<Mutex<SimulatedTrial>>);

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().expect("no holder panics")
}

impl Player {
    pub async fn start() -> Result<Self> {
        let playing = Arc::new(Mutex::new(HashMap::<usize, Simulating>::new()));
        let served = playing.clone();
        let server = Loopback::start(0, move |path, body| {
            let trial = Loopback::trial_in(path).and_then(|number| lock(&served).get(&number).cloned());
            let Some(trial) = trial else { return Reply::error(&ApiError::invalid("there is no such trial")) };
            match lock(&trial.0).respond(body) {
                // A stream would add nothing but the first pass's prompt, which our own form of a message holds.
                Ok(message) => Reply::json(serde_json::to_vec(&message).expect("our types have string keys")),
                Err(error) => Reply::error(&error),
            }
        })
        .await?;
        Ok(Self { client: server.client()?, _server: server, playing, begun: AtomicUsize::new(0) })
    }

    /// Plays one trial of a workload of solutions. Its arm may differ from the scenario's arm of that name.
    pub async fn play(&self, in_arm: &InArm<'_>, key: &TrialKey, draw: Draw) -> Result<Trial> {
        let (prepared, tag_number) = (in_arm.workload.prepared, xxh3_64(api::raw(key).get().as_bytes()));
        let refused = |error: ApiError| refusal(prepared, &in_arm.arm, &error);
        let mut trial = prepared.new_trial(key.clone(), Origin::Simulated, tag_number);
        let identity = xxh3_64(api::raw(&(&prepared.scenario.name, &prepared.scenario.changed, key)).get().as_bytes());
        let model = if let Some(task) = prepared.indexes(key).0 {
            trial.settings = in_arm.settings.clone();
            trial.tag = (in_arm.arm.cache != Cache::None).then(|| request::tag(tag_number));
            let part = &in_arm.parts[task];
            SimulatedTrial::new(&part.plan, part.estimate.clone(), draw, in_arm.arm.cache == Cache::Warm, identity)
        } else {
            let priming = in_arm.workload.engine.estimate(&trial.settings, &Plan::default()).map_err(refused)?;
            SimulatedTrial::new(&Plan::default(), Arc::new(priming), draw, false, identity)
        };
        let host = Simulating(Arc::new(Mutex::new(model.map_err(refused)?)));

        let number = self.begun.fetch_add(1, Ordering::Relaxed);
        lock(&self.playing).insert(number, host.clone());
        let outcome = prepared.play(&mut trial, &self.client, &Loopback::prefix(number), &host).await;
        lock(&self.playing).remove(&number);
        if let Err(Stop::Api(failure)) = outcome {
            return Err(refused(ApiError::invalid(failure.error.map_or(failure.reason, |error| error.message))));
        }
        lock(&host.0).clock(&mut trial);
        // What a program sends and returns has not been cleaned on its way here.
        if trial.program.is_some() {
            fixture::sanitise(&mut trial, prepared.toolbox.secrets());
            fixture::redact(&mut trial, prepared.toolbox.redactor());
        }
        Ok(trial)
    }
}

impl Host for Simulating {
    fn keeps_history(&self) -> bool {
        true
    }

    fn answer<'a>(&'a self, _: usize, call: &'a Block, _: &'a RawValue) -> BoxFuture<'a, Answer> {
        Box::pin(async { lock(&self.0).answer(call.id()) })
    }
}
