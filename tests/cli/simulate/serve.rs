//! `serve --simulate`, as a user's own agent sees it.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use super::{FAN_OUT, number, project};
use crate::support::{Outcome, Project, root};

struct Server {
    child: Child,
    url: String,
    _project: Project,
}

impl Server {
    fn start(project: Project, flags: &str) -> Self {
        let mut command = project.command(&format!("serve scenarios --simulate {flags}"));
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        Self { child, url: line.trim().to_owned(), _project: project }
    }

    fn of_stock(flags: &str) -> Self {
        Self::start(Project::with_scenario(include_str!("../../sdk/stock.yaml")), flags)
    }

    fn post(&self, path: &str, request: &Value) -> (u16, Value) {
        let exchange = async {
            let post =
                callcost::internals::api::http_client(&self.url).unwrap().post(format!("{}/v1/{path}", self.url));
            let response = post.body(request.to_string()).send().await.unwrap();
            (response.status().as_u16(), serde_json::from_slice(&response.bytes().await.unwrap()).unwrap())
        };
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(exchange)
    }

    #[track_caller]
    fn message(&self, request: &Value) -> Value {
        let (status, response) = self.post("messages", request);
        assert_eq!(status, 200, "{response}");
        response
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}

fn cases() -> Value {
    serde_json::from_str(include_str!("../../sdk/rejected.json")).unwrap()
}

/// The valid programmatic request, with some keys replaced.
fn changed(change: &Value) -> Value {
    let mut request = cases()["valid"].take();
    request.as_object_mut().unwrap().extend(change.as_object().unwrap().clone());
    request
}

fn direct() -> Value {
    changed(&json!({ "tools": [{ "name": "bin_stock", "input_schema": { "type": "object" } }] }))
}

/// The request that answers each of a response's calls with this result.
fn answered(request: &Value, response: &Value, result: &str) -> Value {
    let calls = response["content"].as_array().unwrap().iter().filter(|block| block["type"] == "tool_use");
    let results: Value =
        calls.map(|call| json!({ "type": "tool_result", "tool_use_id": call["id"], "content": result })).collect();
    let mut next = request.clone();
    let turn =
        [json!({ "role": "assistant", "content": response["content"] }), json!({ "role": "user", "content": results })];
    next["messages"].as_array_mut().unwrap().extend(turn);
    next["container"] = response["container"]["id"].clone();
    next
}

#[test]
fn it_rejects_what_the_api_rejects() {
    let server = Server::of_stock("");
    for case in cases()["faults"].as_array().unwrap() {
        let (status, response) = server.post("messages", &changed(&case["change"]));
        let message = response["error"]["message"].as_str().unwrap_or_default();
        assert!(status == 400 && message.contains(case["says"].as_str().unwrap()), "{}: {response}", case["fault"]);
    }
    let (status, response) = server.post("messages", &changed(&json!({ "system": "x".repeat(32_000_001) })));
    assert_eq!((status, &response["error"]["type"]), (413, &json!("request_too_large")));
}

#[test]
fn a_late_result_is_a_timeout_inside_the_script_and_the_model_tries_again() {
    let (server, request) = (Server::of_stock("--call-timeout 1ms"), changed(&json!({})));
    let paused = server.message(&request);
    std::thread::sleep(std::time::Duration::from_millis(5));
    let late = server.message(&answered(&request, &paused, "4"));
    let result = &late["content"][0]["content"];
    assert!(result["stderr"].as_str().unwrap().starts_with("TimeoutError") && result["return_code"] == 0, "{late}");
    assert_eq!(late["content"].as_array().unwrap().last().unwrap()["input"], json!({ "bin": "A1" }));
}

#[test]
fn it_counts_the_clients_own_results_as_count_tokens_does() {
    let (server, request) = (Server::of_stock(""), direct());
    let first = server.message(&request);
    let [short, long] = [1, 500].map(|words| answered(&request, &first, &"word ".repeat(words)));
    let billed = |request| number(&server.message(request)["usage"]["input_tokens"]);
    let counted = |request| number(&server.post("messages/count_tokens", request).1["input_tokens"]);
    assert!(billed(&long) > billed(&short) + 900.0);
    // One rounds each block, and the other the whole.
    assert!((billed(&long) - billed(&short) - counted(&long) + counted(&short)).abs() <= 2.0);
    assert!((billed(&request) - counted(&request)).abs() <= 2.0);
}

#[test]
fn a_thread_is_billed_as_its_whole_history_would_be() {
    let server = Server::of_stock("");
    let mut opening = direct();
    opening["thread"] = json!({"type": "create"});
    let called = server.message(&opening);
    let whole = answered(&direct(), &called, "4");
    let thread = |id: &Value| json!({"type": "continue", "previous_message_id": id});
    let mut next = json!({
        "model": whole["model"], "max_tokens": whole["max_tokens"], "messages": [whole["messages"][2]],
        "thread": thread(&called["id"]),
    });
    let answer = server.message(&next);
    assert_eq!((&answer["stop_reason"], &answer["usage"]), (&json!("end_turn"), &server.message(&whole)["usage"]));

    next["thread"] = thread(&json!("msg_unknown"));
    let (status, refusal) = server.post("messages", &next);
    assert_eq!((status, &refusal["error"]["details"]["error_code"]), (404, &json!("thread_not_found")));
}

#[test]
fn conversations_share_one_cache() {
    let (server, request) =
        (Server::of_stock(""), changed(&json!({ "cache_control": { "type": "ephemeral", "ttl": "1h" } })));
    let [first, second] = [(); 2].map(|()| server.message(&request)["usage"].take());
    assert!(number(&first["cache_creation"]["ephemeral_1h_input_tokens"]) > 4000.0);
    assert_eq!(
        (&second["cache_read_input_tokens"], number(&second["cache_creation_input_tokens"])),
        (&first["cache_creation_input_tokens"], 0.0)
    );
}

#[test]
fn a_task_is_found_by_its_redacted_prompt_too() {
    let scenario = FAN_OUT.replace("the texts?", "the texts of finance@example.com?") + "redact: [email]\n";
    let server = Server::start(project(&scenario), "");
    let results = project(&scenario).run_live(&server.url, "run scenarios --live --rounds 1 --json").exits(0).json();
    assert_eq!(results["scenarios"][0]["arms"][0]["per_task"]["tool_calls"], 5);
}

/// The server stands for a model with other habits than the defaults, which a live run then records.
#[test]
fn calibration_recovers_the_habits_of_the_model_that_was_recorded() {
    let habits =
        "assumptions: { extra_scripts_documented: 4, extra_direct_passes: 2, sequential_share: 0, script_length: 9 }\n";
    let server = Server::start(project(&format!("{FAN_OUT}{habits}")), "");
    let project = project(FAN_OUT);
    project.run_live(&server.url, "run scenarios --live --rounds 5").exits(0);
    // A rehearsal is no evidence, so its fixtures are made to look like a model's.
    for (path, text) in project.files("fixtures") {
        let measured = |text: &str| text.replace("rehearsal", "live").replace("msg_sim", "msg_");
        project.write(&measured(path.to_str().unwrap()), measured(&text));
    }
    let results = project.run("run scenarios --simulate --calibrate --json").exits(0).json();
    let rows = results["scenarios"][0]["setup"]["assumptions"].as_array().unwrap();
    let row = |name: &str| rows.iter().find(|row| row["name"] == name).unwrap();
    for (name, habit) in [
        ("extra_scripts_documented", 4.0),
        ("extra_direct_passes", 2.0),
        ("sequential_share", 0.0),
        ("token_scale", 1.0),
    ] {
        assert!((number(&row(name)["typical"]) - habit).abs() < 0.03, "{}", row(name));
        assert!(row(name)["source"].as_str().unwrap().starts_with("calibrated"));
    }
    // Nothing observes the length of a script, so the allowance has to take it up.
    assert!(number(&row("script_error")["typical"]) > 1.1);
    let measured = project.run("run scenarios --json").exits(0).json();
    for arm in 0..2 {
        let cost = |results: &Value| number(&results["scenarios"][0]["arms"][arm]["no_cache_cost_usd"]);
        assert!((cost(&results) / cost(&measured) - 1.0).abs() < 0.03, "{} {}", cost(&results), cost(&measured));
    }
    assert!(!row("extra_scripts")["source"].as_str().unwrap().starts_with("calibrated"));
}

/// A copy of `tests/sdk` in the build folder, where an SDK can be installed and kept.
fn sdk_folder(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    std::fs::create_dir_all(&folder).unwrap();
    for file in std::fs::read_dir(root().join("tests/sdk")).unwrap().flatten().filter(|file| file.path().is_file()) {
        std::fs::copy(file.path(), folder.join(file.file_name())).unwrap();
    }
    folder
}

fn check_sdk(name: &str, install: &str, script: &str) {
    let folder = sdk_folder(name);
    let shell = |line: &str| Outcome::of(Command::new("sh").args(["-c", line]).current_dir(&folder)).exits(0);
    shell(install);
    let (server, impatient) = (Server::of_stock(""), Server::of_stock("--call-timeout 1ms"));
    shell(&format!("{script} {} {}", server.url, impatient.url)).says("every check passed");
}

#[test]
#[ignore = "needs Python and PyPI"]
fn the_python_sdk_holds_conversations_and_sees_each_rejection() {
    let install = "python3 -m venv .venv && .venv/bin/pip install --quiet -r requirements.txt";
    check_sdk("python-sdk", install, ".venv/bin/python check.py");
}

#[test]
#[ignore = "needs Node and npm"]
fn the_typescript_sdk_holds_conversations_and_sees_each_rejection() {
    check_sdk("typescript-sdk", "npm install --no-package-lock --no-audit", "node --import tsx check.ts");
}

#[test]
fn a_write_is_handed_out_only_when_allowed() {
    let scenario = "model: claude-sonnet-5-5
tools: [{ name: wipe, effect: write, source: { text: done } }]
tasks: [{ prompt: Clean up., solution: 'await wipe({})' }]";
    let request = json!({
        "model": "claude-sonnet-5-5", "max_tokens": 2000, "messages": [{"role": "user", "content": "Clean up."}],
        "tools": [{"name": "wipe", "input_schema": {"type": "object"}}],
    });
    for (flags, status) in [("", 400), ("--allow-writes wipe", 200), ("--allow-writes", 200)] {
        let (code, response) = Server::start(Project::with_scenario(scenario), flags).post("messages", &request);
        assert_eq!((code, response["stop_reason"] == "tool_use"), (status, status == 200), "{response}");
    }
}
