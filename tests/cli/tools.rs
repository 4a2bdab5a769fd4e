//! Tool sources, the write guard, MCP and self-hosted scripts.

mod guard;
mod limits;
mod mcp;
mod self_hosted;
mod sources;

use std::process::Command;
use std::time::Duration;

use serde_json::Value;

use crate::support::*;

const LIVE: &str = "run scenarios/s.yaml --live --rounds 1 --fresh";

/// A one-arm scenario with these entries under `tools`. Keys that follow them go to the top level.
fn project(mode: &str, tools: &str) -> Project {
    Project::with_scenario(&format!(
        "model: claude-sonnet-5-5\ncache: none\ntasks: [{{ id: t, prompt: Go. }}]\narms: {{ {mode}: {{}} }}\ntools:\n{tools}\n"
    ))
}

/// A scenario whose one task has this solution.
fn solvable(tools: &str, solution: &str) -> Project {
    let project = Project::with_scenario(&format!(
        "model: claude-sonnet-5-5\ntasks:\n- id: t\n  prompt: Go.\n  solution: {{ file: solution.py }}\ntools:\n{tools}\n"
    ));
    project.write("scenarios/solution.py", solution);
    project
}

/// A model that makes these calls, one a turn, and then stops.
fn calling(made: &[(&str, Value)]) -> Api {
    Api::turns(made.iter().map(|call| calls(std::slice::from_ref(call))).chain([says("Done.")]).collect())
}

/// What the model got back, with `error: ` before an error result.
fn results(api: &Api) -> Vec<String> {
    let text = |block: &Value| {
        let mark = if block["is_error"] == true { "error: " } else { "" };
        format!("{mark}{}", block["content"].as_str().unwrap_or_default())
    };
    api.results().iter().map(text).collect()
}

/// Runs one live trial that makes these calls.
#[track_caller]
fn answers(project: &Project, made: &[(&str, Value)]) -> Vec<String> {
    let api = calling(made);
    project.run_live(&api.url, LIVE).exits(0);
    results(&api)
}

/// A live run that must stop before it sends anything.
#[track_caller]
fn refused(project: &Project, flags: &str) -> Outcome {
    let api = calling(&[]);
    let outcome = project.run_live(&api.url, &format!("{LIVE} {flags}")).exits(2);
    assert!(api.requests().is_empty());
    outcome
}

#[track_caller]
fn assert_error(result: &str, cause: &str) {
    assert!(result.starts_with("error: ") && result.contains(cause), "no error with {cause:?}: {result:.500}");
}

/// Asserts that every process listed in this file has ended, or does so shortly.
#[track_caller]
fn assert_ended(project: &Project, file: &str) {
    let runs = |id: &str| {
        let state = Command::new("ps").args(["-o", "stat=", "-p", id]).output().unwrap().stdout;
        !matches!(state.trim_ascii().first(), None | Some(b'Z'))
    };
    let ids = project.read(file);
    assert!(!ids.trim().is_empty());
    for id in ids.split_whitespace() {
        assert!(eventually(|| !runs(id)), "process {id} still runs");
    }
}

fn eventually(holds: impl Fn() -> bool) -> bool {
    (0..1000).any(|_| {
        holds() || {
            std::thread::sleep(Duration::from_millis(20));
            false
        }
    })
}
