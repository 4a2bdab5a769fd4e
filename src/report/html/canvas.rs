//! The two shapes of chart: labelled strips over one axis, and lines between two axes.
//!
//! plotters draws the marks, which stretch to any width. All words are HTML beside them, so they wrap and keep
//! their size on a phone. A mark takes its colour from its class, so one drawing serves light and dark.

use askama::Template;
use plotters::coord::cartesian::Cartesian2d;
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::{BLACK, Color, IntoDrawingArea, PathElement, Rectangle, SVGBackend};

use crate::report::table::Cell;

/// The drawing's width and height, in its own units.
const SIZE: i32 = 1000;
/// More labels than this many steps apart would touch on a phone.
const MOST_STEPS: f64 = 4.0;

/// A place in a chart, as shares of its width from the left and of its height from the bottom.
pub type Point = (f64, f64);

pub enum Mark {
    Line(Vec<Point>),
    Block(Point, Point),
}

impl Mark {
    /// A line of no length, whose round ends stay round when the chart is stretched.
    pub fn dot(at: Point) -> Self {
        Self::Line(vec![at, at])
    }

    pub fn upright(x: f64) -> Self {
        Self::Line(vec![(x, 0.0), (x, 1.0)])
    }

    pub fn level(y: f64) -> Self {
        Self::Line(vec![(0.0, y), (1.0, y)])
    }

    pub fn bar(from: f64, to: f64) -> Self {
        Self::Block((from, 0.15), (to, 0.85))
    }
}

/// SVG groups, later ones on top.
#[derive(Default)]
pub struct Drawing(String);

impl Drawing {
    /// Adds marks that the style sheet paints by `class`.
    pub fn with(mut self, class: &str, marks: impl IntoIterator<Item = Mark>) -> Self {
        let mut svg = String::new();
        {
            let unit = Cartesian2d::<RangedCoordf64, RangedCoordf64>::new(0.0..1.0, 1.0..0.0, (0..SIZE, 0..SIZE));
            let backend = SVGBackend::with_string(&mut svg, (SIZE as u32 + 1, SIZE as u32 + 1));
            let area = backend.into_drawing_area().apply_coord_spec(unit);
            for mark in marks {
                let drawn = match mark {
                    Mark::Line(points) => area.draw(&PathElement::new(points, BLACK)),
                    Mark::Block(from, to) => area.draw(&Rectangle::new([from, to], BLACK.filled())),
                };
                drawn.expect("drawing into a string cannot fail");
            }
        }
        let shapes = svg.split_once('>').and_then(|(_, rest)| rest.rsplit_once("</svg>"));
        if let Some((shapes, _)) = shapes.filter(|(shapes, _)| !shapes.trim().is_empty()) {
            self.0.extend(["<g class=\"", class, "\">", shapes, "</g>"]);
        }
        self
    }

    pub fn svg(&self) -> String {
        format!("<svg viewBox=\"0 0 {SIZE} {SIZE}\" preserveAspectRatio=\"none\" aria-hidden=\"true\">{}</svg>", self.0)
    }
}

pub struct Tick {
    pub share: f64,
    pub label: String,
}

impl Tick {
    pub fn percent(&self) -> String {
        format!("{:.1}%", self.share * 100.0)
    }
}

/// Maps values to shares of a chart's width or height.
pub struct Axis {
    low: f64,
    high: f64,
    logarithmic: bool,
    pub ticks: Vec<Tick>,
}

impl Axis {
    /// An axis with ticks at these values, which runs between `ends`.
    pub fn new(
        ends: [f64; 2],
        logarithmic: bool,
        ticks: impl Iterator<Item = f64>,
        label: impl Fn(f64) -> String,
    ) -> Self {
        let mut axis = Self { low: ends[0], high: ends[1], logarithmic, ticks: Vec::new() };
        axis.ticks = ticks.map(|value| Tick { share: axis.share(value), label: label(value) }).collect();
        axis
    }

    /// From zero to a round number at or above every value.
    pub fn from_zero(values: impl Iterator<Item = f64>, label: impl Fn(f64) -> String) -> Self {
        let most = values.filter(|value| value.is_finite()).fold(0.0, f64::max);
        let most = if most > 0.0 { most } else { 1.0 };
        let step = round_step(most / MOST_STEPS);
        let steps = (most / step).ceil();
        Self::new([0.0, steps * step], false, (0..=steps as u32).map(|index| f64::from(index) * step), label)
    }

    /// Whole numbers from `first` to `last`.
    pub fn counting(first: usize, last: usize, label: impl Fn(f64) -> String) -> Self {
        let step = round_step((last.saturating_sub(first) as f64 / MOST_STEPS).max(1.0)) as usize;
        let multiples = (first.next_multiple_of(step)..=last).step_by(step).filter(|value| *value > first + step / 2);
        let ticks = std::iter::once(first).chain(multiples).map(|value| value as f64);
        Self::new([first as f64, last as f64], false, ticks, label)
    }

