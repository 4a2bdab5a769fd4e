//! Each arm at each value of a sweep whose values have no order, such as models.

use super::axis::Axis;
use super::shapes::{Caption, Drawing, Key, Mark, Strip, Strips};
use crate::report::html::fragments::Palette;
use crate::report::layout::figures::{short_seconds, short_usd};
use crate::report::layout::table::{Cell, Tone};
use crate::report::layout::text;
use crate::report::tables;
use crate::results::{Objective, Results, Sweep};
use crate::util::words::plain;

pub fn chart(results: &Results, sweep: &Sweep, palette: &Palette) -> Strips {
    let values = sweep.arms.iter().flat_map(|line| line.points.iter().flatten().copied());
    let (axis, best) = match results.objective {
        Objective::Cost => (Axis::from_zero(values, |usd| short_usd(usd * 1000.0)), "cheapest"),
        Objective::Latency => (Axis::from_zero(values, short_seconds), "fastest"),
    };
    let mut strips = Vec::new();
    for (at, (value, point)) in sweep.values.iter().zip(tables::sweep_points(results, sweep)).enumerate() {
        let mut heading = Some(Key { class: String::new(), label: text::name(&plain(value)) });
        for line in &sweep.arms {
            let figure = line.points.get(at).copied().flatten();
            let bar = figure.map(|figure| Mark::bar(0.0, axis.share(figure)));
            let mut cells = vec![tables::sweep_cell(point, &line.arm, figure, results.objective).into()];
            if sweep.best.as_ref().is_some_and(|best| best.value == *value && best.arm == line.arm) {
                cells.push(Cell::from(best).toned(Tone::Good));
            }
            let drawing = Drawing::grid(&axis, Mark::upright).with(&palette.class(&line.arm), bar);
            strips.push(Strip { heading: heading.take(), drawing, value: cells, ..Strip::of_arm(palette, &line.arm) });
        }
    }
    let title = format!("{} with each {}", text::name(&sweep.scenario), text::name(&sweep.key));
    let caption =
        Caption::new(title, sweep.estimated, "A shorter bar is better. It says nothing of the answers' quality.");
    Strips { caption, strips, axis, unit: tables::sweep_unit(results.objective).into() }
}
