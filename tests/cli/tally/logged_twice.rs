//! A request that a log holds twice was billed once.

use serde_json::{Value, json};

use super::{lines, message, totals, with};
use crate::support::Project;

#[test]
fn a_message_counts_once_in_the_total_and_in_each_file_that_holds_it() {
    let (twice, once) = (message(), message());
    let project = Project::new();
    project.write("in/a.jsonl", lines(&[twice.clone(), once, twice.clone()])).write("in/b.jsonl", lines(&[twice]));
    project.run("tally in").exits(0).snapshot();
    let tally = project.run("tally in --json").exits(0).json();
    let costs =
        [&tally, &tally["models"][0], &tally["files"][0], &tally["files"][1]].map(|it| &it["totals"]["cost_usd"]);
    assert_eq!(json!(costs), json!(["0.006", "0.006", "0.006", "0.003"]));
}

#[test]
fn an_id_that_a_test_server_or_a_recorder_made_up_joins_no_unlike_messages() {
    let named = |id: &str| with(message(), "/id", json!(id));
    let requests = |log: [Value; 2]| totals(lines(&log))["requests"].take();
    let fixed = "msg_the_same_on_every_reply";
    assert_eq!(requests([named(fixed), with(named(fixed), "/usage/output_tokens", json!(7))]), 2);
    assert_eq!(requests([named("msg_1"), with(named("msg_1"), "/content", json!([]))]), 2);
    assert_eq!(requests([named("msg_REDACTED_1"), named("msg_REDACTED_1")]), 2);
    assert_eq!(requests([named(""), named("")]), 2);
    assert_eq!(requests([named("msg_1"), named("msg_1")]), 1);
}
