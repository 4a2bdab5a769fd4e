use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::redactor::is_stand_in;
use super::*;

const BUILT_IN: [&str; 6] = ["email", "phone", "card", "ssn", "iban", "ip"];

fn redactor(patterns: &[&str]) -> Redactor {
    Redactor::new(&patterns.iter().map(ToString::to_string).collect::<Vec<_>>()).unwrap()
}

#[test]
fn each_built_in_value_is_replaced_whole_and_restored() {
    let redactor = redactor(&BUILT_IN);
    let values = [
        "front.o'desk+eu@mail.example.com",
        "+1 (202) 555-0143",
        "(202) 555-0143",
        "202.555.0143",
        "+442079460958",
        "020 7946 0958",
        "4111 1111 1111 1111",
        "378282246310005",
        "078-05-1120",
        "BE68 5390 0754 7034",
        "DE89370400440532013000",
        "192.0.2.17",
        "2001:db8::8a2e:370:7334",
        "ops%40example.com",
        "мария@почта.рф",
        "用户@例子.中国",
        "202–555–0143",
        "0044 20 7946 0958",
        "(030) 1234 5678",
    ];
    for value in values {
        let text = format!("See '{value} EUR'.");
        let hidden = redactor.redact(&text);
        assert!(is_stand_in(&hidden[5..hidden.len() - 6]), "{value} became {hidden}");
        let mut arguments = json!({ "to": [hidden] });
        redactor.restore(&mut arguments);
        assert_eq!(arguments, json!({ "to": [text] }));
    }
    assert_eq!(redactor.redact("4111 1111 1111 1111 123"), format!("{} 123", redactor.redact(values[6])));
}

#[test]
fn other_figures_are_left_alone() {
    let text = "2026-03-04 12:30:45 +0100, 04-03-2026, 1767225600000, 4111111111111112, 0.4111111111111111, \
                +1234567.89, v1.2.3, 1.2.3.400, add::face, 100 200 300, INV-2041, 02134-1234, pkg@1.2.3";
    assert_eq!(redactor(&BUILT_IN).redact(text), text);
}

#[test]
fn the_stand_ins_of_released_fixtures_can_still_be_made() {
    let hidden = redactor(&["email", "ip", r"C-\d+"])
        .with_key(Key::Public)
        .redact("ops@example.com 192.0.2.17 C-77")
        .into_owned();
    assert_eq!(hidden, "user275074363082@anon.example 242.127.224.210 anon288428012786");
}

#[test]
fn json_keeps_its_layout_and_types_and_hides_nothing_behind_escapes() {
    let redactor = redactor(&["email", "card"]);
    let (mail, card) = (redactor.redact("ops@example.com"), redactor.redact("4111111111111111"));
    let text = r#"{"a": "to\nops\u0040example.com",  "b": "[\"x\\nops@example.com\"]", "c": 4111111111111111}"#;
    assert_eq!(redactor.redact(text), format!(r#"{{"a": "to\n{mail}",  "b": "[\"x\\n{mail}\"]", "c": {card}}}"#));
    let mut number: Value = serde_json::from_str(&card).unwrap();
    redactor.restore(&mut number);
    assert_eq!(number, json!(4111111111111111_u64));
}

#[test]
fn a_pattern_can_go_by_a_field_or_a_label() {
    let redactor = redactor(&[r#""owner": ?"[^"]*""#, "Owner: (?<value>.+)"]);
    let hidden = stand_in_by_context("Front Desk");
    assert_eq!(redactor.redact(r#"{"owner": "Front Desk", "n": 1}"#), format!(r#"{{"owner": "{hidden}", "n": 1}}"#));
    assert_eq!(redactor.redact("Owner: Front Desk\nn: 1"), format!("Owner: {hidden}\nn: 1"));
}

#[test]
fn bare_digits_are_hidden_only_where_something_names_them() {
    let redactor = redactor(&["phone", "ssn"]);
    let row = r#"{"Mobile No":2025550143,"phones":["2025550144","555-0145"],"ssn":"078051120","order":2025550199}"#;
    let hidden: Value = serde_json::from_str(&redactor.redact(row)).unwrap();
    assert_eq!((stand_ins(&hidden.to_string()).count(), &hidden["order"]), (4, &json!(2025550199)));
    let phone = &hidden["Mobile No"];
    assert_eq!(redactor.redact("Her phone is 2025550143."), format!("Her phone is {phone}."));
    assert_eq!(redactor.redact("Find 2025550143"), "Find 2025550143");
    redactor.learn(row);
    assert_eq!(redactor.redact("Find 2025550143 and 2025550199"), format!("Find {phone} and 2025550199"));
}

#[test]
fn a_stand_in_from_elsewhere_is_not_guessed() {
    let mut arguments = json!([redactor(&["email"]).redact("ops@example.com")]);
    let fresh = redactor(&["email"]);
    fresh.restore(&mut arguments);
    assert!(fresh.has_unknown(&arguments));
}

#[test]
fn a_bare_word_is_taken_for_a_typo() {
    let help = |entry: &str| Redactor::new(&[entry.to_owned()]).err().unwrap().to_string();
    assert!(help("emails").contains("did you mean `email`?"));
    assert!(help("surname").contains("write `(surname)`"));
    assert!(help("(open").contains("not valid"));
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn redacting_twice_changes_nothing_and_json_stays_valid(
        text in "(ops@example\\.com|192\\.0\\.2\\.1|\\+1 202 555 0143|4111111111111111|[0-9]{1,8}|[a-zé \n\"\\\\.:@-])*",
        number: i64,
    ) {
        static REDACTORS: std::sync::LazyLock<[Redactor; 4]> = std::sync::LazyLock::new(|| {
            [&BUILT_IN[..], &["email", r"\d{4}"], &[r"\S+"], &[r#""n":[^,]*"#, "a*"]].map(redactor)
        });
        for redactor in REDACTORS.iter() {
            let once = redactor.redact(&text);
            prop_assert_eq!(&redactor.redact(&once), &once);
            let json = json!({"n": number, "t": text}).to_string();
            let once = redactor.redact(&json);
            prop_assert!(serde_json::from_str::<Value>(&once).is_ok(), "{}", once);
            prop_assert_eq!(&redactor.redact(&once), &once);
        }
    }
}
