//! The monthly bill against volume.

use super::axis::Axis;
use super::shapes::{Caption, Drawing, Key, Mark, Plot};
use crate::report::html::fragments::Palette;
use crate::report::layout::figures::{number, short, short_usd};
use crate::report::layout::text;
use crate::report::words;
use crate::results::ScenarioResult;

pub fn chart(scenario: &ScenarioResult, palette: &Palette) -> Option<Plot> {
    let curve = scenario.by_volume.as_ref()?;
    let last = *curve.tasks_per_month.last().filter(|last| **last > 0)? as f64;
    let x = Axis::counting(0, last as i64, short);
    let y = Axis::from_zero(curve.arms.iter().flat_map(|line| line.cost_usd.iter().copied()), short_usd);
    let upright =
        |tasks: Option<u64>| tasks.filter(|&tasks| tasks as f64 <= last).map(|at| Mark::upright(x.share(at as f64)));
    let planned = scenario.forecast.first().map(|month| month.tasks_per_month);
    let mut drawing = Drawing::grid(&y, Mark::level).with("rule", upright(planned));
    for line in &curve.arms {
        let points = curve.tasks_per_month.iter().zip(&line.cost_usd);
        let points = points.map(|(&tasks, &usd)| (x.share(tasks as f64), y.share(usd))).collect();
        let class = palette.class(&line.arm);
        drawing = drawing.with(&format!("dotted {class}"), upright(line.free_hours_end_at));
        drawing = drawing.with(&format!("line {class}"), [Mark::Line(points)]);
    }
    let mut caption = Caption::new(
        "The monthly bill against volume",
        words::is_simulated(scenario),
        format!("At any volume, the lowest line is the cheapest arm. {}", text::sentence(&curve.summary)),
    );
    caption.legend = curve.arms.iter().map(|line| Key::line(palette, &line.arm)).collect();
    if let Some(tasks) = planned {
        caption.legend.push(Key { class: "rule".into(), label: format!("your volume, {}", number(tasks as f64)) });
    }
    if curve.arms.iter().any(|line| upright(line.free_hours_end_at).is_some()) {
        caption.legend.push(Key { class: "dotted".into(), label: "free container hours end".into() });
    }
    Some(Plot { caption, drawing, x, y, x_unit: "tasks a month".into(), y_unit: "bill a month".into() })
}
