//! What the API and the program each see, in every mode, and what is kept of it.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::program::{blocks, live, play, project, request, shape, statuses, stock_model, user};
use crate::support::{Api, KEY, Project, calls, says, streamed};

const ALL_MODES: &str = "arms: { direct: {}, programmatic: {}, mixed: {}, self-hosted: {} }";

#[test]
fn every_mode_runs_the_reads_and_no_write_and_replays_with_no_program() {
    let (project, api) = (project("stubs: { reorder: ordered }", ALL_MODES), Api::new(stock_model));
    let played = live(&project, &api, "--json", |program| {
        assert_ne!(program.key, KEY);
        program.ask(&json!({"model": "claude-sonnet-5-5", "max_tokens": 9, "messages": [user("Name it")]}))?;
        program.answer(|_| {})
    });
    let results = played.outcome.exits(0).json();
    assert_eq!(statuses(&results), ["direct passed", "programmatic passed", "mixed passed", "self-hosted passed"]);
    assert_eq!(played.ran, ["get_stock"; 2 + 2 + 2 + 3]);
    assert_eq!([&results["totals"]["requests"], &json!(api.requests().len())], [4 + 5 + 5 + 4; 2]);
    let stubs =
        api.requests().iter().filter(|request| blocks(request).iter().any(|b| b["content"] == "ordered")).count();
    assert_eq!(stubs, 4);

    let replay = play(&project, project.command("run scenarios --json"), |_| None);
    assert_eq!((replay.starts, &replay.outcome.exits(0).json()["totals"]), (0, &results["totals"]));
    assert_eq!(project.read("fixtures/s/.gitignore").lines().last(), Some("*"));
}

#[test]
fn the_direct_arm_sends_what_the_program_wrote() {
    let headers = Arc::new(Mutex::new(Vec::new()));
    let seen = headers.clone();
    let api = Api::raw(move |http, body| {
        let header = |name| http.headers[name].to_str().unwrap().to_owned();
        seen.lock().unwrap().push(["anthropic-version", "anthropic-beta", "x-api-key"].map(header));
        streamed(&if blocks(body).is_empty() { calls(&[("get_stock", json!({}))]) } else { says("seven") })
    });
    let written = Mutex::new(Vec::new());
    let played = live(&project("", ""), &api, "--arm direct", |program| {
        let mut history = vec![user("How many?")];
        loop {
            let mut body = request(&history);
            (body["temperature"], body["novel"], body["tools"][0]["novel"]) =
                (json!(0.5), json!({"a": [1]}), json!(true));
            let reply = program.post(
                "/v1/messages?beta=true",
                "anthropic-version: 2023-06-01\r\nanthropic-beta: a, b\r\n",
                &body,
            )?;
            body["stream"] = true.into();
            written.lock().unwrap().push(body);
            if program.take(&serde_json::from_str(&reply).unwrap(), &mut history).is_some() {
                return Some(String::new());
            }
        }
    });
    played.outcome.exits(0);
    assert_eq!(api.requests(), written.into_inner().unwrap());
    assert_eq!(*headers.lock().unwrap(), [["2023-06-01", "a,b", KEY]; 2]);
}

