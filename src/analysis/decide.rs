//! The verdict's rule, without its wording.

use super::compare::{compare, rounds_for_verdict};
use super::draws::{self, FIRM_CHANCE};
use super::eligibility::eligible;
use super::study::Study;
use crate::results::{ArmResult, Eligibility, Finding, Outcome};
use crate::scenario::Mode;
use crate::util::decimal::float;

/// Past this share of calls with no recorded result, an arm has not done the recorded task.
const MOST_UNANSWERED: f64 = 0.1;

/// Arms are named by their index.
pub(super) enum Decision {
    Invalid(usize, Flaw),
    NoTrials,
    /// There are no trials because the fixtures are stale or missing.
    NotRecorded,
    SingleArm,
    Unpriced,
    /// Every arm is infeasible, unfinished or never right.
    NoArmWorks,
    /// Every other arm is infeasible or unfinished.
    /// One that was cut off might finish under another cap, and at any cost, so nothing `wins` against it.
    OnlyOneWorks {
        arm: usize,
        wins: bool,
    },
    /// An arm that is as good on price or time is right less often than `accurate`.
    LessAccurate {
        wrong: usize,
        accurate: usize,
        accurate_wins: bool,
    },
    TooFewRounds {
        leader: usize,
        rival: usize,
        needed: u32,
    },
    /// The leader cannot be told from `rival`, though it may be clearly ahead of the arm that is `beaten`.
    TooClose {
        leader: usize,
        rival: usize,
        beaten: Option<usize>,
    },
    Same {
        leader: usize,
        rival: usize,
    },
    /// Other arms may be `level` with the leader. In a simulation, one may be `in_doubt`, and the leader has a `chance`.
    Winner {
        leader: usize,
        rival: usize,
        level: Vec<usize>,
        in_doubt: Option<usize>,
        chance: Option<f64>,
    },
}

/// Why an arm's trials do not test what they were meant to.
#[derive(Clone, Copy)]
pub(super) enum Flaw {
    /// It called tools, but never from code.
    ModeUnused,
    TooManyUnanswered,
    EveryCallFailed,
}

impl Decision {
    /// The leader, and the arm that it is quoted against: the baseline, or else the runner-up.
    pub fn pair(&self) -> Option<(usize, usize)> {
        match *self {
            Self::TooFewRounds { leader, rival, .. }
            | Self::TooClose { leader, beaten: Some(rival), .. }
            | Self::TooClose { leader, rival, .. }
            | Self::Same { leader, rival }
            | Self::Winner { leader, rival, .. }
            | Self::LessAccurate { accurate: leader, wrong: rival, .. } => Some((leader, rival)),
            _ => None,
        }
    }

    pub fn leader(&self) -> Option<usize> {
        if let Self::OnlyOneWorks { arm, .. } = *self { Some(arm) } else { Some(self.pair()?.0) }
    }

    pub fn winner(&self) -> Option<usize> {
        let wins = matches!(
            self,
            Self::Winner { .. }
                | Self::OnlyOneWorks { wins: true, .. }
                | Self::LessAccurate { accurate_wins: true, .. }
        );
        self.leader().filter(|_| wins)
    }

    pub fn outcome(&self, study: &Study) -> Outcome {
        match self {
            Self::Invalid(..) => Outcome::Invalid,
            _ if study.setup.arms.len() == 1 => Outcome::SingleArm,
            Self::NoTrials | Self::NotRecorded | Self::TooFewRounds { .. } => Outcome::TooFewRounds,
            Self::Same { .. } => Outcome::Same,
            _ if self.winner().is_some() => Outcome::Winner,
            _ => Outcome::Inconclusive,
        }
    }

    /// The chance that a simulated leader really is the best.
    pub fn chance(&self, study: &Study, arms: &[ArmResult]) -> Option<f64> {
        match *self {
            Self::Winner { chance, .. } => chance,
            Self::TooClose { leader, .. } => draws::chance(study, arms, leader),
            Self::OnlyOneWorks { .. } if study.is_simulated() && self.is_firm(study) => Some(1.0),
            _ => None,
        }
    }

