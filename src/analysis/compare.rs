//! One arm against another.

use super::draws;
use super::sample::Cell;
use super::stats::{self, Pairs, Ratio};
use super::study::{Priced, Study};
use crate::results::{Bounds, Comparison, Finding, Objective};
use crate::util::decimal::float;

/// Two arms' scores, task by task; `None` unless both have done every task at a known cost.
pub(super) fn pairs(baseline: &Priced, arm: &Priced, figure: Objective) -> Option<Vec<Pairs>> {
    let task = |(first, second): (&Cell, &Cell)| {
        let mut rounds = Vec::new();
        for seen in &first.finished {
            if let Ok(at) = second.finished.binary_search_by_key(&seen.record.round, |other| other.record.round) {
                rounds
                    .push([baseline.figure_of(seen, figure)?, arm.figure_of(&second.finished[at], figure)?].map(float));
            }
        }
        let means =
            [first.mean(|seen| baseline.figure_of(seen, figure))?, second.mean(|seen| arm.figure_of(seen, figure))?];
        Some(Pairs { weight: float(first.weight), means: means.map(float), rounds })
    };
    let is_whole = baseline.series.does_every_task() && arm.series.does_every_task();
    baseline.series.cells.iter().zip(&arm.series.cells).map(task).collect::<Option<_>>().filter(|_| is_whole)
}

/// The ratio of an arm to another, and how many pairs of trials it rests on.
pub(super) fn ratio(study: &Study, baseline: usize, arm: usize) -> Option<(Ratio, u32)> {
    let tasks = pairs(&study.arms[baseline], &study.arms[arm], study.objective).filter(|_| study.whole_rounds > 0)?;
    Some((Ratio::paired(&tasks)?, tasks.iter().map(|task| task.rounds.len() as u32).sum()))
}

/// The whole rounds that a verdict needs, going by each task's share of the cost.
pub(super) fn rounds_for_verdict(study: &Study) -> u32 {
    // No pair of arms needs more than the more lopsided of the two would need against itself.
    let needed = study.arms.iter().filter_map(|arm| {
        let parts: Vec<f64> =
            pairs(arm, arm, study.objective)?.iter().map(|task| task.weight * task.means[0]).collect();
        Some(stats::rounds_for_verdict(&parts))
    });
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
    let range = draws::range(study, [baseline, arm], study.objective, |baseline, arm| arm / baseline);
    let range = range.map(|range| Bounds { low: range.low.min(ratio.value), high: range.high.max(ratio.value) });
    let finding = range.map_or(Finding::Inconclusive, |range| range.finding(margin));
    Comparison { range, finding, ..comparison }
}
