//! Numbers as they stand in a sentence.

use rust_decimal::Decimal;

use super::decimal::float;

/// A number with thousands separators and this many decimal places.
pub fn grouped(value: f64, places: usize) -> String {
    let digits = format!("{:.places$}", value.abs());
    let (whole, fraction) = digits.split_at(digits.find('.').unwrap_or(digits.len()));
    let groups: Vec<_> = whole.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    let sign = if value < 0.0 && digits.bytes().any(|digit| digit > b'0') { "-" } else { "" };
    format!("{sign}{}{fraction}", groups.join(","))
}

/// A count, or a mean of counts, with a decimal place only where it matters.
pub fn amount(value: f64) -> String {
    grouped(value, usize::from(value.abs() < 100.0 && (value - value.round()).abs() >= 0.05))
}

/// A count with its noun: "1 round", "2.5 passes".
pub fn counted(value: impl Into<f64>, noun: &str) -> String {
    let number = amount(value.into());
    let plural = if noun.ends_with('s') { "es" } else { "s" };
    format!("{number} {noun}{}", if number == "1" { "" } else { plural })
}

/// Dollars, to the cent, or to two digits of a smaller amount.
pub fn usd(value: Decimal) -> String {
    let dollars = float(value);
    let places = if dollars == 0.0 { 2 } else { (1.0 - dollars.abs().log10().floor()).clamp(2.0, 8.0) as usize };
    format!("${}", grouped(dollars, places))
}

/// The cost of 1,000 tasks, given that of one.
pub fn per_thousand(each: Decimal) -> String {
    usd(each.saturating_mul(Decimal::ONE_THOUSAND))
}

pub fn seconds(millis: f64) -> String {
    if millis < 1000.0 { format!("{} ms", amount(millis)) } else { format!("{} s", grouped(millis / 1000.0, 1)) }
}

/// A share as a percentage, without a sign.
pub fn percent(share: f64) -> String {
    // "100% less" would say that it is free.
    let points = if share.abs() < 1.0 { (share.abs() * 100.0).min(99.9) } else { share.abs() * 100.0 };
    format!(
        "{}%",
        grouped(points, usize::from(!(9.95..99.0).contains(&points) && points < 100.0)).trim_end_matches(".0")
    )
}

/// A ratio as a signed change: "-63%".
pub fn change(ratio: f64) -> String {
    format!("{}{}", if ratio < 1.0 { "-" } else { "+" }, percent(ratio - 1.0))
}

pub fn change_between(low: f64, high: f64) -> String {
    format!("{} to {}", change(low), change(high))
}

/// "a, b and c", cut short after a few.
pub fn listed<T: AsRef<str>>(items: impl IntoIterator<Item = T>) -> String {
    const SHOWN: usize = 5;
    let mut items: Vec<String> = items.into_iter().map(|item| item.as_ref().to_owned()).collect();
    if items.len() > SHOWN + 1 {
        items[SHOWN] = format!("{} more", items.len() - SHOWN);
        items.truncate(SHOWN + 1);
    }
    match items.pop() {
        Some(last) if !items.is_empty() => format!("{} and {last}", items.join(", ")),
        last => last.unwrap_or_default(),
    }
}

/// A JSON value without a string's quotes.
pub fn plain(value: &serde_json::Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
