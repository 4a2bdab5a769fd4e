use serde_json::json;

use super::*;
use crate::util::yaml;

fn grade(expect: Value, answer: &str, calls: &[(&str, Value)]) -> Result<(), Failure> {
    let raw: Vec<_> = calls.iter().map(|(_, arguments)| crate::api::raw(arguments)).collect();
    let calls: Vec<_> = calls.iter().zip(&raw).map(|((tool, _), arguments)| (*tool, &**arguments)).collect();
    let attempt = Attempt { answer, calls: &calls, params: &Map::new(), solution_output: None };
    Grader::new(&yaml::built_in(&expect.to_string()), &Redactor::default()).grade(&attempt)
}

#[track_caller]
fn judge(expect: Value, right: &[&str], wrong: &[&str]) {
    for answer in right.iter() {
        assert_eq!(grade(expect.clone(), answer, &[]), Ok(()));
    }
    for answer in wrong.iter() {
        assert!(grade(expect.clone(), answer, &[]).is_err(), "{answer}");
    }
}

#[test]
fn text_is_found_in_any_case_but_not_inside_a_number() {
    judge(json!({"contains": "Player 2 wins"}), &["**Player 2**\nWins!"], &["Player 1 wins", ""]);
    judge(json!({"contains": "E07"}), &["E07,E14", "(e07).", "E07,500"], &["E070"]);
    judge(json!({"contains": "250"}), &["$250.00", "1, 250."], &["1,250", "2500", "250.5", "0.250", "250,000"]);
    judge(json!({"contains": "1234.5"}), &["$1,234.50"], &["1234.56"]);
    judge(json!({"not_contains": "E03"}), &["E030"], &["also e03"]);
    judge(json!({"regex": r"^Yes\b"}), &["Yes, it is"], &["yes", "Yesterday"]);
}

#[test]
fn numbers_are_read_as_people_write_them() {
    let right = ["1234.5", "It is $1,234.50.", "**1,234.5** USD", "total:1234.50", "合計1234.5円", "- 1234.5kg"];
    judge(json!({"number": 1234.5}), &right, &["11,234.50", "1234.51", "-$1,234.50", "v1.1234.5", "1234"]);
    judge(json!({"number": 7}), &["a 7-day trip", "7/20", "[100,7]"], &["E07", "INV-7", "2026-03-07", "7:30", "0.7"]);
    judge(json!({"number": -5}), &["-$5", "$-5", "(−5.0)"], &["5", "3-5"]);
    judge(json!({"number": {"value": 1.1, "tolerance": 0.1}}), &["1", "1.2"], &["1.21"]);
    judge(json!({"number": {"value": 200, "tolerance": "1%"}}), &["about 198"], &["197.9"]);
}

