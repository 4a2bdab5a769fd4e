//! What `check` found, for a terminal, a pull request and a CI's test view.

use std::path::Path;

use super::layout::document::Document;
use super::layout::document::Emphasis::{Failure, Faint, Plain, Strong};
use super::layout::figures::usd;
use super::layout::table::Table;
use super::layout::text::{self, LISTED, Sentence, first_of};
use super::layout::{self, json, markdown};
use super::{junit, words};
use crate::results::{CheckReport, CheckedArm, CheckedScenario};
use crate::util::decimal::float;
use crate::util::files;
use crate::util::problem::Result;
use crate::util::words::change;

const FILES: [&str; 3] = ["check.json", "summary.md", "junit.xml"];

/// Writes `check.json`, `summary.md` and `junit.xml`.
pub fn write(report: &CheckReport, folder: &Path) -> Result<()> {
    let [json, markdown, junit] = FILES.map(|name| folder.join(name));
    json::save(report, &json)?;
    files::write(&markdown, summary(report).as_bytes())?;
    files::write(&junit, &junit::of_checks(&report.checks))
}

/// Removes what an earlier check wrote, so that its pass is not taken for the outcome of one that could not finish.
pub fn remove(folder: &Path) -> Result<()> {
    if folder.join(FILES[0]).exists() {
        for name in FILES {
            files::remove(&folder.join(name))?;
        }
    }
    Ok(())
}

pub fn terminal(report: &CheckReport, width: usize) -> String {
    let mut document = findings(report, LISTED);
    document.paragraph(&report.summary, Strong);
    layout::terminal::render(&document, width)
}

/// One line if nothing has changed.
fn summary(report: &CheckReport) -> String {
    let (mut opening, findings) = (Document::default(), findings(report, usize::MAX));
    opening.paragraph(&report.summary, Plain);
    markdown::comment(markdown::blocks(&opening).chain(markdown::blocks(&findings)), "check.json")
}

/// The first `most` of the scenarios that have changed or failed.
fn findings(report: &CheckReport, most: usize) -> Document {
    let all = report.scenarios.iter().map(|scenario| {
        let failed = report.checks.iter().filter(|check| !check.passed && check.scenario == scenario.name);
        (scenario, failed.collect::<Vec<_>>())
    });
    let mut document = Document::default();
    for (scenario, failed) in all.filter(|(it, failed)| !it.changes.is_empty() || !failed.is_empty()).take(most) {
        let name = text::name(&scenario.name);
        document.list(&name, first_of(LISTED, scenario.changes.iter().map(|change| &change.summary)), Plain);
        document.table(costs(scenario));
        document.paragraph(&provenance(scenario), Faint);
        let to_measure = scenario.unmeasured.iter().map(|it| Sentence::with_command(&it.summary, &it.command));
        document.list("", to_measure.collect(), Plain);
        let failures = first_of(LISTED, words::failed_checks(&failed, |_| String::new()));
        document.list(&format!("Failed: {name}"), failures, Failure);
    }
    document
}

fn costs(scenario: &CheckedScenario) -> Table {
    let ratio = |arm: &CheckedArm| Some(change(float(arm.after_usd?.checked_div(arm.before_usd?)?)));
    let corner = if scenario.tasks_per_month.is_some() { "a month" } else { "per 1,000 tasks" };
    Table::of(corner, &scenario.arms, |arm| arm.name.clone())
        .figures("before", |arm| usd(arm.before_usd))
        .figures("now (estimated)", |arm| usd(arm.after_usd))
        .figures("change", ratio)
        .table
}

fn provenance(scenario: &CheckedScenario) -> String {
    match scenario.origin.zip(scenario.recorded) {
        Some((origin, date)) if origin.is_measured() => {
            format!("Changes are estimated from the trials measured on {date}, as if the model acted as it did then.")
        }
        Some((_, date)) => format!("Every figure is simulated; the recording is of {date}."),
        None => String::new(),
    }
}
