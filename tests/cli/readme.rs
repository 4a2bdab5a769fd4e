//! The commands and examples in the README and the manual do what they say.

use std::collections::HashSet;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::*;

fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    page.split(&format!("```{language}\n")).skip(1).map(|rest| rest.split_once("```").unwrap().0).collect()
}

fn page(name: &str) -> String {
    std::fs::read_to_string(root().join(name)).unwrap()
}

/// The arguments of each callcost command in the README's block that holds this text.
fn commands(text: &str) -> Vec<String> {
    commands_in(blocks(&page("README.md"), "sh").into_iter().find(|block| block.contains(text)).unwrap())
}

fn commands_in(block: &str) -> Vec<String> {
    let lines = block.lines().map(|line| line.split(" #").next().unwrap().trim());
    let arguments = lines.filter_map(|line| line.strip_prefix("callcost ").or(line.strip_prefix("cargo run -- ")));
    arguments.map(str::to_owned).collect()
}

/// Where the trials of the last run came from. A live run's output holds timings, so it cannot be a snapshot.
fn last_origin(project: &Project) -> Value {
    let results: Value = serde_json::from_str(&project.read("reports/latest/results.json")).unwrap();
    results["scenarios"][0]["origin"].clone()
}

#[test]
fn the_first_command_prints_what_the_readme_shows() {
    let (project, [command]) = (Project::new(), commands("cargo test").try_into().unwrap());
    let outcome = Outcome::of(project.command(&command).current_dir(root()).arg("--out").arg(project.path("out")));
    let (printed, readme) = (outcome.exits(0).stdout, page("README.md"));
    assert!(printed.starts_with(blocks(&readme, "text")[0]), "the README should start its output as in:\n{printed}");
    assert!(project.read("out/index.html").contains("expense-audit"));
}

#[test]
fn logs_are_tallied_and_become_a_scenario() {
    let (project, api) = (stock_project(""), stock_api());
    project.run_live(&api.url, "run scenarios --live --arm direct --rounds 1").exits(0);
    let exchange = |request: &Value| {
        let mut response = stock_reply(request);
        response["id"] = format!("msg_{}", turn_of(request)).into();
        response["type"] = "message".into();
        response["role"] = "assistant".into();
        if let Some(last) = api.requests().last().filter(|_| turn_of(request) == 0) {
            response["content"] = last["messages"][1]["content"].clone();
        }
        format!("{}\n", json!({"request": request, "response": response}))
    };
    project.write("logs/today.jsonl", api.requests().iter().map(exchange).collect::<String>());
    let [by_tool, what_if, init] = commands("tally logs").try_into().unwrap();
    project.run(&by_tool).snapshot();
    project.run(&what_if).snapshot();
    project.run(&init).snapshot();
    project.run("run support --simulate").snapshot();
}

#[test]
fn the_demo_is_estimated_measured_and_replayed() {
    let (project, api) = (Project::new(), Api::turns(vec![says("SKU-1008, SKU-1020 and SKU-1027")]));
    let [init, simulate, live, replay] = commands("init demo").try_into().unwrap();
    project.run(&init).exits(0);
    project.run(&simulate).snapshot();
    project.run_live(&api.url, &live).exits(0);
    assert_eq!(last_origin(&project), "live");
    drop(api);
    std::fs::remove_dir_all(project.path("reports")).unwrap();
    project.run(&replay).exits(0);
    assert_eq!(last_origin(&project), "live");
}

#[test]
#[ignore = "needs Node and npm"]
fn an_mcp_server_gives_an_estimate() {
    let project = Project::new();
    project.write("docs/note.md", "A note.");
    let [init, simulate] = commands("init files").try_into().unwrap();
    project.run(&init).exits(0);
    project.run(&simulate).exits(0);
    assert_eq!(last_origin(&project), "simulated");
}

