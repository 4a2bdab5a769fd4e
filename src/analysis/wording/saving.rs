//! The monthly saving in words.

use rust_decimal::Decimal;

use crate::analysis::decide::Decision;
use crate::analysis::study::Study;
use crate::results::{Outcome, Saving};
use crate::util::words::{counted, seconds, usd, usd_range, usd_saved};

pub fn summary(saving: &Saving, study: &Study, decision: &Decision) -> String {
    let Saving { arm, baseline, .. } = saving;
    let is_saving = saving.saving_usd >= Decimal::ZERO;
    let origin = if study.setup.provenance.origin.is_measured() { "Measured" } else { "Simulated" };
    let range = saving.low_usd.zip(saving.high_usd);
    let range = range.and_then(|(low, high)| if is_saving { usd_range(low, high) } else { usd_range(-high, -low) });
    let range = range.map(|range| format!(" ({} {range})", super::verdict::kind_of_range(study))).unwrap_or_default();
    let (before, after) = (usd(saving.baseline_usd), usd(saving.arm_usd));
    let gap = usd_saved(saving.baseline_usd.max(saving.arm_usd), saving.baseline_usd.min(saving.arm_usd));
    let mut text = format!(
        "{origin}, for {} a month: the bill is {before} with {baseline} and would be {after} with {arm}, which {} {gap} a month{range}.",
        counted(saving.tasks_per_month as f64, "task"),
        if is_saving { "saves" } else { "adds" },
    );
    if let Some((before, after)) = saving.baseline_latency_ms.zip(saving.arm_latency_ms) {
        text += &format!(" A task would take {} instead of {}.", seconds(after), seconds(before));
    }
    text += &match saving.baseline_passes.zip(saving.arm_passes) {
        Some((before, after)) => format!(" {after} graded trials passed with {arm}, and {before} with {baseline}."),
        None => " No answer was graded.".to_owned(),
    };
    if matches!(decision.outcome(study), Outcome::TooFewRounds | Outcome::Inconclusive) {
        text += " This is not yet a verdict.";
    }
    text
}
