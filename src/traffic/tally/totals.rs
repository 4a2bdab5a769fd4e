//! Adds files up.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use jiff::civil::Date;
use rust_decimal::Decimal;

use super::accounts::Accounts;
use super::file::{FileRead, Uncounted, day_of};
use super::groups::Groups;
use super::options::TallyOptions;
use super::requests::{Repeat, mark_repeats};
use crate::cost::billing::{Counts, pricing_notes};
use crate::cost::catalog::PriceBook;
use crate::privacy::secrets::Secrets;
use crate::results::{FileTally, ModelTally, Tally, TrafficCounts, Unreadable};
use crate::traffic::format::{Contents, Unread};
use crate::traffic::found::{Reliability, Skipped};
use crate::util::files::clip;
use crate::util::words::counted;

/// A file's requests, priced.
struct Priced {
    /// Those that count in the total, by day.
    counted: BTreeMap<Option<Date>, Accounts>,
    /// With those that count in another file too.
    totals: TrafficCounts,
    has_floor: bool,
    notes: BTreeSet<String>,
}

fn price(book: &PriceBook, file: &FileRead) -> Priced {
    let (mut counted, mut all, mut has_floor) = (file.trials.clone(), Accounts::default(), false);
    let mut notes = BTreeSet::new();
    file.requests.each_group(book, |row, others| {
        let used = file.requests.used(row);
        let accounts = if row.repeat.is_none() { counted.entry(day_of(row.started_us)).or_default() } else { &mut all };
        accounts.add_logged(book, &used, others, row.is_usage_only);
        notes.append(&mut pricing_notes(book, &used));
        has_floor |= row.reliability == Reliability::Floor;
    });
    for accounts in counted.values() {
        all.merge(accounts);
    }
    Priced { counted, totals: all.totals(book), has_floor, notes }
}

pub fn add_up(book: &PriceBook, mut read: Vec<FileRead>, options: &TallyOptions) -> Tally {
    let mut uncounted = Uncounted::default();
    if read.len() > 1 {
        uncounted.repeats =
            mark_repeats(read.iter_mut().map(|file| &mut file.requests).collect(), Repeat::InAnotherFile);
    }
    let is_shared = uncounted.repeats > 0;
    let (mut tally, mut all, mut passed_over) = (Tally::empty(book), Accounts::default(), Vec::new());
    let mut on_prices = BTreeSet::new();
    let mut groups = Groups::by(&options.by);
    // A parser's message may quote the file.
    let secrets = Secrets::from_env();
    let unreadable = |path, why: &dyn std::fmt::Display, is_other_format| Unreadable {
        path,
        reason: secrets.scrub_error(&why.to_string()),
        is_other_format,
    };
    for file in &read {
        let path = file.path.clone();
        match &file.contents {
            Err(why) => {
                tally.unreadable.push(unreadable(path, why, matches!(why, Unread::OtherFormat | Unread::Seems(_))))
            }
            Ok(Contents { format: None, .. }) => passed_over.push(path),
            Ok(Contents { format: Some(format), damage }) => {
                let Priced { counted: by_day, totals, has_floor: floor, notes } = price(book, file);
                on_prices.extend(notes);
                for (day, accounts) in &by_day {
                    all.merge(accounts);
                    groups.add(book, &path, *day, accounts);
                }
                if let Some(damage) = damage {
                    tally.unreadable.push(unreadable(path.clone(), damage, false));
                }
                let totals = with_attempts(totals, &file.uncounted, damage.is_some());
                tally.files.push(FileTally { path, format: (*format).to_owned(), totals, floor });
                tally.simulated |= file.simulated;
                uncounted.add(&file.uncounted);
            }
        }
    }
    let rows = || read.iter().flat_map(|file| file.requests.counted()).map(|(_, row)| row);
    let with = |reliability| rows().filter(|row| row.reliability == reliability).count();
    let times = || rows().filter_map(|row| row.started_us);
    [tally.first_request, tally.last_request] =
        [times().min(), times().max()].map(|micros| Timestamp::from_microsecond(micros?).ok());
    let floors = with(Reliability::Floor);
    tally.floor = floors > 0;
    tally.totals = with_attempts(all.totals(book), &uncounted, uncounted.failed == 0 || !tally.unreadable.is_empty());
    tally.models = all.by_model(book).map(|(model, totals)| ModelTally { model: model.clone(), totals }).collect();
    tally.unpriced = all.unpriced().into_iter().map(str::to_owned).collect();
    tally.groups = groups.sorted();
    if options.list_requests {
        tally.requests = read.iter().flat_map(|file| file.list(book)).collect();
    }

    let usage_only = rows().filter(|row| row.is_usage_only).count();
    let containers_by_file: Decimal = tally.files.iter().map(|file| file.totals.containers).sum();
    tally.notes = notes_on_counts(floors, with(Reliability::Apportioned), usage_only);
    tally.notes.extend(on_prices);
    tally.notes.extend(notes(&uncounted, &tally.totals, &passed_over));
    if is_shared || tally.totals.containers < containers_by_file {
        tally.notes.push("What several files share is in the figures of each, and in the total once.".to_owned());
    }
    tally
}

