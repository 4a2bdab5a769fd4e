//! The live path against a strict mock that shares no code with callcost and keeps its own ledger.

use std::process::{Command, Stdio};

use rust_decimal::{Decimal, dec};
use serde_json::{Value, json};

use crate::support::{Mock, Outcome, Project, shared};

impl Mock {
    fn command(&self, project: &Project, case: &str, scenario: &str, flags: &str) -> Command {
        project.live_command(&format!("{}/{case}", self.url), &format!("{} --live", run(scenario, flags)))
    }

    fn run(&self, project: &Project, case: &str, scenario: &str, flags: &str) -> Outcome {
        Outcome::of(&mut self.command(project, case, scenario, flags))
    }
}

fn run(scenario: &str, flags: &str) -> String {
    format!("run '{}/mock-api/scenarios/{scenario}.yaml' --fixtures fixtures --json {flags}", shared().display())
}

#[track_caller]
fn assert_equals_ledger(totals: &Value, ledger: &Value) {
    for count in ["requests", "passes", "input_tokens", "output_tokens", "containers"] {
        assert_eq!(totals[count], ledger[count], "{count}");
    }
}

/// The ledger in dollars, at Sonnet 4.6's rates.
fn dollars(ledger: &Value) -> Decimal {
    let count = |name: &str| Decimal::from(ledger[name].as_u64().unwrap());
    (count("input_tokens") * dec!(3) + count("output_tokens") * dec!(15)) / dec!(1e6)
        + count("containers") * dec!(0.05) / dec!(12)
}

#[test]
#[ignore = "needs shared/ and Node"]
fn real_runs_give_their_recorded_figures_live_and_replayed() {
    let cases = [
        (
            "real-dice",
            json!({"requests": 15, "passes": 2, "tool_calls": 14, "input_tokens": 7920, "output_tokens": 922, "token_cost_usd": "0.03759", "billed_container_minutes": 5}),
        ),
        (
            "real-weather",
            json!({"requests": 2, "passes": 2, "input_tokens": 6712, "output_tokens": 117, "token_cost_usd": "0.021891"}),
        ),
        (
            "real-parallel",
            json!({"requests": 2, "passes": 2, "tool_calls": 4, "input_tokens": 1194, "output_tokens": 279, "cost_usd": "0.002589"}),
        ),
    ];
    for (case, figures) in cases {
        let (project, mock) = (Project::new(), Mock::start());
        let live = mock.run(&project, case, case, "--rounds 1").exits(0).json();
        for (name, figure) in figures.as_object().unwrap() {
            assert_eq!(live["totals"][name], *figure, "{name} of {case}");
        }
        assert_eq!(live["scenarios"][0]["arms"][0]["passed"], 1);
        assert_eq!(mock.ledger()["rejected"], json!([]));
        drop(mock);
        assert_eq!(project.run(&run(case, "")).exits(0).json()["totals"], live["totals"]);
    }
}

#[test]
#[ignore = "needs shared/ and Node"]
fn scripted_runs_equal_the_ledger_live_and_replayed() {
    for (case, flags, requests) in [("expense", "", 25 * 2), ("pause", "--arm direct", 3 * 2)] {
        let (project, mock) = (Project::new(), Mock::start());
        let live = mock.run(&project, case, "expense", &format!("--rounds 2 {flags}")).exits(0).json();
        let ledger = mock.ledger();
        assert_equals_ledger(&live["totals"], &ledger);
        assert_eq!((&ledger["rejected"], &ledger["requests"]), (&json!([]), &json!(requests)));
        drop(mock);
        assert_eq!(project.run(&run("expense", flags)).exits(0).json()["totals"], live["totals"]);
    }
}

#[test]
#[ignore = "needs shared/ and Node"]
fn a_warm_cache_is_accepted_and_its_priming_is_in_the_totals() {
    let (project, mock) = (Project::new(), Mock::start());
    let live = mock.run(&project, "expense", "expense", "--rounds 1 --set cache=warm").exits(0).json();
    let ledger = mock.ledger();
    assert_equals_ledger(&live["totals"], &ledger);
    assert_eq!((&ledger["rejected"], &ledger["requests"]), (&json!([]), &json!(27)));
    assert_eq!(live["scenarios"][0]["arms"][0]["per_task"]["requests"], 3);
}