#[test]
fn a_stub_stands_in_its_calls_place_and_an_allowed_write_reaches_the_program() {
    let (project, api) = (project("", ""), Api::new(stock_model));
    live(&project, &api, "--arm direct", |program| program.answer(|_| {})).outcome.exits(0);
    let last = api.requests().pop().unwrap();
    let [.., write, _, stub, _] = blocks(&last)[..] else { panic!("{last}") };
    assert_eq!(
        [&write["name"], &stub["content"], &stub["tool_use_id"]],
        [&json!("reorder"), &json!(r#"{"ok":true}"#), &write["id"]]
    );

    let allowed = live(&project, &api, "--arm direct --fresh --allow-writes reorder", |program| program.answer(|_| {}));
    assert_eq!(allowed.ran, ["get_stock", "reorder", "get_stock"]);
}

#[test]
fn a_stream_has_block_events_even_when_no_model_ran() {
    let streams = Mutex::new(Vec::new());
    let played = live(&project("", ""), &Api::new(stock_model), "--arm programmatic", |program| {
        let mut history = vec![user("How many?")];
        loop {
            let mut body = request(&history);
            body["stream"] = true.into();
            let events = program.post("/messages", "", &body)?;
            streams.lock().unwrap().push(events.contains("content_block_delta"));
            let reply = callcost::internals::api::stream::fold_body(events.as_bytes()).unwrap();
            if let Some(text) = program.take(&serde_json::from_slice(&reply.to_body()).unwrap(), &mut history) {
                return Some(format!("echo {text}"));
            }
        }
    });
    played.outcome.exits(0);
    assert_eq!(streams.into_inner().unwrap(), [true; 3]);
}

fn mark_last_block(body: &mut Value) {
    let last = body["messages"].as_array_mut().unwrap().last_mut().unwrap();
    if let Some(text) = last["content"].as_str() {
        last["content"] = json!([{"type": "text", "text": text}]);
    }
    last["content"].as_array_mut().unwrap().last_mut().unwrap()["cache_control"] = json!({"type": "ephemeral"});
}

#[test]
fn a_caching_program_gets_a_tag_and_no_marker_on_a_scripts_results() {
    let api = Api::new(stock_model);
    live(&project("", ""), &api, "--arm programmatic", |program| program.answer(mark_last_block)).outcome.exits(0);
    let requests = api.requests();
    let opening = &blocks(&requests[0])[0];
    assert!(
        opening["text"].as_str().unwrap().starts_with("[ref ") && opening["cache_control"].is_object(),
        "{opening}"
    );
    for resume in &requests[1..] {
        assert!(blocks(resume).iter().all(|block| block["cache_control"].is_null()), "{resume}");
        assert_eq!([&resume["cache_control"]["type"], &resume["container"]], ["ephemeral", "container_1"]);
    }
}

#[test]
fn an_arm_changes_the_model_the_effort_the_search_and_the_caching() {
    let arm = "arms: { a: { mode: direct, model: claude-opus-5-5, effort: low, tool_search: bm25, cache: none } }";
    let api = Api::new(stock_model);
    let played = live(&project("", arm), &api, "", |program| {
        program.ask(&json!({"model": "claude-haiku-5-5", "max_tokens": 9, "messages": [user("Name it")]}))?;
        program.answer(mark_last_block)
    });
    played.outcome.exits(0);
    let (title, first) = (&api.requests()[0], &api.requests()[1]);
    assert_eq!(
        [&title["model"], &first["model"], &first["output_config"]["effort"]],
        ["claude-haiku-5-5", "claude-opus-5-5", "low"]
    );
    assert_eq!(
        [&first["tools"][0]["name"], &first["tools"][1]["defer_loading"]],
        [&json!("tool_search_tool_bm25"), &json!(true)]
    );
    assert_eq!(first["messages"], json!([user(json!([{"type": "text", "text": "How many?"}]))]));
}

#[test]
fn an_exit_code_is_a_grade_and_the_answer_is_what_was_printed() {
    let tasks = "tasks:\n- { id: a, prompt: exit 0 }\n- { id: b, prompt: exit 1 }\n\
                 - { id: c, prompt: echo eight, expect: { contains: seven } }\n- { id: d, prompt: ':', expect: { contains: seven } }";
    let played = live(&project("", tasks), &Api::new(stock_model), "--arm direct --json", |program| {
        program.answer(|_| {}).map(|_| program.arguments.clone())
    });
    assert_eq!(statuses(&played.outcome.json()), ["direct passed", "direct failed", "direct failed", "direct passed"]);
}

#[test]
fn a_conversation_may_end_on_the_tool_that_carries_the_answer() {
    let api = Api::new(|_| calls(&[("reorder", json!({"answer": 7}))]));
    let behave = |program: &super::program::Program| {
        let mut body = request(&[user("How many?")]);
        (body["model"], body["tool_choice"]) = (json!("claude-sonnet-4-6"), json!({"type": "any"}));
        program.ask(&body).map(|_| "echo seven".to_owned())
    };
    let played = live(&project("final: reorder", ""), &api, "--arm direct --json", behave);
    assert!(!played.outcome.stderr.contains("endless-tool-choice"), "{}", played.outcome.stderr);
    assert_eq!(statuses(&played.outcome.exits(0).json()), ["direct passed"]);
    live(&project("", ""), &api, "--arm direct", behave).outcome.exits(3).snapshot_stderr();
    assert_eq!(api.requests().len(), 1 + 3);
}

#[test]
fn a_changed_program_is_recorded_anew_and_a_changed_clock_is_not() {
    let (project, api) = (project("", ""), Api::new(stock_model));
    let requests_with = |system: &str| {
        live(&project, &api, "--arm direct", |program| program.answer(|body| body["system"] = system.into()))
            .outcome
            .exits(0);
        api.requests().len()
    };
    assert_eq!(["It is 10:04.", "It is 11:59.", "It is 11:59. Be brief."].map(requests_with), [3, 3, 6]);
    project.write("scenarios/s.yaml", project.read("scenarios/s.yaml").replace("How many?", "How few?"));
    project.run("run scenarios --arm direct").snapshot();
}

#[test]
fn fixtures_grow_with_the_conversation_and_hold_nothing_redacted() {
    let bytes_for = |length: usize| {
        let project = project("", "redact: [email]\nmax_passes: 200");
        let api = Api::new(move |request| match blocks(request).len() / 2 {
            done if done < length => calls(&[("get_stock", json!({"pad": 2000 + done}))]),
            _ => says("seven"),
        });
        let played = live(&project, &api, "--arm direct --budget 100", |program| {
            let edit = |body: &mut Value| body["system"] = "Write to kim@example.com".into();
            program.turn(&mut vec![user("I am ana@example.com")], edit).map(|_| "echo seven bo@example.com".to_owned())
        });
        played.outcome.exits(0);
        assert_eq!(shape(&api.requests()[0]), "user:text");
        assert_eq!(api.requests()[0]["messages"][0]["content"], "I am ana@example.com");
        let files = [project.files("fixtures"), project.files("reports")];
        for (path, text) in files.iter().flatten() {
            assert!(["kim@", "ana@", "bo@"].iter().all(|name| !text.contains(name)), "{}", path.display());
        }
        files[0].iter().map(|(_, text)| text.len()).sum::<usize>()
    };
    let (short, long) = (bytes_for(10), bytes_for(40));
    assert!(long < 4 * short + short / 4, "{short} and {long} bytes");
}

#[test]
fn init_lists_the_tools_and_marks_none_as_a_read() {
    let project = project("", "");
    let init = "init ../evals --agent 'LEVEL=2 sh program.sh {{ prompt }}'";
    let mut command = project.command(init);
    command.current_dir(project.path("scenarios"));
    let played = play(&project, command, |program| program.answer(|_| {}));
    assert_eq!((played.starts, played.ran.len()), (1, 0));
    played.outcome.snapshot();
    let written = project.read("evals/scenarios/program.yaml");
    assert!(
        written.contains("command: [\"sh\", \"program.sh\", \"{{ prompt }}\"]\n  folder: \"../../scenarios\""),
        "{written}"
    );

    let api = Api::new(stock_model);
    let unedited = play(&project, project.live_command(&api.url, "run evals --live"), |program| program.answer(|_| {}));
    unedited.outcome.exits(2).snapshot();
    assert_eq!(api.requests().len(), 0);
}

#[test]
fn a_task_cannot_become_shell_code_and_the_program_keeps_its_own_settings() {
    let refused = |yaml: &str| Project::with_scenario(yaml).run("run scenarios").exits(2);
    refused("agent: { command: [sh, -c, 'app {{ prompt }}'] }\ntasks: [{ prompt: 'a; touch b' }]").snapshot();
    refused("agent: { command: [app] }\nsystem: Hi\ntasks: [{ prompt: a }]").snapshot();
    refused("agent: { command: [pytest, '{{ test }}'] }\ntasks: [{ id: a }]").snapshot();
}
