//! What reaches git, the API and the reports, and what does not.

use std::process::Command;

use serde_json::json;

use crate::support::{Api, Outcome, Project, calls, root, says, streamed};

const CUSTOMERS: &str = "id,email,phone\n1,kim@shop.test,2025550143\n2,лев@лавка.рф,2025550178\n";

/// One table tool, one command that knows an address of its own, and these lines after them.
fn shop(more: &str) -> Project {
    let project = Project::with_scenario(&format!(
        "name: shop\nmodel: claude-sonnet-5-5\ncache: none\narms: {{ direct: {{}} }}\ntools:
  - {{ name: find, description: 'Returns a JSON list of {{id, email, phone}}.', source: {{ table: customers.csv }} }}\n{more}"
    ));
    project.write("scenarios/customers.csv", CUSTOMERS);
    project
}

const LIST_ALL: &str = "tasks: [{ id: all, prompt: List them., solution: 'print(await find({}))' }]\n";

fn git(project: &Project, arguments: &str) -> String {
    let mut git = Command::new("git");
    Outcome::of(git.args(arguments.split(' ')).current_dir(project.path(""))).exits(0).stdout
}

/// The names of the files that git would commit and that hold this text.
fn staged_with(project: &Project, text: &str) -> Vec<String> {
    let visible = git(project, "ls-files --cached --others --exclude-standard");
    visible.lines().filter(|name| project.read(name).contains(text)).map(str::to_owned).collect()
}

fn written_with(project: &Project, text: &str) -> usize {
    let files = [project.files("fixtures"), project.files("reports")].concat();
    assert!(!files.is_empty());
    files.iter().filter(|(path, content)| content.contains(text) || path.to_string_lossy().contains(text)).count()
}

fn under_key(project: &Project, key: &str, url: &str, arguments: &str) -> Outcome {
    Outcome::of(project.live_command(url, arguments).env("CALLCOST_REDACTION_KEY", key))
}

#[test]
fn what_is_made_from_an_ignored_table_stays_out_of_git_until_the_scenario_says_otherwise() {
    let project = shop(LIST_ALL);
    git(&project, "init -q");
    project.write(".gitignore", "*.csv\n").write("reports/latest/.gitignore", "mine.txt\n");
    project.run("run --simulate --record").exits(0).snapshot();
    assert_eq!(staged_with(&project, "kim@shop.test"), [""; 0]);

    project.write("scenarios/s.yaml", project.read("scenarios/s.yaml") + "commit_fixtures: true\n");
    project.write("reports/latest/.gitignore", project.read("reports/latest/.gitignore") + "later.txt\n");
    project.write("reports/latest/files/made.txt", "kim@shop.test").run("run").exits(0);
    let staged = staged_with(&project, "kim@shop.test");
    assert!(
        staged.iter().any(|name| name.starts_with("fixtures/")) && !staged.iter().any(|name| name.contains("made"))
    );
    assert!(project.read("reports/latest/.gitignore").starts_with("mine.txt\n\nlater.txt\n"));
}

#[test]
fn a_table_that_git_tracks_makes_nothing_private() {
    let project = shop(LIST_ALL);
    git(&project, "init -q");
    git(&project, "add scenarios");
    project.run("run --simulate --record").exits(0);
    assert!(staged_with(&project, "kim@shop.test").iter().any(|name| name.starts_with("fixtures/")));
}

#[test]
fn no_transcripts_leaves_out_the_parameters_that_fill_a_prompt() {
    let task = "params: { who: Kim of 4 Mill Lane }\ntasks: [{ prompt: 'Find {{ who }}', solution: 'print(1)' }]";
    for set in ["", "--set 'who=Lev of 9 Mill Lane'"] {
        let project = shop(task);
        project.run(&format!("run --simulate --no-transcripts {set}")).exits(0);
        assert_eq!(written_with(&project, "Mill Lane"), 0);
    }
}

/// A model that looks up the customer whom the prompt names, asks for the manager, and repeats both results.
fn repeating_api() -> Api {
    Api::new(|request| {
        let messages = request["messages"].as_array().unwrap();
        if messages.len() == 1 {
            let email = messages[0]["content"].as_str().unwrap().rsplit(' ').next().unwrap();
            return calls(&[("find", json!({ "email": email })), ("manager", json!({}))]);
        }
        says(&format!("{} Or try desk@web.test.", messages[2]["content"]))
    })
}

