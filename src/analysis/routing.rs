//! Each task's own winner, where tasks disagree.

use rust_decimal::Decimal;

use super::eligibility::is_accurate;
use super::study::Study;
use super::wording::summaries;
use crate::cost::billing::{self, round_money};
use crate::results::{Rate, Route, Routing};
use crate::util::decimal::float;

pub(super) fn routing(study: &Study, leader: usize) -> Option<Routing> {
    let (setup, arms) = (study.setup, &study.arms);
    let score =
        |arm: usize, task: usize| arms[arm].series.cells[task].mean(|seen| arms[arm].figure_of(seen, study.objective));

    let (mut routes, mut total, mut weights) = (Vec::new(), Some(Decimal::ZERO), Decimal::ZERO);
    for (index, task) in setup.tasks.iter().enumerate() {
        let (cell, weight) = (|arm: usize| &arms[arm].series.cells[index], arms[0].series.cells[index].weight);
        let right = |arm: usize| Rate::of(cell(arm).successes()).share();
        let most_right = (0..arms.len()).map(right).fold(0.0, f64::max);
        let able = |arm: &usize| is_accurate(right(*arm), most_right, setup.margin.0);
        let scored = (0..arms.len()).filter(able).filter_map(|arm| Some((score(arm, index)?, arm)));
        // A task that no arm gets right stays with the leader, so that the total covers every task.
        let (best_score, best) = scored.min().or(score(leader, index).map(|score| (score, leader)))?;
        // A task leaves the overall winner only for a gain that is past the margin.
        let is_near = |arm: &usize| {
            score(*arm, index).is_some_and(|own| float(own) <= float(best_score) * (1.0 + setup.margin.0))
        };
        let winner = Some(leader).filter(able).filter(is_near).unwrap_or(best);
        let cost_usd = cell(winner).mean(|seen| arms[winner].cost_of(&seen.production)).map(round_money);
        total = billing::sum([total, cost_usd.map(|cost| cost * weight)]);
        weights += weight;
        routes.push(Route { task: task.id.clone(), winner: setup.arms[winner].name.clone(), cost_usd });
    }
    routes.iter().find(|route| route.winner != routes[0].winner)?;

    let cost_per_task_usd = total.map(|total| round_money(total / weights));
    let summary = summaries::routing(study, &routes, cost_per_task_usd, leader);
    Some(Routing { tasks: routes, cost_per_task_usd, summary })
}
