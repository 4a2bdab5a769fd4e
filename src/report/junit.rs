//! `junit.xml`: a case for each verdict and each check. It holds no prompt, result, answer or tool definition.

use indexmap::IndexMap;
use quick_junit::{NonSuccessKind, Property, Report, TestCase, TestCaseStatus, TestSuite};

use super::layout::text::{one_line, sentence};
use super::words;
use crate::results::{Check, Outcome, Results};

const WHOLE_RUN: &str = "run";

pub fn report(results: &Results) -> Vec<u8> {
    let mut suites = Suites::default();
    for scenario in &results.scenarios {
        let failure = (scenario.verdict.outcome == Outcome::Invalid).then_some(NonSuccessKind::Failure);
        let suite = suites.add(&scenario.label, "verdict", failure, &scenario.verdict.summary);
        suite.add_property(("origin", if words::is_simulated(scenario) { "simulated" } else { "live" }));
        suite.add_properties(scenario.recorded.map(|[_, last]| Property::new("recorded", last.to_string())));
    }
    suites.add_checks(&results.checks);
    if let Some(reason) = &results.incomplete {
        suites.add(WHOLE_RUN, "the run finished", Some(NonSuccessKind::Error), reason);
    }
    suites.xml()
}

pub fn of_checks(checks: &[Check]) -> Vec<u8> {
    let mut suites = Suites::default();
    suites.add_checks(checks);
    suites.xml()
}

/// A suite for each scenario, by its label.
#[derive(Default)]
struct Suites(IndexMap<String, TestSuite>);

impl Suites {
    fn add_checks(&mut self, checks: &[Check]) {
        for check in checks {
            self.add(&check.scenario, &check.name, (!check.passed).then_some(NonSuccessKind::Failure), &check.message);
        }
    }

    fn xml(self) -> Vec<u8> {
        let mut report = Report::new("callcost");
        report.add_test_suites(self.0.into_values());
        let mut xml = Vec::new();
        report.serialize(&mut xml).expect("writing to memory cannot fail");
        xml
    }

    fn add(&mut self, label: &str, name: &str, failure: Option<NonSuccessKind>, message: &str) -> &mut TestSuite {
        let label = if label.is_empty() { WHOLE_RUN.into() } else { one_line(label) };
        let mut status = failure.map_or_else(TestCaseStatus::success, TestCaseStatus::non_success);
        status.set_message(sentence(message));
        let mut case = TestCase::new(one_line(name), status);
        case.set_classname(&label).set_system_out(sentence(message));
        self.0.entry(label).or_insert_with_key(|label| TestSuite::new(label)).add_test_case(case)
    }
}
