//! Grading, from a scenario's `expect` to the pass count in the results.

use serde_json::{Value, json};

use crate::support::{Api, Project, calls, says};

const SCENARIO: &str = r#"
model: claude-sonnet-5-5
cache: none
params: { limit: 100 }
arms: { direct: { mode: direct } }
tools:
  - { name: top, source: { text: '{"id": "E07", "shop": "Harbour Inn", "spent": 1234.5}' } }
  - { name: refund, source: { text: done }, effect: write }
tasks:
  - prompt: Who spent most?
    solution: |
      import json
      top = json.loads(await top({}))
      print(f"Biggest spender: {top['id']} ({top['shop']}), total={top['spent']}")
    expect: "#;

/// The arm's `passed` after one trial in which the model makes these calls and gives this answer.
fn passed(expect: &str, made: &[(&str, Value)], answer: &str) -> Value {
    let project = Project::with_scenario(&format!("{SCENARIO}{expect}\n"));
    let api = Api::turns(made.iter().map(|call| calls(std::slice::from_ref(call))).chain([says(answer)]).collect());
    let results = project.run_live(&api.url, "run --live scenarios --rounds 1 --json").exits(0).json();
    results["scenarios"][0]["arms"][0]["passed"].clone()
}

#[test]
fn each_check_passes_a_right_answer_and_fails_a_wrong_one() {
    let cases = [
        ("{ contains: [E07], not_contains: E03 }", "Only e07.", "E07 and E03."),
        (r"{ regex: '^E\d+$' }", "E07", "It is E07"),
        ("{ number: { value: 1234.5, tolerance: 0.01 } }", "It is $1,234.50.", "It is $1,234.52."),
        ("{ json: { id: E07 } }", "So:\n```json\n{\"id\": \"E07\"}\n```", r#"{"id": "E07", "n": 1}"#),
        ("{ json_subset: { id: E07 } }", r#"It is {"id": "E07", "n": 1}."#, r#"{"n": 1}"#),
        (r#"{ python: 'int(answer) > params["limit"]' }"#, "101", "many"),
        ("{ python: 'assert answer.isupper()' }", "YES", "yes"),
        (r#"{ python: "import re\nre.search('E0', answer)" }"#, "E07", "nobody"),
        ("solution", "E07 paid $1,234.50 at the Harbour Inn.", "E07 paid $1,234.50 at the Airport Inn."),
    ];
    for (expect, right, wrong) in cases {
        assert_eq!([passed(expect, &[], right), passed(expect, &[], wrong)], [1, 0], "{expect}");
    }
}

#[test]
fn a_double_refund_fails() {
    let refund = || ("refund", json!({"order": "7"}));
    let in_python = r#"{ python: 'calls == [{"tool": "refund", "args": {"order": "7"}}]' }"#;
    for expect in ["{ calls: { tool: refund, args: { order: 7 } } }", in_python] {
        assert_eq!([passed(expect, &[refund()], "Done."), passed(expect, &[refund(), refund()], "Done.")], [1, 0]);
    }
    assert_eq!(passed("{ no_calls: refund }", &[refund()], "Done."), 0);
}

#[test]
fn a_task_with_no_check_is_ungraded_not_passed() {
    assert_eq!(passed("{}", &[], "Anything."), Value::Null);
}
