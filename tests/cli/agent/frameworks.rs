//! Real programs, unchanged, against the strict mock and its ledger.

use std::process::Command;

use serde_json::{Value, json};

use super::program::statuses;
use crate::support::{Mock, Outcome, Project, root, shared};

const TASK: &str = "tasks: [{ prompt: Who is over budget?, expect: { contains: [E07, E14] } }]";

fn sample(name: &str) -> String {
    shared().join("mock-api/agents").join(name).canonicalize().unwrap().display().to_string()
}

fn project(command: &str, rest: &str) -> Project {
    let env = format!("{{ PYTHONPATH: '{}', PYTHONDONTWRITEBYTECODE: 1 }}", sample("."));
    Project::with_scenario(&format!("agent:\n  command: {command}\n  read: [list_*, get_*]\n  env: {env}\n{rest}"))
}

/// Runs every arm once, and checks the totals against the ledger and a replay. Gives the results.
fn measured(project: &Project, mock: &Mock, case: &str) -> Value {
    let results =
        project.run_live(&format!("{}/{case}", mock.url), "run scenarios --live --rounds 1 --json").exits(0).json();
    let (ledger, totals) = (mock.ledger(), &results["totals"]);
    assert_eq!(ledger["rejected"], json!([]));
    for count in ["requests", "passes", "input_tokens", "output_tokens", "containers"] {
        assert_eq!(totals[count], ledger[count], "{count}");
    }
    assert!(statuses(&results).iter().all(|status| status.ends_with(" passed")), "{results}");
    assert!(!project.path("scenarios/flagged.txt").exists());
    let replayed = Outcome::of(project.command("run scenarios --json").env("PATH", "")).exits(0).json();
    assert_eq!(replayed["totals"], *totals);
    results
}

fn from_code(results: &Value) -> u64 {
    let requests = results["scenarios"][0]["trials"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|trial| trial["requests"].as_array().unwrap());
    requests.filter_map(|request| request["calls"]["from_code"].as_u64()).sum()
}

fn each_sample() -> [String; 3] {
    [("node", "plain_loop.mjs"), ("python3", "sdk_runner.py"), ("python3", "langchain_agent.py")]
        .map(|(runner, file)| format!("[{runner}, '{}', '{{{{ prompt }}}}']", sample(file)))
}

#[test]
#[ignore = "needs shared/, Node and Python"]
fn the_sample_agents_equal_the_ledger_in_both_modes() {
    let mock = Mock::start();
    for command in each_sample() {
        assert_eq!(from_code(&measured(&project(&command, TASK), &mock, "audit")), 21, "{command}");
    }
    measured(&project(&each_sample()[0], TASK), &mock, "audit/flaky");
}

#[test]
#[ignore = "needs shared/, Node and Python"]
fn the_sample_agents_equal_the_ledger_with_self_hosted_scripts() {
    let code = "import json\nfor e in json.loads(await list_staff({})):\n    print(len(await get_expenses({'employee_id': e['id']})))";
    let call = |name: &str, input: Value| json!([{"type": "tool_use", "id": format!("toolu_{name}"), "name": name, "input": input}]);
    let turns = [
        (call("run_python", json!({"code": code})), "tool_use"),
        (call("flag_employee", json!({"employee_id": "E07"})), "tool_use"),
        (json!([{"type": "text", "text": "E07 and E14"}]), "end_turn"),
    ];
    let usage = json!({"input_tokens": 900, "output_tokens": 40});
    let turns = turns.map(
        |(content, stop)| json!({"passes": 1, "message": {"content": content, "stop_reason": stop, "usage": usage}}),
    );
    let recordings = Project::new();
    recordings.write("own.json", json!({"turns": turns}).to_string());
    let mock = Mock::with_recordings(&recordings.path(""));
    // The tool runner's request for a title would take the recording's first turn.
    for command in each_sample().iter().step_by(2) {
        let project = project(command, &format!("{TASK}\narms: {{ self-hosted: {{}} }}"));
        assert_eq!(from_code(&measured(&project, &mock, "own")), 21, "{command}");
    }
}

