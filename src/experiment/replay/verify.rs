//! Plays recorded trials again over loopback, to find out whether the scenario still sends what they recorded.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use serde_json::value::RawValue;

use crate::api::{ApiError, Block, Client, Loopback, Reply, Text};
use crate::experiment::prepared::{LOOPBACK_CONCURRENCY, Prepared, programs};
use crate::experiment::recording;
use crate::experiment::simulate::Simulation;
use crate::record::fixture::{Mismatch, Playback};
use crate::record::{Answer, ToolCall, Trial};
use crate::runner::{Host, Stop};
use crate::tools::TrialTools;
use crate::util::problem::{Problem, Result};

/// How many trials are given to [`verify`] at a time, and so are whole in memory.
pub const VERIFIED_AT_ONCE: usize = 128;

/// Plays each trial again, and gives it back with the first way in which today's scenario differs from it.
pub async fn verify(
    prepared: &Prepared<'_>,
    mut recorded: Vec<Trial>,
    on_played: &(dyn Fn() + Sync),
) -> Result<Vec<(Trial, Option<Mismatch>)>> {
    if recorded.is_empty() {
        return Ok(Vec::new());
    }
    prepared.rekey(&mut recorded).await;
    let mut uploads = HashMap::new();
    for file in recorded.iter().filter_map(|trial| prepared.cell(&trial.key).0).flat_map(|task| &task.files) {
        if !uploads.contains_key(file) {
            uploads.insert(file.clone(), recording::read_upload(file)?.1.content);
        }
    }
    let playback = Arc::new(Playback(recorded));
    let served = Arc::downgrade(&playback);
    let count = playback.0.len();
    let positions: Vec<Mutex<_>> = (0..count).map(|_| Mutex::default()).collect();
    // Each trial has two paths: one for whole requests, and `count` further on, one for new messages only.
    let server = Loopback::start(0, move |path, body| {
        let (playback, index) = (served.upgrade().unwrap_or_default(), Loopback::trial_in(path).unwrap_or(usize::MAX));
        let response = match index.checked_sub(count).filter(|index| *index < count) {
            Some(index) => {
                let position = &mut positions[index].lock().expect("no holder panics");
                playback.respond_to_new(index, position, body).ok_or_else(|| ApiError::invalid("the request differs"))
            }
            None => playback.respond(index, body),
        };
        // Only the requests are being checked, so a stream would add nothing.
        response.map_or_else(|error| Reply::error(&error), |message| Reply::message(message, false))
    })
    .await?;
    let client = server.client()?;
    let replays = futures_util::stream::iter(0..playback.0.len()).map(|index| {
        let (client, recorded, uploads) = (&client, &playback.0[index], &uploads);
        async move {
            if let Some(mismatch) = outside_requests(prepared, recorded, uploads) {
                on_played();
                return Ok(Some(mismatch));
            }
            // Sending whole histories takes quadratic time, so that is done only to find out what differs.
            let mismatch = match replay(prepared, client, count + index, recorded, true).await {
                Ok(None) => None,
                _ => replay(prepared, client, index, recorded, false).await?,
            };
            on_played();
            let is_outdated = Simulation::is_outdated(prepared, recorded);
            Ok(mismatch.or_else(|| {
                is_outdated.then(|| Mismatch::new("a solution or an assumption has changed since it was simulated"))
            }))
        }
    });
    let mismatches = replays
        .buffered(LOOPBACK_CONCURRENCY)
        .collect::<Vec<Result<_>>>()
        .await
        .into_iter()
        .collect::<Result<Vec<_>>>()?;
    Ok(Arc::unwrap_or_clone(playback).0.into_iter().zip(mismatches).collect())
}

/// A change that the body of no request would show. `uploads` has each file's digest.
fn outside_requests(prepared: &Prepared, recorded: &Trial, uploads: &HashMap<PathBuf, Text>) -> Option<Mismatch> {
    let (task, arm) = prepared.cell(&recorded.key);
    let digests = task.into_iter().flat_map(|task| &task.files).map(|file| &uploads[file]);
    if arm.betas != recorded.betas {
        Some(Mismatch::new("the arm's `betas` have changed"))
    } else if !digests.eq(recorded.uploads.iter().map(|file| &file.content)) {
        Some(Mismatch::new("a file that the task uploads has changed"))
    } else {
        None
    }
}