#[test]
fn json_is_found_in_prose_and_fences() {
    let right = ["Here [1]:\n```json\n{\"b\": [1.0, 2], \"a\": \"x\"}\n```", r#"{so} {"a":"x","b":[1,2]} it is"#];
    let wrong = [r#"{"a":"x","b":[2,1]}"#, r#"{"a":"x","b":[1,2],"c":0}"#, r#"[{"a":"x","b":[1,2]}]"#, "a is x"];
    judge(json!({"json": {"a": "x", "b": [1, 2]}}), &right, &wrong);
    judge(json!({"json": 7}), &["7", "```json\n7.0\n```"], &["\"7\"", "[7]"]);
    let subset = json!({"json_subset": {"rows": [{"a": 1}, {"a": 1, "b": 2}]}});
    judge(subset, &[r#"{"n":2,"rows":[{"a":1,"b":2},{"a":1,"b":3}]}"#], &[r#"{"rows":[{"a":1,"b":2}]}"#]);
}

#[test]
fn a_python_check_that_is_only_defined_never_passes() {
    let defined = "def check(\n    text,\n):\n    assert text == 'yes'\n# end\n";
    let failure = grade(json!({"python": defined}), "no", &[]).unwrap_err();
    assert!(failure.reason.contains("never calls"), "{failure:?}");
    judge(json!({"python": format!("{defined}check(answer)")}), &["yes"], &["no"]);
}

#[test]
fn calls_are_counted() {
    let refund = |order: Value| ("refund", json!({"order": order, "note": "late"}));
    let once = json!({"calls": {"tool": "refund", "args": {"order": 7}}});
    assert_eq!(grade(once.clone(), "", &[refund(json!("7"))]), Ok(()));
    let twice = grade(once.clone(), "", &[refund(json!(7)), refund(json!("7"))]).unwrap_err();
    assert_eq!(twice.reason, "`calls`: a call was made too often");
    assert!(twice.detail.starts_with(r#"expected 1 call of `refund` with {"order":7}; got: 2 calls"#));
    assert!(grade(once, "", &[refund(json!(8))]).unwrap_err().detail.contains("1 with other arguments"));

    let passing = |expect: Value| -> Vec<usize> {
        (0..4).filter(|&count| grade(expect.clone(), "", &vec![refund(json!(1)); count]).is_ok()).collect()
    };
    assert_eq!(passing(json!({"calls": "refund"})), [1]);
    assert_eq!(passing(json!({"calls": {"tool": "refund", "count": 2}})), [2]);
    assert_eq!(passing(json!({"calls": {"tool": "refund", "min": 2}})), [2, 3]);
    assert_eq!(passing(json!({"calls": {"tool": "refund", "max": 2}})), [0, 1, 2]);
    assert_eq!(passing(json!({"no_calls": "refund"})), [0]);
}

#[test]
fn a_solution_asks_for_its_values_and_not_its_wording() {
    let judge = |source: &str, printed: &str, right: &[&str], wrong: &[&str]| {
        let check = |answer| solution::check(printed, &solution::Labels::of(source), &Prose::new(answer));
        for answer in right.iter().chain([&printed]) {
            assert_eq!(check(answer), Ok(()));
        }
        for answer in wrong.iter() {
            assert!(check(answer).is_err(), "{answer}");
        }
    };
    judge(
        r#"print(f"Found {n} over budget\nworst: {id} at {shop}, {total}")"#,
        "Found 2 over budget\nworst: E07 at Harbour Inn, 5320.456000000001",
        &["Two people overspent. **E07** leads with $5,320.46, mostly at the Harbour Inn."],
        &[
            "2; E08, Harbour Inn, 5320.46",
            "2; E07, Airport Inn, 5320.46",
            "2; E07, Harbour Inn, 5320.44",
            "E07, Harbour Inn, 5320.46",
        ],
    );
    judge(
        "print(json.dumps(row))",
        r#"{"city_name": "Z\u00fcrich", "change": -0.30000000000000004, "final": true}"#,
        &["Zürich moved by -0.3."],
        &["Zürich moved by 0.3.", "Bern moved by -0.3."],
    );
    judge(
        r#"print("verdict:", "approved" if ok else "denied")"#,
        "verdict: denied",
        &["It is denied."],
        &["Approved."],
    );
    judge("print(id)", "9007199254740993", &["It is 9007199254740993."], &["9007199254740992"]);
    assert!(solution::check("\n", &solution::Labels::default(), &Prose::new("anything")).is_err());
}

#[test]
fn a_reason_quotes_nothing_and_a_detail_quotes_both_sides() {
    let checks = [
        json!({"contains": "4711"}),
        json!({"regex": "4711"}),
        json!({"number": 4711}),
        json!({"json": [4711]}),
        json!({"json_subset": [4711]}),
        json!({"calls": {"tool": "t", "args": {"a": 4711}}}),
    ];
    for expect in checks {
        let Failure { reason, detail } = grade(expect, "[815]", &[("t", json!({"a": 815}))]).unwrap_err();
        assert!(!prose::has_digit(&reason), "{reason}");
        assert!(detail.contains("4711") && detail.contains("815"), "{detail}");
    }
}

#[test]
fn expected_values_are_redacted_like_the_inputs() {
    let redactor = Redactor::new(&["email".to_owned()]).unwrap();
    let expect =
        json!({"contains": "ops@example.com", "regex": r"to: ops@example\.com$", "json_subset": ["ops@example.com"]});
    let grader = Grader::new(&yaml::built_in(&expect.to_string()), &redactor);
    let passes = |address: &str| {
        let answer = format!("[\"{0}\"] to: {0}", redactor.redact(address));
        grader.grade(&Attempt { answer: &answer, calls: &[], params: &Map::new(), solution_output: None }).is_ok()
    };
    assert!(passes("ops@example.com") && !passes("sales@example.com"));
}

#[test]
fn a_value_that_was_redacted_by_its_field_is_still_expected_by_itself() {
    let redactor = Redactor::new(&[r#""owner":"[^"]*""#.to_owned()]).unwrap();
    let seen = |owner: &str| redactor.redact(&json!({ "owner": owner }).to_string()).replace("owner", "to");
    let (right, wrong) = (seen("Front Desk"), seen("Back Office"));
    assert!(!right.contains("Desk"));
    judge(json!({"contains": "Front Desk"}), &[&right], &[&wrong]);
    judge(json!({"json": {"to": "Front Desk"}}), &[&right], &[&wrong]);
}
