//! Sweeps over values that have no order, and values that rule out an arm.

use serde_json::json;

use crate::support::*;

fn project() -> Project {
    let project = stock_project("");
    let solution = "    solution: \"await bin_stock(bin='A1')\\nprint('seven')\"\n";
    project.write("scenarios/s.yaml", format!("{STOCK}{solution}"));
    project
}

#[test]
fn a_model_sweep_goes_on_past_a_model_without_scripts_and_names_the_cheapest() {
    let project = project();
    let sweep = "run --simulate --sweep model=claude-opus-5-5,claude-haiku-4-5,claude-sonnet-5-5";
    let results = project.run(&format!("{sweep} --json")).exits(0).json();
    let best = &results["sweeps"][0]["best"];
    assert_eq!([&best["value"], &best["arm"]], ["claude-haiku-4-5", "direct"]);
    assert_eq!(best["figure"], results["scenarios"][1]["arms"][0]["cost_per_task_usd"]);
    assert_eq!(results["sweeps"][0]["arms"][1]["points"][1], json!(null));

    project.run(sweep).snapshot();
    let page = project.read("reports/latest/index.html");
    let chart = page.split_once("stock with each model").unwrap().1.split_once("</figure>").unwrap().0;
    assert_eq!(chart.matches("<rect").count(), 5);
    assert!(chart.contains(">claude-sonnet-5-5<") && chart.contains("unsupported") && !chart.contains("class=\"line"));
}

#[test]
fn an_error_at_every_value_still_stops_the_sweep() {
    let sweep = "run --simulate --sweep model=claude-haiku-4-5,claude-haiku-4-5-20251001";
    project().run(sweep).exits(2).snapshot();
}
