//! Numbers as people write them, turned into JSON digit by digit, so that none changes its value.

use std::borrow::Cow;

/// How far the decimal point is moved before an exponent is kept instead.
const LONGEST_SHIFT: i32 = 24;

/// The shortest plain JSON for a number written with this decimal mark.
/// An id such as `007`, `12E3` or `+4930123456` is no number.
pub fn parse(text: &str, decimal: char) -> Option<Cow<'_, str>> {
    if is_shortest_form(text) && (decimal == '.' || !text.contains('.')) {
        return Some(text.into());
    }
    if text.starts_with(is_full_width) {
        let narrow = |c: char| if is_full_width(c) { char::from((c as u32 - 0xfee0) as u8) } else { c };
        return parse(&text.chars().map(narrow).collect::<String>(), decimal).map(|number| number.into_owned().into());
    }
    let (negative, unsigned) = split_sign(text);
    if !unsigned.starts_with(|c: char| c.is_ascii_digit() || c == decimal) {
        return None;
    }
    let (mantissa, exponent) = match unsigned.split_once(['e', 'E']) {
        Some((mantissa, power)) if mantissa.contains(decimal) || power.starts_with(['+', '-']) => {
            (mantissa, power.parse::<i16>().ok().filter(|power| (-300..=300).contains(power))?)
        }
        _ => (unsigned, 0),
    };
    let (whole, fraction) = mantissa.split_once(decimal).unwrap_or((mantissa, ""));
    if mantissa.ends_with(decimal) || !all_digits(fraction) || (whole.len() > 1 && whole.starts_with('0')) {
        return None;
    }
    let digits = ungroup(whole, decimal, !fraction.is_empty())?;
    let is_integer = mantissa.len() == unsigned.len() && fraction.is_empty();
    let is_id = || digits.parse::<i64>().is_err() || (text.starts_with('+') && digits.len() > 6);
    (!(is_integer && is_id())).then(|| compose(negative, &digits, fraction, exponent.into()).into())
}

/// The shortest plain form of a JSON number, so that equal numbers have equal text.
pub fn from_json(text: &str) -> Option<Cow<'_, str>> {
    if is_shortest_form(text) {
        return Some(text.into());
    }
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let (mantissa, power) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, "0"));
    let valid = [whole, fraction].iter().all(|part| !part.is_empty() && all_digits(part));
    if !valid || (whole.len() > 1 && whole.starts_with('0')) {
        return None;
    }
    Some(compose(text.starts_with('-'), whole, fraction, power.parse::<i16>().ok()?.into()).into())
}

/// A digit or sign as an East Asian keyboard types it.
fn is_full_width(c: char) -> bool {
    ('＋'..='９').contains(&c)
}

fn all_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether this is a positive number that needs no rewriting, as most are: `12` or `0.5`, but not `012` or `0.50`.
fn is_shortest_form(text: &str) -> bool {
    let bytes = text.as_bytes();
    let (whole, rest) = bytes.split_at(bytes.iter().take_while(|byte| byte.is_ascii_digit()).count());
    let ends_well = match rest {
        [b'.', digits @ .., b'1'..=b'9'] => digits.iter().all(u8::is_ascii_digit),
        rest => rest.is_empty(),
    };
    bytes.len() <= 18 && matches!(whole, [_] | [b'1'..=b'9', ..]) && ends_well
}

/// Takes off a sign, which accountants put behind the number or write as brackets.
fn split_sign(text: &str) -> (bool, &str) {
    let bracketed = || text.strip_prefix('(')?.strip_suffix(')');
    match text.strip_prefix(['-', '−']).or_else(|| text.strip_suffix('-')).or_else(bracketed) {
        Some(unsigned) => (true, unsigned),
        None => (false, text.strip_prefix('+').unwrap_or(text)),
    }
}

/// The digits of a whole part, whose thousands may be set apart.
fn ungroup(whole: &str, decimal: char, has_fraction: bool) -> Option<Cow<'_, str>> {
    let Some(separator) = whole.chars().find(|c| !c.is_ascii_digit()) else { return Some(whole.into()) };
    let known = match separator {
        '.' | ',' => separator != decimal,
        '\'' | '’' | '\u{a0}' | '\u{202f}' => true,
        // Phone numbers are grouped with spaces too.
        ' ' => has_fraction,
        _ => false,
    };
    let fits = |(index, group): (usize, &str)| {
        all_digits(group) && if index == 0 { (1..=3).contains(&group.len()) } else { group.len() == 3 }
    };
    let is_address = || !has_fraction && whole.parse::<std::net::Ipv4Addr>().is_ok();
    (known && whole.split(separator).enumerate().all(fits) && !is_address())
        .then(|| whole.replace(separator, "").into())
}

fn compose(negative: bool, whole: &str, fraction: &str, exponent: i32) -> String {
    let all = [whole, fraction].concat();
    let digits = all.trim_start_matches('0');
    // How many of `digits` stand before the point.
    let point = digits.len() as i32 - fraction.len() as i32 + exponent;
    let digits = digits.trim_end_matches('0');
    let (sign, count) = (if negative { "-" } else { "" }, digits.len() as i32);
    match point {
        _ if digits.is_empty() => "0".to_owned(),
        _ if point < -LONGEST_SHIFT || point > count + LONGEST_SHIFT => format!("{sign}{digits}e{}", point - count),
        ..=0 => [sign, "0.", &"0".repeat(-point as usize), digits].concat(),
        _ if point >= count => [sign, digits, &"0".repeat((point - count) as usize)].concat(),
        _ => [sign, &digits[..point as usize], ".", &digits[point as usize..]].concat(),
    }
}
