//! A dot for each trial's cost, or its time.

use super::axis::Axis;
use super::examples::ArmTrials;
use super::shapes::{Caption, Drawing, MOST_POINTS, Mark, Strip, Strips, thinned};
use crate::record::Case;
use crate::report::html::fragments::Palette;
use crate::report::layout::figures::{counted, short_seconds, short_usd};
use crate::report::layout::table::Cell;
use crate::report::words;
use crate::results::{Objective, ScenarioResult, TrialResult};
use crate::util::decimal::float;

pub fn chart(scenario: &ScenarioResult, arms: &[ArmTrials], objective: Objective, palette: &Palette) -> Option<Strips> {
    let of = |counts: &crate::cost::billing::Counts| match objective {
        Objective::Cost => counts.cost_usd.map(|usd| float(usd) * 1000.0),
        Objective::Latency => counts.latency_ms.map(float),
    };
    let mut values = arms.iter().flat_map(|arm| &arm.trials).filter_map(|trial| of(&trial.counts)).peekable();
    values.peek()?;
    let axis = Axis::from_zero(values, if objective == Objective::Cost { short_usd } else { short_seconds });
    let strip = |arm: &ArmTrials| {
        let mut all: Vec<_> = arm.trials.iter().filter_map(|trial| Some((of(&trial.counts)?, &trial.record))).collect();
        all.sort_by(|a, b| a.0.total_cmp(&b.0));
        let shown = thinned(&all, MOST_POINTS);
        // Steps of the golden ratio spread neighbours apart without a random number.
        let height = |index: usize| 0.2 + 0.6 * (0.5 + index as f64 * 0.618_034).fract();
        let marks = |typical: bool, failed: bool| {
            let chosen = shown.iter().enumerate().filter(|(_, (_, record))| {
                (record.case == Case::Typical) == typical && record.status.is_success() != failed
            });
            chosen.map(|(index, (value, _))| Mark::dot((axis.share(*value), height(index)))).collect::<Vec<_>>()
        };
        let class = palette.class(&arm.arm.name);
        let drawing = Drawing::grid(&axis, Mark::upright)
            .with("rule", of(&arm.arm.per_task).map(|mean| Mark::upright(axis.share(mean))))
            .with(&format!("dots pale {class}"), marks(false, false).into_iter().chain(marks(false, true)))
            .with(&format!("dots {class}"), marks(true, false))
            .with("dots failed", marks(true, true));
        let thinning = (shown.len() < all.len()).then(|| format!("{} drawn", shown.len()));
        let value = vec![Cell::from(counted(arm.arm.trials as usize, "trial")).beside(thinning)];
        Strip { drawing, value, ..Strip::of_arm(palette, &arm.arm.name) }
    };
    let any = |test: fn(&TrialResult) -> bool| arms.iter().flat_map(|arm| &arm.trials).any(|trial| test(trial));
    let remarks = [
        (true, "Each dot is one trial, and the upright line is the mean. Height means nothing."),
        (any(|trial| trial.record.case != Case::Typical), "Pale dots are the simulator's low and high cases."),
        (any(|trial| !trial.record.status.is_success()), "A square is a wrong answer; its cost still counts."),
        (
            arms.iter().any(|arm| arm.trials.len() > MOST_POINTS),
            "Where there are too many to draw, the dots are evenly spaced by rank, with both extremes kept.",
        ),
    ];
    let reading: Vec<&str> = remarks.into_iter().filter_map(|(applies, text)| applies.then_some(text)).collect();
    let unit = if objective == Objective::Cost { "cost of 1,000 such tasks, at list price" } else { "time per task" };
    let caption = Caption::new("Trial by trial", words::is_simulated(scenario), reading.join(" "));
    Some(Strips { caption, strips: arms.iter().map(strip).collect(), axis, unit: unit.into() })
}
