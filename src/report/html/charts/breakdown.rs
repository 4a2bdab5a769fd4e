//! Where each arm's money goes.

use super::axis::Axis;
use super::shapes::{Caption, Drawing, Key, Mark, Strip, Strips};
use crate::report::html::fragments::Palette;
use crate::report::layout::figures;
use crate::report::layout::figures::{short_usd, thousand};
use crate::report::words;
use crate::results::{ArmResult, Breakdown, ScenarioResult};
use crate::util::decimal::float;
use rust_decimal::Decimal;

pub const COMPONENTS: [&str; 5] = ["prompt and definitions", "results read again", "output", "containers", "fees"];

/// The parts of 1,000 tasks' cost, in the order of [`COMPONENTS`].
pub fn components(breakdown: Breakdown) -> [Decimal; 5] {
    let Breakdown { prompt_usd, results_usd, output_usd, container_usd, fee_usd } = breakdown;
    [prompt_usd, results_usd, output_usd, container_usd, fee_usd].map(thousand)
}

/// Whether any arm spends anything on a component.
pub fn spends_on(scenario: &ScenarioResult, component: usize) -> bool {
    scenario.arms.iter().filter_map(|arm| arm.breakdown).any(|parts| !components(parts)[component].is_zero())
}

pub fn chart(scenario: &ScenarioResult, palette: &Palette) -> Option<Strips> {
    scenario.arms.iter().find(|arm| arm.breakdown.is_some())?;
    let parts = |arm: &ArmResult| components(arm.breakdown.unwrap_or_default()).map(float);
    let axis = Axis::from_zero(scenario.arms.iter().map(|arm| parts(arm).iter().sum()), short_usd);
    let strip = |arm: &ArmResult| {
        let (mut drawing, mut spent) = (Drawing::grid(&axis, Mark::upright), 0.0);
        for (index, part) in parts(arm).into_iter().enumerate().filter(|(_, part)| *part > 0.0) {
            drawing = drawing.with(&format!("part{index}"), [Mark::bar(axis.share(spent), axis.share(spent + part))]);
            spent += part;
        }
        let value = vec![figures::usd_per_thousand(arm.cost_per_task_usd).into()];
        Strip { drawing, value, ..Strip::of_arm(palette, &arm.name) }
    };
    let reading = "A longer bar costs more. The prompt and the tool definitions are paid for on every pass, and a \
                   tool result on every pass after it arrives.";
    let mut caption = Caption::new("Where the money goes", words::is_simulated(scenario), reading);
    let used = COMPONENTS.into_iter().enumerate().filter(|(index, _)| spends_on(scenario, *index));
    caption.legend = used.map(|(index, label)| Key { class: format!("part{index}"), label: label.into() }).collect();
    let strips = scenario.arms.iter().map(strip).collect();
    Some(Strips { caption, strips, axis, unit: format!("per 1,000 tasks, {}", words::basis(scenario)) })
}
