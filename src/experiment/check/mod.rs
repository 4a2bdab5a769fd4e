//! `check`: whether the application has changed since it was recorded, and what each change costs.
//!
//! It plays the recorded responses against today's prompts, definitions and read tools, and reaches no provider.

mod judge;
mod pairs;
mod scenario;
mod steps;
mod unrecorded;
mod wording;

use super::settings::Experiment;
use crate::results::{Action, Check, CheckReport, FORMAT, Results};
use crate::util::problem::Result;

impl Experiment {
    /// Checks each scenario against its recording, and that recording against an earlier run if one is given.
    /// With `accept`, today's application first becomes what later checks compare with.
    pub(crate) async fn check(&self, earlier: Option<&Results>, accept: bool) -> Result<CheckReport> {
        self.check_points()?;
        let (mut scenarios, mut failures) = (Vec::new(), Vec::new());
        for point in &self.points {
            let (checked, failed) = scenario::check(self, point, earlier, accept).await?;
            scenarios.push(checked);
            failures.push(failed);
        }
        // A new scenario is ordinary work, but a gate with nothing to guard must not pass for one that works.
        if scenarios.iter().all(|scenario| scenario.origin.is_none()) {
            for (scenario, failed) in scenarios.iter().zip(&mut failures).filter(|(_, failed)| failed.is_empty()) {
                let found = "No scenario has a recording, so there is nothing to check.".to_owned();
                let record = "Record one and commit its fixtures; `--simulate --record` needs no key.";
                let remedy = judge::step(Action::Record { fresh: false }, record, None);
                failed.push(judge::failure(&scenario.name, "there is a recording", found, remedy));
            }
        }
        let mut checks = Vec::new();
        for (scenario, failed) in scenarios.iter().zip(failures) {
            if failed.is_empty() {
                let found = "Every change is within the gate.".to_owned();
                checks.push(Check { passed: true, ..judge::failure(&scenario.name, "cost", found, None) });
            }
            checks.extend(failed);
        }
        let (passed, summary) = (checks.iter().all(|check| check.passed), wording::summary(&scenarios, &checks));
        Ok(CheckReport { format: FORMAT, passed, summary, scenarios, checks })
    }
}
