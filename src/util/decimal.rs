//! Exact decimals, where they meet floats.

use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;

/// A decimal as a float, for statistics and charts.
pub fn float(value: Decimal) -> f64 {
    value.to_f64().unwrap_or(f64::NAN)
}
