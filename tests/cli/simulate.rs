//! `run --simulate`: what each mode and setting does to the estimate.

mod accuracy;
mod engine;
mod serve;
mod shipped;

use serde_json::Value;

use crate::support::Project;

/// One listing, then four fetches together.
const FAN_OUT: &str = r#"
model: claude-sonnet-5-5
params: { size: 40 }
tools:
  - { name: list_ids, description: "Returns JSON {ids}.", input_schema: { type: object }, source: { text: '{"ids": [1, 2, 3, 4]}' } }
  - { name: fetch, description: "Returns JSON {id, text}.", input_schema: { type: object }, source: { python: tools.py } }
  - { name: archive, description: "Returns JSON {ok}.", input_schema: { type: object }, source: { text: "{}" }, effect: write }
tasks:
  - id: total
    prompt: How long are the texts?
    solution: |
      import asyncio, json
      ids = json.loads(await list_ids({}))["ids"]
      replies = await asyncio.gather(*[fetch({"id": each}) for each in ids])
      print(sum(len(reply) for reply in replies))
"#;

fn project(scenario: &str) -> Project {
    let project = Project::with_scenario(scenario);
    project
        .write("scenarios/tools.py", "def fetch(id):\n    return {'id': id, 'text': 'some words ' * params['size']}\n");
    project
}

/// The first scenario of the results, whatever the gates made of it.
fn simulate(scenario: &str, flags: &str) -> Value {
    project(scenario).run(&format!("run scenarios --simulate --json {flags}")).json()["scenarios"][0].take()
}

/// The fan-out with more top-level keys.
fn fan_out(more: &str) -> Value {
    simulate(&format!("{FAN_OUT}{more}"), "")
}

#[track_caller]
fn number(value: &Value) -> f64 {
    value.as_f64().or_else(|| value.as_str()?.parse().ok()).unwrap_or_else(|| panic!("{value} is not a number"))
}

/// Some of an arm's typical counts for one task.
#[track_caller]
fn counts<const N: usize>(scenario: &Value, arm: usize, names: [&str; N]) -> [f64; N] {
    names.map(|name| number(&scenario["arms"][arm]["per_task"][name]))
}

#[test]
fn one_solution_gives_the_traffic_of_every_mode() {
    let scenario = fan_out(
        "arms:\n  direct: {}\n  serial: { mode: direct, parallel: false }\n  programmatic: {}\n  self-hosted: {}\n  \
         search: { mode: direct, tool_search: bm25 }\n  both: { mode: programmatic, tool_search: regex }\n",
    );
    let names = ["requests", "passes", "direct_calls", "code_calls", "scripts", "server_tool_calls", "containers"];
    let expected = [
        [3, 3, 5, 0, 0, 0, 0],
        [6, 6, 5, 0, 0, 0, 0],
        // Scripts make their calls one at a time.
        [6, 2, 0, 5, 1, 0, 1],
        [2, 2, 0, 5, 1, 0, 0],
        // The search shares a pass with the first call.
        [3, 3, 5, 0, 0, 1, 0],
        [6, 3, 0, 5, 1, 1, 1],
    ];
    for (arm, expected) in expected.into_iter().enumerate() {
        assert_eq!(counts(&scenario, arm, names), expected.map(f64::from), "{}", scenario["arms"][arm]["name"]);
    }
}

#[test]
fn results_that_go_to_a_script_cost_no_tokens() {
    let scenario = format!("{FAN_OUT}cache: none\n");
    let [small, large] = ["size=400", "size=800"].map(|size| simulate(&scenario, &format!("--set {size}")));
    assert!(counts(&large, 0, ["input_tokens"])[0] > counts(&small, 0, ["input_tokens"])[0] + 3000.0);
    assert!((counts(&large, 1, ["input_tokens"])[0] - counts(&small, 1, ["input_tokens"])[0]).abs() < 3.0);
}

#[test]
fn a_mixed_arm_writes_a_script_only_for_large_results() {
    let scenario = format!("{FAN_OUT}arms: {{ mixed: {{}} }}\n");
    assert_eq!(counts(&simulate(&scenario, ""), 0, ["direct_calls", "code_calls"]), [5.0, 0.0]);
    assert_eq!(counts(&simulate(&scenario, "--set size=400"), 0, ["direct_calls", "code_calls"]), [0.0, 5.0]);
}

