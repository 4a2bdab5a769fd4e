//! The two shapes of chart: labelled strips over one axis, and lines between two axes.
//!
//! plotters draws the marks, which stretch to any width. All words are HTML beside them, so they wrap and keep
//! their size on a phone. A mark takes its colour from its class, so one drawing serves light and dark.

use askama::Template;
use plotters::coord::cartesian::Cartesian2d;
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::{BLACK, Color, IntoDrawingArea, PathElement, Rectangle, SVGBackend};

use super::axis::Axis;
use crate::report::html::fragments::{self, Palette};
use crate::report::layout::table::Cell;
use crate::report::layout::text;

/// The drawing's width and height, in its own units.
const SIZE: i32 = 1000;
/// More points than this on one line could not be told apart.
pub const MOST_POINTS: usize = 250;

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
    /// Starts with a faint line, such as [`Mark::upright`], at each tick of an axis.
    pub fn grid(axis: &Axis, line: fn(f64) -> Mark) -> Self {
        Self::default().with("grid", axis.ticks.iter().map(|tick| line(tick.share)))
    }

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

/// One entry of a legend.
pub struct Key {
    pub class: String,
    pub label: String,
}

impl Key {
    pub fn line(palette: &Palette, arm: &str) -> Self {
        Self { class: format!("line {}", palette.class(arm)), label: text::name(arm) }
    }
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

impl Strip {
    pub fn of_arm(palette: &Palette, arm: &str) -> Self {
        Self { class: palette.class(arm), label: text::name(arm), ..Self::default() }
    }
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
    fn thinning_keeps_both_extremes() {
        assert_eq!(thinned(&(0..=1000).collect::<Vec<_>>(), 5), [0, 250, 500, 750, 1000]);
    }
}
