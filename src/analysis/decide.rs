//! The verdict's rule, without its wording.

use super::compare::compare;
use super::stats::{FEWEST_PAIRS, least_rate_gap};
use super::study::{Study, rate};
use crate::results::{ArmResult, Comparison, Finding};
use crate::scenario::Mode;
use crate::util::decimal::float;

/// Past this share of calls with no recorded result, an arm has not done the recorded task.
const MOST_UNANSWERED: f64 = 0.1;

/// Arms are named by their index.
pub(super) enum Decision {
    /// It called tools, but never from code.
    ModeUnused(usize),
    TooManyUnanswered(usize),
    SingleArm,
    NoTrials,
    Unpriced,
    /// No arm can do the tasks, or none ever succeeded.
    NoArmWorks,
    /// Every other arm is infeasible.
    OnlyFeasible(usize),
    /// An arm that is as good on price or time is right less often than `accurate`.
    LessAccurate {
        wrong: usize,
        accurate: usize,
        accurate_wins: bool,
    },
    Ranked(Ranking),
}

pub(super) struct Ranking {
    pub best: usize,
    /// The best against each other arm that could win, nearest first.
    pub rivals: Vec<(usize, Comparison)>,
}

impl Ranking {
    pub fn rival(&self, finding: Finding) -> Option<&(usize, Comparison)> {
        self.rivals.iter().find(|(_, comparison)| comparison.finding == finding)
    }

    /// The arm that the best is quoted against: the baseline, or else the runner-up.
    pub fn foil(&self) -> &(usize, Comparison) {
        self.rivals.iter().find(|(arm, _)| *arm == 0).unwrap_or(&self.rivals[0])
    }
}

pub(super) fn decide(study: &Study, arms: &[ArmResult]) -> Decision {
    let never_from_code = |arm: &ArmResult| {
        let called = float(arm.per_task.tool_calls + arm.per_task.web_searches) > 0.0;
        matches!(arm.mode, Mode::Programmatic | Mode::SelfHosted)
            && called
            && arm.trials_calling_from_code == Some(0)
            && !searched_unseen(arm)
    };
    let unanswered =
        |arm: &ArmResult| float(arm.totals.unanswered_calls) > MOST_UNANSWERED * float(arm.totals.tool_calls);
    if let Some(arm) = arms.iter().position(never_from_code) {
        return Decision::ModeUnused(arm);
    }
    if let Some(arm) = arms.iter().position(unanswered) {
        return Decision::TooManyUnanswered(arm);
    }
    if !study.typical.is_paired {
        return Decision::NoTrials;
    }
    if arms.len() == 1 {
        return Decision::SingleArm;
    }
    let feasible = (0..arms.len()).filter(|arm| arms[*arm].infeasible.is_none());
    let Some(mut scored) = feasible.map(|arm| Some((study.arm(arm).score()?, arm))).collect::<Option<Vec<_>>>() else {
        return Decision::Unpriced;
    };
    scored.sort();
    let successes: Vec<(u32, u32)> = (0..arms.len()).map(|arm| study.arm(arm).successes()).collect();
    let best_rate = scored.iter().map(|(_, arm)| rate(successes[*arm])).fold(0.0, f64::max);
    // With too few pairs for a verdict, pass rates decide nothing either.
    let pairs = study.arm(0).series.units(|seen| Some(seen.counts.requests)).map_or(0, |units| units.len());
    let is_early = !study.is_simulated() && pairs < FEWEST_PAIRS as usize;
    let is_accurate = |arm: usize| is_early || rate(successes[arm]) >= best_rate - study.setup.margin.0 - 1e-9;
    let Some(&(score, best)) = scored.iter().find(|(_, arm)| is_accurate(*arm)).filter(|_| best_rate > 0.0) else {
        return Decision::NoArmWorks;
    };
    // An arm that is clearly wrong more often, and no cheaper for each right answer, is out of the race.
    let is_beaten = |&(other_score, other): &(_, usize)| {
        let is_clear =
            !is_accurate(other) && (study.is_simulated() || least_rate_gap(successes[best], successes[other]) > 0.0);
        is_clear && float(score) * rate(successes[other]) < float(other_score) * rate(successes[best])
    };
    let (cheaper, dearer) = scored.split_at(scored.iter().position(|(_, arm)| *arm == best).unwrap_or(0));
    if let Some((_, wrong)) = cheaper.iter().find(|arm| !is_beaten(arm)) {
        return Decision::LessAccurate { wrong: *wrong, accurate: best, accurate_wins: false };
    }
    let rival = |scored: &(_, usize)| {
        Some((scored.1, compare(study, scored.1, best)))
            .filter(|(_, versus)| versus.finding == Finding::Lower || !is_beaten(scored))
    };
    let rivals: Vec<_> = dearer[1..].iter().filter_map(rival).collect();
    match (cheaper.first().or(dearer.get(1)), rivals.is_empty()) {
        (Some((_, wrong)), true) => Decision::LessAccurate { wrong: *wrong, accurate: best, accurate_wins: true },
        (None, true) => Decision::OnlyFeasible(best),
        (_, false) => Decision::Ranked(Ranking { best, rivals }),
    }
}

/// `response_inclusion: excluded` bills searches from code without showing their blocks.
fn searched_unseen(arm: &ArmResult) -> bool {
    arm.totals.web_searches > arm.totals.server_tool_calls
}