#[test]
fn the_range_of_a_mixed_arm_pays_for_a_container_in_the_draws_that_write_a_script() {
    let range = |usd_per_hour: &str| {
        let more = "volume: { tasks_per_month: 100000, free_hours_used: 100000 }\narms: { mixed: {} }\n";
        let project = project(&format!("{FAN_OUT}{more}"));
        project.write("prices.yaml", format!("container: {{ usd_per_hour: {usd_per_hour} }}"));
        let results =
            project.run("run scenarios --simulate --json --set size=160 --prices prices.yaml").exits(0).json();
        ["cost_usd", "cost_high_usd"].map(|figure| number(&results["scenarios"][0]["forecast"][0][figure]))
    };
    // The typical task calls directly. Five minutes at $12 an hour are a dollar, which dwarfs a task's tokens.
    let (free, dear) = (range("0"), range("12"));
    assert_eq!(free[0], dear[0]);
    assert!(free[1] < 2000.0 && (100_000.0..102_000.0).contains(&dear[1]), "{free:?} {dear:?}");
}

#[test]
fn a_write_stays_direct_and_no_extra_script_repeats_one() {
    let scenario = fan_out(
        "      await archive({})\nassumptions: { extra_scripts_documented: 5 }\narms:\n  \
         scripted: { mode: programmatic, callers: { archive: code } }\n  programmatic: {}\n",
    );
    // Three of the extra scripts read again; the other two look at what they hold.
    assert_eq!(counts(&scenario, 0, ["direct_calls", "code_calls"]), [0.0, 9.0]);
    assert_eq!(counts(&scenario, 1, ["direct_calls", "code_calls", "refused_writes"]), [1.0, 8.0, 0.0]);
}

#[test]
fn undocumented_output_takes_more_scripts() {
    let undocumented = FAN_OUT.replace("Returns JSON {id, text}.", "Fetches a text.");
    assert_eq!(counts(&simulate(&undocumented, ""), 1, ["scripts"]), [4.0]);
    let overridden = undocumented.replace("name: fetch,", "name: fetch, output_documented: true,");
    assert_eq!(counts(&simulate(&overridden, ""), 1, ["scripts"]), [1.0]);
}

#[test]
fn the_server_pauses_after_ten_passes() {
    let scenario = fan_out("assumptions: { extra_scripts_documented: 20 }\narms: { programmatic: {} }\n");
    // 8 calls take 9 requests. The 17 scripts that call nothing overrun one response.
    assert_eq!(counts(&scenario, 0, ["requests", "passes", "code_calls"]), [10.0, 22.0, 8.0]);
}

#[test]
fn caching_moves_tokens_between_classes_and_adds_none() {
    let arms = ["none", "cold", "warm"].map(|cache| format!("  {cache}: {{ mode: programmatic, cache: {cache} }}\n"));
    let scenario = fan_out(&format!("arms:\n{}", arms.concat()));
    let [none, cold, warm] =
        [0, 1, 2].map(|arm| counts(&scenario, arm, ["input_tokens", "cache_write_5m_tokens", "cache_read_tokens"]));
    assert_eq!(none[1..], [0.0, 0.0]);
    assert_eq!((cold[0], cold[1] + cold[2]), (warm[0], warm[1] + warm[2]));
    assert!(cold[1] > 4000.0 && warm[1] < 1000.0, "only a cold trial writes the hidden prompt: {cold:?} {warm:?}");
    let tag = cold.iter().sum::<f64>() - none[0];
    assert!((0.0..50.0).contains(&tag), "{tag}");
}

#[test]
fn a_script_that_runs_for_over_five_minutes_loses_the_cache() {
    let written = |latency: &str| {
        let slow = FAN_OUT.replace("name: fetch,", &format!("name: fetch, latency: {latency},"));
        counts(&simulate(&format!("{slow}cache: cold\n"), ""), 1, ["cache_write_5m_tokens", "tool_ms"])
    };
    let (quick, slow) = (written("60s"), written("80s"));
    assert_eq!([quick[1], slow[1]], [240_000.0, 320_000.0]);
    assert!(slow[0] > quick[0] + 4000.0, "{quick:?} {slow:?}");
}

#[test]
fn a_tool_slower_than_the_container_waits_wastes_every_script() {
    let scenario = simulate(&FAN_OUT.replace("name: fetch,", "name: fetch, latency: 300s,"), "--set max_passes=6");
    assert_eq!(counts(&scenario, 0, ["wasted_passes"]), [0.0]);
    assert!(number(&scenario["arms"][1]["totals"]["wasted_passes"]) >= 3.0);
    assert!(scenario.to_string().contains("slower than the container waits"));
}

