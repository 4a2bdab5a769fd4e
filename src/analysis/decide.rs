//! The verdict's rule, without its wording.

use super::compare::{compare, rounds_for_verdict};
use super::eligibility;
use super::study::Study;
use crate::results::{ArmResult, Comparison, Eligibility, Finding};
use crate::scenario::Mode;
use crate::util::decimal::float;

/// Past this share of calls with no recorded result, an arm has not done the recorded task.
const MOST_UNANSWERED: f64 = 0.1;

/// Arms are named by their index.
pub(super) enum Decision {
    Invalid(usize, Flaw),
    NoTrials,
    SingleArm,
    Unpriced,
    /// Every arm is infeasible, unfinished or never right.
    NoArmWorks,
    /// Every other arm is infeasible or unfinished.
    OnlyOneWorks(usize),
    /// An arm that is as good on price or time is right less often than `accurate`.
    LessAccurate {
        wrong: usize,
        accurate: usize,
        accurate_wins: bool,
    },
    Ranked(Ranking),
}

/// Why an arm's trials do not test what they were meant to.
#[derive(Clone, Copy)]
pub(super) enum Flaw {
    /// It called tools, but never from code.
    ModeUnused,
    TooManyUnanswered,
    EveryCallFailed,
}

pub(super) struct Ranking {
    pub leader: usize,
    /// The leader against each other arm that could win, nearest first.
    pub rivals: Vec<(usize, Comparison)>,
}

impl Decision {
    pub fn leader(&self) -> Option<usize> {
        match *self {
            Self::OnlyOneWorks(leader) | Self::LessAccurate { accurate: leader, .. } => Some(leader),
            Self::Ranked(Ranking { leader, .. }) => Some(leader),
            _ => None,
        }
    }
}

impl Ranking {
    pub fn rival(&self, finding: Finding) -> Option<&(usize, Comparison)> {
        self.rivals.iter().find(|(_, comparison)| comparison.finding == finding)
    }

    /// The arm that the leader is quoted against: the baseline, or else the runner-up.
    pub fn main_rival(&self) -> &(usize, Comparison) {
        self.rivals.iter().find(|(arm, _)| *arm == 0).unwrap_or(&self.rivals[0])
    }
}

pub(super) fn decide(study: &Study, arms: &[ArmResult]) -> Decision {
    for (index, arm) in arms.iter().enumerate() {
        if let Some(flaw) = flaw(arm, arms.len() > 1 && !study.is_simulated()) {
            return Decision::Invalid(index, flaw);
        }
    }
    let eligibility: Vec<Eligibility> = arms.iter().map(|arm| arm.eligibility).collect();
    if study.typical.whole_rounds == 0 {
        return Decision::NoTrials;
    }
    if arms.len() == 1 && study.arm(0).series.does_every_task() {
        return Decision::SingleArm;
    }
    if eligibility.contains(&Eligibility::Unpriced) {
        return Decision::Unpriced;
    }
    match eligibility::leader(study, &eligibility) {
        Some(leader) => rank(study, &eligibility, leader),
        None => Decision::NoArmWorks,
    }
}

fn flaw(arm: &ArmResult, is_compared_live: bool) -> Option<Flaw> {
    let totals = &arm.totals;
    let called = !(arm.per_task.tool_calls + arm.per_task.web_searches).is_zero();
    // `response_inclusion: excluded` bills searches from code without showing their blocks.
    let searched_unseen = totals.web_searches > totals.server_tool_calls;
    let needs_scripts = matches!(arm.mode, Mode::Programmatic | Mode::SelfHosted);
    let all_failed = !totals.tool_calls.is_zero() && totals.tool_errors >= totals.tool_calls;
    if float(totals.unanswered_calls) > MOST_UNANSWERED * float(totals.tool_calls) {
        Some(Flaw::TooManyUnanswered)
    } else if needs_scripts && called && arm.trials_calling_from_code == Some(0) && !searched_unseen {
        Some(Flaw::ModeUnused)
    } else if is_compared_live && all_failed && arm.passed.unwrap_or(0) == 0 {
        // A task that passes on an error, such as "no such order", expects it.
        Some(Flaw::EveryCallFailed)
    } else {
        None
    }
}

fn rank(study: &Study, eligibility: &[Eligibility], leader: usize) -> Decision {
    let score = |arm: usize| study.arm(arm).score().map(float);
    let mut others: Vec<(usize, f64)> =
        (0..eligibility.len()).filter(|arm| *arm != leader).filter_map(|arm| Some((arm, score(arm)?))).collect();
    others.sort_by(|a, b| a.1.total_cmp(&b.1));
    let (Some(&(cheapest_other, _)), Some(leader_score)) = (others.first(), score(leader)) else {
        return Decision::OnlyOneWorks(leader);
    };
    let needed_rounds = rounds_for_verdict(study);
    let leader_rate = study.arm(leader).series.successes();
    let mut rivals = Vec::new();
    for (other, other_score) in others {
        let comparison = compare(study, other, leader);
        // With too few rounds for a verdict, pass rates decide nothing either.
        let is_early = comparison.finding == Finding::TooFewRounds && study.typical.whole_rounds < needed_rounds;
        if eligibility[other] == Eligibility::LessAccurate && !is_early && comparison.finding != Finding::Lower {
            let rate = study.arm(other).series.successes();
            let is_clearly_worse = study.is_simulated() || leader_rate.least_lead_over(rate) > 0.0;
            let is_dearer_per_success = leader_score * rate.share() < other_score * leader_rate.share();
            if is_clearly_worse && is_dearer_per_success {
                continue;
            }
            if other_score < leader_score {
                return Decision::LessAccurate { wrong: other, accurate: leader, accurate_wins: false };
            }
        }
        rivals.push((other, comparison));
    }
    if rivals.is_empty() {
        return Decision::LessAccurate { wrong: cheapest_other, accurate: leader, accurate_wins: true };
    }
    Decision::Ranked(Ranking { leader, rivals })
}
