//! The sentences of a tally.

use std::collections::HashSet;

use jiff::Timestamp;
use rust_decimal::Decimal;

use crate::report::layout::figures::{counted, usd};
use crate::report::layout::text::{Sentence, first_of, name};
use crate::results::{By, Tally};
use crate::util::decimal::float;

/// Whether traffic that may have been billed is missing from the totals.
pub fn is_partial(tally: &Tally) -> bool {
    tally.floor || !tally.unreadable.is_empty() || !tally.totals.possibly_billed_attempts.is_zero()
}

/// One sentence on the whole tally.
pub fn summary(tally: &Tally) -> String {
    let totals = &tally.totals;
    let read =
        format!("{} in {}", counted(float(totals.requests) as usize, "request"), counted(tally.files.len(), "file"));
    let day = |moment: Option<Timestamp>| moment.map(|moment| moment.strftime("%F").to_string());
    let read = match day(tally.first_request).zip(day(tally.last_request)) {
        Some((first, last)) if first == last => format!("{read}, on {first},"),
        Some((first, last)) => format!("{read}, from {first} to {last},"),
        None => read,
    };
    let claim = match totals.cost_usd {
        None if totals.requests.is_zero() => "No whole request was found, so the cost is unknown".to_owned(),
        None => format!("{read} had an unknown cost"),
        cost => format!("{read} cost {}{} at list price", if is_partial(tally) { "at least " } else { "" }, usd(cost)),
    };
    let simulated = if tally.simulated { " Some or all of this traffic is simulated." } else { "" };
    let unread = match tally.unreadable.len() {
        0 => String::new(),
        files => format!("; {} could not be read in full", counted(files, "file")),
    };
    format!("{claim}{unread}.{simulated}")
}

/// What the totals leave out.
pub fn failures(tally: &Tally, most: usize) -> Vec<Sentence> {
    let unpriced = tally.unpriced.iter().map(|model| {
        format!("Unpriced: the price book lacks a rate for {}. Add it with `--prices FILE`.", name(model))
    });
    let counted: HashSet<&String> = tally.files.iter().map(|file| &file.path).collect();
    let unreadable = tally.unreadable.iter().map(|file| {
        let outcome = if counted.contains(&file.path) { "Counted in part" } else { "Not counted" };
        format!("{outcome}: {}: {}", file.path, file.reason)
    });
    first_of(most, unpriced.chain(unreadable))
}

/// What to run next.
pub fn next_step(tally: &Tally) -> Option<Sentence> {
    let quoted = |path: &String| shlex::try_quote(path).unwrap_or_default().into_owned();
    let limits = [("--since", tally.since), ("--until", tally.until)];
    let period: String = limits.into_iter().filter_map(|(flag, at)| Some(format!(" {flag} {}", at?))).collect();
    let prices: String = tally.prices.overridden_by.iter().map(|file| format!(" --prices {}", quoted(file))).collect();
    let paths: Vec<String> = tally.paths.iter().map(quoted).collect();
    let again = |flags: &str| format!("callcost tally {}{period}{prices} {flags}", paths.join(" "));
    let (text, command) = if tally.what_if.as_ref().is_some_and(|what_if| !what_if.conversations.is_empty()) {
        let from: String = paths.iter().map(|path| format!(" --from {path}")).collect();
        let command = format!("callcost init from-logs{from}{prices}");
        if tally.what_if.iter().flat_map(|it| &it.workloads).any(|workload| workload.saving_usd > Decimal::ZERO) {
            ("Turn these conversations into a scenario, which you can simulate or measure live", command)
        } else {
            ("Turn these conversations into a scenario, so that `callcost advise` can look for other savings", command)
        }
    } else if !tally.totals.direct_calls.is_zero() && tally.what_if.is_none() {
        ("Estimate what programmatic tool calling would save", again("--what-if"))
    } else if tally.days() > Some(1.0) && !tally.grouped_by.contains(&By::Day) {
        ("See how the cost moves from day to day", again("--by day"))
    } else if tally.totals.requests.is_zero() {
        return None;
    } else {
        let command = "callcost init my-agent --agent 'COMMAND'".to_owned();
        ("Since this log has no conversation to compare, measure the agent itself", command)
    };
    Some(Sentence::with_command(text, &command))
}
