//! A program whose behaviour a test supplies, and a model for it.
//!
//! The process that callcost starts is a shell script. It hands its address and key to the test, and waits to be told
//! what to print and how to exit.

use std::collections::HashSet;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::sync::Mutex;
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{Api, Outcome, Project, calls, message, says, script_calls, script_ends};

const SCRIPT: &str = r#"printf '%s\n%s\n%s' "$ANTHROPIC_BASE_URL" "$ANTHROPIC_API_KEY" "$*" > "new.$$"
mv "new.$$" "start.$$"
while [ ! -e "end.$$" ]; do sleep 0.02; done
. "./end.$$"
"#;

/// A project whose agent reads with `get_*`. `agent` adds keys to it, and `rest` to the scenario.
pub fn project(agent: &str, rest: &str) -> Project {
    let tasks =
        if rest.contains("tasks:") { "" } else { "tasks: [{ id: t, prompt: How many?, expect: { contains: seven } }]" };
    let project = Project::with_scenario(&format!(
        "agent:\n  command: [sh, program.sh, '{{{{ prompt }}}}']\n  read: [get_*]\n  {agent}\n{tasks}\n{rest}"
    ));
    project.write("scenarios/program.sh", SCRIPT);
    project
}

/// One start of the program.
pub struct Program<'a> {
    pub url: String,
    pub key: String,
    pub arguments: String,
    /// The tools that any start has been asked to run.
    ran: &'a Mutex<Vec<String>>,
}

pub fn request(messages: &[Value]) -> Value {
    let tool = |name| json!({"name": name, "description": "Returns a JSON object {units}.", "input_schema": {"type": "object"}});
    let tools = ["get_stock", "reorder"].map(tool);
    json!({"model": "claude-sonnet-5-5", "max_tokens": 500, "system": "You keep stock.", "tools": tools, "messages": messages})
}

pub fn user(content: impl Into<Value>) -> Value {
    json!({"role": "user", "content": content.into()})
}

impl Program<'_> {
    /// Sends a request, and leaves its reply unread.
    pub fn send(&self, path: &str, headers: &str, body: &Value) -> Option<TcpStream> {
        let (host, prefix) = self.url.trim_start_matches("http://").split_once('/')?;
        let (mut stream, body) = (TcpStream::connect(host).ok()?, body.to_string());
        let head = format!("POST /{prefix}{path} HTTP/1.0\r\n{headers}content-length: {}\r\n\r\n", body.len());
        stream.write_all((head + &body).as_bytes()).ok()?;
        Some(stream)
    }

    /// The reply's body; `None` once callcost has ended the program.
    pub fn post(&self, path: &str, headers: &str, body: &Value) -> Option<String> {
        let mut reply = String::new();
        self.send(path, headers, body)?.read_to_string(&mut reply).ok()?;
        Some(reply.split_once("\r\n\r\n")?.1.to_owned())
    }

    pub fn ask(&self, body: &Value) -> Option<Value> {
        serde_json::from_str(&self.post("/v1/messages", "", body)?).ok()
    }

    /// Adds a reply and its calls' results to a history, and gives its text if it has no calls.
    pub fn take(&self, reply: &Value, history: &mut Vec<Value>) -> Option<String> {
        let mut content = reply["content"].as_array().unwrap().clone();
        let mut results = Vec::new();
        for block in &mut content {
            assert!(["text", "thinking", "tool_use"].contains(&block["type"].as_str().unwrap()), "{block}");
            assert!(block["caller"]["tool_id"].is_null() && reply["container"].is_null(), "{reply}");
            block.as_object_mut().unwrap().shift_remove("caller");
            if block["type"] == "tool_use" {
                self.ran.lock().unwrap().push(block["name"].as_str().unwrap().to_owned());
                let units = format!(
                    "{{\"units\": 7, \"note\": \"{}\"}}",
                    "x".repeat(block["input"]["pad"].as_u64().unwrap_or(0) as usize)
                );
                results.push(json!({"type": "tool_result", "tool_use_id": block["id"], "content": units}));
            }
        }
        let text = content.iter().filter_map(|block| block["text"].as_str()).collect();
        history.push(json!({"role": "assistant", "content": content}));
        if results.is_empty() {
            return Some(text);
        }
        history.push(user(results));
        None
    }

    /// An ordinary tool loop, whose requests `edit` may change.
    pub fn turn(&self, history: &mut Vec<Value>, edit: impl Fn(&mut Value)) -> Option<String> {
        loop {
            let mut body = request(history);
            edit(&mut body);
            if let Some(text) = self.take(&self.ask(&body)?, history) {
                return Some(text);
            }
        }
    }

    /// Answers its task with that loop, and gives the end of its script.
    pub fn answer(&self, edit: impl Fn(&mut Value)) -> Option<String> {
        Some(format!("echo '{}'", self.turn(&mut vec![user(&*self.arguments)], edit)?))
    }
}

pub struct Played {
    pub outcome: Outcome,
    pub starts: usize,
    pub ran: Vec<String>,
}

