//! What a change to the scenario would do to the cost of a recorded trial, had the model answered as before.

use indexmap::IndexMap;

use crate::cost::billing;
use crate::cost::meter::{self, RequestUse};
use crate::experiment::prepared::Prepared;
use crate::experiment::today::Asked;
use crate::experiment::today::reprice::Repricing;
use crate::record::changes::{self, Cause};
use crate::record::fixture::Mismatch;
use crate::record::{Case, Trial};
use crate::results::Stale;
use crate::simulator::Engine;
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
    let engine = Engine::new(prepared.experiment.book.clone());
    let (mut findings, mut tolerated_trials) = (Vec::new(), Vec::new());
    for ((task, arm), trials) in cells {
        let mut sums = Some((0.0, 0.0));
        for (trial, mismatch) in trials.iter().filter(|(trial, _)| trial.key.case == Case::Typical) {
            // A mismatch with no differing text is a change of shape, which no token count can price.
            let costs = if mismatch.difference.is_some() { costs(prepared, &engine, trial).await } else { None };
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

/// The trial's recorded cost and the estimated change in it, in dollars; `None` if more than wording or data has changed.
async fn costs(prepared: &Prepared<'_>, engine: &Engine, recorded: &Trial) -> Option<(f64, f64)> {
    if recorded.program.is_some() {
        return None;
    }
    let today = prepared.today(recorded, &mut Asked::new()).await;
    let causes = changes::causes(recorded, &today);
    let is_wording = |cause: &Cause| {
        matches!(cause, Cause::SystemPrompt | Cause::Definition(_) | Cause::Prompts | Cause::Results(_))
    };
    let has_broken_call =
        changes::paired_calls(recorded, &today).iter().any(|(then, now)| changes::breaks(&then.answer, &now.answer));
    if has_broken_call || !prepared.has_turns_of(recorded) || !causes.iter().all(is_wording) {
        return None;
    }
    let mut repricing = Repricing::new(engine, recorded, &today)?;
    for cause in &causes {
        repricing.apply(cause);
    }
    let cost = |requests: &[RequestUse]| billing::price(engine.book(), requests).cost_usd.map(float);
    let before = cost(&meter::trial(recorded))?;
    Some((before, cost(&repricing.estimate()?.requests)? - before))
}
