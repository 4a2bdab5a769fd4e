//! One arm against another.

use super::stats::Ratio;
use super::study::{Priced, Study};
use crate::results::{Bounds, Comparison, Finding, Objective};
use crate::util::decimal::float;

/// The simulator's assumption about the length of an answer.
const ANSWER_TOKENS: &str = "answer_tokens";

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
    let range = range(study, baseline, arm);
    let typical = Bounds { low: ratio.value, high: ratio.value }.finding(margin);
    let finding = match range {
        Some(range) if range.finding(0.0) == typical || range.finding(margin) == typical => typical,
        _ => Finding::Inconclusive,
    };
    Comparison { range, finding, ..comparison }
}

/// The model may be at its best in one arm and at its worst in the other. Only the answer is alike in both,
/// since its length belongs to the task.
fn range(study: &Study, baseline: usize, arm: usize) -> Option<Bounds> {
    if study.setup.arms[arm].mode == study.setup.arms[baseline].mode {
        // One mode rests on the same assumptions in both arms.
        let (ours, theirs) = (scores(study, arm)?, scores(study, baseline)?);
        return Bounds::around(ours.into_iter().zip(theirs).map(|(a, b)| a / b));
    }
    let answer = study.setup.assumptions.iter().find(|row| row.name == ANSWER_TOKENS);
    let lengths = answer.map_or([0.0; 3], |row| [row.low, row.typical, row.high]);
    let at = |length: f64| {
        let shifts = lengths.map(|assumed| length - assumed);
        let (ours, theirs) = (extent(study, arm, shifts)?, extent(study, baseline, shifts)?);
        Some(Bounds { low: ours.low / theirs.high, high: ours.high / theirs.low })
    };
    let (short, long) = (at(lengths[0])?, at(lengths[2])?);
    Some(Bounds { low: short.low.min(long.low), high: short.high.max(long.high) })
}

/// The least and the most that a simulated arm scores, with so many tokens added to each answer of its
/// low, typical and high case; `None` if one of them is infeasible.
fn extent(study: &Study, arm: usize, added_tokens: [f64; 3]) -> Option<Bounds> {
    let token_usd = match study.objective {
        Objective::Cost => float(study.book.model(&study.setup.arms[arm].model)?.output?) / 1e6,
        Objective::Latency => 0.0,
    };
    let each = token_usd * float(study.arm(arm).turns());
    let shifted = scores(study, arm)?.into_iter().zip(added_tokens).map(|(score, tokens)| score + tokens * each);
    Bounds::around(shifted).filter(|bounds| bounds.low > 0.0)
}

fn scores(study: &Study, arm: usize) -> Option<[f64; 3]> {
    let [low, high] = study.arm_extremes(arm)?;
    Some([low.score()?, study.arm(arm).score()?, high.score()?].map(float))
}
