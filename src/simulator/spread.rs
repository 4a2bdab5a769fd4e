//! How far an arm's cost and time spread over the draws.

use rust_decimal::Decimal;

use super::assumptions::Draw;
use super::engine::estimate::Totals;
use crate::cost::billing;
use crate::cost::catalog::PriceBook;
use crate::cost::meter::RequestUse;
use crate::record::Draws;
use crate::scenario::Cache;
use crate::util::decimal::float;

/// The percentiles that a range runs between.
const ENDS: [f64; 2] = [0.1, 0.9];

/// One arm's tasks under every draw.
pub struct Spread {
    /// For each task; `None` if the model is unpriced.
    pub by_task: Vec<Option<Draws>>,
    /// Draws under which the arm's mean cost and mean time are at their 10th percentile, and at their 90th.
    pub ends: [Draw; 2],
}

/// The means of an arm's tasks under one draw.
#[derive(Clone, Copy, Default)]
struct Mean {
    cost: f64,
    seconds: f64,
    tool_seconds: f64,
}

impl Spread {
    /// Each task has a weight, and `totals` costs one by its index.
    pub fn of(weights: &[f64], totals: &dyn Fn(usize, &Draw) -> Totals, typical: &Draw, draws: &[Draw]) -> Self {
        let mut means = vec![Mean::default(); draws.len()];
        let mut by_task = Vec::new();
        for (task, weight) in weights.iter().enumerate() {
            let drawn: Vec<Totals> = draws.iter().map(|draw| totals(task, draw)).collect();
            for (mean, totals) in means.iter_mut().zip(&drawn) {
                // Without a price, time is the best sign of how much a draw uses.
                mean.cost += weight * totals.warm_usd.unwrap_or(totals.seconds);
                mean.seconds += weight * totals.seconds;
                mean.tool_seconds += weight * totals.tool_seconds;
            }
            by_task.push(multiples(&drawn, &totals(task, typical)));
        }
        let at = |share: f64, figure: fn(&Mean) -> f64| {
            let mut order: Vec<usize> = (0..means.len()).collect();
            order.sort_by(|a, b| figure(&means[*a]).total_cmp(&figure(&means[*b])));
            order[((order.len() - 1) as f64 * share).round() as usize]
        };
        let ends = ENDS.map(|share| {
            let (index, wanted) = (at(share, |mean| mean.cost), means[at(share, |mean| mean.seconds)].seconds);
            let Mean { seconds, tool_seconds, .. } = means[index];
            let stretch = ((wanted - tool_seconds) / (seconds - tool_seconds).max(1e-6)).clamp(0.1, 10.0);
            Draw { time_error: draws[index].time_error * stretch, ..draws[index] }
        });
        Self { by_task, ends }
    }
}

/// The draws of the mean task. Each task comes with its typical requests and its weight.
pub fn mean_draws(book: &PriceBook, tasks: &[(&Draws, &[RequestUse], f64)]) -> Option<Draws> {
    let mut parts = Vec::new();
    for (draws, requests, weight) in tasks {
        let (counts, cold) = (billing::price(book, requests), billing::cold_cache_cost(book, requests, Cache::Warm));
        parts.push((
            *draws,
            [counts.token_cost_usd?, cold?, counts.latency_ms?, Decimal::ONE].map(|part| float(part) * weight),
        ));
    }
    Draws::mean(&parts)
}

/// One task's totals under each draw, as multiples of its typical ones; `None` if the model is unpriced.
fn multiples(totals: &[Totals], typical: &Totals) -> Option<Draws> {
    let of = |figure: fn(&Totals) -> Option<f64>| {
        let typical = figure(typical)?;
        totals
            .iter()
            .map(|drawn| Some(if typical > 0.0 { figure(drawn)? / typical } else { 1.0 }))
            .collect::<Option<_>>()
    };
    let containers = |totals: &Totals| f64::from(totals.container_minutes > 0.0);
    let more = totals.iter().map(|drawn| containers(drawn) - containers(typical)).collect();
    Some(Draws::new([of(|drawn| drawn.warm_usd)?, of(|drawn| drawn.cold_usd)?, of(|drawn| Some(drawn.seconds))?, more]))
}