#[test]
fn turns_share_a_container_and_a_known_tool_needs_no_second_look() {
    let twice = FAN_OUT
        .replace("Returns JSON {id, text}.", "Fetches a text.")
        .replace("prompt: How long are the texts?", "prompt: [How long are they?, And now?]");
    let (head, script) = twice.split_once("solution: |\n").unwrap();
    let script = format!("    - |\n{}", script.replace("      ", "        "));
    let scenario = simulate(&format!("{head}solution:\n{script}{script}"), "");
    assert_eq!(counts(&scenario, 1, ["containers", "scripts", "passes"]), [1.0, 5.0, 7.0]);
}

#[test]
fn an_arm_that_overflows_the_context_is_infeasible_and_loses() {
    let scenario = simulate(FAN_OUT, "--model claude-opus-4-5 --set size=30000");
    assert!(scenario["arms"][0]["infeasible"].is_string() && scenario["arms"][1]["infeasible"].is_null());
    assert_eq!(scenario["verdict"]["winner"], "programmatic");
}

#[test]
fn only_what_the_model_must_write_can_overrun_max_tokens() {
    let statuses = |flags| {
        let scenario = simulate(FAN_OUT, &format!("--arm direct {flags}"));
        let trials = scenario["trials"].as_array().unwrap().iter().filter(|trial| trial["task"].is_string());
        trials.map(|trial| trial["status"] == "failed").collect::<Vec<_>>()
    };
    assert!(!statuses("--set size=4000 --set max_tokens=400").contains(&true));
    assert_eq!(statuses("--set max_tokens=100"), [true; 3]);
}

#[test]
fn the_order_of_trials_changes_no_byte_of_a_recording() {
    let [first, second] = [1, 8].map(|concurrency| {
        let project = project(&format!("{FAN_OUT}arms: {{ direct: {{}}, programmatic: {{}}, self-hosted: {{}} }}\n"));
        project.run(&format!("run scenarios --simulate --record --rounds 3 --concurrency {concurrency}")).exits(0);
        let undated = |text: &str| text.lines().filter(|line| !line.contains("recorded_at")).collect::<String>();
        project.files("fixtures").iter().map(|(_, text)| undated(text)).collect::<Vec<_>>()
    });
    assert!(first.len() > 9);
    assert_eq!(first, second);
}

#[test]
fn effort_makes_no_difference_and_the_results_say_so() {
    let scenario = fan_out("arms:\n  low: { mode: direct, effort: low }\n  max: { mode: direct, effort: max }\n");
    assert_eq!(scenario["arms"][0]["per_task"], scenario["arms"][1]["per_task"]);
    assert!(scenario["notes"].to_string().contains("ignores `effort`"));
}

#[test]
fn a_solution_that_queues_independent_calls_is_called_out() {
    let queued = FAN_OUT.replace("await asyncio.gather(*[fetch(", "([await fetch(");
    let is_called_out =
        |scenario: &str| simulate(scenario, "")["notes"].to_string().contains("`fetch` one after another");
    assert!(is_called_out(&queued) && !is_called_out(FAN_OUT));
}

#[test]
fn a_recording_holds_the_solution_only_as_redacted() {
    let more = r#"      # Asked for by finance@example.com
      address = "@".join(["finance", "example.com"])
      print(address, await archive({"notify": address}))
redact: [email]
"#;
    let project = project(&format!("{FAN_OUT}{more}"));
    project.run("run scenarios --simulate --record").exits(0);
    let recorded: String =
        ["fixtures", "reports"].iter().flat_map(|folder| project.files(folder)).map(|(_, text)| text).collect();
    assert!(recorded.contains("Asked for by") && !recorded.contains("finance@"));
}

#[test]
fn what_cannot_be_simulated_is_refused_with_the_reason() {
    let no_solution = FAN_OUT.split("    solution").next().unwrap();
    let cases = [
        FAN_OUT.replace("tools:\n", "tools:\n  - { type: web_search_20250305, name: web_search }\n"),
        FAN_OUT.replace("    prompt:", "    files: [tools.py]\n    prompt:"),
        format!("{FAN_OUT}    answer: [One., Two.]"),
        format!("{FAN_OUT}    answer: One.\n    expect: solution"),
        no_solution.to_owned(),
        format!("{FAN_OUT}assumptions: {{ extra_script: 1 }}"),
        format!("{FAN_OUT}assumptions: {{ sifting: [0.2, 0.1, 0.3] }}"),
        format!("{FAN_OUT}assumptions: {{ sequential_share: 2 }}"),
    ];
    for scenario in cases {
        project(&scenario).run("run scenarios --simulate").exits(2).snapshot();
    }
}
