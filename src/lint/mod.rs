//! Finds mistakes and traps before any money is spent.
#![allow(unused)]

use jiff::civil::Date;

use crate::catalog::PriceBook;
use crate::problem::Problem;
use crate::scenario::{Scenario, Tool};

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Clone, Debug)]
pub struct Lint {
    pub rule: &'static str,
    pub severity: Severity,
    pub problem: Problem,
}

/// The static checks, which also run before every `run`.
pub fn check(scenario: &Scenario, tools: &[Tool], book: &PriceBook, today: Date) -> Vec<Lint> {
    Vec::new()
}