/// Adds the failed attempts. With no request counted, the cost is nothing only if nothing was missed or cut short.
fn with_attempts(mut totals: TrafficCounts, uncounted: &Uncounted, may_have_missed: bool) -> TrafficCounts {
    if totals.requests.is_zero() && (may_have_missed || uncounted.possibly_billed > 0) {
        totals.counts = Counts::unknown();
    }
    totals.counts.failed_attempts = uncounted.failed.into();
    totals.counts.possibly_billed_attempts = uncounted.possibly_billed.into();
    totals
}

fn notes_on_counts(floors: usize, apportioned: usize, usage_only: usize) -> Vec<String> {
    let mut notes = Vec::new();
    if floors > 0 {
        let responses = counted(floors as f64, "response");
        notes.push(format!(
            "The output tokens and the cost are a floor, because the usage of {responses} was logged before the end."
        ));
    }
    if apportioned > 0 {
        notes.push(format!(
            "The output of {} is logged only in the total of a run, which is shared out by the length of each response. \
             Usage that no response accounts for counts as one more request.",
            counted(apportioned as f64, "request")
        ));
    }
    if usage_only > 0 {
        let requests = counted(usage_only as f64, "request");
        notes.push(format!("Passes and tool calls are unknown, because the log holds only the usage of {requests}."));
    }
    notes
}

fn notes(uncounted: &Uncounted, totals: &Counts, passed_over: &[String]) -> Vec<String> {
    let skipped = uncounted.skipped.iter().map(|(why, count)| match why {
        Skipped::Other => (*count, "record", "with no response of Claude or of an OpenAI model."),
        Skipped::Cloud => (*count, "traced request", "to Bedrock or Vertex AI. Tally the HTTP logs of those instead."),
        Skipped::GatewayCache => (*count, "answer", "from a gateway's own cache, which cost nothing."),
        Skipped::BatchDownload => (*count, "download", "of batch results. Tally each results file itself."),
    });
    let others = [
        (uncounted.outside, "record", "from outside the period."),
        (uncounted.untimed, "record", "with no time, which the period may or may not hold."),
        (uncounted.repeats, "record", "of a request that is counted already, as its message id shows."),
        (uncounted.possibly_billed, "response", "that stopped early, whose cost is unknown."),
    ];
    let mut notes = Vec::new();
    for (count, noun, rest) in skipped.chain(others).filter(|(count, ..)| *count > 0) {
        notes.push(format!("The totals leave out {} {rest}", counted(count as f64, noun)));
    }
    if !passed_over.is_empty() {
        let (files, names) = (counted(passed_over.len() as f64, "file"), clip(&passed_over.join(", "), 160));
        notes.push(format!("No traffic was found in {files} ({names})."));
    }
    if totals.containers > Decimal::ZERO && totals.latency_ms.is_none() {
        notes.push("Where a recording has no timing, a container is billed the minimum.".to_owned());
    }
    if totals.tool_ms.is_none() && totals.latency_ms.is_some() {
        notes.push("In the JSON and the CSV, latency leaves out the tools, which these logs do not time.".to_owned());
    }
    notes
}
