//! The outputs: what each one shows, and that other people's text stays text in all of them.

use std::collections::HashMap;
use std::process::Command;

use callcost::internals::results::{Results, Route, Routing, Step};
use callcost::internals::util::words;
use polars_arrow::datatypes::ArrowDataType;
use polars_parquet::read::{infer_schema, read_metadata};
use rust_decimal::Decimal;
use serde_json::{Value, json};

use crate::support::*;

const FILES: [&str; 5] = ["index.html", "results.json", "trials.csv", "summary.md", "junit.xml"];
const MARKUP: &str = "</pre><script>window.ran=1</script><img src=http://127.0.0.1:9/ onerror=window.ran=1>";

fn scenario() -> Value {
    json!({
        "name": "audit", "model": "claude-sonnet-5-5", "cache": "none", "params": {"rows": 3},
        "tools": [{
            "name": "lookup", "description": "SECRET-DEFINITION", "input_schema": {"type": "object"},
            "source": {"text": "SECRET-RESULT"},
        }],
        "tasks": [{
            "id": "find", "prompt": "SECRET-PROMPT {{ rows }}", "expect": {"contains": ["E07"]},
            "solution": "for _ in range(params['rows']):\n    await lookup({})\nprint('E07')",
        }],
        "volume": {"tasks_per_month": 100_000},
    })
}

fn with(mut scenario: Value, key: &str, value: Value) -> Value {
    scenario[key] = value;
    scenario
}

/// A scenario with six arms, in which every name and text is long or tries to be more than text.
fn hostile() -> Value {
    let mut scenario = scenario();
    scenario["name"] = json!(format!("=1+1 @team [x](http://example.com) {MARKUP}"));
    scenario["description"] = json!(MARKUP);
    scenario["tools"][0]["description"] = json!(MARKUP);
    scenario["tools"][0]["source"]["text"] = json!(format!("{MARKUP}\u{1b}[2J\u{202e}{}", "x".repeat(500)));
    scenario["tasks"][0]["id"] = json!("@SUM(A1);=2+2");
    scenario["arms"] = json!({
        "direct": {"mode": "direct"},
        "-a|b*c*<i>]]>&": {"mode": "programmatic"},
        "::error::\u{1b}[31m\u{202e}red": {"mode": "direct"},
        "\"><svg onload=window.ran=1>": {"mode": "direct"},
        "an_unbroken_name_that_goes_on_for_much_longer_than_any_column_is_wide": {"mode": "programmatic"},
        "直接呼び出し with tool search and a long name": {"mode": "direct"},
    });
    scenario
}

/// A model that reads 50,000 tokens of results when it calls directly, and none from a script.
fn model(answer: &str) -> Api {
    let answer = answer.to_owned();
    Api::new(move |request| {
        let mut response = match (request["tools"].to_string().contains("code_execution"), turn_of(request)) {
            (true, 0) => script_calls("lookup", json!({})),
            (true, _) => script_ends(&answer, &answer),
            (false, 0) => calls(&[("lookup", json!({}))]),
            (false, _) => with(says(&answer), "usage", json!({"input_tokens": 50_000, "output_tokens": 100})),
        };
        response["model"] = request["model"].clone();
        response
    })
}

fn project(scenario: &Value) -> Project {
    Project::with_scenario(&scenario.to_string())
}

/// Records five rounds, with the report in `out`.
fn measured(scenario: &Value, answer: &str) -> (Project, Outcome) {
    let project = project(scenario);
    let outcome = project.run_live(&model(answer).url, "run scenarios --live --rounds 5 --out out");
    (project, outcome)
}

fn results(project: &Project) -> Results {
    serde_json::from_str(&project.read("out/results.json")).unwrap()
}

fn rows(project: &Project, file: &str) -> Vec<HashMap<String, String>> {
    csv::Reader::from_path(project.path(file)).unwrap().deserialize().map(Result::unwrap).collect()
}