const MANAGER: &str = "  - { name: manager, effect: read, source: { command: [echo, boss@shop.test] } }
redact: [email, phone]
tasks:
  - { id: kim@shop.test, prompt: Look up kim@shop.test, expect: { contains: [boss@shop.test, '2025550143'] } }
";

#[test]
fn a_redacted_recording_needs_its_key_to_be_guessed_but_not_to_be_replayed() {
    let (api, project) = (repeating_api(), shop(MANAGER));
    let passed = |outcome: Outcome| outcome.exits(0).json()["scenarios"][0]["trials"][0]["status"].clone();
    assert_eq!(passed(under_key(&project, "first", &api.url, "run --live --rounds 1 --json")), "passed");
    for real in ["shop.test", "2025550143", "desk@web.test"] {
        assert_eq!(written_with(&project, real), 0, "{real}");
    }
    assert_eq!(passed(under_key(&project, "second", &api.url, "run --json")), "passed");
    under_key(&project, "second", &api.url, "run --live --rounds 2").exits(0);
    let prompts: Vec<_> = api.requests().iter().map(|request| request["messages"][0].clone()).collect();
    assert_eq!(prompts.len(), 4, "the first round was paid for again");
    assert_ne!(prompts[0], prompts[2]);

    project.write("scenarios/customers.csv", CUSTOMERS.replace("1,kim", "7,kim"));
    under_key(&project, "third", &api.url, "run").exits(1).snapshot();
}

#[test]
fn a_redacted_recording_of_the_first_release_still_replays_and_is_not_paid_for_again() {
    let project = shop(MANAGER);
    let stored = root().join("tests/format-1-redacted");
    for file in walkdir::WalkDir::new(&stored).into_iter().flatten().filter(|entry| entry.file_type().is_file()) {
        let name = file.path().strip_prefix(&stored).unwrap().to_str().unwrap();
        project.write(&format!("fixtures/{name}"), std::fs::read(file.path()).unwrap());
    }
    assert_eq!(project.run("run --json").exits(0).json()["scenarios"][0]["trials"][0]["status"], "passed");
    let api = repeating_api();
    project.run_live(&api.url, "run --live --rounds 1").exits(0);
    assert_eq!(api.requests().len(), 0);
}

#[test]
fn a_failing_tool_gives_no_credential_away() {
    let script =
        "echo $STORE_URL $PGPASSWORD $CI_PAT $ADMIN_PASS redis://:fromafile@cache AKIA0000MADEUP000000 >&2; exit 1";
    let project = shop(&format!(
        "  - {{ name: fail, effect: read, source: {{ command: [sh, -c, '{script}'] }} }}\ntasks: [{{ prompt: Go. }}]"
    ));
    let api = Api::turns(vec![calls(&[("fail", json!({}))]), says("No.")]);
    let variables = [
        ("STORE_URL", "mysql://me:tr0ub4dor@db/x"),
        ("PGPASSWORD", "Winter27!"),
        ("CI_PAT", "p-41x99"),
        ("ADMIN_PASS", "opensesame"),
    ];
    Outcome::of(project.live_command(&api.url, "run --live --rounds 1").envs(variables));
    let sent = api.results()[0]["content"].as_str().unwrap().to_owned();
    assert!(
        sent.contains("mysql://me:[secret]@db/x [secret] [secret] [secret] redis://:[secret]@cache [secret]"),
        "{sent}"
    );
}

#[test]
fn an_ordinary_word_in_a_header_or_cookie_changes_no_prompt_and_no_answer() {
    let project = shop("tasks: [{ prompt: Is production up?, expect: { contains: accepted } }]");
    let api = Api::raw(|_, _| streamed(&says("It accepted my call.")).insert_header("set-cookie", "consent=accepted"));
    let mut command = project.live_command(&api.url, "run --live --rounds 1 --json");
    let results = Outcome::of(command.env("ANTHROPIC_CUSTOM_HEADERS", "x-workspace: production")).exits(0).json();
    assert_eq!(api.requests()[0]["messages"][0]["content"], "Is production up?");
    assert_eq!(results["scenarios"][0]["trials"][0]["status"], "passed");
}
