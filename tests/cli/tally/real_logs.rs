//! What real libraries wrote, beside what was billed.

use std::path::PathBuf;

use rust_decimal::Decimal;
use serde_json::Value;

use super::what_if::assert_agree;
use crate::support::{Outcome, Project, shared};

fn log(name: &str) -> PathBuf {
    shared().join("logs").join(name)
}

fn decimal(value: &Value) -> Decimal {
    value.to_string().trim_matches('"').parse().unwrap()
}

#[test]
#[ignore = "needs the shared logs"]
fn every_log_adds_up_to_what_was_billed() {
    let project = Project::new();
    let mut expected = csv::Reader::from_path(log("expected.csv")).unwrap();
    let rows: Vec<_> = expected.records().map(Result::unwrap).collect();
    assert!(rows.len() >= 16);
    for row in rows {
        let tally = Outcome::of(project.command("tally --json").arg(log(&row[0]))).exits(0).json();
        let total = |key: &str| decimal(&tally["totals"][key]);
        let got = [
            total("requests"),
            total("input_tokens"),
            total("cache_write_5m_tokens") + total("cache_write_1h_tokens"),
            total("cache_read_tokens"),
            total("output_tokens"),
            total("token_cost_usd"),
            total("cache_write_1h_tokens"),
        ];
        let billed: Vec<Decimal> = row.iter().skip(2).take(got.len()).map(|figure| figure.parse().unwrap()).collect();
        assert_eq!(got[..], billed, "{}", &row[0]);
        assert_eq!(tally["floor"], &row[0] == "claude-code-2.1.51", "{}", &row[0]);
    }
}

/// The what-if of a log, and the results of simulating the scenarios that are made of it.
fn by_both_routes(name: &str) -> (Value, Value) {
    let project = Project::new();
    std::os::unix::fs::symlink(log(name), project.path("log")).unwrap();
    let what_if = project.run("tally log --what-if --json").exits(0).json()["what_if"].take();
    project.run("init demo --from log").exits(0);
    (what_if, project.run("run demo --simulate --json").exits(0).json())
}

#[test]
#[ignore = "needs the shared logs"]
fn a_week_gives_one_answer_with_or_without_threads_and_by_either_route() {
    let [plain, threaded] = ["week.jsonl.gz", "week-threads.jsonl.gz"].map(by_both_routes);
    assert_eq!(plain.0, threaded.0);
    assert_eq!((&plain.0["total"]["recorded_usd"], &plain.0["estimated_share"]), (&"5.5750983".into(), &1.0.into()));
    for (what_if, results) in [plain, threaded] {
        assert_agree(&results["scenarios"][0], 400.0, &what_if["total"], 0.05 * 5.575);
    }
}

#[test]
#[ignore = "needs the shared logs"]
fn every_log_with_content_is_estimated_whole_and_simulates() {
    let otlp =
        ["semconv", "openllmetry", "openinference", "pydantic-ai", "vercel-ai"].map(|it| format!("otlp-{it}.jsonl.gz"));
    for name in otlp.iter().map(String::as_str).chain(["claude-code-2.1.358", "litellm.jsonl.gz", "langsmith.jsonl.gz"])
    {
        let (what_if, results) = by_both_routes(name);
        assert_eq!(what_if["estimated_share"], 1.0, "{name}");
        assert_eq!(
            results["scenarios"].as_array().unwrap().len(),
            what_if["workloads"].as_array().unwrap().len(),
            "{name}"
        );
        assert_eq!(results["totals"]["unanswered_calls"], 0, "{name}");
    }
}