fn unwrapped(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn assert_fits(stdout: &str) {
    for line in stdout.lines().filter(|line| !line.starts_with("    callcost ")) {
        assert!(textwrap::core::display_width(line) <= 80, "too wide: {line}");
    }
}

#[test]
fn the_terminal_shows_the_figures_in_80_columns_and_ends_in_the_summary() {
    let (project, outcome) = measured(&scenario(), "E07");
    let (results, outcome) = (results(&project), outcome.exits(0));
    let direct = results.scenarios[0].arms[0].cost_per_task_usd.unwrap() * Decimal::ONE_THOUSAND;
    assert_fits(&outcome.stdout);
    assert!(unwrapped(&outcome.stdout).ends_with(&results.summary), "{}", outcome.stdout);
    outcome
        .says(&format!("measured live on {}", results.scenarios[0].recorded.unwrap()[0]))
        .says(&format!("direct ${direct:.2} 5/5 baseline"))
        .says("5/5 cheaper")
        .says("direct 51,000 200 2 2")
        .says("$339.17");
}

#[test]
fn every_output_leads_with_the_saving_and_gives_the_bill_at_ten_times_the_volume() {
    let (project, outcome) = measured(&scenario(), "E07");
    let saving = results(&project).scenarios[0].saving.clone().unwrap().summary;
    assert!(unwrapped(&outcome.stdout).starts_with(&saving), "{}", outcome.stdout);
    assert!(project.read("out/index.html").contains(&format!("<p class=\"lede\">{saving}")));
    assert!(project.read("out/summary.md").lines().nth(2).unwrap().contains("saves $"));

    let tenfold = project.run("report out --tasks-per-month 1000000 --out tenfold --json").exits(0).json();
    let bills = results(&project).scenarios[0].by_volume.clone().unwrap().bills;
    let bill = bills.iter().find(|bill| bill.tasks_per_month == 1_000_000).unwrap();
    let expected: Decimal = tenfold["scenarios"][0]["forecast"][1]["cost_usd"].as_str().unwrap().parse().unwrap();
    assert_eq!(bill.cost_usd[1], expected);
    assert!(expected > Decimal::TEN * bills[2].cost_usd[1], "the free hours count only once");
    outcome.says("100,000 (yours)").says(&words::usd(expected));
}

#[test]
fn a_failed_gate_is_the_title_with_its_dollars_and_a_command() {
    let project = project(&scenario());
    project.run("run scenarios --simulate --out before").exits(0);
    project.write("scenarios/s.yaml", with(scenario(), "params", json!({"rows": 30})).to_string());
    project.run("run scenarios --simulate --baseline before --out out").exits(1).snapshot();
    let page = project.read("out/index.html");
    let title = page.split_once("<title>").unwrap().1.split_once("</title>").unwrap().0;
    let dollars = regex::Regex::new(r"^callcost: Check failed: direct rose from \$[\d.]+ to \$[\d.]+ per 1,000 tasks");
    assert!(dollars.unwrap().is_match(title), "{title}");
    let top = page.split_once("<h1").unwrap().1.split_once("</ul>").unwrap().0;
    assert!(top.contains("Check failed") && top.contains("class=\"command\""), "{top}");
    assert!(project.read("out/summary.md").starts_with("## callcost: Check failed: direct rose"));
    assert!(
        results(&project).checks.iter().any(|check| check.message.ends_with("cp out/results.json before/results.json"))
    );
}

#[test]
fn a_saving_is_the_difference_of_the_bills_shown_in_the_sentence_and_in_the_table() {
    let (project, _) = measured(&scenario(), "E07");
    // At some of these volumes the two bills are rounded in different directions.
    for tasks in 37..=41 {
        let stdout = project.run(&format!("report out --tasks-per-month {tasks} --out again")).exits(0).stdout;
        let dollars = |text: &str| -> Vec<Decimal> {
            text.split_whitespace().filter_map(|word| word.strip_prefix('$')?.parse().ok()).take(3).collect()
        };
        let (said, row) = (dollars(&stdout), dollars(stdout.split_once("(yours)").unwrap().1));
        assert_eq!((&said, said[0] - said[1]), (&row, row[2]), "{stdout}");
    }
}

#[test]
fn a_caveat_stands_beside_the_verdict_and_a_sweep_has_one_row_for_each_value() {
    let (project, _) = measured(&scenario(), "E07");
    let page = project.read("out/index.html");
    assert!(page.split_once("</header>").unwrap().0.contains("With fewer than 30 trials an arm"));
    project.run("run scenarios --simulate --sweep rows=1,40 --out out").exits(0);
    assert_eq!(project.read("out/index.html").split_once("</header>").unwrap().0.matches("scope=\"row\"").count(), 2);
}

#[test]
fn advice_says_in_its_first_sentence_and_its_table_that_a_volume_is_assumed() {
    let project = project(&with(scenario(), "volume", json!({})));
    let stdout = project.run("advise").exits(0).stdout;
    assert!(
        unwrapped(stdout.split_once("\n\n").unwrap().0).contains("for an assumed 100,000 tasks a month"),
        "{stdout}"
    );
    project.write("scenarios/t.yaml", with(scenario(), "name", json!("second")).to_string());
    project.run("advise").exits(0).snapshot();
}

#[test]
fn a_suite_has_a_row_for_each_scenario_and_a_way_back_to_them() {
    let project = project(&scenario());
    project.write("scenarios/t.yaml", with(scenario(), "name", json!("second")).to_string());
    project.write("scenarios/u.yaml", with(with(scenario(), "name", json!("third")), "volume", json!({})).to_string());
    let outcome = project.run("run scenarios --simulate --out out").exits(0).snapshot();
    for name in ["audit ", "second ", "third "] {
        assert_eq!(outcome.stdout.lines().filter(|line| line.starts_with(name) && line.contains("  $")).count(), 1);
    }
    assert!(outcome.stdout.lines().count() < 45, "{}", outcome.stdout);
    let page = project.read("out/index.html");
    assert!(page.split("<article").skip(1).all(|article| article.contains("href=\"#verdict\"")));
}

#[test]
fn a_transcript_keeps_the_call_that_the_answer_names_and_shows_its_arguments() {
    let project = project(&with(scenario(), "arms", json!({"direct": {}})));
    let made: Vec<_> = (1..=40).map(|n| ("lookup", json!({"id": format!("E{n:02}"), "quarter": "Q3"}))).collect();
    let api = Api::turns(vec![calls(&made), says("In Q3, E07 and E23 overspent.")]);
    project.run_live(&api.url, "run scenarios --live --rounds 1 --out out").exits(0);
    let page = project.read("out/index.html");
    let unopened =
        page.split("class=\"arguments\">").skip(1).map(|rest| rest.split_once('E').unwrap().1[..2].to_owned());
    assert_eq!(unopened.collect::<Vec<_>>(), ["01", "02", "03", "07", "23", "40"]);
}

#[test]
fn a_long_live_run_has_the_figures_of_its_replay() {
    let project = project(&scenario());
    let live =
        project.run_live(&model("E07").url, "run scenarios --live --rounds 70 --budget 50 --json").exits(0).json();
    let replayed = project.run("run scenarios --json").exits(0).json();
    assert_eq!(live["scenarios"][0]["trials"].as_array().unwrap().len(), 140);
    assert!(live["scenarios"][0]["trials"] == replayed["scenarios"][0]["trials"]);
}

#[test]
fn the_page_keeps_its_order_and_holds_the_winners_tools() {
    let (project, _) = measured(&scenario(), "E07");
    let page = project.read("out/index.html");
    let mut rest = page.as_str();
    for part in [
        "Use programmatic",
        "allowed_callers",
        "Cost against direct",
        "Where the money goes",
        "The monthly bill against volume",
        "free container hours end",
        "Trial by trial",
        "Context, pass by pass",
        "Timeline",
        "Transcripts",
        "SECRET-RESULT",
        "Method",
    ] {
        rest = &rest[rest.find(part).unwrap_or_else(|| panic!("{part} is missing or out of order"))..];
    }
    assert!(page.contains("default-src 'none'") && !page.contains("<script"));
    assert!(!page.contains(r#"class="tag""#), "a measured chart is tagged as simulated");
}

#[test]
fn two_replays_give_identical_files() {
    let (project, _) = measured(&scenario(), "E07");
    for out in ["a", "b"] {
        project.run(&format!("run scenarios --out {out}")).exits(0);
    }
    for file in FILES {
        assert!(project.read(&format!("a/{file}")) == project.read(&format!("b/{file}")), "{file} differs");
    }
}

#[test]
fn the_rows_of_the_csv_add_up_to_the_totals() {
    let (project, _) = measured(&with(scenario(), "cache", json!("warm")), "E07");
    let rows = rows(&project, "out/trials.csv");
    let sum = |column: &str| rows.iter().map(|row| row[column].parse::<Decimal>().unwrap()).sum::<Decimal>();
    let totals = results(&project).totals;
    assert_eq!((Some(sum("cost_usd")), sum("input_tokens")), (totals.cost_usd, totals.input_tokens));
    assert_eq!(rows.iter().filter(|row| row["kind"] == "trial").count(), 10);
}

#[test]
fn parquet_holds_every_trial_and_request_with_exact_money() {
    let (project, _) = measured(&scenario(), "E07");
    let results = results(&project);
    callcost::internals::report::write_parquet(&results, &project.path("out")).unwrap();
    let [trials, requests] = ["out/trials.parquet", "out/requests.parquet"].map(|file| project.path(file));
    let schema = infer_schema(&read_metadata(&mut std::fs::File::open(&trials).unwrap()).unwrap()).unwrap();
    assert_eq!(schema.get("cost_usd").unwrap().dtype, ArrowDataType::Decimal(38, 12));
    let (trials, requests) = (parquet_rows(&trials), parquet_rows(&requests));
    assert_eq!((trials.len(), requests.len()), (10, 20));
    assert_eq!(Some(column_sum(&trials, "cost_usd")), results.totals.cost_usd);
    assert_eq!(column_sum(&requests, "input_tokens"), results.totals.input_tokens);
}

#[test]
fn simulated_figures_say_so_in_every_output() {
    let project = project(&scenario());
    let outcome = project.run("run scenarios --simulate --out out").exits(0).snapshot();
    assert!(!outcome.stdout.contains("95%") && !outcome.stdout.contains("passed"), "{}", outcome.stdout);
    assert!(FILES.iter().all(|file| project.read(&format!("out/{file}")).contains("simulated")));
    let rows = rows(&project, "out/trials.csv");
    assert!(!rows.is_empty() && rows.iter().all(|row| row["origin"] == "simulated"));
    let page = project.read("out/index.html");
    let captions: Vec<&str> =
        page.split("<figcaption>").skip(1).filter_map(|rest| rest.split("</h2>").next()).collect();
    assert!(captions.len() >= 6 && captions.iter().all(|title| title.contains("simulated")), "{captions:?}");
}

#[test]
fn a_live_run_that_the_simulator_answered_is_never_called_measured() {
    let (project, _) = measured(&scenario(), "E07");
    let mut served = results(&project);
    served.scenarios[0].setup.provenance.from_simulator = true;
    project.write("served.json", serde_json::to_vec(&served).unwrap());
    let stdout = project.run("report served.json --out out").exits(0).stdout;
    let files =
        ["index.html", "summary.md", "junit.xml", "trials.csv"].map(|file| project.read(&format!("out/{file}")));
    for text in files.iter().chain([&stdout]) {
        assert!(text.contains("simulated") && !text.to_lowercase().contains("measured"), "{text:.3000}");
    }
}

#[test]
fn a_sweep_shows_its_curve_and_its_break_even() {
    let project = project(&scenario());
    let outcome = project.run("run scenarios --simulate --sweep rows=1,10,40 --out out").exits(0);
    assert_fits(&outcome.stdout);
    outcome.snapshot();
    assert!(project.read("out/index.html").contains("audit as rows changes"));
    assert!(
        rows(&project, "out/trials.csv").iter().any(|row| row["sweep_key"] == "rows" && row["sweep_value"] == "40")
    );
}

#[test]
fn an_unknown_cost_never_shows_as_zero() {
    let (project, _) = measured(&scenario(), "E07");
    project.write("unpriced.json", project.read("out/results.json").replace("claude-sonnet-5-5", "house-model"));
    project.run("report unpriced.json --out out").exits(1).says("direct unknown");
    assert!(project.read("out/summary.md").contains("| direct | unknown |"));
    assert!(project.read("out/junit.xml").contains("<failure"));
    assert!(rows(&project, "out/trials.csv").iter().all(|row| row["cost_usd"].is_empty()));
}

#[test]
fn the_comment_and_the_junit_file_hold_no_prompt_result_or_answer() {
    let (project, _) = measured(&scenario(), "SECRET-ANSWER");
    let assert_private = || {
        assert!(project.read("out/index.html").contains("SECRET"));
        for file in ["summary.md", "junit.xml", "trials.csv"] {
            assert!(!project.read(&format!("out/{file}")).contains("SECRET"), "{file}");
        }
    };
    assert_private();
    project.write("scenarios/s.yaml", scenario().to_string().replace("SECRET-PROMPT", "SECRET-REWORDED"));
    project
        .run("run scenarios --out out")
        .exits(1)
        .says("failed a check: the recording cannot be replayed")
        .says("SECRET-REWORDED");
    assert_private();
    assert!(
        project.read("out/junit.xml").contains("<failure")
            && project.read("out/summary.md").contains("failed a check: the recording cannot be replayed")
    );
}

#[test]
fn an_incomplete_run_is_a_junit_error() {
    let project = project(&scenario());
    let api = Api::raw(|_, _| api_error(401, "authentication_error", "invalid x-api-key"));
    project.run_live(&api.url, "run scenarios --live --out out").exits(3).snapshot();
    assert!(project.read("out/junit.xml").contains("<error"));
    assert!(project.read("out/index.html").contains("Incomplete:"));
}

#[test]
fn hostile_text_stays_text_in_every_output() {
    let (project, outcome) = measured(&hostile(), &format!("E07 {MARKUP}"));
    let stdout = outcome.exits(0).stdout;
    assert_fits(&stdout);
    assert!(stdout.lines().all(|line| !line.trim_start().starts_with("::")), "{stdout}");
    for text in FILES.map(|file| project.read(&format!("out/{file}"))).iter().chain([&stdout]) {
        assert!(!text.contains(['\u{1b}', '\u{202e}']), "{text:.2000}");
    }
    assert!(stdout.contains("\\u001b[31m\\u202ered"), "{stdout}");
    for file in ["index.html", "summary.md", "junit.xml"] {
        let text = project.read(&format!("out/{file}"));
        assert!(["<script", "<img", "<svg onload", "<i>", "]]>"].iter().all(|tag| !text.contains(tag)), "{file}");
    }
    let comment = project.read("out/summary.md");
    assert!(["@team", "](", "http://", "a|b"].iter().all(|markup| !comment.contains(markup)), "{comment}");
    for cell in rows(&project, "out/trials.csv").iter().flat_map(HashMap::values) {
        assert!(cell.split(';').all(|piece| !piece.starts_with(['=', '+', '-', '@'])), "{cell}");
    }
}

#[test]
fn a_large_run_makes_a_page_and_a_comment_of_bounded_size() {
    let (project, _) = measured(&scenario(), "E07");
    let mut results = results(&project);
    let small = results.scenarios[0].clone();
    let large = &mut results.scenarios[0];
    large.trials = small.trials.iter().cycle().take(10_000).cloned().collect();
    for (index, trial) in large.trials.iter_mut().enumerate() {
        trial.record.transcript = (index < 300).then(|| vec![Step::User { text: "<".repeat(10_000) }]);
    }
    let route = |task: u32| Route { task: task.to_string(), winner: "direct".into(), cost_usd: None };
    large.routing =
        Some(Routing { tasks: (0..100_000).map(route).collect(), cost_per_task_usd: None, summary: "".into() });
    results.scenarios.extend(std::iter::repeat_n(small, 250));
    callcost::write_report(&results, &project.path("out")).unwrap();

    let page = project.read("out/index.html");
    assert!(page.len() < 10_000_000, "{} bytes", page.len());
    for notice in ["Left out: 5,000 trials of direct", "250 drawn", "has 99,950 more", "results.json has all 251"] {
        assert!(page.contains(notice), "{notice}");
    }
    let comment = project.read("out/summary.md");
    assert!(comment.len() < 65_536 && comment.contains("does not fit"), "{} bytes", comment.len());
}

/// A project with a log of one request whose file name is hostile, tallied into `out`.
fn tallied() -> (Project, Outcome) {
    let project = Project::new();
    let response = with(with(says("done"), "type", json!("message")), "role", json!("assistant"));
    project.write("=1+1<img src=x>.jsonl", format!("{response}\n"));
    let outcome = project.run("tally '=1+1<img src=x>.jsonl' --out out");
    (project, outcome)
}

#[test]
fn a_tally_has_a_table_a_page_and_a_sheet() {
    let (project, outcome) = tallied();
    let outcome = outcome.exits(0).snapshot();
    assert_fits(&outcome.stdout);
    let page = project.read("out/index.html");
    assert!(page.contains("claude-sonnet-5-5") && !page.contains("<img"));
    let totals = &serde_json::from_str::<Value>(&project.read("out/tally.json")).unwrap()["totals"];
    let row = &rows(&project, "out/tally.csv")[0];
    assert_eq!((row["path"].as_str(), &json!(row["cost_usd"])), ("'=1+1<img src=x>.jsonl", &totals["cost_usd"]));
}

#[test]
fn a_tally_says_how_much_of_a_damaged_file_it_counted() {
    let response = with(with(says("done"), "type", json!("message")), "role", json!("assistant"));
    let torn = r#"{"type": "message", "usage": {"inp"#;
    let cases = [
        (format!("{response}\n{torn}\n"), ["Counted in part: log.jsonl", "cost at least $0.0030"]),
        (format!("{torn}\n"), ["Not counted: log.jsonl", "No whole request was found, so the cost is unknown"]),
    ];
    for (log, phrases) in cases {
        let project = Project::new();
        let stdout = project.write("log.jsonl", log).run("tally log.jsonl --out out").exits(3).stdout;
        for text in [unwrapped(&stdout), project.read("out/index.html")] {
            assert!(phrases.iter().all(|phrase| text.contains(phrase)) && !text.contains("Unpriced"), "{stdout}");
        }
    }
}

#[test]
fn a_what_if_shows_its_saving_in_every_output() {
    let invoices = json!((0..900).map(|id| json!({"id": id, "due": "2026-03-01"})).collect::<Vec<_>>()).to_string();
    let batches = [1, 2, 3].map(|account| vec![("get-invoices", json!({"account": account}), invoices.clone())]);
    let log = crate::tally::conversation(crate::tally::settings(), "All accounts", &batches);
    let project = Project::new();
    project.write("log.jsonl", log.iter().map(|exchange| format!("{exchange}\n")).collect::<String>());
    let outcome = project.run("tally log.jsonl --what-if --out out").exits(0);

    let row = &rows(&project, "out/what-if.csv")[0];
    let usd = |column: &str| row[&format!("{column}_usd")].parse::<Decimal>().unwrap();
    let saving = usd("estimated_saving");
    assert!(saving > Decimal::ZERO && saving == usd("recorded_cost") - usd("estimated_typical"), "{row:?}");
    let shown = words::usd_saved(usd("recorded_cost"), usd("estimated_typical"));
    let page = project.read("out/index.html");
    assert!(page.contains(&format!(r#"data-title="saving"><span class="plain">{shown}<"#)));
    assert!(outcome.stdout.lines().any(|line| line.starts_with("log.jsonl #1") && line.ends_with(&shown)));
    outcome.says(&format!("which is {shown} less."));
}

#[test]
#[ignore = "needs Node, Chromium and `npm install` in tests/browser"]
fn a_browser_finds_no_fault_at_either_width() {
    let (plain, hostile_run) = (measured(&scenario(), "E07").0, measured(&hostile(), MARKUP).0);
    hostile_run.run("run scenarios --simulate --sweep rows=1,10,40 --out sweep").exits(0);
    plain.run(&format!("run '{}' --simulate --out suite", root().join("scenarios").display())).exits(0);
    plain.run("run scenarios --simulate --sweep model=claude-haiku-4-5,claude-opus-5-5 --out models").exits(0);
    let tally = tallied().0;
    let pages = [
        (&plain, "models"),
        (&plain, "out"),
        (&plain, "suite"),
        (&hostile_run, "out"),
        (&hostile_run, "sweep"),
        (&tally, "out"),
    ];
    let mut node = Command::new("node");
    node.arg(root().join("tests/browser/check.mjs"));
    node.args(pages.map(|(project, folder)| project.path(folder).join("index.html")));
    let outcome = Outcome::of(&mut node).exits(0);
    assert_eq!(outcome.stdout.matches("no faults").count(), 2 * pages.len());
}
