//! What `lint` found, in a line and as JSON.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::layout::figures::counted;
use crate::lint::{Lint, LintReport, Severity};

pub struct LintTotals {
    pub errors: usize,
    warnings: usize,
    /// `None` if drift was not looked for.
    pub drifted: Option<bool>,
}

impl LintTotals {
    pub fn of(files: &[(PathBuf, LintReport)], looked_for_drift: bool) -> Self {
        let lints = files.iter().flat_map(|(_, file)| &file.lints);
        let count = |severity| lints.clone().filter(|lint| lint.severity == severity).count();
        let drifted = looked_for_drift.then(|| files.iter().any(|(_, file)| file.drifted));
        Self { errors: count(Severity::Error), warnings: count(Severity::Warning), drifted }
    }

    pub fn sentence(&self, scenarios: usize) -> String {
        let drift = match self.drifted {
            Some(true) => ", drift",
            Some(false) if self.errors == 0 => ", no drift",
            _ => "",
        };
        let (errors, warnings) = (counted(self.errors, "error"), counted(self.warnings, "warning"));
        format!("{}: {errors}, {warnings}{drift}", counted(scenarios, "scenario"))
    }

    pub fn json(&self, files: &[(PathBuf, LintReport)]) -> Value {
        let files: Value = files.iter().map(file_json).collect();
        json!({ "format": 1, "errors": self.errors, "warnings": self.warnings, "drifted": self.drifted, "files": files })
    }
}

fn file_json((path, report): &(PathBuf, LintReport)) -> Value {
    let finding = |Lint { rule, severity, problem }: &Lint| {
        let place = problem.place.as_deref();
        json!({
            "rule": rule, "severity": severity, "message": problem.message, "help": problem.help,
            "file": place.map_or(path, |place| &place.file).to_string_lossy(),
            "line": place.and_then(|place| place.line), "key": place.and_then(|place| place.key.as_ref()),
        })
    };
    let findings: Vec<Value> = report.lints.iter().map(finding).collect();
    json!({ "path": path.display().to_string(), "notes": report.notes, "findings": findings })
}
