//! Counts the calls that must, and must not, be made.

use serde_json::Value;
use serde_json::value::RawValue;

use super::Failure;
use super::json::{Fit, fits};
use crate::scenario::{CallPattern, CallRule, Expect};
use crate::util::words::counted;

const LISTED: usize = 10;

pub(super) fn check(expect: &Expect, calls: &[(&str, &RawValue)]) -> Result<(), Failure> {
    for CallPattern(rule) in expect.no_calls.iter() {
        count(rule, (0, 0), calls, "`no_calls`: a forbidden call was made")?;
    }
    for CallPattern(rule) in expect.calls.iter() {
        let bounds = match (rule.count, rule.min, rule.max) {
            (Some(count), ..) => (count, count),
            (None, None, None) => (1, 1),
            (None, min, max) => (min.unwrap_or(0), max.unwrap_or(usize::MAX)),
        };
        count(rule, bounds, calls, "`calls`: a call was made too often")?;
    }
    Ok(())
}

fn count(rule: &CallRule, bounds: (usize, usize), calls: &[(&str, &RawValue)], too_many: &str) -> Result<(), Failure> {
    let wanted = Value::Object(rule.args.clone());
    let has_arguments = |arguments: &&str| {
        rule.args.is_empty()
            || crate::util::json::parse(arguments).is_ok_and(|given| fits(&wanted, &given, Fit::Arguments))
    };
    let of_tool = calls.iter().filter(|(tool, _)| *tool == rule.tool).map(|(_, arguments)| arguments.get());
    let (matching, others): (Vec<&str>, Vec<&str>) = of_tool.partition(has_arguments);
    if (bounds.0..=bounds.1).contains(&matching.len()) {
        return Ok(());
    }

    let number = |count: usize| counted(count as f64, "call");
    let list = |calls: &[&str]| {
        if calls.is_empty() { String::new() } else { format!(": {}", calls[..calls.len().min(LISTED)].join(", ")) }
    };
    let how_many = match bounds {
        (min, max) if min == max => number(min),
        (min, usize::MAX) => format!("at least {}", number(min)),
        (min, max) => format!("{min} to {}", number(max)),
    };
    let with = if rule.args.is_empty() { String::new() } else { format!(" with {wanted}") };
    let mut came = number(matching.len()) + &list(&matching);
    if !others.is_empty() {
        came += &format!(", and {} with other arguments{}", others.len(), list(&others));
    }
    let reason = if matching.len() < bounds.0 { "`calls`: an expected call is missing" } else { too_many };
    Err(Failure::new(reason, &format!("{how_many} of `{}`{with}", rule.tool), &came))
}
