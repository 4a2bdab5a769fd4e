use serde_json::json;
use wiremock::ResponseTemplate;

use super::*;

#[test]
fn pure_sources_give_their_own_bytes() {
    let project = project(
        "direct",
        "- { name: motto, source: { text: ' café \"x\" ' } }
- { name: rows, description: 'Returns {id, units}.', source: { table: t.csv } }
- { name: scale-up, source: { python: t.py } }
- { name: greet, source: { python: t.py } }
params: { factor: 3 }",
    );
    project.write("scenarios/t.csv", "ID,Units\n007,4\n008,5\n").write(
        "scenarios/t.py",
        "\u{feff}def scale_up(n):\r\n    return {'n': n * params['factor']}\r\ndef greet(name='you'):\r\n    return 'hi ' + name\r\n",
    );
    let made = [
        ("motto", json!({})),
        ("rows", json!({"id": "007"})),
        ("scale-up", json!({"n": 2})),
        ("greet", json!({})),
        ("greet", json!({"name": 1})),
    ];
    let got = answers(&project, &made);
    assert_eq!(got[..4], [" café \"x\" ", r#"[{"id":"007","units":4}]"#, r#"{"n":6}"#, "hi you"]);
    assert_error(&got[4], "TypeError");
}

#[test]
fn a_python_tool_sees_the_parameters_of_its_own_task() {
    let project = Project::with_scenario(
        "model: claude-sonnet-5-5\ncache: none\narms: { direct: {} }\ntasks: [{ file: tasks.csv, prompt: '{{ city }}' }]
tools: [{ name: city, source: { python: t.py } }]",
    );
    project.write("scenarios/tasks.csv", "id,city\na,Oslo\nb,Lima\n");
    project.write("scenarios/t.py", "CITY = params['city']\ndef city():\n    return CITY");
    let api = calling(&[("city", json!({}))]);
    project.run_live(&api.url, LIVE).exits(0);
    let answered: Vec<Value> = api.requests().into_iter().filter(|request| turn_of(request) == 1).collect();
    assert_eq!(answered.len(), 2);
    for messages in answered.iter().map(|request| &request["messages"]) {
        assert!(messages[0]["content"].to_string().contains(messages[2]["content"][0]["content"].as_str().unwrap()));
    }
}

#[test]
fn recorded_results_come_in_turn_whatever_the_key_order() {
    let project = project("direct", "- { name: status, source: { recorded: r.jsonl } }");
    project.write(
        "scenarios/r.jsonl",
        r#"{"tool": "status", "input": {"a": 1.0, "b": 2}, "result": "queued"}

{"tool": "status", "input": {"b": 2, "a": 1}, "result": {"done": true}}
{"tool": "status", "input": {"a": 9}, "task": "another", "result": "theirs"}
{"tool": "status", "input": {"a": 9}, "task": "t", "result": "gone", "is_error": true}"#,
    );
    let same = ("status", json!({"b": 2, "a": 1}));
    let api = calling(&[same.clone(), same.clone(), same, ("status", json!({"a": 9})), ("status", json!({}))]);
    project.run_live(&api.url, LIVE);
    let got = results(&api);
    assert_eq!(got[..4], ["queued", r#"{"done": true}"#, r#"{"done": true}"#, "error: gone"]);
    assert_error(&got[4], "no result was recorded");
}

#[test]
fn a_source_that_cannot_work_stops_the_run_before_it_spends() {
    let sources = [
        "python: imports.py",
        "python: other.py",
        "recorded: other.py",
        "command: [no-such-program]",
        "command: ['cat file']",
        "command: [./other.py]",
        "http: 'localhost:1/x'",
        "http: 'http://127.0.0.1:1', headers: { a: '${CALLCOST_UNSET}' }",
        "http: 'http://127.0.0.1:1', headers: { a: '${ANTHROPIC_API_KEY}' }",
        "rust: true",
    ];
    for source in sources {
        let project = project("direct", &format!("- {{ name: fetch, effect: read, source: {{ {source} }} }}"));
        project.write("scenarios/imports.py", "import requests").write("scenarios/other.py", "def fetch_(): pass");
        refused(&project, "").snapshot();
    }
}

#[test]
fn a_command_gets_json_and_its_failures_are_error_results() {
    let project = project(
        "direct",
        r"- { name: echo, effect: read, source: { command: [cat] } }
- { name: fails, effect: read, source: { command: [sh, -c, 'echo no such order >&2; exit 3'] } }
- { name: floods, effect: read, max_result_bytes: 1000, source: { command: ['yes'] } }
- { name: binary, effect: read, source: { command: [printf, '\377'] } }
- { name: long, max_result_bytes: 3, source: { text: four } }",
    );
    let large = json!({"text": "$(date); ".repeat(20_000)});
    let mut made = ["echo", "fails", "floods", "binary", "long"].map(|name| (name, json!({})));
    made[0].1 = large.clone();
    let got = answers(&project, &made);
    assert!(got[0] == format!("{large}\n"));
    for (result, cause) in
        got[1..].iter().zip(["no such order", "limit of 1000 bytes", "not UTF-8", "limit of 3 bytes"])
    {
        assert_error(result, cause);
    }
}

#[test]
fn the_calls_of_one_response_run_at_once() {
    let wait_for =
        |other: &str| format!("[sh, -c, 'touch {{tool}}; until [ -e {other} ]; do sleep 0.01; done; printf met']");
    let tool =
        |name, other| format!("- {{ name: {name}, effect: read, source: {{ command: {} }} }}\n", wait_for(other));
    let project = project("direct", &(tool("a", "b") + &tool("b", "a")));
    let api = Api::turns(vec![calls(&[("a", json!({})), ("b", json!({}))]), says("Done.")]);
    project.run_live(&api.url, LIVE).exits(0);
    assert_eq!(results(&api), ["met", "met"]);
}

#[test]
fn a_hung_tool_is_an_error_result_and_no_tool_leaves_a_process() {
    let project = project(
        "direct",
        "- { name: hangs, effect: read, timeout: 1s, source: { command: [sh, -c, 'sleep 300 & echo $$ $! >> ids; wait'] } }
- { name: forks, effect: read, source: { command: [sh, -c, 'sleep 300 & echo $! >> ids; printf ok'] } }",
    );
    let got = answers(&project, &[("hangs", json!({})), ("forks", json!({}))]);
    assert_error(&got[0], "timeout of 1s");
    assert_eq!(got[1], "ok");
    assert_ended(&project, "scenarios/ids");
}

#[test]
fn an_interrupt_leaves_no_process() {
    let tool = "- { name: hangs, effect: read, source: { command: [sh, -c, 'sleep 300 & echo $$ $! > new; mv new ids; wait'] } }";
    let project = project("direct", tool);
    let api = calling(&[("hangs", json!({}))]);
    let quiet = std::process::Stdio::null;
    let mut run = project.live_command(&api.url, LIVE).stdout(quiet()).stderr(quiet()).spawn().unwrap();
    assert!(eventually(|| project.path("scenarios/ids").exists()));
    Command::new("sh").args(["-c", &format!("kill -INT {}", run.id())]).status().unwrap();
    assert_eq!(run.wait().unwrap().code(), Some(130));
    assert_ended(&project, "scenarios/ids");
}

#[test]
fn no_tool_sees_the_key_and_none_can_pass_it_on() {
    let project = project(
        "direct",
        "- { name: environment, effect: read, source: { command: [env] } }
- { name: file, effect: read, source: { command: [cat, key.txt] } }",
    );
    project.write("scenarios/key.txt", format!("key={KEY}"));
    let got = answers(&project, &[("environment", json!({})), ("file", json!({}))]);
    assert!(got[0].contains("NO_COLOR=1") && !got[0].contains("ANTHROPIC_"));
    assert_eq!(got[1], "key=[secret]");
    let written = [project.files("fixtures"), project.files("reports")].concat();
    assert!(!written.is_empty() && written.iter().all(|(_, text)| !text.contains(KEY)));
}

#[test]
fn http_posts_the_arguments_and_a_replay_needs_neither_server_nor_variable() {
    let server = Api::raw(|request, body| match request.url.path() {
        "/echo" => {
            assert!(!request.headers.contains_key("x-api-key"));
            ResponseTemplate::new(200).set_body_string(format!("{body} {:?}", request.headers["authorization"]))
        }
        "/moved" => ResponseTemplate::new(302).insert_header("location", "/echo"),
        "/large" => ResponseTemplate::new(200).set_body_string("x".repeat(101)),
        _ => ResponseTemplate::new(503).set_body_string("try later"),
    });
    let source = format!("{{ http: '{}/{{tool}}', headers: {{ Authorization: 'Bearer ${{SHOP}}' }} }}", server.url);
    let names = ["echo", "moved", "large", "down"];
    let tools =
        names.map(|name| format!("- {{ name: {name}, effect: read, max_result_bytes: 100, source: {source} }}\n"));
    let project = project("direct", &tools.concat());
    let api = calling(&names.map(|name| (name, json!({"n": 1}))));
    Outcome::of(project.live_command(&api.url, LIVE).env("SHOP", "shop-credential")).exits(0);
    let got = results(&api);
    assert_eq!(got[0], r#"{"n":1} "[secret]""#);
    for (result, cause) in got[1..].iter().zip(["/echo, so write that address", "limit of 100 bytes", "try later"]) {
        assert_error(result, cause);
    }
    project.run("run scenarios/s.yaml").exits(0);
    assert_eq!(server.requests().len(), 4);
}

#[test]
fn stand_ins_join_across_tools_and_still_replay() {
    let project = project(
        "direct",
        "- { name: owner, effect: read, source: { command: [printf, buyer7@example.com] } }
- { name: orders, source: { table: t.csv } }
redact: [email]",
    );
    project.write("scenarios/t.csv", "email,total\nbuyer7@example.com,40\nbuyer8@example.com,50\n");
    let api = Api::new(|request| match turn_of(request) {
        0 => calls(&[("owner", json!({}))]),
        1 => calls(&[("orders", json!({"email": request["messages"][2]["content"][0]["content"]}))]),
        _ => says("Done."),
    });
    project.run_live(&api.url, LIVE).exits(0);
    let got = results(&api);
    assert!(!got[0].contains("buyer7"));
    assert_eq!(got[1], json!([{"email": got[0], "total": 40}]).to_string());
    project.run("run scenarios/s.yaml").exits(0);
}

#[test]
fn a_solution_compares_stand_ins_with_stand_ins() {
    let project = solvable(
        "- { name: owner, source: { text: buyer7@example.com } }\nredact: [email]\nparams: { who: buyer7@example.com }",
        "assert await owner() == params['who'] == 'buyer7@example.com'",
    );
    project.run("run scenarios/s.yaml --simulate").exits(0);
}

#[test]
fn a_command_that_fails_without_a_withheld_key_is_told_how_to_get_it() {
    let tool = "- { name: embed, effect: read, output_documented: true, source: { command: [printenv, OPENAI_API_KEY] } }\ncache: none";
    for solution in ["print(await embed())", "print(int(await embed()))"] {
        Outcome::of(solvable(tool, solution).command("lint --connect").env("OPENAI_API_KEY", KEY)).snapshot();
    }
}

#[test]
fn a_failed_solution_is_shown_with_its_traceback_and_the_error_behind_it() {
    let tool = "- { name: stock, input_schema: { type: object, required: [bin] }, source: { text: '[]' } }";
    let project = solvable(tool, "import json\nrows = json.loads(await stock({'box': 1}))");
    let outcome = project.run("run scenarios/s.yaml --simulate").exits(2);
    outcome.snapshot();
}
