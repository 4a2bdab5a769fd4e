//! The rules, by subject. A new one goes into its subject's file, and gets a row in docs/lint.md.

mod arm;
mod calling;
pub(super) mod drift;
mod model;
mod rejected;
mod size;
pub(super) mod solutions;
mod tasks;

use jiff::civil::Date;

use self::arm::ArmRequest;
use self::solutions::Timings;
use super::finding::{Findings, Lint};
use crate::cost::catalog::{Model, PriceBook};
use crate::privacy::redact::Redactor;
use crate::scenario::{Scenario, Tool};

/// The checks that run nothing, and so come before every `run`.
pub fn check(scenario: &Scenario, tools: &[Tool], book: &PriceBook, today: Date) -> Vec<Lint> {
    check_with(scenario, tools, book, today, None)
}

/// The `lint` command gives `timings`, and can then afford to count every token too.
pub(super) fn check_with(
    scenario: &Scenario,
    tools: &[Tool],
    book: &PriceBook,
    today: Date,
    timings: Option<&Timings>,
) -> Vec<Lint> {
    let mut found = Findings::default();
    let unknown = Model::default();
    for arm in &scenario.arms {
        let request = crate::runner::request::settings(scenario, arm, tools, &Redactor::default());
        let sent =
            ArmRequest { scenario, arm, tools, book, model: book.model(&arm.model).unwrap_or(&unknown), request };
        rejected::check(&sent, &mut found);
        model::check(&sent, today, &mut found);
        calling::check(&sent, timings, &mut found);
        size::check(&sent, timings.is_some(), &mut found);
    }
    model::agent_providers(scenario, book, &mut found);
    tasks::check(scenario, tools, &mut found);
    found.into_lints(scenario)
}

/// What can be checked of an agent whose requests are not known.
pub(super) fn check_unstarted(scenario: &Scenario, book: &PriceBook) -> Vec<Lint> {
    let mut found = Findings::default();
    model::agent_providers(scenario, book, &mut found);
    found.into_lints(scenario)
}
