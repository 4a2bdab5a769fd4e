//! One arm against another.

use super::stats::Ratio;
use super::study::{Priced, Study};
use super::{Bounds, Comparison, Finding};
use crate::billing::float;

/// The paired ratio of a measured arm to another.
pub(super) fn ratio(study: &Study, baseline: &Priced, arm: &Priced) -> Option<(Ratio, u32)> {
    let units = |arm: &Priced| arm.series.units(|seen| arm.score_of(seen)).filter(|_| study.typical.is_paired);
    let (baseline, arm) = (units(baseline)?, units(arm)?);
    Some((Ratio::paired(&baseline, &arm)?, arm.len() as u32))
}

pub(super) fn compare(study: &Study, baseline: usize, arm: usize) -> Comparison {
    let (ours, theirs) = (study.arm(arm), study.arm(baseline));
    let margin = study.setup.margin.0;
    let mut comparison = Comparison {
        arm: study.setup.arms[arm].name.clone(),
        baseline: study.setup.arms[baseline].name.clone(),
        ratio: None,
        interval: None,
        range: None,
        pairs: 0,
        finding: Finding::NotComparable,
    };
    let Some((ratio, pairs)) = ours.score().and(theirs.score()).and_then(|_| ratio(study, &theirs, &ours)) else {
        return comparison;
    };
    comparison.ratio = Some(ratio.value);
    if !study.is_simulated() {
        let (interval, finding) = (ratio.interval(study.error_rate()), ratio.finding(margin, study.error_rate()));
        return Comparison { interval, pairs, finding, ..comparison };
    }
    // The model may be at its best in one mode and at its worst in the other.
    let range = extent(study, arm)
        .zip(extent(study, baseline))
        .map(|(a, b)| Bounds { low: a.low / b.high, high: a.high / b.low });
    let typical = Bounds { low: ratio.value, high: ratio.value }.finding(margin);
    let finding = match range {
        Some(range) if range.finding(0.0) == typical || range.finding(margin) == typical => typical,
        _ => Finding::Inconclusive,
    };
    Comparison { range, finding, ..comparison }
}

/// The least and the most that a simulated arm scores in any case; `None` if one is infeasible.
fn extent(study: &Study, arm: usize) -> Option<Bounds> {
    let [low, high] = study.arm_extremes(arm)?;
    let scores = [low.score()?, study.arm(arm).score()?, high.score()?].map(float);
    Some(Bounds { low: scores.into_iter().reduce(f64::min)?, high: scores.into_iter().reduce(f64::max)? })
        .filter(|b| b.low > 0.0)
}
