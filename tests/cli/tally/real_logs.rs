//! What real libraries wrote, beside what was billed.

use std::path::PathBuf;

use rust_decimal::Decimal;
use serde_json::Value;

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
