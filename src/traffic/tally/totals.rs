//! Adds files up.

use rayon::prelude::*;
use rust_decimal::Decimal;

use super::accounts::Accounts;
use super::file::{FileRead, Uncounted};
use super::requests::{Repeat, mark_repeats};
use crate::cost::billing::Counts;
use crate::cost::catalog::PriceBook;
use crate::results::{FORMAT, FileTally, ModelTally, PricesUsed, Tally, Unreadable};
use crate::traffic::format::Contents;
use crate::traffic::found::Skipped;
use crate::util::files::clip;

/// A file's requests, priced: those that count in the total, and all of them.
fn price(book: &PriceBook, file: &FileRead) -> (Accounts, Counts) {
    let (mut counted, mut elsewhere) = (file.trials.clone(), Accounts::default());
    for (row, used) in file.requests.iter() {
        let accounts = if row.repeat.is_none() { &mut counted } else { &mut elsewhere };
        accounts.add_logged(book, &used);
    }
    elsewhere.merge(&counted);
    (counted, elsewhere.totals(book))
}

pub fn add_up(book: &PriceBook, mut read: Vec<FileRead>) -> Tally {
    let mut uncounted = Uncounted::default();
    if read.len() > 1 {
        uncounted.repeats = mark_repeats(read.iter_mut().map(|file| &mut file.requests), Repeat::InAnotherFile);
    }
    let priced: Vec<_> = read.par_iter().map(|file| price(book, file)).collect();
    let (mut all, mut files, mut unreadable) = (Accounts::default(), Vec::new(), Vec::new());
    let (mut passed_over, mut simulated) = (Vec::new(), false);
    let is_shared = uncounted.repeats > 0;
    for (file, (accounts, totals)) in read.into_iter().zip(priced) {
        let path = file.path;
        match file.contents {
            Err(reason) => unreadable.push(Unreadable { path, reason: reason.to_string() }),
            Ok(Contents { format: None, .. }) => passed_over.push(path),
            Ok(Contents { format: Some(format), damage }) => {
                let totals = with_attempts(totals, &file.uncounted, damage.is_some());
                unreadable.extend(damage.map(|damage| Unreadable { path: path.clone(), reason: damage.to_string() }));
                files.push(FileTally { path, format: format.to_owned(), totals });
                simulated |= file.simulated;
                uncounted.add(&file.uncounted);
                all.merge(&accounts);
            }
        }
    }
    let totals = with_attempts(all.totals(book), &uncounted, uncounted.failed == 0 || !unreadable.is_empty());
    let containers_by_file: Decimal = files.iter().map(|file| file.totals.containers).sum();
    let mut notes = notes(&uncounted, &totals, &passed_over);
    if is_shared || totals.containers < containers_by_file {
        notes.push("What several files share is in the figures of each, and in the total once.".to_owned());
    }
    Tally {
        format: FORMAT,
        notes,
        totals,
        files,
        models: all.by_model(book).map(|(model, totals)| ModelTally { model: model.clone(), totals }).collect(),
        unreadable,
        unpriced: all.unpriced().into_iter().map(str::to_owned).collect(),
        simulated,
        what_if: None,
        prices: PricesUsed {
            date: book.date,
            overridden_by: book.overridden_by.clone(),
            container: book.container.clone(),
        },
    }
}

/// Adds the failed attempts. With no request counted, the cost is nothing only if nothing was missed or cut short.
fn with_attempts(counts: Counts, uncounted: &Uncounted, may_have_missed: bool) -> Counts {
    let is_unknown = counts.requests.is_zero() && (may_have_missed || uncounted.possibly_billed > 0);
    Counts {
        failed_attempts: uncounted.failed.into(),
        possibly_billed_attempts: uncounted.possibly_billed.into(),
        ..if is_unknown { Counts::unknown() } else { counts }
    }
}

fn notes(uncounted: &Uncounted, totals: &Counts, passed_over: &[String]) -> Vec<String> {
    let mut notes = Vec::new();
    for (why, count) in &uncounted.skipped {
        notes.push(match why {
            Skipped::Other => format!("Records that are not Messages traffic, and are not counted: {count}."),
            Skipped::Cloud => {
                format!("Requests to Bedrock or Vertex AI, which set their own prices, not counted: {count}.")
            }
            Skipped::BatchDownload => {
                format!("Downloads of batch results, not counted: {count}. Tally each results file itself.")
            }
        });
    }
    if !passed_over.is_empty() {
        let names = clip(&passed_over.join(", "), 160);
        notes.push(format!("Files that are not recordings: {} ({names}).", passed_over.len()));
    }
    let Uncounted { repeats, possibly_billed, .. } = *uncounted;
    if repeats > 0 {
        notes.push(format!("Further copies of a request, known by its message id, and not counted again: {repeats}."));
    }
    if possibly_billed > 0 {
        notes.push(format!(
            "Responses that stopped early, whose cost is unknown and is in no total: {possibly_billed}."
        ));
    }
    if totals.containers > Decimal::ZERO && totals.latency_ms.is_none() {
        notes.push("Where a recording has no timing, a container is billed the minimum.".to_owned());
    }
    if totals.tool_ms.is_none() && totals.latency_ms.is_some() {
        notes.push("Latency is that of the requests alone: other tools' recordings do not time the tools.".to_owned());
    }
    notes
}
