//! Axes, whose scales and ticks plotters chooses.

use plotters::coord::combinators::LogCoord;
use plotters::coord::types::{RangedCoordf64, RangedCoordi64};
use plotters::prelude::{IntoLogRange, Ranged};

/// More labels than this would touch on a phone.
const MOST_TICKS: usize = 5;
/// plotters maps a value to a whole number, here of this many parts of the axis.
const PARTS: i32 = 100_000;

pub struct Tick {
    pub share: f64,
    pub label: String,
}

/// Maps values to shares of a chart's width or height.
pub struct Axis {
    scale: Box<dyn Fn(f64) -> i32>,
    pub ticks: Vec<Tick>,
}

impl Axis {
    fn new(scale: impl Ranged<ValueType = f64> + 'static, ticks: Vec<f64>, label: impl Fn(f64) -> String) -> Self {
        let ends = scale.range();
        let scale = Box::new(move |value: f64| scale.map(&value.max(ends.start).min(ends.end), (0, PARTS)));
        let mut axis = Self { scale, ticks: Vec::new() };
        axis.ticks = ticks.into_iter().map(|value| Tick { share: axis.share(value), label: label(value) }).collect();
        axis
    }

    /// From zero to a little past every value.
    pub fn from_zero(values: impl Iterator<Item = f64>, label: impl Fn(f64) -> String) -> Self {
        let most = values.filter(|value| value.is_finite()).fold(0.0, f64::max);
        let scale = RangedCoordf64::from(0.0..if most > 0.0 { most * 1.05 } else { 1.0 });
        Self::new(scale.clone(), scale.key_points(MOST_TICKS), label)
    }

    /// Whole numbers from `first` to `last`.
    pub fn counting(first: i64, last: i64, label: impl Fn(f64) -> String) -> Self {
        let ticks = RangedCoordi64::from(first..last).key_points(MOST_TICKS).into_iter().map(|tick| tick as f64);
        Self::new(RangedCoordf64::from(first as f64..last as f64), ticks.collect(), label)
    }

    /// A log axis over positive values, with ticks at powers of `base`. If 1 is in range, it has a tick.
    pub fn powers(base: f64, values: impl Iterator<Item = f64>, label: impl Fn(f64) -> String) -> Self {
        let exponents = values.filter(|value| value.is_finite() && *value > 0.0).map(|value| value.log(base));
        let (low, high) = exponents.fold((f64::MAX, f64::MIN), |(low, high), each| (low.min(each), high.max(each)));
        let (low, high) = (low.min(high).floor().max(-40.0), high.ceil().clamp(-40.0, 40.0));
        let exponents = RangedCoordi64::from(low as i64..high as i64).key_points(MOST_TICKS + 1);
        let ticks = exponents.into_iter().map(|exponent| base.powi(exponent as i32)).collect();
        Self::new(LogCoord::from((base.powf(low)..base.powf(high)).log_scale()), ticks, label)
    }

    /// Where a value lies, from 0 to 1. One beyond an end lies on it.
    pub fn share(&self, value: f64) -> f64 {
        f64::from((self.scale)(value)) / f64::from(PARTS)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_axis_holds_its_values_and_has_few_ticks() {
        for most in [1e-9, 0.37, 1.0, 4.0, 4.1, 84.1, 999.0, 3e12] {
            let linear = Axis::from_zero([most, f64::NAN].into_iter(), |value| value.to_string());
            let log = Axis::powers(2.0, [most, 0.0, 0.9, 1.1].into_iter(), |value| value.to_string());
            assert!((0.9..1.0).contains(&linear.share(most)), "{most}");
            assert!([&linear, &log].iter().all(|axis| (2..=6).contains(&axis.ticks.len())), "{most}");
            assert!(log.ticks.iter().any(|tick| tick.label == "1"), "{most}");
        }
    }
}
