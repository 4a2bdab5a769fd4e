//! What `check` found, for a terminal, a pull request and a CI's test view.

use std::path::Path;

use rust_decimal::Decimal;

use super::screen::{BOLD, FAINT, PLAIN, Screen, style};
use super::table::{Table, Tone};
use super::text::{self, LISTED, Sentence, first_of};
use super::{junit, markdown, words};
use crate::results::{CheckReport, CheckedArm, CheckedScenario};
use crate::util::decimal::float;
use crate::util::files;
use crate::util::problem::Result;
use crate::util::words::{change, usd};

/// Writes `check.json`, `summary.md` and `junit.xml`.
pub fn write(report: &CheckReport, folder: &Path) -> Result<()> {
    files::write(&folder.join("check.json"), &json(report))?;
    files::write(&folder.join("summary.md"), summary(report).as_bytes())?;
    files::write(&folder.join("junit.xml"), &junit::of_checks(&report.checks))
}

pub fn json(report: &CheckReport) -> Vec<u8> {
    super::json::readable(report)
}

/// A scenario that has something to show.
struct Section<'r> {
    scenario: &'r CheckedScenario,
    changes: Vec<String>,
    failures: Vec<Sentence>,
}

fn sections(report: &CheckReport) -> impl Iterator<Item = Section<'_>> {
    let section = |scenario: &'_ CheckedScenario| {
        let failed = report.checks.iter().filter(|check| !check.passed && check.scenario == scenario.name);
        let changes = first_of(LISTED, scenario.changes.iter().map(|change| change.summary.clone()));
        (changes, first_of(LISTED, words::failed_checks(&failed.collect::<Vec<_>>(), |_| String::new()).into_iter()))
    };
    let all = report.scenarios.iter().map(move |scenario| {
        let (changes, failures) = section(scenario);
        Section { scenario, changes, failures }
    });
    all.filter(|section| !section.changes.is_empty() || !section.failures.is_empty())
}

fn unmeasured(scenario: &CheckedScenario) -> Option<Sentence> {
    let unmeasured = scenario.unmeasured.as_ref()?;
    Some(Sentence { text: format!("{}:", unmeasured.summary), command: Some(text::one_line(&unmeasured.command)) })
}

fn costs(scenario: &CheckedScenario) -> Table {
    let dollars = |amount: Option<Decimal>| amount.map_or("unknown".to_owned(), usd);
    let ratio = |arm: &CheckedArm| Some(change(float(arm.after_usd?.checked_div(arm.before_usd?)?)));
    let corner = if scenario.tasks_per_month.is_some() { "a month" } else { "per 1,000 tasks" };
    let table = Table::of(corner, &scenario.arms, |arm| arm.name.clone())
        .figures("before", |arm| dollars(arm.before_usd))
        .figures("now (estimated)", |arm| dollars(arm.after_usd))
        .figures("change", |arm| ratio(arm).unwrap_or_default());
    table.table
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

pub fn terminal(report: &CheckReport, width: usize) -> String {
    let mut screen = Screen::new(width);
    for Section { scenario, changes, failures } in sections(report).take(LISTED) {
        screen.list(&text::name(&scenario.name), changes, PLAIN);
        screen.table(costs(scenario));
        screen.gap();
        screen.paragraph(&provenance(scenario), FAINT);
        screen.list("", Vec::from_iter(unmeasured(scenario)), PLAIN);
        screen.list(&format!("Failed: {}", text::name(&scenario.name)), failures, style(Tone::Bad));
        screen.gap();
    }
    screen.paragraph(&report.summary, BOLD);
    screen.text
}

/// One line if nothing has changed.
fn summary(report: &CheckReport) -> String {
    let mut blocks = vec![markdown::prose(&report.summary)];
    for Section { scenario, changes, failures } in sections(report) {
        blocks.push(format!("### {}", markdown::escape(&text::name(&scenario.name))));
        blocks.push(markdown::list(changes));
        blocks.push(markdown::table(costs(scenario)));
        blocks.extend(failures.into_iter().map(|failure| format!("**Failed.** {}", markdown::step(failure))));
        blocks.extend(unmeasured(scenario).map(markdown::step));
        blocks.extend(scenario.origin.map(|_| format!("<sub>{}</sub>", provenance(scenario))));
    }
    blocks.retain(|block| !block.is_empty());
    let mut comment = String::new();
    for block in blocks {
        if comment.len() + block.len() > markdown::LONGEST {
            comment += "The rest does not fit in a comment; check.json has all of it.";
            break;
        }
        comment += &(block + "\n\n");
    }
    format!("{}\n", comment.trim_end())
}