const LOOP: &str = "
import anthropic, books
client, tools = anthropic.Anthropic(), {tool.__name__: tool for tool in books.TOOLS}
def turn(history, keep=lambda history: history):
    offered = [anthropic.beta_tool(tool).to_dict() for tool in books.TOOLS]
    while True:
        reply = client.messages.create(model=books.MODEL, max_tokens=900, tools=offered, messages=keep(history))
        history.append({'role': 'assistant', 'content': reply.content})
        calls = [block for block in reply.content if block.type == 'tool_use']
        if not calls:
            return reply.content[-1].text
        results = [{'type': 'tool_result', 'tool_use_id': c.id, 'content': tools[c.name](**c.input)} for c in calls]
        history.append({'role': 'user', 'content': results})
";

#[test]
#[ignore = "needs shared/, Node and Python"]
fn a_chat_and_a_program_that_trims_equal_the_ledger() {
    let chat = "import sys\nhistory = []\nfor line in sys.stdin:\n    history.append({'role': 'user', 'content': line})\n    print(turn(history))";
    // It drops the middle of a long history, which is where a script's calls are.
    let trims = "print(turn([{'role': 'user', 'content': input()}], lambda h: h if len(h) < 10 else h[:3] + h[-4:]))";
    let mock = Mock::start();
    for (main, prompt, direct_requests) in [(chat, "[Who is over?, Are you sure?]", 5), (trims, "Who is over?", 4)] {
        let project = project("[python3, app.py]", &TASK.replace("Who is over budget?", prompt));
        project.write("scenarios/app.py", format!("{LOOP}{main}"));
        let results = measured(&project, &mock, "audit");
        assert_eq!(from_code(&results), 21);
        assert_eq!(results["scenarios"][0]["trials"][0]["requests"].as_array().unwrap().len(), direct_requests);
    }
}

#[test]
#[ignore = "needs shared/, Node and Python"]
fn a_pytest_suite_is_the_tasks_and_the_grades() {
    let project = project("[python3, -m, pytest, -q, '{{ test }}']", "tasks: [{ file: tests.csv }]");
    let test = |name, wanted| {
        format!("def test_{name}():\n    assert '{wanted}' in turn([{{'role': 'user', 'content': 'Who?'}}])\n")
    };
    project.write(
        "scenarios/evals.py",
        [LOOP.to_owned(), test("first", "E07"), test("second", "E14"), test("wrong", "E99")].concat(),
    );
    project.write("scenarios/tests.csv", "test\nevals.py::test_first\nevals.py::test_second\n");
    let mock = Mock::start();
    assert_eq!(from_code(&measured(&project, &mock, "audit")), 42);
    project.write("scenarios/tests.csv", "test\nevals.py::test_wrong\n");
    let failing = project.run_live(&format!("{}/audit", mock.url), "run scenarios --live --rounds 1 --json").json();
    assert_eq!(statuses(&failing), ["direct failed", "programmatic failed"]);
}

#[test]
#[ignore = "needs shared/, Node and Python"]
fn the_direct_arm_sends_what_each_program_sends_alone() {
    let (mock, numbered) = (Mock::start(), regex::Regex::new(r"toolu_direct\d+").unwrap());
    let last_requests = |count: usize| {
        let mut requests: Vec<Value> =
            serde_json::from_str(&numbered.replace_all(&mock.get("/requests").to_string(), "ID")).unwrap();
        requests.retain(|request| request["thread"].is_null());
        for request in &mut requests {
            request.as_object_mut().unwrap().shift_remove("stream");
        }
        requests.split_off(requests.len() - count)
    };
    for (runner, file) in [("node", "plain_loop.mjs"), ("python3", "sdk_runner.py"), ("python3", "langchain_agent.py")]
    {
        let (project, url) =
            (project(&format!("[{runner}, '{}', Who?]", sample(file)), TASK), format!("{}/audit", mock.url));
        let mut alone = Command::new(runner);
        alone.args([&sample(file), "Who?"]).current_dir(project.path("")).env("PYTHONDONTWRITEBYTECODE", "1");
        Outcome::of(alone.env("ANTHROPIC_BASE_URL", &url).env("ANTHROPIC_API_KEY", "unused")).exits(0);
        let expected = last_requests(4);
        project.run_live(&url, "run scenarios --live --rounds 1 --arm direct --allow-writes flag_employee").exits(0);
        assert_eq!(last_requests(4), expected, "{file}");
    }
}

#[test]
#[ignore = "needs shared/, Node and Python"]
fn the_example_agent_is_simulated_with_no_key() {
    let scenario = root().join("examples/agent/scenarios");
    let results = Project::new().run(&format!("run '{}' --simulate --json", scenario.display())).exits(0).json();
    assert!(from_code(&results) > 0);
}
