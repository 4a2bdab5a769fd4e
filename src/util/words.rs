//! Numbers as they stand in a sentence.

use rust_decimal::{Decimal, RoundingStrategy};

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
    dollars(value, usd_places(value))
}

fn usd_places(value: Decimal) -> u32 {
    if value.is_zero() { 2 } else { (1.0 - float(value).abs().log10().floor()).clamp(2.0, 8.0) as u32 }
}

/// All money is rounded here, as a decimal: a float would round some half cents up and others down.
fn rounded(value: Decimal, places: u32) -> Decimal {
    value.round_dp_with_strategy(places, RoundingStrategy::MidpointAwayFromZero)
}

fn dollars(value: Decimal, places: u32) -> String {
    let shown = rounded(value, places);
    let sign = if shown < Decimal::ZERO { "-" } else { "" };
    format!("{sign}${}", grouped(float(shown.abs()), places as usize))
}

/// One amount less another, as a reader would work it out from what [`usd`] shows, unless they look alike.
pub fn usd_saved(from: Decimal, less: Decimal) -> String {
    let shown = rounded(from, usd_places(from)).saturating_sub(rounded(less, usd_places(less)));
    if shown.is_zero() {
        return usd(from.saturating_sub(less));
    }
    // It has no more places than they do, since those digits are not known.
    dollars(shown, usd_places(shown).min(usd_places(from).max(usd_places(less))))
}

/// A range of money, in whole dollars where cents would say nothing; `None` if its ends look alike even so.
pub fn usd_range(low: Decimal, high: Decimal) -> Option<String> {
    let is_wide = high.saturating_sub(low) >= Decimal::TEN && low.abs().max(high.abs()) >= Decimal::ONE_HUNDRED;
    let [low, high] = [low, high].map(|end| if is_wide { dollars(end, 0) } else { usd(end) });
    (low != high).then(|| format!("{low} to {high}"))
}

/// The parts of a sum, rounded so that they add up to the sum as [`usd`] shows it. The largest takes up the slack.
pub fn usd_parts(parts: &[Decimal]) -> Vec<String> {
    let total = parts.iter().fold(Decimal::ZERO, |total, part| total.saturating_add(*part));
    let places = usd_places(total);
    let mut shown: Vec<Decimal> = parts.iter().map(|part| rounded(*part, places)).collect();
    let slack = shown.iter().fold(rounded(total, places), |left, part| left.saturating_sub(*part));
    if let Some(largest) = shown.iter_mut().max() {
        *largest = largest.saturating_add(slack);
    }
    let show = |(shown, exact): (Decimal, &Decimal)| {
        if shown.is_zero() && !exact.is_zero() {
            format!("<{}", dollars(Decimal::new(1, places), places))
        } else {
            dollars(shown, places)
        }
    };
    shown.into_iter().zip(parts).map(show).collect()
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
    signed(ratio, percent(ratio - 1.0))
}

fn signed(ratio: f64, size: String) -> String {
    let is_zero = !size.bytes().any(|digit| (b'1'..=b'9').contains(&digit));
    format!(
        "{}{size}",
        if is_zero {
            ""
        } else if ratio < 1.0 {
            "-"
        } else {
            "+"
        }
    )
}

/// The ends of a range of ratios as changes, with a decimal place if they would look alike; `None` if they still do.
pub fn change_ends(low: f64, high: f64) -> Option<[String; 2]> {
    let finely = |ratio: f64| signed(ratio, format!("{}%", grouped((ratio - 1.0).abs() * 100.0, 1)));
    [[low, high].map(change), [low, high].map(finely)].into_iter().find(|[low, high]| low != high)
}

pub fn change_between(low: f64, high: f64) -> String {
    change_ends(low, high).map_or("under 0.1% wide".to_owned(), |[low, high]| format!("{low} to {high}"))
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

#[cfg(test)]
mod tests {
    use rust_decimal::dec;

    use super::*;

    #[test]
    fn half_a_cent_always_rounds_up_and_a_difference_is_that_of_the_figures_shown() {
        assert_eq!([dec!(143.355), dec!(13.345), dec!(-2.675)].map(usd), ["$143.36", "$13.35", "-$2.68"]);
        assert_eq!(usd_saved(dec!(5574.046), dec!(351.054)), "$5,223.00");
        assert_eq!(usd_saved(dec!(5.581), dec!(5.578)), "$0.0030");
        assert_eq!(usd_saved(dec!(0.0504), dec!(0.0477)), "$0.002");
    }

    #[test]
    fn a_range_keeps_its_cents_only_if_it_is_narrow_or_small() {
        assert_eq!(usd_range(dec!(-294.6), dec!(3553.2)).unwrap(), "-$295 to $3,553");
        assert_eq!(usd_range(dec!(2755.364), dec!(2762.88)).unwrap(), "$2,755.36 to $2,762.88");
        assert_eq!(usd_range(dec!(4300.649), dec!(4300.651)), None);
    }

    #[test]
    fn no_change_has_a_sign_on_zero_and_no_range_has_equal_ends() {
        assert_eq!([0.9999, 1.0, 0.37, 1.054].map(change), ["0%", "0%", "-63%", "+5.4%"]);
        let ranges = [(0.3, 0.46), (0.066, 0.074), (0.07, 0.07)].map(|(low, high)| change_between(low, high));
        assert_eq!(ranges, ["-70% to -54%", "-93.4% to -92.6%", "under 0.1% wide"]);
    }
}