/// Follows the tutorial's blocks in their order, with or without its one step that needs a key.
fn follow_the_tutorial(api: Option<&Api>) -> Project {
    let (project, tutorial) = (Project::new(), page("docs/tutorial.md"));
    project.write("app.py", page("examples/agent/app.py"));
    let mut printed = String::new();
    for block in tutorial.split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("yaml", scenario) => {
                project.write("evals/scenarios/app.yaml", scenario);
            }
            ("diff", change) => {
                for hunk in change.split("@@\n") {
                    let without = |mark: char| -> String {
                        hunk.split_inclusive('\n')
                            .filter(|line| !line.starts_with(mark))
                            .map(|line| &line[1..])
                            .collect()
                    };
                    let (app, old, new) = (project.read("app.py"), without('+'), without('-'));
                    assert!(app.contains(&old), "the example agent has no {old:?}");
                    project.write("app.py", app.replace(&old, &new));
                }
            }
            ("sh", line) => {
                let [command] = commands_in(line).try_into().unwrap();
                let outcome = match (command.contains("--live"), api) {
                    (false, _) => project.run(&command),
                    (true, Some(api)) => project.run_live(&api.url, &command),
                    (true, None) => continue,
                };
                let outcome = outcome.exits(i32::from(line.contains("# exits with 1")));
                printed += &format!("{}{}", outcome.stderr, outcome.stdout);
            }
            // The figures shown are those of a reader with no key.
            ("text", _) if api.is_some() => {}
            ("text", shown) => {
                for part in shown.split("...\n") {
                    assert!(printed.contains(part), "no\n{part}\nin\n{printed}");
                }
            }
            (language, _) => panic!("the test cannot follow a block of {language}"),
        }
    }
    project
}

#[test]
#[ignore = "needs Python"]
fn the_tutorial_prints_what_it_shows_with_no_key() {
    let project = follow_the_tutorial(None);
    let checked = project.run("check evals --json").exits(0).json();
    assert_eq!(checked["scenarios"][0]["changes"], json!([]));

    // The changes add up, though a new simulation differs a little from the estimate of each.
    let caching = "max_tokens=4000, cache_control={'type': 'ephemeral'},";
    let app = project.read("app.py");
    assert!(app.contains("max_tokens=4000,"));
    project.write("app.py", app.replace("max_tokens=4000,", caching));
    std::fs::remove_file(project.path("evals/fixtures/app/simulated/_reference.json")).unwrap();
    let checked = &project.run("check evals --json").json()["scenarios"][0];
    let usd = |amount: &Value| amount.to_string().trim_matches('"').parse::<f64>().unwrap();
    for arm in checked["arms"].as_array().unwrap() {
        let changes = checked["changes"].as_array().unwrap().iter();
        let sum: f64 = changes.map(|change| usd(&change["cost_usd"][arm["name"].as_str().unwrap()])).sum();
        assert!((usd(&arm["after_usd"]) - usd(&arm["before_usd"]) - sum).abs() < 0.005, "{checked}");
    }

    // The agent that has adopted scripts can be recorded again.
    project.run("run evals --simulate --record").exits(0);
}

/// Reads one tool's result in whichever way it is offered, writes to a manager if asked to, and answers.
fn returns_model(request: &Value) -> Value {
    let email = ("email_manager", json!({"store": "Cardiff", "text": "You refunded the most."}));
    let is_count = request["messages"][0].to_string().contains("How many");
    let read = if is_count { ("list_stores", json!({})) } else { ("get_returns", json!({"store": "Cardiff"})) };
    let mut reply = match (is_programmatic(request), turn_of(request)) {
        (false, 0) => calls(&[read]),
        (true, 0) => script_calls(read.0, read.1),
        (false, 1) if !is_count => calls(&[email]),
        (true, 1) if !is_count => {
            message(json!([script_ends("Cardiff\n", "")["content"][0], calls(&[email])["content"][0]]), "tool_use")
        }
        (true, 1) => script_ends("6\n", "6 stores"),
        _ => says("Cardiff, of 6 stores"),
    };
    reply["usage"]["input_tokens"] = if is_programmatic(request) { 2000 } else { 6000 }.into();
    reply
}

#[test]
#[ignore = "needs Python"]
fn the_tutorial_works_with_a_live_run() {
    let project = follow_the_tutorial(Some(&Api::new(returns_model)));
    project.run("run evals").exits(0);
    assert_eq!(last_origin(&project), "live");
}

#[test]
fn the_manuals_scenario_takes_its_volume_gate_and_prices() {
    let (scenarios, ci, prices) = (page("docs/scenarios.md"), page("docs/ci.md"), page("docs/prices.md"));
    let project = Project::with_scenario(&[blocks(&scenarios, "yaml"), blocks(&ci, "yaml")].concat().concat());
    project.write("prices.yaml", blocks(&prices, "yaml")[0]);
    project.run("run scenarios --simulate --prices prices.yaml --model gateway/large").exits(0).snapshot();
}

