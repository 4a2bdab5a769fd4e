//! Each arm across the values of a number.

use super::axis::Axis;
use super::shapes::{Caption, Drawing, Key, MOST_POINTS, Mark, Plot, thinned};
use crate::report::html::fragments::Palette;
use crate::report::layout::figures::{short, short_seconds, short_usd};
use crate::report::layout::text;
use crate::report::tables;
use crate::results::{Objective, Sweep};

/// Where a sweep's values lie.
fn sweep_axis(sweep: &Sweep) -> (Axis, Vec<f64>) {
    let numbers: Vec<f64> = sweep.values.iter().filter_map(serde_json::Value::as_f64).collect();
    let (least, most) = numbers.iter().fold((f64::MAX, 0.0_f64), |(least, most), &n| (least.min(n), most.max(n)));
    if least < 0.0 {
        return (Axis::counting(least.floor() as i64, most.ceil() as i64, short), numbers);
    }
    let values = numbers.iter().copied();
    let is_wide = least > 0.0 && most / least > 200.0;
    (if is_wide { Axis::powers(10.0, values, short) } else { Axis::from_zero(values, short) }, numbers)
}

pub fn chart(sweep: &Sweep, objective: Objective, palette: &Palette) -> Plot {
    let (x, places) = sweep_axis(sweep);
    let values = sweep.arms.iter().flat_map(|line| line.points.iter().flatten().copied());
    let y = match objective {
        Objective::Cost => Axis::from_zero(values, |usd| short_usd(usd * 1000.0)),
        Objective::Latency => Axis::from_zero(values, short_seconds),
    };
    let mut drawing = Drawing::grid(&y, Mark::level);
    for line in &sweep.arms {
        let mut points: Vec<(f64, Option<f64>)> = places.iter().copied().zip(line.points.iter().copied()).collect();
        points.sort_by(|a, b| a.0.total_cmp(&b.0));
        let place = |(at, value): (f64, Option<f64>)| Some((x.share(at), y.share(value?)));
        let points: Vec<_> = thinned(&points, MOST_POINTS).into_iter().map(place).collect();
        let stretches = points.split(Option::is_none).filter(|stretch| stretch.len() > 1);
        let class = palette.class(&line.arm);
        drawing = drawing
            .with(&format!("line {class}"), stretches.map(|run| Mark::Line(run.iter().flatten().copied().collect())))
            .with(&format!("dots solid {class}"), points.iter().flatten().copied().map(Mark::dot));
    }
    let reading = "The lowest line wins, and a crossing is a break-even. Only the dots were run. A line stops where \
                   its arm is infeasible or unpriced.";
    let title = format!("{} as {} changes", text::name(&sweep.scenario), text::name(&sweep.key));
    let mut caption = Caption::new(title, sweep.estimated, reading);
    caption.legend = sweep.arms.iter().map(|line| Key::line(palette, &line.arm)).collect();
    Plot { caption, drawing, x, y, x_unit: text::name(&sweep.key), y_unit: tables::sweep_unit(objective).into() }
}
