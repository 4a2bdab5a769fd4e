use serde_json::json;

use super::*;

const TOOLS: &str = "- name: refund
  effect: write
  stub: { id: 1 }
  input_schema: { type: object, properties: { amount: { type: number } } }
  source: { command: [sh, -c, 'echo refund >> log; printf paid'] }
- { name: look, effect: read, source: { command: [sh, -c, 'echo look >> log; printf seen'] } }
reset: [sh, -c, 'echo reset >> log']";

#[test]
fn a_write_gets_its_stub_and_a_replay_starts_nothing() {
    let project = project("direct", TOOLS);
    assert_eq!(answers(&project, &[("refund", json!({})), ("look", json!({}))]), [r#"{"id":1}"#, "seen"]);
    Outcome::of(project.command("run scenarios/s.yaml").env("PATH", "")).exits(0);
    assert_eq!(project.read("scenarios/log"), "look\n");
}

#[test]
fn an_allowed_write_runs_with_a_reset_between_trials() {
    let project = project("direct", TOOLS);
    let api = calling(&[("refund", json!({}))]);
    project.run_live(&api.url, "run scenarios/s.yaml --live --rounds 2 --allow-writes refund").exits(0);
    assert_eq!(results(&api), ["paid"]);
    let log = project.read("scenarios/log");
    assert!(log.contains("refund\nreset\nrefund\n"), "{log}");
    project.run("run scenarios/s.yaml").exits(0);
    assert_eq!(project.read("scenarios/log"), log);
}

#[test]
fn only_a_write_can_be_allowed() {
    let project = project("direct", TOOLS);
    refused(&project, "--allow-writes refunds").snapshot();
    refused(&project, "--allow-writes look").snapshot();
}

#[test]
fn an_allowed_write_still_needs_the_right_caller_and_arguments() {
    let project = project("programmatic", &TOOLS.replace("  stub:", "  caller: code\n  stub:"));
    let api = Api::turns(vec![
        calls(&[("refund", json!({})), ("drop_tables", json!({})), ("run_python", json!({"code": "await refund()"}))]),
        script_calls("refund", json!({"amount": "all"})),
        script_ends("", "Done."),
    ]);
    project.run_live(&api.url, &format!("{LIVE} --allow-writes refund"));
    let got = results(&api);
    let causes =
        ["but not directly", "no tool `drop_tables`", "no tool `run_python`", "`amount` is not of type \"number\""];
    assert_eq!(got.len(), causes.len());
    for (result, cause) in got.iter().zip(causes) {
        assert_error(result, cause);
    }
    assert!(!std::fs::read_to_string(project.path("scenarios/log")).unwrap_or_default().contains("refund"));
}

#[test]
fn a_schema_never_fetches_a_reference() {
    let host = Api::turns(vec![says("")]);
    let schema = format!("{{ type: object, properties: {{ a: {{ $ref: '{}/a.json' }} }} }}", host.url);
    let project = project("direct", &format!("- {{ name: t, input_schema: {schema}, source: {{ text: ok }} }}"));
    assert_eq!(answers(&project, &[("t", json!({"a": 1}))]), ["ok"]);
    assert!(host.requests().is_empty());
}

#[test]
fn a_schema_that_refers_to_its_own_id_checks_the_arguments() {
    let schema = "{ $id: 'urn:stock:bin', type: object, $defs: { units: { type: number } }, \
                  properties: { a: { $ref: 'urn:stock:bin#/$defs/units' } } }";
    let project = project("direct", &format!("- {{ name: t, input_schema: {schema}, source: {{ text: ok }} }}"));
    let got = answers(&project, &[("t", json!({"a": 1})), ("t", json!({"a": "one"}))]);
    assert_eq!(got[0], "ok");
    assert_error(&got[1], "`a` is not of type \"number\"");
}

#[test]
fn a_simulation_makes_each_distinct_read_once_and_no_write() {
    let solution = "import asyncio
await asyncio.gather(look(a=1, b=2), look(b=2, a=1), look(a=2))
print(await look(a=2), await refund(amount=5))";
    let project = solvable(TOOLS, solution);
    project.run("run scenarios/s.yaml --simulate").exits(0);
    assert_eq!(project.read("scenarios/log"), "look\nlook\n");
}
