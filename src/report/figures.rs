//! Numbers as people read them. An unknown one says so, and a small one never shows as 0.

use rust_decimal::{Decimal, RoundingStrategy};

use crate::billing::float;

pub const UNKNOWN: &str = "unknown";

/// A number with thousands separators and this many decimal places.
pub fn fixed(value: f64, places: usize) -> String {
    if value.is_finite() { grouped(&format!("{value:.places$}")) } else { UNKNOWN.into() }
}

fn grouped(number: &str) -> String {
    let (sign, digits) = number.split_at(usize::from(number.starts_with('-')));
    let whole = digits.find('.').unwrap_or(digits.len());
    let mut text = sign.to_owned();
    for (index, digit) in digits.chars().enumerate() {
        if index > 0 && index < whole && (whole - index) % 3 == 0 {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

/// A number to about three figures, without trailing zeros. Whole digits are all kept.
pub fn number(value: f64) -> String {
    let places = if value == 0.0 { 0.0 } else { (2.0 - value.abs().log10().floor()).clamp(0.0, 12.0) };
    let text = fixed(value, places as usize);
    if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.').to_owned() } else { text }
}

pub fn count(value: Decimal) -> String {
    number(float(value))
}

/// "1 round", "2 rounds".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", number(count as f64), if count == 1 { "" } else { "s" })
}

/// A number short enough for an axis: 2.5k, 10M.
pub fn short(value: f64) -> String {
    match [(1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")].into_iter().find(|(size, _)| value.abs() >= *size) {
        Some((size, suffix)) => number(value / size) + suffix,
        None => number(value),
    }
}

pub fn duration(ms: Option<f64>) -> String {
    match ms {
        None => UNKNOWN.into(),
        Some(ms) if ms.abs() < 999.5 => format!("{} ms", number(ms)),
        Some(ms) => format!("{} s", number(ms / 1000.0)),
    }
}

/// A ratio as a signed change, without the percent sign. A saving short of everything never shows as -100.
pub fn change(ratio: f64) -> String {
    let percent = (ratio - 1.0) * 100.0;
    match percent {
        _ if percent.abs() < 0.05 => "0".into(),
        _ if ratio > 0.0 && percent < -99.0 => fixed(percent.max(-99.9), 1),
        _ => format!("{}{}", if percent > 0.0 { "+" } else { "" }, fixed(percent, usize::from(percent.abs() < 1.0))),
    }
}

/// Cents, or as many places as show two figures of a smaller sum.
fn places_for(usd: Decimal) -> u32 {
    (2..12).find(|&places| usd.is_zero() || usd.abs() >= Decimal::new(10, places)).unwrap_or(12)
}

fn rounded(usd: Decimal, places: u32) -> Decimal {
    usd.round_dp_with_strategy(places, RoundingStrategy::MidpointAwayFromZero)
}

fn dollars(usd: Decimal, places: u32) -> String {
    let sign = if usd < Decimal::ZERO { "-" } else { "" };
    format!("{sign}${}", grouped(&format!("{:.*}", places as usize, rounded(usd.abs(), places))))
}

pub fn usd(usd: Option<Decimal>) -> String {
    usd.map_or_else(|| UNKNOWN.into(), |usd| dollars(usd, places_for(usd)))
}

/// What 1,000 tasks cost, given one.
pub fn thousand(per_task: Decimal) -> Decimal {
    per_task.saturating_mul(Decimal::ONE_THOUSAND)
}

pub fn usd_per_thousand(per_task: Option<Decimal>) -> String {
    usd(per_task.map(thousand))
}

/// The parts of a sum, rounded so that they add up to the sum as [`usd`] shows it. The largest takes up the slack.
pub fn usd_parts(parts: &[Option<Decimal>]) -> Vec<String> {
    let Some(total) = crate::billing::sum(parts.iter().copied()) else {
        return parts.iter().copied().map(usd).collect();
    };
    let places = places_for(total);
    let exact: Vec<Decimal> = parts.iter().flatten().copied().collect();
    let mut shown: Vec<Decimal> = exact.iter().map(|part| rounded(*part, places)).collect();
    let slack = shown.iter().fold(rounded(total, places), |left, part| left.saturating_sub(*part));
    if let Some(largest) = shown.iter_mut().max() {
        *largest = largest.saturating_add(slack);
    }
    let show = |(shown, exact): (Decimal, Decimal)| match shown.is_zero() && !exact.is_zero() {
        true => format!("<{}", dollars(Decimal::new(1, places), places)),
        false => dollars(shown, places),
    };
    shown.into_iter().zip(exact).map(show).collect()
}

#[cfg(test)]
mod tests {
    use rust_decimal::dec;

    use super::*;

    #[test]
    fn small_and_unknown_figures_never_show_as_zero() {
        let sums = [None, Some(dec!(0)), Some(dec!(0.002589)), Some(dec!(1234567.125)), Some(dec!(-3))];
        assert_eq!(sums.map(usd), ["unknown", "$0.00", "$0.0026", "$1,234,567.13", "-$3.00"]);
        assert_eq!([0.004, 2.5, 1200.4, f64::NAN].map(number), ["0.004", "2.5", "1,200", "unknown"]);
        assert_eq!([0.00001, 0.37, 1.0, 1.004, 25.0].map(change), ["-99.9", "-63", "0", "+0.4", "+2,400"]);
    }

    #[test]
    fn rounded_parts_add_up_to_the_rounded_total() {
        let parts = [dec!(1.004), dec!(7.004), dec!(1.004), dec!(0), dec!(0.0001)].map(Some);
        assert_eq!(usd_parts(&parts), ["$1.00", "$7.01", "$1.00", "$0.00", "<$0.01"]);
        assert_eq!(usd_parts(&[None, Some(dec!(2))]), ["unknown", "$2.00"]);
    }
}
