//! Tables, task files and redaction, as they reach the API.

use serde_json::{Value, json};

use crate::support::{Api, Project, calls, says, turn_of};

const LIVE: &str = "run --live scenarios --rounds 1";

fn project(source: &str, rest: &str) -> Project {
    Project::with_scenario(&format!(
        "model: claude-sonnet-5-5\ncache: none\narms: {{ direct: {{ mode: direct }} }}\n\
         tools: [{{ name: find, description: 'Returns a JSON list of {{id, amount}}.', source: {source} }}]\n{rest}\n"
    ))
}

fn result_of(source: &str, file: &str, content: &str, arguments: Value) -> Value {
    let project = project(source, "tasks: [{ prompt: Look. }]");
    project.write(&format!("scenarios/{file}"), content);
    let api = Api::turns(vec![calls(&[("find", arguments)]), says("Done.")]);
    project.run_live(&api.url, LIVE).exits(0);
    api.results().remove(0)
}

#[test]
fn every_format_sends_the_same_bytes() {
    let files = [
        ("t.csv", "id,amount\n007,1234.5\n7,2\n"),
        ("t.csv", "\u{feff}Payments;\r\n;\r\nID;AMOUNT\r\n007;1.234,50\r\n\r\n7;2\r\n"),
        ("t.json", r#"[{"id": "007", "amount": 1234.50}, {"id": "7", "amount": 2}]"#),
        ("t.jsonl", "{\"id\": \"007\", \"amount\": 1234.5}\r\n{\"id\": \"7\", \"amount\": 2}"),
    ];
    for (file, content) in files {
        let result = result_of(&format!("{{ table: {file} }}"), file, content, json!({"Id": "007"}));
        assert_eq!(result["content"], r#"[{"id":"007","amount":1234.5}]"#, "{content}");
    }
}

#[test]
fn an_argument_that_is_no_column_is_an_error_that_names_the_columns() {
    let result = result_of("{ table: t.csv }", "t.csv", "id,amount\na,1\n", json!({"limit": 5}));
    assert_eq!(result["is_error"], true);
    assert!(result["content"].as_str().unwrap().contains("id, amount"));
}

#[test]
fn an_ambiguous_number_stops_the_run_until_the_scenario_settles_it() {
    let content = "id;amount\na;5\nb;1.234\n";
    let project = project("{ table: t.csv }", "tasks: [{ prompt: Look. }]");
    project.write("scenarios/t.csv", content);
    let api = Api::turns(vec![says("Done.")]);
    project.run_live(&api.url, LIVE).exits(2).snapshot();
    assert!(api.requests().is_empty());

    let result = result_of(r#"{ table: t.csv, decimal: "," }"#, "t.csv", content, json!({"id": "b"}));
    assert_eq!(result["content"], r#"[{"id":"b","amount":1234}]"#);
}

#[test]
fn each_row_of_a_task_file_is_a_task() {
    let tasks = "tasks: [{ file: tasks.csv, prompt: 'Order {{ order_no }}?', expect: { number: '{{ due }}' } }]";
    let project = project("{ text: none }", tasks);
    project.write("scenarios/tasks.csv", "Open orders\r\n\r\nID;Order No;Due\r\nfirst;007;12,5\r\nsecond;012;99\r\n");
    let api = Api::turns(vec![says("It comes to $12.50.")]);
    let results = project.run_live(&api.url, &format!("{LIVE} --json")).exits(0).json();
    let arm = &results["scenarios"][0]["arms"][0];
    assert_eq!((&arm["trials"], &arm["passed"]), (&json!(2), &json!(1)));
    let sent = json!(api.requests()).to_string();
    assert!(sent.contains("Order 007?") && sent.contains("Order 012?"));
}

#[test]
fn a_row_that_cannot_be_a_task_is_named_with_its_column() {
    let project = project(
        "{ text: none }",
        "tasks:\n- file: t.csv\n  prompt: '{{ question }}'\n  expect: { number: '{{ due }}' }",
    );
    for row in ["b,Due?,N/A", "b,Due?,about 9", "b,,9"] {
        project
            .write("scenarios/t.csv", format!("id,question,due\na,Due?,12\n{row}\n"))
            .run("lint")
            .exits(2)
            .snapshot();
    }
}

#[test]
fn redacted_values_still_join_grade_and_replay() {
    let rest = "redact: [email]\ntasks: [{ prompt: Who paid 20?, expect: { contains: sales@example.com } }]";
    let project = project("{ table: t.csv }", rest);
    project.write("scenarios/t.csv", "id,amount\nops@example.com,10\nsales@example.com,20\n");
    let api = Api::new(|request| {
        let last = request["messages"].as_array().unwrap().last().unwrap()["content"][0]["content"].as_str();
        let rows: Value = serde_json::from_str(last.unwrap_or("[]")).unwrap();
        match turn_of(request) {
            0 => calls(&[("find", json!({"amount": 20}))]),
            1 => calls(&[("find", json!({"id": rows[0]["id"]}))]),
            _ => says(&format!("It was {}.", rows[0]["id"])),
        }
    });
    for outcome in [project.run_live(&api.url, &format!("{LIVE} --json")), project.run("run scenarios --json")] {
        assert_eq!(outcome.exits(0).json()["scenarios"][0]["arms"][0]["passed"], 1);
    }
    let written = format!("{:?}{:?}{:?}", api.requests(), project.files("fixtures"), project.files("reports"));
    assert!(written.contains("@anon.example") && !written.contains("@example.com"));
}

#[test]
fn a_stand_in_that_only_a_command_knew_replays_through_a_pure_tool() {
    let project = Project::with_scenario(
        "model: claude-sonnet-5-5\ncache: none\narms: { direct: {} }\nredact: [email]\ntasks: [{ prompt: Look. }]\ntools:
- { name: owner, effect: read, source: { command: [printf, 'ops@%s.com', example] } }
- { name: domain, source: { python: t.py } }",
    );
    project.write("scenarios/t.py", "def domain(address):\n    return address.split('@')[1]");
    let api = Api::new(|request| {
        let last = &request["messages"].as_array().unwrap().last().unwrap()["content"][0]["content"];
        match turn_of(request) {
            0 => calls(&[("owner", json!({}))]),
            1 => calls(&[("domain", json!({"address": last}))]),
            _ => says("Done."),
        }
    });
    let live = project.run_live(&api.url, &format!("{LIVE} --json")).exits(0).json();
    assert_eq!(api.results()[1]["content"], "example.com");
    assert_eq!(project.run("run scenarios --json").exits(0).json()["totals"], live["totals"]);
}

#[test]
fn a_misspelt_pattern_stops_the_run() {
    let project = project("{ text: none }", "redact: [emial]\ntasks: [{ prompt: Look. }]");
    project.run_live(&Api::turns(vec![says("Done.")]).url, LIVE).exits(2).snapshot();
}