    /// A log axis over positive values, with ticks at powers of `base`.
    pub fn powers(base: f64, values: impl Iterator<Item = f64>, label: impl Fn(f64) -> String) -> Self {
        let exponents = values.filter(|value| value.is_finite() && *value > 0.0).map(|value| value.log(base));
        let (low, high) = exponents.fold((f64::MAX, f64::MIN), |(low, high), each| (low.min(each), high.max(each)));
        let (low, high) = (low.min(high).floor().max(-40.0) as i32, high.ceil().clamp(-40.0, 40.0) as i32);
        let step = (f64::from(high - low) / MOST_STEPS).ceil().max(1.0) as i32;
        let ticks = (low..=high).filter(|exponent| exponent % step == 0).map(|exponent| base.powi(exponent));
        Self::new([base.powi(low), base.powi(high)], true, ticks, label)
    }

    /// Where a value lies, from 0 to 1. One beyond an end lies on it.
    pub fn share(&self, value: f64) -> f64 {
        let scale = |value: f64| if self.logarithmic { value.max(f64::MIN_POSITIVE).ln() } else { value };
        let share = (scale(value) - scale(self.low)) / (scale(self.high) - scale(self.low));
        if share.is_nan() { 0.5 } else { share.clamp(0.0, 1.0) }
    }

    /// A drawing that starts with a faint line at each tick.
    pub fn grid(&self) -> Drawing {
        Drawing::default().with("grid", self.ticks.iter().map(|tick| Mark::upright(tick.share)))
    }
}

/// The least of 1, 2, 5, 10, 20 and so on that is at least `least`.
fn round_step(least: f64) -> f64 {
    let power = 10f64.powf(least.log10().floor());
    [1.0, 2.0, 5.0].into_iter().map(|factor| factor * power).find(|step| *step >= least).unwrap_or(10.0 * power)
}

/// One entry of a legend.
pub struct Key {
    pub class: String,
    pub label: String,
}

/// What is written around a chart.
pub struct Caption {
    pub title: String,
    /// How to read it.
    pub reading: String,
    pub simulated: bool,
    pub legend: Vec<Key>,
}

impl Caption {
    pub fn new(title: impl Into<String>, simulated: bool, reading: impl Into<String>) -> Self {
        Self { title: title.into(), reading: reading.into(), simulated, legend: Vec::new() }
    }
}

#[derive(Default)]
pub struct Strip {
    /// The line above the first strip of a group.
    pub heading: Option<Key>,
    /// The class of the label's swatch; empty for none.
    pub class: String,
    pub label: String,
    pub drawing: Drawing,
    pub value: Vec<Cell>,
}

#[derive(Template)]
#[template(path = "strips.html")]
pub struct Strips {
    pub caption: Caption,
    pub strips: Vec<Strip>,
    pub axis: Axis,
    pub unit: String,
}

#[derive(Template)]
#[template(path = "plot.html")]
pub struct Plot {
    pub caption: Caption,
    pub drawing: Drawing,
    pub x: Axis,
    pub y: Axis,
    pub x_unit: String,
    pub y_unit: String,
}

/// A drawing that starts with a faint line at each tick of a vertical axis.
pub fn levels(y: &Axis) -> Drawing {
    Drawing::default().with("grid", y.ticks.iter().map(|tick| Mark::level(tick.share)))
}

/// At most `most` items, evenly spaced, with the first and the last among them.
pub fn thinned<T: Copy>(items: &[T], most: usize) -> Vec<T> {
    if items.len() <= most {
        return items.to_vec();
    }
    (0..most).map(|index| items[index * (items.len() - 1) / (most - 1)]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_axis_holds_its_values_and_has_few_ticks() {
        for most in [1e-9, 0.37, 1.0, 4.0, 4.1, 84.1, 999.0, 3e12] {
            let linear = Axis::from_zero([most, f64::NAN].into_iter(), |value| value.to_string());
            let log = Axis::powers(2.0, [most, 0.0, 0.9, 1.1].into_iter(), |value| value.to_string());
            assert!(linear.high >= most && linear.share(most) > 0.6, "{most}");
            assert!([&linear, &log].iter().all(|axis| (2..=5).contains(&axis.ticks.len())), "{most}");
            assert!(log.ticks.iter().any(|tick| tick.label == "1"), "{most}");
        }
    }

    #[test]
    fn thinning_keeps_both_extremes() {
        assert_eq!(thinned(&(0..=1000).collect::<Vec<_>>(), 5), [0, 250, 500, 750, 1000]);
    }
}
