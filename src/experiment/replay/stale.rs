//! What a change to the scenario would do to the cost of a recorded trial, had the model answered as before.

use std::collections::HashMap;

use indexmap::IndexMap;
use serde_json::Value;

use crate::api::Text;
use crate::cost::billing;
use crate::cost::catalog::Tokenizer;
use crate::cost::meter;
use crate::cost::tokens;
use crate::experiment::prepared::Prepared;
use crate::record::fixture::Mismatch;
use crate::record::{Case, Trial};
use crate::results::Stale;
use crate::scenario::SCRIPT_TOOL;
use crate::util::decimal::float;

/// One finding for each task and arm with a mismatch, and the trials that may stand on their estimate.
pub(super) async fn review(
    prepared: &Prepared<'_>,
    mismatched: Vec<(Trial, Mismatch)>,
    may_tolerate: bool,
) -> (Vec<Stale>, Vec<Trial>) {
    let mut cells: IndexMap<_, Vec<(Trial, Mismatch)>> = IndexMap::new();
    for (trial, mismatch) in mismatched {
        cells.entry((trial.key.task.clone(), trial.key.arm.clone())).or_default().push((trial, mismatch));
    }
    let mut estimator = Estimator { prepared, texts: HashMap::new(), settings: HashMap::new() };
    let (mut findings, mut tolerated_trials) = (Vec::new(), Vec::new());
    for ((task, arm), trials) in cells {
        let mut sums = Some((0.0, 0.0));
        for (trial, mismatch) in trials.iter().filter(|(trial, _)| trial.key.case == Case::Typical) {
            // A mismatch with no differing text is a change of shape, which no token count can price.
            let costs = if mismatch.difference.is_some() { estimator.costs(trial).await } else { None };
            sums = sums.zip(costs).map(|((before, added), (cost, change))| (before + cost, added + change));
        }
        let estimated_cost_change = sums.map(|(before, added)| added / before).filter(|share| share.is_finite());
        let tolerated = may_tolerate
            && estimated_cost_change.is_some_and(|share| share.abs() <= prepared.scenario.gate.cost_increase.0);
        let Mismatch { reason, difference } = trials[0].1.clone();
        let difference = difference.filter(|_| prepared.experiment.transcripts);
        // The recording may be older than the scenario's `redact`.
        let difference = difference.map(|text| prepared.toolbox.redactor().redact(&text).into_owned());
        findings.push(Stale { task, arm, reason, difference, estimated_cost_change, tolerated });
        tolerated_trials.extend(trials.into_iter().filter(|_| tolerated).map(|(trial, _)| trial));
    }
    (findings, tolerated_trials)
}

struct Estimator<'r, 'a> {
    prepared: &'r Prepared<'a>,
    texts: HashMap<(Tokenizer, u128), u64>,
    settings: HashMap<(u128, u128), Option<f64>>,
}

impl Estimator<'_, '_> {
    /// The trial's recorded cost and the estimated change in it, in dollars; `None` if more than wording or data has changed.
    async fn costs(&mut self, recorded: &Trial) -> Option<(f64, f64)> {
        let (prepared, book) = (self.prepared, &*self.prepared.experiment.book);
        let (task, arm) = prepared.cell(&recorded.key);
        let tokenizer = book.tokenizer(&arm.model);
        let today = Trial {
            tag: recorded.tag.clone(),
            uploads: recorded.uploads.clone(),
            ..prepared.new_trial(recorded.key.clone(), recorded.origin, 0)
        };
        let turns = Some(prepared.turns(&today)).filter(|turns| turns.len() == recorded.prompts.len())?;
        let session = prepared.toolbox.session(task?, Some(arm));
        let requests = meter::trial(recorded);

        let mut added_tokens = self.settings_growth(recorded.settings.json(), today.settings.json())?;
        let (mut added_usd, mut turns_sent) = (0.0, 0);
        for (exchange, request) in recorded.exchanges.iter().zip(&requests) {
            for (before, now) in recorded.prompts.iter().zip(&turns).take(exchange.turn + 1).skip(turns_sent) {
                added_tokens += self.growth(tokenizer, &before.get().into(), &now.get().into());
            }
            turns_sent = exchange.turn + 1;
            // New tokens are priced as the request's own were, on average.
            let counts = billing::price(book, std::slice::from_ref(request));
            let token_usd = float(counts.token_cost_usd? - counts.output_cost_usd?) / request.prompt().max(1) as f64;
            added_usd += added_tokens * f64::from(request.passes) * token_usd;
            // What a script's calls return never reaches the prompt.
            for call in exchange.calls.iter().filter(|call| call.script.is_none() && call.name != SCRIPT_TOOL) {
                if let Some(now) = prepared.rerun(Some(&session), call).await {
                    added_tokens += self.growth(tokenizer, &call.answer.result, &now.result);
                }
            }
        }
        Some((float(billing::price(book, &requests).cost_usd?), added_usd))
    }

    fn growth(&mut self, tokenizer: Tokenizer, before: &Text, now: &Text) -> f64 {
        let mut count = |text: &Text| {
            *self.texts.entry((tokenizer, text.digest())).or_insert_with(|| tokens::text(tokenizer, text))
        };
        if before == now { 0.0 } else { count(now) as f64 - count(before) as f64 }
    }

    fn settings_growth(&mut self, before: &Text, now: &Text) -> Option<f64> {
        let book = &self.prepared.experiment.book;
        *self.settings.entry((before.digest(), now.digest())).or_insert_with(|| {
            let [before, now] = [before, now].map(|text| serde_json::from_str::<Value>(text).unwrap_or_default());
            (shape(&before) == shape(&now))
                .then(|| tokens::request(book, &now) as f64 - tokens::request(book, &before) as f64)
        })
    }
}

/// The settings without their wording: the model, the options, and which tools there are and who calls them.
fn shape(settings: &Value) -> Value {
    let mut shape = settings.clone();
    let tools = shape.get_mut("tools").and_then(Value::as_array_mut).into_iter().flatten();
    for tool in tools.filter_map(Value::as_object_mut) {
        tool.retain(|key, _| {
            !["description", "input_schema", "input_examples", "cache_control"].contains(&key.as_str())
        });
    }
    shape.as_object_mut().map(|fields| fields.remove("system"));
    shape
}