async fn replay(
    prepared: &Prepared<'_>,
    client: &Client,
    index: usize,
    recorded: &Trial,
    sends_only_new: bool,
) -> Result<Option<Mismatch>> {
    let (task, arm) = prepared.cell(&recorded.key);
    let mut trial = prepared.new_trial(recorded.key.clone(), recorded.origin, 0);
    if trial.program.is_some() || recorded.program.is_some() {
        return Ok(programs::mismatch(recorded, &trial));
    }
    trial.tag = trial.tag.map(|new| recorded.tag.clone().unwrap_or(new));
    trial.uploads.clone_from(&recorded.uploads);
    let session = task.map(|task| prepared.toolbox.for_trial(task, Some(arm)));
    let host = Replaying { sends_only_new, prepared, recorded, session, mismatch: OnceLock::new() };
    let mismatch = match prepared.play(&mut trial, client, &Loopback::prefix(index), &host).await {
        Ok(())
            if trial.exchanges.len() == recorded.exchanges.len() && trial.prompts.len() == recorded.prompts.len() =>
        {
            None
        }
        Ok(()) => Some(Mismatch::new(format!(
            "the trial now ends after {} of the {} recorded requests",
            trial.exchanges.len(),
            recorded.exchanges.len()
        ))),
        Err(Stop::Api(failure)) => {
            let mismatch = failure.error.as_deref().and_then(Mismatch::in_error);
            Some(mismatch.ok_or_else(|| Problem::new(format!("the replay server failed: {}", failure.reason)))?)
        }
        Err(Stop::Interrupted | Stop::NotAdmitted(_)) => return Err(Problem::new("the run was interrupted")),
    };
    Ok(host.mismatch.into_inner().or(mismatch))
}

struct Replaying<'r, 'a> {
    sends_only_new: bool,
    prepared: &'r Prepared<'a>,
    recorded: &'r Trial,
    session: Option<TrialTools>,
    /// A self-hosted script's calls are in no request, so a change in their results is noted here.
    mismatch: OnceLock<Mismatch>,
}

impl Prepared<'_> {
    /// What a recorded call gives today, if its tool is one that a replay runs again.
    pub async fn rerun(&self, session: Option<&TrialTools>, call: &ToolCall) -> Option<Answer> {
        let session = session.filter(|_| self.toolbox.reruns(&call.name))?;
        // A stand-in from a tool that is not run again has no real value behind it here.
        let redactor = self.toolbox.redactor();
        let mut arguments = serde_json::from_str(call.input.get()).ok()?;
        redactor.restore(&mut arguments);
        if redactor.has_unknown(&arguments) && !self.is_self_contained() {
            return None;
        }
        Some(session.call(&call.name, &call.input, call.script.is_some()).await)
    }
}

impl Host for Replaying<'_, '_> {
    fn keeps_history(&self) -> bool {
        self.sends_only_new
    }

    fn answer<'a>(&'a self, request: usize, call: &'a Block, input: &'a RawValue) -> BoxFuture<'a, Answer> {
        Box::pin(async move {
            let calls = self.recorded.exchanges.get(request).map_or(&[][..], |exchange| &exchange.calls);
            let Some(recorded) = calls.iter().find(|recorded| recorded.id == call.id()) else {
                return Answer::error(format!("the recording has no answer to {input}"));
            };
            for nested in &recorded.answer.nested {
                let changed = self
                    .prepared
                    .rerun(self.session.as_ref(), nested)
                    .await
                    .filter(|now| now.result != nested.answer.result);
                if let Some(now) = changed {
                    let reason = format!("the result of `{}` in a script differs", nested.name);
                    self.mismatch.get_or_init(|| Mismatch::between(reason, &nested.answer.result, &now.result));
                }
            }
            self.prepared.rerun(self.session.as_ref(), recorded).await.unwrap_or_else(|| recorded.answer.clone())
        })
    }
}
