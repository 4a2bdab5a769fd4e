//! The scenarios and fixtures in the repository.

use serde_json::Value;

use super::number;
use crate::support::{Project, root};

fn on_shipped(command: &str, files: &[&str], flags: &str) -> crate::support::Outcome {
    let quoted = |file: &&str| shlex::try_quote(root().join(file).to_str().unwrap()).unwrap().into_owned();
    Project::new()
        .run(&format!("{command} {} {flags}", files.iter().map(quoted).collect::<Vec<_>>().join(" ")))
        .exits(0)
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

#[test]
fn they_replay_with_low_the_cheap_end_of_every_arm() {
    let results = on_shipped("run", &["scenarios"], "--json").json();
    for scenario in list(&results["scenarios"]) {
        for arm in list(&scenario["arms"]) {
            for figure in ["cost_usd", "latency_ms"] {
                let ends = ["per_task_low", "per_task", "per_task_high"].map(|case| number(&arm[case][figure]));
                assert!(
                    ends[0] < ends[1] && ends[1] < ends[2],
                    "{} {} {figure}: {ends:?}",
                    scenario["name"],
                    arm["name"]
                );
            }
        }
    }
    let winner = |name| &list(&results["scenarios"]).iter().find(|s| s["name"] == name).unwrap()["verdict"]["winner"];
    assert_eq!([winner("single-lookup"), winner("expense-audit")], ["direct", "programmatic"]);
}

#[test]
fn they_lint_clean() {
    on_shipped("lint", &["scenarios"], "").snapshot();
}

#[test]
fn they_stay_small() {
    let files = ["scenarios", "fixtures"].into_iter().flat_map(|folder| walkdir::WalkDir::new(root().join(folder)));
    let sizes: Vec<u64> =
        files.map(|file| file.unwrap().metadata().unwrap()).filter(|m| m.is_file()).map(|m| m.len()).collect();
    assert!(sizes.iter().sum::<u64>() < 5_000_000 && sizes.iter().all(|size| *size < 1_000_000));
}