#[test]
#[ignore = "needs shared/ and Node"]
fn a_gateway_that_drops_allowed_callers_makes_the_verdict_invalid() {
    let outcome =
        Mock::start().run(&Project::new(), "gateway", "expense", "--rounds 1").exits(1).says("allowed_callers");
    assert_eq!(outcome.json()["scenarios"][0]["verdict"]["outcome"], "invalid");
}

#[test]
#[ignore = "needs shared/ and Node"]
fn a_flaky_api_changes_no_total() {
    let mock = Mock::start();
    let results = mock
        .run(&Project::new(), "expense/flaky", "expense", "--rounds 50 --concurrency 8 --budget 20")
        .exits(0)
        .json();
    let ledger = mock.ledger();
    assert_equals_ledger(&results["totals"], &ledger);
    assert_eq!(results["totals"]["failed_attempts"], ledger["faults"]);
    assert_eq!(results["scenarios"][0]["rounds"], 50);
}

#[test]
#[ignore = "needs shared/ and Node"]
fn an_api_that_dies_exits_3_with_what_was_spent() {
    let mock = Mock::start();
    let results = mock.run(&Project::new(), "expense/dies", "expense", "").exits(3).says("scripted failure").json();
    let ledger = mock.ledger();
    assert_equals_ledger(&results["totals"], &ledger);
    assert!(dollars(&ledger) > Decimal::ZERO);
}

#[test]
#[ignore = "needs shared/ and Node"]
fn the_ledger_never_passes_the_budget() {
    let mock = Mock::start();
    for budget in [dec!(0.02), dec!(0.1), dec!(0.25), dec!(0.6), dec!(1.5), dec!(3)] {
        let flags = format!("--rounds 100 --concurrency 32 --budget {budget}");
        let results = mock.run(&Project::new(), "expense", "expense", &flags).exits(3).json();
        let ledger = mock.ledger();
        assert_equals_ledger(&results["totals"], &ledger);
        assert!(dollars(&ledger) <= budget, "{} of {budget}", dollars(&ledger));
        if budget > dec!(0.5) {
            let scenario = &results["scenarios"][0];
            assert!(dollars(&ledger) > budget / dec!(2), "{} of {budget}", dollars(&ledger));
            assert_eq!(
                results["totals"]["requests"],
                scenario["rounds"].as_u64().unwrap() * 25,
                "it stops on a whole round"
            );
        }
    }
}

