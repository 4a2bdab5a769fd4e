//! `check` on a user's own program.

use super::*;

/// The shared folder's hand-written loop, recorded against the strict mock.
fn recorded_program(mock: &Mock) -> Project {
    let project = Project::with_scenario(
        "name: books\nagent: { command: [node, app.mjs, '{{ prompt }}'], read: [list_*, get_*] }\n\
         volume: { tasks_per_month: 100000 }\ntasks:\n  - { id: audit, prompt: Who is over budget?, expect: { contains: [E07] } }\n",
    );
    let read = |file: &str| std::fs::read_to_string(shared().join("mock-api").join(file)).unwrap();
    project.write("scenarios/app.mjs", read("agents/plain_loop.mjs"));
    for table in ["scenarios/staff.csv", "scenarios/expenses.csv"] {
        project.write(table, read(table));
    }
    project.run_live(&format!("{}/audit", mock.url), "run --live --rounds 1").exits(0);
    mock.ledger();
    project
}

#[test]
#[ignore = "needs shared/ and Node"]
fn each_change_to_a_program_is_named() {
    let mock = Mock::start();
    let project = recorded_program(&mock);
    let original = project.read("scenarios/app.mjs");
    let long = "Check every line twice. ".repeat(500);
    let title = "await fetch(`${ANTHROPIC_BASE_URL}/v1/messages`, { method: 'POST', body: JSON.stringify({ \
                 model: 'claude-sonnet-4-6', max_tokens: 20, messages: [{ role: 'user', content: 'Title this. '.repeat(3000) }] }) });\nfor (;;)";
    let adopted = "tools: [...tools.map((tool) => ({ ...tool, allowed_callers: ['code_execution_20260120'] })), \
                   { type: 'code_execution_20260120', name: 'code_execution' }], messages }";
    let reads_adopted = adopted.replace("(tool) => (", "(tool) => tool.name.startsWith('flag') ? tool : (");
    let cases = [
        ("for (;;)", "for (;;)", 0, json!([]), "nothing has changed"),
        ("You audit travel", "You check travel", 0, json!(["system prompt"]), "Behaviour has not been measured"),
        ("You audit travel", &long, 1, json!(["system prompt"]), "times as long: +$"),
        ("claude-sonnet-4-6", "claude-opus-5-5", 1, json!(["model"]), "to claude-opus-5-5: +$"),
        (
            "[1]), line }",
            "[1]), line, copy: line, again: line }",
            1,
            json!(["results of get_expenses"]),
            "times as much: +$",
        ),
        ("for (;;)", title, 1, json!(["requests"]), "makes other requests"),
        (
            "name: 'list_staff'",
            "name: 'list_people'",
            1,
            json!(["new tool list_people", "removed tool list_staff"]),
            "which is gone",
        ),
        ("tools, messages }", adopted, 0, json!(["scripts call flag_employee"]), "counts as a write"),
        ("tools, messages }", &reads_adopted, 0, json!([]), "nothing has changed"),
        (
            "You audit travel expenses.'",
            "You audit travel expenses.', metadata: { user_id: `${Math.random()}` }",
            0,
            json!([]),
            "nothing has changed",
        ),
        ("for (;;)", "for (let i = 0; i < 2; i++)", 1, json!([]), "no longer finishes"),
    ];
    for (from, to, code, ids, words) in cases {
        project.write("scenarios/app.mjs", &original);
        edit(&project, "scenarios/app.mjs", from, to);
        project.run_live(&format!("{}/audit", mock.url), "check").exits(code).says(words);
        let report: Value = serde_json::from_str(&project.read("reports/latest/check.json")).unwrap();
        let mut found = change_ids(&report).as_array().unwrap().clone();
        found.sort_by_key(Value::to_string);
        assert_eq!(json!([found, report["checks"].as_array().unwrap().len()]), json!([ids, 1]), "{words}");
    }
    // Once its scripts are accepted, going back to direct calls is a rise in cost.
    project.write("scenarios/app.mjs", original.replace("tools, messages }", &reads_adopted));
    project.run("check --accept").exits(0);
    project.write("scenarios/app.mjs", &original);
    let report = project.run("check --json").exits(1).json();
    assert_eq!(
        json!([change_ids(&report), report["checks"][0]["name"]]),
        json!([["way of calling"], "way of calling"])
    );
    project.run("check --accept").exits(0);
    assert_eq!(change_ids(&project.run("check --json").exits(0).json()), json!([]));

    edit(&project, "scenarios/s.yaml", "name: books", "name: ledger");
    edit(&project, "scenarios/s.yaml", "id: audit", "id: review");
    assert_eq!(
        change_ids(&project.run("check --json").exits(0).json()),
        json!(["renamed scenario", "renamed task audit"])
    );
    assert_eq!(mock.ledger()["requests"], 0);
    assert!(project.files("").iter().all(|(path, _)| !path.ends_with("flagged.txt")));

    // The command that check advises works on the adopted program too.
    std::fs::rename(project.path("fixtures/books"), project.path("fixtures/ledger")).unwrap();
    edit(&project, "scenarios/app.mjs", "tools, messages }", adopted);
    let results = project.run_live(&format!("{}/audit", mock.url), "run --live --rounds 1 --json").exits(0).json();
    let from_code = [0, 1].map(|arm| &results["scenarios"][0]["arms"][arm]["totals"]["code_calls"]);
    assert_eq!(json!([from_code, mock.ledger()["rejected"]]), json!([[0, 21], []]));
}
