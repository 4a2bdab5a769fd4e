//! What reads a model's answer or a tool's text: the graders, redaction and the reading of descriptions.
#![no_main]

use std::sync::LazyLock;

use callcost::internals::privacy::redact::Redactor;
use callcost::internals::tools::grade::{Attempt, Grader};
use serde_json::json;

static GRADERS: LazyLock<[Grader; 4]> = LazyLock::new(|| {
    let checks = [
        json!({"json": {"a": [1]}}),
        json!({"number": [1234.5]}),
        json!({"contains": ["E07"]}),
        json!({"solution": true}),
    ];
    checks.map(|check| Grader::new(&serde_json::from_value(check).unwrap(), &Redactor::default()))
});
static REDACTOR: LazyLock<Redactor> =
    LazyLock::new(|| Redactor::new(&["email", "phone", "card", "ip", "ssn", "iban"].map(str::to_owned)).unwrap());

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (answer, printed) = text.split_once('\0').unwrap_or((text, "7"));
    let attempt = Attempt { answer, calls: &[], params: &Default::default(), solution_output: Some(printed) };
    GRADERS.iter().for_each(|grader| drop(grader.grade(&attempt)));
    let redactor = REDACTOR.clone();
    redactor.restore(&mut redactor.redact(text).into());
    callcost::internals::tools::spells_out_output(text);
});
