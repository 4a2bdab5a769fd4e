//! The monthly saving in words.

use rust_decimal::Decimal;

use crate::analysis::decide::Decision;
use crate::analysis::study::Study;
use crate::results::{Outcome, Saving};
use crate::util::words::{counted, seconds, usd};

pub fn summary(saving: &Saving, study: &Study, decision: &Decision) -> String {
    let Saving { arm, baseline, .. } = saving;
    let is_saving = saving.saving_usd >= Decimal::ZERO;
    let origin = if study.setup.provenance.origin.is_measured() { "Measured" } else { "Simulated" };
    let kind = if study.is_simulated() { "80% range" } else { "95% CI" };
    let range = match saving.low_usd.zip(saving.high_usd).filter(|(low, high)| usd(*low) != usd(*high)) {
        Some((low, high)) if is_saving => format!(" ({kind} {} to {})", signed(low), signed(high)),
        Some((low, high)) => format!(" ({kind} {} to {})", signed(-high), signed(-low)),
        None => String::new(),
    };
    let (before, after, gap) = (usd(saving.baseline_usd), usd(saving.arm_usd), usd(saving.saving_usd.abs()));
    let mut text = format!(
        "{origin}, for {} a month: the bill is {before} with {baseline} and would be {after} with {arm}, which {} {gap} a month{range}.",
        counted(saving.tasks_per_month as f64, "task"),
        if is_saving { "saves" } else { "adds" },
    );
    if let Some((before, after)) = saving.baseline_latency_ms.zip(saving.arm_latency_ms) {
        text += &format!(" A task would take {} instead of {}.", seconds(after), seconds(before));
    }
    text += &match saving.baseline_passes.zip(saving.arm_passes) {
        Some((before, after)) => format!(" {after} of its trials passed, against {before}."),
        None => " No answer was graded.".to_owned(),
    };
    if matches!(decision.outcome(study), Outcome::TooFewRounds | Outcome::Inconclusive) {
        text += " This is not yet a verdict.";
    }
    text
}

pub fn signed(amount: Decimal) -> String {
    format!("{}{}", if amount < Decimal::ZERO { "-" } else { "" }, usd(amount.abs()))
}
