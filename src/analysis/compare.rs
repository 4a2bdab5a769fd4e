//! One arm against another.

use super::sample::Cell;
use super::stats::{Pairs, Ratio};
use super::study::{Priced, Study};
use crate::results::{Bounds, Comparison, Finding, Objective};
use crate::util::decimal::float;

/// The simulator's assumption about the length of an answer.
const ANSWER_TOKENS: &str = "answer_tokens";

/// Two arms' scores, task by task; `None` unless both have done every task at a known cost.
fn pairs(baseline: &Priced, arm: &Priced) -> Option<Vec<Pairs>> {
    let task = |(first, second): (&Cell, &Cell)| {
        let mut rounds = Vec::new();
        for seen in &first.finished {
            if let Ok(at) = second.finished.binary_search_by_key(&seen.record.round, |other| other.record.round) {
                rounds.push([baseline.score_of(seen)?, arm.score_of(&second.finished[at])?].map(float));
            }
        }
        let means = [first.mean(|seen| baseline.score_of(seen))?, second.mean(|seen| arm.score_of(seen))?];
        Some(Pairs { weight: float(first.weight), means: means.map(float), rounds })
    };
    let is_whole = baseline.series.does_every_task() && arm.series.does_every_task();
    baseline.series.cells.iter().zip(&arm.series.cells).map(task).collect::<Option<_>>().filter(|_| is_whole)
}

/// The ratio of an arm to another, and how many pairs of trials it rests on.
pub(super) fn ratio(study: &Study, baseline: usize, arm: usize) -> Option<(Ratio, u32)> {
    let tasks = pairs(&study.arm(baseline), &study.arm(arm)).filter(|_| study.typical.whole_rounds > 0)?;
    Some((Ratio::paired(&tasks)?, tasks.iter().map(|task| task.rounds.len() as u32).sum()))
}

/// The whole rounds that a verdict needs, going by each task's share of the cost.
pub(super) fn rounds_for_verdict(study: &Study) -> u32 {
    let arms: Vec<Priced> = (0..study.setup.arms.len()).map(|arm| study.arm(arm)).collect();
    // No pair of arms needs more than the more lopsided of the two would need against itself.
    let needed = arms.iter().filter_map(|arm| Some(Pairs::rounds_for_verdict(&pairs(arm, arm)?)));
    needed.max().unwrap_or(0)
}

pub(super) fn compare(study: &Study, baseline: usize, arm: usize) -> Comparison {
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
    let Some((ratio, pairs)) = ratio(study, baseline, arm) else {
        return comparison;
    };
    comparison.ratio = Some(ratio.value);
    if !study.is_simulated() {
        let (interval, finding) = (ratio.interval(study.error_rate()), ratio.finding(margin, study.error_rate()));
        return Comparison { interval, pairs, finding, ..comparison };
    }
    let range = range(study, baseline, arm);
    let finding = range.map_or(Finding::Inconclusive, |range| range.finding(margin));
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
    let answer = study.setup.simulator.assumptions.iter().find(|row| row.name == ANSWER_TOKENS);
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
