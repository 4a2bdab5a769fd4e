//! Each arm against its baseline, on a log axis.

use super::axis::Axis;
use super::shapes::{Caption, Drawing, Key, Mark, Strip, Strips};
use crate::report::html::fragments::Palette;
use crate::report::layout::figures::short;
use crate::report::layout::text;
use crate::report::words;
use crate::results::{Comparison, Objective, ScenarioResult};
use crate::util::words::change;

pub fn chart(scenarios: &[ScenarioResult], objective: Objective, palette: &Palette) -> Option<Strips> {
    let bounds = |comparison: &Comparison| comparison.interval.or(comparison.range);
    let all = || scenarios.iter().flat_map(|scenario| &scenario.comparisons);
    all().find(|comparison| comparison.ratio.is_some())?;
    let ends = all().filter_map(bounds).flat_map(|bounds| [bounds.low, bounds.high]);
    let values = all().filter_map(|comparison| comparison.ratio).chain(ends).chain([0.9, 1.1]);
    let label = |ratio: f64| match ratio {
        1.0 => "same".into(),
        10.0.. => format!("×{}", short(ratio)),
        _ => change(ratio),
    };
    let axis = Axis::powers(2.0, values.map(|ratio| ratio.clamp(1.0 / 256.0, 256.0)), label);

    let all_simulated = scenarios.iter().all(words::is_simulated);
    let strip = |scenario: &ScenarioResult, index: usize, comparison: &Comparison| {
        let (class, margin) = (palette.class(&comparison.arm), 1.0 + scenario.setup.margin.0);
        let whisker = bounds(comparison).map(|bounds| [bounds.low, bounds.high].map(|end| (axis.share(end), 0.5)));
        let simulated = if words::is_simulated(scenario) && !all_simulated { " (simulated)" } else { "" };
        let against =
            format!("{}, against {}{simulated}", text::name(&scenario.label), text::name(&comparison.baseline));
        Strip {
            heading: (index == 0 && scenarios.len() > 1).then(|| Key { class: String::new(), label: against }),
            label: text::name(&comparison.arm),
            drawing: Drawing::grid(&axis, Mark::upright)
                .with("band", [Mark::Block((axis.share(1.0 / margin), 0.0), (axis.share(margin), 1.0))])
                .with("rule", [Mark::upright(axis.share(1.0))])
                .with(&format!("whisker {class}"), whisker.map(|ends| Mark::Line(ends.into())))
                .with(&format!("estimate {class}"), comparison.ratio.map(|ratio| Mark::dot((axis.share(ratio), 0.5)))),
            value: vec![words::change(comparison), words::finding(scenario, comparison, objective)],
            class,
        }
    };
    let strips = scenarios.iter().flat_map(|scenario| {
        scenario.comparisons.iter().enumerate().map(move |(index, comparison)| strip(scenario, index, comparison))
    });
    let strips = strips.collect();
    let (noun, better) = if objective == Objective::Cost { ("Cost", "cheaper") } else { ("Time", "faster") };
    let baseline = if let [_] = scenarios { text::name(&all().next()?.baseline) } else { "the baseline".into() };
    let reading = format!(
        "Left of the upright line is {better} than {baseline}. A dot is the change, and its bar is how far off that \
         may be. The shaded band is too small a difference to count. {}",
        words::legend(scenarios)
    );
    let caption = Caption::new(format!("{noun} against {baseline}"), all_simulated, reading);
    Some(Strips { caption, strips, axis, unit: "change, on a log scale".into() })
}