    pub fn is_firm(&self, study: &Study) -> bool {
        match *self {
            Self::Winner { chance: Some(chance), .. } => chance >= FIRM_CHANCE,
            Self::Same { .. } | Self::Winner { in_doubt: None, .. } => true,
            Self::LessAccurate { accurate_wins, .. } => accurate_wins && !study.is_simulated(),
            Self::OnlyOneWorks { arm, wins } => {
                let mut cases = study.extremes.iter().flatten().flat_map(|case| case.iter().enumerate());
                wins && cases.all(|(other, priced)| priced.series.does_every_task() == (other == arm))
            }
            _ => false,
        }
    }
}

pub(super) fn decide(study: &Study, arms: &[ArmResult]) -> Decision {
    for (index, arm) in arms.iter().enumerate() {
        if let Some(flaw) = flaw(arm, arms.len() > 1 && !study.is_simulated()) {
            return Decision::Invalid(index, flaw);
        }
    }
    if study.whole_rounds == 0 {
        let is_stale = study.setup.stale.iter().any(|stale| !stale.tolerated);
        return if is_stale { Decision::NotRecorded } else { Decision::NoTrials };
    }
    if arms.len() == 1 && study.arms[0].series.does_every_task() {
        return Decision::SingleArm;
    }
    if arms.iter().any(|arm| arm.eligibility == Eligibility::Unpriced) {
        return Decision::Unpriced;
    }
    match eligible(arms).min_by_key(|arm| study.arms[*arm].score) {
        Some(leader) => rank(study, arms, leader),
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

fn rank(study: &Study, arms: &[ArmResult], leader: usize) -> Decision {
    let score = |arm: usize| study.arms[arm].score.map(float);
    let mut others: Vec<(usize, f64)> =
        (0..arms.len()).filter(|arm| *arm != leader).filter_map(|arm| Some((arm, score(arm)?))).collect();
    others.sort_by(|a, b| a.1.total_cmp(&b.1));
    let (Some(&(cheapest_other, _)), Some(leader_score)) = (others.first(), score(leader)) else {
        return Decision::OnlyOneWorks {
            arm: leader,
            wins: arms.iter().all(|arm| arm.eligibility != Eligibility::Unfinished),
        };
    };
    let needed_rounds = rounds_for_verdict(study);
    let leader_rate = study.arms[leader].series.successes();
    let mut rivals = Vec::new();
    for (other, other_score) in others {
        let comparison = compare(study, other, leader);
        // With too few rounds for a verdict, pass rates decide nothing either.
        let is_early = comparison.finding == Finding::TooFewRounds && study.whole_rounds < needed_rounds;
        if arms[other].eligibility == Eligibility::LessAccurate && !is_early && comparison.finding != Finding::Lower {
            let rate = study.arms[other].series.successes();
            let is_clearly_worse = study.is_simulated() || leader_rate.least_lead_over(rate) > 0.0;
            let is_dearer_per_success = leader_score * rate.share() < other_score * leader_rate.share();
            if is_clearly_worse && is_dearer_per_success {
                continue;
            }
            if other_score < leader_score {
                return Decision::LessAccurate { wrong: other, accurate: leader, accurate_wins: false };
            }
        }
        rivals.push((other, comparison.finding));
    }
    let Some(&(rival, finding)) = rivals.iter().find(|(arm, _)| *arm == 0).or(rivals.first()) else {
        return Decision::LessAccurate { wrong: cheapest_other, accurate: leader, accurate_wins: true };
    };
    let with = |wanted: Finding| rivals.iter().filter(move |(_, finding)| *finding == wanted).map(|(arm, _)| *arm);
    let in_doubt = with(Finding::Inconclusive).next();
    // A simulation names its likely winner, so long as the typical case clears the margin.
    let is_likely = study.is_simulated() && Some(leader_score * (1.0 + study.setup.margin.0)) < score(rival);
    if with(Finding::TooFewRounds).chain(with(Finding::NotComparable)).next().is_some() {
        Decision::TooFewRounds { leader, rival, needed: needed_rounds.max(study.whole_rounds + 1) }
    } else if let Some(close) = in_doubt.filter(|_| !is_likely) {
        Decision::TooClose { leader, rival: close, beaten: (finding == Finding::Lower).then_some(rival) }
    } else if finding == Finding::Same {
        Decision::Same { leader, rival }
    } else {
        Decision::Winner {
            leader,
            rival,
            level: with(Finding::Same).collect(),
            in_doubt,
            chance: draws::chance(study, arms, leader),
        }
    }
}