#[test]
#[ignore = "needs shared/ and Node"]
fn a_run_killed_twenty_times_repeats_only_the_trials_in_flight() {
    const ROUNDS: usize = 250;
    let (project, mock) = (Project::new(), Mock::start());
    let flags = format!("--arm direct --rounds {ROUNDS} --concurrency 2 --budget 100");
    let on_disk = || {
        project
            .files("fixtures/expense/live/over-budget")
            .into_iter()
            .filter(|(path, _)| path.extension().is_some())
            .collect::<Vec<_>>()
    };
    let mut random = fastrand::Rng::with_seed(8);
    for _ in 0..20 {
        let before = on_disk();
        let mut child = mock
            .command(&project, "expense/slow", "expense", &flags)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        while on_disk().len() == before.len() {
            assert!(child.try_wait().unwrap().is_none(), "the run ended by itself");
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
        std::thread::sleep(std::time::Duration::from_millis(random.u64(0..300)));
        child.kill().unwrap();
        child.wait().unwrap();
        assert!(before.iter().all(|file| on_disk().contains(file)), "a finished trial was lost or paid for again");
    }
    let results = mock.run(&project, "expense", "expense", &flags).exits(0).json();
    assert_eq!((results["scenarios"][0]["arms"][0]["trials"].as_u64(), on_disk().len()), (Some(ROUNDS as u64), ROUNDS));
    let repeated = mock.ledger()["requests"].as_u64().unwrap() - ROUNDS as u64 * 3;
    assert!(repeated <= 20 * 2 * 3, "{repeated} requests were repeated");
}

/// The recorded conversations that use a server tool or pause, each as its requests and responses.
fn server_tool_conversations() -> Vec<Vec<Value>> {
    let text = std::fs::read_to_string(shared().join("traffic/exchanges.jsonl")).unwrap();
    let answered = text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let mut conversations: Vec<Vec<Value>> = Vec::new();
    for exchange in answered.filter(|exchange| exchange["status"] == 200 && exchange["response"]["content"].is_array())
    {
        let goes_on = |last: &Value| {
            last["source"] == exchange["source"]
                && ["tool_use", "pause_turn"].contains(&last["response"]["stop_reason"].as_str().unwrap_or_default())
        };
        match conversations.last_mut().filter(|turns| goes_on(turns.last().unwrap())) {
            Some(turns) => turns.push(exchange),
            None => conversations.push(vec![exchange]),
        }
    }
    let uses_server = |exchange: &Value| {
        exchange["response"]["content"].as_array().unwrap().iter().any(|block| block["type"] == "server_tool_use")
    };
    conversations.retain(|turns| turns.iter().any(uses_server));
    conversations
}

#[test]
#[ignore = "needs shared/ and Node"]
fn real_server_tool_traffic_goes_through_the_loop_unchanged() {
    let project = Project::new();
    let mock = Mock::with_recordings(&project.path("recordings"));
    let mut seen = std::collections::BTreeMap::<String, usize>::new();
    for (index, conversation) in server_tool_conversations().into_iter().enumerate() {
        let mut turns: Vec<Value> =
            conversation.iter().map(|turn| json!({"message": turn["response"], "passes": turn["passes"]})).collect();
        // A second user turn makes the loop send the last recorded content back too.
        let closing = json!({"content": [{"type": "text", "text": "Done."}], "stop_reason": "end_turn", "usage": {"input_tokens": 1, "output_tokens": 1}});
        let last_stop = conversation.last().unwrap()["response"]["stop_reason"].clone();
        let prompts = if last_stop == "end_turn" { "[Go., Again.]" } else { "Go." };
        turns.extend((last_stop != "max_tokens").then(|| json!({"message": closing, "passes": 1})));
        project.write(&format!("recordings/c{index}.json"), json!({"turns": turns}).to_string());
        project.write("scenarios/s.yaml", format!("{{name: c{index}, model: claude-sonnet-4-6, cache: none, tasks: [{{prompt: {prompts}}}], arms: {{direct: {{}}}}}}"));

        let live =
            project.run_live(&format!("{}/c{index}", mock.url), "run scenarios --live --rounds 1 --budget 50 --json");
        let (totals, ledger, source) = (live.json()["totals"].take(), mock.ledger(), &conversation[0]["source"]);
        assert_eq!(ledger["rejected"], json!([]), "{source}");
        let usages = turns.iter().map(|turn| &turn["message"]["usage"]);
        let billed: Vec<&Value> = usages
            .flat_map(|usage| usage["iterations"].as_array().map_or(vec![usage], |each| each.iter().collect()))
            .collect();
        let recorded = |field: &str| billed.iter().map(|usage| usage[field].as_u64().unwrap_or(0)).sum::<u64>();
        let writes =
            totals["cache_write_5m_tokens"].as_u64().unwrap() + totals["cache_write_1h_tokens"].as_u64().unwrap();
        assert_eq!(
            json!([
                totals["requests"],
                totals["passes"],
                totals["input_tokens"],
                totals["output_tokens"],
                totals["cache_read_tokens"],
                writes
            ]),
            json!([
                turns.len(),
                ledger["passes"],
                recorded("input_tokens"),
                recorded("output_tokens"),
                recorded("cache_read_input_tokens"),
                recorded("cache_creation_input_tokens")
            ]),
            "{source}"
        );
        assert_eq!(project.run("run scenarios --json").json()["totals"], totals, "the replay of {source}");
        // The next scenario would otherwise be this one under a new name, and go on from its recording.
        std::fs::remove_dir_all(project.path("fixtures")).unwrap();
        let text = json!(turns).to_string();
        for kind in
            ["web_search", "web_fetch", "code_execution", "tool_search", "pause_turn"].into_iter().filter(|kind| {
                text.contains(&format!("{kind}_tool_result")) || text.contains(&format!(r#""stop_reason":"{kind}""#))
            })
        {
            *seen.entry(kind.to_owned()).or_default() += 1;
        }
    }
    println!("conversations by kind: {seen:?}");
    assert_eq!(seen.len(), 5, "{seen:?}");
}
