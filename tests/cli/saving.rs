//! The monthly saving, its range and chance, and a cache that follows the volume.

use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::{Value, json};

use crate::support::*;

fn usd(value: &Value) -> f64 {
    value.as_str().unwrap().parse().unwrap()
}

fn scenario(outcome: Outcome) -> Value {
    outcome.exits(0).json()["scenarios"][0].take()
}

#[test]
fn a_measured_saving_is_the_difference_of_two_bills_with_a_paired_interval() {
    let requests = AtomicU64::new(0);
    // Direct's trials take 2 x 10,000, 11,000, … 14,000 tokens, and programmatic's always 2 x 2,000.
    let api = stock_api_costing(move |request| match is_programmatic(request) {
        true => 2000,
        false => 10_000 + 1000 * (requests.fetch_add(1, Ordering::Relaxed) / 2),
    });
    let project = stock_project("volume: { tasks_per_month: 1000 }");
    let result = scenario(project.run_live(&api.url, "run scenarios --live --rounds 5 --concurrency 1 --json"));
    let saving = &result["saving"];
    assert_eq!(
        json!([saving["arm"], saving["baseline_usd"], saving["arm_usd"], saving["saving_usd"], saving["arm_passes"]]),
        json!(["programmatic", "50", "10", "40", {"good": 5, "all": 5}])
    );
    // The differences have a standard error of $2.828, and t is 2.776 at four degrees of freedom.
    assert!((usd(&saving["low_usd"]) - 32.147).abs() < 0.01 && (usd(&saving["high_usd"]) - 47.853).abs() < 0.01);
    assert_eq!(result["verdict"]["chance"], Value::Null);
    assert!(
        saving["summary"]
            .as_str()
            .unwrap()
            .ends_with("5/5 graded trials passed with programmatic, and 5/5 with direct.")
    );
}

#[test]
fn a_simulated_saving_has_a_range_and_a_chance_and_survives_a_second_report() {
    for (name, winner) in [("expense-audit", "programmatic"), ("single-lookup", "direct")] {
        let (project, file) = (Project::new(), root().join(format!("scenarios/{name}.yaml")));
        let flags = "--simulate --arm direct --arm programmatic --tasks-per-month 50000 --json";
        let result = scenario(project.run(&format!("run {} {flags}", file.display())));
        let (saving, verdict) = (&result["saving"], &result["verdict"]);
        let [low, middle, high] = ["low_usd", "saving_usd", "high_usd"].map(|key| usd(&saving[key]));
        assert!(low < middle && middle < high && (middle > 0.0) == (winner != "direct"), "{saving}");
        assert_eq!(
            [&saving["baseline_usd"], &saving["arm_usd"]],
            [0, 1].map(|arm| &result["forecast"][arm]["cost_usd"])
        );
        let chance = verdict["chance"].as_f64().unwrap();
        assert!(chance > 0.5 && verdict["winner"] == winner && verdict["firm"] == (chance >= 0.9), "{verdict}");
        assert_eq!(scenario(project.run("report reports/latest --out again --json"))["saving"], *saving);
    }
}

#[test]
fn rare_tasks_start_cold_unless_the_scenario_knows_better() {
    let mut reply = says("seven");
    reply["usage"] = json!({"input_tokens": 0, "cache_read_input_tokens": 10_000, "output_tokens": 0});
    let api = Api::turns(vec![reply]);
    // A warm task costs $0.001 and a cold one $0.025. At 300 a month, 3.4% come within five minutes of another.
    for (volume, month) in [
        ("tasks_per_month: 300", "7.2552"),
        ("tasks_per_month: 300, warm_share: 50%", "3.9"),
        ("tasks_per_month: 300, warm_share: 1", "0.3"),
        ("tasks_per_month: 1000000", "1000"),
    ] {
        let project = stock_project(&format!("volume: {{ {volume} }}\narms: {{ direct: {{ cache: warm }} }}"));
        let result = scenario(project.run_live(&api.url, "run scenarios --live --rounds 1 --json"));
        assert_eq!(result["forecast"][0]["cost_usd"], month, "{volume}");
    }
}

#[test]
fn a_win_that_comes_only_from_the_cache_minimum_says_so() {
    let summary = |cache: &str, volume: u32| {
        let project = stock_project(&format!("    solution: print(7)\nvolume: {{ tasks_per_month: {volume} }}"));
        project.write("scenarios/s.yaml", project.read("scenarios/s.yaml").replace("cache: none", cache));
        let verdict = scenario(project.run("run --simulate --json"))["verdict"].take();
        (verdict["winner"].clone(), verdict["summary"].as_str().unwrap().contains("only because its longer one"))
    };
    assert_eq!(summary("cache: warm", 1_000_000), (json!("programmatic"), true));
    assert_eq!(summary("cache: warm", 100), (json!("direct"), false));
    assert_eq!(summary("cache: none", 1_000_000), (json!("direct"), false));
}