#[test]
fn the_manuals_sweep_finds_a_break_even() {
    let (project, simulation) = (Project::new(), page("docs/simulation.md"));
    let block = blocks(&simulation, "sh").into_iter().find(|block| block.contains("--sweep")).unwrap();
    let mut command = project.command(&commands_in(block)[0]);
    Outcome::of(command.current_dir(root()).arg("--out").arg(project.path("out"))).exits(0).snapshot();
}

#[test]
fn the_sample_report_is_current() {
    let project = Project::new();
    let mut command = project.command("run scenarios/expense-audit.yaml --out");
    Outcome::of(command.arg(project.path("out")).current_dir(root())).exits(0);
    for name in ["trials.csv", "index.html", "results.json", "summary.md", "junit.xml"] {
        let is_current = project.read(&format!("out/{name}")) == page(&format!("reports/sample/{name}"));
        assert!(
            is_current,
            "{name} is out of date: cargo run -- run scenarios/expense-audit.yaml --out reports/sample"
        );
    }
}

fn manual_pages() -> impl Iterator<Item = PathBuf> {
    let files = walkdir::WalkDir::new(root().join("docs")).into_iter().map(|entry| entry.unwrap().into_path());
    files.filter(|file| file.extension().is_some_and(|end| end == "md"))
}

#[test]
fn the_readme_lists_every_page() {
    let readme = page("README.md");
    for file in manual_pages() {
        let name = file.strip_prefix(root()).unwrap().display();
        assert!(readme.contains(&format!("]({name}) |")), "the README's table lacks {name}");
    }
}

/// The words that the manual shows as code, in a block or between backticks.
fn words_in_code() -> HashSet<String> {
    let word = regex::Regex::new(r"[\w-]+").unwrap();
    let mut words = HashSet::new();
    for file in manual_pages() {
        for code in std::fs::read_to_string(file).unwrap().replace("```", "`").split('`').skip(1).step_by(2) {
            words.extend(word.find_iter(code).map(|found| found.as_str().to_owned()));
        }
    }
    words
}

#[test]
fn the_manual_names_every_scenario_key_and_every_flag() {
    let (project, mut names) = (Project::new(), Vec::new());
    let schema = project.run("schema").json();
    for object in schema["definitions"].as_object().unwrap().values().chain([&schema]) {
        names.extend(object["properties"].as_object().into_iter().flat_map(|keys| keys.keys().cloned()));
    }
    let flag = regex::Regex::new(r"(?m)^ +(--[a-z-]+)").unwrap();
    for command in ["run", "check", "advise", "report", "tally", "lint", "init", "serve", "prices"] {
        let help = project.run(&format!("{command} --help")).stdout;
        names.extend(flag.captures_iter(&help).map(|found| found[1].to_owned()));
    }
    assert!(names.contains(&"warm_share".to_owned()) && names.contains(&"--budget".to_owned()));
    let named = words_in_code();
    names.retain(|name| !named.contains(name));
    assert!(names.is_empty(), "no page names {names:?}");
}

#[test]
fn every_link_leads_to_a_page_and_a_heading() {
    let link = regex::Regex::new(r"\]\(([^):#]*)(?:#([^)]+))?\)").unwrap();
    for file in manual_pages().chain([root().join("README.md")]) {
        for found in link.captures_iter(&std::fs::read_to_string(&file).unwrap()) {
            let target = if found[1].is_empty() { file.clone() } else { file.with_file_name(&found[1]) };
            assert!(target.exists(), "{file:?} links to {target:?}");
            let Some(anchor) = found.get(2) else { continue };
            let slug = |heading: &str| {
                heading
                    .trim_start_matches(['#', ' '])
                    .to_lowercase()
                    .replace(' ', "-")
                    .replace(['\'', '`', ',', ':', '.'], "")
            };
            let text = std::fs::read_to_string(&target).unwrap();
            assert!(
                text.lines().any(|line| line.starts_with('#') && slug(line) == anchor.as_str()),
                "{file:?}: {}",
                &found[0]
            );
        }
    }
}
