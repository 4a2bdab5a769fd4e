//! Finds a `--set` or `--sweep` that changes nothing, which would pass one experiment off as two.

use super::{Expect, Scenario, Source, Task, ToolEntry};
use crate::util::files::{self, MIB};
use crate::util::problem::{Problem, Result};

/// Refuses a parameter whose value reaches no prompt, expectation or Python.
pub(super) fn check_parameter(key: &str, changed: &Scenario, unchanged: &Scenario) -> Result<()> {
    let pairs = || changed.tasks.iter().zip(&unchanged.tasks);
    let is_same = |(a, b): (&Task, &Task)| {
        (&a.id, &a.turns, &a.expect, a.weight, &a.files) == (&b.id, &b.turns, &b.expect, b.weight, &b.files)
            && (&a.invocation, &a.answers) == (&b.invocation, &b.answers)
    };
    if changed.system != unchanged.system || !pairs().all(is_same) {
        return Ok(());
    }
    let reason = if pairs().all(|(a, b)| a.params.get(key) == b.params.get(key)) {
        "a column of the task file takes its place".to_owned()
    } else if python_of(changed).iter().any(|code| may_read(code, key)) {
        return Ok(());
    } else {
        format!("no prompt has `{{{{ {key} }}}}`, and no Python reads `params[\"{key}\"]`")
    };
    Err(changes_nothing(key, &reason))
}

pub(super) fn changes_nothing(key: &str, reason: &str) -> Problem {
    Problem::new(format!("setting `{key}` changes nothing: {reason}")).help("leave it out of --set and --sweep")
}

fn python_of(scenario: &Scenario) -> Vec<String> {
    let mut code = Vec::new();
    for task in &scenario.tasks {
        code.extend(task.solutions.iter().cloned());
        code.extend(task.expect.as_ref().and_then(Expect::python_source).map(str::to_owned));
    }
    for entry in &scenario.tools {
        if let ToolEntry::Custom(tool) = entry
            && let Source::Python(file) = &tool.source
        {
            code.extend(files::read_text(file, 16 * MIB));
        }
    }
    code
}

/// Any use of `params` other than a lookup of some other name may read it.
fn may_read(code: &str, key: &str) -> bool {
    code.split("params").skip(1).any(|rest| {
        let lookup = rest.strip_prefix('[').or(rest.strip_prefix(".get("));
        let name = lookup.and_then(|rest| rest.strip_prefix(['"', '\'']));
        name.is_none_or(|name| name.split(['"', '\'']).next() == Some(key))
    })
}
