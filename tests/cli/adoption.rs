//! Adopting the winner: what the report says to change, and that its code sends what the winning arm sent.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use wiremock::ResponseTemplate;

use crate::support::*;

const WRITE: &str = "  - { name: move_stock, effect: write, source: { text: ok } }\ntasks:";

/// A model that reads far less when it calls from code, and that answers with or without a stream.
fn model() -> Api {
    Api::raw(|_, request| {
        let mut reply = stock_reply(request);
        reply["usage"]["input_tokens"] = if is_programmatic(request) { 1000 } else { 50_000 }.into();
        if request["stream"] == true {
            return streamed(&reply);
        }
        (reply["type"], reply["role"]) = ("message".into(), "assistant".into());
        ResponseTemplate::new(200).set_body_json(reply)
    })
}

/// Measures the stock scenario with caching and a write tool, and gives the requests of one trial of each arm.
fn measured(more: &str) -> (Project, Outcome, [Vec<Value>; 2]) {
    let project = stock_project("");
    let scenario = STOCK.replace("cache: none", "cache: warm").replace("tasks:", WRITE);
    project.write("scenarios/s.yaml", format!("{scenario}volume: {{ tasks_per_month: 100000 }}\n{more}"));
    let api = model();
    let outcome = project.run_live(&api.url, "run --live --rounds 5 --concurrency 1 --budget 50").exits(0);
    let trial = |from_code| {
        let of_arm = api.requests().into_iter().filter(|sent| is_programmatic(sent) == from_code);
        of_arm.filter(|sent| sent["max_tokens"] == 1000).take(2).collect()
    };
    let trials = [trial(false), trial(true)];
    (project, outcome, trials)
}

fn snippet(project: &Project, language: &str) -> String {
    let page = project.read("reports/latest/index.html");
    let code = page.split_once(&format!("data-language=\"{language}\">")).unwrap().1.split_once("</pre>").unwrap().0;
    let entities = [("&#34;", "\""), ("&#39;", "'"), ("&#60;", "<"), ("&#62;", ">"), ("&#38;", "&")];
    entities.into_iter().fold(code.to_owned(), |code, (entity, character)| code.replace(entity, character))
}

#[test]
fn every_output_lists_all_that_the_winners_bill_depends_on() {
    let (project, outcome, _) = measured("");
    let steps = [
        "Adopting programmatic",
        "code_execution_20260120",
        "allowed_callers",
        "cache_control",
        "container",
        "max_iterations",
        "up to 2 requests",
    ];
    let unwrapped = outcome.stdout.split_whitespace().collect::<Vec<_>>().join(" ");
    for text in [unwrapped, project.read("reports/latest/index.html"), project.read("reports/latest/summary.md")] {
        let mut rest = text.as_str();
        for step in steps {
            rest = &rest[rest.find(step).unwrap_or_else(|| panic!("{step} is missing or out of order in {text}"))..];
        }
    }
    let code = snippet(&project, "Python");
    assert!(code.contains(r#"names = ["bin_stock"]"#) && !code.contains("move_stock"), "{code}");
}

#[test]
fn nothing_is_offered_when_the_mode_in_use_wins() {
    let (project, outcome, _) = measured("arms: { programmatic: {}, direct: {} }");
    assert!(outcome.stdout.contains("Use programmatic"), "{}", outcome.stdout);
    for text in [outcome.stdout, project.read("reports/latest/index.html"), project.read("reports/latest/summary.md")] {
        assert!(!text.contains("Adopting") && !text.contains("ready to paste"));
    }
}

/// Runs a snippet on the baseline's request, stripped of its cache markers, and compares what it sends.
fn sends_what_the_winner_sent(language: &str, file: &str, folder: &Path, driver: &str, command: &str) {
    for more in ["", "system: Be brief.\narms: { direct: {}, programmatic: { tool_search: bm25, effort: low } }"] {
        let (project, _, [baseline, mut expected]) = measured(more);
        let mut today = baseline[0].clone();
        today["messages"] = expected[0]["messages"].clone();
        today["tools"][1].as_object_mut().unwrap().remove("cache_control");
        today.as_object_mut().unwrap().retain(|field, _| field != "cache_control" && field != "stream");
        if !more.is_empty() {
            today["system"] = "Be brief.".into();
        }
        std::fs::write(folder.join(file), snippet(&project, language) + "\n" + driver).unwrap();

        let api = model();
        let mut run = Command::new("sh");
        run.args(["-c", command]).current_dir(folder).env("TODAY", today.to_string());
        Outcome::of(run.env("ANTHROPIC_BASE_URL", &api.url).env("ANTHROPIC_API_KEY", KEY)).exits(0).says("end_turn");
        let mut sent = api.requests();
        for request in sent.iter_mut().chain(&mut expected) {
            request.as_object_mut().unwrap().remove("stream");
            request["tools"].as_array_mut().unwrap().sort_by_key(|tool| tool["name"].to_string());
        }
        assert_eq!(sent[1]["container"], "container_1");
        assert_eq!(json!(sent), json!(expected));
    }
}

const RESULT: &str = r#"'[{"bin":"A1","units":7,"note":"checked on the night shift"}]'"#;

#[test]
#[ignore = "needs python3 with the anthropic and mypy packages"]
fn the_python_snippet_sends_what_the_winner_sent() {
    let driver = format!(
        "import json, os\nrequest = adopt(json.loads(os.environ['TODAY']))
print(run_turn(Anthropic(), request, lambda name, arguments: {RESULT}).stop_reason)"
    );
    let folder = tempfile::tempdir().unwrap();
    let command = "python3 -m mypy --strict adopt.py && python3 adopt.py";
    sends_what_the_winner_sent("Python", "adopt.py", folder.path(), &driver, command);
}

#[test]
#[ignore = "needs Node and npm"]
fn the_typescript_snippet_sends_what_the_winner_sent() {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("adoption");
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::copy(root().join("tests/sdk/package.json"), folder.join("package.json")).unwrap();
    Outcome::of(Command::new("npm").args(["install", "--no-package-lock", "--no-audit"]).current_dir(&folder)).exits(0);
    let driver = format!(
        "const today = adopt(JSON.parse(process.env.TODAY ?? ''));
console.log((await runTurn(new Anthropic(), today, () => {RESULT})).stop_reason);"
    );
    sends_what_the_winner_sent("TypeScript", "adopt.ts", &folder, &driver, "node --import tsx adopt.ts");
}

#[test]
fn an_openai_winner_gets_its_own_steps_and_no_code_for_anthropic() {
    let project = stock_project("");
    let solution = "    solution: \"for _ in range(40):\\n    await bin_stock()\\nprint('seven')\"\n";
    project.write("scenarios/s.yaml", format!("{STOCK}{solution}max_passes: 100\n"));
    project.run("run --simulate --model gpt-6-sol").exits(0).snapshot();
    let page = project.read("reports/latest/index.html");
    let section = page.split_once("class=\"adoption\"").unwrap().1.split_once("</div>").unwrap().0;
    assert!(["data-language", "cache_control", "container"].iter().all(|word| !section.contains(word)), "{section}");
}
