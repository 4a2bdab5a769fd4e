//! One live trial: its uploads, its requests within the budget, and the files that it leaves.

use std::sync::Mutex;

use base64::prelude::{BASE64_STANDARD, Engine};
use rust_decimal::Decimal;
use serde_json::Value;

use super::budget::{Budget, Reservation};
use crate::api::{Block, Client, Message};
use crate::cost::billing;
use crate::cost::meter;
use crate::cost::meter::RequestFacts;
use crate::experiment::prepared::Prepared;
use crate::experiment::storage::read_upload;
use crate::record::fixture;
use crate::record::{Answer, Ending, FailedAttempt, StoredFile, Trial};
use crate::runner::{Backend, Stop, input_of};
use crate::tools::Session;

/// What all the trials of one arm share.
pub(super) struct Purse<'r, 'a> {
    pub prepared: &'r Prepared<'a>,
    pub client: &'r Client,
    pub budget: &'r Budget,
    pub reservation: &'r Reservation,
}

/// Plays a trial, and gives what the budget was charged for it. No secret is left in it afterwards.
pub(super) async fn play(purse: Purse<'_, '_>, trial: &mut Trial) -> (Decimal, Result<(), Stop>) {
    let Purse { prepared, client, budget, .. } = purse;
    let (task, arm) = prepared.cell(&trial.key);
    let session = task.map(|task| prepared.toolbox.session(task, Some(arm)));
    let backend = Paying { purse, session, charged: Mutex::default() };
    let outcome = match prepare(prepared, client, trial).await {
        Ok(()) => prepared.play(trial, client, "", &backend).await,
        Err(reason) => {
            trial.ending = Ending::Void(reason.clone());
            Err(Stop::NotAdmitted(reason))
        }
    };
    trial.settle_origin();
    tidy_up(prepared, client, trial, outcome.is_ok()).await;
    fixture::sanitise(trial, prepared.toolbox.secrets());
    fixture::sanitise(trial, &client.secrets());

    if prepared.scenario.built_ins().any(|tool| tool.family.is_client()) {
        // Deleting a workspace takes long enough to show in other trials' latency.
        let _ = tokio::task::spawn_blocking(move || drop(backend.session)).await;
    }

    // Container time past the minimum is known only now.
    let charged = *backend.charged.lock().expect("no holder panics");
    let cost =
        billing::price(&prepared.experiment.book, &meter::trial(trial)).cost_usd.unwrap_or_default().max(charged);
    budget.charge(cost - charged);
    (cost, outcome)
}

async fn prepare(prepared: &Prepared<'_>, client: &Client, trial: &mut Trial) -> Result<(), String> {
    let Some(task) = prepared.cell(&trial.key).0 else { return Ok(()) };
    prepared.toolbox.reset().await.map_err(|problem| problem.message)?;
    for file in &task.files {
        let (bytes, stored) = read_upload(file).map_err(|problem| problem.message)?;
        let uploaded = client.upload(&stored.name, bytes.into()).await;
        let file_id = uploaded.map_err(|failure| format!("uploading {} failed: {}", stored.name, failure.reason))?;
        trial.uploads.push(StoredFile { file_id, ..stored });
    }
    Ok(())
}

/// A file that cannot be fetched or deleted is worth a word, but not the loss of a paid trial.
async fn tidy_up(prepared: &Prepared<'_>, client: &Client, trial: &mut Trial, is_finished: bool) {
    let results = trial
        .exchanges
        .iter()
        .flat_map(|exchange| &exchange.response.content)
        .filter(|block| is_finished && block.ends_code());
    let produced =
        results.filter_map(|block| block.field::<Value>("content")?.get("content")?.as_array().cloned()).flatten();
    for file_id in produced.filter_map(|file| Some(file["file_id"].as_str()?.to_owned())).collect::<Vec<_>>() {
        match client.download(&file_id).await {
            Ok((name, bytes)) => {
                trial.downloads.push(StoredFile { file_id, name, content: BASE64_STANDARD.encode(bytes).into() })
            }
            Err(failure) => prepared
                .experiment
                .note(format!("the produced file {file_id} could not be downloaded: {}", failure.reason)),
        }
    }
    for file in &trial.uploads {
        if let Err(failure) = client.delete(&file.file_id).await {
            prepared.experiment.note(format!(
                "the upload {} could not be deleted, so delete it yourself: {}",
                file.file_id, failure.reason
            ));
        }
    }
}

struct Paying<'r, 'a> {
    purse: Purse<'r, 'a>,
    session: Option<Session>,
    charged: Mutex<Decimal>,
}

pub(super) struct Hold {
    amount: Decimal,
    has_container: bool,
}

impl Backend for Paying<'_, '_> {
    type Hold = Hold;

    async fn answer(&self, _: usize, call: &Block) -> Answer {
        let Some(session) = &self.session else { return Answer::default() };
        session.call(call.name(), &input_of(call), call.script().is_some()).await
    }

    async fn admit(&self, trial: &Trial) -> Result<Hold, String> {
        let Purse { prepared, budget, reservation, .. } = self.purse;
        let amount = reservation.for_next(&prepared.experiment.book, trial).ok_or("the model is unpriced")?;
        budget.reserve(amount).await?;
        Ok(Hold {
            amount,
            has_container: crate::record::conversation::container_for(trial, trial.exchanges.len()).is_some(),
        })
    }

    fn settle(&self, hold: Hold, outcome: Result<&Message, &FailedAttempt>) {
        let Purse { prepared, budget, reservation, .. } = self.purse;
        let cost = match outcome {
            Ok(response) => {
                let mut request = meter::request(&RequestFacts::default(), response, None);
                request.container.take_if(|_| hold.has_container);
                // A gateway may answer under a name that the book lacks.
                let cost = billing::price(&prepared.experiment.book, &[request]).cost_usd.unwrap_or(hold.amount);
                reservation.learn(cost);
                *self.charged.lock().expect("no holder panics") += cost;
                cost
            }
            // What it cost will never be known, so the budget assumes the worst.
            Err(attempt) if attempt.may_be_billed => hold.amount,
            Err(_) => Decimal::ZERO,
        };
        budget.settle(hold.amount, cost);
    }
}