/// Runs callcost. `behave` plays each start of the program, and gives the shell commands that end it.
pub fn play(project: &Project, mut command: Command, behave: impl Fn(&Program) -> Option<String> + Sync) -> Played {
    let (ran, folder) = (Mutex::default(), project.path("scenarios"));
    let started = || {
        std::fs::read_dir(&folder)
            .unwrap()
            .flatten()
            .filter_map(|file| Some(file.file_name().to_str()?.strip_prefix("start.")?.to_owned()))
    };
    let (before, mut seen): (HashSet<String>, HashSet<String>) = (started().collect(), HashSet::new());
    let outcome = std::thread::scope(|scope| {
        let callcost = scope.spawn(move || Outcome::of(&mut command));
        while !callcost.is_finished() {
            for id in started().filter(|id| !before.contains(id) && seen.insert(id.clone())) {
                let (ran, behave, folder) = (&ran, &behave, &folder);
                scope.spawn(move || {
                    let start = std::fs::read_to_string(folder.join(format!("start.{id}"))).unwrap();
                    let [url, key, arguments] =
                        start.splitn(3, '\n').map(str::to_owned).collect::<Vec<_>>().try_into().unwrap();
                    if let Some(end) = behave(&Program { url, key, arguments, ran }) {
                        std::fs::write(folder.join(format!("new-end.{id}")), end).unwrap();
                        std::fs::rename(folder.join(format!("new-end.{id}")), folder.join(format!("end.{id}")))
                            .unwrap();
                    }
                });
            }
            std::thread::sleep(Duration::from_millis(5));
        }
        callcost.join().unwrap()
    });
    Played { outcome, starts: seen.len(), ran: ran.into_inner().unwrap() }
}

pub fn live(project: &Project, api: &Api, flags: &str, behave: impl Fn(&Program) -> Option<String> + Sync) -> Played {
    let rounds = if flags.contains("--rounds") { "" } else { "--rounds 1" };
    play(project, project.live_command(&api.url, &format!("run scenarios --live {rounds} {flags}")), behave)
}

pub fn blocks(request: &Value) -> Vec<&Value> {
    request["messages"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|message| message["content"].as_array())
        .flatten()
        .collect()
}

/// Reads two bins in whichever way it is offered, reorders one, and answers. It counts from the user's last words.
pub fn stock_model(request: &Value) -> Value {
    let Some(tools) = request["tools"].as_array() else { return says("A title") };
    let messages = request["messages"].as_array().unwrap();
    let is_prompt = |message: &Value| message["role"] == "user" && message["content"][0]["type"] != "tool_result";
    let step = messages.iter().rev().take_while(|message| !is_prompt(message)).count() / 2;
    let (read, write) = (("get_stock", json!({})), ("reorder", json!({"bin": "B2"})));
    let from_code = |with_script: bool| {
        let mut response = script_calls("get_stock", json!({}));
        response["content"][1]["id"] = calls(std::slice::from_ref(&read))["content"][0]["id"].take();
        if !with_script {
            response["content"].as_array_mut().unwrap().remove(0);
            response["usage"] = json!({"input_tokens": 0, "output_tokens": 0});
        }
        response
    };
    let code = "import asyncio\nawait get_stock({})\nprint(await asyncio.gather(get_stock({}), get_stock({'pad': 1})))";
    match (tools.iter().any(|tool| tool["allowed_callers"].is_array()), tools[0]["name"] == "run_python", step) {
        (true, _, 0 | 1) => from_code(step == 0),
        (true, _, 2) => {
            message(json!([script_ends("7\n", "")["content"][0], calls(&[write])["content"][0]]), "tool_use")
        }
        (_, true, 0) => calls(&[("run_python", json!({"code": code}))]),
        (_, true, 1) => calls(&[write]),
        (false, false, 0) => calls(std::slice::from_ref(&read)),
        (false, false, 1) => calls(&[write, read]),
        _ => says("seven"),
    }
}

/// The shape of a request's history, such as `user:text assistant:tool_use`.
pub fn shape(request: &Value) -> String {
    let of = |message: &Value| {
        let kinds = message["content"]
            .as_array()
            .map(|blocks| blocks.iter().map(|block| block["type"].as_str().unwrap()).collect::<Vec<_>>());
        format!("{}:{}", message["role"].as_str().unwrap(), kinds.unwrap_or(vec!["text"]).join("+"))
    };
    request["messages"].as_array().unwrap().iter().map(of).collect::<Vec<_>>().join(" ")
}

/// Each trial's arm and status, in the scenario's order.
pub fn statuses(results: &Value) -> Vec<String> {
    let trials = results["scenarios"][0]["trials"].as_array().unwrap();
    trials
        .iter()
        .map(|trial| {
            format!(
                "{} {}",
                trial["arm"].as_str().unwrap(),
                if trial["finished"] == false { "unfinished" } else { trial["status"].as_str().unwrap() }
            )
        })
        .collect()
}
