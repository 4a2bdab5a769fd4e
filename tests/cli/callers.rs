//! Who may call a tool in an arm that runs scripts.

use serde_json::{Value, json};

use crate::support::{Api, Project, root, says};

/// Each custom tool's `allowed_callers` in the one arm of a scenario.
fn callers(arm: &str) -> Value {
    let project = Project::with_scenario(&format!(
        "model: claude-sonnet-5-5\ncache: none\ntasks: [{{ prompt: Go }}]\narms: {{ a: {arm} }}\ntools:
- {{ name: get_order, source: {{ text: ok }} }}
- {{ name: get_user, source: {{ text: ok }} }}
- {{ name: refund, effect: write, source: {{ text: ok }} }}
- {{ name: restock, effect: write, caller: code, source: {{ text: ok }} }}"
    ));
    let api = Api::turns(vec![says("done")]);
    project.run_live(&api.url, "run scenarios --live --rounds 1");
    let tools = api.requests()[0]["tools"].as_array().unwrap()[..4].to_vec();
    tools.iter().map(|tool| tool["allowed_callers"].clone()).collect()
}

#[test]
fn a_write_stays_direct_unless_the_scenario_says_otherwise() {
    let (code, both) = (["code_execution_20260120"], ["direct", "code_execution_20260120"]);
    assert_eq!(callers("{ mode: programmatic }"), json!([code, code, null, code]));
    assert_eq!(callers("{ mode: mixed }"), json!([both, both, null, code]));
    assert_eq!(callers("{ mode: programmatic, callers: { refund: both } }"), json!([code, code, both, code]));
}

#[test]
fn the_most_specific_pattern_counts_in_any_order() {
    let expected = json!([["code_execution_20260120"], ["direct", "code_execution_20260120"], null, null]);
    for patterns in ["'*': direct, get_*: code, get_user: both", "get_user: both, get_*: code, '*': direct"] {
        assert_eq!(callers(&format!("{{ mode: programmatic, callers: {{ {patterns} }} }}")), expected);
    }
}

#[test]
fn a_recording_in_which_scripts_called_writes_replays_and_is_not_paid_for_again() {
    let (stored, project) = (root().join("tests/format-1"), Project::new());
    for file in walkdir::WalkDir::new(&stored).into_iter().flatten().filter(|entry| entry.file_type().is_file()) {
        let name = file.path().strip_prefix(&stored).unwrap().to_str().unwrap();
        project.write(name, std::fs::read(file.path()).unwrap());
    }
    project.run("run scenarios").exits(0).snapshot_stderr();
    let api = Api::turns(vec![says("done")]);
    project.run_live(&api.url, "run scenarios --live").exits(2).snapshot();
    assert_eq!(api.requests().len(), 0);
}
