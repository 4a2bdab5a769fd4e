//! One live trial: its uploads, its requests within the budget, and the files that it leaves.

use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::future::BoxFuture;
use rust_decimal::Decimal;
use serde_json::value::RawValue;

use super::budget::{Account, AccountId, Budget, Cost};
use super::costs::{most_for, next_prompt};
use super::plan::Plan;
use super::saved::Slot;
use crate::api::{Block, Client, Message};
use crate::cost::billing;
use crate::cost::catalog::PriceBook;
use crate::cost::meter::{self, RequestFacts};
use crate::experiment::evidence::Counted;
use crate::experiment::prepared::Prepared;
use crate::experiment::recording::read_upload;
use crate::experiment::settings::Live;
use crate::record::{Answer, Ending, FailedAttempt, Origin, StoredFile, Trial, TrialKey, fixture};
use crate::runner::{Host, NextRequest, Settle, Stop};
use crate::tools::{Toolbox, TrialTools};
use crate::util::problem::Result;

/// What all the trials of a live run share.
#[derive(Clone, Copy)]
pub(super) struct Spending<'r> {
    pub client: &'r Client,
    pub budget: &'r Budget,
    pub live: &'r Live,
}

pub(super) struct Played {
    pub trial: Counted,
    pub account: Account,
    pub outcome: Result<(), Stop>,
    pub saving: Result<()>,
}

/// Plays and counts a trial, and saves it unless it is void.
pub(super) async fn play(
    plan: &Plan<'_>,
    spending: Spending<'_>,
    account: AccountId,
    key: TrialKey,
    slot: Slot,
) -> Played {
    let (prepared, Spending { client, budget, .. }) = (&plan.prepared, spending);
    let book = &*prepared.experiment.book;
    let (task, arm) = prepared.cell(&key);
    let mut trial = prepared.new_trial(key, Origin::Live, fastrand::u64(..));
    trial.sequential_limit = plan.setup.provenance.sequential_limit;
    prepared.set_solution(&mut trial, &plan.solution_outputs);

    let session = task.map(|task| prepared.toolbox.for_trial(task, Some(arm)));
    let host = Paying { book, toolbox: &prepared.toolbox, budget, account, session };
    let outcome = match prepare(prepared, client, &mut trial).await {
        Ok(()) => prepared.play(&mut trial, client, "", &host).await,
        Err(reason) => {
            trial.ending = Ending::Void(reason.clone());
            Err(Stop::NotAdmitted(reason))
        }
    };
    trial.settle_origin();
    plan.explain_failures(&trial);
    tidy_up(prepared, client, &mut trial, outcome.is_ok()).await;
    let mut secrets = client.secrets().clone();
    secrets.extend(prepared.toolbox.secrets());
    fixture::sanitise(&mut trial, &secrets);
    fixture::redact(&mut trial, prepared.toolbox.redactor());
    if prepared.scenario.built_ins().any(|tool| tool.family.is_client()) {
        // Deleting a workspace takes long enough to show in other trials' latency.
        let _ = tokio::task::spawn_blocking(move || drop(host.session)).await;
    }
    let is_kept = outcome.is_ok() && trial.origin <= plan.setup.provenance.origin;
    let (trial, saving) = slot.fill(trial, is_kept).await;
    let cost = billing::price(book, &trial.record.requests).cost_usd.unwrap_or_default();
    let account = budget.close_account(account, cost);
    Played { trial, account, outcome, saving }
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
    let blocks = trial.exchanges.iter().flat_map(|exchange| &exchange.response.content);
    let produced: Vec<String> = blocks.flat_map(Block::produced_files).collect();
    let note = |text| prepared.experiment.note(text);
    for file_id in produced.iter().filter(|_| is_finished) {
        match client.download(file_id).await {
            Ok((name, bytes)) => {
                let content = BASE64_STANDARD.encode(bytes).into();
                trial.downloads.push(StoredFile { file_id: file_id.clone(), name, content });
            }
            Err(failure) => note(format!("the produced file {file_id} could not be downloaded: {failure}")),
        }
    }
    for file_id in produced.iter().chain(trial.uploads.iter().map(|file| &file.file_id)) {
        if let Err(failure) = client.delete(file_id).await {
            note(format!("the file {file_id} could not be deleted, so delete it yourself: {failure}"));
        }
    }
}

struct Paying<'r> {
    book: &'r PriceBook,
    toolbox: &'r Toolbox,
    budget: &'r Budget,
    account: AccountId,
    session: Option<TrialTools>,
}

impl Paying<'_> {
    /// `None` if the book lacks the model, which a gateway may have renamed.
    fn price(&self, response: &Message, has_container: bool) -> Option<Decimal> {
        let mut request = meter::request(&RequestFacts::default(), response, None);
        request.container.take_if(|_| has_container);
        billing::price(self.book, &[request]).cost_usd
    }

    /// What an attempt cost, given the money that was `held` for it.
    fn cost(&self, next: &NextRequest, held: Decimal, outcome: Result<&Message, &FailedAttempt>) -> Cost {
        let price = |response: &Message| self.price(response, next.has_container);
        let (known, unknown) = match outcome {
            Ok(response) => (price(response).unwrap_or(held), Decimal::ZERO),
            Err(attempt) if !attempt.may_be_billed => (Decimal::ZERO, Decimal::ZERO),
            Err(attempt) => match attempt.reported.as_deref().and_then(price) {
                // A broken stream has not told its output, which may have been the longest that was allowed.
                Some(reported) => (reported, most_for(self.book, next.settings, 0).unwrap_or(held)),
                None => (Decimal::ZERO, held),
            },
        };
        Cost { known, unknown }
    }
}

impl Host for Paying<'_> {
    fn answer<'a>(&'a self, _: usize, call: &'a Block, input: &'a RawValue) -> BoxFuture<'a, Answer> {
        match &self.session {
            Some(session) => Box::pin(session.call(call.name(), input, call.script().is_some())),
            None => Box::pin(async { Answer::default() }),
        }
    }

    fn admit<'a>(&'a self, next: &'a NextRequest) -> BoxFuture<'a, Result<Settle<'a>, String>> {
        Box::pin(async move {
            // A model that gets only errors from its tools is no measure of anything.
            if let Some(reason) = self.toolbox.lost_server() {
                return Err(reason);
            }
            let most = most_for(self.book, next.settings, next_prompt(next)).ok_or("the model is unpriced")?;
            let held = self.budget.reserve(self.account, most).await?;
            let settle: Settle = Box::new(move |outcome| {
                self.budget.settle(self.account, held, self.cost(next, held, outcome));
            });
            Ok(settle)
        })
    }
}
