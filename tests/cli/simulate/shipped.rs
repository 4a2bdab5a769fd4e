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
fn the_what_if_range_of_each_direct_trial_holds_the_simulators_figure() {
    let rows = |path: &str, flags| on_shipped("tally", &[path], flags).json();
    let tasks = walkdir::WalkDir::new(root().join("fixtures")).min_depth(3).max_depth(3).into_iter().flatten();
    let usd = |value: &Value| value.as_str().unwrap().parse::<f64>().unwrap();
    let mut ratios = Vec::new();
    for task in tasks.map(|entry| entry.path().to_str().unwrap().to_owned()) {
        if !std::path::Path::new(&task).join("programmatic").exists() {
            continue;
        }
        let tally = rows(&format!("{task}/direct"), "--what-if --json");
        // A trial that only primes the cache has no row.
        let Some(row) = tally["what_if"]["conversations"].get(0) else { continue };
        let simulated = usd(&rows(&format!("{task}/programmatic"), "--json")["totals"]["cost_usd"]);
        let [low, typical, high] = ["low", "typical", "high"].map(|end| usd(&row[format!("estimated_{end}_usd")]));
        assert!((low..=high).contains(&simulated), "{task}: {simulated} is not from {low} to {high}");
        ratios.push(typical / simulated);
    }
    ratios.sort_by(f64::total_cmp);
    let claim = format!(
        "{} shipped tasks, the typical figure is {:.1} to {:.1} times",
        ratios.len(),
        ratios[0],
        ratios[ratios.len() - 1]
    );
    assert!(include_str!("../../../docs/traffic.md").contains(&claim), "docs/traffic.md should say: {claim}");
}

#[test]
fn they_lint_clean() {
    on_shipped("lint", &["scenarios"], "").says("0 errors, 0 warnings");
}

#[test]
fn they_stay_small() {
    let files = ["scenarios", "fixtures"].into_iter().flat_map(|folder| walkdir::WalkDir::new(root().join(folder)));
    let sizes: Vec<u64> =
        files.map(|file| file.unwrap().metadata().unwrap()).filter(|m| m.is_file()).map(|m| m.len()).collect();
    assert!(sizes.iter().sum::<u64>() < 5_000_000 && sizes.iter().all(|size| *size < 1_000_000));
}

/// Each scenario's published total input and uncached token cost, for the direct and the programmatic arm.
const PUBLISHED: [(&str, [[f64; 2]; 2]); 4] = [
    ("expense-audit", [[108_609.0, 0.354], [14_496.0, 0.065]]),
    ("stale-comments", [[77_385.0, 0.268], [44_025.0, 0.126]]),
    ("open-comments", [[17_090.0, 0.039], [32_605.0, 0.071]]),
    ("many-tools", [[117_600.0, 0.239], [161_447.0, 0.328]]),
];

#[test]
fn the_published_workloads_come_out_as_published_and_as_the_manual_says() {
    let (mut table, mut misses) = (String::new(), Vec::new());
    for (name, published) in PUBLISHED {
        let flags = "--simulate --json --set cache=none --arm direct --arm programmatic";
        let results = on_shipped("run", &[&format!("scenarios/{name}.yaml")], flags).json();
        let arms = list(&results["scenarios"][0]["arms"]);
        for (arm, published) in arms.iter().zip(published) {
            table += &format!("| `{name}` | {} |", arm["name"].as_str().unwrap());
            for ((figure, unit, places), published) in
                [("input_tokens", 1e3, 1), ("token_cost_usd", 1.0, 3)].into_iter().zip(published)
            {
                let [low, typical, high] =
                    ["per_task_low", "per_task", "per_task_high"].map(|case| number(&arm[case][figure]) / unit);
                let (published, error) = (published / unit, typical * unit / published - 1.0);
                table += &format!(
                    " {published:.places$} | {typical:.places$} ({low:.places$} to {high:.places$}) | {:+}% |",
                    (error * 100.0).round() as i32
                );
                if error.abs() > 0.25 || !(low..=high).contains(&published) {
                    misses.push(format!("{name} {} {figure}", arm["name"]));
                }
            }
            table += "\n";
        }
        let cost = |arm: usize| number(&arms[arm]["per_task"]["token_cost_usd"]);
        assert_eq!(cost(0) < cost(1), published[0][1] < published[1][1], "{name} has another winner");
    }
    assert!(misses.is_empty(), "{misses:?}\n{table}");
    assert!(
        include_str!("../../../docs/method/accuracy.md").contains(&table),
        "docs/method/accuracy.md should hold:\n{table}"
    );
}
