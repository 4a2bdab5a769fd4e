//! The arm keys that change a request: `cache_ttl`, `clear_results`, `request` and `betas`.

use serde_json::json;

use crate::support::{Api, Project, says, streamed};

fn project(arm: &str) -> Project {
    Project::with_scenario(&format!(
        "model: claude-sonnet-5-5\nsystem: Be brief.\ntasks: [{{ prompt: Greet me., solution: 'print(1)' }}]\narms:\n  direct: {arm}\n"
    ))
}

#[test]
fn each_key_reaches_the_request_and_a_changed_beta_makes_a_recording_stale() {
    let arm = "{ cache_ttl: 1h, clear_results: { keep: 1 }, effort: low, betas: [new-2027-01-01], \
               request: { inference_geo: us, output_config: { task_budget: 9 } } }";
    let api = Api::raw(|request, _| {
        let betas = request.headers["anthropic-beta"].to_str().unwrap();
        streamed(&says(betas))
    });
    let project = project(arm);
    project.run_live(&api.url, "run --live --rounds 1").exits(0);
    let sent = api.requests().pop().unwrap();
    let marker = json!({"type": "ephemeral", "ttl": "1h"});
    assert_eq!([&sent["cache_control"], &sent["system"][0]["cache_control"]], [&marker, &marker]);
    let edit = &sent["context_management"]["edits"][0];
    assert_eq!(json!([edit["trigger"]["value"], edit["keep"]["value"]]), json!([30_000, 1]));
    assert_eq!(
        json!([sent["inference_geo"], sent["output_config"]]),
        json!(["us", {"effort": "low", "task_budget": 9}])
    );
    assert!(project.read("reports/latest/results.json").contains("context-management-2025-06-27,new-2027-01-01"));

    project.run("run").exits(0);
    project.write("scenarios/s.yaml", project.read("scenarios/s.yaml").replace("new-", "newer-"));
    project.run("run").exits(1).snapshot();
}

#[test]
fn a_simulation_says_what_it_does_not_model() {
    let outcome = project("{ request: { brand_new: { level: 2 } }, betas: some-beta }").run("run --simulate").exits(0);
    outcome.says("does not model the `request` and `betas` of arm `direct`");
}

#[test]
fn a_key_that_cannot_work_is_refused() {
    let arms = [
        "{ cache: none, cache_ttl: 1h }",
        "{ cache_ttl: 2h }",
        "{ clear_results: { after: 5 } }",
        "{ request: { messages: [] } }",
        "{ request: { max_tokens: many } }",
        "{ betas: [two words] }",
    ];
    for arm in arms {
        project(arm).run("run --simulate").exits(2).snapshot();
    }
}

#[test]
fn lint_warns_of_a_sampling_field() {
    let outcome = project("{ cache: none, request: { temperature: 0 } }").run("lint --json");
    assert_eq!(outcome.json()["files"][0]["findings"][0]["key"], "arms.direct.request.temperature");
}
