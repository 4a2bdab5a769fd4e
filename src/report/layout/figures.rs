//! Numbers for tables and axes, in the forms that the sentences use. An unknown one says so.

use rust_decimal::Decimal;

use crate::util::decimal::float;
pub use crate::util::words::usd_saved;
use crate::util::words::{self, grouped};

pub const UNKNOWN: &str = "unknown";

/// A number to about three figures, so that a small one never shows as 0. Whole digits are all kept.
pub fn number(value: f64) -> String {
    let places = if value == 0.0 { 0.0 } else { (2.0 - value.abs().log10().floor()).clamp(0.0, 12.0) };
    let text = grouped(value, places as usize);
    if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.').to_owned() } else { text }
}

/// A count or a mean of counts as a sentence has it, unless that would show a small one as 0.
pub fn count(value: Decimal) -> String {
    if float(value).abs() < 0.05 { number(float(value)) } else { words::amount(float(value)) }
}

pub fn counted(count: usize, noun: &str) -> String {
    words::counted(count as f64, noun)
}

/// A number short enough for an axis: 2.5k, 10M.
pub fn short(value: f64) -> String {
    match [(1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")].into_iter().find(|(size, _)| value.abs() >= *size) {
        Some((size, suffix)) => number(value / size) + suffix,
        None => number(value),
    }
}

pub fn short_usd(usd: f64) -> String {
    let digits = short(usd);
    // An axis has $0.20, and not $0.2.
    let has_only_tenths = usd < 1000.0 && digits.split_once('.').is_some_and(|(_, fraction)| fraction.len() == 1);
    format!("${digits}{}", if has_only_tenths { "0" } else { "" })
}

pub fn short_seconds(ms: f64) -> String {
    format!("{} s", short(ms / 1000.0))
}

pub fn duration(ms: Option<f64>) -> String {
    ms.map_or_else(|| UNKNOWN.into(), words::seconds)
}

pub fn usd(usd: Option<Decimal>) -> String {
    usd.map_or_else(|| UNKNOWN.into(), words::usd)
}

/// What 1,000 tasks cost, given one.
pub fn thousand(per_task: Decimal) -> Decimal {
    per_task.saturating_mul(Decimal::ONE_THOUSAND)
}

pub fn usd_per_thousand(per_task: Option<Decimal>) -> String {
    usd(per_task.map(thousand))
}

/// The parts of a sum, rounded so that they add up to it, unless one is unknown.
pub fn usd_parts(parts: &[Option<Decimal>]) -> Vec<String> {
    match parts.iter().copied().collect::<Option<Vec<_>>>() {
        Some(known) => words::usd_parts(&known),
        None => parts.iter().copied().map(usd).collect(),
    }
}

#[cfg(test)]
mod tests {
    use rust_decimal::dec;

    use super::*;

    #[test]
    fn small_and_unknown_figures_never_show_as_zero() {
        let sums = [None, Some(dec!(0)), Some(dec!(0.002589)), Some(dec!(1234567.126)), Some(dec!(-3))];
        assert_eq!(sums.map(usd), ["unknown", "$0.00", "$0.0026", "$1,234,567.13", "-$3.00"]);
        assert_eq!([0.004, 2.5, 1200.4].map(number), ["0.004", "2.5", "1,200"]);
        assert_eq!([0.2, 0.005, 2.5, 20.0, 2500.0].map(short_usd), ["$0.20", "$0.005", "$2.50", "$20", "$2.5k"]);
    }

    #[test]
    fn rounded_parts_add_up_to_the_rounded_total() {
        let parts = [dec!(1.004), dec!(7.004), dec!(1.004), dec!(0), dec!(0.0001)].map(Some);
        assert_eq!(usd_parts(&parts), ["$1.00", "$7.01", "$1.00", "$0.00", "<$0.01"]);
        assert_eq!(usd_parts(&[None, Some(dec!(2))]), ["unknown", "$2.00"]);
    }
}
