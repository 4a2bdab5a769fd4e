//! Programs that go wrong: each gets a clear message, costs nothing more and leaves nothing running.

use serde_json::{Value, json};

use super::program::{Program, live, project, request, statuses, stock_model, user};
use crate::support::{Api, KEY, Outcome, Project};

/// Runs a program that must be refused before anything is spent.
fn refused(behave: impl Fn(&Program) -> Option<String> + Sync) {
    let api = Api::new(stock_model);
    let played = live(&project("", ""), &api, "--rounds 5", behave);
    assert_eq!((played.starts, api.requests().len()), (1, 0));
    played.outcome.exits(2).snapshot();
}

#[test]
fn a_program_that_sends_nothing_is_started_only_once() {
    refused(|_| Some("echo 'ImportError: no module named books' >&2; exit 1".to_owned()));
}

#[test]
fn a_program_that_speaks_another_api_is_told_so() {
    refused(|program| program.post("/v1/chat/completions", "", &json!({})).map(|_| "exit 1".to_owned()));
}

#[test]
fn a_program_that_already_uses_scripts_is_refused() {
    let code = json!({"type": "code_execution_20260120", "name": "code_execution"});
    refused(|program| program.answer(|body| body["tools"].as_array_mut().unwrap().push(code.clone())));
}

#[test]
fn a_write_that_only_the_api_could_make_is_refused() {
    refused(|program| program.answer(|body| body["mcp_servers"] = json!([{"type": "url", "name": "crm"}])));
}

fn reasons(results: &Value) -> Vec<&str> {
    results["scenarios"][0]["trials"].as_array().unwrap().iter().filter_map(|trial| trial["reason"].as_str()).collect()
}

/// A tool loop that ends with these commands after so many requests.
fn capped(program: &Program, cap: usize, end: &str) -> Option<String> {
    let mut history = vec![user("How many?")];
    for _ in 0..cap {
        if let Some(text) = program.take(&program.ask(&request(&history))?, &mut history) {
            return Some(format!("echo {text}"));
        }
    }
    Some(end.to_owned())
}

#[test]
fn a_program_at_its_own_cap_is_unfinished_and_told_what_the_arm_needs() {
    let api = Api::new(|request| match super::program::blocks(request).is_empty() {
        _ if crate::support::is_programmatic(request) => stock_model(request),
        true => crate::support::calls(&[("get_stock", json!({})), ("get_stock", json!({}))]),
        false => crate::support::says("seven"),
    });
    let project = project("", "");
    let results = live(&project, &api, "--rounds 4 --json", |program| capped(program, 2, "")).outcome.exits(1).json();
    assert_eq!(statuses(&results), ["direct passed", "programmatic unfinished"]);
    assert_eq!(
        reasons(&results),
        ["the program gave up after 2 requests with a call of `get_stock` unanswered, most likely at its own cap on \
          iterations. Each call from a script can take a request, so this arm needs up to 3 requests"]
    );
    assert_eq!(api.requests().len(), 2 + 2);

    let mended = live(&project, &api, "--json", |program| capped(program, 3, "")).outcome.exits(0).json();
    assert_eq!(statuses(&mended), ["direct passed", "programmatic passed"]);
    assert_eq!(api.requests().len(), 4 + 4);
}

#[test]
fn a_crash_stops_the_arm_at_its_first_trial() {
    let (project, api) = (project("", "tasks: [{ prompt: a }, { prompt: b }, { prompt: c }]"), Api::new(stock_model));
    let played = live(&project, &api, "--rounds 4 --arm direct --json", |program| {
        capped(program, 1, "echo KeyError >&2; exit 7")
    });
    let results = played.outcome.exits(1).json();
    assert_eq!(
        reasons(&results),
        ["the program exited with code 7 after 1 request, with a call of `get_stock` unanswered"]
    );
    assert_eq!(
        [&results["scenarios"][0]["trials"][0]["detail"], &json!(api.requests().len())],
        [&json!("KeyError"), &json!(1)]
    );
}

#[test]
fn a_hung_program_is_stopped_with_all_that_it_started() {
    let project = Project::with_scenario(
        "agent: { command: [sh, -c, 'mkfifo held; sleep 600 <> held & wait'], timeout: 1s }\ntasks: [{ prompt: a }]",
    );
    let api = Api::new(stock_model);
    project.run_live(&api.url, "run scenarios --live").exits(2).snapshot();
    // A pipe that nobody reads cannot be opened for writing.
    let open = || {
        let mut options = std::fs::File::options();
        std::os::unix::fs::OpenOptionsExt::custom_flags(options.write(true), libc::O_NONBLOCK)
            .open(project.path("scenarios/held"))
    };
    assert!((0..200).any(|_| {
        std::thread::sleep(std::time::Duration::from_millis(20));
        open().is_err()
    }));
}

#[test]
fn a_program_that_hangs_on_a_call_is_unfinished() {
    let api = Api::new(stock_model);
    let played = live(&project("timeout: 3s", ""), &api, "--rounds 4 --arm direct --json", |program| {
        program.ask(&request(&[user("How many?")])).and(None)
    });
    let expected = "the program was stopped after 3s of silence (agent.timeout) after 1 request, with a call of `get_stock` unanswered";
    assert_eq!((reasons(&played.outcome.exits(1).json()), api.requests().len()), (vec![expected], 1));
}

#[test]
fn a_program_that_never_stops_ends_at_the_cap() {
    let api = Api::new(|_| crate::support::calls(&[("get_stock", json!({}))]));
    let played = live(&project("", "max_passes: 4"), &api, "--arm direct --json", |program| program.answer(|_| {}));
    assert_eq!(reasons(&played.outcome.exits(1).json()), ["it had not finished at the cap of 4 passes (max_passes)"]);
    assert_eq!(api.requests().len(), 4);
}

#[test]
fn a_variable_of_the_program_is_filled_in_and_its_secret_is_not_shown() {
    let yaml = r#"
agent:
  command: [sh, -c, 'test "$MODEL_URL $MODEL_KEY $COPIED" = "$ANTHROPIC_BASE_URL $ANTHROPIC_API_KEY $ANTHROPIC_API_KEY" && echo $REGION $CRM']
  env: { REGION: 'eu-${ZONE}', CRM: '${CRM_LOGIN}', MODEL_URL: '${ANTHROPIC_BASE_URL}', MODEL_KEY: '${ANTHROPIC_API_KEY}', COPIED: '${SPARE}' }
tasks: [{ prompt: a }]"#;
    let (project, api) = (Project::with_scenario(yaml), Api::new(stock_model));
    let mut run = project.live_command(&api.url, "run scenarios --live");
    Outcome::of(run.envs([("CRM_LOGIN", "x81Kd02mZq7731bb"), ("SPARE", KEY)]).env_remove("ZONE")).snapshot();
    Outcome::of(run.env("ZONE", "west")).snapshot();
}
