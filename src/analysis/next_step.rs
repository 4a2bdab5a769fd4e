//! What would settle or repair a verdict, and the price and command of a live run.

use rust_decimal::{Decimal, dec};

use super::compare::{ratio, rounds_for_verdict};
use super::decide::{Decision, Flaw};
use super::study::Study;
use crate::cost::billing;
use crate::results::Action;

/// What a live run may spend unless it is told otherwise.
pub const DEFAULT_BUDGET: Decimal = dec!(5);

/// A budget, in whole dollars, that leaves room for an estimate to be off and for the last request's reservation.
pub fn budget_for(estimate: Decimal) -> Decimal {
    (estimate * dec!(1.3) + dec!(0.5)).ceil().normalize()
}

pub(super) fn of(study: &Study, decision: &Decision) -> Option<Action> {
    let paid_rounds = if study.is_simulated() { 0 } else { study.whole_rounds };
    let run = |rounds: u32| {
        let cells = study.arms.iter().flat_map(|arm| &arm.series.cells).filter(|cell| !cell.finished.is_empty());
        let one_round = billing::sum(cells.map(|cell| cell.mean(|seen| seen.counts.cost_usd)));
        Action::RunLive { rounds, cost_usd: one_round.map(|cost| cost * Decimal::from(rounds - paid_rounds)) }
    };
    Some(match *decision {
        Decision::Invalid(_, Flaw::ModeUnused) => Action::CheckCallers,
        Decision::Invalid(_, Flaw::TooManyUnanswered) => Action::AddResults,
        Decision::Invalid(_, Flaw::EveryCallFailed) => Action::MendTool,
        Decision::NotRecorded => Action::Record { fresh: false },
        Decision::TooFewRounds { needed, .. } => run(needed),
        Decision::LessAccurate { wrong, accurate_wins: false, .. } => {
            Action::ReadFailures { arm: study.setup.arms[wrong].name.clone() }
        }
        Decision::TooClose { leader, rival, .. } if !study.is_simulated() => {
            let (ratio, _) = ratio(study, rival, leader)?;
            let rounds = ratio.rounds_to_decide(paid_rounds, study.setup.margin.0, study.error_rate());
            rounds.map_or(Action::ChooseOnOtherGrounds, run)
        }
        Decision::TooClose { .. } => run(rounds_for_verdict(study)),
        _ if decision.winner().is_some() && !decision.is_firm(study) => {
            run(rounds_for_verdict(study).max(paid_rounds + 1))
        }
        _ => return None,
    })
}
